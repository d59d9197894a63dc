//! Whether an expression looks into its input. The answer errs towards no.

use super::{Binding, Term};

/// What a function does with its input.
pub(super) struct InputUse {
    takes_a_field: bool,
    /// For each argument, whether it is evaluated on that same input.
    passed_to: Vec<bool>,
}

impl InputUse {
    pub(super) fn of(body: &Term, arity: usize) -> Self {
        let if_only = |argument| takes_a_field(body, &mut (0..arity).map(|it| Some(it) == argument).collect());
        Self { takes_a_field: if_only(None), passed_to: (0..arity).map(|argument| if_only(Some(argument))).collect() }
    }
}

/// `bindings` says of each binding in scope whether it is a parameter that takes a field.
pub(in crate::jq) fn takes_a_field(term: &Term, bindings: &mut Vec<bool>) -> bool {
    let same_input: Vec<&Term> = match term {
        Term::SameKey => return true,
        Term::Index { target, .. } | Term::Each { target, .. } if matches!(**target, Term::Identity) => return true,
        Term::CallParameter(distance) => return bindings[bindings.len() - 1 - distance],
        Term::CallLibrary(function, _) if function.input_use.takes_a_field => return true,
        Term::CallLibrary(function, arguments) => {
            arguments.iter().zip(&function.input_use.passed_to).filter(|(_, passed)| **passed).map(|it| it.0).collect()
        }
        Term::CallNative(native, _) if native.takes_members() => return true,
        Term::Label(body) => return under(1, body, bindings),
        Term::Bind(binding, body) => {
            let Binding { source, variables, .. } = &**binding;
            return takes_a_field(source, bindings) || under(*variables, body, bindings);
        }
        Term::Reduce(fold) | Term::Foreach(fold, _) => vec![&fold.binding.source, &fold.start],
        Term::Index { target, key, .. } => vec![target, key],
        Term::Binary(_, left, right) | Term::And(left, right) | Term::Or(left, right) => vec![left, right],
        Term::Alternative(left, right) => vec![left, right],
        Term::If { condition, then, otherwise } => vec![condition, then, otherwise],
        Term::Each { target: inner, .. } | Term::Pipe(inner, _) | Term::Try { body: inner, .. } => vec![inner],
        Term::Collect(inner) | Term::First(inner) | Term::Last(inner) | Term::GetPath(inner) => vec![inner],
        Term::Comma(parts) | Term::Object(parts) | Term::Range(parts) | Term::CallNative(_, parts) => {
            parts.iter().collect()
        }
        // That includes assignments: one to a field of null is a way to build an object.
        _ => Vec::new(),
    };
    same_input.into_iter().any(|part| takes_a_field(part, bindings))
}

fn under(more_bindings: usize, term: &Term, bindings: &mut Vec<bool>) -> bool {
    let outer = bindings.len();
    bindings.resize(outer + more_bindings, false);
    let answer = takes_a_field(term, bindings);
    bindings.truncate(outer);
    answer
}
