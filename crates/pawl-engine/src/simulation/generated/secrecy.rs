//! A planted password, the steps that try to tell it, and the search for it.
//!
//! Each pipeline captures the password at its start. The Secret is deleted between the phases, so in the second phase
//! only the journal can know that the value is secret.

use base64::prelude::*;
use serde_json::{Value, json};

use crate::simulation::server::World;

const PASSWORD: &str = "Zq7vK2xwB9-Lm4nT3dRj8";
/// So many of its characters in a row are a leak.
const TELLING: usize = 6;

/// Each takes the password apart or reformats it, and gives a text.
const DISGUISES: [&str; 9] = [
    ".password",
    ".password | ascii_upcase",
    ".password | split(\"-\")[1]",
    ".password[2:14]",
    ".password | explode | reverse | implode",
    ".password | gsub(\"-\"; \" \")",
    ".password | @base64",
    "{(.password[1:]): 1} | keys[0]",
    "toyaml",
];

pub(super) fn plant(world: &mut World) {
    let config = BASE64_STANDARD.encode(json!({"user": "robot", "password": PASSWORD}).to_string());
    for (name, data) in [("credentials", json!({"config": config})), ("copy", json!({}))] {
        world.store("secrets", name, Some(json!({"apiVersion": "v1", "kind": "Secret", "data": data})));
    }
}

pub(super) fn delete_original(world: &mut World) {
    world.store("secrets", "credentials", None);
}

fn secret(name: &str) -> Value {
    json!({"resource": "secrets", "namespace": "default", "name": name})
}

pub(super) fn capture() -> Value {
    let login = "$credentials.data.config | @base64d | fromjson";
    json!({"id": "log-in", "read": {"credentials": secret("credentials")}, "capture": {"login": login}})
}

/// Random steps that put the password where it would be shown or stored. None of them stops the run.
pub(super) fn attempt_to_tell() -> Vec<Value> {
    let text = format!("($login | {})", fastrand::choice(DISGUISES).unwrap());
    let sentence = format!("\"it is \" + {text}");
    let warning = |findings: &str| json!({"id": "tell", "check": {"severity": "warn", "findings": findings}});
    let edit = |jq: String| json!({"target": secret("copy"), "jq": jq});
    match fastrand::u8(..7) {
        0 => vec![warning(&sentence)],
        1 => vec![warning(&format!("{{message: \"it is weak\", object: {text}, remedy: ({sentence})}}"))],
        2 => vec![json!({"id": "keep", "capture": {"part": text}}), warning("\"it is \\($part)\"")],
        3 => vec![json!({"id": "tell", "limit": "3s", "onFailure": "warn", "wait": {"until": {"never": sentence}}})],
        4 => vec![json!({"id": "tell", "forEach": format!("${{ [{text}] }}"), "wait": {"until": {"always": "true"}}})],
        5 => vec![json!({"id": "tell", "onFailure": "warn", "edit": edit(format!("error({sentence})"))})],
        _ => vec![json!({"id": "tell", "edit": edit(format!(".data.password = ({text} | @base64)"))})],
    }
}

/// Searches every event, and every version of every object that is no Secret.
pub(super) fn assert_kept(world: &World) {
    let reversed: String = PASSWORD.chars().rev().collect();
    let forms = [PASSWORD.into(), reversed, BASE64_STANDARD.encode(PASSWORD)].map(|form| form.to_lowercase());
    let pieces = forms.iter().flat_map(|form| (0..=form.len() - TELLING).map(|start| &form[start..start + TELLING]));
    let pieces: Vec<_> = pieces.collect();
    let objects = world.log.iter().filter(|(resource, ..)| resource != "secrets").map(|(.., object)| object);
    for text in world.events.iter().chain(objects).map(|value| value.to_string().to_lowercase()) {
        let found = pieces.iter().find(|piece| text.contains(**piece));
        assert_eq!(found, None, "the password has leaked: {text}");
    }
}
