//! Faults in a pipeline's files.

use pawl_phases::Problem;

use crate::output::Line;

/// Each fault with its place and the text around it.
pub(crate) fn lines(problems: Vec<Problem>) -> Vec<Line> {
    let mut lines = Vec::new();
    for mut problem in problems {
        // The line breaks that remain are those of the layout.
        problem.file = Line::new(&problem.file).to_string();
        problem.message = Line::new(&problem.message).to_string();
        lines.extend((!lines.is_empty()).then(Line::default));
        lines.extend(problem.to_string().split('\n').map(Line::new));
    }
    lines
}
