//! `pawl validate`.

use pawl_phases::Pipeline;
use serde_json::json;

use crate::context::Context;
use crate::output::{self, Line, print};

pub(super) fn run(folder: &str, context: &Context) -> anyhow::Result<()> {
    let loaded = Pipeline::load(folder);
    if context.wants_json() {
        output::print_json_line(&json!({"problems": loaded.as_ref().err().map_or(&[][..], |problems| &problems.0)}));
        return Ok(loaded.map(drop)?);
    }
    let pipeline = loaded?;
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
    Ok(())
}
