//! The decisions of the shipped pipelines, on plain data.

mod controllers;
mod harvester;
mod node;
mod rancher;
mod scripts;

use serde_json::{Value, json};

use super::*;
use crate::jq::Data;
use crate::model::Action;

/// Every output of an expression. A variable that `variables` lacks is null.
fn outputs(expr: &Expr, input: &Value, variables: &Value) -> Vec<Value> {
    let program = expr.program();
    let values = program.variables().iter().map(|name| Data::from(&variables[name])).collect();
    program.run(&Data::from(input), values).unwrap().iter().map(|output| output.json().unwrap()).collect()
}

/// Each finding of a check, as `SEVERITY: MESSAGE; REMEDY`.
fn findings(pipeline: &Pipeline, id: &str, variables: &Value) -> Vec<String> {
    let Action::Check(check) = pipeline.step(id).unwrap().action() else { panic!("{id} is no check") };
    let remedy = check.remedy.as_ref().map(|remedy| {
        remedy.fill(remedy.expressions().flat_map(|expr| outputs(expr, &Value::Null, variables)).collect())
    });
    let line = |finding: Value| {
        let finding = if finding.is_string() { json!({"message": finding}) } else { finding };
        let severity = finding.get("severity").cloned().unwrap_or_else(|| json!(check.severity));
        let parts = [Some(&severity), finding.get("message"), finding.get("remedy").or(remedy.as_ref())];
        let [severity, message, remedy] = parts.map(|part| part.and_then(Value::as_str).unwrap_or_default());
        format!("{severity}: {message}; {remedy}")
    };
    outputs(&check.findings, &Value::Null, variables).into_iter().map(line).collect()
}

/// Asserts that there is one line for each of `parts`, which holds it.
#[track_caller]
fn assert_lines(lines: &[String], parts: &[&str]) {
    let fits = lines.len() == parts.len() && lines.iter().zip(parts).all(|(line, part)| line.contains(part));
    assert!(fits, "wanted {parts:#?}, found {lines:#?}");
}

/// The value of a `jq` source.
fn computed(source: &Source, variables: &Value) -> Value {
    let crate::model::Read::Jq(expr) = source.kind() else { panic!("not a jq source") };
    outputs(expr, &Value::Null, variables).remove(0)
}

/// The history of a release with one deployed revision.
fn deployed(version: &str, values: Value) -> Value {
    json!([{"release": "a", "namespace": "b", "revision": 1, "status": "deployed", "version": version, "values": values}])
}
