//! The objects in a rendered manifest, as Helm's client finds them.
//!
//! An object that pawl overlooked would be deleted without a word, so a document that it cannot read is an error.

use pawl_phases::yaml;
use serde_json::Value;

/// Helm begins each document with this, and the name of its template.
const SOURCE: &str = "# Source: ";

/// Every object, with lists opened. The error names the document, and quotes none of it.
pub(super) fn objects_in(manifest: &str) -> Result<Vec<Value>, String> {
    let mut objects = Vec::new();
    for (index, text) in documents(manifest).iter().enumerate() {
        read(text, &mut objects).map_err(|why| match text.lines().find_map(|line| line.strip_prefix(SOURCE)) {
            Some(template) => format!("a document of {template}: {why}"),
            None => format!("document {}: {why}", index + 1),
        })?;
    }
    Ok(objects)
}

/// Each is read by itself, since a whole manifest can pass the limits of one file. What follows `...` is ignored.
fn documents(manifest: &str) -> Vec<String> {
    let mut documents = Vec::new();
    let mut text = String::new();
    let mut has_ended = false;
    for line in manifest.lines() {
        if line.starts_with("---") {
            documents.push(std::mem::take(&mut text));
            has_ended = false;
            continue;
        }
        has_ended |= line.split([' ', '\t']).next() == Some("...");
        if !has_ended {
            text.extend([line, "\n"]);
        }
    }
    documents.push(text);
    documents.retain(|text| !text.trim().is_empty());
    documents
}

/// Helm 3 prints a chart's CRD files with nothing between them. A key that comes again shows where one begins.
pub(super) fn separated(files: &str) -> String {
    let mut text = String::new();
    let mut keys = Vec::new();
    for line in files.lines() {
        let key =
            line.split_once(':').map(|it| it.0).filter(|key| ["apiVersion", "kind", "metadata", "spec"].contains(key));
        if line.starts_with("---") {
            keys.clear();
        } else if key.is_some_and(|key| keys.contains(&key)) || (line.starts_with('{') && !text.is_empty()) {
            keys.clear();
            text.push_str("---\n");
        }
        keys.extend(key);
        text.extend([line, "\n"]);
    }
    text
}

fn read(text: &str, objects: &mut Vec<Value>) -> Result<(), String> {
    let values = yaml::documents(text).map_err(|error| error.to_string())?;
    if values.len() > 1 {
        return Err("it holds a second document, behind a separator that Helm does not see".into());
    }
    values.into_iter().try_for_each(|value| open(value, objects))
}

/// Whatever has `items` is a list, whatever its kind. An item of a `WidgetList` that names no kind is a `Widget`.
fn open(mut value: Value, objects: &mut Vec<Value>) -> Result<(), String> {
    let has = |pointer| value.pointer(pointer).and_then(Value::as_str).is_some_and(|text| !text.is_empty());
    if !has("/kind") || !has("/apiVersion") {
        return Err("an object has no `kind` or no `apiVersion`".into());
    }
    let is_named = has("/metadata/name") || has("/metadata/generateName");
    let kind = value["kind"].as_str().unwrap_or_default().to_owned();
    let items = match value.get_mut("items").map(Value::take) {
        None if is_named => {
            objects.push(value);
            return Ok(());
        }
        None if kind == "List" => Vec::new(),
        None => return Err(format!("a {kind} has no name")),
        Some(Value::Null) => Vec::new(),
        Some(Value::Array(items)) => items,
        Some(_) => return Err(format!("the `items` of a {kind} are not a list")),
    };
    for mut item in items {
        if item.is_object() && item["kind"].is_null() && item["apiVersion"].is_null() {
            item["kind"] = kind.strip_suffix("List").unwrap_or(&kind).into();
            item["apiVersion"] = value["apiVersion"].clone();
        }
        open(item, objects)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(manifest: &str) -> Vec<String> {
        let name = |object: &Value| format!("{} {}", object["kind"], object["metadata"]["name"]).replace('"', "");
        objects_in(manifest).unwrap().iter().map(name).collect()
    }

    #[test]
    fn lists_are_opened_at_any_depth_and_lend_their_kind() {
        let typed = "{apiVersion: v1, kind: SecretList, items: [{metadata: {name: a}}]}";
        let manifest =
            format!("{{apiVersion: v1, kind: List, items: [{typed}]}}\n---\napiVersion: v1\nkind: List\nitems:\n");
        assert_eq!(names(&manifest), ["Secret a"]);
    }

    #[test]
    fn empty_documents_and_what_follows_the_end_of_one_are_passed_over() {
        let secret = |name| format!("apiVersion: v1\r\nkind: Secret\r\nmetadata: {{name: {name}}}\r\n");
        let manifest = format!("---\n# Source: a\n--- # note\n{}...\n{}---\n{}", secret("a"), secret("b"), secret("c"));
        assert_eq!(names(&manifest), ["Secret a", "Secret c"]);
    }

    #[test]
    fn files_that_were_printed_without_a_separator_are_told_apart() {
        let file = |name| format!("apiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\n\n");
        assert_eq!(names(&separated(&format!("{}{}---\n{}", file("a"), file("b"), file("c")))).len(), 3);
    }

    #[test]
    fn a_text_at_the_end_of_a_document_keeps_its_last_line_break() {
        let objects = objects_in("apiVersion: v1\nkind: A\nmetadata: {name: a}\ntext: |\n  line\n---\n").unwrap();
        assert_eq!(objects[0]["text"], "line\n");
    }

    #[test]
    fn a_document_that_cannot_be_read_is_an_error_that_names_its_template() {
        let secret = "{apiVersion: v1, kind: Secret, metadata: {name: a}}";
        let hidden = format!("{secret}\r---\r{secret}");
        let nameless = "{apiVersion: v1, kind: Secret}";
        for text in ["a: [", "just text", nameless, "{apiVersion: v1, kind: List, items: [1]}", &hidden] {
            let error = objects_in(&format!("---\n# Source: shop/templates/a.yaml\n{text}\n")).unwrap_err();
            assert!(error.contains("shop/templates/a.yaml"), "{error}");
        }
    }
}
