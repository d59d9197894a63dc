//! The message that Kubernetes shows for a pod that has ended.

use std::io::Write;

use super::Line;

/// The kubelet keeps no more.
const MAX_BYTES: usize = 4096;

/// What does not fit is cut from the end of the cause. Advice that would take over half of the room is left out.
pub(crate) fn write_termination_log(cause: &[Line], advice: &[Line]) {
    let text = |lines: &[Line]| lines.iter().map(|line| format!("{line}\n")).collect::<String>();
    let advice = Some(text(advice)).filter(|advice| advice.len() <= MAX_BYTES / 2);
    let advice = advice.unwrap_or_else(|| "next: see the end of the log\n".into());
    let cause = text(cause);
    let cause = &cause[..cause.floor_char_boundary(MAX_BYTES - advice.len() - 1)];

    let path = std::env::var_os("PAWL_TERMINATION_LOG").unwrap_or_else(|| "/dev/termination-log".into());
    // The kubelet makes the file, so outside a pod there is none to open.
    if let Ok(mut file) = std::fs::OpenOptions::new().write(true).truncate(true).open(path) {
        write!(file, "{}\n{advice}", cause.trim_end()).ok();
    }
}
