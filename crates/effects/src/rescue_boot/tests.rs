use hetzner_robot::boot::MockRescueApi;
use hetzner_robot::key::MockKeyApi;
use mockall::predicate::eq;

use super::*;

const SERVER: ServerNumber = ServerNumber(7);
const OURS: Fingerprint = Fingerprint([1; 16]);
const OTHER: Fingerprint = Fingerprint([2; 16]);

fn key(name: &str) -> RobotKey {
    RobotKey::new(name.into(), OURS.to_string(), "ssh-ed25519 AAAAC3Nz".parse().unwrap())
}

fn conflict(code: ErrorCode) -> Error {
    Error::Conflict(ApiError::new(409, code))
}

#[tokio::test]
async fn a_key_that_is_stored_under_another_name_is_reused() {
    let stored = [Key::new(OURS, "ops-2024")];
    assert_eq!(store(&MockKeyApi::new(), &stored, &key("fleet-rescue")).await.unwrap(), OURS);
}

#[tokio::test]
async fn another_key_of_the_same_name_is_neither_used_nor_touched() {
    let mut api = MockKeyApi::new();
    api.expect_create_key()
        .withf(|name, _| name.starts_with("fleet-rescue-"))
        .once()
        .returning(|name, _| Ok(Key::new(OURS, name)));
    let stored = [Key::new(OTHER, "fleet-rescue")];
    assert_eq!(store(&api, &stored, &key("fleet-rescue")).await.unwrap(), OURS);
}

#[tokio::test]
async fn a_duplicate_counts_only_if_a_new_list_shows_the_key() {
    for (listed, succeeds) in [(OURS, true), (OTHER, false)] {
        let mut api = MockKeyApi::new();
        api.expect_create_key().once().returning(|_, _| Err(conflict(ErrorCode::KeyAlreadyExists)));
        api.expect_list_keys().once().returning(move || Ok(vec![Key::new(listed, "any")]));
        assert_eq!(store(&api, &[], &key("fleet-rescue")).await.is_ok(), succeeds);
    }
}

#[tokio::test]
async fn arming_sweeps_this_servers_leftovers_and_replaces_an_activation() {
    let (mut keys, mut rescue) = (MockKeyApi::new(), MockRescueApi::new());
    let of_another_server = Key::new(Fingerprint([3; 16]), "tmp-70-old");
    let stored = vec![Key::new(OURS, "tmp-7-new"), Key::new(OTHER, "tmp-7-old"), of_another_server];
    keys.expect_list_keys().once().return_once(|| Ok(stored));
    keys.expect_delete_key().with(eq(OTHER)).once().returning(|_| Ok(()));
    rescue
        .expect_activate_rescue()
        .once()
        .returning(|_, _| Err(conflict(ErrorCode::BootAlreadyEnabled)));
    rescue.expect_deactivate_rescue().once().returning(|server| Ok(Rescue::new(server)));
    rescue
        .expect_activate_rescue()
        .withf(|_, request| request.authorized_keys == [OURS])
        .once()
        .returning(|server, _| Ok(Rescue::new(server)));

    let wanted = RescueKeys::new(key("tmp-7-new"), "tmp-7-".into(), None);
    arm(&keys, &rescue, SERVER, &wanted).await.unwrap();
}

#[tokio::test]
async fn a_standing_activation_is_replaced_however_robot_tells_of_it() {
    let armed_with = |fingerprint| {
        let mut armed = Rescue::new(SERVER);
        armed.authorized_keys = vec![Key::new(fingerprint, "any")];
        Ok(armed)
    };
    for (first_reply, replacements) in
        [(Err(conflict(ErrorCode::Conflict)), 1), (armed_with(OTHER), 1), (armed_with(OURS), 0)]
    {
        let (mut keys, mut rescue) = (MockKeyApi::new(), MockRescueApi::new());
        keys.expect_list_keys().returning(|| Ok(vec![Key::new(OURS, "tmp-7-new")]));
        rescue.expect_activate_rescue().once().return_once(|_, _| first_reply);
        rescue.expect_deactivate_rescue().times(replacements).returning(|it| Ok(Rescue::new(it)));
        rescue.expect_activate_rescue().times(replacements).returning(move |_, _| armed_with(OURS));

        let wanted = RescueKeys::new(key("tmp-7-new"), "tmp-7-".into(), None);
        arm(&keys, &rescue, SERVER, &wanted).await.unwrap();
    }
}

#[tokio::test]
async fn withdrawing_disarms_only_an_activation_with_that_key() {
    for (armed_with, deactivations) in [(OURS, 1), (OTHER, 0)] {
        let (mut keys, mut rescue) = (MockKeyApi::new(), MockRescueApi::new());
        let mut armed = Rescue::new(SERVER);
        (armed.active, armed.authorized_keys) = (true, vec![Key::new(armed_with, "any")]);
        rescue.expect_get_rescue().once().return_once(|_| Ok(armed));
        rescue.expect_deactivate_rescue().times(deactivations).returning(|it| Ok(Rescue::new(it)));
        let gone_already = Error::NotFound(ApiError::new(404, ErrorCode::NotFound));
        keys.expect_delete_key().with(eq(OURS)).once().return_once(|_| Err(gone_already));

        withdraw(&keys, &rescue, &OURS.to_string(), Some(SERVER)).await.unwrap();
    }
}
