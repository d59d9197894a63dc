//! Turns one list into what a view holds.

use serde_json::Value;

use super::memo::Kept;
use super::{Objects, Shape};
use crate::cluster::{ApiError, Listed, Selection, reference};
use crate::connection::Connection;
use crate::secret::holds_secrets;
use crate::stop::Result;

pub(super) struct Intake<'a> {
    connection: &'a Connection,
    selection: &'a Selection,
    shape: Shape<'a>,
    /// Or the fault of the first object that could not be shaped.
    objects: Result<Objects>,
    /// From the list before this one. `None` where the memo does not apply.
    kept_before: Option<Kept>,
    kept_now: Kept,
}

impl<'a> Intake<'a> {
    pub(super) fn new(connection: &'a Connection, selection: &'a Selection, shape: Shape<'a>) -> Self {
        let resource = &selection.resource;
        let kept_before = match shape {
            // What a plan has pretended is in no fingerprint.
            Shape::Keep(expr, memo) if !connection.overlay.touches(resource) => Some(memo.take(resource, expr.text())),
            _ => None,
        };
        Self { connection, selection, shape, objects: Ok(Objects::new()), kept_before, kept_now: Kept::new() }
    }

    pub(super) fn take(&mut self, listed: Listed) -> std::result::Result<(), ApiError> {
        let Ok(objects) = &mut self.objects else { return Ok(()) };
        let fingerprint = self.kept_before.as_ref().and_then(|_| listed.fingerprint());
        if let Some((fingerprint, kept)) = fingerprint.and_then(|it| self.kept_before.as_mut()?.remove_entry(&it)) {
            objects.extend(kept.iter().map(|(key, text)| (key.to_string(), Value::from(&**text))));
            self.kept_now.insert(fingerprint, kept);
            return Ok(());
        }
        let Some(object) = self.connection.overlay.over(self.selection, listed.parse()?) else { return Ok(()) };
        // The memo has no room for marks.
        let (key, fingerprint) = (reference(&object), fingerprint.filter(|_| !holds_secrets(&object)));
        self.put(object);
        if let (Some(fingerprint), Ok(objects)) = (fingerprint, &self.objects) {
            let text = objects.get(&key).and_then(Value::as_str);
            self.kept_now.insert(fingerprint, text.map(|text| (key.into(), text.into())));
        }
        Ok(())
    }

    /// Adds the objects that only a plan has put in the selection, and gives all.
    pub(super) fn finish(mut self) -> Result<Objects> {
        self.connection.overlay.written_in(self.selection).for_each(|object| self.put(object));
        if let (Shape::Keep(expr, memo), Some(_)) = (self.shape, self.kept_before) {
            memo.put(&self.selection.resource, expr.text(), self.kept_now);
        }
        self.objects
    }

    fn put(&mut self, object: Value) {
        if let Ok(objects) = &mut self.objects
            && let Err(stop) = self.shape.put(objects, self.selection, object, self.connection.masker())
        {
            self.objects = Err(stop);
        }
    }
}
