//! The files that each kind of source and step reads. [`Paths`] tells whose a path is.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Survey;
use super::foresight::{Foresight, is_known};
use crate::model::{Action, Chart, Exec, FileChange, Read, Source, Step, Template};
use crate::paths::{Paths, is_url};
use crate::{files, yaml};

impl Survey<'_> {
    fn paths(&self, template: &Template) -> Paths<'_> {
        let given = self.given.iter().filter(|(_, value)| template.literal().is_none() && !value.is_empty());
        Paths { folder: self.pipeline.folder.as_deref(), given: given.map(|(_, value)| value.as_str()).collect() }
    }

    fn add_file(&mut self, path: PathBuf) {
        self.needs.files.entry(path).or_insert_with(|| self.user.clone());
    }

    /// The file beside the pipeline that a template names. Any other that the run will look for is a doubt.
    fn locate(&mut self, template: &Template, foresight: &Foresight) -> Option<PathBuf> {
        let value = foresight.partly(template);
        let text = value.as_str().filter(|text| !is_url(text))?;
        if !is_known(text) {
            if self.pipeline.folder.is_some() {
                self.doubt("reads a path that only the run will know, so no file is carried for it");
            }
            return None;
        }
        let beside = self.paths(template).beside_pipeline(text);
        let path = Path::new(text);
        if beside.is_none() && (path.is_relative() || path.is_file() || path.is_dir()) {
            self.doubt(&format!("reads {text}, which the Job does not carry: the image must have it, or give a URL"));
        }
        beside
    }

    fn file(&mut self, template: &Template, foresight: &Foresight) -> Option<PathBuf> {
        self.locate(template, foresight).inspect(|path| self.add_file(path.clone()))
    }

    /// A bare name is left for `PATH`, and an absolute one for the image.
    fn program(&mut self, template: Option<&Template>, foresight: &Foresight) {
        let is_a_file = |text: String| text.contains('/') && Path::new(&text).is_relative();
        if let Some(template) = template.filter(|template| foresight.text(template).is_some_and(is_a_file)) {
            self.file(template, foresight);
        }
    }

    fn chart(&mut self, chart: &Chart, foresight: &Foresight) {
        self.program(chart.binary.as_ref(), foresight);
        let Some(path) = self.locate(&chart.reference, foresight) else { return };
        let text = foresight.text(&chart.reference).unwrap_or_default();
        match self.paths(&chart.reference).chart(&text) {
            Ok(reference) if reference == text => {
                self.doubt(&format!("takes {text} from a Helm repository, which the image must know"));
            }
            _ => self.add_file(path),
        }
    }

    /// Gives the source's value, if it is known.
    pub(super) fn files_of_source(&mut self, source: &Source, foresight: &Foresight) -> Option<Value> {
        match source.kind() {
            Read::Jq(expr) => return foresight.value(expr),
            Read::File(name) => {
                let path = match &source.repository {
                    Some(repository) => {
                        let folder = self.locate(repository, foresight)?;
                        foresight.text(name).map_or_else(|| folder.clone(), |name| folder.join(name))
                    }
                    None => self.locate(name, foresight)?,
                };
                self.add_file(path.clone());
                return yaml::verbatim(&text_of(&path)?).ok();
            }
            Read::Manifests(template) | Read::Files(template) => {
                let path = self.locate(template, foresight)?;
                if source.optional && !path.exists() {
                    return Some(Value::Array(Vec::new()));
                }
                if let Read::Manifests(_) = source.kind() {
                    return self.manifests(path).map(Value::from);
                }
                self.add_file(path.clone());
                return files::list(&path, false).ok().map(Value::from);
            }
            Read::Chart(chart) => self.chart(chart, foresight),
            Read::Rehearse(helm) => self.chart(&helm.chart, foresight),
            Read::MissingImages(query) => _ = self.file(&query.repository, foresight),
            _ => {}
        }
        None
    }

    /// Of a folder, only its manifests are needed.
    fn manifests(&mut self, path: PathBuf) -> Option<Vec<Value>> {
        let found = files::manifests_at(&path).unwrap_or_else(|_| vec![path]);
        found.iter().for_each(|file| self.add_file(file.clone()));
        let objects = found.iter().map(|file| yaml::documents(&text_of(file)?).ok());
        Some(objects.collect::<Option<Vec<_>>>()?.concat())
    }

    pub(super) fn files_of_step(&mut self, step: &Step, foresight: &Foresight) {
        match step.action() {
            Action::Helm(helm) => self.chart(&helm.chart, foresight),
            Action::HelmRollback(rollback) => self.program(rollback.binary.as_ref(), foresight),
            Action::Extract(extract) => _ = self.file(&extract.repository, foresight),
            Action::OsImage(image) => _ = self.file(&image.elemental, foresight),
            Action::Exec(exec) => self.exec(exec, foresight),
            Action::HostFile(file) => {
                if let FileChange::Copy(original) = file.change() {
                    self.file(original, foresight);
                }
            }
            _ => {}
        }
    }

    /// Which of a program's words are paths only it knows, so each counts that names something where it works.
    fn exec(&mut self, exec: &Exec, foresight: &Foresight) {
        let folder = match &exec.directory {
            Some(directory) => self.file(directory, foresight),
            None => self.pipeline.folder.clone(),
        };
        let Some(folder) = folder else { return };
        let command = foresight.partly(&exec.command);
        let Some((program, arguments)) = command.as_array().and_then(|words| words.split_first()) else {
            return self.doubt("has a command that only the run will know, so no file is carried for it");
        };
        let within = |text: &str| Paths { folder: Some(&folder), given: Vec::new() }.beside_pipeline(text);
        if let Some(path) = program.as_str().filter(|text| text.contains('/') && is_known(text)).and_then(within) {
            self.add_file(path);
        }
        let variables = exec.env.iter().flatten().map(|(_, template)| foresight.partly(template));
        for word in arguments.iter().cloned().chain(variables) {
            let word = word.as_str().unwrap_or_default();
            let value = word.split_once('=').filter(|_| word.starts_with('-')).map_or(word, |(_, value)| value);
            if let Some(path) = within(value).filter(|path| path.exists() && !value.trim_matches(['.', '/']).is_empty())
            {
                self.add_file(path);
            }
        }
    }
}

fn text_of(file: &Path) -> Option<String> {
    file.metadata().ok().filter(|it| it.is_file() && it.len() <= yaml::MAX_BYTES as u64)?;
    std::fs::read_to_string(file).ok()
}
