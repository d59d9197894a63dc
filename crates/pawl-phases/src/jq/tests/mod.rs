mod limits;
mod marks;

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
fn numbers_and_joins_are_read_and_written_as_in_jq() {
    assert_eq!(run("tonumber", json!("500m")), Err("a string cannot be parsed as a number".into()));
    assert_eq!(run(r#""\(8 / 2) \(1.30) \(1e3 * 1)""#, Value::Null), Ok(json!("4 1.30 1000")));
    assert_eq!(run(r#"join(",")"#, json!(["a", null, 1])), Ok(json!("a,,1")));
}

#[test]
fn an_assignment_creates_missing_parents_and_a_deletion_needs_none() {
    assert_eq!(run(".a.b = 1", json!({})), Ok(json!({"a": {"b": 1}})));
    assert_eq!(run("put(.a.b[\"c.d\"]; .x)", json!({"x": 1})), Ok(json!({"x": 1, "a": {"b": {"c.d": 1}}})));
    assert_eq!(run("drop(.a.b) | drop(.x.y)", json!({"x": {"y": 1}})), Ok(json!({"x": {}})));
}

#[test]
fn drop_removes_the_entries_that_its_path_selects_and_no_others() {
    assert_eq!(run("drop(.[0, 2])", json!(["a", "b", "c", "d"])), Ok(json!(["b", "d"])));
    assert_eq!(run("drop(.[] | select(. < 3))", json!([1, 2, 3, 0, 4])), Ok(json!([3, 4])));
}

#[test]
fn put_default_sets_each_path_that_is_null_and_otherwise_evaluates_nothing() {
    let defaults = "put_default(.a.b; 1) | put_default(.c; error)";
    assert_eq!(run(defaults, json!({"c": false})), Ok(json!({"a": {"b": 1}, "c": false})));
    assert_eq!(run("[put_default(.[].a; 1)]", json!([{"a": 2}, {}])), Ok(json!([[{"a": 2}, {"a": 1}]])));
}

#[test]
fn within_yaml_leaves_alone_what_it_does_not_change() {
    let text = "# ours\ntag: 1.30\nmode: 0644\ncountry: no\ncommit: 1234e567\nreplicas: 1 # for now\n";
    assert_eq!(run("within_yaml(.replicas += 1)", json!(text)), Ok(json!(text.replace("1 #", "2 #"))));
    assert_eq!(run("within_yaml(.replicas = 1)", json!(text)), Ok(json!(text)));
    assert_eq!(run("within_yaml(.a.b = \"no\")", Value::Null), Ok(json!("a:\n  b: \"no\"\n")));
    assert_eq!(run("within_yaml(del(.a))", Value::Null), Ok(Value::Null));
    assert!(run("within_yaml(.a = 1)", json!("false")).is_err());
}

#[test]
fn within_json_keeps_the_order_of_keys_and_the_digits_of_numbers() {
    let text = r#"{"z": 1.30, "a": 12345678901234567890123}"#;
    assert_eq!(run("within_json(.b = 1)", json!(text)), Ok(json!(r#"{"z":1.30,"a":12345678901234567890123,"b":1}"#)));
    assert_eq!(run("within_json(del(.b))", json!(text)), Ok(json!(text)));
    assert_eq!(run("map(within_json(.b = 1))", json!([null, ""])), Ok(json!([r#"{"b":1}"#, r#"{"b":1}"#])));
}

#[test]
fn an_age_takes_any_time_of_rfc_3339() {
    let times = json!(["2026-01-31T11:59:00Z", "2026-01-31T11:59:59.5Z", "2026-01-31T12:59:00+01:00"]);
    assert_eq!(run(r#"map(age("2026-01-31T12:00:00Z"))"#, times), Ok(json!([60, 0.5, 60])));
}

#[test]
fn a_parameter_that_hides_a_function_is_refused_where_that_is_called() {
    let error = run("def f($version): $version | version; f(1)", Value::Null).unwrap_err();
    assert_eq!(error, "the parameter `$version` hides the function `version`; give it another name");
    assert_eq!(
        run("def f($version; $n; length): [$version, n, length]; f(1; 2; 3)", Value::Null),
        Ok(json!([1, 2, 3]))
    );
}

#[test]
fn variables_arrive_under_their_own_names() {
    assert_eq!(run("[$b, $a, (1 as $a | $a)]", Value::Null), Ok(json!(["b", "a", 1])));
}

#[test]
fn an_error_names_the_types_of_values_and_not_the_values() {
    let error = run(".a + .b", json!({"a": "hunter2", "b": {"key": "hunter2"}})).unwrap_err();
    assert_eq!(error, "a string and an object cannot be added");
}

#[test]
fn a_function_that_refuses_its_input_does_not_quote_it() {
    for text in
        [".a | fromjson", ".a | tonumber", "sha256", "fromyaml", "image", ".a | fromdate", "compare_version(1.2)"]
    {
        let error = run(text, json!({"a": "hunter2"})).unwrap_err();
        assert!(!error.contains("hunter2"), "{text}: {error}");
    }
}

#[test]
fn results_convert_to_json_or_say_why_not() {
    let numbers = run("[1, -1, 1.0, 1.10, 1e3, 1 / 4, 18446744073709551615]", Value::Null);
    assert_eq!(numbers, Ok(json!([1, -1, 1.0, 1.1, 1000.0, 0.25, u64::MAX])));
    for text in ["nan", "[infinite]", "1e1000", "123456789012345678901234567890"] {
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
