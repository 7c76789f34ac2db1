use std::process::Stdio;

use anyhow::{Context, Result};
use ironherd_api::names::annotation::{PERMANENT_ERROR, RETIREMENT_CAUSE};
use ironherd_sim::hetzner::ServerSpec;
use ironherd_sim::sandbox::{Kind, ROBOT_PASSWORD, ROBOT_USER};
use jiff::Timestamp;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout};

use crate::herd::{Run, command, command_in, herd, sandbox};

#[tokio::test]
async fn a_stuck_host_is_explained_and_gets_its_hints() -> Result<()> {
    let sandbox = sandbox().await?;
    let typo = json!({"spec": {"rootDeviceHints": {"serialNumber": "typo"}}});
    sandbox.create_host("rack-1", 101).with(typo).await?;
    herd(&sandbox, "disks rack-1").await?.exits(1).says("not inspected");
    herd(&sandbox, "disks rack-9").await?.exits(1).says("not found");
    let status = json!({
        "provisioningState": "invalid",
        "hardwareDetails": {"storage": [
            {"name": "sda", "wwn": "0xa", "sizeBytes": 1, "health": "Failed"},
            {"name": "sdb", "wwn": "0xb", "sizeBytes": 2, "health": "Passed"},
        ]},
        "conditions": [{
            "type": "Ready", "status": "False", "reason": "HintsInvalid", "message": "No\u{1b}[2J.",
            "lastTransitionTime": "2026-01-01T00:00:00Z",
        }],
    });
    sandbox.patch_status(Kind::Host, "rack-1", status).await?;

    let list = herd(&sandbox, "hosts").await?.exits(0).says("rack-1: HintsInvalid").says("Next: ");
    assert!(!list.stdout.contains('\x1b'), "{list:?}");
    let data = herd(&sandbox, "hosts --check -o json").await?.exits(3).json()?;
    assert_eq!(data["hosts"][0]["stuck"]["cause"], "No\u{1b}[2J.");
    herd(&sandbox, "hosts -A").await?.says(&format!("{}/rack-1", sandbox.namespace()));

    let hints = async || -> Result<_> {
        Ok(sandbox.get(Kind::Host, "rack-1").await?["spec"]["rootDeviceHints"].clone())
    };
    herd(&sandbox, "disks rack-1").await?.exits(0).says("for sdb");
    assert_eq!(hints().await?, json!({"serialNumber": "typo"}));
    herd(&sandbox, "disks rack-1 --apply").await?.exits(0);
    assert_eq!(hints().await?, json!({"wwn": "0xb"}));

    let own = json!({"rootDeviceHints": {"wwn": "0xa"}, "consumerRef": {"name": "worker"}});
    sandbox.patch(Kind::Host, "rack-1", json!({"spec": own})).await?;
    herd(&sandbox, "disks rack-1 --apply --overwrite").await?.exits(4).says("worker holds");
    sandbox.patch(Kind::Host, "rack-1", json!({"spec": {"consumerRef": null}})).await?;
    herd(&sandbox, "disks rack-1 --apply").await?.exits(4).says("--overwrite");
    assert_eq!(hints().await?, json!({"wwn": "0xa"}));
    herd(&sandbox, "disks rack-1 --apply --overwrite").await?.exits(0);
    assert_eq!(hints().await?, json!({"wwn": "0xb"}));
    Ok(())
}

#[tokio::test]
async fn many_hosts_get_hints_after_a_preview_and_those_in_trouble_are_skipped() -> Result<()> {
    let sandbox = sandbox().await?;
    let disk = |name, size: i64| json!({"name": name, "wwn": name, "sizeGB": size, "sizeBytes": size * 1_000_000_000});
    let hardware =
        json!({"hardwareDetails": {"storage": [disk("a", 512), disk("b", 512), disk("c", 4000)]}});
    for (name, spec, is_inspected) in [
        ("blank", json!({}), true),
        ("held", json!({"consumerRef": {"name": "worker"}}), true),
        ("hinted", json!({"rootDeviceHints": {"wwn": "c"}}), true),
        ("new-1", json!({}), false),
        ("new-2", json!({}), false),
        ("swapped", json!({"rootDeviceHints": {"rule": {"transport": "nvme"}}}), true),
    ] {
        let manifest = json!({"metadata": {"labels": {"name": name}}, "spec": spec});
        sandbox.create_host(name, 106).with(manifest).await?;
        if is_inspected {
            sandbox.patch_status(Kind::Host, name, hardware.clone()).await?;
        }
    }
    let hints = async |name| -> Result<_> {
        Ok(sandbox.get(Kind::Host, name).await?["spec"]["rootDeviceHints"].clone())
    };

    let preview = "\
HOST    HINTS      AN INSTALL ERASES  KEEPS
blank   suggested  a(512GB)           b(512GB),c(4TB)
hinted  unchanged  c(4TB)             a(512GB),b(512GB)

held: skipped
  A machine holds the host, so its hints cannot change.

new-1, new-2: skipped
  Not inspected yet. `kubectl herd hosts` says why.

swapped: skipped
  The hints are not valid. --overwrite replaces them.

--apply sets the hints of 1 host.
--raid selects two equal disks on 1 host, for RAID.
";
    assert_eq!(herd(&sandbox, "disks --all").await?.exits(0).stdout, preview);
    herd(&sandbox, "disks blank typo --apply").await?.exits(1).says("no host typo");
    herd(&sandbox, "disks -l name=typo").await?.exits(1).says("no host");
    herd(&sandbox, "disks swapped --apply").await?.exits(4).says("a rule");
    assert!(hints("blank").await?.is_null());

    herd(&sandbox, "disks --all --raid --apply").await?.exits(3).says("a(512GB),b(512GB)  c(4TB)");
    assert_eq!(hints("blank").await?, json!({"raid": {"wwn": ["a", "b"]}}));
    assert_eq!(hints("hinted").await?, json!({"wwn": "c"}));
    let replaced = herd(&sandbox, "disks -l name=swapped --overwrite --apply -o json").await?;
    assert_eq!(replaced.exits(0).json()?["hosts"][0]["state"], "set");
    assert_eq!(hints("swapped").await?, json!({"wwn": "a"}));
    assert_eq!(hints("hinted").await?, json!({"wwn": "c"}));
    Ok(())
}

#[tokio::test]
async fn a_crashed_server_fails_the_check_and_shows_in_a_watch() -> Result<()> {
    let sandbox = sandbox().await?;
    let only = |type_, status, reason| {
        json!({"conditions": [{
            "type": type_, "status": status, "reason": reason, "message": "Silent.",
            "lastTransitionTime": "2026-01-01T00:00:00Z",
        }]})
    };
    sandbox.create_cluster("prod").await?;
    sandbox.create_machine("worker", "prod").await?;
    let claimed = json!({"spec": {"consumerRef": {"name": "worker"}}});
    sandbox.create_host("rack-1", 105).with(claimed).await?;
    sandbox.patch_status(Kind::Host, "rack-1", only("Ready", "True", "Ready")).await?;
    herd(&sandbox, "hosts --check").await?.exits(0).says("Ready");
    let mut watch = command_in(&sandbox, "hosts --watch").stdout(Stdio::piped()).spawn()?;
    let mut lines = lines_of(&mut watch)?;
    read_until(&mut lines, "Ready").await?;

    let crashed = only("ServerAvailable", "False", "InstanceCrashed");
    sandbox.patch_status(Kind::BareMetalMachine, "worker", crashed).await?;
    herd(&sandbox, "hosts --check").await?.exits(3).says("rack-1: InstanceCrashed");
    read_until(&mut lines, "InstanceCrashed").await
}

fn lines_of(watch: &mut Child) -> Result<Lines<BufReader<ChildStdout>>> {
    Ok(BufReader::new(watch.stdout.take().context("no output")?).lines())
}

async fn read_until(lines: &mut Lines<BufReader<ChildStdout>>, text: &str) -> Result<()> {
    while !lines.next_line().await?.context("the watch has ended")?.contains(text) {}
    Ok(())
}

#[tokio::test]
async fn a_watch_shows_changes_and_ends_quietly_with_its_reader() -> Result<()> {
    let sandbox = sandbox().await?;
    let mut command = command_in(&sandbox, "hosts --watch");
    let mut watch = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let mut lines = lines_of(&mut watch)?;
    read_until(&mut lines, "no hosts").await?;
    sandbox.create_host("rack-1", 102).await?;
    read_until(&mut lines, "rack-1").await?;
    sandbox.delete(Kind::Host, "rack-1").await?;
    read_until(&mut lines, "no hosts").await?;

    drop(lines);
    sandbox.create_host("rack-2", 103).await?;
    let end = watch.wait_with_output().await?;
    assert!(end.status.success() && end.stderr.is_empty(), "{end:?}");
    Ok(())
}

#[tokio::test]
async fn retire_and_restore_touch_only_their_annotations() -> Result<()> {
    let sandbox = sandbox().await?;
    let claimed = json!({
        "metadata": {"annotations": {"rack": "7"}},
        "spec": {"consumerRef": {"name": "worker"}},
    });
    let before = sandbox.create_host("rack-1", 104).with(claimed).await?;

    herd(&sandbox, "retire rack-1 --cause=fan").await?.exits(0).says("when that machine goes");
    herd(&sandbox, "retire rack-1").await?.exits(0).says("already");
    let host = sandbox.get(Kind::Host, "rack-1").await?;
    host.annotation(PERMANENT_ERROR).context("not retired")?.parse::<Timestamp>()?;
    assert_eq!(host.annotation(RETIREMENT_CAUSE), Some("fan"));
    assert_eq!(host["spec"], before["spec"]);

    sandbox.patch(Kind::Host, "rack-1", json!({"spec": {"consumerRef": null}})).await?;
    herd(&sandbox, "restore rack-1").await?.exits(0).says("rebooted");
    let host = sandbox.get(Kind::Host, "rack-1").await?;
    assert_eq!(host["metadata"]["annotations"], json!({"rack": "7"}));
    assert_eq!(herd(&sandbox, "restore rack-1 -o json").await?.exits(0).json()?["changed"], false);
    Ok(())
}

#[tokio::test]
async fn imported_manifests_apply_and_leave_out_servers_with_a_host_anywhere() -> Result<()> {
    let (sandbox, elsewhere) = (sandbox().await?, sandbox().await?);
    for (number, name) in [(201, "Known"), (202, "No"), (203, "1e3"), (204, "bm-worker")] {
        sandbox.hetzner().add_server(ROBOT_USER, ServerSpec::new(number).name(name))?;
    }
    elsewhere.create_host("known", 201).await?;
    let import = format!("import --robot-url={}", sandbox.hetzner().robot_url());
    herd(&sandbox, &import).await?.exits(1).says("HETZNER_ROBOT_USER");

    let mut from_environment = command_in(&sandbox, &format!("{import} --no-maintenance -o json"));
    from_environment.env("HETZNER_ROBOT_USER", ROBOT_USER);
    from_environment.env("HETZNER_ROBOT_PASSWORD", ROBOT_PASSWORD);
    let list = Run::of(&mut from_environment).await?.exits(0).json()?;
    assert_eq!(list["items"][0]["spec"]["serverID"], 202);
    assert_eq!(list["items"][0]["spec"].get("maintenanceMode"), None);

    sandbox.create_cluster("prod").with_login(ROBOT_USER, &format!("{ROBOT_PASSWORD}\n")).await?;
    sandbox.create_cluster("typo").with_login(ROBOT_USER, "wrong-password").await?;
    herd(&sandbox, &import).await?.exits(1).says("--cluster one of prod, typo");
    let rejected = herd(&sandbox, &format!("{import} --cluster=typo")).await?.exits(1);
    assert!(!rejected.says("rejects the login").stderr.contains("wrong-password"));
    assert_eq!(sandbox.hetzner().failed_logins(), 1);

    let import = format!("{import} --cluster=prod");
    let manifests = herd(&sandbox, &import).await?.exits(0).says("may be a node").stdout;
    assert!(sandbox.list(Kind::Host).await?.is_empty());
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, manifests)?;
    sandbox.kubectl(&["apply", "-f", &file.path().to_string_lossy()]).await?;
    let hosts = sandbox.list(Kind::Host).await?;
    assert_eq!(Vec::from_iter(hosts.iter().map(|it| it.name())), ["1e3", "no", "server-204"]);
    assert!(hosts.iter().all(|host| host["spec"]["maintenanceMode"] == true));
    assert_eq!(herd(&sandbox, &import).await?.exits(0).stdout, "");
    Ok(())
}

#[tokio::test]
async fn a_broken_kubeconfig_is_not_quoted() -> Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, "users: [{user: {token: hunter2}\n")?;
    let run = Run::of(command("hosts --kubeconfig").arg(file.path())).await?.exits(1);
    assert!(!run.says("kubeconfig").stderr.contains("hunter2"));
    Ok(())
}

#[tokio::test]
async fn bash_completes_commands_and_their_flags() -> Result<()> {
    let script = Run::of(&mut command("completion bash")).await?.exits(0).stdout;
    let ask = r#"
        complete=$(complete -p kubectl-herd); complete=${complete##*-F }
        COMP_WORDS=(kubectl-herd hosts --wa) COMP_CWORD=2
        ${complete%% *} kubectl-herd --wa hosts; echo "${COMPREPLY[@]}""#;
    let mut bash = tokio::process::Command::new("bash");
    assert_eq!(Run::of(bash.arg("-c").arg(script + ask)).await?.exits(0).stdout, "--watch\n");
    Ok(())
}
