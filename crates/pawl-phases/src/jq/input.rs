//! Whether an expression looks into its input. The answer errs towards no.

use std::collections::HashMap;

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Def, Term};
use jaq_core::path::Part;

/// What is done with the input of a function or an expression.
#[derive(Default)]
struct InputUse {
    takes_a_field: bool,
    /// The positions of the arguments that are evaluated on that same input.
    passed_to: Vec<usize>,
}

/// What each function does with its input, by its name and its number of arguments.
#[derive(Default)]
pub(super) struct InputUses<'s>(HashMap<(&'s str, usize), InputUse>);

impl<'s> InputUses<'s> {
    pub(super) fn learn(&mut self, def: &Def<&'s str>) {
        let by_value = def.args.iter().enumerate().filter(|(_, name)| name.starts_with('$'));
        let mut found = InputUse { takes_a_field: false, passed_to: by_value.map(|(index, _)| index).collect() };
        self.follow(&def.body, &def.args, &mut found);
        found.passed_to.sort_unstable();
        found.passed_to.dedup();
        self.0.insert((def.name, def.args.len()), found);
    }

    pub(super) fn takes_a_field(&self, term: &Term<&'s str>) -> bool {
        let mut found = InputUse::default();
        self.follow(term, &[], &mut found);
        found.takes_a_field
    }

    /// Visits the parts of `term` that get the same input as the whole.
    fn follow(&self, term: &Term<&'s str>, parameters: &[&str], found: &mut InputUse) {
        let parts: Vec<&Term<&'s str>> = match term {
            Term::Path(head, path) => {
                found.takes_a_field |= matches!(**head, Term::Id) && !path.0.is_empty();
                let indices = path.0.iter().filter_map(|(part, _)| match part {
                    Part::Index(index) => Some(index),
                    Part::Range(..) => None,
                });
                indices.chain([&**head]).collect()
            }
            Term::Call(name, arguments) => {
                if let Some(position) = parameters.iter().position(|parameter| parameter == name) {
                    return found.passed_to.push(position);
                }
                let Some(callee) = self.0.get(&(*name, arguments.len())) else { return };
                found.takes_a_field |= callee.takes_a_field;
                callee.passed_to.iter().map(|position| &arguments[*position]).collect()
            }
            Term::Obj(entries) => {
                found.takes_a_field |= entries.iter().any(|entry| matches!(entry, (Term::Str(..), None)));
                entries.iter().flat_map(|(key, value)| [key].into_iter().chain(value)).collect()
            }
            Term::Str(_, parts) => {
                parts.iter().filter_map(|part| if let StrPart::Term(term) = part { Some(term) } else { None }).collect()
            }
            // An assignment to a field of null is a way to build an object.
            Term::BinOp(_, BinaryOp::Assign | BinaryOp::Update | BinaryOp::UpdateMath(_) | BinaryOp::UpdateAlt, _) => {
                Vec::new()
            }
            Term::BinOp(left, BinaryOp::Pipe(None), _) => vec![&**left],
            Term::BinOp(left, _, right) => vec![&**left, &**right],
            Term::Arr(Some(inner)) | Term::Neg(inner) | Term::Label(_, inner) | Term::TryCatch(inner, _) => {
                vec![&**inner]
            }
            Term::Fold(_, source, _, arguments) => arguments.first().into_iter().chain([&**source]).collect(),
            Term::IfThenElse(branches, otherwise) => {
                branches.iter().flat_map(|(condition, then)| [condition, then]).chain(otherwise.as_deref()).collect()
            }
            _ => Vec::new(),
        };
        parts.into_iter().for_each(|part| self.follow(part, parameters, found));
    }
}
