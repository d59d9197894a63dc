use serde_json::{Value, json};

use super::*;

fn run(text: &str, input: Value) -> Result<Value, String> {
    let mut library = Library::standard();
    assert!(library.extend(include_str!("../../phases/lib.jq")).is_ok());
    let program = library.compile(text, &["a", "b"], &[]).map_err(|mistakes| mistakes[0].message.clone())?;
    let variables = program.variables().iter().map(|name| Data::from(&json!(name))).collect();
    let outputs = program.run(&Data::from(&input), variables).map_err(|error| error.to_string())?;
    Ok(outputs[0].json().unwrap())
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
fn endless_expressions_are_stopped() {
    for text in ["def f: f; f", "[range(1e12)]", "last(repeat(1))", "def f: 1 + f; f", "try until(false; .) catch 1"] {
        assert!(run(text, Value::Null).unwrap_err().contains("limit"), "{text}");
    }
}

#[test]
fn oversized_expressions_are_refused() {
    for text in ["(".repeat(5000), vec!["1"; 2000].join("+"), "1".repeat(20_000)] {
        assert!(run(&text, Value::Null).unwrap_err().contains("limit"));
    }
}

#[test]
fn nothing_outside_the_input_can_be_read() {
    for text in ["env", "$ENV", "now", "input", "halt", "debug"] {
        assert!(run(text, Value::Null).unwrap_err().starts_with("unknown"), "{text}");
    }
}
