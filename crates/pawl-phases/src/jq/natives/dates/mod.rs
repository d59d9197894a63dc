//! Dates, all in UTC. jq holds one as the fields of C's `struct tm`, in a list.

mod read;
mod write;

use super::strings::{both, text};
use super::{Native, native};
use crate::jq::error::{Result, fail};
use crate::jq::limits;
use crate::jq::value::Value;

pub(super) const ALL: &[Native] = &[
    native("gmtime", 0, gmtime),
    native("mktime", 0, mktime),
    native("strftime", 1, strftime),
    native("strptime", 1, strptime),
];

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const WEEKDAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

const SECONDS_IN_A_DAY: i64 = 86_400;
const DAYS_IN_400_YEARS: i64 = 146_097;
/// C counts years from here, in an `int`.
const FIRST_YEAR: i64 = 1900;

/// The specifiers that stand for several others.
fn expansion(specifier: char) -> Option<&'static str> {
    Some(match specifier {
        'c' => "%a %b %e %H:%M:%S %Y",
        'D' | 'x' => "%m/%d/%y",
        'F' => "%Y-%m-%d",
        'r' => "%I:%M:%S %p",
        'R' => "%H:%M",
        'T' | 'X' => "%H:%M:%S",
        _ => return None,
    })
}

#[derive(Clone, Copy, Default)]
struct Time {
    year: i64,
    /// From 0.
    month: i64,
    day: i64,
    hour: i64,
    minute: i64,
    second: i64,
    /// From 0, which is Sunday.
    weekday: i64,
    /// From 0.
    day_of_year: i64,
}

/// The days from 1970 to the first day of a month, which may be outside 0 to 11.
fn days_before(year: i64, month: i64) -> i64 {
    // In a year that starts with March, the leap day is the last.
    let months = year * 12 + month - 2;
    let year = months.div_euclid(12);
    let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    year * 365 + leap_days + (153 * months.rem_euclid(12) + 2) / 5 - 719_468
}

impl Time {
    /// `None` if the year is beyond what C can hold.
    fn at(seconds: i64) -> Option<Self> {
        let days = seconds.div_euclid(SECONDS_IN_A_DAY);
        let about = 1970 + days * 400 / DAYS_IN_400_YEARS;
        let year = (about - 2..=about + 1).rfind(|year| days_before(*year, 0) <= days)?;
        let month = (0..12).rfind(|month| days_before(year, *month) <= days)?;
        i32::try_from(year - FIRST_YEAR).ok()?;
        let clock = seconds.rem_euclid(SECONDS_IN_A_DAY);
        Some(Self {
            year,
            month,
            day: 1 + days - days_before(year, month),
            hour: clock / 3600,
            minute: clock / 60 % 60,
            second: clock % 60,
            weekday: (days + 4).rem_euclid(7),
            day_of_year: days - days_before(year, 0),
        })
    }

    /// A field that is out of its range carries into the next.
    fn seconds(&self) -> i64 {
        let days = days_before(self.year, self.month) + self.day - 1;
        days * SECONDS_IN_A_DAY + self.hour * 3600 + self.minute * 60 + self.second
    }

    /// `None` unless the fields that are there are numbers.
    fn from_fields(fields: &[Value]) -> Option<Self> {
        let mut numbers = [FIRST_YEAR as f64, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0];
        for (number, field) in numbers.iter_mut().zip(fields) {
            let Value::Number(field) = field else { return None };
            *number = Some(field.as_f64()).filter(|it| !it.is_nan())?;
        }
        numbers[0] -= FIRST_YEAR as f64;
        let [years, month, day, hour, minute, second, weekday, day_of_year] = numbers.map(|it| i64::from(it as i32));
        Some(Self { year: FIRST_YEAR + years, month, day, hour, minute, second, weekday, day_of_year })
    }

    fn fields(&self, fraction_of_a_second: f64) -> Vec<Value> {
        let whole =
            [self.year, self.month, self.day, self.hour, self.minute, self.second, self.weekday, self.day_of_year];
        let mut fields = whole.map(|field| field as f64);
        fields[5] += fraction_of_a_second;
        fields.map(Value::from).into()
    }
}

fn time_at(seconds: f64) -> Result<Time> {
    let time = Time::at(seconds as i64).filter(|_| !seconds.is_nan());
    time.map_or_else(|| fail("error converting number of seconds since epoch to datetime", []), Ok)
}

fn gmtime(input: Value, _: &[Value]) -> Result {
    let Value::Number(seconds) = input else { return fail("gmtime() requires numeric inputs", []) };
    let seconds = seconds.as_f64();
    Ok(time_at(seconds)?.fields(seconds - seconds.floor()).into())
}

fn mktime(input: Value, _: &[Value]) -> Result {
    let Value::List(fields) = input else { return fail("mktime requires array inputs", []) };
    let Some(time) = Time::from_fields(&fields) else { return fail("mktime requires parsed datetime inputs", []) };
    match time.seconds() {
        // C reports its errors with these two.
        -2 => fail("mktime not supported on this platform", []),
        seconds if seconds == -1 || Time::at(seconds).is_none() => fail("invalid gmtime representation", []),
        seconds => Ok((seconds as f64).into()),
    }
}

fn strftime(input: Value, format: &[Value]) -> Result {
    /// How much longer than its format a text may be in jq.
    const SPARE_BYTES: usize = 99;
    let time = match &input {
        Value::Number(seconds) => {
            Time::from_fields(&time_at(seconds.as_f64())?.fields(seconds.as_f64().rem_euclid(1.0)))
        }
        Value::List(fields) => Time::from_fields(fields),
        _ => return fail("strftime/1 requires parsed datetime inputs", []),
    };
    let format = text(&format[0], "strftime/1 requires a string format")?;
    let Some(time) = time else { return fail("strftime/1 requires parsed datetime inputs", []) };
    let Some(time) = Time::at(time.seconds()) else { limits::refuse("the year of a date is too large") };
    let text = write::time(&time, c_string(format));
    if text.len() > format.len() + SPARE_BYTES {
        return fail("strftime/1: unknown system failure", []);
    }
    Ok(text.into())
}

fn strptime(input: Value, arguments: &[Value]) -> Result {
    let (text, format) = both(&input, arguments, "strptime/1 requires string inputs and arguments")?;
    let Some((time, rest)) = read::time(c_string(text), c_string(format)) else {
        return fail("date \"{private}\" does not match format \"{text}\"", [&input, &arguments[0]]);
    };
    let mut fields = time.fields(0.0);
    fields.extend((!rest.is_empty()).then(|| rest.into()));
    Ok(fields.into())
}

fn c_string(text: &str) -> &str {
    limits::spend(text.len());
    text.split('\0').next().unwrap_or_default()
}

fn unsupported_specifier() -> ! {
    limits::refuse("the format of a date has a `%` specifier that pawl does not support")
}
