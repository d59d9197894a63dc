use base64::prelude::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

fn knowing(secrets: Value) -> Masker {
    let masker = Masker::default();
    masker.learn(&secrets);
    masker
}

#[test]
fn a_secret_is_masked_as_stored_decoded_and_quoted() {
    let masker = Masker::default();
    masker.learn_object(&json!({"kind": "Secret", "data": {"token": BASE64_STANDARD.encode("pass\"word")}}));
    assert_eq!(masker.text(r#"pass"word pass\"word cGFzcyJ3b3Jk"#), "<masked> <masked> <masked>");
}

#[test]
fn a_secret_is_masked_as_go_yaml_and_urls_quote_it() {
    let text = r"it's\u003cmine\u003e 'it''s<mine>' it%27s%3Cmine%3E";
    assert_eq!(knowing(json!("it's<mine>")).text(text), "<masked> '<masked>' <masked>");
}

#[test]
fn backslashes_around_a_secret_stay_and_those_inside_it_go() {
    let masked = knowing(json!("horse-battery")).text(r"\\é\horse-\\battery\ and horse-batter\y\\");
    assert_eq!(masked, r"\\é\<masked>\ and <masked>\\");
}

#[test]
fn a_short_secret_does_not_eat_longer_words() {
    let masker = knowing(json!({"bootstrapPassword": "admin"}));
    assert_eq!(masker.text(r#"administrated by "x\nadmin""#), r#"administrated by "x\n<masked>""#);
}

#[test]
fn secrets_that_overlap_leave_no_remainder() {
    assert_eq!(knowing(json!(["abcdefghij", "ghijklmnop"])).text("-abcdefghijklmnop-"), "-<masked>-");
}

#[test]
fn a_passphrase_is_masked_wherever_it_was_folded_and_on_each_line_of_it() {
    let masker = knowing(json!("correct horse battery staple under seven lanterns"));
    assert_eq!(
        masker.text("word: >-\n  correct horse battery\n  staple under seven lanterns\n"),
        "word: >-\n  <masked>\n"
    );
    assert_eq!(masker.text("  staple under seven lanterns"), "  <masked>");
    assert_eq!(masker.text("a horse under the lanterns"), "a horse under the lanterns");
}

#[test]
fn the_password_in_a_secret_s_file_is_masked_alone_and_the_words_beside_it_are_not() {
    let registry = json!({"auths": {"longhorn": {"auth": BASE64_STANDARD.encode("longhorn:letmein")}}});
    for file in [
        "host: longhorn\npassword: letmein\n",
        r#"{"db": {"host": "longhorn", "password": "letmein"}}"#,
        "[client]\nhost = longhorn\npassword = letmein\n",
        "export DB_HOST=longhorn\r\nexport DB_PASSWORD='letmein'\r\n",
        "Server=longhorn;Password=letmein;Port=5432",
        "<host>longhorn</host><password>letmein</password>",
        "postgres://shop:letme%69n@longhorn/shop",
        "machine longhorn login shop password letmein",
        "longhorn:letmein",
        "stores:\n- name: longhorn\n  url: https://shop:letmein@example.com\n",
        &registry.to_string(),
    ] {
        let masker = Masker::default();
        masker.learn_object(&json!({"kind": "Secret", "data": {"file": BASE64_STANDARD.encode(file)}}));
        assert_eq!(masker.text("longhorn refuses letmein"), "longhorn refuses <masked>", "{file}");
    }
}

#[test]
fn a_key_is_masked_as_stored_and_line_by_line_and_takes_little_more_than_its_own_size() {
    let mut random = fastrand::Rng::with_seed(1);
    let lines: Vec<String> =
        (0..50).map(|_| std::iter::repeat_with(|| random.alphanumeric()).take(64).collect()).collect();
    let key = lines.join("\n");
    let stored = BASE64_STANDARD.encode(&key);
    let masker = knowing(json!(stored));
    assert_eq!(masker.text(&format!("{stored}, {}", lines[7])), "<masked>, <masked>");
    assert!(masker.bytes() < 3 * key.len(), "{}", masker.bytes());
}

#[test]
fn of_helm_values_only_the_private_ones_that_look_secret_are_searched_for() {
    let values = json!({"storageClass": "longhorn", "password": "admin", "seed": "Xq7vK2mZ9w", "tag": "9f86d081"});
    for spec in
        [json!({"values": values}), json!({"valuesContent": values.to_string()}), json!({"helm": {"values": values}})]
    {
        let masker = Masker::default();
        masker.set_public_paths(&["tag".into()]);
        masker.learn_object(&json!({"spec": spec}));
        let masked = masker.text("longhorn-system/longhorn admin Xq7vK2mZ9w 9f86d081");
        assert_eq!(masked, "longhorn-system/longhorn <masked> <masked> 9f86d081", "{spec}");
    }
}

#[test]
fn a_password_among_a_chart_s_arguments_is_masked_and_the_other_arguments_are_not() {
    let masker = Masker::default();
    let arguments = json!(["--password=opensesame", "--token", "letmein", "--zone", "north", "DB_PASSWORD=sesame"]);
    masker.learn_helm_values(&json!({"args": arguments}));
    assert_eq!(masker.text("opensesame letmein north sesame"), "<masked> <masked> north <masked>");
}

#[test]
fn each_secret_that_is_put_to_use_is_listed_once_as_it_was_learnt() {
    let masker = knowing(json!(["first\"word", "second-word"]));
    assert!(masker.note_use(&json!([BASE64_STANDARD.encode("first\"word")]).to_string()));
    assert!(masker.note_use("first\"word") && !masker.note_use("another"));
    assert_eq!(masker.used_after(0), ["first\"word"]);
    assert_eq!(masker.used_after(1), [""; 0]);
}

#[test]
fn the_password_and_the_token_of_an_address_are_masked_and_the_rest_of_it_is_not() {
    let masker = Masker::default();
    let address = "https://robot:letmein@example.com/a.tgz?version=1.2.3&X-Amz-Signature=0badc0de";
    masker.learn_addresses(address);
    assert_eq!(masker.text(address), "https://robot:<masked>@example.com/a.tgz?version=1.2.3&X-Amz-Signature=<masked>");
}

#[test]
fn of_a_host_s_private_file_only_the_credentials_are_searched_for() {
    for file in ["node: node-7xk2p9\ntoken: letmein\n", "NODE=node-7xk2p9\nTOKEN=letmein\n"] {
        let masker = Masker::default();
        masker.learn_private_file(file);
        assert_eq!(masker.text("node-7xk2p9 letmein"), "node-7xk2p9 <masked>", "{file}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_secret_is_masked_however_often_it_was_quoted(odd in r#"["\\'<\né ]{0,6}"#, quotings in 0..5usize) {
        let secret = format!("canary{odd}canary");
        let text = (0..quotings).fold(secret.clone(), |text, _| json!({"inner": text}).to_string());
        prop_assert!(!knowing(json!(secret)).text(&text).contains("canary"));
    }

    #[test]
    fn a_secret_inside_a_longer_base64_text_is_found(before in "[a-z:]{0,7}", after in "[a-z]{0,7}") {
        let encoded = BASE64_STANDARD.encode(format!("{before}correct-horse{after}"));
        let masked = knowing(json!("correct-horse")).text(&encoded);
        let (start, end) = masked.split_once(MASK).unwrap();
        prop_assert!(start.len() / 4 * 3 <= before.len(), "{masked}");
        prop_assert!(BASE64_STANDARD.decode(end).unwrap().len() <= after.len(), "{masked}");
    }

    #[test]
    fn text_without_a_secret_stays_as_it_is(text in r"[ -~é\\]{0,60}") {
        prop_assert_eq!(knowing(json!("§canary§")).text(&text), text);
    }
}
