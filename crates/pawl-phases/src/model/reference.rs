//! The schema as a page of the manual.

use serde_json::Value;

const INTRODUCTION: &str = "\
# Reference

Every field of `pipeline.yaml` and of a phase file. [Writing phases](phases.md) says how they fit together.
`pawl schema --output markdown` prints this page.

An *expression* is jq. A *template* is any YAML value, in which each string that is wholly `${ … }` is replaced by the
result of that expression.
";
/// The sections that come first. The others follow in the order of their names.
const FIRST: [&str; 4] = ["Definition", "Phase", "Step", "Source"];

pub fn reference() -> String {
    let schema: Value = serde_json::from_str(&super::schema()).expect("the schema is JSON");
    let mut types: Vec<_> =
        entries(&schema["$defs"]).filter(|(name, _)| !["Expression", "Template"].contains(&name.as_str())).collect();
    types.sort_by_key(|(name, _)| (FIRST.iter().position(|first| first == name).unwrap_or(FIRST.len()), *name));
    types.into_iter().fold(INTRODUCTION.into(), |page, (name, definition)| page + &section(name, definition, &schema))
}

fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn description(schema: &Value) -> String {
    schema["description"]
        .as_str()
        .unwrap_or_default()
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        .replace('|', "\\|")
}

/// A field that has no words of its own takes the first sentence of its type's.
fn meaning(field: &Value, schema: &Value) -> String {
    let path = items(&field["anyOf"]).next().unwrap_or(field)["$ref"].as_str().unwrap_or_default();
    match schema
        .pointer(path.trim_start_matches('#'))
        .filter(|_| path.starts_with('#') && description(field).is_empty())
    {
        Some(its_type) => description(its_type).split_inclusive(". ").next().unwrap_or_default().trim().into(),
        None => description(field),
    }
}

fn section(name: &str, definition: &Value, schema: &Value) -> String {
    let field = |(name, field): (&String, &Value)| {
        let note = match &field["default"] {
            _ if items(&definition["required"]).any(|required| required == name) => ", required".into(),
            Value::String(word) if !word.is_empty() => format!(", by default `{word}`"),
            _ => String::new(),
        };
        format!("| `{name}` | {}{note} | {} |\n", kind(field), meaning(field, schema))
    };
    let words = |choice: &Value| {
        let words = items(&choice["enum"]).chain(choice.get("const")).filter_map(Value::as_str);
        words.map(|word| format!("| `{word}` | {} |\n", description(choice))).collect::<String>()
    };
    let fields: String = entries(&definition["properties"]).map(field).collect();
    let choices: String = items(&definition["oneOf"]).map(words).collect();
    let parts = [
        Some(format!("\n## {name}\n")),
        Some(description(definition)).filter(|text| !text.is_empty()).map(|text| format!("\n{text}\n")),
        (!fields.is_empty()).then(|| format!("\n| Field | Type | Meaning |\n|---|---|---|\n{fields}")),
        (!choices.is_empty()).then(|| format!("\n| Value | Meaning |\n|---|---|\n{choices}")),
    ];
    parts.into_iter().flatten().collect()
}

fn kind(field: &Value) -> String {
    if let Some(name) = field["$ref"].as_str().and_then(|path| path.rsplit('/').next()) {
        let is_plain = ["Expression", "Template"].contains(&name);
        return if is_plain { name.to_lowercase() } else { format!("[{name}](#{})", name.to_lowercase()) };
    }
    // What may be left out is listed with null after it.
    match items(&field["type"]).next().unwrap_or(&field["type"]).as_str() {
        Some("array") => format!("list of {}", kind(&field["items"])),
        Some("object") => format!("map of {}", kind(&field["additionalProperties"])),
        Some(scalar) => scalar.into(),
        None => items(&field["anyOf"]).next().map_or("any".into(), kind),
    }
}
