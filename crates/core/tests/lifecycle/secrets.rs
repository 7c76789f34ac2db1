//! Robot logins and SSH keys in users' Secrets: accepted formats, mistakes and rotation.

use crate::prelude::*;
use crate::world::user::key_ref;

const ED25519: &str = include_str!("keys/ed25519");
const ED25519_PUBLIC: &str = include_str!("keys/ed25519.pub");
const RSA_PUBLIC: &str = include_str!("keys/rsa.pub");
const ECDSA_PUBLIC: &str = include_str!("keys/ecdsa.pub");
// The keys' fingerprints, as `ssh-keygen -l -E md5` prints them.
const ED25519_MD5: &str = "56:fe:73:32:37:16:84:f3:62:f9:87:5f:dc:c4:6c:b8";
const OTHER_MD5: &str = "fb:2b:7b:ae:e5:7c:a8:ae:ee:19:25:31:fc:6f:11:bf";
const ECDSA_MD5: &str = "82:75:c6:0f:a4:9e:d7:d9:17:cd:48:76:79:af:ce:16";
const RSA_MD5: &str = "93:90:8c:d6:22:e1:4e:3c:9a:c1:20:89:c7:a0:8a:a2";

/// A host whose next claim boots the rescue system with the key in Secret `rescue-key`.
fn needing_rescue_key() -> World {
    let mut world = World::with_available_host();
    let keys = json!({ "robotRescueSecretRef": key_ref("rescue-key") });
    world.patch::<HetznerCluster>("prod", json!({ "spec": { "sshKeys": keys } }));
    world.delete_secret("h-1-rescue-1");
    world
}

/// The name and the fingerprint under which the user's key was last given to Robot.
fn armed_key(world: &World) -> Option<(&str, &str)> {
    world.journal.effects.iter().rev().find_map(|effect| match effect {
        Effect::Robot(_, RobotCall::ArmRescue(_, keys)) => {
            keys.permanent.as_ref().map(|key| (key.name.as_str(), key.fingerprint.as_str()))
        }
        _ => None,
    })
}

#[test]
fn a_login_works_with_trailing_newlines_and_a_byte_order_mark() {
    for (before, after) in [("", "\n"), ("", "\r\n"), ("\u{feff}", "\n\n")] {
        let mut world = World::with_new_host();
        let [user, password] = [ACCOUNT, PASSWORD].map(|value| format!("{before}{value}{after}"));
        world.set_login("prod", &user, &password);
        world.run_for(minutes(1));

        world.assert_state("h-1", State::Available);
    }
}

#[test]
fn a_faulty_login_is_named_and_its_correction_takes_effect_at_once() {
    let cases: [(fn(&mut World), _); 4] = [
        (|world| world.delete_secret("prod-robot"), reason::SECRET_NOT_FOUND),
        (|world| world.set_login("prod", ACCOUNT, "\n"), reason::SECRET_KEY_MISSING),
        (|world| world.set_login("prod", ACCOUNT, "\u{feff}\r\n"), reason::SECRET_KEY_MISSING),
        (|world| world.set_login("prod", ACCOUNT, "typo"), reason::CREDENTIALS_REJECTED),
    ];
    for (fault, reason) in cases {
        let mut world = World::with_new_host();
        fault(&mut world);
        world.run_for(minutes(10));
        let words = ["\"prod-robot\"", "\"hetzner-robot-password\""];
        world.host("h-1").assert_not(ROBOT_CREDENTIALS_AVAILABLE, reason, &words);
        assert_eq!(world.warnings("h-1"), [reason]);

        world.set_login("prod", ACCOUNT, PASSWORD);
        world.run_for(seconds(0));
        assert_eq!(world.server(1).boots, 1);
        world.settle();
        world.host("h-1").assert_all_well();
    }
}

#[test]
fn a_key_in_any_unencrypted_format_is_known_to_robot_by_its_fingerprint() {
    let keys = [
        (ED25519, ED25519_PUBLIC, ED25519_MD5),
        (
            include_str!("keys/ed25519-other.pkcs8"),
            include_str!("keys/ed25519-other.pub"),
            OTHER_MD5,
        ),
        (include_str!("keys/ecdsa.sec1"), ECDSA_PUBLIC, ECDSA_MD5),
        (include_str!("keys/ecdsa.pkcs8"), ECDSA_PUBLIC, ECDSA_MD5),
        (include_str!("keys/rsa"), RSA_PUBLIC, RSA_MD5),
        (include_str!("keys/rsa.pkcs1"), RSA_PUBLIC, RSA_MD5),
        (include_str!("keys/rsa.pkcs8"), RSA_PUBLIC, RSA_MD5),
    ];
    let savings: [fn(&str) -> String; 4] = [
        |text| text.into(),
        |text| text.trim_end().replace(" test-only", ""),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")),
        |text| format!("\n  {}\n", text.replace('\n', "\n  ")),
    ];
    let world = needing_rescue_key();
    for (private, public, fingerprint) in keys {
        for save in savings {
            let mut world = world.clone();
            world.set_key_secret("rescue-key", &save(private), &save(public));
            world.add_machine("m-1");
            world.run_for(seconds(0));

            assert_eq!(armed_key(&world), Some(("fleet", fingerprint)), "{world}");
        }
    }
}

#[test]
fn the_users_key_stays_in_robot_under_the_name_that_it_had() {
    let mut world = needing_rescue_key();
    let stored = [((ACCOUNT.into(), ED25519_MD5.into()), "ops-2024".into())].into();
    world.robot.keys.clone_from(&stored);
    world.set_key_secret("rescue-key", ED25519, ED25519_PUBLIC);
    world.add_machine("m-1");
    world.settle();
    assert!(world.is_provisioned("m-1"));
    world.delete_machine("m-1");
    world.settle();

    assert_eq!(world.robot.keys, stored);
}

#[test]
fn a_faulty_key_is_named_and_nothing_is_installed() {
    let cases = [
        (include_str!("keys/ed25519.encrypted"), ED25519_PUBLIC, "\"private\"", "passphrase"),
        (include_str!("keys/rsa.pkcs1.encrypted"), RSA_PUBLIC, "\"private\"", "passphrase"),
        (include_str!("keys/rsa.pkcs8.encrypted"), RSA_PUBLIC, "\"private\"", "passphrase"),
        (&ED25519[..200], ED25519_PUBLIC, "\"private\"", "is not an ed25519 or RSA private key"),
        (ED25519_PUBLIC, ED25519, "\"private\"", "is not an ed25519 or RSA private key"),
        (ED25519, RSA_PUBLIC, "\"public\"", "not the public half"),
        (ED25519, ED25519, "\"public\"", "not a public key"),
    ];
    let mut world = World::with_available_host();
    world.add_machine("m-1");
    for (private, public, key, fault) in cases {
        world.set_key_secret("os-key", private, public);
        world.settle();

        let words = ["\"os-key\"", key, fault];
        world.host("h-1").assert_not(SSH_KEYS_AVAILABLE, reason::SECRET_INVALID, &words);
        assert!(world.server(1).installs.is_empty());
    }

    world.set_key_secret("os-key", ED25519, ED25519_PUBLIC);
    world.settle();
    world.host("h-1").assert_all_well();
}

#[test]
fn a_missing_rescue_key_is_reported_early_and_holds_no_inspection_up() {
    let mut world = needing_rescue_key();
    world.request_inspection("h-1");
    world.settle();

    world.host("h-1").assert_not(SSH_KEYS_AVAILABLE, reason::SECRET_NOT_FOUND, &["rescue-key"]);
    assert_eq!(world.server(1).boots, 2);
    world.assert_state("h-1", State::Available);
}

#[test]
fn a_key_that_is_rotated_during_the_install_does_not_fail_the_machine() {
    let mut world = World::with_available_host();
    world.add_machine("m-1");
    world.run_until(|world| world.server(1).installs.len() == 1);
    world.set_os_key(2);
    world.settle();

    assert!(world.is_provisioned("m-1"));
    assert_eq!(world.warnings("h-1"), [reason::FIRST_BOOT_DEGRADED]);
}

#[test]
fn a_login_that_cannot_be_sent_is_named_and_not_tried() {
    let long = "x".repeat(2000);
    for (user, password, key, cause) in [
        ("main:secret", PASSWORD, "hetzner-robot-user", "colon"),
        (ACCOUNT, "two\nlines", "hetzner-robot-password", "line break"),
        (ACCOUNT, &long, "hetzner-robot-password", "1024 bytes"),
    ] {
        let mut world = World::with_new_host();
        world.set_login("prod", user, password);
        world.settle();

        let host = world.host("h-1");
        host.assert_not(ROBOT_CREDENTIALS_AVAILABLE, reason::SECRET_INVALID, &[key, cause]);
        assert_eq!(world.journal.effects, []);
    }
}

#[test]
fn settled_hosts_show_a_wrong_password_and_its_correction_and_stay_ready() {
    let mut world = World::with_running_machine();
    world.add_pool([2]);
    world.settle();
    world.journal.effects.clear();

    world.set_login("prod", ACCOUNT, "typo");
    world.run_for(seconds(0));
    for host in ["h-1", "h-2"].map(|name| world.host(name)) {
        host.assert_not(ROBOT_CREDENTIALS_AVAILABLE, reason::CREDENTIALS_REJECTED, &["prod-robot"]);
        assert!(host.is(READY));
    }

    world.set_login("prod", ACCOUNT, PASSWORD);
    world.run_for(seconds(0));
    ["h-1", "h-2"].iter().for_each(|name| world.host(name).assert_all_well());
    assert_eq!(world.journal.effects, []);
}

#[test]
fn an_outage_of_robot_leaves_settled_hosts_at_rest() {
    let mut world = World::with_running_machine();
    world.faults.refuse(|it| matches!(it, Effect::Robot(..)), Fault::Refused("down".into()));
    world.assert_at_rest();
}

#[test]
fn a_rotated_key_goes_to_the_next_install_and_leaves_a_running_machine_alone() {
    let mut world = World::with_running_machine();
    world.set_key_secret("os-key", ED25519, ED25519_PUBLIC);
    world.add_pool([2]);
    world.add_machine("m-2");
    world.settle();

    assert_eq!(world.server(2).installs[0].request.os_key, ED25519_PUBLIC.parse().unwrap());
    assert_eq!((world.server(1).boots, world.server(1).installs.len()), (2, 1));
    world.host("h-1").assert_all_well();
}

#[test]
fn a_broken_key_shows_during_the_install_without_stopping_it() {
    let mut world = World::with_available_host();
    world.add_machine("m-1");
    world.run_until(|world| world.server(1).installs.len() == 1);
    world.delete_secret("os-key");
    world.run_for(seconds(0));
    world.assert_state("h-1", State::ImageInstalling);
    world.host("h-1").assert_not(SSH_KEYS_AVAILABLE, reason::SECRET_NOT_FOUND, &["os-key"]);

    world.run_until(|world| world.state("h-1") == Some(State::EnsureProvisioned));
}
