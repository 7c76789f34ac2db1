//! The formats in which Robot may report the host key of a rescue system.

use md5::{Digest, Md5};
use ssh_key::{HashAlg, PublicKey};

use crate::prelude::*;

type Spelling = fn(&PublicKey) -> String;

const USUAL: [Spelling; 12] = [
    sha256,
    |key| format!("{}=\n", sha256(key).replace("SHA256:", "sha256:")),
    |key| sha256(key).replace("SHA256:", "").replace('+', "-").replace('/', "_"),
    |key| format!("256 {} root@rescue (ED25519)", sha256(key)),
    |key| hex::encode(key.fingerprint(HashAlg::Sha256).as_bytes()),
    |key| key.fingerprint(HashAlg::Sha512).to_string(),
    md5,
    |key| format!("MD5:{}", md5(key).to_uppercase()),
    |key| md5(key).replace(':', ""),
    |key| format!("256 {} (ED25519)", md5(key)),
    |key| format!("{} root@rescue", key.to_openssh().unwrap()),
    |key| key.to_openssh().unwrap().replace("ssh-ed25519 ", ""),
];

fn sha256(key: &PublicKey) -> String {
    key.fingerprint(HashAlg::Sha256).to_string()
}

fn md5(key: &PublicKey) -> String {
    let digest = Md5::digest(key.to_bytes().unwrap());
    Vec::from_iter(digest.iter().map(|byte| format!("{byte:02x}"))).join(":")
}

fn spelling(spelling: Spelling) -> World {
    let mut world = World::with_new_host();
    world.server_mut(1).flaws.host_key_spelling = Some(spelling);
    world
}

#[test]
fn each_usual_spelling_matches_the_key_and_no_other() {
    for usual in USUAL {
        let (mut genuine, mut impostor) = (spelling(usual), spelling(usual));
        genuine.run_for(minutes(1));
        genuine.assert_state("h-1", State::Available);

        impostor.server_mut(1).flaws.impostor = true;
        impostor.run_for(minutes(1));
        impostor.host("h-1").assert_not(READY, reason::BOOTING_RESCUE, &[]);
        assert_eq!(impostor.status("h-1").hardware_details, None);
    }
}

#[test]
fn an_unreadable_host_key_is_reported_at_once_and_causes_no_reset() {
    let odd: [Spelling; 3] =
        [|_| "xesef-disof-gytuf".into(), |_| String::new(), |key| sha256(key)[..20].into()];
    for odd in odd {
        let mut world = spelling(odd);
        world.run_for(minutes(1));
        world.host("h-1").assert_not(READY, reason::HOST_KEY_UNREADABLE, &["cannot be read"]);

        world.run_for(minutes(90));
        world.server_mut(1).panic();
        world.run_for(minutes(90));
        assert_eq!(world.server(1).resets.len(), 1);
        assert_eq!(world.warnings("h-1"), [reason::HOST_KEY_UNREADABLE]);
        assert_eq!(world.status("h-1").hardware_details, None);
    }
}

#[test]
fn a_record_without_the_type_of_the_presented_key_costs_no_reset_either() {
    let mut world = World::with_new_host();
    world.server_mut(1).flaws.only_rsa_host_key = true;
    world.run_for(minutes(60));

    world.host("h-1").assert_not(READY, reason::HOST_KEY_UNREADABLE, &["ssh-ed25519"]);
    assert_eq!(world.server(1).resets.len(), 1);
}

#[test]
fn an_unreadable_host_key_does_not_block_a_machines_deletion() {
    let mut world = World::with_available_host();
    world.add_machine("m-1");
    world.settle();
    world.server_mut(1).flaws.host_key_spelling = Some(|_| "?".into());
    world.delete_machine("m-1");
    world.run_for(minutes(60));

    assert_eq!(world.holder("h-1"), None);
    world.host("h-1").assert_not(READY, reason::HOST_KEY_UNREADABLE, &["\"?\""]);
}
