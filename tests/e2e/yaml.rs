//! pawl's reading and printing of YAML, with the real Helm and kubectl as judges. Neither needs a cluster for it.

use std::collections::BTreeSet;
use std::fs;
use std::net::TcpListener;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use pawl_phases::yaml;
use pawl_sandbox::Tool;
use serde_json::{Map, Value, json};

const JUDGES: [Tool; 3] = [Tool::Kubectl, Tool::Helm3, Tool::Helm4];
const WORDS: &str = "1.30 0644 0o644 089 007 1234e567 12345e78 1e3 1e+06 1_000 0x1F 0b11 1:30 190:20:30.15 2001-01-02 \
    2001-01-02T03:04:05Z y N yes No oN OFF True tRUE ~ null Null nULL inf nan NaN .Nan = 1. .5 -.5 +1 -0 -0.0 1e-400 \
    9007199254740993 9223372036854775808 18446744073709551616 -9223372036854775809 500m 1Gi 10.0.0.1 v1.30";
const PIECES: [&str; 20] =
    ["0", "0", "1", "7", "9", "30", "1234", "567", ".", ".", "e", "E", "-", "+", "_", "0x", "0o", "0b", "f", ":5"];
const CONSTRUCTS: &str = r#"base: &base {a: 1, b: no}
merged: {a: 2, <<: *base, b: 2}
several: {<<: [{a: 1}, {a: 2, b: 2}]}
twice: {a: 1, a: 2}
keys: {on: 1, 0x10: 2, 1.50: 3, 0644: 4, "no": 5}
tagged: [!!str 1.30, !!float 1, !!int "0644", !!binary aGk=, !own 1.30]
quoted: ['no', "1.30", "a\tb\u00e9", 'it''s']
empty:
kept: |+
  one

folded: >-
  one
  two

  three
plain: one
  two # note
"#;

fn words() -> BTreeSet<String> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut word = |_| (0..random.usize(1..6)).map(|_| random.choice(PIECES).unwrap()).collect::<String>();
    let generated: Vec<_> = (0..3000).map(&mut word).filter(|word| word != "-").collect();
    WORDS.split_whitespace().map(String::from).chain(generated).collect()
}

/// What a tool makes of a map: as a chart's values, or as the `spec` of an object.
async fn read_by(tool: Tool, map: &str) -> Result<Value> {
    let folder = tempfile::tempdir()?;
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text);
    // kubectl has a default server, and is to reach none.
    let nobody = TcpListener::bind("127.0.0.1:0")?;
    let mut command = Command::new(tool.path().await?);
    command.current_dir(&folder).env_clear().env("HOME", folder.path());
    if tool == Tool::Kubectl {
        let spec: String = map.split_inclusive('\n').map(|line| format!("  {line}")).collect();
        write("thing.yaml", &format!("apiVersion: example.com/v1\nkind: Thing\nmetadata: {{name: a}}\nspec:\n{spec}"))?;
        command.args(["annotate", "--local", "--filename=thing.yaml", "--output=json", "read=yes"]);
        command.arg(format!("--server=http://{}", nobody.local_addr()?));
    } else {
        fs::create_dir(folder.path().join("templates"))?;
        write("Chart.yaml", "{apiVersion: v2, name: echo, version: 1.0.0}")?;
        write("templates/echo.yaml", r#"{"spec": {{ toJson .Values }}}"#)?;
        write("given.yaml", map)?;
        command.args(["template", ".", "--values=given.yaml"]);
    }
    let output = command.output()?;
    ensure!(output.status.success(), "{tool:?}: {}", String::from_utf8_lossy(&output.stderr));
    let printed = String::from_utf8(output.stdout)?;
    let json = &printed[printed.find('{').context("nothing was printed")?..];
    Ok(serde_json::from_str::<Value>(json)?["spec"].take())
}

/// Helm holds each number as a float, and so rounds a large one.
fn as_floats(value: &Value) -> Value {
    match value {
        Value::Number(number) => json!(number.as_f64()),
        Value::Array(items) => items.iter().map(as_floats).collect(),
        Value::Object(entries) => entries.iter().map(|(key, item)| (key.clone(), as_floats(item))).collect(),
        other => other.clone(),
    }
}

/// Each judge must read every entry of the map in `text` as `wanted` has it.
async fn assert_all_read(text: &str, wanted: &Value) -> Result<()> {
    for tool in JUDGES {
        let found = read_by(tool, text).await?;
        let entries = wanted.as_object().context("it is a map")?;
        let differs = |(key, value): &(&String, &Value)| as_floats(value) != as_floats(&found[key]);
        let complaint = |(key, value): (&String, &Value)| format!("{key}: {} for {value}", found[key]);
        let complaints: Vec<_> = entries.iter().filter(differs).map(complaint).collect();
        assert!(complaints.is_empty(), "{tool:?} reads {complaints:#?}");
    }
    Ok(())
}

#[tokio::test]
async fn an_unquoted_word_is_to_pawl_what_it_is_to_helm_and_kubectl() -> Result<()> {
    let text: String = words().iter().map(|word| format!("'of {word}':\n- {word}\n")).collect();
    assert_all_read(&text, &yaml::parse(&text)?).await?;
    for tool in JUDGES {
        assert!(read_by(tool, "a: .inf\n").await.is_err(), "{tool:?}");
    }
    assert!(yaml::parse::<Value>("a: .inf\n").is_err());
    Ok(())
}

#[tokio::test]
async fn merges_keys_tags_and_blocks_are_to_pawl_what_they_are_to_helm_and_kubectl() -> Result<()> {
    for text in [CONSTRUCTS.into(), CONSTRUCTS.replace('\n', "\r\n")] {
        assert_all_read(&text, &yaml::parse(&text)?).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_text_that_pawl_prints_or_puts_in_is_text_to_helm_and_kubectl() -> Result<()> {
    let texts: Value = words().into_iter().map(|word| (word.clone(), word.into())).collect::<Map<_, _>>().into();
    assert_all_read(&yaml::print(&texts), &texts).await?;

    let mut edited: Value = yaml::parse(CONSTRUCTS)?;
    edited["base"]["b"] = "no".into();
    edited["quoted"] = WORDS.split_whitespace().collect();
    assert_all_read(&yaml::rewrite(CONSTRUCTS, &edited)?, &edited).await
}
