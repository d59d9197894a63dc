//! What a search by a regular expression costs. jaq finds every match in one call, so it is paid for beforehand.

use std::time::Instant;

use regex_bites::bytes::RegexBuilder;

use crate::jq::limits::{self, Limit, MAX_MATCHES, MAX_SEARCH_SECONDS};

const STEPS_TO_COMPILE: usize = 50;
const SHORT_TEXT_BYTES: usize = 4 << 10;
/// The engine may try every state at every byte, but few are live at once.
const STATES_TRIED_IN_A_STEP: usize = 16;

pub(super) fn pay(text: &[u8], pattern: &str, flags: &[u8]) {
    let states = states(pattern);
    let steps_for_a_byte = 1 + states / STATES_TRIED_IN_A_STEP;
    limits::spend(STEPS_TO_COMPILE + pattern.len());
    limits::spend(states);
    limits::spend(text.len().saturating_mul(steps_for_a_byte));

    let most_groups = 1 + pattern.matches('(').count();
    let may_match_too_often = text.len().saturating_mul(most_groups) > MAX_MATCHES;
    // `a*b|a` reads to the end of `aaa…` for every match, which no count can foresee.
    let may_read_far_ahead = text.len() > SHORT_TEXT_BYTES && pattern.contains(['|', '(']);
    if flags.contains(&b'g') && (may_match_too_often || may_read_far_ahead) {
        rehearse(text, pattern, flags);
    }
}

/// About how many states the compiled pattern has: one for each character or class, with `{n}` written out.
fn states(pattern: &str) -> usize {
    let mut states_before_open_groups = Vec::new();
    let (mut total, mut last_piece) = (0usize, 0usize);
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        match character {
            '(' => states_before_open_groups.push(total),
            ')' => last_piece = total - states_before_open_groups.pop().unwrap_or(0),
            '{' => {
                let counts: String = characters.by_ref().take_while(|next| *next != '}').collect();
                let most = counts.split(',').filter_map(|count| count.trim().parse().ok()).max().unwrap_or(1usize);
                let copies = last_piece.saturating_mul(most.saturating_sub(1));
                total = total.saturating_add(copies);
                last_piece = last_piece.saturating_add(copies);
            }
            _ => {
                match character {
                    '\\' => drop(characters.next()),
                    '[' => drop(characters.find(|next| *next == ']')),
                    _ => {}
                }
                total = total.saturating_add(1);
                last_piece = 1;
            }
        }
    }
    total
}

/// Searches within the limits, keeping no match. A pattern that does not compile is left for jaq to report.
fn rehearse(text: &[u8], pattern: &str, flags: &[u8]) {
    let has = |flag| flags.contains(&flag);
    let mut builder = RegexBuilder::new(pattern);
    builder.case_insensitive(has(b'i')).swap_greed(has(b'l')).ignore_whitespace(has(b'x'));
    builder.multi_line(has(b'm') || has(b'p')).dot_matches_new_line(has(b's') || has(b'p'));
    let Ok(regex) = builder.build() else { return };
    let start = Instant::now();
    for (earlier_matches, _) in regex.find_iter(text).enumerate() {
        limits::stop_if_interrupted();
        Limit::SearchTime.stop_if(start.elapsed().as_secs() >= MAX_SEARCH_SECONDS);
        Limit::Matches.stop_if(earlier_matches * regex.captures_len() >= MAX_MATCHES);
    }
}
