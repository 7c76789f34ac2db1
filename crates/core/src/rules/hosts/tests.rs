//! Who holds a host and whether it is retired, for each combination of surviving copies.

use std::sync::Arc;

use serde_json::{Value, from_value, json};

use super::holders::{Binding, Claim, Holders, accepts_claim};
use super::retirement::{NO_CAUSE, Retirement};
use crate::prelude::*;

/// Applies merge patches to a manifest with this name and spec.
fn object<K: serde::de::DeserializeOwned>(name: &str, spec: Value, patches: &[&Value]) -> K {
    let mut object =
        json!({"metadata": {"namespace": "a", "name": name, "uid": name}, "spec": spec});
    patches.iter().for_each(|patch| json_patch::merge(&mut object, patch));
    from_value(object).unwrap()
}

fn annotated(key: &str, value: impl ToString) -> Value {
    json!({"metadata": {"annotations": {key: value.to_string()}}})
}

#[test]
fn a_claim_holds_as_long_as_any_copy_of_the_binding_is_left() {
    use Binding::{Chosen, Recorded, Running};
    let holder = |uid| json!({"serverID": 1, "holder": {"name": "m", "uid": uid}});
    let claim = &json!({"spec": {"consumerRef": {"name": "m"}}});
    let (status, namesake) = (&json!({"status": holder("m")}), &json!({"status": holder("old")}));
    let record = &annotated(key::RECORD, holder("m"));
    let (choice, other) = (&annotated(key::HOST, "a/h"), &annotated(key::HOST, "a/other"));
    let running = &json!({"spec": {"providerID": "hrobot://1"}});
    let foreign = &json!({"metadata": {"namespace": "b"}});
    let deleted = &json!({"metadata": {"deletionTimestamp": Timestamp::UNIX_EPOCH}});
    let moved = &annotated(key::DELETE_FOR_MOVE, "");

    let table: [(&[&Value], &[&Value], _, _, _); _] = [
        (&[], &[], Binding::None, "none", true),
        (&[], &[choice], Chosen, "none", true),
        (&[], &[choice, foreign], Binding::None, "none", true),
        (&[], &[running, foreign], Running, "none", true),
        (&[status], &[], Recorded, "none", true),
        (&[claim], &[], Binding::None, "dangling", true),
        (&[claim], &[other], Binding::None, "dangling", false),
        (&[claim, namesake], &[], Binding::None, "dangling", false),
        (&[claim], &[running, foreign], Running, "dangling", true),
        (&[claim], &[choice], Chosen, "held", true),
        (&[claim, status], &[], Recorded, "held", true),
        (&[claim, record], &[], Recorded, "held", true),
        (&[claim], &[running, other], Running, "held", true),
        (&[claim], &[choice, deleted], Chosen, "releasing", true),
        (&[claim], &[choice, deleted, moved], Chosen, "held", true),
    ];
    for (on_host, on_machine, binding, expected, accepts) in table {
        let host = object("h", json!({"serverID": 1}), on_host);
        let machine = Arc::new(object("m", json!({"installImage": {"image": {}}}), on_machine));
        let seen = Observed { machines: vec![machine], ..Observed::default() };
        let claim = match Holders::of(&host, &seen).claim {
            Claim::None => "none",
            Claim::Held(_) => "held",
            Claim::Releasing(_) => "releasing",
            Claim::Dangling(_) => "dangling",
        };
        let machine = &seen.machines[0];
        let found = (Binding::of(machine, &host), claim, accepts_claim(machine, &host));
        assert_eq!(found, (binding, expected, accepts), "{on_host:?} {on_machine:?}");
    }
}

#[test]
fn a_removed_annotation_ends_a_retirement_but_a_replaced_manifest_does_not() {
    let mark = &annotated(key::PERMANENT_ERROR, "");
    let (cause, record) =
        (&annotated(key::RETIREMENT_CAUSE, "disk"), &annotated(key::RECORD, r#"{"serverID": 1}"#));
    let copy = &json!({"status": {"retirementCause": "fan"}});
    let state = |state| json!({"status": {"provisioningState": state}});

    let table: [(&[&Value], _); _] = [
        (&[], Retirement::Unknown),
        (&[cause], Retirement::Unknown),
        (&[record], Retirement::No),
        (&[&state("available")], Retirement::No),
        (&[mark], Retirement::Yes(NO_CAUSE)),
        (&[mark, cause, copy], Retirement::Yes("disk")),
        (&[copy], Retirement::Dropped("fan")),
        (&[copy, record], Retirement::Lifted),
        (&[&state("retired"), record], Retirement::Lifted),
    ];
    for (patches, expected) in table {
        let host = object("h", json!({"serverID": 1}), patches);
        assert_eq!(Retirement::of(&host), expected, "{patches:?}");
    }
}

#[test]
fn a_host_from_0_1_has_its_time_of_provisioning_in_a_condition() {
    let [early, late] = [60, 120].map(|it| Timestamp::from_second(it).unwrap());
    let condition =
        json!({"type": PROVISION_SUCCEEDED, "status": "True", "lastTransitionTime": early});
    let old = &json!({"status": {"conditions": [condition]}});
    let timer = &json!({"status": {"timers": {"Provisioned": late}}});
    let time =
        |patches: &[&Value]| super::provisioned_at(&object("h", json!({"serverID": 1}), patches));
    assert_eq!([time(&[]), time(&[old]), time(&[old, timer])], [None, Some(early), Some(late)]);
}
