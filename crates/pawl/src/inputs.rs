//! The inputs that the operator gives, with `--set` and in files.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail};
use pawl_phases::model::Input;
use pawl_phases::yaml;
use serde_json::Value;

/// The long names of the flags below. Their values may be secret, so they are never passed on as they were given.
pub(crate) const FLAGS: [&str; 2] = ["set", "values"];

#[derive(clap::Args)]
pub(crate) struct InputOptions {
    /// Give an input; `pawl validate PIPELINE` lists them
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    pub(crate) set: Vec<(String, String)>,
    /// Give inputs from a YAML file. A later file wins over an earlier one, and --set over all
    #[arg(long = "values", short = 'f', value_name = "FILE")]
    pub(crate) files: Vec<PathBuf>,
}

pub(crate) fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("expected NAME=VALUE")
}

/// Names and values. Of two with the same name, the later wins.
pub(crate) struct Given(pub(crate) Vec<(String, String)>);

impl InputOptions {
    pub(crate) fn read(&self) -> anyhow::Result<Given> {
        let mut given = Vec::new();
        for file in &self.files {
            given.extend(read_file(file).with_context(|| format!("inputs file {}", file.display()))?);
        }
        given.extend(self.set.iter().cloned());
        Ok(Given(given))
    }
}

impl Given {
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

/// What an input's own variable says.
pub(crate) fn from_environment(input: &Input) -> Option<String> {
    std::env::var(input.env.as_ref()?).ok()
}

fn read_file(file: &Path) -> anyhow::Result<Vec<(String, String)>> {
    parse(&std::fs::read_to_string(file)?)
}

/// Each value is taken as it is written, as `--set` would take it, so that `1.10` stays a version.
fn parse(text: &str) -> anyhow::Result<Vec<(String, String)>> {
    let entries = match yaml::verbatim(text) {
        Ok(Value::Object(entries)) => entries,
        Ok(Value::Null) => return Ok(Vec::new()),
        Ok(_) => bail!("it must be a map from the names of inputs to their values"),
        // The parser's message may quote a value, which may be a secret.
        Err(error) => match error.position {
            Some((line, column)) => bail!("line {line}, column {column}: this is not valid YAML"),
            None => bail!("it is not valid YAML, or too large"),
        },
    };
    let as_text = |(name, value): (String, Value)| match value {
        Value::String(text) => Ok((name, text)),
        // As in Helm, null takes back what an earlier file gave.
        Value::Null => Ok((name, String::new())),
        _ => bail!("input {name} must be a single value, not a list or a map"),
    };
    entries.into_iter().map(as_text).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_gives_values_as_they_are_written() {
        let given = Given(parse("version: 1.10\nforce: true\nunset:\n").unwrap());
        assert_eq!(["version", "force", "unset"].map(|name| given.get(name).unwrap()), ["1.10", "true", ""]);
        assert!(parse("# nothing yet\n").unwrap().is_empty());
    }

    #[test]
    fn a_bad_file_is_refused_without_being_quoted() {
        for text in ["hunter2", "token: [hunter2]", "token: *hunter2", "token: !!int hunter2\n\ta: b"] {
            assert!(!parse(text).unwrap_err().to_string().contains("hunter2"), "{text}");
        }
    }
}
