//! Takes the secrets out of a snapshot, so that no check can take what is left for the truth.
//!
//! Nothing is changed in silence. What is secret gives way to [`WITHHELD`], into which no expression can look. What is
//! left out is no longer covered. Either way, a check that needs it is unknown.
//!
//! - Secrets are left out. Of a Helm release there stays what a `release` source gives.
//! - Helm values outside `publicValues` are withheld, also in the annotations that hold a copy of their object.
//! - Every known secret is withheld from every text. An object that has one in its name or in a key is left out.

use pawl_phases::jq::WITHHELD;
use pawl_phases::yaml;
use serde_json::Value;

use crate::cluster::{Contents, Selection};
use crate::helm::Revision;
use crate::secret::{LAST_APPLIED, Masker, SERVER_METADATA, is_copy_of_its_object, path_in_values};

const OF_A_RELEASE: &str = "owner=helm,";

pub(super) fn withhold_secrets(contents: &mut Contents, masker: &Masker) {
    let mut revisions = Vec::new();
    for secret in contents.objects.remove("secrets").unwrap_or_default().values() {
        match Revision::decode(secret) {
            Ok(revision) => revisions.push(revision),
            Err(_) => masker.learn_object(secret),
        }
    }
    revisions.iter().for_each(|revision| masker.learn_helm_values(&revision.values));
    contents.objects.values().flat_map(|objects| objects.values()).for_each(|object| masker.learn_object(object));

    let is_of_a_release = |labels: &Option<String>| labels.as_ref().is_some_and(|it| it.starts_with(OF_A_RELEASE));
    contents.covered.retain(|selection| selection.resource != "secrets" || is_of_a_release(&selection.labels));
    // A pipeline may have made a name or a selector out of a secret.
    contents.covered.retain(|selection| !masker.finds_any(&selection.to_string()));

    for (resource, objects) in std::mem::take(&mut contents.objects) {
        for mut object in objects.into_values() {
            if is_own_record(&resource, &object) {
                contents.add(&resource, object);
            } else if has_a_secret_name(&object, masker) {
                contents.covered.retain(|selection| !may_select(selection, &resource, &object));
            } else {
                withhold_in_object(&mut object, masker);
                contents.add(&resource, object);
            }
        }
    }
    contents.answers.retain(|question, answer| !masker.finds_any(question) && !has_a_secret_key(answer, masker));
    contents.answers.values_mut().for_each(|answer| withhold_known(answer, masker));
    for revision in revisions {
        contents.add("secrets", without_secrets(revision, masker).as_secret());
    }
}

/// pawl's own records were masked when they were written.
fn is_own_record(resource: &str, object: &Value) -> bool {
    let mut labels = object["metadata"]["labels"].as_object().into_iter().flatten();
    resource == "configmaps" && labels.any(|(key, _)| key.starts_with("pawl/"))
}

/// A name or a key is looked up, and never compared, so a withheld one would pass for one that is absent.
fn has_a_secret_name(object: &Value, masker: &Masker) -> bool {
    let names = ["namespace", "name"].map(|field| object["metadata"][field].as_str().unwrap_or_default());
    names.iter().any(|name| masker.finds_any(name)) || has_a_secret_key(object, masker)
}

/// A key is not taken for a secret just because a Secret has the same ordinary word, such as `password`.
fn has_a_secret_key(value: &Value, masker: &Masker) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| has_a_secret_key(item, masker)),
        Value::Object(entries) => entries
            .iter()
            .any(|(key, entry)| !masker.unmistakable_in(key).is_empty() || has_a_secret_key(entry, masker)),
        _ => false,
    }
}

fn may_select(selection: &Selection, resource: &str, object: &Value) -> bool {
    let allows =
        |asked: &Option<String>, field: &str| asked.as_ref().is_none_or(|it| object["metadata"][field] == **it);
    selection.resource == resource && allows(&selection.namespace, "namespace") && allows(&selection.name, "name")
}

fn without_secrets(mut revision: Revision, masker: &Masker) -> Revision {
    withhold_values(&mut revision.values, masker);
    withhold_values(&mut revision.defaults, masker);
    revision.description = masker.replace(&revision.description, |_| WITHHELD);
    revision
}

fn withhold_in_object(object: &mut Value, masker: &Masker) {
    replace_scalars(object, &mut Vec::new(), &|keys, text| match keys {
        ["apiVersion" | "kind"] => None,
        ["metadata", field, ..] if SERVER_METADATA.contains(field) => None,
        ["metadata", "annotations", LAST_APPLIED] => Some(manifest_without_secrets(text, masker)),
        ["metadata", "annotations", key] if is_copy_of_its_object(key, text) => Some(WITHHELD.into()),
        _ => match path_in_values(keys, text) {
            Some([]) => Some(values_without_secrets(text, masker)),
            Some(path) if !masker.public_paths().cover(path) => Some(WITHHELD.into()),
            _ => without_known(text, masker),
        },
    });
}

/// A plan needs kubectl's record to tell which fields an `apply` would remove.
fn manifest_without_secrets(text: &str, masker: &Masker) -> String {
    match serde_json::from_str::<Value>(text) {
        Ok(mut manifest) if manifest.is_object() && !has_a_secret_name(&manifest, masker) => {
            withhold_in_object(&mut manifest, masker);
            manifest.to_string()
        }
        _ => WITHHELD.into(),
    }
}

/// For Helm values that an object keeps as one text.
fn values_without_secrets(text: &str, masker: &Masker) -> String {
    match yaml::parse(text) {
        _ if text.trim().is_empty() => text.into(),
        Ok(mut values @ (Value::Object(_) | Value::Null)) => {
            withhold_values(&mut values, masker);
            yaml::print(&values)
        }
        _ => WITHHELD.into(),
    }
}

fn withhold_values(values: &mut Value, masker: &Masker) {
    replace_scalars(values, &mut Vec::new(), &|keys, text| match masker.public_paths().cover(keys) {
        true => without_known(text, masker),
        false => Some(WITHHELD.into()),
    });
}

fn withhold_known(value: &mut Value, masker: &Masker) {
    replace_scalars(value, &mut Vec::new(), &|_, text| without_known(text, masker));
}

fn without_known(text: &str, masker: &Masker) -> Option<String> {
    masker.finds_any(text).then(|| masker.replace(text, |_| WITHHELD))
}

/// `replacement` gets each string and number, and the keys that lead to it. An entry of a list has the list's.
fn replace_scalars<'v>(
    value: &'v mut Value,
    keys: &mut Vec<&'v str>,
    replacement: &impl Fn(&[&str], &str) -> Option<String>,
) {
    match value {
        Value::Null | Value::Bool(_) => {}
        Value::Array(items) => items.iter_mut().for_each(|item| replace_scalars(item, keys, replacement)),
        Value::Object(entries) => {
            for (key, entry) in entries {
                keys.push(key);
                replace_scalars(entry, keys, replacement);
                keys.pop();
            }
        }
        scalar => {
            if let Some(text) = replacement(keys, &crate::sources::line(scalar)) {
                *scalar = text.into();
            }
        }
    }
}
