//! Says in the policy's terms whether Terraform keeps a set's stacks.

use serde_json::Value;

use super::state::DeclaredSet;

/// Gives `entry` its `on_removal`. What is returned is for the user, and completes "SET: ".
pub fn add_to(entry: &mut Value, set: &DeclaredSet, earlier: &Value) -> Option<&'static str> {
    // What Terraform has just dropped took its `retain_stack` out of the state with it.
    let may_have_dropped =
        set.deployments.is_empty() || ["targets", "exclude"].iter().any(|key| entry[key] != earlier[key]);
    let notice = if set.retains() {
        set.retains_in_part().then_some(
            "only some of its instance resources retain their stacks. Unless the policy states `on_removal`, all \
             its stacks are retained",
        )
    } else if earlier["on_removal"] == "retain" && may_have_dropped {
        Some(
            "Terraform retained its stacks before its targets changed. Unless the policy states `on_removal`, this \
             push still retains them",
        )
    } else {
        return None;
    };
    entry["on_removal"] = "retain".into();
    notice
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const RETAINED: &str = r#"{"on_removal":"retain","targets":"these"}"#;

    /// Whether the entry retains, and whether the user is told why.
    fn outcome(resources: &[(&str, Value)], mut entry: Value, earlier: Option<&str>) -> (bool, bool) {
        let earlier = earlier.map(|text| serde_json::from_str(text).unwrap()).unwrap_or_default();
        let notice = add_to(&mut entry, &DeclaredSet::of(resources), &earlier);
        (entry["on_removal"] == "retain", notice.is_some())
    }

    #[test]
    fn any_resource_that_retains_speaks_for_the_set() {
        let deletes = || ("set_instance", json!({"retain_stack": false}));
        let set =
            |retains| ("set", json!({"auto_deployment": [{"retain_stacks_on_account_removal": retains}]}));
        for (resources, expected) in [
            (vec![("set_instance", json!({"retain_stack": true}))], (true, false)),
            (vec![("instances", json!({"retain_stacks": true}))], (true, false)),
            (vec![set(true), deletes()], (true, false)),
            (vec![("instances", json!({"retain_stacks": true})), deletes()], (true, true)),
            (vec![set(false), deletes()], (false, false)),
        ] {
            assert_eq!(outcome(&resources, json!({}), None), expected, "{resources:?}");
        }
    }

    #[test]
    fn retaining_outlasts_the_resource_that_asked_for_it() {
        let rest = [("set_instance", json!({}))];
        assert_eq!(outcome(&rest, json!({"targets": "fewer"}), Some(RETAINED)), (true, true));
        assert_eq!(
            outcome(&[("set", json!({}))], json!({}), Some(r#"{"on_removal":"retain"}"#)),
            (true, true)
        );
        assert_eq!(outcome(&rest, json!({"targets": "these"}), Some(RETAINED)), (false, false));
    }
}
