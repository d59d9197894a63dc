//! Compiles each expression in its scope, and finds the faults that types cannot.

use super::file::File;
use crate::jq::Library;
use crate::model::{Action, Definition, Expr, Name, Phase, Position, Read, Reads, Source, Step, Target, Template};
use crate::problem::{Problem, unknown};

pub(super) struct Checker<'a, 'p> {
    library: Library<'a>,
    definition: &'a Definition,
    file: &'a File,
    problems: &'p mut Vec<Problem>,
    /// The variables in scope, each with its source if it has one.
    scope: Vec<(&'a str, Option<&'a Source>)>,
    earlier_steps: Vec<&'a str>,
    repairs: Vec<&'a str>,
}

impl<'a, 'p> Checker<'a, 'p> {
    pub(super) fn new(
        library: Library<'a>,
        definition: &'a Definition,
        file: &'a File,
        problems: &'p mut Vec<Problem>,
    ) -> Self {
        let scope = vec![("inputs", None), ("run", None), ("now", None)];
        Self { library, definition, file, problems, scope, earlier_steps: Vec::new(), repairs: Vec::new() }
    }

    pub(super) fn pipeline(mut self, phases: &'a [(&'a File, Phase)], causes: &'a Expr) {
        let (definition, main) = (self.definition, self.file);
        self.name(&definition.name);
        for (name, input) in &definition.inputs {
            let typed =
                input.default.iter().map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
            for complaint in typed.filter_map(|text| input.kind.parse(&text).err()) {
                self.report(definition.name.position, format!("the default of input `{name}`: {complaint}"));
            }
        }
        self.reads(&definition.read, definition.name.position);
        let journal = &definition.journal;
        self.compile(journal.subject.expressions().chain(&journal.instance).chain(definition.guard.values()));
        self.compile(definition.skip_checks.iter().chain([causes]));

        self.repairs = phases.iter().flat_map(|(_, phase)| &phase.repairs).map(|step| &*step.id).collect();
        let mut past_preflight = false;
        for (file, phase) in phases {
            self.file = file;
            self.name(&phase.phase);
            if phase.preflight && past_preflight {
                self.report(phase.phase.position, "preflight phases must come before all others");
            }
            past_preflight |= !phase.preflight;
            self.reads(&phase.read, phase.phase.position);
            // A repair can run in the middle of its phase, so it sees only what earlier phases captured.
            phase.repairs.iter().for_each(|step| self.step(step, phase, true));
            phase.steps.iter().for_each(|step| self.step(step, phase, false));
        }
        self.file = main;
        self.compile(definition.versions.iter().flat_map(Template::expressions));
        self.compile(journal.done_while.iter().chain(&definition.advice));
    }

    fn step(&mut self, step: &'a Step, phase: &Phase, is_repair: bool) {
        let at = step.id.position;
        self.name(&step.id);
        if self.earlier_steps.contains(&&*step.id) {
            self.report(at, format!("duplicate id `{}`", &*step.id));
        }
        let [action] = step.actions()[..] else {
            self.earlier_steps.push(&step.id);
            return self.report(at, format!("a step needs exactly one action, and this has {}", step.actions().len()));
        };
        if phase.preflight && action.writes() {
            self.report(at, "a preflight phase may not change anything");
        }
        let outer = self.scope.len();
        if step.for_each.is_some() || is_repair {
            self.scope.push(("item", None));
        }
        self.reads(&step.read, at);
        self.compile(step.for_each.iter().flat_map(Template::expressions).chain(&step.when));
        self.references(step);
        self.durations(step, action);
        for target in step.unsettles.iter().chain(action.target()) {
            self.target(target, !matches!(action, Action::Wait(_)) || !step.unsettles.is_empty(), at);
        }
        let inner = self.scope.len();
        let defines = matches!(action, Action::Capture(_) | Action::Extract(_));
        if defines && (step.for_each.is_some() || is_repair) {
            self.report(at, "a step that sets a variable cannot have `forEach`, or be a repair");
        }
        match action {
            Action::Capture(variables) => variables.iter().for_each(|(name, expr)| {
                self.compile([expr]);
                self.declare(name, None, expr.position);
            }),
            _ => self.compile(action.expressions()),
        }
        match action {
            Action::Extract(extract) => self.declare(&extract.into, None, at),
            Action::Wait(wait) if wait.until.is_empty() => self.report(at, "a wait needs a clause under `until`"),
            _ => {}
        }
        self.scope.drain(outer..inner);
        self.earlier_steps.push(&step.id);
    }

    fn references(&mut self, step: &'a Step) {
        let rechecks = step.recheck.iter().map(|id| (id, "earlier step", self.earlier_steps.clone()));
        let repairs = step.repair.iter().flat_map(|r| &r.run).map(|id| (id, "repair", self.repairs.clone()));
        for (id, what, known) in rechecks.chain(repairs).collect::<Vec<_>>() {
            if !known.contains(&&**id) {
                self.report(id.position, unknown(what, id, known));
            }
        }
        self.compile(step.repair.iter().flat_map(|repair| &repair.when));
    }

    fn durations(&mut self, step: &'a Step, action: Action<'a>) {
        let of_step = step.limit.iter().chain(&step.soft_limit).chain(step.repair.iter().map(|repair| &repair.after));
        self.compile(of_step.clone().flat_map(Template::expressions));
        let of_action = match action {
            Action::Wait(wait) => wait.stable_for.as_ref(),
            Action::Check(check) => check.grace.as_ref(),
            _ => None,
        };
        for template in of_step.chain(of_action) {
            let text = template.literal().map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
            if let Some(Err(complaint)) = text.map(|text| crate::model::duration(&text)) {
                self.report(template.position, complaint);
            }
        }
    }

    fn target(&mut self, target: &'a Target, one_object: bool, at: Position) {
        let source = match target {
            Target::Inline(source) => {
                self.source(source, at);
                source
            }
            Target::Named(name) => match self.scope.iter().find(|(known, _)| known == name) {
                Some((_, Some(source))) => *source,
                _ => {
                    let sources = self.scope.iter().filter(|(_, source)| source.is_some()).map(|(name, _)| *name);
                    return self.report(at, unknown("source", name, sources));
                }
            },
        };
        if one_object && !(matches!(source.kinds()[..], [Read::Resource(_)]) && source.name.is_some()) {
            self.report(at, "this target must be one object: give `resource` and `name`");
        }
    }

    fn reads(&mut self, reads: &'a Reads, at: Position) {
        for (name, source) in reads {
            self.source(source, at);
            self.declare(name, Some(source), at);
        }
    }

    fn source(&mut self, source: &'a Source, at: Position) {
        let selects = source.labels.is_some() || source.fields.is_some() || source.keep.is_some();
        match source.kinds()[..] {
            [Read::Release(name)] if source.namespace.is_none() => {
                self.report(name.position, "a release needs its `namespace`")
            }
            [Read::Resource(_)] if source.name.is_none() => {}
            [_] if selects => self.report(at, "`labels`, `fields` and `keep` go only with a list of objects"),
            [_] => {}
            _ => self.report(at, "a source needs exactly one kind, such as `resource`, `release`, `file` or `jq`"),
        }
        if let Some(input) = source.input.as_ref().filter(|input| !self.definition.inputs.contains_key(*input)) {
            self.report(at, unknown("input", input, self.definition.inputs.keys()));
        }
        self.compile(source.expressions());
        let scope = std::mem::take(&mut self.scope);
        self.compile(&source.keep);
        self.scope = scope;
    }

    fn declare(&mut self, name: &'a str, source: Option<&'a Source>, at: Position) {
        if name == "item" || self.scope.iter().any(|(known, _)| *known == name) {
            self.report(at, format!("the variable `${name}` exists already"));
        }
        self.scope.push((name, source));
    }

    fn compile(&mut self, expressions: impl IntoIterator<Item = &'a Expr>) {
        let variables: Vec<&str> = self.scope.iter().map(|(name, _)| *name).collect();
        let inputs: Vec<&str> = self.definition.inputs.keys().map(String::as_str).collect();
        for expr in expressions {
            match self.library.compile(expr.text(), &variables, &inputs) {
                Ok(program) => drop(expr.program.set(program)),
                Err(mistakes) => {
                    let placed = mistakes.into_iter().map(|m| self.file.mistake(expr.text(), expr.position, m));
                    self.problems.extend(placed);
                }
            }
        }
    }

    fn name(&mut self, name: &Name) {
        let plain = name.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == b'-');
        if !plain || !(1..=40).contains(&name.len()) || name.starts_with('-') || name.ends_with('-') {
            self.report(name.position, "a name is 1 to 40 lower-case letters and digits, with dashes between them");
        }
    }

    fn report(&mut self, position: Position, message: impl ToString) {
        self.problems.push(self.file.problem(position.max((1, 1)), message));
    }
}
