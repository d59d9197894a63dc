//! Faults in a pipeline's files, shown where they lie.

use std::fmt;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::Serialize;

/// One fault, with its place.
#[derive(Debug, Serialize)]
pub struct Problem {
    pub file: String,
    /// Counted from 1; absent where the fault is in the file as a whole.
    pub line: Option<usize>,
    pub message: String,
    #[serde(skip)]
    snippet: Option<(String, usize)>,
    #[serde(skip)]
    pub(crate) is_warning: bool,
}

impl Problem {
    pub(crate) fn in_file(file: &str, message: impl ToString) -> Self {
        Self { file: file.into(), line: None, message: message.to_string(), snippet: None, is_warning: false }
    }

    /// A fault at a line and column of `text`, both counted from 1.
    pub(crate) fn at(file: &str, text: &str, (line, column): (usize, usize), message: impl ToString) -> Self {
        let source = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
        let offset = source.char_indices().nth(column.saturating_sub(1)).map_or(source.len(), |(offset, _)| offset);
        Self { line: Some(line), snippet: Some((source.into(), offset)), ..Self::in_file(file, message) }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (level, label) = if self.is_warning { (Level::WARNING, "warning") } else { (Level::ERROR, "error") };
        let (Some(line), Some((source, start))) = (self.line, &self.snippet) else {
            return write!(f, "{label}: {}: {}", self.file, self.message);
        };
        let word = source[*start..].find(|c: char| !c.is_alphanumeric() && !"$_-".contains(c));
        let mark = AnnotationKind::Primary.span(*start..word.map_or(source.len(), |length| start + length));
        let snippet = Snippet::source(source).line_start(line).path(&self.file).annotation(mark);
        f.write_str(&Renderer::plain().render(&[level.primary_title(&self.message).element(snippet)]))
    }
}

/// Every fault that was found in a pipeline.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n\n"))]
pub struct Problems(pub Vec<Problem>);

/// The known name that is most like `name`, if any is close.
pub fn nearest(name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> Option<String> {
    let likeness = |known: &str| strsim::normalized_damerau_levenshtein(name, known);
    let scored = known.into_iter().map(|known| (likeness(known.as_ref()), known.as_ref().to_owned()));
    scored.filter(|(score, _)| *score >= 0.5).max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1))).map(|best| best.1)
}

/// Words the complaint about a name that is not among the known ones.
pub fn unknown(what: &str, name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    match nearest(name, known) {
        Some(near) => format!("unknown {what} `{name}`; did you mean `{near}`?"),
        None => format!("unknown {what} `{name}`"),
    }
}

/// Rewords each complaint about a variable that exists, but not yet. `captures` has each variable with its step.
pub(crate) fn trace_early_uses(problems: &mut [Problem], captures: &[(&str, &str)]) {
    for problem in problems {
        let Some(rest) = problem.message.strip_prefix("unknown variable `$") else { continue };
        if let Some((name, step)) = captures.iter().find(|(name, _)| rest.split('`').next() == Some(*name)) {
            problem.message = format!(
                "unknown variable `${name}` here: step `{step}` captures it, for the later steps of its own group"
            );
        }
    }
}
