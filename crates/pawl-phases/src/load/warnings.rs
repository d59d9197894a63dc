//! What loads and runs, but is unlikely to be what its author meant.

use serde_json::Value;

use super::check::Seen;
use super::file::File;
use crate::model::{Action, Definition, Expr, Phase, Read, Reads, Source, Step, Target, Template};
use crate::problem::Problem;
use crate::yaml;

/// The characters that editors and web pages leave behind, and that look like a space or like nothing.
const INVISIBLE: [(char, &str); 10] = [
    ('\u{a0}', "no-break space"),
    ('\u{ad}', "soft hyphen"),
    ('\u{2009}', "thin space"),
    ('\u{200b}', "zero-width space"),
    ('\u{200e}', "left-to-right mark"),
    ('\u{200f}', "right-to-left mark"),
    ('\u{202f}', "narrow no-break space"),
    ('\u{2060}', "word joiner"),
    ('\u{3000}', "ideographic space"),
    ('\u{feff}', "byte order mark"),
];
/// Of one kind, in one file.
const MOST: usize = 20;

/// The first invisible character of each line that is more than a comment.
pub(super) fn invisible_characters(file: &File) -> Vec<Problem> {
    let name_of = |character: char| match INVISIBLE.iter().find(|(known, _)| *known == character) {
        Some((_, name)) => Some(*name),
        None => (character.is_whitespace() && !character.is_ascii()).then_some("unusual space"),
    };
    let in_line = |(index, line): (usize, &str)| {
        let (column, character, name) =
            line.chars().enumerate().find_map(|(column, character)| Some((column, character, name_of(character)?)))?;
        let message = format!("there is an invisible character here: U+{:04X}, {name}", u32::from(character));
        Some(file.problem((index + 1, column + 1), message))
    };
    let lines = file.text.lines().enumerate().filter(|(_, line)| !line.trim_ascii_start().starts_with('#'));
    lines.filter_map(in_line).take(MOST).collect()
}

/// Each `${ … }` that stands where it is not replaced.
pub(super) fn unfilled_expressions(file: &File) -> Vec<Problem> {
    let mut unfilled = Vec::new();
    find_unfilled(&yaml::parse(&file.text).unwrap_or_default(), &mut unfilled);
    let problem = |text: &str| {
        let (start, end) = (text.find("${").unwrap_or_default(), text.find('}').map_or(text.len(), |end| end + 1));
        let first_line = text.lines().next().unwrap_or_default().trim_end();
        let message = format!(
            "`{}` is not replaced, because it is not a whole value; build the text in one expression, such as \
             ${{ \"shop:\\($inputs.tag)\" }}",
            text.get(start..end).unwrap_or("${ … }").lines().next().unwrap_or_default()
        );
        file.problem(file.position_of(first_line), message)
    };
    unfilled.iter().take(MOST).map(|text| problem(text)).collect()
}

/// Gathers each text from its unfilled expression on.
fn find_unfilled(value: &Value, unfilled: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| find_unfilled(item, unfilled)),
        Value::Object(entries) => {
            for (key, entry) in entries.iter().filter(|(key, _)| *key != "about") {
                unfilled.extend(from_expression(key));
                find_unfilled(entry, unfilled);
            }
        }
        Value::String(text) => unfilled.extend(from_expression(Expr::unwrapped(text).unwrap_or(text))),
        _ => {}
    }
}

/// A shell's `${NAME}` and another tool's `${{ name }}` are left alone.
fn from_expression(text: &str) -> Option<String> {
    let is_jq = |inside: &str| inside.starts_with([' ', '$', '.', '"']) || inside.starts_with("inputs.");
    let (start, _) = text.match_indices("${").find(|(start, _)| is_jq(&text[start + 2..]))?;
    Some(text[start..].into())
}

/// A variable without its `${ }`, and a `${ … }` in a field that takes no expression.
pub(super) fn texts_that_look_like_expressions(file: &File, seen: &Seen) -> Vec<Problem> {
    let problem = |text: &str| {
        let first_line = text.trim().lines().next()?;
        let advice = match Expr::unwrapped(text) {
            Some(inner) => {
                let is_left = from_expression(text).is_some() && !seen.expressions.contains(inner.trim());
                is_left.then_some("this field takes no expression")
            }
            None => {
                let mut words = first_line.strip_prefix('$')?.split(|it: char| !it.is_alphanumeric() && it != '_');
                let is_left = seen.variables.contains(words.next()?) && !seen.expressions.contains(text.trim());
                is_left.then_some("for its value, put it inside ${ … }")
            }
        }?;
        Some(file.problem(file.position_of(first_line), format!("`{first_line:.60}` is taken as text; {advice}")))
    };
    let (document, mut texts) = (yaml::parse(&file.text).unwrap_or_default(), Vec::new());
    gather_texts(&document, &mut texts);
    texts.into_iter().filter_map(problem).take(MOST).collect()
}

fn gather_texts<'v>(value: &'v Value, texts: &mut Vec<&'v str>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| gather_texts(item, texts)),
        Value::Object(entries) => {
            entries.iter().filter(|(key, _)| *key != "about").for_each(|(_, entry)| gather_texts(entry, texts))
        }
        Value::String(text) => texts.push(text),
        _ => {}
    }
}

/// About a file that `phases` lists. `before` is the phase of the file before it.
pub(super) fn of_listed_file(file: &File, content: &Phase, before: Option<&str>) -> Option<Problem> {
    let is_empty = content.steps.is_empty() && content.repairs.is_empty() && content.read.is_empty();
    let message = match before {
        _ if is_empty => "this file is listed under `phases`, but has no steps".into(),
        Some(phase) if content.phase.is_empty() => format!(
            "this file has no `phase`, so it continues `{phase}`; give it a `phase`, or `include` it from that one"
        ),
        _ => return None,
    };
    Some(file.problem((1, 1), message))
}

pub(super) fn null_inputs_of_definition(file: &File, definition: &Definition) -> Vec<Problem> {
    let Definition { journal, guard, skip_checks, advice, versions, read, .. } = definition;
    let optional = [&journal.instance, &journal.done_while, skip_checks, advice].into_iter().flatten();
    let holes = versions.iter().chain([&journal.subject]).flat_map(Template::expressions);
    null_inputs(file, optional.chain(guard.values()).chain(holes).chain(of_reads(read))).collect()
}

/// For a phase and the files that it includes.
pub(super) fn null_inputs_of_phase(files: &[File], file: usize, content: &Phase) -> Vec<Problem> {
    let mut found: Vec<_> = null_inputs(&files[file], of_reads(&content.read)).collect();
    let mut steps: Vec<&Step> = content.steps.iter().chain(&content.repairs).collect();
    while let Some(step) = steps.pop() {
        found.extend(null_inputs(&files[file], of_step(step)));
        steps.extend(step.steps.iter().flatten());
        for included in step.included.iter() {
            found.extend(null_inputs_of_phase(files, included.file, &included.content));
        }
    }
    found
}

fn null_inputs<'a>(file: &File, expressions: impl IntoIterator<Item = &'a Expr>) -> impl Iterator<Item = Problem> {
    const MESSAGE: &str = "this expression reads its input, which is always null here; begin it with a variable, as \
                           in `$NAME | …`, or give a wait a `target`";
    let at_fault = expressions.into_iter().filter(|expr| expr.program.get().is_some_and(|it| it.reads_input()));
    at_fault.map(|expr| file.problem(expr.position, MESSAGE))
}

/// The expressions of a step that get no input.
fn of_step(step: &Step) -> Vec<&Expr> {
    let with = step.with.iter().flat_map(|with| with.values());
    let templates = [&step.for_each, &step.limit, &step.soft_limit].into_iter().flatten().chain(with);
    let mut all: Vec<_> =
        templates.flat_map(Template::expressions).chain(&step.when).chain(of_reads(&step.read)).collect();
    for action in step.actions() {
        all.extend(action.expressions().into_iter().filter(|expr| expr.is_in_template));
        if let Some(Target::Inline(source)) = action.target() {
            all.extend(of_source(source));
        }
        match action {
            Action::Capture(variables) => all.extend(variables.values()),
            Action::Check(check) => all.push(&check.findings),
            Action::Wait(wait) if wait.target.is_none() => all.extend(wait.until.values().chain(&wait.fail)),
            Action::Exec(exec) => all.extend(&exec.done_when),
            _ => {}
        }
    }
    all
}

fn of_reads(reads: &Reads) -> impl Iterator<Item = &Expr> {
    reads.values().flat_map(of_source)
}

fn of_source(source: &Source) -> Vec<&Expr> {
    let is_computed = matches!(source.kinds()[..], [Read::Jq(_)]);
    source.expressions().into_iter().filter(|expr| is_computed || expr.is_in_template).collect()
}
