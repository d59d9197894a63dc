//! Notes what the cluster answers, for a snapshot.

use serde_json::Value;

use super::{Cluster, Contents, Selection, Served};
use crate::stop::{Reason, Result};

impl Cluster {
    pub(crate) fn start_recording(&self) {
        let server = self.url.parse::<http::Uri>().ok().map(|url| {
            // Without a user and a password, should the address have them.
            let host = url.authority().and_then(|authority| authority.as_str().rsplit('@').next());
            format!("{}://{}{}", url.scheme_str().unwrap_or("https"), host.unwrap_or_default(), url.path())
        });
        self.recording.replace(Some(Contents { server: server.unwrap_or_default(), ..Contents::default() }));
    }

    pub(super) fn is_recording(&self) -> bool {
        self.recording.borrow().is_some()
    }

    pub(crate) fn has_recorded_a_read(&self) -> bool {
        self.recording.borrow().as_ref().is_some_and(|contents| !contents.covered.is_empty())
    }

    pub(crate) fn take_recording(&self) -> Contents {
        self.recording.take().unwrap_or_default()
    }

    /// For whatever asks a server other than the API server. A cluster from files asks nobody: it has the answer that a
    /// snapshot noted, or else the answer is unknown.
    pub(crate) async fn ask_elsewhere(
        &self,
        question: String,
        ask: impl Future<Output = Result<Value>>,
    ) -> Result<Value> {
        if let Some(files) = self.files() {
            let unknown = || Reason::Unknown.because(format!("the files do not cover {question}"));
            return files.answer(&question).ok_or_else(unknown);
        }
        let answer = ask.await?;
        self.note_answer(|contents| _ = contents.answers.insert(question, answer.clone()));
        Ok(answer)
    }

    /// Notes an object that was read, or a selection that has been read to its end, or both.
    pub(super) fn note_objects(&self, served: &Served, object: Option<&Value>, whole: Option<&Selection>) {
        self.note_answer(|contents| {
            object.into_iter().for_each(|object| contents.add(&served.resource, object.clone()));
            let as_served = |asked: &Selection| Selection {
                namespace: asked.namespace.clone().filter(|_| served.namespaced),
                ..asked.clone()
            };
            contents.covered.extend(whole.map(as_served));
        });
    }

    pub(super) fn note_answer(&self, note: impl FnOnce(&mut Contents)) {
        self.recording.borrow_mut().as_mut().map(note);
    }
}
