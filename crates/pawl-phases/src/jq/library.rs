//! The functions that expressions may call, and compilation against them.

use std::collections::{BTreeSet, HashMap};

use jaq_core::compile::Undefined;
use jaq_core::load::parse::{BinaryOp, Def, Term};
use jaq_core::load::{Arena, File, Loader};
use jaq_core::ops::Cmp;

use super::input::InputUses;
use super::{Kind, Program, natives, syntax};
use crate::problem::unknown;

const MAX_EXPRESSION_BYTES: usize = 16 << 10;
const MAIN: &str = "pawl_main";

/// A fault in jq text. `at` is the slice of that text where it lies.
pub(crate) struct Mistake<'s> {
    pub(crate) at: &'s str,
    pub(crate) message: String,
}

impl<'s> Mistake<'s> {
    pub(super) fn new(at: &'s str, message: String) -> Self {
        Self { at, message }
    }
}

pub(crate) struct Library<'s> {
    /// Each definition with the names that it calls.
    defs: Vec<(Def<&'s str>, Vec<&'s str>)>,
    by_name: HashMap<&'s str, Vec<usize>>,
    input_uses: InputUses<'s>,
}

impl<'s> Library<'s> {
    /// jq's own functions.
    pub(crate) fn standard() -> Self {
        let mut library = Self { defs: Vec::new(), by_name: HashMap::new(), input_uses: InputUses::default() };
        let guarded = jaq_core::load::parse(natives::GUARDED_DEFINITIONS, |parser| parser.defs()).into_iter().flatten();
        for def in guarded.chain(jaq_core::defs()).chain(jaq_std::defs()).chain(jaq_json::defs()) {
            if !natives::REMOVED.contains(&def.name) {
                library.define(def);
            }
        }
        library
    }

    fn define(&mut self, mut def: Def<&'s str>) {
        let name = def.name;
        self.input_uses.learn(&def);
        let calls = syntax::prepare(&mut def).names();
        self.by_name.entry(name).or_default().push(self.defs.len());
        self.defs.push((def, calls));
    }

    /// Adds a file of definitions. They see their arguments and earlier functions, and no variable of a step.
    pub(crate) fn extend(&mut self, text: &'s str) -> Result<(), Vec<Mistake<'s>>> {
        let known = self.defs.len();
        for def in syntax::definitions(text).map_err(|mistake| vec![mistake])? {
            self.define(def);
        }
        let main = Def { name: MAIN, args: Vec::new(), body: Term::Id };
        let linked = self.link(main, self.defs[known..].iter().map(|(def, _)| def.name).collect(), &[]);
        linked.map(drop).map_err(|faults| faults.into_iter().map(|fault| self.undefined(text, fault, &[])).collect())
    }

    /// Compiles an expression that may use `variables`, and `inputs` under `$inputs`.
    pub(crate) fn compile(
        &self,
        text: &'s str,
        variables: &[&str],
        inputs: &[&str],
    ) -> Result<Program, Vec<Mistake<'s>>> {
        if text.len() > MAX_EXPRESSION_BYTES {
            let message = format!("the expression is longer than the limit of {} KiB", MAX_EXPRESSION_BYTES >> 10);
            return Err(vec![Mistake::new(text, message)]);
        }
        let term = syntax::expression(text).map_err(|mistake| vec![mistake])?;
        let compile = |term| self.compile_term(text, term, variables, inputs);
        let mut program = compile(term.clone())?;
        if let Term::BinOp(left, BinaryOp::Cmp(Cmp::Eq), right) = term {
            program.sides = Some(Box::new((compile(*left)?, compile(*right)?)));
        }
        Ok(program)
    }

    fn compile_term(
        &self,
        text: &'s str,
        body: Term<&'s str>,
        variables: &[&str],
        inputs: &[&str],
    ) -> Result<Program, Vec<Mistake<'s>>> {
        let reads_input = self.input_uses.takes_a_field(&body);
        let mut main = Def { name: MAIN, args: Vec::new(), body };
        let uses = syntax::prepare(&mut main);
        let link = |variables: &[String]| self.link(main.clone(), uses.names(), variables);
        let strange = uses.inputs.iter().filter(|name| !inputs.contains(name));
        let mut mistakes: Vec<_> = strange.map(|name| Mistake::new(name, unknown("input", name, inputs))).collect();

        // With no variable declared, the compiler's complaints are exactly the variables that the expression uses.
        let mut used = BTreeSet::new();
        let closed = link(&[]).map_err(|faults| {
            for (name, kind) in faults {
                if matches!(kind, Undefined::Var) && variables.contains(&&name[1..]) {
                    used.insert(name);
                } else {
                    mistakes.push(self.undefined(text, (name, kind), variables));
                }
            }
        });
        let used: Vec<_> = used.into_iter().collect();
        match closed.or_else(|()| link(&used)) {
            Ok(filter) if mistakes.is_empty() => {
                let variables = used.iter().map(|name| name[1..].to_owned()).collect();
                Ok(Program {
                    filter,
                    variables,
                    inputs: uses.inputs.into_iter().map(Into::into).collect(),
                    sides: None,
                    reads_input,
                })
            }
            _ => Err(mistakes),
        }
    }

    /// Compiles `main` with only the functions that its `calls` reach. Each program has its own copy of those, so that
    /// keeps a pipeline's load short and its memory small.
    fn link(
        &self,
        main: Def<&'s str>,
        mut calls: Vec<&'s str>,
        variables: &[String],
    ) -> Result<jaq_core::Filter<Kind>, Vec<(String, Undefined)>> {
        let (mut names, mut reached) = (BTreeSet::from([syntax::ROUND]), BTreeSet::new());
        while let Some(name) = calls.pop() {
            if names.insert(name) {
                for &index in self.by_name.get(name).into_iter().flatten() {
                    reached.insert(index);
                    calls.extend(&self.defs[index].1);
                }
            }
        }
        let arena = Arena::default();
        let defs: Vec<Def<&str>> = reached.into_iter().map(|index| self.defs[index].0.clone()).chain([main]).collect();
        let modules = Loader::new(defs).load(&arena, File { code: MAIN, path: () }).expect("one call always parses");
        let natives: Vec<(&str, _, _)> = natives::all().filter(|(name, ..)| names.contains(name)).collect();
        let compiler = jaq_core::Compiler::default().with_funs(natives);
        let compiled = compiler.with_global_vars(variables.iter().map(String::as_str)).compile(modules);
        compiled
            .map_err(|files| files.into_iter().flat_map(|file| file.1).map(|(n, kind)| (n.to_owned(), kind)).collect())
    }

    fn undefined(&self, text: &'s str, (name, kind): (String, Undefined), variables: &[&str]) -> Mistake<'s> {
        let message = match kind {
            Undefined::Var => unknown("variable", &name, variables.iter().map(|name| format!("${name}"))),
            Undefined::Filter(arity) if self.by_name.contains_key(name.as_str()) => {
                format!("no function `{name}` takes {arity} arguments")
            }
            _ => unknown("function", &name, self.by_name.keys().copied().chain(natives::all().map(|f| f.0))),
        };
        Mistake::new(text.find(&name).map_or(text, |start| &text[start..]), message)
    }
}
