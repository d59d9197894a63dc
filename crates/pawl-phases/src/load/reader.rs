//! Reads phase files and, within limits, the files that they include.

use super::file::{File, Folder};
use crate::model::{IncludedFile, Name, Phase, Position, Step};
use crate::problem::Problem;

/// How many groups and includes may stand around a step.
const MAX_NESTING: usize = 16;
/// What includes may add to a pipeline in all. A file counts each time that it is included.
const MAX_INCLUDED_STEPS: usize = 10_000;
const MAX_INCLUDED_BYTES: usize = 8 << 20;

pub(super) struct Reader<'a> {
    folder: &'a Folder,
    problems: &'a mut Vec<Problem>,
    /// Every file that has been read. Others refer to one by its index.
    files: Vec<File>,
    /// The files that are being read, each of which includes the next.
    chain: Vec<usize>,
    included_steps: usize,
    included_bytes: usize,
    over_limit: bool,
}

impl<'a> Reader<'a> {
    pub(super) fn new(folder: &'a Folder, problems: &'a mut Vec<Problem>) -> Self {
        let (files, chain) = Default::default();
        Self { folder, problems, files, chain, included_steps: 0, included_bytes: 0, over_limit: false }
    }

    /// Reads a file that `pipeline.yaml` lists, and gives it with its index.
    pub(super) fn phase(&mut self, file: File) -> Option<(usize, Phase)> {
        self.read(file, 0)
    }

    /// The files that were read, unless there was too much to read.
    pub(super) fn finish(self) -> Option<Vec<File>> {
        (!self.over_limit).then_some(self.files)
    }

    fn read(&mut self, file: File, depth: usize) -> Option<(usize, Phase)> {
        let mut content: Phase = file.parse(self.problems)?;
        // A pipeline that knows a file by its former path lists by itself what the file has come to include.
        if file.moved {
            content.steps.retain(|step| step.include.is_none());
        }
        let index = self.files.len();
        self.files.push(file);
        self.chain.push(index);
        for step in content.steps.iter_mut().chain(&mut content.repairs) {
            self.step(step, index, depth);
        }
        self.chain.pop();
        Some((index, content))
    }

    fn step(&mut self, step: &mut Step, file: usize, depth: usize) {
        step.shipped = !self.files[file].own;
        self.included_steps += usize::from(self.chain.len() > 1);
        if let Some(limit) = self.exceeded_limit(depth) {
            if !std::mem::replace(&mut self.over_limit, true) {
                self.report(file, step.id.position, limit);
            }
            return;
        }
        for inner in step.steps.iter_mut().flatten() {
            self.step(inner, file, depth + 1);
        }
        if let Some(path) = step.include.as_ref().filter(|_| !self.over_limit) {
            step.included = self.include(path, file, depth + 1).map(Box::new);
        }
    }

    fn exceeded_limit(&self, depth: usize) -> Option<String> {
        if depth > MAX_NESTING {
            Some(format!("groups and includes are nested deeper than the limit of {MAX_NESTING}"))
        } else if self.included_steps > MAX_INCLUDED_STEPS {
            Some(format!("includes add more than the limit of {MAX_INCLUDED_STEPS} steps"))
        } else if self.included_bytes > MAX_INCLUDED_BYTES {
            Some(format!("includes add more than the limit of {} MiB", MAX_INCLUDED_BYTES >> 20))
        } else {
            None
        }
    }

    fn include(&mut self, path: &Name, from: usize, depth: usize) -> Option<IncludedFile> {
        let opened = self.folder.open_included(path, &self.files[from]).map_err(|problem| problem.message);
        let file = match opened.and_then(|file| self.refuse_cycle(file)) {
            Ok(file) => file,
            Err(why) => {
                self.report(from, path.position, format!("cannot include `{}`: {why}", &**path));
                return None;
            }
        };
        self.included_bytes += file.text.len();
        let (file, content) = self.read(file, depth)?;
        if !content.phase.is_empty() || content.preflight {
            let message = format!("cannot include `{}`: an included file has no `phase` or `preflight`", &**path);
            self.report(from, path.position, message);
        }
        Some(IncludedFile { file, content })
    }

    fn refuse_cycle(&self, file: File) -> Result<File, String> {
        let chain = self.chain.iter().map(|index| &self.files[*index]);
        let cycle: Vec<&str> = chain.skip_while(|outer| !outer.is(&file)).map(|outer| outer.path.as_str()).collect();
        if cycle.is_empty() {
            Ok(file)
        } else {
            Err(format!("it includes itself ({} > {})", cycle.join(" > "), file.path))
        }
    }

    fn report(&mut self, file: usize, position: Position, message: String) {
        self.problems.push(self.files[file].problem(position, message));
    }
}
