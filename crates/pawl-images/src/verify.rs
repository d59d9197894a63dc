//! Checks a whole bundle, with no cluster.

use std::time::Duration;

use serde::Serialize;

use crate::{
    Bundle, Error, Event, Missing, Repository,
    archive::{self, Checked},
    bundle::Archive,
    download::Download,
    event::Reporter,
    needs::read_release,
};

const PATIENCE: Duration = Duration::from_secs(60);

/// Everything that is wrong with a bundle.
#[derive(Debug, Serialize)]
pub struct Report {
    /// What the release needs and no list names.
    pub missing: Vec<Missing>,
    pub archives: Vec<Verdict>,
}

/// The state of one archive.
#[derive(Debug, Serialize)]
pub struct Verdict {
    pub archive: String,
    /// How many images passed their digests.
    pub images: usize,
    pub faults: Vec<String>,
    /// Images that it holds beyond its list. They do no harm.
    pub unlisted: Vec<String>,
}

impl Report {
    pub fn faults(&self) -> usize {
        self.missing.len() + self.archives.iter().map(|verdict| verdict.faults.len()).sum::<usize>()
    }
}

/// Checks the lists against `images/`, each archive against its list, and every layer against its digest.
///
/// A bad archive is a finding, and the others are still read. An error means that the release file, the metadata or a
/// list could not be used.
pub async fn verify(repository: &Repository, mut listener: impl FnMut(Event) + Send) -> Result<Report, Error> {
    let release = read_release(repository).await?;
    let bundle = Bundle::open(repository).await?;
    let mut report = Report { missing: bundle.missing(&release, &[])?, archives: Vec::new() };
    let mut sizes = Vec::new();
    for archive in &bundle.archives {
        sizes.push(archive.file.location.size().await);
    }
    let mut reporter = Reporter::new(&mut listener);
    reporter.expect(sizes.iter().flatten().copied());
    for (archive, size) in bundle.archives.iter().zip(sizes) {
        reporter.start(&archive.file.name);
        let download = Download::of_archive(&archive.file.location, PATIENCE);
        let check = |incoming| archive::check(incoming, &mut (), |_, _| Ok(()));
        let checked = match size {
            Ok(_) => download.feed(|step| reporter.step(step), check).await,
            Err(error) => Err(error),
        };
        report.archives.push(Verdict::new(archive, checked));
    }
    Ok(report)
}

impl Verdict {
    fn new(archive: &Archive, checked: Result<Checked, Error>) -> Self {
        let (mut names, faults) = match checked.map(|checked| checked.names()) {
            Ok(names) => {
                let absent = archive.absent_from(&names);
                (names, absent.iter().map(|missing| format!("listed, but not in the archive: {missing}")).collect())
            }
            Err(error) => (Vec::new(), vec![error.to_string()]),
        };
        let images = names.len();
        names.retain(|name| !archive.images.contains(name));
        Self { archive: archive.file.name.clone(), images, faults, unlisted: names }
    }
}
