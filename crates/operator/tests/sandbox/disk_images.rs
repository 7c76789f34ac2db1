//! Whole-disk images of a system that allows no login.

use anyhow::Result;
use ironherd_api::names::annotation::REBOOT;
use ironherd_sim::hetzner::{ResetType, Running};
use ironherd_sim::sandbox::{Kind, Snapshot, free_address};
use serde_json::json;
use tokio::net::TcpListener;

use crate::fleet::{Fleet, host};
use crate::scene::{self, CLUSTER, MACHINE};

#[tokio::test]
async fn a_system_without_ssh_is_provisioned_rebooted_and_released() -> Result<()> {
    let mut fleet = Fleet::with_hosts(scene::builder(), 1).await?;
    let (port, digest) = (free_address()?.port(), "0".repeat(64));
    let url = "https://example.com/os.raw.xz";
    let spec = json!({"spec": {
        "installImage": {
            "image": {"format": "raw", "path": null, "url": url, "checksum": digest},
            "partitions": null,
        },
        "sshSpec": {"noSSHAfterInstallImage": true, "portAfterInstallImage": port},
    }});
    fleet.sandbox.create_machine(MACHINE, CLUSTER).with(spec).await?;

    let knocks = || fleet.sandbox.operator().log().matches(r#""effect":"Knock""#).count();
    let has_booted = |_: &Snapshot| fleet.sandbox.hetzner().server(1).bootstrapped;
    fleet.sandbox.wait_until("the system has booted", has_booted).await?;
    let enough = knocks() + 2;
    let seen = fleet.sandbox.wait_until("the port is tried again", |_| knocks() >= enough).await?;
    assert_eq!(seen.get(Kind::Host, &host(1)).state(), "ensure-provisioned");
    let installed = fleet.sandbox.hetzner().server(1);
    assert_eq!(installed.installs[0].disk_image, Some(digest));

    let _open_port = TcpListener::bind((installed.address, port)).await?;
    fleet.await_ready(1).await?;

    let sandbox = &fleet.sandbox;
    sandbox.annotate(Kind::Host, &host(1), REBOOT, Some("")).await?;
    let is_back = |seen: &Snapshot| {
        let server = sandbox.hetzner().server(1);
        seen.get(Kind::Host, &host(1)).annotation(REBOOT).is_none()
            && server.running == Running::Installed
            && server.boot_id != installed.boot_id
    };
    sandbox.wait_until("the server has rebooted", is_back).await?;
    assert_eq!(fleet.restarts(MACHINE), (0, vec![ResetType::Sw]));
    assert_eq!(sandbox.hetzner().server(1).ssh_logins, installed.ssh_logins);

    sandbox.delete(Kind::Machine, MACHINE).await?;
    sandbox.wait_for_state(&host(1), "available").await?;
    let released = sandbox.hetzner().server(1);
    assert_eq!((released.running, released.kubeadm_resets), (Running::Rescue, 0));
    assert_eq!(fleet.restarts(MACHINE), (0, vec![ResetType::Sw; 2]));
    Ok(())
}
