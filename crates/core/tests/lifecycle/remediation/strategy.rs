//! Validation of remediation strategies, and what a remediation does with an invalid one.

use ironherd_core::remediation::validate;

use super::*;

#[test]
fn a_refusal_names_the_field() {
    let (by_cause, list) = ("RetireIfUnhealthyCondition", Some("retireConditions"));
    for (fields, field) in [
        (json!({}), None),
        (json!({ "onExhaustion": "Reuse", "retireConditions": [] }), None),
        (json!({ "onExhaustion": "Retire" }), None),
        (json!({ "onExhaustion": by_cause, "retireConditions": ["A"] }), None),
        (json!({ "onExhaustion": by_cause }), list),
        (json!({ "onExhaustion": by_cause, "retireConditions": [] }), list),
        (json!({ "onExhaustion": "Reuse", "retireConditions": ["A"] }), list),
        (json!({ "onExhaustion": "Retire", "retireConditions": ["A"] }), list),
        (json!({ "retireConditions": ["A"] }), list),
        (json!({ "timeout": "1h2m3.5s", "cooldown": "0" }), None),
        (json!({ "timeout": "300" }), Some("timeout")),
        (json!({ "timeout": "" }), Some("timeout")),
        (json!({ "timeout": "-5m" }), Some("timeout")),
        (json!({ "cooldown": "1d" }), Some("cooldown")),
        (json!({ "cooldown": "99999999999999999999999h" }), Some("cooldown")),
    ] {
        let strategy = serde_json::from_value(reboot_up_to(1, fields.clone())).unwrap();
        assert_eq!(validate(&strategy).err().map(|error| error.field), field, "{fields}");
    }
}

#[test]
fn a_request_with_a_wrong_strategy_warns_once_and_does_nothing() {
    for (fields, reason) in [
        (json!({ "type": "Reinstall" }), reason::UNSUPPORTED),
        (json!({ "retireConditions": ["DisksFailure"] }), reason::INVALID_SPEC),
    ] {
        let mut world = with_node_fault(reboot_up_to(1, fields), BAD_DISKS, FixedBy::Nothing);
        world.run_past_remediation();
        assert_eq!(world.warnings("m-1"), [reason]);
        assert!(!is_rebooted(&world) && world.exists::<Machine>("m-1"));
    }
}

#[test]
fn a_request_with_no_strategy_replaces_the_machine() {
    assert_ends(
        &mut with_node_fault(Value::Null, BAD_DISKS, FixedBy::Nothing),
        &[],
        RemediationResult::Reused,
    );
}
