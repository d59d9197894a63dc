//! From a name or a folder to a pipeline that is known to be sound.

mod check;
mod file;
mod reader;
mod shape;
mod splice;
mod warnings;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use self::check::Checker;
use self::file::{BUILTIN, File, Folder};
use self::reader::Reader;
use crate::jq::Library;
use crate::model::{Definition, Expr, Include, Name, Phase, Source, Step};
use crate::problem::{Problem, Problems};

/// A loaded pipeline, with every expression compiled and every include replaced by its steps.
pub struct Pipeline {
    pub definition: Definition,
    pub phases: Vec<Phase>,
    /// Takes `{resource, object}` and gives `{complaints, next}`: see `phases/causes.jq`.
    pub causes: Expr,
    /// The folder that it was loaded from, as an absolute path. A shipped pipeline has none.
    pub folder: Option<PathBuf>,
    /// The path and text of each file that came from the user's folder. A shipped pipeline has none.
    pub own_files: Vec<(String, String)>,
    /// What does not keep it from running, but is probably a mistake.
    pub warnings: Vec<Problem>,
}

impl Pipeline {
    /// Loads the shipped pipeline of this name, or else the folder at this path.
    pub fn load(name: &str) -> Result<Self, Problems> {
        Self::load_with(name, None)
    }

    /// Also compiles an expression that sees what the last step of the pipeline leaves in scope.
    pub fn load_with_expression(name: &str, text: &str) -> Result<(Self, Expr), Problems> {
        let file = File::typed(Expr::unwrapped(text).unwrap_or(text));
        let expr = Expr::new(&file.text, (1, 1));
        Ok((Self::load_with(name, Some((&file, &expr)))?, expr))
    }

    fn load_with(name: &str, typed: Option<(&File, &Expr)>) -> Result<Self, Problems> {
        let folder = Folder::find(name).map_err(|problem| Problems(vec![problem]))?;
        let mut problems = Vec::new();
        let pipeline = Self::from_folder(&folder, typed, &mut problems).filter(|_| problems.is_empty());
        pipeline.ok_or_else(|| Problems(without_repeats(problems)))
    }

    fn from_folder(folder: &Folder, typed: Option<(&File, &Expr)>, problems: &mut Vec<Problem>) -> Option<Self> {
        let main = folder.open("pipeline.yaml").map_err(|problem| problems.push(problem)).ok()?;
        let definition: Definition = main.parse(problems)?;
        let mut open = |paths: Vec<&str>| -> Vec<File> {
            paths.into_iter().filter_map(|path| folder.open(path).map_err(|p| problems.push(p)).ok()).collect()
        };
        let shipped = ["builtin:lib.jq", "builtin:causes.jq"];
        let libraries = open(shipped.into_iter().chain(definition.libraries.iter().map(|path| &**path)).collect());
        let listed = open(definition.phases.iter().map(|path| &**path).collect());
        let mut reader = Reader::new(folder, problems);
        let mut phases: Vec<(usize, Phase)> = listed.into_iter().filter_map(|file| reader.phase(file)).collect();
        let files = reader.finish()?;
        let (mut found, mut before) = (Vec::new(), None::<(Name, bool)>);
        for (file, content) in &mut phases {
            if files[*file].own {
                found.extend(warnings::of_listed_file(&files[*file], content, before.as_ref().map(|it| &*it.0)));
            }
            if let Some(before) = before.filter(|_| content.phase.is_empty()) {
                (content.phase, content.preflight) = before;
            }
            before = Some((content.phase.clone(), content.preflight));
        }

        let mut library = Library::standard();
        for file in &libraries {
            let mistakes = library.extend(&file.text).err().into_iter().flatten();
            problems.extend(mistakes.map(|mistake| file.mistake(&file.text, (1, 1), mistake)));
        }
        let causes = Expr::new("{complaints: [complaints], next: [depends_on]}", (1, 1));
        let seen = Checker::new(library, &definition, &main, &files, problems).pipeline(&phases, &causes, typed);

        found.extend(warnings::null_inputs_of_definition(&main, &definition));
        found.extend(phases.iter().flat_map(|(file, content)| warnings::null_inputs_of_phase(&files, *file, content)));
        for file in files.iter().chain([&main]).filter(|file| file.own) {
            found.extend(warnings::unfilled_expressions(file));
            found.extend(warnings::texts_that_look_like_expressions(file, &seen));
            found.extend(warnings::invisible_characters(file));
        }
        found.iter_mut().for_each(|warning| warning.is_warning = true);
        found.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));

        let phases = phases.into_iter().map(|(_, phase)| splice::phase(phase)).collect();
        let mut own: Vec<File> = Vec::new();
        for file in [main].into_iter().chain(libraries).chain(files) {
            if file.own && !own.iter().any(|known| known.is(&file)) {
                own.push(file);
            }
        }
        let own_files = own.into_iter().map(|file| (file.path, file.text)).collect();
        let folder = match folder {
            Folder::OnDisk(path) => std::path::absolute(path).ok(),
            Folder::Shipped(_) => None,
        };
        Some(Self { definition, phases, causes, folder, own_files, warnings: without_repeats(found) })
    }

    /// The path and the text of each `.yaml` file in a pipeline's folder `tests`.
    pub fn tests(name: &str) -> Result<Vec<(String, String)>, Problems> {
        Folder::find(name).and_then(|folder| folder.tests()).map_err(|problem| Problems(vec![problem]))
    }

    /// The names of the pipelines in the binary.
    pub fn shipped() -> Vec<&'static str> {
        let pipelines =
            BUILTIN.dirs().map(|dir| dir.path()).filter(|path| BUILTIN.contains(path.join("pipeline.yaml")));
        pipelines.filter_map(Path::to_str).collect()
    }

    /// Every step at any depth, repairs included. A group comes before its steps.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        let (mut all, mut includes) = (Vec::new(), HashSet::new());
        for step in self.top_level() {
            gather(step, &mut all, &mut includes);
        }
        all.into_iter()
    }

    /// A step outside any group, or a repair of a phase.
    pub fn step(&self, id: &str) -> Option<&Step> {
        self.top_level().find(|step| *step.id == *id)
    }

    fn top_level(&self) -> impl Iterator<Item = &Step> {
        self.phases.iter().flat_map(|phase| phase.steps.iter().chain(&phase.repairs))
    }

    /// A source of the pipeline or of one of its phases.
    pub fn source(&self, name: &str) -> Option<&Source> {
        self.definition.read.get(name).or_else(|| self.phases.iter().find_map(|phase| phase.read.get(name)))
    }
}

/// A file that is included twice has its faults found twice.
fn without_repeats(mut problems: Vec<Problem>) -> Vec<Problem> {
    let mut seen = HashSet::new();
    problems.retain(|problem| seen.insert(problem.to_string()));
    problems
}

/// Adds a step and all that it holds to `all`. Several steps share an include, whose repairs count once.
fn gather<'a>(step: &'a Step, all: &mut Vec<&'a Step>, includes: &mut HashSet<*const Include>) {
    all.push(step);
    for include in step.includes.iter().filter(|include| includes.insert(Rc::as_ptr(include))) {
        all.extend(&include.repairs);
    }
    for inner in step.steps.iter().flatten() {
        gather(inner, all, includes);
    }
}

#[cfg(test)]
mod tests;
