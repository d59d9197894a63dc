//! What a relative path means.
//!
//! One that a pipeline's author typed means the file beside the pipeline, wherever pawl is started. One that the operator
//! gave means the working folder, as it does for any other program. Both reach a step as plain text, perhaps through
//! jq, so the operator's is known by how it begins: with the value of an input that was given.

use std::path::{Component, Path, PathBuf};

/// Tells where the paths that one template gives lead.
pub struct Paths<'a> {
    /// The pipeline's folder. Without one, every path means the working folder.
    pub folder: Option<&'a Path>,
    /// What the operator gave for the inputs from which the template is computed.
    pub given: Vec<&'a str>,
}

/// `http://…`, `oci://…` and the like.
pub fn is_url(text: &str) -> bool {
    let is_of_a_scheme = |letter: char| letter.is_ascii_alphanumeric() || "+-.".contains(letter);
    text.split_once("://").is_some_and(|(scheme, _)| !scheme.is_empty() && scheme.chars().all(is_of_a_scheme))
}

impl Paths<'_> {
    /// The file beside the pipeline that a text names. `None` for a URL, an absolute path, and the operator's own.
    pub fn beside_pipeline(&self, text: &str) -> Option<PathBuf> {
        let folder = self.folder.filter(|_| !is_url(text) && Path::new(text).is_relative())?;
        // A word such as `prod`, with which the author picks a folder of the pipeline, is no path of the operator's.
        let only_picks = |given: &str| folder.join(given).is_dir() && !Path::new(given).exists();
        let begins_it = |given: &&str| text == *given || (Path::new(text).starts_with(given) && !only_picks(given));
        let parts = Path::new(text).components().filter(|part| *part != Component::CurDir);
        (!self.given.iter().any(begins_it)).then(|| folder.components().chain(parts).collect())
    }

    /// Where this process finds a file, a folder or a URL.
    pub fn locate(&self, text: &str) -> String {
        self.beside_pipeline(text).map_or_else(|| text.into(), |path| path.to_string_lossy().into())
    }

    /// Like [`Self::locate`], but a bare name is left for `PATH`.
    pub fn program(&self, text: &str) -> String {
        if text.contains('/') { self.locate(text) } else { text.into() }
    }

    /// Like [`Self::locate`], but `REPOSITORY/CHART` is left for Helm, unless a file beside the pipeline has that name.
    pub fn chart(&self, text: &str) -> Result<String, String> {
        let may_name_a_repository = !text.starts_with('.') && text.trim_end_matches('/').contains('/');
        match self.beside_pipeline(text) {
            Some(path) if path.exists() || !may_name_a_repository => Ok(path.to_string_lossy().into()),
            Some(path) if Path::new(text).exists() => Err(format!(
                "{} does not exist, and Helm would take the working folder's {text} in its place",
                path.display()
            )),
            _ => Ok(text.into()),
        }
    }

    /// An argument for a program that works in another folder than pawl. A path of the operator's is made absolute.
    /// It is known by beginning with `./` or `../`, or by naming a file that has an extension or lies in a folder.
    pub fn argument(&self, text: &str) -> String {
        let (option, value) = match text.split_once('=') {
            Some((option, value)) if option.starts_with('-') => (&text[..=option.len()], value),
            _ => ("", text),
        };
        let path = Path::new(value);
        let is_given = self.given.iter().any(|given| path.starts_with(given));
        let is_a_path = matches!(path.components().next(), Some(Component::CurDir | Component::ParentDir))
            || (value.contains(['.', '/']) && path.is_file());
        match std::path::absolute(path) {
            Ok(absolute) if is_given && is_a_path && path.is_relative() => format!("{option}{}", absolute.display()),
            _ => text.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    // The working folder of a test is the crate's.
    fn paths<'a>(folder: &'a Path, given: &[&'a str]) -> Paths<'a> {
        Paths { folder: Some(folder), given: given.into() }
    }

    #[test]
    fn only_a_relative_path_that_the_author_typed_lies_beside_the_pipeline() {
        let paths = paths(Path::new("/shop"), &["mine", "1.2"]);
        for (text, found) in [
            ("./a.yaml", "/shop/a.yaml"),
            ("1.2.yaml", "/shop/1.2.yaml"),
            ("charts/1.2", "/shop/charts/1.2"),
            ("../a.yaml", "/shop/../a.yaml"),
            ("mine", "mine"),
            ("mine/addons", "mine/addons"),
            ("/a.yaml", "/a.yaml"),
            ("https://example.com/a", "https://example.com/a"),
        ] {
            assert_eq!(paths.locate(text), found);
        }
        assert_eq!([paths.program("helm"), paths.program("bin/helm")], ["helm", "/shop/bin/helm"]);
        assert_eq!(Paths { folder: None, given: Vec::new() }.locate("a.yaml"), "a.yaml");
    }

    #[test]
    fn a_given_word_may_pick_a_folder_of_the_pipeline() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("prod")).unwrap();
        let paths = paths(folder.path(), &["prod"]);
        assert_eq!(paths.beside_pipeline("prod/a.yaml"), Some(folder.path().join("prod/a.yaml")));
        assert_eq!(paths.beside_pipeline("prod"), None);
    }

    #[test]
    fn a_chart_of_a_repository_is_left_to_helm_and_one_of_the_working_folder_is_never_taken() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(folder.path().join("charts/shop")).unwrap();
        let paths = paths(folder.path(), &[]);
        for reference in ["stable/shop", "oci://example.com/shop"] {
            assert_eq!(paths.chart(reference).unwrap(), reference);
        }
        for reference in ["charts/shop", "shop.tgz", "src"] {
            assert_eq!(Path::new(&paths.chart(reference).unwrap()), folder.path().join(reference));
        }
        assert!(paths.chart("src/model").unwrap_err().contains("working folder"));
    }

    #[test]
    fn an_argument_becomes_absolute_only_if_the_operator_gave_it_as_a_path() {
        let paths = paths(Path::new("/shop"), &["Cargo.toml", "./out", "src", "1.2"]);
        let here = std::env::current_dir().unwrap().display().to_string();
        assert_eq!(paths.argument("--file=Cargo.toml"), format!("--file={here}/Cargo.toml"));
        assert_eq!(paths.argument("./out"), format!("{here}/out"));
        for word in ["src", "1.2", "build.rs", "./other", ""] {
            assert_eq!(paths.argument(word), word);
        }
    }
}
