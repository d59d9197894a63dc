mod retyping;
mod rewrite;

use serde_json::json;

use super::*;

#[test]
fn verbatim_keeps_versions_that_look_like_numbers() {
    let text = "a: 1.10\nb: {c: 00123456, d: [1234e567, 12345e78]}\ne:\n";
    let wanted = json!({"a": "1.10", "b": {"c": "00123456", "d": ["1234e567", "12345e78"]}, "e": null});
    assert_eq!(verbatim(text).unwrap(), wanted);
}

#[test]
fn a_file_as_windows_saves_it_reads_like_a_clean_one() {
    let saved = "\u{feff}# note\r\n\r\na: |\r\n  one\r\n  two\r\nb: 1";
    assert_eq!(parse::<Value>(saved).unwrap(), json!({"a": "one\ntwo\n", "b": 1}));
    assert_eq!(documents(&format!("{saved}\r\n---\r\n# empty\r\n---\r\nc: 2")).unwrap().len(), 2);
}

#[test]
fn strings_that_look_like_other_types_survive_printing() {
    let value = json!({"a": ["true", "yes", "on", "1.10", "010", "null", "", "02:00:00:03:3D:61", "x: y\nz"]});
    assert_eq!(parse::<Value>(&print(&value)).unwrap(), value);
}

#[test]
fn deep_nesting_alias_bombs_and_huge_files_are_refused() {
    let bomb = (1..12).fold("a0: &a0 [x, x]\n".to_owned(), |text, n| {
        format!("{text}a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(", "))
    });
    for text in [format!("{}{}", "[".repeat(70), "]".repeat(70)), bomb, "#".repeat(MAX_BYTES + 1)] {
        let message = parse::<Value>(&text).unwrap_err().to_string();
        assert!(message.contains("the limit of"), "{message}");
    }
}

#[test]
fn empty_documents_around_the_real_one_are_ignored() {
    let before = ["", "---\n", "---\n---\n", "# a\n--- # b\n...\n", "\u{feff}---\n\n---\n", "...\n%YAML 1.2\n---\n"];
    let after = ["", "---", "---\n", "...\n", "...\n---\n...\n", "--- # end\n  # of it\n\n---\t\n"];
    for (before, after) in before.iter().flat_map(|before| after.map(|after| (before, after))) {
        for line_end in ["\n", "\r\n"] {
            let file = |body: &str| format!("{before}{body}{after}").replace('\n', line_end);
            let text = file("a: 1.10\nb: |\n  ---\n");
            assert_eq!(parse::<Value>(&text).unwrap(), json!({"a": 1.1, "b": "---\n"}), "{text:?}");
            assert_eq!(verbatim(&text).unwrap(), json!({"a": "1.10", "b": "---\n"}), "{text:?}");

            let (line, _) = verbatim(&file("a: 1\na: 2\n")).unwrap_err().position.unwrap();
            assert_eq!(line, before.lines().count() + 2, "{text:?}");
        }
    }
}

#[test]
fn a_text_of_only_empty_documents_is_null() {
    for text in ["", "---", "---\n---\n", "# a\n...\n---\n# b\n"] {
        assert_eq!(verbatim(text).unwrap(), Value::Null, "{text:?}");
    }
}

#[test]
fn a_second_real_document_is_refused_with_its_line() {
    for (text, line) in [("a: 1\n---\n---\n# c\nb: 2", 5), ("a: 1\r\n--- [b]", 2), ("--- a\n...\nb: 2\n", 3)] {
        let error = parse::<Value>(text).unwrap_err();
        assert_eq!(error.to_string(), format!("expected one YAML document, but a second begins at line {line}"));
        assert_eq!(error.position, Some((line, 1)));
    }
}

#[test]
fn an_error_names_neither_a_value_nor_the_parsers_interface() {
    #[derive(Debug, serde::Deserialize)]
    enum Choice {
        Yes,
    }
    #[derive(Debug, serde::Deserialize)]
    #[expect(dead_code)]
    struct Typed {
        number: Option<std::num::NonZeroU8>,
        choice: Option<Choice>,
        names: Option<Vec<String>>,
        #[serde(flatten)]
        others: std::collections::BTreeMap<String, bool>,
    }
    for text in [
        "number: hunter2",
        "choice: !hunter2 Yes",
        "names: hunter2",
        "names: [~]",
        "names: [!!binary /w==]",
        "names: [*hunter2]",
        "names: [\"hunter2]",
        "names: [!hunter2!x y]",
        "other: hunter2",
        "other: 2222",
        "other: \"x, expected hunter2\"",
        "a: true\na: hunter2",
        "<<: hunter2",
    ] {
        let message = authored::<Typed>(text).unwrap_err().to_string();
        for word in ["hunter2", "2222", "Option", "Policy", "from_str", "deserialize"] {
            assert!(!message.contains(word), "{text}: {message}");
        }
    }
}

#[test]
fn words_have_the_types_that_helm_and_kubectl_give_them() {
    let text = "[no, on, y, nO, 0644, 0o644, 0x1F, 0b11, 089, 1_000, 1e3, 1.30, 1234e567, 1:30, 2001-01-02, ~, nULL]";
    let wanted = json!([
        false,
        true,
        true,
        "nO",
        420,
        420,
        31,
        3,
        89,
        1000,
        1000,
        1.3,
        "1234e567",
        "1:30",
        "2001-01-02",
        null,
        "nULL"
    ]);
    assert_eq!(parse::<Value>(text).unwrap(), wanted);
    assert!(parse::<Value>("a: .inf").is_err());
}

#[test]
fn keys_are_text_and_the_last_of_a_name_wins() {
    let text = "base: &base {a: 1, b: 1}\nmap: {a: 2, <<: *base, b: 2, on: x, 0x10: x, 1.50: x, c: 1, c: 2}";
    let wanted = json!({"a": 1, "b": 2, "true": "x", "16": "x", "1.5": "x", "c": 2});
    assert_eq!(documents(text).unwrap()[0]["map"], wanted);
}

#[test]
fn what_any_version_of_yaml_would_retype_is_printed_in_quotes() {
    for word in ["y", "Off", "1234e567", "0o17", "0x_1", "1_000", "1:30", "2001-01-02", "=", "<<", ".5", "-.INF", "~"] {
        assert_eq!(print(&json!({word: word})), format!("\"{word}\": \"{word}\"\n"));
    }
    assert_eq!(print(&json!(["500m", "10.0.0.1", "v1.30", "--flag"])), "- 500m\n- 10.0.0.1\n- v1.30\n- --flag\n");
}
