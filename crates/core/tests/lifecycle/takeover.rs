//! Taking a fleet over from CAPH, and handing it back.

use ironherd_core::lookup::Indexed;
use ironherd_core::takeover::{cluster_obstacle, forecast, handback};

use crate::prelude::*;
use crate::world::user::key_ref;

/// Server 1 as CAPH has left it in `state`, with machine `m-1` on it unless `state` is `None`.
///
/// ironherd installs the server in CAPH's place, and then everything that it stored is removed.
fn left_by_caph(state: Option<&str>, more: Value) -> World {
    let mut world = World::with_running_machine();
    let mut block = json!({
        "hetznerClusterRef": "prod",
        "errorCount": 0,
        "errorMessage": "",
        "ipv4": "203.0.113.1",
        "ipv6": "2001:db8:0:1::1",
        "provisioningState": state.unwrap_or_default(),
        "sshSpec": { "secretRef": key_ref("os-key") },
        "conditions": [{
            "type": "Ready",
            "status": "True",
            "lastTransitionTime": "2025-01-01T00:00:00Z",
        }],
        "hardwareDetails": {
            "ramGB": 64,
            "cpu": { "arch": "x86_64", "clockGigahertz": "3.6", "flags": ["fpu"], "threads": 16 },
            "nics": [{ "name": "eth0", "mac": "02:00:00:00:00:01", "ip": "203.0.113.1/26" }],
            "storage": [{
                "wwn": OS_WWN,
                "serialNumber": "OS01",
                "sizeBytes": 512_000_000_000_i64,
                "hctl": "",
            }],
        },
    });
    more.as_object().into_iter().flatten().for_each(|(key, value)| block[key] = value.clone());
    let owner = json!({
        "apiVersion": "infrastructure.cluster.x-k8s.io/v1beta1",
        "kind": "HetznerBareMetalMachine",
        "name": "m-1",
        "uid": "1",
    });
    let mut manifest = json!({
        "metadata": { "ownerReferences": Vec::from_iter(state.map(|_| owner)) },
        "spec": { "serverID": 1, "rootDeviceHints": { "wwn": OS_WWN }, "status": block },
    });
    world.force_delete::<Host>("h-1");
    if state.is_none() {
        world.force_delete::<BareMetalMachine>("m-1");
        world.force_delete::<Machine>("m-1");
        world.server_mut(1).name = "m-1".into();
    } else {
        manifest["spec"]["consumerRef"] = json!({ "name": "m-1" });
    }
    if state.is_some_and(|state| state != "provisioned") {
        world.patch::<BareMetalMachine>("m-1", json!({ "spec": { "providerID": null } }));
        world.patch::<Machine>("m-1", json!({ "spec": { "providerID": null } }));
    }
    world.create::<Host>("h-1", manifest);
    world.lose_all_status();
    world.journal = Default::default();
    world.restart_operator();
    world
}

/// Whether the takeover forecast says that `h-1` would be disturbed, such as by a reboot.
fn would_disturb(world: &mut World) -> bool {
    forecast(&world.observe()).iter().find(|it| it.name == "h-1").unwrap().disturbs
}

fn block_for_caph(world: &mut World) -> Value {
    let back = handback(&world.host("h-1"), &world.observe()).unwrap();
    assert_eq!(handback(&back, &world.observe()).as_ref(), Ok(&back));
    assert!(!back.annotations().contains_key(annotation::RECORD));
    assert_eq!(back.owner_references().len(), usize::from(back.spec.consumer_ref.is_some()));
    back.spec.status.unwrap()
}

#[test]
fn a_provisioned_host_is_adopted_with_no_reboot_and_no_ssh_wherever_a_crash_falls() {
    let mut world = left_by_caph(Some("provisioned"), json!({}));
    assert!(!would_disturb(&mut world));
    let (before, provider_id) = (world.host("h-1"), world.machine("m-1").spec.provider_id.clone());
    for mut world in world.at_every_crash() {
        world.settle();

        // The host's labels come from the list of servers, which all hosts share.
        let effects = &world.journal.effects;
        assert!(matches!(effects[..], [Effect::Robot(_, RobotCall::FindServer(1))]), "{effects:?}");
        assert_eq!(world.host("h-1").labels()[label::DATACENTER], "fsn1-dc14");
        world.assert_state("h-1", State::Provisioned);
        world.machine("m-1").assert_all_well();
        assert_eq!(world.machine("m-1").spec.provider_id, provider_id);
        assert_eq!(json!(world.machine("m-1").status)["addresses"][0]["address"], "203.0.113.1");
        assert_eq!(world.host("h-1").spec, before.spec);
        assert_eq!(world.host("h-1").owner_references(), []);
    }
}

#[test]
fn a_host_is_taken_over_in_one_save_with_an_event_only_if_it_is_in_use() {
    for (state, events) in [(Some("provisioned"), 1), (None, 0)] {
        let mut world = left_by_caph(state, json!({}));
        // Only the host's own writes are counted.
        if state.is_some() {
            world.annotate::<BareMetalMachine>("m-1", annotation::PAUSED, Some(""));
        }
        let mut without_host = world.clone();
        without_host.force_delete::<Host>("h-1");
        without_host.settle();
        world.settle();
        let published = world.journal.events.iter().filter(|(_, event)| !event.log_only).count();
        let writes = world.journal.writes - without_host.journal.writes;
        assert_eq!((writes, published), (2, events), "{world}");
    }
}

#[test]
fn a_trimmed_host_is_adopted_like_the_whole_one_and_then_keeps_nothing_of_caph() {
    let more = json!({
        "rebooted": true,
        "errorType": "fatal error",
        "errorMessage": "no disk",
        "sshStatus": { "osKey": { "fingerprint": "0f" }, "rescueKey": {} },
    });
    for state in [Some("provisioned"), Some("ensure-provisioned"), None] {
        let mut whole = left_by_caph(state, more.clone());
        let (mut trimmed, mut host) = (whole.clone(), Host::clone(&whole.host("h-1")));
        host.trim();
        let block = json!(host.spec.status);
        assert!(block["sshSpec"].is_null() && block["hardwareDetails"]["cpu"]["flags"].is_null());
        trimmed.patch::<Host>("h-1", json!({ "spec": { "status": null } }));
        trimmed.patch::<Host>("h-1", json!({ "spec": { "status": block } }));

        let [whole, trimmed] = [&mut whole, &mut trimmed].map(|world| {
            world.settle();
            let mut host = Host::clone(&world.host("h-1"));
            host.trim();
            assert_eq!(host.spec.status, Some(json!({})));
            host.annotations()[annotation::RECORD].clone()
        });
        assert_eq!(whole, trimmed);
    }
}

#[test]
fn an_adopted_host_is_released_like_any_other_and_forgets_caph() {
    let mut world = left_by_caph(Some("provisioned"), json!({}));
    world.settle();
    world.delete_machine("m-1");
    world.settle();

    world.assert_state("h-1", State::Available);
    assert!(world.server(1).kubeadm_reset.is_some());
    assert_eq!(world.host("h-1").spec.status, None);
}

#[test]
fn a_free_host_is_validated_from_its_details_and_can_be_claimed() {
    let mut world = left_by_caph(None, json!({}));
    let boots = world.server(1).boots;
    assert!(!would_disturb(&mut world));
    world.settle();
    world.assert_state("h-1", State::Available);
    assert_eq!(world.server(1).boots, boots);

    world.add_machine("m-2");
    world.settle();
    assert!(world.is_provisioned("m-2"));
}

#[test]
fn a_free_host_without_usable_details_is_inspected_unless_the_flag_forbids() {
    for details in [Value::Null, json!({ "ramGB": "many" })] {
        let mut world = left_by_caph(None, json!({ "hardwareDetails": details }));
        let boots = world.server(1).boots;
        assert!(would_disturb(&mut world));
        world.settings.inspect_only_annotated = true;
        world.settle();

        world.host("h-1").assert_not(READY, reason::WAITING_FOR_ANNOTATION, &[]);
        assert_eq!(world.server(1).boots, boots);
    }
}

#[test]
fn a_permanent_error_stays_retired_until_a_person_ends_it() {
    let error = json!({ "errorType": "permanent error", "errorMessage": "disk on fire" });
    let mut world = left_by_caph(None, error);
    world.settle();
    world.host("h-1").assert_not(READY, reason::RETIRED, &["disk on fire"]);
    assert_eq!(block_for_caph(&mut world)["errorType"], "permanent error");

    let boots = world.server(1).boots;
    world.annotate::<Host>("h-1", annotation::PERMANENT_ERROR, None);
    world.settle();
    world.assert_state("h-1", State::Available);
    assert_eq!(world.server(1).boots, boots + 1);
}

#[test]
fn only_the_states_before_the_first_boot_start_again() {
    for (state, starts_again) in [
        ("", true),
        ("preparing", true),
        ("registering", true),
        ("pre-provisioning", true),
        ("image-installing", true),
        ("provisioning", true),
        ("ensure-provisioned", false),
    ] {
        for details in [json!({}), json!({ "hardwareDetails": null })] {
            let mut world = left_by_caph(Some(state), details);
            let boots = world.server(1).boots;
            world.server_mut(1).installs[0].request.id = "caph".parse().unwrap();
            world.server_mut(1).installs[0].request.hostname = "earlier".parse().unwrap();
            assert_eq!(would_disturb(&mut world), starts_again, "{state}");
            world.settle();

            assert!(world.is_provisioned("m-1"), "{state}:\n{world}");
            assert_eq!(world.server(1).installs.len(), 1 + usize::from(starts_again), "{state}");
            assert_eq!(world.server(1).boots > boots, starts_again, "{state}");
        }
    }
}

#[test]
fn a_failed_install_or_an_unknown_state_is_not_tried_again() {
    for (state, more, why) in [
        ("image-installing", json!({ "errorType": "fatal error" }), reason::INSTALL_FAILED),
        ("levitating", json!({}), reason::UNSUPPORTED),
    ] {
        let mut world = left_by_caph(Some(state), more);
        let boots = world.server(1).boots;
        world.settle();

        world.host("h-1").assert_not(READY, why, &[]);
        assert_eq!(world.server(1).boots, boots);
    }
}

#[test]
fn a_reboot_that_caph_has_sent_is_not_sent_again() {
    for was_sent in [true, false] {
        let mut world = left_by_caph(Some("provisioned"), json!({ "rebooted": was_sent }));
        world.annotate::<Host>("h-1", annotation::REBOOT, Some(""));
        world.restart_operator();
        let boots = world.server(1).boots;
        assert_eq!(would_disturb(&mut world), !was_sent);
        world.settle();

        assert_eq!(world.server(1).boots - boots, u64::from(!was_sent));
    }
}

#[test]
fn a_handback_gives_caph_no_cause_to_install() {
    let damages: [fn(&mut World); 3] =
        [|_| {}, World::lose_all_status, |world| world.replace_host("h-1", false)];
    for damage in damages {
        let mut world = World::with_running_machine();
        damage(&mut world);
        world.restart_operator();

        let block = block_for_caph(&mut world);
        assert_eq!(block["provisioningState"], "provisioned");
        assert_eq!(block["installImage"], json!(world.machine("m-1").spec.install_image));
        assert_eq!(block["sshSpec"]["secretRef"]["name"], "os-key");
        assert_eq!(block["userData"], json!({ "namespace": "default", "name": "bootstrap" }));
        assert_eq!(
            (&block["hetznerClusterRef"], &block["ipv4"]),
            (&json!("prod"), &json!("203.0.113.1"))
        );
        assert_eq!(block["hardwareDetails"]["storage"][0]["wwn"], OS_WWN);
    }
    let free = block_for_caph(&mut World::with_available_host());
    assert_eq!((&free["provisioningState"], &free["installImage"]), (&Value::Null, &Value::Null));
}

#[test]
fn a_claimed_host_whose_machine_is_missing_is_not_handed_back() {
    let mut world = World::with_running_machine();
    world.force_delete::<BareMetalMachine>("m-1");
    world.restart_operator();

    let obstacle = handback(&world.host("h-1"), &world.observe()).unwrap_err();
    assert!(obstacle.to_string().contains("m-1"), "{obstacle}");
}

#[test]
fn a_replaced_running_host_is_healed_before_anything_can_take_it() {
    for (is_forced, seed) in
        [false, true].into_iter().flat_map(|forced| (0..8).map(move |seed| (forced, seed)))
    {
        let mut world = World::seeded(seed);
        world.add_cluster("prod", ACCOUNT);
        world.add_pool([1]);
        world.add_machine("m-1");
        world.settle();
        world.add_machine("m-2");
        world.api.max_lag = seconds(3);
        let boots = world.server(1).boots;
        world.replace_host("h-1", is_forced);
        world.settle();

        world.assert_state("h-1", State::Provisioned);
        assert_eq!((world.holder("h-1").as_deref(), world.server(1).boots), (Some("m-1"), boots));
    }
}

#[test]
fn a_replace_does_not_bring_a_retired_host_back_but_a_person_does() {
    for is_forced in [false, true] {
        let mut world = World::with_available_host();
        world.annotate::<Host>("h-1", annotation::PERMANENT_ERROR, Some(""));
        world.annotate::<Host>("h-1", annotation::RETIREMENT_CAUSE, Some("its fan is loud"));
        world.settle();
        world.add_machine("m-1");
        let boots = world.server(1).boots;
        world.replace_host("h-1", is_forced);
        for mut world in world.at_every_crash() {
            world.settle();
            world.host("h-1").assert_not(READY, reason::RETIRED, &["its fan is loud"]);
            assert_eq!(world.server(1).boots, boots);

            world.annotate::<Host>("h-1", annotation::PERMANENT_ERROR, None);
            world.settle();
            world.replace_host("h-1", true);
            world.settle();
            assert!(world.is_provisioned("m-1") && !world.is_retired("h-1"));
        }
    }
}

#[test]
fn a_cluster_whose_network_caph_cannot_keep_is_not_handed_back() {
    let obstacle = |spec| {
        let cluster = World::with_new_cloud_cluster(spec).cloud_cluster();
        cluster_obstacle(&cluster).map(|it| it.to_string())
    };
    let vswitch = json!({ "vSwitch": { "id": 4321, "cidrBlock": "10.0.1.0/24" } });
    assert!(obstacle(vswitch).unwrap().contains("vSwitch"));
    let existing = json!({ "hcloudNetwork": { "enabled": true, "id": 7 } });
    assert!(obstacle(existing).unwrap().contains("existing network"));
    assert_eq!(obstacle(json!({ "hcloudNetwork": { "enabled": true } })), None);
    assert_eq!(obstacle(json!({ "hcloudNetwork": { "enabled": false, "id": 7 } })), None);
}

#[test]
fn a_running_host_that_caph_would_release_is_not_handed_back() {
    let (mut deleted, mut retired) = (World::with_running_machine(), World::with_running_machine());
    deleted.delete::<Host>("h-1");
    retired.annotate::<Host>("h-1", annotation::PERMANENT_ERROR, Some(""));
    for (mut world, why) in [(deleted, "being deleted"), (retired, "retired")] {
        world.settle();
        let obstacle = handback(&world.host("h-1"), &world.observe()).unwrap_err();
        assert!(obstacle.to_string().contains(why), "{obstacle}");
    }
}

#[test]
fn a_host_without_details_is_handed_back_with_its_machines_addresses() {
    let mut world = World::with_running_machine();
    world.replace_host("h-1", true);
    world.settle();
    let nics = &block_for_caph(&mut world)["hardwareDetails"]["nics"];
    assert_eq!(*nics, json!([{ "ip": "203.0.113.1" }]));
}
