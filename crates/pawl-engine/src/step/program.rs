//! The steps that work on the local machine: extract and exec.

use pawl_images::{Bundle, Repository};
use pawl_phases::model::{Action, Exec, Extract, OnFailure};
use serde_json::Value;
use tokio::process::Command;
use tokio::sync::watch;

use super::Task;
use crate::cluster::Address;
use crate::run::Run;
use crate::stop::Result;
use crate::view::View;
use crate::{Event, Progress, Reason, StepState, Tried, Verb};

impl<'a> Run<'a> {
    /// The folder that an extract step put into this variable. A new pod has an empty disk, so it may have to be
    /// filled again; doing that only on demand keeps a resume quick once no step needs it.
    pub(crate) async fn extracted(&'a self, variable: &str) -> Result<Option<Value>> {
        for step in self.pipeline.steps() {
            if let Action::Extract(extract) = step.action()
                && extract.into == variable
                && self.ledger.step_state(&step.id) == StepState::Done
            {
                Task::new(self, step, step.id.to_string(), None, &mut View::new(self.link)).extract(extract).await?;
            }
        }
        Ok(self.folders.borrow().get(variable).map(|folder| folder.path().to_string_lossy().into()))
    }
}

impl<'a> Task<'a, '_> {
    pub(super) async fn extract(&mut self, extract: &'a Extract) -> Result<()> {
        if self.run.folders.borrow().contains_key(&extract.into) {
            return Ok(());
        }
        let (image, files) = (self.scope.text(&extract.image).await?, self.scope.texts(&extract.files).await?);
        let repository = Repository::new(&self.scope.text(&extract.repository).await?);
        let folder = tempfile::Builder::new().prefix("pawl-").tempdir();
        let folder =
            folder.map_err(|error| Reason::Failed.because(format!("cannot make a temporary folder: {error}")))?;
        let (report, mut reports) = watch::channel(Progress::Bytes { done: 0, total: None });
        let attempt = async || {
            let report = report.clone();
            let progress = move |now: pawl_images::Progress| {
                _ = report.send(Progress::Bytes { done: now.bytes, total: now.total })
            };
            Bundle::open(&repository).await?.extract(&image, &files, folder.path(), progress).await
        };
        let relay = async {
            while reports.changed().await.is_ok() {
                self.run.link.emit(Event::Progress { step: self.key.clone(), progress: *reports.borrow_and_update() });
                tokio::time::sleep(std::time::Duration::from_millis(250)).await;
            }
        };
        tokio::select! {
            extracted = self.scope.fetch(&self.scope.patience, &repository, attempt) => extracted?,
            () = relay => unreachable!("the sender outlives the relay"),
        }
        self.run.folders.borrow_mut().insert(extract.into.clone(), folder);
        Ok(())
    }

    pub(super) async fn exec(&mut self, exec: &'a Exec) -> Result<()> {
        let (link, ledger, key) = (self.run.link, self.run.ledger, self.operation("exec"));
        let words = self.scope.texts(&exec.command).await?;
        let (program, arguments) = words.split_first().ok_or_else(|| self.scope.bad("the command is empty"))?;
        let target = Address::new("program", None, program);
        let Some(holder) = self.run.holder else {
            self.planned(
                Verb::Run,
                target.to_string(),
                format!("+{}\n", serde_json::json!(words)),
                Tried::NotTried("a program has no dry run".into()),
            );
            return Ok(());
        };
        if ledger.is_written(&key) {
            return Ok(());
        }
        if ledger.intent::<Value>(&key)?.is_some() && !exec.rerun_is_safe {
            ledger.leave_to_operator(&key);
            return Err(
                Reason::InDoubt.because(format!("{target} was interrupted or failed, and is not safe to run again"))
            );
        }
        holder.permit(&key, &target, &words, self.is_sensitive(), false).await?;
        let mut command = Command::new(program);
        command.args(arguments).envs(link.settings.kubeconfig.iter().map(|path| ("KUBECONFIG", path)));
        let limit = self.scope.patience.limit;
        let ended = tokio::time::timeout(limit, link.children.run(command, Vec::new())).await;
        link.children.reaped().await;
        let output = ended
            .map_err(|_| Reason::Failed.because(format!("{target} did not end within {limit:?}")))?
            .map_err(|error| {
                ledger.forget_intent(&key);
                Reason::Failed.because(format!("cannot run {target}: {error}"))
            })?;
        for line in [output.stdout, output.stderr]
            .iter()
            .flat_map(|bytes| String::from_utf8_lossy(bytes).lines().map(str::to_owned).collect::<Vec<_>>())
        {
            link.emit(Event::Output { step: self.key.clone(), line });
        }
        if !output.status.success() {
            match self.step.on_failure {
                OnFailure::Warn => ledger.finish(&key, &target, Some(Verb::Run)),
                OnFailure::Stop => ledger.leave_to_operator(&key),
            }
            return Err(Reason::Failed.because(format!("{target} failed with {}", output.status)));
        }
        ledger.finish(&key, &target, Some(Verb::Run));
        link.emit(Event::Changed {
            step: self.key.clone(),
            verb: Verb::Run,
            object: target.to_string(),
            fields: Vec::new(),
            found: false,
        });
        // Nothing in the cluster shows that it ran, so the journal must, before anything else happens.
        holder.save().await
    }
}
