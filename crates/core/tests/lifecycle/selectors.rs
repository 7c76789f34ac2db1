//! A machine's `hostSelector`.

use crate::prelude::*;

fn labelled_host() -> World {
    let mut world = World::with_available_host();
    world.patch::<Host>("h-1", json!({ "metadata": { "labels": { "rack": "a", "disks": "4" } } }));
    world
}

fn select(world: &World, selector: &Value) -> World {
    let mut world = world.clone();
    world.add_machine_with("m-1", json!({ "hostSelector": selector }));
    world.run_for(seconds(0));
    world
}

fn expression(key: &str, operator: &str, values: &[&str]) -> Value {
    json!({ "matchExpressions": [{ "key": key, "operator": operator, "values": values }] })
}

#[test]
fn a_host_is_claimed_only_if_every_part_matches() {
    let mut both = expression("disks", "gt", &["8"]);
    both["matchLabels"] = json!({ "rack": "a" });
    let cases = [
        (json!({}), true),
        (json!({ "matchLabels": { "rack": "a", "disks": "4" } }), true),
        (json!({ "matchLabels": { "rack": "a", "disks": "5" } }), false),
        (json!({ "matchLabels": { "gpu": "" } }), false),
        (both, false),
        (expression("rack", "In", &["b", "a"]), true),
        (expression("rack", "in", &["b"]), false),
        (expression("gpu", "in", &["a"]), false),
        (expression("rack", "NotIn", &["a"]), false),
        (expression("gpu", "notin", &["a"]), true),
        (expression("rack", "=", &["a"]), true),
        (expression("rack", "==", &["A"]), false),
        (expression("rack", "!=", &["b"]), true),
        (expression("rack", "Exists", &[]), true),
        (expression("gpu", "exists", &[]), false),
        (expression("rack", "DoesNotExist", &[]), false),
        (expression("gpu", "!", &[]), true),
        (expression("disks", "gt", &["3"]), true),
        (expression("disks", "gt", &["4"]), false),
        (expression("disks", "lt", &["10"]), true),
        (expression("disks", "lt", &["4"]), false),
        (expression("rack", "lt", &["10"]), false),
    ];
    let world = labelled_host();
    for (selector, matches) in cases {
        assert_eq!(select(&world, &selector).holder("h-1").is_some(), matches, "{selector}");
    }
}

#[test]
fn a_malformed_selector_claims_nothing_and_names_the_fault() {
    let cases = [
        (expression("rack", "like", &["a"]), "unknown operator"),
        (expression("rack", "notin", &[]), "at least one value"),
        (expression("rack", "=", &["a", "b"]), "exactly one value"),
        (expression("rack", "exists", &["a"]), "no values"),
        (expression("disks", "gt", &["many"]), "whole number"),
    ];
    let world = labelled_host();
    for (selector, fault) in cases {
        let world = select(&world, &selector);
        world.machine("m-1").assert_not(
            READY,
            reason::INVALID_SPEC,
            &["matchExpressions[0]", fault],
        );
        assert_eq!(world.holder("h-1"), None);
    }
}
