use std::net::SocketAddr;
use std::process::Command;
use std::time::Duration;

use ironherd_api::Redacted;
use ironherd_api::remote::{Login, Pinned, PublicKey, RescueSystem};
use ironherd_rescue::{Remote, Ssh};
use ironherd_sim::hetzner::{ServerSpec, Simulator, Timing};

const USER: &str = "#ws+test";
const PASSWORD: &str = "secret";

/// The duration of a simulated step, so long that only advancing the test's clock ends one.
pub(crate) const STEP: Duration = Duration::from_mins(15);

pub(crate) struct Key {
    pub(crate) private: String,
    pub(crate) public: PublicKey,
}

impl Key {
    pub(crate) fn ed25519() -> Self {
        Self::generate(&["-t", "ed25519"])
    }

    pub(crate) fn generate(options: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut keygen = Command::new("ssh-keygen");
        keygen.args(["-q", "-N", "", "-f", "key"]).args(options).current_dir(&folder);
        assert!(keygen.status().unwrap().success());
        let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
        Self { private: read("key"), public: read("key.pub").parse().unwrap() }
    }

    pub(crate) fn login(&self, address: SocketAddr) -> Login {
        Login::new(address, Redacted::new(self.private.clone()))
    }
}

/// A simulator with server 1 booted into the rescue system.
pub(crate) struct Bench {
    pub(crate) hetzner: Simulator,
    pub(crate) login: Login,
}

impl Bench {
    pub(crate) async fn new(spec: ServerSpec) -> Self {
        Self::with_key(spec, &Key::ed25519()).await
    }

    pub(crate) async fn with_key(spec: ServerSpec, key: &Key) -> Self {
        let timing = Timing { reboot: STEP, install: STEP, cloud_init: STEP };
        let hetzner = Simulator::start(timing).await.unwrap();
        hetzner.add_account(USER, PASSWORD);
        let address = hetzner.add_server(USER, spec).unwrap();
        let fingerprint = hetzner.add_key(USER, "rescue", key.public.as_str()).unwrap();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let arm = (client.post(hetzner.robot_url() + "/boot/1/rescue"))
            .basic_auth(USER, Some(PASSWORD))
            .header("content-type", "application/x-www-form-urlencoded")
            .body(format!("os=linux&authorized_key[]={fingerprint}"));
        arm.send().await.unwrap().error_for_status().unwrap();
        hetzner.reboot(1);
        hetzner.advance(STEP);
        Self { login: key.login((address, hetzner.ssh_port()).into()), hetzner }
    }

    pub(crate) async fn rescue(&self) -> RescueSystem {
        let greeting = Ssh::new().greet(&self.login).await.unwrap();
        RescueSystem::new(Pinned::new(self.login.clone(), greeting.host_key), greeting.boot_id)
    }
}
