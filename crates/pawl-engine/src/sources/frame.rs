//! The place of a step among the groups, items and includes around it, which says what its names mean.

use std::rc::Rc;

use pawl_phases::Pipeline;
use pawl_phases::jq::Data;
use pawl_phases::model::{Action, Extract, Include, Reads, Source, Step, Template};

use crate::journal::StepPath;

/// A chain of bindings, from the innermost out to the pipeline.
#[derive(Clone)]
pub(crate) struct Frame<'a>(Rc<Link<'a>>);

struct Link<'a> {
    outer: Option<Frame<'a>>,
    depth: usize,
    binding: Binding<'a>,
}

enum Binding<'a> {
    Pipeline(&'a Pipeline),
    Include(&'a Include),
    Item {
        name: Option<&'a str>,
        item: LoopItem,
    },
    Reads(&'a Reads),
    /// One run through a group's steps. What they capture is kept under its path.
    Group {
        path: StepPath,
        steps: &'a [Step],
    },
}

/// The value of `$item`.
#[derive(Clone)]
pub(crate) struct LoopItem {
    pub(crate) value: Data,
    /// Its list comes from a Secret or a sensitive input.
    pub(crate) sensitive: bool,
}

/// A source, with the frame in which its own expressions are evaluated.
#[derive(Clone)]
pub(crate) struct Declared<'a> {
    pub(crate) source: &'a Source,
    pub(super) frame: Frame<'a>,
}

/// What a variable's name stands for.
pub(super) enum Meaning<'a> {
    Item(LoopItem),
    /// A value under an include's `with`, and the frame outside that include.
    Argument(&'a Template, Frame<'a>),
    Source(Declared<'a>),
    /// Something that a step has captured, under this key.
    Captured(StepPath),
    /// The folder of an extract step, with the step's path and frame.
    Folder(&'a Extract, StepPath, Frame<'a>),
}

impl<'a> Frame<'a> {
    pub(crate) fn of(pipeline: &'a Pipeline) -> Self {
        Self(Rc::new(Link { outer: None, depth: 0, binding: Binding::Pipeline(pipeline) }))
    }

    fn with(&self, binding: Binding<'a>) -> Self {
        Self(Rc::new(Link { outer: Some(self.clone()), depth: self.0.depth + 1, binding }))
    }

    /// The frame of a step that stands in this one, for one of its items or for none.
    pub(crate) fn enter(&self, step: &'a Step, item: Option<LoopItem>) -> Self {
        let mut frame = step.includes.iter().fold(self.clone(), |frame, include| frame.with(Binding::Include(include)));
        if let Some(item) = item {
            frame = frame.with(Binding::Item { name: step.item_name.as_deref(), item });
        }
        frame.with(Binding::Reads(&step.read))
    }

    pub(crate) fn enter_group(&self, path: StepPath, steps: &'a [Step]) -> Self {
        self.with(Binding::Group { path, steps })
    }

    pub(super) fn depth(&self) -> usize {
        self.0.depth
    }

    fn outwards(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |frame| frame.0.outer.as_ref())
    }

    /// The path under which the steps of the innermost group stand. Outside any group it is empty.
    pub(crate) fn group_path(&self) -> StepPath {
        let path =
            |frame: &Self| if let Binding::Group { path, .. } = &frame.0.binding { Some(path.clone()) } else { None };
        self.outwards().find_map(path).unwrap_or_default()
    }

    /// The steps that stand directly in this frame.
    fn own_steps(&self) -> Vec<&'a Step> {
        match self.0.binding {
            Binding::Pipeline(pipeline) => pipeline.phases.iter().flat_map(|phase| &phase.steps).collect(),
            Binding::Group { steps, .. } => steps.iter().collect(),
            _ => Vec::new(),
        }
    }

    /// The step that `recheck` means by this id, and the frame in which it stands.
    pub(crate) fn earlier_step(&self, id: &str, is_earlier: impl Fn(&StepPath) -> bool) -> Option<(&'a Step, Self)> {
        let is_meant = |frame: &Self, step: &Step| {
            *step.id == *id && (frame.depth() == 0 || is_earlier(&frame.group_path().child(id)))
        };
        self.outwards()
            .find_map(|frame| Some((frame.own_steps().into_iter().find(|step| is_meant(frame, step))?, frame.clone())))
    }

    /// The repair of this id, and the frame in which it stands. That has this frame's item.
    pub(crate) fn repair(&self, id: &str) -> Option<(&'a Step, Self)> {
        let (step, frame) = self.outwards().find_map(|frame| match frame.0.binding {
            Binding::Include(include) => Some((include.repairs.iter().find(|step| *step.id == *id)?, frame)),
            Binding::Pipeline(pipeline) => Some((pipeline.step(id)?, frame)),
            _ => None,
        })?;
        Some(match self.meaning("item") {
            Some((_, Meaning::Item(item))) => (step, frame.with(Binding::Item { name: None, item })),
            _ => (step, frame.clone()),
        })
    }

    /// What a variable stands for, and the depth at which it was declared.
    pub(super) fn meaning(&self, name: &str) -> Option<(usize, Meaning<'a>)> {
        self.outwards().find_map(|frame| Some((frame.depth(), frame.own_meaning(name)?)))
    }

    /// The text of the source, or of the value under an include's `with`, that has this name.
    pub(crate) fn definition(&self, name: &str) -> Option<String> {
        match self.meaning(name)?.1 {
            Meaning::Source(declared) => Some(pawl_phases::model::text_of(declared.source)),
            Meaning::Argument(template, _) => Some(pawl_phases::model::text_of(template)),
            _ => None,
        }
    }

    fn own_meaning(&self, name: &str) -> Option<Meaning<'a>> {
        let source =
            |source: Option<&'a Source>| source.map(|source| Meaning::Source(Declared { source, frame: self.clone() }));
        match &self.0.binding {
            Binding::Pipeline(pipeline) => source(pipeline.source(name)).or_else(|| self.set_by_a_step(name)),
            Binding::Include(include) => source(include.read.get(name))
                .or_else(|| Some(Meaning::Argument(include.with.get(name)?, self.0.outer.clone()?))),
            Binding::Item { name: own, item } => {
                (name == "item" || *own == Some(name)).then(|| Meaning::Item(item.clone()))
            }
            Binding::Reads(reads) => source(reads.get(name)),
            Binding::Group { .. } => self.set_by_a_step(name),
        }
    }

    fn set_by_a_step(&self, name: &str) -> Option<Meaning<'a>> {
        self.own_steps().into_iter().find_map(|step| match step.action() {
            action @ (Action::Capture(_) | Action::Job(_)) if action.variables().iter().any(|own| *own == name) => {
                Some(Meaning::Captured(self.group_path().child(name)))
            }
            Action::Extract(extract) if extract.into == name => {
                Some(Meaning::Folder(extract, self.group_path().child(&step.id), self.enter(step, None)))
            }
            _ => None,
        })
    }
}
