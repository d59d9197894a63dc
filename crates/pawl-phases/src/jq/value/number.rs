//! Numbers as jq has them: one that was written keeps its digits, and one that was computed is a double.

use std::cmp::Ordering;
use std::fmt;
use std::rc::Rc;

use crate::jq::limits;

/// jq rounds a written number to this many digits before it makes a double of it.
const DIGITS_OF_A_DOUBLE: usize = 17;
/// Beyond this exponent a written number is infinite or zero.
const MAX_EXPONENT: u64 = 999_999_999;
/// Every integer up to this is a double.
const MAX_SAFE_INTEGER: f64 = (1u64 << 53) as f64;

#[derive(Clone)]
pub(in crate::jq) enum Number {
    Computed {
        value: f64,
        secret: bool,
    },
    /// Written as an integer of at most 17 digits. This spares the usual number an allocation.
    Integer {
        value: i64,
        secret: bool,
    },
    Written {
        value: Rc<Decimal>,
        secret: bool,
    },
}

/// `digits` × 10^`exponent`.
#[derive(Clone)]
pub(in crate::jq) struct Decimal {
    negative: bool,
    /// Without leading zeros, so zero has none.
    digits: String,
    exponent: i64,
    nearest: f64,
}

impl Number {
    pub(in crate::jq) fn computed(value: f64) -> Self {
        Self::Computed { value, secret: false }
    }

    pub(in crate::jq) fn integer(value: i128) -> Self {
        if value.unsigned_abs() < 10u128.pow(DIGITS_OF_A_DOUBLE as u32) {
            return Self::Integer { value: value as i64, secret: false };
        }
        Self::Written { value: Rc::new(Decimal::new(value < 0, &value.unsigned_abs().to_string(), 0)), secret: false }
    }

    /// Reads what `tonumber` reads. That is more than JSON allows: `+1`, `.5`, `1.`, `007`, `nan` and `inf`.
    pub(in crate::jq) fn parse(text: &str) -> Option<Self> {
        let negative = text.starts_with('-');
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        if unsigned.starts_with(char::is_alphabetic) {
            let word = unsigned.to_ascii_lowercase();
            return match word.as_str() {
                "inf" | "infinity" => Some(Self::computed(if negative { f64::NEG_INFINITY } else { f64::INFINITY })),
                _ => matches!(word.trim_end_matches('0'), "nan" | "snan").then(|| Self::computed(f64::NAN)),
            };
        }
        // Rust has the same grammar for the rest.
        let double: f64 = text.parse().ok()?;
        if let Ok(integer) = text.parse::<i64>()
            && !(negative && integer == 0)
        {
            return Some(Self::integer(integer.into()));
        }
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let Some(exponent) = exponent.parse::<i64>().ok().filter(|it| it.unsigned_abs() <= MAX_EXPONENT) else {
            return Some(Self::computed(double));
        };
        let decimal = Decimal::new(negative, &[whole, fraction].concat(), exponent - fraction.len() as i64);
        Some(Self::Written { value: Rc::new(decimal), secret: false })
    }

    pub(in crate::jq) fn as_f64(&self) -> f64 {
        match self {
            Self::Computed { value, .. } => *value,
            Self::Integer { value, .. } => *value as f64,
            Self::Written { value, .. } => value.nearest,
        }
    }

    pub(in crate::jq) fn is_secret(&self) -> bool {
        let (Self::Computed { secret, .. } | Self::Integer { secret, .. } | Self::Written { secret, .. }) = self;
        *secret
    }

    pub(in crate::jq) fn with_secrecy(mut self, is_secret: bool) -> Self {
        let (Self::Computed { secret, .. } | Self::Integer { secret, .. } | Self::Written { secret, .. }) = &mut self;
        *secret = is_secret;
        self
    }

    /// The digits that it holds outside itself.
    pub(in crate::jq) fn extra_digits(&self) -> usize {
        if let Self::Written { value, .. } = self { value.digits.len() } else { 0 }
    }

    /// A written number keeps its digits, and a written zero has no sign afterwards.
    pub(in crate::jq) fn negated(&self) -> Self {
        limits::copy_bytes(self.extra_digits());
        match *self {
            Self::Computed { value, secret } => Self::Computed { value: -value, secret },
            Self::Integer { value, secret } => Self::Integer { value: -value, secret },
            Self::Written { ref value, secret } => {
                let negative = !value.negative && !value.digits.is_empty();
                Self::Written { value: Rc::new(Decimal::new(negative, &value.digits, value.exponent)), secret }
            }
        }
    }

    pub(in crate::jq) fn magnitude(&self) -> Self {
        if self.as_f64().is_sign_negative() { self.negated() } else { self.clone() }
    }

    /// Two written numbers are compared exactly. `nan` is less than everything, even itself.
    pub(in crate::jq) fn compare(&self, other: &Self) -> Ordering {
        if let (Self::Integer { value: ours, .. }, Self::Integer { value: theirs, .. }) = (self, other) {
            return ours.cmp(theirs);
        }
        match self.as_f64().partial_cmp(&other.as_f64()) {
            Some(Ordering::Equal) if self.is_written() && other.is_written() => {
                self.decimal().compare(&other.decimal())
            }
            Some(order) => order,
            None if self.as_f64().is_nan() => Ordering::Less,
            None => Ordering::Greater,
        }
    }

    pub(in crate::jq) fn is_written(&self) -> bool {
        !matches!(self, Self::Computed { .. })
    }

    /// The digits that it is printed with. It must be finite.
    fn decimal(&self) -> Rc<Decimal> {
        match self {
            Self::Written { value, .. } => value.clone(),
            Self::Integer { value, .. } => Rc::new(Decimal::new(*value < 0, &value.unsigned_abs().to_string(), 0)),
            Self::Computed { value, .. } => Rc::new(Decimal::shortest(*value)),
        }
    }

    /// The number for a result. The error says what it is instead.
    pub(in crate::jq) fn to_json(&self) -> Result<serde_json::Number, &'static str> {
        let double = self.as_f64();
        let rounded = serde_json::Number::from_f64(double).ok_or("a number that JSON cannot, such as nan")?;
        match self {
            Self::Integer { value, .. } => Ok((*value).into()),
            Self::Computed { .. } if double.fract() == 0.0 && double.abs() <= MAX_SAFE_INTEGER => {
                Ok((double as i64).into())
            }
            Self::Written { value, .. } if value.exponent != 0 => Ok(rounded),
            _ => {
                let text = self.to_string();
                let exact = text.parse::<i64>().map(Into::into).or_else(|_| text.parse::<u64>().map(Into::into));
                let survives = || self.decimal().compare(&Decimal::shortest(double)).is_eq();
                let lossy = "an integer that does not fit in 64 bits (`tostring` keeps its digits)";
                exact.or_else(|_| if survives() { Ok(rounded) } else { Err(lossy) })
            }
        }
    }
}

impl Decimal {
    fn new(negative: bool, digits: &str, exponent: i64) -> Self {
        let digits = digits.trim_start_matches('0');
        let (kept, dropped) = digits.split_at(digits.len().min(DIGITS_OF_A_DOUBLE));
        let mut mantissa: u64 = kept.parse().unwrap_or(0);
        mantissa += match dropped.trim_end_matches('0').cmp("5") {
            Ordering::Less => 0,
            Ordering::Equal => mantissa % 2,
            Ordering::Greater => 1,
        };
        let size: f64 = format!("{mantissa}e{}", exponent + dropped.len() as i64).parse().expect("it is a number");
        Self { negative, digits: digits.into(), exponent, nearest: if negative { -size } else { size } }
    }

    /// The fewest digits that read back as this finite double.
    fn shortest(double: f64) -> Self {
        let text = format!("{:e}", double.abs());
        let (mantissa, exponent) = text.split_once('e').expect("the form has an exponent");
        let digits = mantissa.replace('.', "").trim_start_matches('0').to_owned();
        let exponent = exponent.parse::<i64>().expect("it is a number") + 1 - digits.len().max(1) as i64;
        Self { negative: double.is_sign_negative(), digits, exponent, nearest: double }
    }

    /// How many digits stand before the point. Less than one for a number under 0.1.
    fn point(&self) -> i64 {
        self.exponent + self.digits.len().max(1) as i64
    }

    fn compare(&self, other: &Self) -> Ordering {
        limits::read_bytes(self.digits.len() + other.digits.len());
        let sign = |it: &Self| i8::from(!it.digits.is_empty()) * if it.negative { -1 } else { 1 };
        let by_digits = self.digits.trim_end_matches('0').cmp(other.digits.trim_end_matches('0'));
        let by_size = self.point().cmp(&other.point()).then(by_digits);
        sign(self).cmp(&sign(other)).then(match sign(self) {
            0 => Ordering::Equal,
            1 => by_size,
            _ => by_size.reverse(),
        })
    }

    /// Writes it in full, or with one digit before the point and then `exponent`.
    fn write(&self, exponent: Option<String>, f: &mut fmt::Formatter) -> fmt::Result {
        let digits = if self.digits.is_empty() { "0" } else { &self.digits };
        let point = if exponent.is_some() { 1 } else { self.point() };
        let zeros = |count: i64| "0".repeat(count as usize);
        f.write_str(if self.negative { "-" } else { "" })?;
        match usize::try_from(point) {
            Ok(0) | Err(_) => write!(f, "0.{}{digits}", zeros(-point))?,
            Ok(point) if point < digits.len() => write!(f, "{}.{}", &digits[..point], &digits[point..])?,
            Ok(_) => write!(f, "{digits}{}", zeros(point - digits.len() as i64))?,
        }
        f.write_str(&exponent.unwrap_or_default())
    }
}

/// As jq prints it.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Integer { value, .. } => write!(f, "{value}"),
            Self::Written { value, .. } => {
                let in_full = value.exponent <= 0 && value.point() > -6;
                value.write((!in_full).then(|| format!("E{:+}", value.point() - 1)), f)
            }
            Self::Computed { value, .. } if value.is_nan() => f.write_str("null"),
            Self::Computed { value, .. } if value.fract() == 0.0 && (1.0..1e15).contains(&value.abs()) => {
                write!(f, "{}", *value as i64)
            }
            Self::Computed { value, .. } => {
                let decimal = Decimal::shortest(value.clamp(f64::MIN, f64::MAX));
                let in_full = decimal.exponent <= 15 && decimal.point() > -4;
                decimal.write((!in_full).then(|| format!("e{:+03}", decimal.point() - 1)), f)
            }
        }
    }
}
