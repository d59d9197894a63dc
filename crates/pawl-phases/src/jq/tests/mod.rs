mod limits;
mod parity;

use serde_json::{Value, json};

use super::*;

fn compile(text: &str) -> Result<Program, String> {
    let mut library = Library::standard();
    assert!(library.extend(include_str!("../../../phases/lib.jq")).is_ok());
    library.compile(text, &["a", "b"], &[]).map_err(|mistakes| mistakes[0].message.clone())
}

fn run(text: &str, input: Value) -> Result<Value, String> {
    let program = compile(text)?;
    let variables = program.variables().iter().map(|name| Data::from(&json!(name))).collect();
    let outputs = program.run(&Data::from(&input), variables).map_err(|error| error.to_string())?;
    outputs[0].json().map_err(|error| error.to_string())
}

#[test]
fn put_and_drop_work_under_a_missing_parent_and_plain_assignment_hints_at_them() {
    assert_eq!(run("put(.a.b[\"c.d\"]; .x)", json!({"x": 1})), Ok(json!({"x": 1, "a": {"b": {"c.d": 1}}})));
    assert_eq!(run("drop(.a.b) | drop(.x.y)", json!({"x": {"y": 1}})), Ok(json!({"x": {}})));
    assert_eq!(
        run("put_default(.a.b; 1) | put_default(.c; 1)", json!({"c": false})),
        Ok(json!({"a": {"b": 1}, "c": false}))
    );
    assert!(run(".a.b = 1", json!({})).unwrap_err().contains("put(path; value)"));
}

#[test]
fn variables_arrive_under_their_own_names() {
    assert_eq!(run("[$b, $a, (1 as $a | $a)]", Value::Null), Ok(json!(["b", "a", 1])));
}

#[test]
fn an_error_names_the_types_of_values_and_not_the_values() {
    let error = run(".a + .b", json!({"a": "hunter2", "b": {"key": "hunter2"}})).unwrap_err();
    assert_eq!(error, "cannot calculate a string + an object");
}

#[test]
fn a_function_that_refuses_its_input_does_not_quote_it() {
    for text in [".a | fromjson", ".a | tonumber", "sha256", "fromyaml", "image", "tobytes", "compare_version(1.2)"] {
        let error = run(text, json!({"a": "hunter2"})).unwrap_err();
        assert!(!error.contains("hunter2"), "{text}: {error}");
    }
}

#[test]
fn results_convert_to_json_or_say_why_not() {
    let numbers = run("[1, -1, 1.0, 1.10, 1e3, 1 / 4, 18446744073709551615]", Value::Null);
    assert_eq!(numbers, Ok(json!([1, -1, 1.0, 1.1, 1000.0, 0.25, u64::MAX])));
    for text in ["nan", "[infinite]", "1e1000", "{(1): 2}", "\"a\" | tobytes"] {
        assert!(run(text, Value::Null).unwrap_err().starts_with("the result is not JSON"), "{text}");
    }
}

#[test]
fn a_hotfix_is_newer_than_its_release_and_no_older_than_an_unrelated_one() {
    let others = r#"[compare_version("v2.14.2", "2.14.3-rc1", "v2.14.2-hotfix-ffff.1")]"#;
    assert_eq!(run(others, json!("v2.14.2-hotfix-64aa.1")), Ok(json!([1, -1, 0])));
    let parts = json!({"major": 2, "minor": 6, "patch": 3, "pre": "patch1", "build": "", "prerelease": false});
    assert_eq!(run("map(version)", json!(["v2.6.3-patch1", "master", 1])), Ok(json!([parts, null, null])));
}

#[test]
fn nothing_outside_the_input_can_be_read() {
    for text in ["env", "$ENV", "now", "input", "halt", "debug"] {
        assert!(run(text, Value::Null).unwrap_err().starts_with("unknown"), "{text}");
    }
}
