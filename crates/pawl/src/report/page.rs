//! A report as one HTML page that needs no other file, no network and no script.

use super::timeline::timeline;
use super::{Report, sections};
use crate::output::Html;

const HEAD: &str = concat!(
    r#"<meta charset="utf-8">"#,
    r#"<meta name="viewport" content="width=device-width, initial-scale=1">"#,
    r#"<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"#,
    "\n<style>\n",
    include_str!("page.css"),
    "</style>\n",
);

pub(crate) fn page(report: &Report) -> Html {
    let title = sections::title(report);
    let head = Html::element("head").children([Html::own(HEAD), Html::element("title").text(&title).into()]);
    let header = Html::element("header")
        .children([Html::element("h1").text(&title)])
        .children(sections::opening(report).iter().map(Html::from));
    let body = Html::element("body")
        .children([header.into(), timeline(report)])
        .children(sections::body(report).iter().map(Html::from));
    Html::element("html").attribute("lang", &"en".into()).children([head, body]).into()
}
