//! Which shipped pipelines explain the runs of which others: `phases/explained.yaml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::yaml;

static EXPLAINED: LazyLock<BTreeMap<String, Vec<String>>> = LazyLock::new(|| {
    yaml::parse(include_str!("../phases/explained.yaml")).expect("the shipped table is a map of lists of strings")
});

/// The shipped pipelines whose checks say more about runs of these pipelines than their journals can.
pub fn explainers_of(pipelines: &[&str]) -> Vec<&'static str> {
    let is_wanted = |explained: &[String]| explained.iter().any(|name| pipelines.contains(&name.as_str()));
    EXPLAINED.iter().filter(|(_, explained)| is_wanted(explained)).map(|(explainer, _)| explainer.as_str()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Pipeline;

    #[test]
    fn the_table_names_only_shipped_pipelines() {
        for name in EXPLAINED.keys().chain(EXPLAINED.values().flatten()) {
            assert!(Pipeline::shipped().contains(&name.as_str()), "{name} is not shipped");
        }
    }

    #[test]
    fn an_explainer_is_named_once_and_only_for_its_own_pipelines() {
        assert_eq!(explainers_of(&["pre-drain", "post-drain", "rancher"]), ["node-status"]);
        assert!(explainers_of(&["rancher"]).is_empty());
    }
}
