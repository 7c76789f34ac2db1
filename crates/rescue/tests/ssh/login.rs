use ironherd_api::Redacted;
use ironherd_api::remote::RemoteError;
use ironherd_rescue::{Remote, Ssh};
use ironherd_sim::hetzner::ServerSpec;
use tokio::net::TcpSocket;

use crate::bench::{Bench, Key};

#[tokio::test]
async fn a_greeting_reports_the_presented_host_key_whatever_robot_has_recorded() {
    let sound = || ServerSpec::new(1);
    for spec in [sound(), sound().wrong_host_keys(), sound().without_host_keys()] {
        let bench = Bench::new(spec).await;
        let greeting = Ssh::new().greet(&bench.login).await.unwrap();
        let server = bench.hetzner.server(1);
        assert_eq!(Some(greeting.host_key.to_string()), server.host_key);
        assert_eq!(Some(greeting.boot_id.to_string()), server.boot_id);
        assert!(greeting.in_rescue);
    }
}

#[tokio::test]
async fn a_server_with_another_host_key_gets_no_login() {
    let bench = Bench::new(ServerSpec::new(1)).await;
    let mut rescue = bench.rescue().await;
    for other in [Key::ed25519(), Key::generate(&["-t", "ecdsa"])] {
        rescue.system.host_key = other.public;
        assert_eq!(Ssh::new().reboot(&rescue).await, Err(RemoteError::HostKeyChanged));
    }
    assert_eq!(bench.hetzner.server(1).ssh_logins, 1);
}

#[tokio::test]
async fn a_refused_key_is_distinguished_from_an_unreadable_one() {
    let bench = Bench::new(ServerSpec::new(1)).await;
    let mut login = Key::ed25519().login(bench.login.address);
    assert_eq!(Ssh::new().greet(&login).await, Err(RemoteError::Denied));
    login.private_key = Redacted::new("hunter2".into());
    let unreadable = RemoteError::Local("ssh cannot read the private key".into());
    assert_eq!(Ssh::new().greet(&login).await, Err(unreadable));
}

#[tokio::test]
async fn a_key_logs_in_however_it_was_saved() {
    for mut key in [Key::ed25519(), Key::generate(&["-t", "rsa", "-b", "2048", "-m", "PEM"])] {
        key.private = format!("\n{}", key.private.trim().replace('\n', "\r\n  "));
        let bench = Bench::with_key(ServerSpec::new(1), &key).await;
        assert!(Ssh::new().greet(&bench.login).await.unwrap().in_rescue);
    }
}

#[tokio::test]
async fn a_server_that_hangs_up_or_refuses_is_unreachable() {
    let bench = Bench::new(ServerSpec::new(1)).await;
    bench.hetzner.power_off(1);
    assert_eq!(Ssh::new().greet(&bench.login).await, Err(RemoteError::Unreachable));

    let not_listening = TcpSocket::new_v4().unwrap();
    not_listening.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let login = Key::ed25519().login(not_listening.local_addr().unwrap());
    assert_eq!(Ssh::new().greet(&login).await, Err(RemoteError::Unreachable));
}

#[tokio::test]
async fn a_connection_is_reused_only_for_the_same_host_key_and_boot() {
    let bench = Bench::new(ServerSpec::new(1)).await;
    let (ssh, rescue) = (Ssh::new(), bench.rescue().await);
    let logins = || bench.hetzner.server(1).ssh_logins;
    let before = logins();
    for _ in 0..3 {
        ssh.inspect(&rescue).await.unwrap();
    }
    assert_eq!(logins(), before + 1);

    let mut stranger = rescue.clone();
    stranger.system.host_key = Key::ed25519().public;
    assert_eq!(ssh.inspect(&stranger).await, Err(RemoteError::HostKeyChanged));

    ssh.inspect(&rescue).await.unwrap();
    bench.hetzner.reboot(1);
    bench.hetzner.advance(crate::bench::STEP);
    assert_eq!(ssh.inspect(&rescue).await, Err(RemoteError::HostKeyChanged));
}
