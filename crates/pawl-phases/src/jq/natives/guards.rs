//! Guards for those of jaq's functions whose work the meter cannot see in their values.
//!
//! Each such function gets another name, and `guards.jq` defines its own name as a guard followed by the function.

use jaq_core::RunPtr;
use jaq_core::native::{Filter, bome, v};
use jaq_std::ValT as _;

use super::regex;
use crate::jq::{Kind, limits};

pub(in crate::jq) const DEFINITIONS: &str = include_str!("guards.jq");

pub(super) fn unguarded_name(name: &'static str) -> &'static str {
    match name {
        "range" => "pawl_range",
        "path" => "pawl_path",
        "path_value" => "pawl_path_value",
        "matches" => "pawl_matches",
        "split_matches" => "pawl_split_matches",
        "split_" => "pawl_split",
        "jn" => "pawl_jn",
        "yn" => "pawl_yn",
        "strftime" => "pawl_strftime",
        "strflocaltime" => "pawl_strflocaltime",
        "escape_html" => "pawl_escape_html",
        "unescape_html" => "pawl_unescape_html",
        other => other,
    }
}

/// Each guard gives its input.
pub(super) fn all() -> [Filter<RunPtr<Kind>>; 4] {
    [
        ("pawl_round", v(0), |(_, input)| {
            limits::count_round();
            bome(Ok(input))
        }),
        ("pawl_start_path", v(0), |(_, input)| bome(Ok(input.at_start_of_path()))),
        ("pawl_spend", v(1), |(mut context, input)| {
            limits::spend(context.pop_var().as_isize().map_or(0, isize::unsigned_abs));
            bome(Ok(input))
        }),
        ("pawl_pay_for_regex", v(2), |(mut context, input)| {
            let (flags, pattern) = (context.pop_var().val, context.pop_var().val);
            if let (Some(text), Some(pattern), Some(flags)) =
                (input.val.as_bytes(), pattern.as_bytes(), flags.as_bytes())
            {
                regex::pay(text, &String::from_utf8_lossy(pattern), flags);
            }
            bome(Ok(input))
        }),
    ]
}
