//! Compiles each expression in its scope, and finds the names that refer to nothing.

use std::collections::HashSet;

use super::file::File;
use super::shape;
use crate::jq::Library;
use crate::model::{
    Action, Definition, Expr, IncludedFile, Name, Phase, Position, Read, Reads, Source, Step, Target, Template,
};
use crate::problem::{Problem, trace_early_uses, unknown};

/// The variables that pawl itself sets, and that nothing may hide.
const RESERVED: [&str; 4] = ["inputs", "run", "now", "item"];

pub(super) struct Checker<'a, 'p> {
    library: Library<'a>,
    definition: &'a Definition,
    files: &'a [File],
    /// The file that is being checked.
    file: &'a File,
    problems: &'p mut Vec<Problem>,
    /// The variables in scope, outermost first, each with its source if it has one.
    scope: Vec<(&'a str, Option<&'a Source>)>,
    /// The ids that are taken in the present group, or outside any.
    ids: HashSet<&'a str>,
    /// What `recheck` may name.
    earlier_steps: Vec<&'a Step>,
    /// What `repair` may name.
    repairs: Vec<&'a str>,
    /// Every variable that a step captures, with that step's id.
    captures: Vec<(&'a str, &'a str)>,
    in_preflight: bool,
    seen: Seen,
}

/// What a pipeline turned out to have, for the warnings about text that only looks like it.
#[derive(Default)]
pub(super) struct Seen {
    pub(super) expressions: HashSet<String>,
    pub(super) variables: HashSet<String>,
}

impl<'a, 'p> Checker<'a, 'p> {
    pub(super) fn new(
        library: Library<'a>,
        definition: &'a Definition,
        file: &'a File,
        files: &'a [File],
        problems: &'p mut Vec<Problem>,
    ) -> Self {
        let scope = vec![("inputs", None), ("run", None), ("now", None)];
        let (ids, earlier_steps, repairs, captures) = Default::default();
        Self {
            library,
            definition,
            files,
            file,
            problems,
            scope,
            ids,
            earlier_steps,
            repairs,
            captures,
            in_preflight: false,
            seen: Seen::default(),
        }
    }

    /// Each phase comes with the index of its file. `typed` is an expression from the command line.
    pub(super) fn pipeline(
        mut self,
        phases: &'a [(usize, Phase)],
        causes: &'a Expr,
        typed: Option<(&'a File, &'a Expr)>,
    ) -> Seen {
        let (definition, main) = (self.definition, self.file);
        self.name(&definition.name);
        for (name, input) in &definition.inputs {
            let typed =
                input.default.iter().map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
            for complaint in typed.filter_map(|text| input.kind.parse(&text).err()) {
                self.report(definition.name.position, format!("the default of input `{name}`: {complaint}"));
            }
        }
        if let Some(input) = definition.host.as_ref().filter(|input| !definition.inputs.contains_key(&***input)) {
            self.report(input.position, unknown("input", input, definition.inputs.keys()));
        }
        self.reads(&definition.read, definition.name.position);
        let journal = &definition.journal;
        self.compile(journal.subject.expressions().chain(&journal.instance).chain(definition.guard.values()));
        self.compile(definition.skip_checks.iter().chain([causes]));

        self.repairs = phases.iter().flat_map(|(_, phase)| repairs_of_phase(phase)).collect();
        let mut past_preflight = false;
        for (file, phase) in phases {
            self.file = &self.files[*file];
            self.name(&phase.phase);
            if phase.preflight && past_preflight {
                self.report(phase.phase.position, "preflight phases must come before all others");
            }
            past_preflight |= !phase.preflight;
            self.in_preflight = phase.preflight;
            self.reads(&phase.read, phase.phase.position);
            self.steps_of_file(phase, true);
        }
        self.file = main;
        self.compile(definition.versions.iter().flat_map(Template::expressions));
        self.compile(journal.done_while.iter().chain(&definition.advice));
        if let Some((file, expr)) = typed {
            self.file = file;
            self.compile([expr]);
        }
        trace_early_uses(self.problems, &self.captures);
        self.seen
    }

    fn steps_of_file(&mut self, content: &'a Phase, joins_phase: bool) {
        // A repair can run in the middle of its file, so it sees only what was captured before that.
        content.repairs.iter().for_each(|repair| self.step(repair, true));
        content.steps.iter().for_each(|step| self.entry(step, joins_phase));
    }

    /// One entry of a list of steps.
    fn entry(&mut self, step: &'a Step, joins_phase: bool) {
        if !step.is_spliced() {
            self.step(step, false);
            return self.earlier_steps.push(step);
        }
        shape::faults(step, false).into_iter().for_each(|fault| self.report(step.id.position, fault));
        if let Some(included) = &step.included {
            self.include(step, included, joins_phase && step.with.is_none());
        }
    }

    fn include(&mut self, step: &'a Step, included: &'a IncludedFile, joins_phase: bool) {
        let (outer_scope, outer_repairs, outer_file) = (self.scope.len(), self.repairs.len(), self.file);
        let with = step.with.iter().flatten();
        self.compile(with.clone().flat_map(|(_, value)| value.expressions()));
        for (name, value) in with {
            if RESERVED.contains(&name.as_str()) {
                self.report(value.position, format!("the variable `${name}` is pawl's own"));
            }
            self.scope.push((name, None));
        }

        self.file = &self.files[included.file];
        self.reads(&included.content.read, (1, 1));
        let own_variables = outer_scope..self.scope.len();
        self.repairs.extend(included.content.repairs.iter().map(|repair| &*repair.id));
        self.steps_of_file(&included.content, joins_phase);

        if !joins_phase {
            self.scope.drain(own_variables);
        }
        self.repairs.truncate(outer_repairs);
        self.file = outer_file;
    }

    fn step(&mut self, step: &'a Step, is_repair: bool) {
        let at = step.id.position;
        if step.id.is_empty() {
            self.report(at, "a step needs an `id`");
        } else {
            self.name(&step.id);
            if !self.ids.insert(&step.id) {
                self.report(at, format!("duplicate id `{}`", &*step.id));
            }
        }
        shape::faults(step, is_repair).into_iter().for_each(|fault| self.report(at, fault));
        if step.transient == Some(true) {
            shape::with_inner_steps(step).iter().for_each(|inner| inner.within_transient.set(true));
        }

        let outer_scope = self.scope.len();
        match (&step.actions()[..], &step.include) {
            ([Action::Group(_)], None) | ([], Some(_)) => {
                self.conditions(step, is_repair);
                self.group(step);
                self.scope.truncate(outer_scope);
            }
            ([action], None) => {
                self.conditions(step, is_repair);
                let own_variables = outer_scope..self.scope.len();
                self.action(step, *action);
                self.scope.drain(own_variables);
            }
            _ => {}
        }
    }

    /// Brings the step's item and sources into scope, and checks `forEach` and `when`.
    fn conditions(&mut self, step: &'a Step, is_repair: bool) {
        if step.for_each.is_some() || is_repair {
            self.scope.push(("item", None));
        }
        let item_index = self.scope.len();
        if let Some(name) = &step.item_name {
            self.declare(name, None, name.position);
        }
        self.reads(&step.read, step.id.position);
        self.compile(&step.when);

        // The list is made before there is an item.
        let item = step.item_name.as_ref().map(|_| self.scope.remove(item_index));
        self.compile(step.for_each.iter().flat_map(Template::expressions));
        self.scope.splice(item_index..item_index, item);

        // What an item is known by may depend on nothing else.
        let scope = std::mem::take(&mut self.scope);
        self.compile(&step.key);
        self.scope = scope;
    }

    fn group(&mut self, group: &'a Step) {
        let (outer_ids, outer_steps) = (std::mem::take(&mut self.ids), self.earlier_steps.len());
        group.steps.iter().flatten().for_each(|step| self.entry(step, false));
        if let Some(included) = &group.included {
            self.include(group, included, false);
        }
        self.ids = outer_ids;
        self.earlier_steps.truncate(outer_steps);
    }

    fn action(&mut self, step: &'a Step, action: Action<'a>) {
        let at = step.id.position;
        if self.in_preflight && action.writes() {
            self.report(at, "a preflight phase may not change anything");
        }
        if self.in_preflight && matches!(action, Action::Approve(_)) {
            self.report(at, "a preflight phase may not wait for approval");
        }
        if let Some(why) = shape::against_transient(action).filter(|_| step.within_transient.get()) {
            self.report(at, format!("this step cannot be transient, or stand in a group that is: {why}"));
        }
        self.references(step);
        self.durations(step, action);
        for target in step.unsettles.iter().chain(action.target()) {
            self.target(target, !matches!(action, Action::Wait(_)) || !step.unsettles.is_empty(), at);
        }
        match action {
            Action::Capture(variables) => variables.iter().for_each(|(name, expr)| {
                self.compile([expr]);
                self.declare(name, None, expr.position);
                self.captures.push((name, &step.id));
            }),
            _ => self.compile(action.expressions()),
        }
        if !matches!(action, Action::Capture(_)) {
            action.variables().into_iter().for_each(|name| self.declare(name, None, at));
        }
    }

    fn references(&mut self, step: &'a Step) {
        for id in &step.recheck {
            let Some(named) = self.earlier_steps.iter().copied().rfind(|earlier| *earlier.id == **id) else {
                let known: Vec<_> = self.earlier_steps.iter().map(|earlier| &*earlier.id).collect();
                self.report(id.position, unknown("earlier step", id, known));
                continue;
            };
            shape::with_inner_steps(named).iter().for_each(|inner| inner.rechecked.set(true));
            if let Some(why) = shape::against_recheck(named) {
                self.report(id.position, format!("`{}` cannot be rechecked: {why}", &**id));
            }
        }
        for id in step.repair.iter().flat_map(|repair| &repair.run) {
            if !self.repairs.contains(&&**id) {
                self.report(id.position, unknown("repair", id, self.repairs.clone()));
            }
        }
        self.compile(step.repair.iter().flat_map(|repair| &repair.when));
    }

    fn durations(&mut self, step: &'a Step, action: Action<'a>) {
        let of_step = step.limit.iter().chain(&step.soft_limit).chain(step.repair.iter().map(|repair| &repair.after));
        self.compile(of_step.clone().flat_map(Template::expressions));
        let of_action = match action {
            Action::Wait(wait) => vec![&wait.stable_for],
            Action::Check(check) => vec![&check.grace],
            Action::Drain(drain) => vec![&drain.grace_period, &drain.skip_wait_for_delete_timeout],
            _ => Vec::new(),
        };
        for template in of_step.chain(of_action.into_iter().flatten()) {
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
            Target::Named(name) => match self.scope.iter().rfind(|(known, _)| known == name) {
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
            [Read::Kubelets(_)] if source.labels.is_none() && source.fields.is_none() => {}
            [_] if selects => self.report(at, "`labels`, `fields` and `keep` go only with a list of objects"),
            [_] => {}
            _ => self.report(at, "a source needs exactly one kind, such as `resource`, `release`, `file` or `jq`"),
        }
        if source.changes_since.is_some()
            && !(source.keep.is_some() && matches!(source.kinds()[..], [Read::Resource(_)]))
        {
            self.report(at, "`changesSince` goes only with `resource` and `keep`");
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
        self.seen.variables.extend(variables.iter().map(|name| (*name).to_owned()));
        for expr in expressions {
            self.seen.expressions.insert(expr.text().into());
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

/// The ids of a phase's repairs, with those of the included files that join it.
fn repairs_of_phase(phase: &Phase) -> Vec<&str> {
    let joining = phase.steps.iter().filter(|step| step.is_spliced() && step.with.is_none());
    let included = joining.flat_map(|step| &step.included).flat_map(|included| repairs_of_phase(&included.content));
    phase.repairs.iter().map(|repair| &*repair.id).chain(included).collect()
}
