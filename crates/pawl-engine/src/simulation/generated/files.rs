//! A tree of steps as the files of a pipeline.

use std::rc::Rc;

use serde_json::{Value, json};

use super::secrecy;
use super::tree::{Items, Kind, Node};
use crate::cluster::laid_over;

const PIPELINE: &str = "
name: generated
read:
  counters: {resource: configmaps, namespace: default, name: counters}
  marks: {resource: configmaps, namespace: default, name: marks}
  members: {resource: configmaps, namespace: default, labels: member}
  secretMembers: {resource: secrets, namespace: default, labels: member, keep: .metadata.name}
journal: {namespace: default, subject: generated}
libraries: [names.jq]
phases: [first.yaml, second.yaml]
";

const LIBRARY: &str = r#"
def name_of: if type == "object" then .id // .metadata.name else . end;
def raise($name): .data[$name] = ((.data[$name] // "0") | tonumber + 1 | tostring);
"#;

pub(super) const CONSTANT_ITEMS: [&str; 2] = ["x", "y"];
/// The value of what a group captures.
pub(super) const CAPTURED: &str = "kept";
/// The approval that ends every pipeline.
pub(super) const LAST_GATE: &str = "last";

/// Each file's name and text.
pub(super) fn of([first, second]: &[Vec<Rc<Node>>; 2]) -> [(&'static str, String); 4] {
    // Until its first change, a run starts over each time.
    let begin = json!({"id": "begin", "edit": {"target": "marks", "jq": ".metadata.labels.begun = \"yes\""}});
    let opening = [begin, secrecy::capture()];
    let closing = [json!({"id": LAST_GATE, "approve": {"message": "Finish?"}})];
    [
        ("pipeline.yaml", PIPELINE.into()),
        ("names.jq", LIBRARY.into()),
        ("first.yaml", phase("first", opening.into_iter().chain(steps(first)), first)),
        ("second.yaml", phase("second", steps(second).into_iter().chain(closing), second)),
    ]
}

/// JSON is YAML. Each step gets a line, for whoever reads a failure.
fn phase(name: &str, steps: impl Iterator<Item = Value>, nodes: &[Rc<Node>]) -> String {
    let steps: String = steps.map(|step| format!("  - {step}\n")).collect();
    let waits =
        nodes.iter().flat_map(|node| node.with_inner_steps()).filter(|node| matches!(node.kind, Kind::StuckWait));
    let repair = |wait: &Node| json!({"id": format!("mend-{}", wait.id), "edit": raise(wait)});
    let repairs: Value = waits.map(repair).collect();
    format!("phase: {name}\nsteps:\n{steps}repairs: {repairs}\n")
}

fn steps(nodes: &[Rc<Node>]) -> Vec<Value> {
    let mut steps = Vec::new();
    for node in nodes {
        let conditions = json!({
            "id": node.id,
            "transient": node.transient,
            "recheck": node.recheck.iter().map(|earlier| &earlier.id).collect::<Vec<_>>(),
        });
        steps.push(laid_over(&laid_over(&conditions, &looping(node)), &action(node)));
        if let Kind::MarkAndRemove { .. } = node.kind {
            let removal = json!({"target": "marks", "jq": format!("del(.data[{}])", name(node))});
            steps.push(json!({"id": format!("remove-{}", node.id), "edit": removal}));
        }
    }
    steps
}

fn looping(node: &Node) -> Value {
    let fields = match node.items {
        None => return json!({}),
        Some(Items::Constant) => json!({"forEach": CONSTANT_ITEMS}),
        Some(Items::Objects) => json!({"forEach": "${ $members | map(. + {progress: $counters.data}) }"}),
        Some(Items::Keyed) => {
            json!({"forEach": "${ $members | map({id: .metadata.name, progress: $counters.data}) }", "key": ".id"})
        }
        Some(Items::Secret) => json!({"forEach": "${ $secretMembers }"}),
    };
    laid_over(&fields, &json!({"as": node.id}))
}

fn action(node: &Node) -> Value {
    let mark = |restores: bool| {
        let edit = json!({"target": "marks", "jq": format!(".data[{}] = \"set\"", name(node))});
        json!({"edit": edit, "onAbort": if restores { "restore" } else { "keep" }})
    };
    match &node.kind {
        Kind::Count | Kind::SkippedCount => json!({"edit": raise(node)}),
        Kind::Mark { restores } => mark(*restores),
        Kind::MarkAndRemove { restores } => laid_over(&mark(*restores), &json!({"transient": true})),
        Kind::AddMember(name) => json!({"apply": {"objects": [member("ConfigMap", name), member("Secret", name)]}}),
        Kind::Job { .. } => {
            let spec = json!({"template": {"spec": {"containers": [{"name": "work", "image": "work"}]}}});
            json!({"job": {"namespace": "default", "name": format!("${{ {} }}", name(node)), "spec": spec}})
        }
        Kind::Approve => json!({"approve": {"message": "Go on?"}}),
        Kind::StuckWait => json!({
            "wait": {"target": "counters", "until": {"mended": format!(".data[{}] != null", name(node))}},
            "repair": [{"after": "0s", "run": [format!("mend-{}", node.id)]}],
        }),
        Kind::Wait => json!({"wait": {"until": {"always": "true"}}}),
        Kind::Check => json!({"check": {"findings": "select($marks == null) | \"the marks are gone\""}}),
        Kind::Tell(steps) => json!({"steps": steps}),
        Kind::Group { captures, steps: inner } => {
            let capture =
                json!({"id": "note", "capture": {format!("{}_captured", node.id): json!(CAPTURED).to_string()}});
            json!({"steps": captures.then_some(capture).into_iter().chain(steps(inner)).collect::<Value>()})
        }
    }
}

pub(super) fn member(kind: &str, name: &str) -> Value {
    let metadata = json!({"namespace": "default", "name": name, "labels": {"member": "yes"}});
    json!({"apiVersion": "v1", "kind": kind, "metadata": metadata})
}

fn raise(node: &Node) -> Value {
    json!({"target": "counters", "jq": format!("raise({})", name(node))})
}

/// The expression for the name of the step's counter, mark or Job. A repair sees no variable but the item.
fn name(node: &Node) -> String {
    let variables = match node.kind {
        Kind::StuckWait => node.in_a_loop.then(|| "item".to_owned()).into_iter().collect(),
        _ => [node.variables.clone(), node.items.map(|_| node.id.clone()).into_iter().collect()].concat(),
    };
    let values: String = variables.iter().map(|variable| format!(", (${variable} | name_of)")).collect();
    format!("([\"{}\"{values}] | join(\"-\"))", node.prefix())
}
