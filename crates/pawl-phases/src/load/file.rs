//! The files of a pipeline: finding, reading and parsing them.

use std::io::Read;
use std::path::{Component, Path, PathBuf};

use include_dir::{Dir, include_dir};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_saphyr::Spanned;

use crate::jq::Mistake;
use crate::model::Position;
use crate::problem::{Problem, nearest, unknown};
use crate::{Pipeline, history, yaml};

pub(super) static BUILTIN: Dir = include_dir!("$CARGO_MANIFEST_DIR/phases");

const MAX_BYTES: u64 = 1 << 20;
const MAX_PROBLEMS_IN_A_FILE: usize = 20;

pub(super) enum Folder {
    Shipped(String),
    OnDisk(PathBuf),
}

pub(super) struct File {
    /// As `pipeline.yaml` or an include names it.
    pub(super) path: String,
    /// As a message names it.
    shown: String,
    pub(super) text: String,
    pub(super) own: bool,
    /// It was named by a path that it had in an earlier release.
    pub(super) moved: bool,
}

impl Folder {
    pub(super) fn find(name: &str) -> Result<Self, Problem> {
        if Pipeline::shipped().contains(&name) {
            Ok(Self::Shipped(name.into()))
        } else if Path::new(name).is_dir() {
            Ok(Self::OnDisk(name.into()))
        } else {
            let shipped = Pipeline::shipped().join(", ");
            Err(Problem::in_file(name, format!("not a folder, and not a shipped pipeline ({shipped})")))
        }
    }

    pub(super) fn open(&self, path: &str) -> Result<File, Problem> {
        let mut moved = false;
        let mut shipped = |named: String| {
            let present = history::present_path(&named);
            moved = present.is_some();
            let shown = present.map_or(named, String::from);
            let text = BUILTIN.get_file(&shown).and_then(|file| file.contents_utf8()).map(str::to_owned);
            (text.ok_or_else(|| "no such file is shipped".to_owned()), shown, false)
        };
        let (text, shown, own) = match (path.strip_prefix("builtin:"), self) {
            (Some(path), _) => shipped(path.into()),
            (None, Self::Shipped(folder)) => shipped(format!("{folder}/{path}")),
            (None, Self::OnDisk(folder)) => (read(folder, path), folder.join(path).display().to_string(), true),
        };
        let text = text.map_err(|message| Problem::in_file(&shown, message))?;
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        Ok(File { path: path.into(), shown, text, own, moved })
    }

    pub(super) fn tests(&self) -> Result<Vec<(String, String)>, Problem> {
        let mut names = match self {
            Self::Shipped(folder) => {
                let files = BUILTIN.get_dir(format!("{folder}/tests")).into_iter().flat_map(Dir::files);
                files.filter_map(|file| Some(file.path().file_name()?.to_str()?.to_owned())).collect()
            }
            Self::OnDisk(folder) => {
                crate::files::list(&folder.join("tests"), true).map_err(|error| Problem::in_file("tests", error))?
            }
        };
        names.retain(|name| name.ends_with(".yaml") || name.ends_with(".yml"));
        names.sort();
        names.iter().map(|name| self.open(&format!("tests/{name}")).map(|file| (file.shown, file.text))).collect()
    }

    /// Opens what an include in `from` names. A shipped file includes only shipped files, whoever's pipeline it is in.
    pub(super) fn open_included(&self, path: &str, from: &File) -> Result<File, Problem> {
        match from.shown.split_once('/') {
            Some((pipeline, _)) if !from.own => Self::Shipped(pipeline.into()).open(path),
            _ => self.open(path),
        }
    }
}

fn read(folder: &Path, path: &str) -> Result<String, String> {
    if !Path::new(path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Err("a pipeline's files must lie inside its folder".into());
    }
    let mut text = String::new();
    let read = std::fs::File::open(folder.join(path)).and_then(|f| f.take(MAX_BYTES + 1).read_to_string(&mut text));
    if read.map_err(|error| error.to_string())? as u64 > MAX_BYTES {
        return Err(format!("larger than the limit of {} MiB", MAX_BYTES >> 20));
    }
    Ok(text)
}

impl File {
    /// An expression that was typed on the command line, so that its faults are shown as those of a file are.
    pub(super) fn typed(text: &str) -> Self {
        Self { path: String::new(), shown: "expression".into(), text: text.trim().into(), own: true, moved: false }
    }

    /// Whether both are the same file, however their paths are spelled.
    pub(super) fn is(&self, other: &Self) -> bool {
        self.own == other.own && Path::new(&self.shown) == Path::new(&other.shown)
    }

    pub(super) fn problem(&self, position: Position, message: impl ToString) -> Problem {
        Problem::at(&self.shown, &self.text, position, message)
    }

    /// Where a text first stands outside a comment. The start of the file must do if YAML has unquoted it.
    pub(super) fn position_of(&self, text: &str) -> Position {
        let mut lines = self.text.lines().enumerate().filter(|(_, line)| !line.trim_start().starts_with('#'));
        let found = lines.find_map(|(index, line)| Some((index + 1, line[..line.find(text)?].chars().count() + 1)));
        found.unwrap_or((1, 1))
    }

    /// Places a mistake in `jq`, an expression that stands at `start` or later in this file.
    pub(super) fn mistake(&self, jq: &str, start: Position, mistake: Mistake) -> Problem {
        let offset = mistake.at.as_ptr().addr().saturating_sub(jq.as_ptr().addr()).min(jq.len());
        let line_start = jq[..offset].rfind('\n').map_or(0, |end| end + 1);
        let line = jq[line_start..].lines().next().unwrap_or_default();
        let earliest = start.0.saturating_sub(1) + jq[..line_start].matches('\n').count();
        // YAML may have folded or unquoted the text, in which case the start of the value must do.
        let found = self.text.lines().enumerate().skip(earliest).find_map(|(index, text)| {
            Some((index + 1, text[..text.find(line)? + offset - line_start].chars().count() + 1))
        });
        self.problem(found.unwrap_or(start), mistake.message)
    }

    /// An invisible character may be the cause of a fault that makes no sense to its reader, so each is named too.
    pub(super) fn parse<T: DeserializeOwned>(&self, problems: &mut Vec<Problem>) -> Option<T> {
        let known = problems.len();
        let parsed = self.parse_past_faults(problems);
        if problems.len() > known {
            problems.extend(super::warnings::invisible_characters(self));
        }
        parsed
    }

    /// serde stops at the first fault, so each is noted and then mended or cut out, to find the next.
    fn parse_past_faults<T: DeserializeOwned>(&self, problems: &mut Vec<Problem>) -> Option<T> {
        let mut lines: Vec<String> = self.text.split('\n').map(str::to_owned).collect();
        for _ in 0..MAX_PROBLEMS_IN_A_FILE {
            let error = match yaml::phase_file(&lines.join("\n")) {
                Ok(parsed) => return Some(parsed),
                Err(error) => error,
            };
            let (message, Some(position @ (1.., _))) = (error.to_string(), error.position) else {
                problems.push(Problem::in_file(&self.shown, error));
                return None;
            };
            let key = unknown_key(&message);
            let worded = key.as_ref().map(|(key, known)| unknown("key", key, known));
            problems.push(self.problem(position, worded.unwrap_or_else(|| message.clone())));
            match (key.and_then(|(key, known)| Some((key, nearest(key, known)?))), lines.get_mut(position.0 - 1)) {
                (Some((key, near)), Some(line)) if line.contains(&format!("{key}:")) => {
                    *line = line.replacen(&format!("{key}:"), &format!("{near}:"), 1);
                }
                _ => cut_step(&mut lines, position.0)?,
            }
        }
        None
    }
}

/// The key and the known keys in serde's complaint about an unknown field.
fn unknown_key(message: &str) -> Option<(&str, Vec<&str>)> {
    let (key, known) = message.split_once("unknown field `")?.1.split_once('`')?;
    Some((key, known.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 1).collect()))
}

/// Blanks the step that holds this line.
fn cut_step(lines: &mut [String], line: usize) -> Option<()> {
    #[derive(Deserialize)]
    struct Outline {
        steps: Vec<Spanned<IgnoredAny>>,
    }
    let outline: Outline = yaml::authored(&lines.join("\n")).ok()?;
    let start = outline.steps.iter().map(|step| step.referenced.line() as usize).rfind(|start| *start <= line)? - 1;
    let indent = |text: &str| text.find(|c| c != ' ').unwrap_or(usize::MAX);
    let length = 1 + lines[start + 1..].iter().take_while(|text| indent(text) > indent(&lines[start])).count();
    (line <= start + length).then(|| lines[start..start + length].fill(String::new()))
}
