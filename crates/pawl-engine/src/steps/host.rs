//! The steps that change a node's host: `hostFile` and `osImage`.

use pawl_host::{Drafted, Host, Swap};
use pawl_images::Repository;
use pawl_phases::model::{FileChange, HostFile, OsImage};

use super::context::StepContext;
use crate::cluster::Address;
use crate::effects::{FileCopy, FileEdit, FileRemoval, OsSwap};
use crate::sources::{host, location, on_the_host};
use crate::stop::{Reason, Result};

pub(super) async fn file<'a>(context: &mut StepContext<'a, '_>, file: &'a HostFile) -> Result<()> {
    let path = context.scope.text(&file.path).await?;
    let target = context.aim(Address::new(Address::HOST, None, &path));
    let host = host(&context.scope)?;
    let changed = change(context, file, host.clone(), target).await;
    if let Some(stop) = changed.as_ref().err().filter(|stop| stop.reason == Reason::Unknown) {
        host.pretend(&path, Drafted::Unknown(stop.cause.clone())).map_err(on_the_host)?;
    }
    changed
}

async fn change<'a>(context: &mut StepContext<'a, '_>, file: &'a HostFile, host: Host, target: Address) -> Result<()> {
    let driver = context.mode.driver;
    match file.change() {
        FileChange::Edit(jq) => {
            let jq = context.scope.bind(jq).await?;
            let mut edit = FileEdit::new(host, target, jq, context.scope.connection().masker(), context.is_sensitive());
            driver.make(&context.operation("edit"), &mut edit).await
        }
        FileChange::Remove => driver.make(&context.operation("remove"), &mut FileRemoval { host, target }).await,
        FileChange::Copy(original) => {
            let original = location(&mut context.scope, original).await?;
            let sensitive = context.is_sensitive() || is_private_on(&host, &original).map_err(on_the_host)?;
            let mut copy = FileCopy {
                host,
                target,
                original: Repository::new(&original),
                disk_limit: file.disk_limit.unwrap_or(100),
                executable: file.executable == Some(true),
                sensitive,
                retry: context.scope.retry.clone(),
            };
            driver.make(&context.operation("copy"), &mut copy).await
        }
    }
}

/// Whether a path of this machine leads to a file of the host that its mode or its folders keep from other users.
fn is_private_on(host: &Host, path: &str) -> anyhow::Result<bool> {
    let root = std::path::absolute(host.locate("/")?)?;
    match std::path::absolute(path)?.strip_prefix(root) {
        Ok(inside) => host.is_private(&format!("/{}", inside.display())),
        Err(_) => Ok(false),
    }
}

pub(super) async fn os_image<'a>(context: &mut StepContext<'a, '_>, image: &'a OsImage) -> Result<()> {
    let target = context.aim(Address::new(Address::HOST, None, "OS image"));
    let scope = &mut context.scope;
    let swap = Swap {
        host: host(scope)?,
        system: scope.text(&image.system).await?,
        source: scope.text(&image.source).await?,
        state: scope.text(&image.state).await?,
        receipt: scope.text(&image.receipt).await?,
        log: scope.text(&image.log).await?,
        elemental: location(scope, &image.elemental).await?.into(),
        configuration: scope.render(&image.configuration).await?,
    };
    let mut effect = OsSwap { swap, target, retry: scope.retry.clone() };
    context.mode.driver.make(&context.operation("swap"), &mut effect).await
}
