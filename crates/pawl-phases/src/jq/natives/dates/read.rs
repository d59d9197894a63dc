//! `strptime`, as GNU's C library does it. As in jq, the offset of a time zone is read and then ignored.

use std::ops::RangeInclusive;

use super::{FIRST_YEAR, MONTHS, Time, WEEKDAYS, days_before, expansion, unsupported_specifier};
use crate::jq::limits;

/// What jq gives for the weekday and the day of the year of a time that has no date.
const NO_WEEKDAY: i64 = 8;
const NO_DAY_OF_YEAR: i64 = 367;

/// The time, and the text after it, which must start with a space.
pub(super) fn time<'t>(text: &'t str, format: &str) -> Option<(Time, &'t str)> {
    let time = Time { year: FIRST_YEAR, weekday: NO_WEEKDAY, day_of_year: NO_DAY_OF_YEAR, ..Time::default() };
    let mut reader = Reader { rest: text, time, has_date: false, is_hour_of_12: false, is_afternoon: false };
    reader.format(format)?;
    let rest = Some(reader.rest).filter(|rest| rest.is_empty() || rest.starts_with(is_space))?;
    Some((reader.finish(), rest))
}

fn is_space(character: char) -> bool {
    matches!(character, ' ' | '\t'..='\r')
}

struct Reader<'t> {
    rest: &'t str,
    time: Time,
    has_date: bool,
    is_hour_of_12: bool,
    is_afternoon: bool,
}

impl Reader<'_> {
    fn format(&mut self, format: &str) -> Option<()> {
        let mut characters = format.chars();
        while let Some(character) = characters.next() {
            match character {
                '%' => self.field(characters.next()?)?,
                _ if is_space(character) => self.skip_space(),
                _ => self.rest = self.rest.strip_prefix(character)?,
            }
        }
        Some(())
    }

    fn field(&mut self, specifier: char) -> Option<()> {
        self.has_date |= "YymdebBh".contains(specifier);
        match specifier {
            'Y' => self.time.year = self.number(0..=9999)?,
            'y' => self.time.year = self.number(0..=99).map(|year| year + if year < 69 { 2000 } else { 1900 })?,
            'm' => self.time.month = self.number(1..=12)? - 1,
            'b' | 'B' | 'h' => self.time.month = self.name(&MONTHS)?,
            'd' | 'e' => self.time.day = self.number(1..=31)?,
            'j' => self.time.day_of_year = self.number(1..=366)? - 1,
            'a' | 'A' => self.time.weekday = self.name(&WEEKDAYS)?,
            'H' | 'k' | 'I' | 'l' => {
                self.is_hour_of_12 = matches!(specifier, 'I' | 'l');
                self.time.hour = if self.is_hour_of_12 { self.number(1..=12)? % 12 } else { self.number(0..=23)? };
            }
            'p' => self.is_afternoon = self.name(&["AM", "PM"])? == 1,
            'M' => self.time.minute = self.number(0..=59)?,
            'S' => self.time.second = self.number(0..=61)?,
            's' => self.time = Time::at(self.take_while(|it| it.is_ascii_digit()).parse().ok()?)?,
            'z' => self.offset()?,
            'Z' => {
                self.skip_space();
                self.take_while(|it| !is_space(it));
            }
            'n' | 't' => self.skip_space(),
            '%' => self.rest = self.rest.strip_prefix('%')?,
            _ => self.format(expansion(specifier).unwrap_or_else(|| unsupported_specifier()))?,
        }
        Some(())
    }

    fn take_while(&mut self, accepts: impl Fn(char) -> bool) -> &str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|it| !accepts(it)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn skip_space(&mut self) {
        self.take_while(is_space);
    }

    fn digit(&mut self) -> Option<i64> {
        let digit = self.rest.chars().next()?.to_digit(10)?;
        self.rest = &self.rest[1..];
        Some(digit.into())
    }

    /// Takes digits for as long as one more could fit the range.
    fn number(&mut self, range: RangeInclusive<i64>) -> Option<i64> {
        self.skip_space();
        let mut number = self.digit()?;
        for _ in 0..range.end().ilog10() {
            let Some(digit) = (number * 10 <= *range.end()).then(|| self.digit()).flatten() else { break };
            number = number * 10 + digit;
        }
        range.contains(&number).then_some(number)
    }

    /// The position of a name, which may be cut to three letters and have any case.
    fn name(&mut self, names: &[&str]) -> Option<i64> {
        let is_next = |name: &&str| self.rest.get(..name.len()).is_some_and(|next| next.eq_ignore_ascii_case(name));
        let spelling = |name: &str| [name, name.get(..3).unwrap_or(name)].into_iter().find(is_next).map(str::len);
        let (position, length) = (0..).zip(names).find_map(|(position, name)| Some((position, spelling(name)?)))?;
        self.rest = &self.rest[length..];
        Some(position)
    }

    /// `Z`, `+01`, `+0100` or `+01:00`.
    fn offset(&mut self) -> Option<()> {
        self.skip_space();
        if let Some(rest) = self.rest.strip_prefix('Z') {
            self.rest = rest;
            return Some(());
        }
        self.rest = self.rest.strip_prefix(['+', '-'])?;
        self.digit().and_then(|_| self.digit())?;
        self.rest = self.rest.strip_prefix(':').unwrap_or(self.rest);
        match self.digit() {
            Some(tens_of_minutes) => self.digit().filter(|_| tens_of_minutes < 6).map(drop),
            None => Some(()),
        }
    }

    /// Fills in the fields that follow from the others.
    fn finish(self) -> Time {
        let mut time = self.time;
        if self.is_hour_of_12 && self.is_afternoon {
            time.hour += 12;
        }
        if !self.has_date {
            return time;
        }
        let start_of_year = days_before(time.year, 0);
        if time.day == 0 && time.day_of_year != NO_DAY_OF_YEAR {
            let date = Time::at((start_of_year + time.day_of_year) * super::SECONDS_IN_A_DAY);
            match date.filter(|date| date.year == time.year && time.month == 0 && time.weekday == NO_WEEKDAY) {
                Some(date) => time = Time { month: date.month, day: date.day, ..time },
                None => limits::refuse("a date with `%j` can only have a year beside it, and must lie in that year"),
            }
        }
        let days = days_before(time.year, time.month) + time.day - 1;
        if time.weekday == NO_WEEKDAY {
            time.weekday = (days + 4).rem_euclid(7);
        }
        if time.day_of_year == NO_DAY_OF_YEAR {
            time.day_of_year = days - start_of_year;
        }
        time
    }
}
