//! The steps that change a node's host: `hostFile` and `osImage`.

use pawl_host::Swap;
use pawl_images::Repository;
use pawl_phases::model::{FileChange, HostFile, OsImage};

use super::context::StepContext;
use crate::cluster::Address;
use crate::effects::{FileCopy, FileEdit, FileRemoval, OsSwap};
use crate::sources::host;
use crate::stop::Result;

pub(super) async fn file<'a>(context: &mut StepContext<'a, '_>, file: &'a HostFile) -> Result<()> {
    let path = context.scope.text(&file.path).await?;
    let target = context.aim(Address::new(Address::HOST, None, &path));
    let (host, driver) = (host(&context.scope)?, context.mode.driver);
    match file.change() {
        FileChange::Edit(jq) => {
            let jq = context.scope.bind(jq).await?;
            let mut edit = FileEdit { host, target, jq, sensitive: context.is_sensitive() };
            driver.make(&context.operation("edit"), &mut edit).await
        }
        FileChange::Remove => driver.make(&context.operation("remove"), &mut FileRemoval { host, target }).await,
        FileChange::Copy(original) => {
            let mut copy = FileCopy {
                host,
                target,
                original: Repository::new(&context.scope.text(original).await?),
                disk_limit: file.disk_limit.unwrap_or(100),
                executable: file.executable == Some(true),
                retry: context.scope.retry.clone(),
            };
            driver.make(&context.operation("copy"), &mut copy).await
        }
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
        elemental: scope.text(&image.elemental).await?.into(),
        configuration: scope.render(&image.configuration).await?,
    };
    let mut effect = OsSwap { swap, target, retry: scope.retry.clone() };
    context.mode.driver.make(&context.operation("swap"), &mut effect).await
}
