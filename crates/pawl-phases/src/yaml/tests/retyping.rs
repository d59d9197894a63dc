use serde_json::{Value, json};

use crate::model::InputType;
use crate::yaml::{object, phase_file, test_file};

const ALTERED: [&str; 11] = ["1.30", "1.0", "0644", "007", "no", "Off", "12345e78", "1e3", "0x1F", "1_000", ".inf"];
/// Text to kubectl, and something else to some other reader.
const DISPUTED: [&str; 5] = ["1234e567", "inf", "nO", "nULL", "1:30"];

fn step(text: &str, word: &str) -> Result<Value, String> {
    let file: Value = phase_file(&format!("steps:\n- {}", text.replace("WORD", word))).map_err(|e| e.to_string())?;
    Ok(file["steps"][0].clone())
}

#[test]
fn where_only_text_can_stand_a_word_is_what_was_typed() {
    for (text, pointer) in [
        ("exec: {env: {TO: WORD}}", "/exec/env/TO"),
        ("exec: {env: {spec: WORD}}", "/exec/env/spec"),
        ("exec: {command: [echo, WORD]}", "/exec/command/1"),
        ("helm: {chart: {version: WORD}}", "/helm/chart/version"),
        ("approve: {message: WORD}", "/approve/message"),
        ("read: {objects: {name: WORD}}", "/read/objects/name"),
        ("apply: {objects: {kind: ConfigMap, data: {a: WORD}}}", "/apply/objects/data/a"),
        ("apply: {objects: [{metadata: {labels: {a: WORD}}}]}", "/apply/objects/0/metadata/labels/a"),
        ("job: {spec: {containers: [{env: [{value: WORD}]}]}}", "/job/spec/containers/0/env/0/value"),
    ] {
        for word in ALTERED.iter().chain(&DISPUTED) {
            assert_eq!(step(text, word).unwrap().pointer(pointer), Some(&json!(word)), "{text}");
        }
    }
    assert_eq!(step("exec: {command: [sleep, WORD]}", "5").unwrap()["exec"]["command"][1], "5");
}

#[test]
fn where_any_value_can_stand_an_altered_word_is_refused_with_its_line_and_the_fix() {
    for text in ["forEach: [WORD]", "forEach: [{a: WORD}]", "with: {a: WORD}", "{about: &a WORD, forEach: [*a]}"] {
        for word in ALTERED {
            let complaint = step(text, word).unwrap_err();
            assert!(complaint.contains(&format!("write \"{word}\"")) && complaint.contains("line 2"), "{complaint}");
        }
    }
    let items = step("forEach: [1.29, 7, -1, true, False, ~, WORD]", "1234e567").unwrap();
    assert_eq!(items["forEach"], json!([1.29, 7, -1, true, false, null, "1234e567"]));
}

#[test]
fn in_an_object_booleans_and_modes_are_kubectls_and_a_lost_digit_is_refused() {
    let spec = step("job: {spec: {hostNetwork: no, defaultMode: WORD, on: 1}}", "0644").unwrap();
    assert_eq!(spec["job"]["spec"], json!({"hostNetwork": false, "defaultMode": 420, "on": 1}));
    let spec = step("job: {spec: {limits: {cpu: WORD}}}", "0.50").unwrap();
    assert_eq!(spec["job"]["spec"]["limits"]["cpu"], 0.5);
    for word in ["1.30", "007", "12345e78"] {
        assert!(step("apply: {objects: {spec: {values: {tag: WORD}}}}", word).unwrap_err().contains(word));
        let complaint = object(&format!("spec:\n  password: {word}")).unwrap_err().to_string();
        assert!(complaint.contains("line 2") && !complaint.contains(word), "{complaint}");
    }
}

#[test]
fn a_default_is_of_its_inputs_type() {
    let default = |input: &str| {
        let file = phase_file::<Value>(&format!("inputs: {{a: {{{input}}}}}"));
        file.ok().map(|file| file["inputs"]["a"]["default"].clone())
    };
    assert_eq!(default("default: 1.30"), Some(json!("1.30")));
    assert_eq!(default("type: string, default: no"), Some(json!("no")));
    assert_eq!(default("type: string, default: 1.29"), Some(json!("1.29")));
    assert_eq!(default("type: boolean, default: no"), Some(json!(false)));
    assert_eq!([default("default: no"), default("type: integer, default: 010")], [None, None]);
}

#[test]
fn an_integer_that_may_be_octal_is_refused_as_an_input() {
    assert!(InputType::Integer.parse("0644").unwrap_err().contains("octal"));
    assert_eq!(["0", "-10"].map(|text| InputType::Integer.parse(text).unwrap()), [0, -10]);
}

#[test]
fn an_object_that_no_server_has_judged_has_text_wherever_kubernetes_has() {
    let text = "{metadata: {name: 007, labels: {a: 1.29}}, data: {b: no}, status: {size: 1e+06, conditions: [{type: A, status: True}]}}";
    let wanted = json!({
        "metadata": {"name": "007", "labels": {"a": "1.29"}},
        "data": {"b": "no"},
        "status": {"size": 1_000_000, "conditions": [{"type": "A", "status": "True"}]},
    });
    assert_eq!(object(text).unwrap(), wanted);

    let given =
        format!("cases: [{{given: {{inputs: {{a: 1.30, b: no}}, objects: [{}]}}}}]", text.replace("1e+06", "1000000"));
    let file: Value = test_file(&given).unwrap();
    assert_eq!(file["cases"][0]["given"], json!({"inputs": {"a": "1.30", "b": "no"}, "objects": [wanted]}));
}
