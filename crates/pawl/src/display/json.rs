//! One event per line.

use serde_json::Value;

pub(crate) fn line(mut event: Value) {
    event["time"] = jiff::Timestamp::now().to_string().into();
    super::print(event);
}
