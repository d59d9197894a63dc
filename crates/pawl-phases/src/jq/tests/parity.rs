//! The meter must not change what an expression gives.

use jaq_core::data::JustLut;
use jaq_core::load::{Arena, File, Loader};
use jaq_core::{Compiler, Ctx, Vars};
use jaq_json::Val;

use super::compile;
use crate::jq::Data;

const VALUES: &str = r#"null, true, 0, 1, -1, 3, 1.5, "", "a", "aéa", ("ab" | tobytes), [], [0], [1, [0], 1, "a"], {},
    {a: 1}, {b: {c: 1}, a: 1}, {a: 0, b: {d: 2}}, {start: 1}, {start: "a"}"#;

const OPERATIONS: &str = r#"
    . + $y; . - $y; . * $y; . / $y; . % $y; -(.); . == $y; . < $y; [., $y] | sort; {(.): $y}; "\(.)"; tojson;
    .[$y]; .[$y:]; .[:$y]; [.[]]; [..]; [paths]; keys; length; has($y); contains($y); indices($y); bsearch($y);
    .[$y] = 7; .[$y]? = 7; .[$y] |= empty; .[$y] |= [.]; .[1:] = $y; .[$y:] |= empty; .[$y:]? |= . + .; path(.[$y:]);
    .[] = $y; .[]? |= empty; .[] |= (., $y); walk([.]); ltrimstr($y); test($y); [splits($y)]; join($y); explode"#;

fn unmetered(code: &str) -> String {
    let arena = Arena::default();
    let defs = jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs());
    let modules = Loader::new(defs).load(&arena, File { code, path: () }).unwrap();
    let funs = jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs());
    let filter = Compiler::default().with_funs(funs).compile(modules).unwrap();
    let context = Ctx::<JustLut<Val>>::new(&filter.lut, Vars::new([]));
    filter.id.run((context, Val::Null)).map(|output| format!("{}\n", output.unwrap())).collect()
}

fn metered(code: &str) -> String {
    let outputs = compile(code).unwrap().run(&Data::default(), Vec::new()).unwrap();
    outputs.iter().map(|output| format!("{output}\n")).collect()
}

#[test]
fn every_operation_on_every_pair_of_values_gives_jaqs_own_result_or_error() {
    for operation in OPERATIONS.split(';') {
        let code = format!("({VALUES}) as $y | ({VALUES}) | [., $y, try ({operation}) catch {{error: .}}]");
        let (ours, jaqs) = (metered(&code), unmetered(&code));
        assert_eq!(ours.lines().count(), jaqs.lines().count(), "{operation}");
        ours.lines().zip(jaqs.lines()).for_each(|(ours, jaqs)| assert_eq!(ours, jaqs, "{operation}"));
    }
}
