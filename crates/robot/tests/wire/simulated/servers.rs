//! Servers, what they boot, and their contracts.

use hetzner_robot::boot::{
    BootApi, LinuxApi, LinuxRequest, RescueApi, RescueOs, RescueRequest, VncApi, VncRequest,
};
use hetzner_robot::cancellation::{CancellationDate, CancellationRequest, ServerCancellationApi};
use hetzner_robot::reset::{ResetApi, ResetType};
use hetzner_robot::{key::KeyApi, server::ServerApi, wol::WolApi};

use super::*;

const KEY: &str =
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB";

#[tokio::test]
async fn a_server_is_renamed_and_booted_into_rescue() {
    let scene = Scene::start().await;
    let client = scene.client();
    client.rename_server(SERVER, "one").await.unwrap();
    let server = client.get_server(SERVER).await.unwrap().server;
    assert_eq!((&*server.name, server.ipv4), ("one", Some(scene.address)));
    assert_eq!(client.list_servers().await.unwrap(), [server]);

    let key = client.create_key("k", KEY).await.unwrap().fingerprint;
    assert_eq!(code(client.create_key("again", KEY).await), ErrorCode::KeyAlreadyExists);
    client.rename_key(key, "l").await.unwrap();
    assert_eq!(client.get_key(key).await.unwrap().name, "l");
    let request = RescueRequest::new(RescueOs::Linux).authorize(key);
    assert!(client.activate_rescue(SERVER, &request).await.unwrap().active);
    assert!(client.list_reset_options().await.unwrap()[0].types.contains(&ResetType::Hardware));
    client.send_reset(SERVER, ResetType::Hardware).await.unwrap();
    scene.advance(Duration::from_mins(2));
    let booted = client.last_rescue(SERVER).await.unwrap();
    assert!(booted.boot_time.is_some() && !booted.host_keys.is_empty());
    client.delete_key(key).await.unwrap();
    assert_eq!(client.list_keys().await.unwrap(), []);
}

#[tokio::test]
async fn one_installer_is_armed_at_a_time() {
    let scene = Scene::start().await;
    let client = scene.client();
    let key = client.create_key("k", KEY).await.unwrap().fingerprint;
    let (linux, vnc) =
        (client.get_linux(SERVER).await.unwrap(), client.get_vnc(SERVER).await.unwrap());
    let linux = LinuxRequest::new(&linux.distribution_choices[0], &linux.language_choices[0])
        .authorize(key);
    let vnc = VncRequest::new(&vnc.distribution_choices[0], &vnc.language_choices[0]);

    let armed = client.activate_linux(SERVER, &linux).await.unwrap();
    assert!(armed.password.is_some() && armed.authorized_keys[0].fingerprint == key);
    assert_eq!(code(client.activate_vnc(SERVER, &vnc).await), ErrorCode::BootBlocked);
    let boot = client.get_boot(SERVER).await.unwrap();
    assert!(
        boot.linux.unwrap().active && !boot.vnc.unwrap().active && !boot.rescue.unwrap().active
    );
    assert!(!client.deactivate_linux(SERVER).await.unwrap().active);
    assert_eq!(client.last_linux(SERVER).await.unwrap().distribution, Some(linux.distribution));
    assert_eq!(client.activate_vnc(SERVER, &vnc).await.unwrap().language, Some(vnc.language));
    assert!(!client.deactivate_vnc(SERVER).await.unwrap().active);
}

#[tokio::test]
async fn a_failed_wake_up_keeps_robots_code() {
    let scene = Scene::start().await;
    let client = scene.client();
    assert_eq!(client.get_wol(SERVER).await.unwrap(), client.send_wol(SERVER).await.unwrap());
    scene.hetzner.fail_next_with("POST", "/wol", 500, "WOL_FAILED");
    let Err(Error::OutcomeUnknown(cause)) = client.send_wol(SERVER).await else {
        panic!("the outcome is known")
    };
    assert_eq!(cause.api_error().unwrap().code, ErrorCode::WolFailed);
}

#[tokio::test]
async fn a_cancellation_is_withdrawn_unless_it_was_immediate() {
    let scene = Scene::start().await;
    scene.hetzner.offer_reservation(321);
    let client = scene.client();
    let offer = client.get_server_cancellation(SERVER).await.unwrap();
    assert!(offer.reservation_possible && !offer.cancelled);
    let day = offer.earliest_date.unwrap().tomorrow().unwrap();
    let mut request = CancellationRequest::new(CancellationDate::On(day));
    (request.reason, request.reserve_location) = (Some(offer.reason_choices[0].clone()), true);
    let done = client.cancel_server(SERVER, &request).await.unwrap();
    assert_eq!((done.date, &done.reason, done.reserved), (Some(day), &request.reason, true));
    assert_eq!(code(client.cancel_server(SERVER, &request).await), ErrorCode::Conflict);
    client.withdraw_server_cancellation(SERVER).await.unwrap();

    let now = CancellationRequest::new(CancellationDate::Immediately);
    assert!(client.cancel_server(SERVER, &now).await.unwrap().cancelled);
    assert_eq!(client.list_servers().await.unwrap(), []);
}
