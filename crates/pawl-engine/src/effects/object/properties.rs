//! Properties of the write decision, over generated objects.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::intent::{ObjectIntent, Standing};
use crate::cluster::{Address, Request};

/// Few keys and few leaves, so that two values overlap often. The keys need escaping in a JSON pointer.
fn values() -> impl Strategy<Value = Value> {
    let leaves = [Value::Null, json!(""), json!(0), json!(1), json!(false), json!([]), json!([1, 2]), json!({})];
    prop::sample::select(leaves.to_vec()).prop_recursive(3, 12, 3, |inner| {
        prop::collection::btree_map("a|b/c|~", inner, 0..3).prop_map(|entries| json!(entries))
    })
}

fn object(spec: &Value) -> Value {
    json!({"metadata": {"uid": "one", "resourceVersion": "1"}, "spec": spec})
}

fn intent(before: &Value, after: &Value) -> Option<ObjectIntent> {
    ObjectIntent::between(&Address::new("things", None, "a"), Some(&object(before)), Some(object(after)), false)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 500, ..ProptestConfig::default() })]

    #[test]
    fn absent_null_and_empty_differ_and_equal_objects_need_no_write(before in values(), after in values()) {
        prop_assert_eq!(intent(&before, &after).is_none(), before == after);
    }

    #[test]
    fn the_patch_gives_the_wanted_object_and_then_the_write_is_done(before in values(), after in values()) {
        let Some(intent) = intent(&before, &after) else { return Ok(()) };
        // What is resumed has been through the journal.
        let intent: ObjectIntent = serde_json::from_value(json!(intent)).unwrap();
        let mut live = object(&before);
        prop_assert_eq!(intent.standing(Some(&live)), Standing::Before);
        let Request::JsonPatch { operations, .. } = intent.request(Some(&live), true) else {
            return Err(TestCaseError::fail("it is no patch"));
        };
        json_patch::patch(&mut live, &serde_json::from_value::<json_patch::Patch>(json!(operations)).unwrap()).unwrap();
        prop_assert_eq!(&live, &object(&after));
        prop_assert_eq!(intent.standing(Some(&live)), Standing::After);
    }

    #[test]
    fn undoing_a_write_gives_the_object_as_it_was(before in values(), after in values()) {
        let Some(intent) = intent(&before, &after) else { return Ok(()) };
        prop_assert_eq!(intent.undone(Some(&object(&after))), Some(object(&before)));
    }

    #[test]
    fn a_third_value_or_another_uid_is_never_written_over(before in values(), after in values()) {
        let Some(intent) = intent(&before, &after) else { return Ok(()) };
        let (mut rewritten, mut replaced) = (object(&before), object(&before));
        super::change::set(&mut rewritten, &intent.changes[0].path, &super::Slot::Value(json!("foreign")));
        replaced["metadata"]["uid"] = "two".into();
        for live in [Some(&rewritten), Some(&replaced), None] {
            prop_assert_eq!(intent.standing(live), Standing::Neither);
        }
    }
}
