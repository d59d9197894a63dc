//! The functions of C's mathematics library.

use super::{Native, native};
use crate::jq::error::{Result, fail};
use crate::jq::value::Value;
use crate::jq::{limits, marks};

/// A function of its input.
macro_rules! unary {
    ($name:literal, $function:expr) => {
        native($name, 0, |input, _| Ok(($function)(number(&input)?).into()))
    };
}

/// A function of two arguments.
macro_rules! binary {
    ($name:literal, $function:expr) => {
        native($name, 2, |_, arguments| of_arguments(arguments, |[first, second]| ($function)(first, second)))
            .minding_marks()
    };
}

pub(super) const ALL: &[Native] = &[
    native("_negate", 0, negate),
    native("nan", 0, |_, _| Ok(f64::NAN.into())).minding_marks(),
    native("infinite", 0, |_, _| Ok(f64::INFINITY.into())).minding_marks(),
    native("have_decnum", 0, |_, _| Ok(true.into())).minding_marks(),
    native("have_literal_numbers", 0, |_, _| Ok(true.into())).minding_marks(),
    native("isnan", 0, |input, _| Ok(number(&input).is_ok_and(f64::is_nan).into())),
    native("isinfinite", 0, |input, _| Ok(number(&input).is_ok_and(f64::is_infinite).into())),
    native("isnormal", 0, |input, _| Ok(number(&input).is_ok_and(f64::is_normal).into())),
    native("fma", 3, |_, terms| of_arguments(terms, |[a, b, c]| a.mul_add(b, c))).minding_marks(),
    unary!("floor", f64::floor),
    unary!("ceil", f64::ceil),
    unary!("round", f64::round),
    unary!("trunc", f64::trunc),
    unary!("rint", f64::round_ties_even),
    unary!("nearbyint", f64::round_ties_even),
    unary!("fabs", f64::abs),
    unary!("sqrt", f64::sqrt),
    unary!("cbrt", f64::cbrt),
    unary!("exp", f64::exp),
    unary!("exp2", f64::exp2),
    unary!("exp10", |x| 10f64.powf(x)),
    unary!("expm1", f64::exp_m1),
    unary!("log", f64::ln),
    unary!("log2", f64::log2),
    unary!("log10", f64::log10),
    unary!("log1p", f64::ln_1p),
    unary!("logb", exponent),
    unary!("significand", |x| 2.0 * libm::frexp(x).0),
    unary!("sin", f64::sin),
    unary!("cos", f64::cos),
    unary!("tan", f64::tan),
    unary!("asin", f64::asin),
    unary!("acos", f64::acos),
    unary!("atan", f64::atan),
    unary!("sinh", f64::sinh),
    unary!("cosh", f64::cosh),
    unary!("tanh", f64::tanh),
    unary!("asinh", libm::asinh),
    unary!("acosh", |x| if x < 1.0 { f64::NAN } else { libm::acosh(x) }),
    unary!("atanh", libm::atanh),
    unary!("erf", libm::erf),
    unary!("erfc", libm::erfc),
    unary!("gamma", libm::lgamma),
    unary!("lgamma", libm::lgamma),
    unary!("tgamma", libm::tgamma),
    unary!("j0", libm::j0),
    unary!("j1", libm::j1),
    unary!("y0", libm::y0),
    unary!("y1", libm::y1),
    unary!("frexp", |x| pair(libm::frexp(x))),
    unary!("modf", |x| pair(libm::modf(x))),
    unary!("lgamma_r", |x| pair(libm::lgamma_r(x))),
    binary!("pow", f64::powf),
    binary!("atan2", f64::atan2),
    binary!("hypot", f64::hypot),
    binary!("fmin", f64::min),
    binary!("fmax", f64::max),
    binary!("fdim", libm::fdim),
    binary!("fmod", libm::fmod),
    binary!("drem", libm::remainder),
    binary!("remainder", libm::remainder),
    binary!("copysign", f64::copysign),
    binary!("nextafter", libm::nextafter),
    binary!("nexttoward", libm::nextafter),
    binary!("ldexp", |x, power| libm::ldexp(x, power as i32)),
    binary!("scalbln", |x, power| libm::ldexp(x, power as i32)),
    binary!("scalb", |x, power: f64| if power.trunc() == power { libm::ldexp(x, power as i32) } else { f64::NAN }),
    binary!("jn", |order, x| libm::jn(bessel_order(order), x)),
    binary!("yn", |order, x| libm::yn(bessel_order(order), x)),
];

fn number(value: &Value) -> Result<f64> {
    if let Value::Number(number) = value { Ok(number.as_f64()) } else { fail("{} number required", [value]) }
}

/// Such a function ignores its input, so only its arguments can make the result secret.
fn of_arguments<const N: usize>(arguments: &[Value], function: impl Fn([f64; N]) -> f64) -> Result {
    marks::derived(Value::Null, arguments, |_| {
        let mut numbers = [0.0; N];
        for (slot, argument) in numbers.iter_mut().zip(arguments) {
            *slot = number(argument)?;
        }
        Ok(function(numbers).into())
    })
}

fn negate(input: Value, _: &[Value]) -> Result {
    let Value::Number(number) = &input else { return fail("{} cannot be negated", [&input]) };
    Ok(Value::Number(number.negated()))
}

fn pair((first, second): (f64, impl Into<f64>)) -> Vec<Value> {
    vec![first.into(), second.into().into()]
}

fn exponent(x: f64) -> f64 {
    if x == 0.0 || !x.is_finite() { x.abs().log2() } else { libm::ilogb(x).into() }
}

/// A Bessel function loops as often as its order says.
fn bessel_order(order: f64) -> i32 {
    limits::spend(order.abs() as usize);
    order as i32
}
