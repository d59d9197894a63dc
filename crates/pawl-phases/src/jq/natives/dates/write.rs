//! `strftime`, in the C locale.

use super::{MONTHS, Time, WEEKDAYS, days_before, expansion, unsupported_specifier};

pub(super) fn time(time: &Time, format: &str) -> String {
    let mut text = String::new();
    let mut characters = format.chars().peekable();
    while let Some(character) = characters.next() {
        if character != '%' {
            text.push(character);
            continue;
        }
        let flag = characters.next_if(|flag| "-_0".contains(*flag));
        let specifier = characters.next().unwrap_or_else(|| unsupported_specifier());
        text += &match (number(time, specifier), flag) {
            (Some((number, ..)), Some('-')) => number.to_string(),
            (Some((number, width, ' ')), None) | (Some((number, width, _)), Some('_')) => format!("{number:width$}"),
            (Some((number, width, _)), _) => format!("{number:0width$}"),
            (None, None) => words(time, specifier),
            (None, Some(_)) => unsupported_specifier(),
        };
    }
    text
}

/// The value, the width and the padding of a specifier that gives a number.
fn number(time: &Time, specifier: char) -> Option<(i64, usize, char)> {
    let hour_of_12 = (time.hour + 11) % 12 + 1;
    let since_monday = (time.weekday + 6) % 7;
    Some(match specifier {
        'Y' => (time.year, 1, '0'),
        'y' => (time.year.rem_euclid(100), 2, '0'),
        'm' => (time.month + 1, 2, '0'),
        'd' => (time.day, 2, '0'),
        'e' => (time.day, 2, ' '),
        'j' => (time.day_of_year + 1, 3, '0'),
        'H' => (time.hour, 2, '0'),
        'k' => (time.hour, 2, ' '),
        'I' => (hour_of_12, 2, '0'),
        'l' => (hour_of_12, 2, ' '),
        'M' => (time.minute, 2, '0'),
        'S' => (time.second, 2, '0'),
        's' => (time.seconds(), 1, '0'),
        'u' => (since_monday + 1, 1, '0'),
        'w' => (time.weekday, 1, '0'),
        'U' => ((time.day_of_year + 7 - time.weekday) / 7, 2, '0'),
        'W' => ((time.day_of_year + 7 - since_monday) / 7, 2, '0'),
        'G' => (iso_week(time).0, 1, '0'),
        'V' => (iso_week(time).1, 2, '0'),
        _ => return None,
    })
}

/// The year and the number of a week, which belongs to the year of its Thursday.
fn iso_week(time: &Time) -> (i64, i64) {
    let thursday = days_before(time.year, 0) + time.day_of_year - (time.weekday + 6) % 7 + 3;
    let year = (time.year..=time.year + 1).rfind(|year| days_before(*year, 0) <= thursday).unwrap_or(time.year - 1);
    (year, (thursday - days_before(year, 0)) / 7 + 1)
}

fn words(time: &Time, specifier: char) -> String {
    if let Some(format) = expansion(specifier) {
        return self::time(time, format);
    }
    let weekday = WEEKDAYS[time.weekday as usize];
    let month = MONTHS[time.month as usize];
    let half_of_day = usize::from(time.hour >= 12);
    String::from(match specifier {
        'A' => weekday,
        'a' => &weekday[..3],
        'B' => month,
        'b' | 'h' => &month[..3],
        'p' => ["AM", "PM"][half_of_day],
        'P' => ["am", "pm"][half_of_day],
        'Z' => "GMT",
        'z' => "+0000",
        'n' => "\n",
        't' => "\t",
        '%' => "%",
        _ => unsupported_specifier(),
    })
}
