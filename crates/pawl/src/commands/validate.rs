//! `pawl validate`.

use anyhow::ensure;
use pawl_phases::Pipeline;
use serde_json::json;

use crate::context::Context;
use crate::display::problems;
use crate::output::{self, Line, print};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A folder, or the name of a shipped pipeline
    folder: String,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
}

pub(super) fn run(Arguments { folder, strict }: &Arguments, context: &Context) -> anyhow::Result<()> {
    let loaded = Pipeline::load(folder);
    if context.wants_json() {
        let problems = loaded.as_ref().err().map_or(&[][..], |problems| &problems.0);
        let warnings = loaded.as_ref().map_or(&[][..], |pipeline| &pipeline.warnings);
        output::print_json_line(&json!({"problems": problems, "warnings": warnings}));
    }
    let mut pipeline = loaded?;
    let warnings = std::mem::take(&mut pipeline.warnings);
    let count = warnings.len();
    if !context.wants_json() && count > 0 {
        problems::lines(warnings).iter().chain([&Line::default()]).for_each(output::print_error);
    }
    ensure!(!strict || count == 0, "--strict allows no warning, and {folder} has {count}");
    if !context.wants_json() {
        describe(&pipeline);
    }
    Ok(())
}

fn describe(pipeline: &Pipeline) {
    let definition = &pipeline.definition;
    let phases =
        pipeline.phases.chunk_by(|a, b| *a.phase == *b.phase).map(|files| &*files[0].phase).collect::<Vec<_>>();
    print(format!("{} is valid.", &*definition.name));
    definition.about.iter().for_each(|about| print(Line::prose(about)));
    print(format!("Phases: {}", phases.join(", ")));
    print(format!("Steps: {}", pipeline.steps().count()));
    for (name, input) in &definition.inputs {
        let default = input.default.as_ref().filter(|_| !input.sensitive).map(|value| format!("default {value}"));
        let notes: Vec<_> =
            [input.env.clone(), input.required.then(|| "required".into()), default].into_iter().flatten().collect();
        let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join(", ")) };
        let about = input.about.as_ref().map(|about| format!(": {}", Line::prose(about))).unwrap_or_default();
        print(format!("Input {name}{notes}{about}"));
    }
}
