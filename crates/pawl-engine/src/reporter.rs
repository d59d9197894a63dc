//! The one way from the engine to its caller. What leaves here has been masked.

use std::cell::RefCell;
use std::time::Duration;

use tokio::time::Instant;

use crate::event::{Diagnosis, Event};
use crate::secret::{Mask, Masked, Masker};

/// How often an unchanged diagnosis is repeated.
const HEARTBEAT: Duration = Duration::from_secs(60);

pub(crate) struct Reporter {
    pub(crate) masker: Masker,
    /// The current diagnosis, and when it was last emitted.
    diagnosis: RefCell<Option<(Masked<Diagnosis>, Instant)>>,
    listener: Box<dyn Fn(Masked<Event>)>,
}

impl Reporter {
    pub(crate) fn new(listener: impl Fn(Event) + 'static) -> Self {
        let listener = Box::new(move |event: Masked<Event>| listener(event.into_inner()));
        Self { masker: Masker::default(), diagnosis: RefCell::default(), listener }
    }

    pub(crate) fn mask<T: Mask>(&self, value: T) -> Masked<T> {
        Masked::new(value, &self.masker)
    }

    pub(crate) fn emit(&self, event: Event) {
        (self.listener)(self.mask(event));
    }

    /// Says what is being waited for. It is emitted when it changes, and the holder's next renewal stores it.
    pub(crate) fn explain(&self, diagnosis: Diagnosis) {
        let diagnosis = self.mask(diagnosis);
        let is_repeat = |(old, at): &(Masked<Diagnosis>, Instant)| *old == diagnosis && at.elapsed() < HEARTBEAT;
        if !self.diagnosis.borrow().as_ref().is_some_and(is_repeat) {
            self.diagnosis.replace(Some((diagnosis.clone(), Instant::now())));
            (self.listener)(diagnosis.into());
        }
    }

    pub(crate) fn diagnosis(&self) -> Option<Masked<Diagnosis>> {
        self.diagnosis.borrow().as_ref().map(|(diagnosis, _)| diagnosis.brief())
    }

    /// Ends the diagnosis of this step, if it is the current one.
    pub(crate) fn resolved(&self, step: &str) {
        self.diagnosis.borrow_mut().take_if(|(diagnosis, _)| diagnosis.step == step);
    }
}
