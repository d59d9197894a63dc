//! What is computed from a secret stays marked, and what a snapshot withholds decides nothing.

use serde_json::{Value, json};

use super::{compile, run};
use crate::jq::{Data, RunError, Sharing, WITHHELD};

/// Runs an expression on `{secret, name}`, of which only the first is marked.
fn with_secret(text: &str, secret: &str) -> Result<Vec<Data>, RunError> {
    let input = [("secret", Data::from(&json!(secret)).into_secret()), ("name", Data::from(&json!("shop")))];
    compile(text).unwrap_or_else(|why| panic!("{text}: {why}")).run(&input.into_iter().collect(), Vec::new())
}

fn shown(text: &str) -> Value {
    with_secret(text, "hunter2").unwrap()[0].shown(|_| false).unwrap()
}

#[test]
fn only_the_secret_part_of_a_string_is_masked() {
    assert_eq!(shown(r#""https://\(.name):\(.secret)@host""#), "https://shop:<masked>@host");
    assert_eq!(shown("tojson"), r#"{"secret":"<masked>","name":"shop"}"#);
    assert_eq!(shown("toyaml"), "name: shop\nsecret: <masked>\n");
    assert_eq!(shown("[.name, .secret] | @sh"), "'shop' '<masked>'");
    assert_eq!(shown(r#""\(.name) \(.secret)" | sub("shop"; "store")"#), "store <masked>");
}

#[test]
fn the_public_parts_of_a_text_are_public_once_it_is_taken_apart() {
    let parts = json!({"name": "shop", "secret": "<masked>"});
    assert_eq!(shown("tojson | fromjson"), parts);
    assert_eq!(shown("toyaml | fromyaml"), parts);
    assert_eq!(shown(r#""\(.name):\(.secret)" | capture("(?<name>.*):(?<secret>.*)")"#), parts);
    assert_eq!(shown(r#""\(.name):\(.secret)" | split(":")"#), json!(["shop", "<masked>"]));
}

#[test]
fn an_edit_inside_a_text_masks_the_secret_and_nothing_else() {
    let edit = r#".secret as $secret | "tag: 1.30 # pinned\n" | within_yaml(.token = $secret)"#;
    assert_eq!(shown(edit), "tag: 1.30 # pinned\ntoken: <masked>\n");
    let second = format!("{edit} | within_yaml(.user = \"shop\")");
    assert_eq!(shown(&second), "tag: 1.30 # pinned\ntoken: <masked>\nuser: shop\n");
    assert_eq!(shown("tojson | within_json(del(.name))"), r#"{"secret":"<masked>"}"#);
}

#[test]
fn a_secret_document_shows_its_keys_and_none_of_its_values() {
    let outputs = with_secret(".secret | @base64d | fromjson", "eyJ1c2VyIjoiYWRtaW4iLCJwaW4iOjEyMzR9").unwrap();
    assert_eq!(outputs[0].shown(|_| false).unwrap(), json!({"user": "<masked>", "pin": "<masked>"}));
    assert_eq!(outputs[0].secret_texts(), ["admin", "1234"]);
}

#[test]
fn keys_that_are_made_from_secrets_are_masked_and_none_is_lost() {
    assert_eq!(shown(r#"{(.secret): 1, (.secret | ascii_upcase): 2}"#), json!({"<masked>": 1, "<masked> 2": 2}));
    assert_eq!(shown("{(.secret): 1} | tojson | fromjson | keys"), json!(["<masked>"]));
}

#[test]
fn the_length_of_a_secret_is_secret() {
    assert_eq!(shown("[(.secret, .name | length), length]"), json!(["<masked>", 4, 2]));
}

#[test]
fn an_author_can_declare_a_value_public() {
    assert_eq!(shown("{(.secret): [.secret]} | as_public"), json!({"hunter2": ["hunter2"]}));
}

#[test]
fn marks_are_stored_apart_from_a_value_and_put_on_it_again() {
    let text = r#"{z: .secret, a: ["x\(.secret)y", (.secret | utf8bytelength), 7], (.secret): .name}"#;
    let value = &with_secret(text, "hunter2").unwrap()[0];
    let stored = serde_json::to_string(&value.marks()).unwrap();
    let plain = Data::from_json_text(&value.json_text().unwrap());
    assert!(!plain.has_secret());
    let restored = plain.with_marks(&serde_json::from_str(&stored).unwrap());
    let masked = json!({"z": "<masked>", "a": ["x<masked>y", "<masked>", 7], "<masked>": "shop"});
    assert_eq!(restored.shown(|_| false).unwrap(), masked);
}

/// Each takes any value. Those that need a string make one first.
const TRANSFORMATIONS: &str = r#"
    tostring ¦ tojson ¦ toyaml ¦ @text ¦ @json ¦ @html ¦ @uri ¦ @base64 ¦ @base64 | @base64d ¦ @uri | @urid
    @base64d ¦ fromjson ¦ fromyaml ¦ tojson | fromjson ¦ toyaml | fromyaml ¦ format("base64") ¦ @sh "echo \(.)"
    [., "x"] ¦ {a: ., b: 1} ¦ {(tostring): 1} ¦ "a \(.) b" ¦ [., .] | add ¦ [., 1, null] | join("-") ¦ . + . ¦ . * 2
    [., "x"] | @csv ¦ [., "x"] | @tsv ¦ [., "x"] | @sh ¦ first ¦ last ¦ .[]? ¦ .. ¦ .a ¦ reverse ¦ flatten
    keys ¦ keys_unsorted ¦ to_entries ¦ with_entries(.value = .key) ¦ paths ¦ tostream ¦ fromstream(tostream)
    [.] | INDEX(.) ¦ {a: .} * {a: {}} ¦ walk(strings |= ascii_upcase) ¦ . as $key | null | .[$key | tostring] = 1
    tostring | .[1:] ¦ tostring | .[:-2] ¦ tostring | split("-") ¦ tostring | split("") ¦ tostring | . / "-"
    tostring | explode ¦ tostring | explode | implode ¦ tostring | explode | add ¦ tostring | explode | map(. + 1)
    tostring | ascii_upcase ¦ tostring | ascii_downcase ¦ tostring | trim ¦ tostring | ltrimstr("a ")
    tostring | rtrimstr(" b") ¦ tostring | sha256 ¦ tostring | image ¦ tostring | version
    tostring | capture("(?<head>[^-]*)-(?<tail>.*)") ¦ tostring | [scan("[a-z]+")] ¦ tostring | match("-(.*)")
    tostring | gsub("-"; "+") ¦ tostring | sub("-(?<rest>.*)"; "\(.rest)-") ¦ tostring | [splits("-")]
    tostring | split("-") | last | tonumber ¦ tonumber ¦ tonumber | -. ¦ tonumber | sqrt ¦ tonumber | pow(.; 2)
    tonumber | todate ¦ tonumber | . % 1000 ¦ tonumber | first(range(.; . + 1)) ¦ tonumber | length
    . as $it | "a: 1 # x\n" | within_yaml(.b = $it) ¦ . as $it | "{}" | within_json(.b = $it)
    {a: .} | toyaml | within_yaml(.b = .a) ¦ {a: .} | tojson | within_json(.b = .a)
    error ¦ {a: .} | error ¦ try error catch . ¦ try (. - {}) catch . ¦ try fromdate catch . ¦ try fromjson catch .
    . as $it | [] | .[$it] ¦ . as $it | "x" | test("x"; $it) ¦ . as $it | 1 | format($it) ¦ compare_version(.)
    . as $it | try ([] | .[$it]) catch . ¦ . as $it | "x" | strptime($it) ¦ . as $it | 0 | strftime($it)"#;

/// What people could see of an expression's outputs, or of its error.
fn visible(text: &str, secret: &str) -> Vec<String> {
    match with_secret(text, secret) {
        Ok(outputs) => outputs.iter().map(|output| format!("{:?}", output.shown(|_| false))).collect(),
        Err(error) => vec![error.to_string()],
    }
}

/// The two secrets of a pair have one shape and no character in common but the dashes. So any part of one that is
/// shown, however it is encoded, makes a difference.
#[test]
fn what_is_shown_does_not_depend_on_the_secret() {
    let pairs = [("qwjq-wjq-3434", "zvkz-vkz-7878"), ("343434", "787878")];
    let transformations: Vec<&str> = TRANSFORMATIONS.trim().split(['¦', '\n']).map(str::trim).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut pick = || *random.choice(&transformations).unwrap();
    let single = transformations.iter().map(|only| format!(".secret | ({only})"));
    let chained = (0..1500).map(|_| format!(".secret | ({}) | ({}) | ({})", pick(), pick(), pick()));
    let mut compared = 0;
    for text in single.chain(chained) {
        for (one, other) in pairs {
            let seen = [visible(&text, one), visible(&text, other)];
            // Whether it fails and how long a list is are not secret, and may depend on the digits of a result.
            let shape = |seen: &[String]| seen.iter().map(|it| it.matches(['<', ',']).count()).collect::<Vec<_>>();
            assert!(!seen[0].concat().contains("wjq") && !seen[0].concat().contains("3434"), "{text}: {seen:?}");
            if shape(&seen[0]) == shape(&seen[1]) {
                assert_eq!(seen[0], seen[1], "{text}");
                compared += 1;
            }
        }
    }
    assert!(compared > 3000, "only {compared} were compared");
}

#[test]
fn what_is_withheld_can_be_moved_about() {
    let values = json!({"text": format!("tag: v1\ntoken: {WITHHELD}\n"), "token": WITHHELD});
    let edited = run(".text | within_yaml(.tag = \"v2\")", values.clone());
    assert_eq!(edited, Ok(json!(format!("tag: v2\ntoken: {WITHHELD}\n"))));
    assert_eq!(
        run("[(.text | fromyaml.tag), .token != null, {a: .token}.a]", values),
        Ok(json!(["v1", true, WITHHELD]))
    );
}

#[test]
fn two_objects_of_a_list_are_not_equal_just_because_both_have_something_withheld() {
    let text = json!([{"token": WITHHELD}, {"token": WITHHELD}]).to_string();
    let outcome = compile(".[0] == .[1]").unwrap().run(&Sharing::default().data(&text), Vec::new());
    assert!(matches!(outcome, Err(RunError::Withheld)));
}

#[test]
fn nothing_is_decided_by_what_is_withheld() {
    let uses = r#". == "a" ¦ . < "a" ¦ length ¦ test("a") ¦ startswith("a") ¦ tonumber ¦ @base64d ¦ fromjson ¦ fromyaml
        type ¦ . + 1 ¦ [., "a"] | sort ¦ {(.): 1} ¦ "x\(.)" | split("x") ¦ {a: .} | toyaml | fromyaml.a == "a"
        "{\"a\": \(.)}" | fromjson ¦ {a: .} == {a: "a"} ¦ [.] | contains(["a"]) ¦ .[1:] ¦ sha256"#;
    for text in uses.split(['¦', '\n']) {
        let program = compile(&format!("try ({text}) catch 1")).unwrap();
        assert!(matches!(program.run(&Data::from(&json!(WITHHELD)), Vec::new()), Err(RunError::Withheld)), "{text}");
    }
}
