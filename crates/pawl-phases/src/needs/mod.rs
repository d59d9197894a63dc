//! What a pipeline needs from the place where it runs: permissions, and files.
//!
//! It is worked out from the phase files and the inputs alone, with no cluster. Conditions are taken to hold. What
//! depends on the cluster cannot be foreseen, and becomes a [doubt](Needs::doubts).

mod files;
mod foresight;
mod rights;

use std::path::PathBuf;

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use self::foresight::Foresight;
use self::rights::Place;
use crate::Pipeline;
use crate::model::{Action, Permission, Reads, Step, Target};

/// After so many steps, a loop is gone through once, for an unknown item.
const MOST_VISITS: usize = 10_000;

#[derive(Default)]
pub struct Needs {
    /// What the steps need, and the pipeline's `permissions` do not give.
    pub permissions: Vec<Permission>,
    /// The files and folders that the author's relative paths name, each with who names it.
    pub files: IndexMap<PathBuf, String>,
    /// What may be needed too, in words.
    pub doubts: IndexSet<String>,
    /// The steps that have the data of a Secret written out in their phase file.
    pub steps_with_secrets: IndexSet<String>,
}

impl Needs {
    /// `given` are the inputs that the operator supplies. Those that are sensitive count as unknown.
    pub fn of(pipeline: &Pipeline, given: &[(String, String)]) -> Self {
        let mut survey =
            Survey { pipeline, given, user: String::new(), visits: 0, verbs: IndexMap::new(), needs: Self::default() };
        let mut foresight = Foresight::of_inputs(pipeline, given);
        survey.reads(&pipeline.definition.read, &mut foresight);
        for phase in &pipeline.phases {
            survey.reads(&phase.read, &mut foresight);
            survey.steps(&phase.steps, &mut foresight);
            survey.steps(&phase.repairs, &mut foresight.with_item(None, None));
        }
        if pipeline.definition.host.is_some() {
            survey.needs.doubts.insert("the pipeline uses a host, whose root the Job does not mount".into());
        }
        Self { permissions: survey.permissions(), ..survey.needs }
    }
}

/// Whether a manifest is a Secret with data in it, other than what a template will fill in.
pub fn spells_a_secret(manifest: &Value) -> bool {
    let is_spelt = |value: &Value| match value {
        Value::String(text) => !text.is_empty() && foresight::is_known(text) && !text.contains("{{"),
        other => other.is_number(),
    };
    let is_one = |object: &Value| {
        let data = ["data", "stringData"].into_iter().filter_map(|field| object[field].as_object());
        object["kind"] == "Secret" && data.flat_map(|data| data.values()).any(is_spelt)
    };
    objects_in(manifest).into_iter().any(is_one)
}

/// The objects in a manifest, a list of manifests, or a `List`.
fn objects_in(manifests: &Value) -> Vec<&Value> {
    match manifests {
        Value::Array(manifests) => manifests.iter().flat_map(objects_in).collect(),
        list if list["kind"] == "List" && list["items"].is_array() => objects_in(&list["items"]),
        one => vec![one],
    }
}

/// One walk through a pipeline.
struct Survey<'a> {
    pipeline: &'a Pipeline,
    given: &'a [(String, String)],
    /// The step or the source that is being looked at, as a message names it.
    user: String,
    visits: usize,
    /// By namespace and resource.
    verbs: IndexMap<(Option<String>, String), IndexSet<&'static str>>,
    needs: Needs,
}

impl Survey<'_> {
    fn doubt(&mut self, what: &str) {
        self.needs.doubts.insert(format!("{} {what}", self.user));
    }

    fn reads(&mut self, reads: &Reads, foresight: &mut Foresight) {
        for (name, source) in reads {
            self.user = format!("source {name}");
            let place = self.rights_of_source(source, foresight);
            let value = self.files_of_source(source, foresight);
            foresight.set(name, value);
            foresight.places.insert(name.clone(), place);
        }
    }

    fn steps(&mut self, steps: &[Step], foresight: &mut Foresight) {
        for step in steps {
            let mut inner = foresight.clone();
            for include in &step.includes {
                let outer = inner.clone();
                include.with.iter().for_each(|(name, template)| inner.set(name, outer.whole(template)));
                self.reads(&include.read, &mut inner);
                if !step.repair.is_empty() {
                    self.steps(&include.repairs, &mut inner.with_item(None, None));
                }
            }
            let Some(list) = &step.for_each else {
                self.step(step, &mut inner);
                foresight.take_variables(step, Some(&inner));
                continue;
            };
            let items = match inner.whole(list) {
                Some(Value::Array(items)) if self.visits + items.len() < MOST_VISITS => {
                    items.into_iter().map(Some).collect()
                }
                _ => vec![None],
            };
            for item in items {
                self.step(step, &mut inner.with_item(step.item_name.as_deref(), item));
            }
            foresight.take_variables(step, None);
        }
    }

    fn step(&mut self, step: &Step, foresight: &mut Foresight) {
        self.visits += 1;
        self.reads(&step.read, foresight);
        self.user = format!("step {}", &*step.id);
        let target = match step.action().target() {
            Some(Target::Named(name)) => foresight.places.get(name).cloned().unwrap_or_default(),
            Some(Target::Inline(source)) => {
                self.files_of_source(source, foresight);
                self.rights_of_source(source, foresight)
            }
            None => Place::default(),
        };
        self.rights_of_step(step, &target, foresight);
        self.files_of_step(step, foresight);
        match step.action() {
            Action::Group(steps) => self.steps(steps, &mut foresight.clone()),
            Action::Apply(apply) if spells_a_secret(&foresight::as_typed(&apply.objects)) => {
                self.needs.steps_with_secrets.insert(step.id.to_string());
            }
            _ => {}
        }
    }
}
