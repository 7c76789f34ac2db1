use ironherd_api::Redacted;
use ironherd_api::hardware::{DiskHealth, Firmware};
use ironherd_api::remote::{
    CloudInit, FirstBoot, InstallProgress, InstallRequest, InstallStep, Installer, Layout,
    NodeReset, Partition, Pinned, RemoteError, RescueSystem, TargetDisk, Word,
};
use ironherd_rescue::{Remote, Ssh};
use ironherd_sim::hetzner::{self as sim, Disk, ServerSpec};

use crate::bench::{Bench, Key, STEP};

const IMAGE: &str = "/root/.oldroot/nfs/images/Ubuntu-2404-noble-amd64-base.tar.zst";

fn word(text: &str) -> Word {
    text.parse().unwrap()
}

/// An install on the second disk. Its bootstrap data is larger than a pipe holds.
async fn request(rescue: &RescueSystem, os_key: &Key) -> InstallRequest {
    let disk = Ssh::new().inspect(rescue).await.unwrap().storage.remove(1);
    InstallRequest::new(
        word("1e5"),
        word("bm-a"),
        vec![TargetDisk::new(word(&disk.name), disk.wwn, disk.serial_number)],
        Installer::Installimage(Layout::new(
            word(IMAGE),
            vec![Partition::new(word("/"), word("ext4"), word("all"))],
        )),
        os_key.public.clone(),
        Redacted::new(b"hunter2\xff\0".repeat(100_000)),
    )
}

#[tokio::test]
async fn an_inspection_shows_the_disks_as_they_are_at_that_moment() {
    let failing = Disk::nvme(1, 1).health(sim::DiskHealth::Failing);
    let unreadable = Disk::sata(1, 2).health(sim::DiskHealth::Unreadable);
    let [nvme, sata] =
        [Disk::nvme(1, 3), Disk::sata(1, 4)].map(|it| it.health(sim::DiskHealth::Worn));
    let disks = [Disk::nvme(1, 0), failing, unreadable, nvme, sata];
    let bench = Bench::new(ServerSpec::new(1).disks(disks.clone()).uefi().blank_wwns_for(1)).await;
    let rescue = bench.rescue().await;

    let early = Ssh::new().inspect(&rescue).await.unwrap();
    assert_eq!(early.storage.iter().map(|disk| &disk.wwn).collect::<Vec<_>>(), [""; 5]);

    let hardware = Ssh::new().inspect(&rescue).await.unwrap();
    let healths = [
        DiskHealth::Passed,
        DiskHealth::Failed,
        DiskHealth::Unknown,
        DiskHealth::Worn,
        DiskHealth::Worn,
    ];
    for (disk, health) in disks.iter().zip(healths) {
        let seen = hardware.storage.iter().find(|seen| seen.serial_number == disk.serial).unwrap();
        assert_eq!((Some(&seen.wwn), seen.health), (disk.wwn.as_ref(), health));
    }
    assert_eq!(hardware.firmware, Firmware::Uefi);
    assert_eq!(hardware.nics[0].ip, bench.hetzner.server(1).nic_address.to_string());
}

#[tokio::test]
async fn nothing_is_done_in_another_boot() {
    let (bench, ssh) = (Bench::new(ServerSpec::new(1)).await, Ssh::new());
    let mut rescue = bench.rescue().await;
    let request = request(&rescue, &Key::ed25519()).await;
    rescue.boot_id = word("an-earlier-boot");

    assert_eq!(ssh.inspect(&rescue).await, Err(RemoteError::OtherBoot));
    assert_eq!(ssh.start_install(&rescue, &request).await, Err(RemoteError::OtherBoot));
    assert_eq!(ssh.install_progress(&rescue, &request.id).await, Err(RemoteError::OtherBoot));
    assert_eq!(ssh.reboot(&rescue).await, Err(RemoteError::OtherBoot));
    let server = bench.hetzner.server(1);
    assert_eq!((server.installs.len(), server.ssh_reboots), (0, 0));
}

#[tokio::test]
async fn an_install_leads_to_a_first_boot_and_a_node_that_can_be_reset() {
    let bench = Bench::new(ServerSpec::new(1)).await;
    let ssh = Ssh::new().with_pre_provision_command(b"\x7fELF hunter2".into());
    let (rescue, os_key, person) = (bench.rescue().await, Key::ed25519(), Key::ed25519());
    let mut request = request(&rescue, &os_key).await;
    request.post_install_script = Some(Redacted::new("echo 'hunter2' $(id)".into()));
    request.rescue_key = Some(person.public.clone());
    let progress = async || ssh.install_progress(&rescue, &request.id).await.unwrap();

    assert_eq!(progress().await, InstallProgress::NotStarted);
    ssh.start_install(&rescue, &request).await.unwrap();
    ssh.start_install(&rescue, &request).await.unwrap();
    assert_eq!(progress().await, InstallProgress::Running(InstallStep::Installing));
    assert!(ssh.greet(&person.login(bench.login.address)).await.unwrap().in_rescue);
    bench.hetzner.advance(STEP);
    let InstallProgress::Finished(Some(host_key)) = progress().await else {
        panic!("not finished")
    };
    ssh.reboot(&rescue).await.unwrap();

    let system = Pinned::new(os_key.login(bench.login.address), host_key);
    assert_eq!(ssh.first_boot(&system).await, Err(RemoteError::Unreachable));
    for (cloud_init, bootstrapped) in [(CloudInit::Running, false), (CloudInit::Done, true)] {
        bench.hetzner.advance(STEP);
        let expected = FirstBoot::new(Some(request.id.clone()), cloud_init, bootstrapped);
        assert_eq!(ssh.first_boot(&system).await, Ok(expected));
    }
    assert!(!ssh.greet(&system.login).await.unwrap().in_rescue);
    assert_eq!(ssh.reboot(&rescue).await, Err(RemoteError::HostKeyChanged));
    assert_eq!(ssh.reset_node(&system).await, Ok(NodeReset::Running));
    bench.hetzner.advance(STEP);
    assert_eq!(ssh.reset_node(&system).await, Ok(NodeReset::Ended));

    let server = bench.hetzner.server(1);
    assert_eq!((server.installs.len(), server.ssh_reboots, server.kubeadm_resets), (1, 1, 1));
    let install = &server.installs[0];
    assert_eq!(install.disks_written, [server.disks[1].serial.as_str()]);
    assert!(install.user_data == *request.bootstrap_data.expose());
    assert_eq!(install.meta_data, "instance-id: \"1e5\"\nlocal-hostname: \"bm-a\"\n");
    assert_eq!(install.post_install.as_deref(), Some("#!/bin/bash\necho 'hunter2' $(id)"));
    assert_eq!(install.pre_provision.as_deref(), Some(b"\x7fELF hunter2".as_slice()));
    assert!(server.commands.iter().all(|command| !command.line.contains("hunter2")));
}

#[tokio::test]
async fn a_disk_that_was_swapped_since_the_inspection_is_not_written() {
    let (bench, ssh) = (Bench::new(ServerSpec::new(1)).await, Ssh::new());
    let rescue = bench.rescue().await;
    let request = request(&rescue, &Key::ed25519()).await;
    bench.hetzner.swap_disk(1, 1, Disk::nvme(1, 9));

    ssh.start_install(&rescue, &request).await.unwrap();
    let failure = InstallProgress::Failed(
        InstallStep::Preparing,
        "ERROR: nvme1n1 is not the expected disk".into(),
    );
    assert_eq!(ssh.install_progress(&rescue, &request.id).await, Ok(failure));
    assert!(bench.hetzner.server(1).installs[0].disks_written.is_empty());
}

#[tokio::test]
async fn a_failed_install_quotes_the_installer_and_is_the_last_of_its_boot() {
    let spec = ServerSpec::new(1).install_fails("[10:00:00] :   ERROR: The disk is too small");
    let (bench, ssh) = (Bench::new(spec).await, Ssh::new());
    let rescue = bench.rescue().await;
    let mut request = request(&rescue, &Key::ed25519()).await;
    ssh.start_install(&rescue, &request).await.unwrap();
    bench.hetzner.advance(STEP);
    let failure =
        InstallProgress::Failed(InstallStep::Installing, "ERROR: The disk is too small".into());
    assert_eq!(ssh.install_progress(&rescue, &request.id).await, Ok(failure));

    request.id = word("another");
    assert_eq!(
        ssh.start_install(&rescue, &request).await.unwrap_err().to_string(),
        "the command install exited with status 1; another install has been started in this boot"
    );
}
