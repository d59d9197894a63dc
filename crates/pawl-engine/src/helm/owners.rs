//! Which deletions take an object with them. Nothing here does I/O.
//!
//! An object goes with its namespace and with its CRD. The garbage collector takes it once all its owners have gone.

use std::collections::{BTreeMap, BTreeSet};

use crate::cluster::Address;

pub(super) const CRDS: &str = "customresourcedefinitions.apiextensions.k8s.io";
pub(super) const NAMESPACES: &str = "namespaces";

#[derive(Default)]
pub(super) struct Owners {
    /// What Helm itself deletes.
    pub(super) deleted: BTreeSet<Address>,
    /// For each object that has been looked at, those of its owners that exist.
    pub(super) of: BTreeMap<Address, Vec<Address>>,
    /// Owners that could not be read, each with the reason.
    pub(super) unread: BTreeMap<Address, String>,
}

/// What becomes of an object.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Fate {
    Stays,
    /// With this object, which Helm deletes.
    Goes(Address),
    Unknown(String),
}

impl Owners {
    pub(super) fn fate(&self, object: &Address) -> Fate {
        self.follow(object, &mut Vec::new())
    }

    /// `path` holds the objects that are being followed. Those in a ring of owners keep each other.
    fn follow(&self, object: &Address, path: &mut Vec<Address>) -> Fate {
        if self.deleted.contains(object) {
            return Fate::Goes(object.clone());
        }
        if path.contains(object) {
            return Fate::Stays;
        }
        path.push(object.clone());
        let namespace = object.namespace.as_deref().map(|name| Address::new(NAMESPACES, None, name));
        let definition = (object.resource != CRDS).then(|| Address::new(CRDS, None, &object.resource));
        let mut ways: Vec<_> = [namespace, definition].iter().flatten().map(|it| self.follow(it, path)).collect();
        ways.push(self.by_owners(object, path));
        path.pop();
        let certain = ways.iter().find(|way| matches!(way, Fate::Goes(_)));
        certain.or_else(|| ways.iter().find(|way| **way != Fate::Stays)).cloned().unwrap_or(Fate::Stays)
    }

    fn by_owners(&self, object: &Address, path: &mut Vec<Address>) -> Fate {
        if let Some(why) = self.unread.get(object) {
            return Fate::Unknown(why.clone());
        }
        let fates: Vec<_> = self.of.get(object).into_iter().flatten().map(|owner| self.follow(owner, path)).collect();
        if fates.contains(&Fate::Stays) {
            return Fate::Stays;
        }
        let unknown = fates.iter().find(|fate| matches!(fate, Fate::Unknown(_)));
        unknown.or(fates.first()).cloned().unwrap_or(Fate::Stays)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn widget(name: &str) -> Address {
        Address::new("widgets.example.org", Some("shop"), name)
    }

    fn owners(deleted: Address, links: &[(&str, &[&str])]) -> Owners {
        let link = |(name, owners): &(&str, &[&str])| (widget(name), owners.iter().map(|it| widget(it)).collect());
        Owners { deleted: [deleted].into(), of: links.iter().map(link).collect(), ..Owners::default() }
    }

    #[test]
    fn an_object_goes_once_all_its_owners_have_gone_at_any_depth() {
        let links: [(_, &[_]); 4] =
            [("b", &["a"]), ("c", &["b", "a"]), ("d", &["b", "kept"]), ("ring", &["ring", "a"])];
        let owners = owners(widget("a"), &links);
        let fates = ["c", "d", "ring"].map(|name| owners.fate(&widget(name)));
        assert_eq!(fates, [Fate::Goes(widget("a")), Fate::Stays, Fate::Stays]);
    }

    #[test]
    fn an_object_goes_with_its_namespace_and_with_its_definition() {
        for container in [Address::new(NAMESPACES, None, "shop"), Address::new(CRDS, None, "widgets.example.org")] {
            assert_eq!(owners(container.clone(), &[]).fate(&widget("a")), Fate::Goes(container));
        }
    }

    #[test]
    fn an_owner_that_cannot_be_read_leaves_the_fate_unknown_unless_another_stays() {
        let mut owners = owners(widget("a"), &[("b", &["hidden"]), ("c", &["hidden", "kept"])]);
        owners.unread.insert(widget("hidden"), "forbidden".into());
        assert_eq!(["b", "c"].map(|name| owners.fate(&widget(name))), [Fate::Unknown("forbidden".into()), Fate::Stays]);
    }
}
