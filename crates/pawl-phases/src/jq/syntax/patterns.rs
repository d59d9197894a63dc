//! What follows `as`.

use super::lexer::Kind;
use super::names::Name;
use super::parser::{Parsed, Parser};
use super::terms::string_literal;
use super::{Binding, Pattern, Term};

/// A pattern as it is written.
enum Shape<'s> {
    Variable(&'s str),
    /// Each key, with the shapes that its value has to fit.
    Parts(Vec<(Term, Vec<Shape<'s>>)>),
}

impl<'s> Parser<'s, '_> {
    /// Parses the patterns, and gives the names that they bind.
    pub(super) fn binding(&mut self, source: Term) -> Parsed<'s, (Binding, Vec<Name<'s>>)> {
        let mut names = Vec::new();
        let mut patterns = Vec::new();
        loop {
            let mut pattern = Pattern::default();
            self.shape()?.flatten(0, &mut pattern, &mut names);
            self.limit(pattern.lookups.len())?;
            patterns.push(pattern);
            if !self.take("?//") {
                break;
            }
        }
        let binding = Binding { source, patterns, variables: names.len() };
        Ok((binding, names.into_iter().map(Name::Variable).collect()))
    }

    fn shape(&mut self) -> Parsed<'s, Shape<'s>> {
        let mut parts = Vec::new();
        if self.take("[") {
            while parts.is_empty() || self.take(",") {
                parts.push((Term::Literal(parts.len().into()), vec![self.bracketed(Self::shape)?]));
            }
            self.expect("]")?;
            // jq looks at the last item first.
            parts.reverse();
        } else if self.take("{") {
            while parts.is_empty() || self.take(",") {
                parts.push(self.bracketed(Self::shape_of_entry)?);
            }
            self.expect("}")?;
        } else {
            return self.variable_name().map(Shape::Variable);
        }
        Ok(Shape::Parts(parts))
    }

    fn shape_of_entry(&mut self) -> Parsed<'s, (Term, Vec<Shape<'s>>)> {
        if self.lexer.kind != Kind::Variable {
            let key = self.key()?;
            self.expect(":")?;
            return Ok((key, vec![self.shape()?]));
        }
        let name = self.lexer.advance();
        let mut shapes = vec![Shape::Variable(name)];
        if self.take(":") {
            shapes.push(self.shape()?);
        }
        Ok((string_literal(&name[1..]), shapes))
    }
}

impl<'s> Shape<'s> {
    fn flatten(self, part: usize, pattern: &mut Pattern, names: &mut Vec<&'s str>) {
        match self {
            Self::Variable(name) => {
                let number = names.iter().position(|known| *known == name).unwrap_or(names.len());
                if number == names.len() {
                    names.push(name);
                }
                pattern.variables.push((number, part));
            }
            Self::Parts(parts) => {
                for (key, shapes) in parts {
                    pattern.lookups.push((part, key));
                    let found = pattern.lookups.len();
                    shapes.into_iter().for_each(|shape| shape.flatten(found, pattern, names));
                }
            }
        }
    }
}
