use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::{STEP, USER, call, hetzner_with};
use crate::hetzner::{Disk, DiskHealth, InstallOutcome, Running, ServerSpec, Simulator};

const SSH_FAILED: i32 = 255;
const AUTOSETUP: &str = "DRIVE1 /dev/nvme1n1\nHOSTNAME a\nPART / ext4 all\n\
    IMAGE /root/.oldroot/nfs/images/Ubuntu-2404-noble-amd64-base.tar.zst\n";
const DISKS: &str = "nvme1n1|eui.0025380000000101|NVME1N1\n";

/// Server 1, with a key `rescue` (Ed25519) that Robot holds and a key `os` (RSA) that it does not.
struct Bench {
    hetzner: Simulator,
    number: u32,
    folder: TempDir,
}

impl Bench {
    async fn with_keys(spec: ServerSpec) -> Self {
        let bench =
            Self { hetzner: hetzner_with(spec).await, number: 1, folder: TempDir::new().unwrap() };
        for (name, kind) in [("rescue", "ed25519"), ("os", "rsa")] {
            let mut keygen = Command::new("ssh-keygen");
            keygen.args(["-q", "-N", "", "-b", "2048", "-t", kind, "-f", name]);
            assert!(keygen.current_dir(&bench.folder).status().await.unwrap().success());
        }
        bench
    }

    async fn in_rescue(spec: ServerSpec) -> Self {
        let bench = Self::with_keys(spec).await;
        bench.hetzner.add_key(USER, "rescue", &bench.public_key("rescue")).unwrap();
        bench.arm().await;
        bench.reboot();
        bench
    }

    fn public_key(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.path().join(name).with_extension("pub")).unwrap()
    }

    async fn arm(&self) {
        let key = &self.hetzner.keys(USER)[0].fingerprint;
        call(&self.hetzner, &format!("POST /boot/1/rescue os=linux&authorized_key[]={key}")).await;
    }

    fn reboot(&self) {
        self.hetzner.reboot(1);
        self.hetzner.advance(STEP);
    }

    fn client(&self, key: &str) -> Command {
        let mut ssh = Command::new("ssh");
        ssh.args(["-F", "none", "-i", key, "-S", "./control", "-p"])
            .arg(self.hetzner.ssh_port().to_string())
            .args(["-oBatchMode=yes", "-oIdentitiesOnly=yes", "-oIdentityAgent=none"])
            .args(["-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null"])
            .arg(format!("root@{}", self.hetzner.server(self.number).address))
            .current_dir(&self.folder)
            .stderr(Stdio::null())
            .kill_on_drop(true);
        ssh
    }

    /// The exit status and output of a command, in which `BOOT` stands for the present boot ID.
    async fn run(&self, key: &str, command: &str, input: &[u8]) -> (i32, String) {
        let command =
            command.replace("BOOT", &self.hetzner.server(self.number).boot_id.unwrap_or_default());
        let mut ssh = self.client(key);
        ssh.arg(format!("bash -c ': '\\''script'\\''' ironherd-{command}"));
        let mut child = ssh.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).await.unwrap();
        let output = child.wait_with_output().await.unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
    }

    async fn section(&self, key: &str, command: &str, name: &str) -> String {
        let (_, output) = self.run(key, command, &[]).await;
        let (_, rest) = output.split_once(&format!("### {name}\n")).unwrap();
        rest.split("### ").next().unwrap().trim().into()
    }

    async fn inspect(&self, section: &str) -> Value {
        serde_json::from_str(&self.section("rescue", "inspect BOOT", section).await).unwrap()
    }

    async fn install(&self, id: &str, autosetup: &str, disks: &str) -> i32 {
        self.upload(id, &[("autosetup", autosetup), ("disks", disks)]).await
    }

    async fn upload(&self, id: &str, files: &[(&str, &str)]) -> i32 {
        let mut archive = tar::Builder::new(Vec::new());
        for (name, content) in files.iter().copied().chain([
            ("authorized_keys", &*self.public_key("os")),
            ("user-data", "#cloud-config\n"),
            ("meta-data", "instance-id: a\n"),
        ]) {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            archive.append_data(&mut header, name, content.as_bytes()).unwrap();
        }
        self.run("rescue", &format!("install BOOT {id}"), &archive.into_inner().unwrap()).await.0
    }

    /// A server that is installed and booted, with cloud-init still running.
    async fn in_first_boot(spec: ServerSpec) -> Self {
        let bench = Self::in_rescue(spec).await;
        bench.install("a", AUTOSETUP, DISKS).await;
        bench.hetzner.advance(STEP);
        bench.reboot();
        bench
    }

    async fn first_boot(&self, section: &str) -> String {
        self.section("os", "first-boot", section).await
    }
}

#[tokio::test]
async fn an_install_leaves_a_system_with_the_announced_key_that_admits_only_its_own() {
    let bench = Bench::in_rescue(ServerSpec::new(1)).await;
    assert_eq!(bench.run("os", "greet", &[]).await.0, SSH_FAILED);
    assert_eq!(bench.run("rescue", "reboot another-boot", &[]).await.0, 90);
    for (id, status) in [("a", 0), ("a", 0), ("b", 1)] {
        assert_eq!(bench.install(id, AUTOSETUP, DISKS).await, status);
    }
    assert_eq!(bench.section("rescue", "install-status BOOT a", "state").await, "running");
    bench.hetzner.advance(STEP);
    let announced = bench.section("rescue", "install-status BOOT a", "host-key").await;
    assert_eq!(bench.run("rescue", "reboot BOOT", &[]).await.0, 0);
    assert_eq!(bench.run("os", "greet", &[]).await.0, SSH_FAILED);

    bench.hetzner.advance(STEP);
    assert_eq!(bench.run("rescue", "greet", &[]).await.0, SSH_FAILED);
    assert_eq!(bench.run("os", "inspect BOOT", &[]).await.0, 90);
    assert_eq!(bench.section("os", "first-boot", "cloud-init").await, "status: running");
    bench.hetzner.advance(STEP);
    assert_eq!(bench.section("os", "first-boot", "bootstrapped").await, "yes");
    assert_eq!(bench.section("os", "reset-node", "state").await, "running");
    bench.hetzner.advance(STEP);
    assert_eq!(bench.section("os", "reset-node", "state").await, "ended");

    let server = bench.hetzner.server(1);
    assert_eq!(server.host_key, Some(announced));
    assert_eq!((server.installs.len(), server.ssh_reboots, server.kubeadm_resets), (1, 1, 1));
    assert_eq!(server.installs[0].disks_written, ["NVME1N1"]);

    assert_eq!(bench.section("os", "greet", "rescue").await, "no");
    assert_eq!(bench.run("os", "reboot-system another-boot", &[]).await.0, 90);
    assert_eq!(bench.hetzner.server(1).boot_id, server.boot_id);
    assert_eq!(bench.run("os", "reboot-system BOOT", &[]).await.0, 0);
    assert_eq!(bench.hetzner.server(1).running, Running::Booting);
}

#[tokio::test]
async fn bootstrap_data_counts_after_a_reboot_only_if_it_had_ended() {
    for (time_to_run, bootstrapped) in [(STEP, "yes"), (Duration::ZERO, "no")] {
        let bench = Bench::in_first_boot(ServerSpec::new(1)).await;
        bench.hetzner.advance(time_to_run);
        bench.reboot();
        bench.hetzner.advance(STEP);
        assert_eq!(bench.first_boot("cloud-init").await, "status: done");
        assert_eq!(bench.first_boot("bootstrapped").await, bootstrapped);
        assert_eq!(bench.hetzner.server(1).bootstrapped, bootstrapped == "yes");
    }
}

#[tokio::test]
async fn a_hanging_cloud_init_ends_as_it_is_told_for_its_own_boot() {
    for (error, status, log, bootstrapped) in
        [(None, "status: done", "", "yes"), (Some("one\ntwo"), "status: error", "one\n two", "no")]
    {
        let bench = Bench::in_first_boot(ServerSpec::new(1).cloud_init_hangs()).await;
        bench.hetzner.advance(10 * STEP);
        bench.hetzner.end_cloud_init(1, "another-boot", error);
        assert_eq!(bench.first_boot("cloud-init").await, "status: running");

        bench.hetzner.end_cloud_init(1, &bench.hetzner.server(1).boot_id.unwrap(), error);
        assert_eq!(bench.first_boot("cloud-init").await, status);
        assert_eq!(bench.first_boot("log").await, log);
        assert_eq!(bench.first_boot("bootstrapped").await, bootstrapped);
    }
}

#[tokio::test]
async fn a_wrong_install_is_refused_before_it_writes() {
    let sound = || ServerSpec::new(1);
    for (spec, autosetup, disks, reason) in [
        (sound(), AUTOSETUP, "nvme1n1|eui.0025380000000100|NVME1N0", "not the expected disk"),
        (sound(), &AUTOSETUP.replace("nvme1n1", "sda"), DISKS, "not a valid drive"),
        (sound(), &AUTOSETUP.replace("2404", "1004"), DISKS, "does not exist"),
        (sound(), &format!("{AUTOSETUP}SWRAID 1\n"), DISKS, "Not enough drives"),
        (sound().uefi(), AUTOSETUP, DISKS, "ESP missing"),
        (sound().arm(), AUTOSETUP, DISKS, "another architecture"),
    ] {
        let bench = Bench::in_rescue(spec).await;
        assert_eq!(bench.install("a", autosetup, disks).await, 0);
        let error = bench.section("rescue", "install-status BOOT a", "error").await;
        assert!(error.contains(reason), "{error}");
        bench.reboot();
        assert_eq!(bench.hetzner.server(1).running, Running::Foreign);
    }
}

#[tokio::test]
async fn a_reboot_during_an_install_leaves_nothing_to_boot() {
    let bench = Bench::in_rescue(ServerSpec::new(1).install_hangs()).await;
    bench.install("a", AUTOSETUP, DISKS).await;
    bench.hetzner.advance(STEP);
    bench.reboot();
    let server = bench.hetzner.server(1);
    assert_eq!(server.running, Running::Hung);
    assert_eq!(server.installs[0].outcome, InstallOutcome::Interrupted);
}

#[tokio::test]
async fn a_key_deleted_before_the_boot_cannot_log_in() {
    let bench = Bench::in_rescue(ServerSpec::new(1)).await;
    bench.arm().await;
    call(&bench.hetzner, &format!("DELETE /key/{}", bench.hetzner.keys(USER)[0].fingerprint)).await;
    assert_eq!(bench.section("rescue", "greet", "rescue").await, "yes");
    bench.reboot();
    assert_eq!(bench.hetzner.server(1).running, Running::Rescue);
    assert_eq!(bench.run("rescue", "greet", &[]).await.0, SSH_FAILED);
}

#[tokio::test]
async fn an_inspection_shows_the_disks_with_their_quirks() {
    let disks = [Disk::nvme(1, 0), Disk::nvme(1, 1).health(DiskHealth::Failing), Disk::sata(1, 2)];
    let spec = ServerSpec::new(1).disks(disks).blank_wwns_for(1).swaps_disk_names();
    let bench = Bench::in_rescue(spec).await;
    assert_eq!(bench.inspect("lsblk").await["blockdevices"][1]["wwn"], Value::Null);
    assert_eq!(bench.inspect("lsblk").await["blockdevices"][1]["wwn"], "eui.0025380000000100");
    assert_eq!(bench.inspect("smartctl sda").await["serial_number"], "SATA1N2");
    assert_eq!(bench.inspect("smartctl nvme0n1").await["smart_status"]["passed"], true);
    bench.arm().await;
    bench.reboot();
    assert_eq!(bench.inspect("smartctl nvme0n1").await["smart_status"]["passed"], false);
}

#[tokio::test]
async fn a_control_master_carries_commands_until_its_boot_ends() {
    let bench = Bench::in_rescue(ServerSpec::new(1)).await;
    let mut master = bench.client("rescue").args(["-M", "-N"]).spawn().unwrap();
    let story = async {
        while !bench.folder.path().join("control").exists() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        assert_eq!(bench.section("rescue", "greet", "rescue").await, "yes");
        assert_eq!(bench.section("rescue", "inspect BOOT", "firmware").await, "bios");
        assert_eq!(bench.hetzner.server(1).ssh_logins, 1);
        bench.hetzner.kill(1);
        assert_eq!(master.wait().await.unwrap().code(), Some(SSH_FAILED));
    };
    tokio::time::timeout(Duration::from_mins(2), story).await.unwrap();
}

#[tokio::test]
async fn robot_describes_a_key_as_ssh_keygen_does() {
    let bench = Bench::in_rescue(ServerSpec::new(1)).await;
    let fingerprint = bench.hetzner.add_key(USER, "os", &bench.public_key("os")).unwrap();
    let key = call(&bench.hetzner, &format!("GET /key/{fingerprint}")).await.1["key"].take();
    let mut keygen = Command::new("ssh-keygen");
    keygen.args(["-l", "-E", "md5", "-f", "os.pub"]).current_dir(&bench.folder);
    let line = String::from_utf8(keygen.output().await.unwrap().stdout).unwrap();
    assert!(line.starts_with(&format!("{} MD5:{fingerprint} ", key["size"])), "{line}");
    assert_eq!(key["type"], "RSA");
}

#[tokio::test]
async fn a_cloud_server_in_rescue_admits_its_key_and_runs_an_image_command() {
    let mut bench = Bench::with_keys(ServerSpec::new(1)).await;
    let cloud = bench.hetzner.add_project("token");
    let key = cloud.add_key("rescue", &bench.public_key("rescue")).unwrap();
    let id = cloud.add_server("a", &[]).unwrap();
    bench.number = id.try_into().unwrap();
    bench.hetzner.advance(2 * STEP);
    for (action, body) in [("enable_rescue", json!({"ssh_keys": [key]})), ("reset", Value::Null)] {
        cloud.call("POST", &format!("/servers/{id}/actions/{action}"), body).unwrap();
        bench.hetzner.advance(2 * STEP);
    }
    assert_eq!(cloud.server("a").unwrap().ipv4, Some(bench.hetzner.server(bench.number).address));
    assert_eq!(bench.run("os", "greet", &[]).await.0, SSH_FAILED);

    let (disks, arguments) = (format!("sda||{id}\n"), "oci://a/b\n/root/bootstrap.data\na\nsda\n");
    let files = [("image-command", ""), ("arguments", arguments), ("disks", &disks)];
    assert_eq!(bench.upload("a", &files).await, 0);
    bench.hetzner.advance(STEP);
    assert_eq!(bench.section("rescue", "install-status BOOT a", "host-key").await, "unknown");
    assert_eq!(bench.run("rescue", "reboot BOOT", &[]).await.0, 0);
    bench.hetzner.advance(2 * STEP);
    let server = bench.hetzner.server(bench.number);
    assert!(server.bootstrapped);
    assert_eq!(server.installs[0].disks_written, [id.to_string()]);
}
