//! A command line that can be pasted into a shell.

use std::fmt;

use crate::output::Line;
use crate::own_name;
use crate::recorded::Flag;

/// Its words are held quoted.
#[derive(Clone)]
pub(crate) struct ShellCommand(Vec<String>);

impl ShellCommand {
    pub(crate) fn pawl(words: &[&str]) -> Self {
        Self(own_name::typed().split(' ').chain(words.iter().copied()).map(quoted).collect())
    }

    pub(crate) fn switch(mut self, name: &str) -> Self {
        let word = format!("--{name}");
        if !self.0.contains(&word) {
            self.0.push(word);
        }
        self
    }

    pub(crate) fn flag(mut self, name: &str, value: &str) -> Self {
        // A value of its own that begins with a dash would be read as another flag.
        let separator = if value.starts_with('-') { '=' } else { ' ' };
        self.0.push(format!("--{name}{separator}{}", quoted(value)));
        self
    }

    /// Adds a flag whose value the operator is to write, unless the command has that flag.
    pub(crate) fn blank(mut self, name: &str) -> Self {
        let is_given = |word: &String| word.split([' ', '=']).next() == Some(&format!("--{name}"));
        if !self.0.iter().any(is_given) {
            self.0.push(format!("--{name} …"));
        }
        self
    }

    pub(super) fn flags(self, flags: &[Flag]) -> Self {
        flags.iter().fold(self, |command, Flag { name, value }| match value {
            Some(value) => command.flag(name, value),
            None => command.switch(name),
        })
    }

    /// Takes an input from a variable of the shell, which refuses to run the command while that is not set.
    pub(super) fn set_from_variable(mut self, input: &str, variable: &str) -> Self {
        let variable = variable.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
        self.0.push(format!("--set {}=\"${{{variable}:?}}\"", quoted(input)));
        self
    }

    pub(super) fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.0.insert(0, format!("{name}={}", quoted(value)));
        self
    }
}

impl fmt::Display for ShellCommand {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.join(" "))
    }
}

fn quoted(word: &str) -> String {
    match shlex::try_quote(word) {
        Ok(quoted) if Line::new(word).as_str() == word => quoted.into(),
        // A line cannot show a control character, so the shell is told to make it.
        _ => {
            let spelt = word.bytes().map(|byte| match byte {
                b' '..=b'~' if !b"'\\".contains(&byte) => char::from(byte).to_string(),
                _ => format!("\\x{byte:02x}"),
            });
            format!("$'{}'", spelt.collect::<String>())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_reads_back_exactly_the_words_that_were_given() {
        let words = ["each[a b]/drain", "it's \"$HOME\" `id`; *", "two\nlines\x1b \\ '\u{202e}", "", "~é"];
        let command = ShellCommand::pawl(&words).flag("run", "-x").set_from_variable("token", "TOKEN");
        let script = format!("pawl() {{ printf '%s\\0' \"$@\"; }}; {}", Line::new(command));
        let output = std::process::Command::new("bash").args(["-c", &script]).env("TOKEN", "a b").output().unwrap();
        let printed = String::from_utf8(output.stdout).unwrap();
        let expected = [&words[..], &["--run=-x", "--set", "token=a b"]].concat();
        assert_eq!(printed.split_terminator('\0').collect::<Vec<_>>(), expected);
    }
}
