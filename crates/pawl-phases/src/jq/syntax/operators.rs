//! The binary operators that bind more tightly than the comma.

use super::parser::{Parsed, Parser};
use super::{Assignment, Term};
use crate::jq::value::arithmetic::Operator;

/// From the loosest to the tightest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Alternative,
    Assignment,
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Term,
}

#[derive(Clone, Copy)]
enum Infix {
    Alternative,
    Assign(Assignment),
    Or,
    And,
    Binary(Operator),
}

impl Infix {
    fn parse(token: &str) -> Option<Self> {
        Some(match token {
            "//" => Self::Alternative,
            "or" => Self::Or,
            "and" => Self::And,
            "=" => Self::Assign(Assignment::Set),
            "|=" => Self::Assign(Assignment::Update),
            "//=" => Self::Assign(Assignment::Default),
            "+=" => Self::Assign(Assignment::Calculate(Operator::Add)),
            "-=" => Self::Assign(Assignment::Calculate(Operator::Subtract)),
            "*=" => Self::Assign(Assignment::Calculate(Operator::Multiply)),
            "/=" => Self::Assign(Assignment::Calculate(Operator::Divide)),
            "%=" => Self::Assign(Assignment::Calculate(Operator::Remainder)),
            "+" => Self::Binary(Operator::Add),
            "-" => Self::Binary(Operator::Subtract),
            "*" => Self::Binary(Operator::Multiply),
            "/" => Self::Binary(Operator::Divide),
            "%" => Self::Binary(Operator::Remainder),
            "==" => Self::Binary(Operator::Equal),
            "!=" => Self::Binary(Operator::NotEqual),
            "<" => Self::Binary(Operator::Less),
            "<=" => Self::Binary(Operator::LessOrEqual),
            ">" => Self::Binary(Operator::Greater),
            ">=" => Self::Binary(Operator::GreaterOrEqual),
            _ => return None,
        })
    }

    /// Its own level, and the loosest that its right side may have.
    fn levels(self) -> (Level, Level) {
        match self {
            Self::Alternative => (Level::Alternative, Level::Alternative),
            Self::Assign(_) => (Level::Assignment, Level::Or),
            Self::Or => (Level::Or, Level::And),
            Self::And => (Level::And, Level::Comparison),
            Self::Binary(Operator::Add | Operator::Subtract) => (Level::Sum, Level::Product),
            Self::Binary(Operator::Multiply | Operator::Divide | Operator::Remainder) => (Level::Product, Level::Term),
            Self::Binary(_) => (Level::Comparison, Level::Sum),
        }
    }

    fn join(self, left: Box<Term>, right: Box<Term>) -> Term {
        match self {
            Self::Alternative => Term::Alternative(left, right),
            Self::Assign(assignment) => Term::Assign(assignment, left, right),
            Self::Or => Term::Or(left, right),
            Self::And => Term::And(left, right),
            Self::Binary(operator) => Term::Binary(operator, left, right),
        }
    }
}

impl<'s> Parser<'s, '_> {
    /// An expression without `|` or `,`.
    pub(super) fn operation(&mut self) -> Parsed<'s> {
        self.chain(|parser| parser.operation_from(Level::Alternative))
    }

    fn operation_from(&mut self, loosest: Level) -> Parsed<'s> {
        let start = self.lexer.offset();
        let mut left = self.term()?;
        let mut previous = Level::Term;
        while let Some(infix) = Infix::parse(self.lexer.token) {
            let (level, right_level) = infix.levels();
            if level < loosest {
                break;
            }
            if level == previous && matches!(level, Level::Assignment | Level::Comparison) {
                return self.expected("brackets, since two of these operators cannot follow each other");
            }
            let left_text = self.lexer.since(start);
            self.lexer.advance();
            self.link()?;
            let right_start = self.lexer.offset();
            let right = self.nested(|parser| parser.chain(|parser| parser.operation_from(right_level)))?;
            // The operator that is joined last is the outermost.
            self.found.sides = Some((left_text, self.lexer.since(right_start)));
            left = infix.join(left.into(), right.into());
            previous = level;
        }
        Ok(left)
    }
}
