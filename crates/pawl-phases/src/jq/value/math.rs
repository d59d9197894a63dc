//! The arithmetic operators, which also join, repeat, split and merge.

use std::ops::{Add, Div, Mul, Neg, Rem, Sub};

use jaq_core::ops::Math;
use jaq_json::{Num, Rc, Val};

use super::order::compare;
use super::{Error, Metered, Outcome};
use crate::jq::limits::{self, Limit, MAX_BYTES};
use crate::jq::{cost, size};

impl Metered {
    /// Leaves the operation to jaq. The operands are kept for its error, so neither is changed in place.
    fn calculate(self, operator: Math, other: Self) -> Outcome {
        if let (Val::Num(left), Val::Num(right)) = (&self.val, &other.val) {
            cost::calculate(size::digits(left).max(size::digits(right)));
        }
        match operator.run(self.val.clone(), other.val.clone()) {
            Ok(result) => {
                let depth = matches!(result, Val::Arr(_)).into();
                Ok(Self::built(result, depth))
            }
            Err(_) => Err(Error::math(self, operator, other)),
        }
    }
}

impl Add for Metered {
    type Output = Outcome;

    fn add(self, other: Self) -> Outcome {
        limits::spend(1);
        match (&self.val, &other.val) {
            (Val::Null, _) => return Ok(other),
            (_, Val::Null) => return Ok(self),
            (Val::TStr(left), Val::TStr(right)) | (Val::BStr(left), Val::BStr(right)) => {
                Limit::Size.stop_if(left.len() + right.len() > MAX_BYTES);
                cost::copy_bytes(right.len() + if left.is_unique() { 0 } else { left.len() });
            }
            (Val::Arr(_), Val::Arr(right)) => cost::copy_items(right.len()),
            (Val::Obj(left), Val::Obj(right)) => {
                cost::copy_items(4 * right.len());
                right.keys().for_each(|key| cost::look_up(key, left));
            }
            _ => return self.calculate(Math::Add, other),
        }
        cost::take_over(&self.val);
        let sum = (self.val + other.val).map_err(Error::str)?;
        Ok(Self::built(sum, self.depth.max(other.depth)))
    }
}

impl Sub for Metered {
    type Output = Outcome;

    fn sub(self, other: Self) -> Outcome {
        let (Val::Arr(items), Val::Arr(unwanted)) = (&self.val, &other.val) else {
            return self.calculate(Math::Sub, other);
        };
        let mut unwanted: Vec<&Val> = unwanted.iter().collect();
        unwanted.sort_by(|left, right| compare(left, right));
        let is_wanted = |item: &&Val| unwanted.binary_search_by(|candidate| compare(candidate, item)).is_err();
        cost::copy_items(items.len());
        Ok(Self::built(items.iter().filter(is_wanted).cloned().collect(), self.depth))
    }
}

impl Mul for Metered {
    type Output = Outcome;

    fn mul(mut self, other: Self) -> Outcome {
        match (&self.val, &other.val) {
            (Val::Obj(_), Val::Obj(_)) => {
                merge(&mut self.val, &other.val);
                return Ok(Self::built(self.val, self.depth.max(other.depth)));
            }
            (Val::TStr(text) | Val::BStr(text), count @ Val::Num(Num::Int(_) | Num::BigInt(_)))
            | (count @ Val::Num(Num::Int(_) | Num::BigInt(_)), Val::TStr(text) | Val::BStr(text)) => {
                let bytes = jaq_std::ValT::as_f64(count).unwrap_or_default() * text.len() as f64;
                Limit::Size.stop_if(bytes > MAX_BYTES as f64);
                cost::copy_bytes(bytes as usize);
            }
            _ => {}
        }
        self.calculate(Math::Mul, other)
    }
}

/// Lays `upper` over `lower`: objects key by key, anything else whole.
fn merge(lower: &mut Val, upper: &Val) {
    limits::descend();
    if matches!(upper, Val::Obj(_)) {
        cost::take_over(lower);
    }
    match (lower, upper) {
        (Val::Obj(entries), Val::Obj(upper_entries)) => {
            let entries = Rc::make_mut(entries);
            for (key, item) in upper_entries.iter() {
                cost::look_up(key, entries);
                merge(entries.entry(key.clone()).or_default(), item);
            }
        }
        (lower, upper) => *lower = upper.clone(),
    }
}

impl Div for Metered {
    type Output = Outcome;

    fn div(self, other: Self) -> Outcome {
        if let (Val::TStr(text) | Val::BStr(text), Val::TStr(separator) | Val::BStr(separator)) =
            (&self.val, &other.val)
        {
            cost::read_bytes(text.len());
            cost::read_bytes(separator.len());
            cost::list_occurrences(text, separator);
        }
        let quotient = self.calculate(Math::Div, other)?;
        if let Val::Arr(pieces) = &quotient.val {
            limits::spend(pieces.len());
        }
        Ok(quotient)
    }
}

impl Rem for Metered {
    type Output = Outcome;

    fn rem(self, other: Self) -> Outcome {
        self.calculate(Math::Rem, other)
    }
}

impl Neg for Metered {
    type Output = Outcome;

    fn neg(self) -> Outcome {
        cost::read_bytes(size::own_bytes(&self.val));
        match self.val {
            Val::Num(number) => Ok(Self::scalar(Val::Num(-number))),
            _ => Err(Error::typ(self, "number")),
        }
    }
}
