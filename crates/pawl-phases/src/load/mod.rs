//! From a name or a folder to a pipeline that is known to be sound.

mod check;
mod file;

use std::path::Path;

use self::check::Checker;
use self::file::{BUILTIN, File, Folder};
use crate::jq::Library;
use crate::model::{Definition, Expr, Phase, Source, Step};
use crate::problem::{Problem, Problems};

/// A loaded pipeline, with every expression compiled.
pub struct Pipeline {
    pub definition: Definition,
    pub phases: Vec<Phase>,
    /// Takes `{resource, object}` and gives `{complaints, next}`: see `phases/causes.jq`.
    pub causes: Expr,
    /// The path and text of each file that came from the user's folder. A shipped pipeline has none.
    pub own_files: Vec<(String, String)>,
}

impl Pipeline {
    /// Loads the shipped pipeline of this name, or else the folder at this path.
    pub fn load(name: &str) -> Result<Self, Problems> {
        let folder = Folder::find(name).map_err(|problem| Problems(vec![problem]))?;
        let mut problems = Vec::new();
        Self::from_folder(&folder, &mut problems).filter(|_| problems.is_empty()).ok_or(Problems(problems))
    }

    fn from_folder(folder: &Folder, problems: &mut Vec<Problem>) -> Option<Self> {
        let main = folder.open("pipeline.yaml").map_err(|problem| problems.push(problem)).ok()?;
        let definition: Definition = main.parse(problems)?;
        let mut open = |paths: Vec<&str>| -> Vec<File> {
            paths.into_iter().filter_map(|path| folder.open(path).map_err(|p| problems.push(p)).ok()).collect()
        };
        let shipped = ["builtin:lib.jq", "builtin:causes.jq"];
        let libraries = open(shipped.into_iter().chain(definition.libraries.iter().map(|path| &**path)).collect());
        let files = open(definition.phases.iter().map(|path| &**path).collect());
        let mut phases: Vec<(&File, Phase)> =
            files.iter().filter_map(|file| Some((file, file.parse(problems)?))).collect();
        for index in 1..phases.len() {
            if let [(_, before), (_, file)] = &mut phases[index - 1..=index]
                && file.phase.is_empty()
            {
                (file.phase, file.preflight) = (before.phase.clone(), before.preflight);
            }
        }

        let mut library = Library::standard();
        for file in &libraries {
            let mistakes = library.extend(&file.text).err().into_iter().flatten();
            problems.extend(mistakes.map(|mistake| file.mistake(&file.text, (1, 1), mistake)));
        }
        let causes = Expr::new("{complaints: [complaints], next: [depends_on]}", (1, 1));
        Checker::new(library, &definition, &main, problems).pipeline(&phases, &causes);

        let phases = phases.into_iter().map(|(_, phase)| phase).collect();
        let own = [main].into_iter().chain(libraries).chain(files).filter(|file| file.own);
        Some(Self { definition, phases, causes, own_files: own.map(|file| (file.path, file.text)).collect() })
    }

    /// The names of the pipelines in the binary.
    pub fn shipped() -> Vec<&'static str> {
        let pipelines =
            BUILTIN.dirs().map(|dir| dir.path()).filter(|path| BUILTIN.contains(path.join("pipeline.yaml")));
        pipelines.filter_map(Path::to_str).collect()
    }

    /// Every step, repairs included.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.phases.iter().flat_map(|phase| phase.steps.iter().chain(&phase.repairs))
    }

    pub fn step(&self, id: &str) -> Option<&Step> {
        self.steps().find(|step| *step.id == *id)
    }

    /// A source of the pipeline or of one of its phases.
    pub fn source(&self, name: &str) -> Option<&Source> {
        self.definition.read.get(name).or_else(|| self.phases.iter().find_map(|phase| phase.read.get(name)))
    }
}

#[cfg(test)]
mod tests;
