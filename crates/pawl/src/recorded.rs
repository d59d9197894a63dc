//! Options together with the way in which they were given, so that they can be given again to another command.

use std::ops::Deref;

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, FromArgMatches};

/// `T`, and every one of its flags that was given. A flag that is added to `T` is recorded with no further work.
///
/// A flag that is declared with `hide_env_values` holds a secret, and is never recorded.
pub(crate) struct Recorded<T> {
    options: T,
    pub(crate) flags: Vec<Flag>,
}

#[derive(Clone)]
pub(crate) struct Flag {
    /// The long name, without its dashes.
    pub(crate) name: String,
    pub(crate) value: Option<String>,
}

impl Flag {
    pub(crate) fn new(name: &str, value: impl Into<String>) -> Self {
        Self { name: name.into(), value: Some(value.into()) }
    }

    /// `--name` or `--name=value`.
    pub(crate) fn as_word(&self) -> String {
        self.value.iter().fold(format!("--{}", self.name), |flag, value| format!("{flag}={value}"))
    }
}

fn occurrences(argument: &Arg, matches: &ArgMatches) -> Vec<Flag> {
    let id = argument.get_id().as_str();
    let was_given = matches.value_source(id).is_some_and(|source| source != ValueSource::DefaultValue);
    let Some(name) = argument.get_long().filter(|_| was_given && !argument.is_hide_env_values_set()) else {
        return Vec::new();
    };
    let values = matches.get_raw(id).into_iter().flatten();
    if argument.get_action().takes_values() {
        values.map(|value| Flag::new(name, value.to_string_lossy())).collect()
    } else {
        values.filter(|value| *value != "false").map(|_| Flag { name: name.into(), value: None }).collect()
    }
}

impl<T> Deref for Recorded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.options
    }
}

impl<T: Args> FromArgMatches for Recorded<T> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let declared = T::augment_args(clap::Command::default());
        let flags = declared.get_arguments().flat_map(|argument| occurrences(argument, matches)).collect();
        Ok(Self { options: T::from_arg_matches(matches)?, flags })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|updated| *self = updated)
    }
}

impl<T: Args> Args for Recorded<T> {
    fn augment_args(command: clap::Command) -> clap::Command {
        T::augment_args(command)
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        T::augment_args_for_update(command)
    }
}
