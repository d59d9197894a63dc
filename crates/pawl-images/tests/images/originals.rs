//! A copy of one file is whole, and of one original.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pawl_images::{Destination, Error, Repository};

use crate::listing;

const SIZE: usize = 100;

/// How a server answers one download.
#[derive(Clone, Copy)]
struct Answer {
    /// Every byte of the file.
    build: u8,
    /// The body ends here, and the answer does not say how long it should be.
    ends_at: usize,
}

const fn answer(build: u8, ends_at: usize) -> Answer {
    Answer { build, ends_at }
}

/// Gives the file, and the first byte that each download asked for.
fn serve(answers: &[Answer], has_tags: bool) -> (Repository, Arc<Mutex<Vec<usize>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let file = Repository::new(&format!("http://{}/file", listener.local_addr().unwrap()));
    let offsets = Arc::new(Mutex::new(Vec::new()));
    let (answers, asked) = (answers.to_vec(), offsets.clone());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let range =
                head.iter().find_map(|line| line.strip_prefix("range: bytes=")?.strip_suffix('-')?.parse().ok());
            let start = range.unwrap_or(0);
            let Answer { build, ends_at } = answers[asked.lock().unwrap().len()];
            let tag = if has_tags { format!("etag: \"{build}\"\r\n") } else { String::new() };
            let reply = if head[0].starts_with("HEAD") {
                format!("HTTP/1.1 200 -\r\n{tag}content-length: {SIZE}\r\nconnection: close\r\n\r\n")
            } else {
                asked.lock().unwrap().push(start);
                let body = String::from(char::from(build)).repeat(ends_at.saturating_sub(start));
                let status = if build == REFUSAL.build { 403 } else { 206 };
                let range = format!("content-range: bytes {start}-{}/{SIZE}", SIZE - 1);
                format!("HTTP/1.1 {status} -\r\n{tag}{range}\r\nconnection: close\r\n\r\n{body}")
            };
            stream.write_all(reply.as_bytes()).ok();
        }
    });
    (file, offsets)
}

/// Ends a copy as a kill would, with its part left behind.
const REFUSAL: Answer = answer(b'-', 0);

async fn copy(file: &Repository, folder: &Path) -> Result<String, Error> {
    let path = folder.join("copy");
    file.copy_to(Destination { path: &path, mode: 0o644, disk_limit: 100 }, Duration::from_secs(10), |_| {}).await?;
    assert_eq!(listing(folder), ["copy"]);
    Ok(std::fs::read_to_string(path).unwrap())
}

#[tokio::test]
async fn a_copy_goes_on_only_from_a_part_of_the_same_version() {
    let half = answer(b'1', SIZE / 2);
    let [same, new] = [answer(b'1', SIZE), answer(b'2', SIZE)];
    for (answers, has_tags, offsets) in [
        (vec![half, same], true, vec![0, 50]),
        (vec![half, new, new], true, vec![0, 50, 0]),
        (vec![half, new, new], false, vec![0, 50, 0]),
        (vec![half, REFUSAL, same], true, vec![0, 50, 50]),
        (vec![half, REFUSAL, new], true, vec![0, 50, 0]),
        (vec![half, REFUSAL, new], false, vec![0, 50, 0]),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let (file, asked) = serve(&answers, has_tags);
        let text = match copy(&file, folder.path()).await {
            Ok(text) => text,
            Err(_) => copy(&file, folder.path()).await.unwrap(),
        };
        assert_eq!(text.as_bytes(), [answers.last().unwrap().build; SIZE]);
        assert_eq!(*asked.lock().unwrap(), offsets);
    }
}

#[tokio::test]
async fn a_local_original_that_is_written_to_meanwhile_is_copied_again() {
    let [from, to] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let original = from.path().join("file");
    std::fs::write(&original, "1".repeat(2 << 20)).unwrap();
    std::fs::File::open(&original).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    let file = Repository::new(original.to_str().unwrap());
    let destination = Destination { path: &to.path().join("copy"), mode: 0o644, disk_limit: 100 };
    let rewrite = |_| std::fs::write(&original, "2".repeat(2 << 20)).unwrap();
    let disturbed = file.copy_to(destination, Duration::from_secs(10), rewrite).await;
    assert!(matches!(disturbed, Err(Error::Changed { .. })), "{disturbed:?}");
    assert!(copy(&file, to.path()).await.unwrap() == "2".repeat(2 << 20));
}
