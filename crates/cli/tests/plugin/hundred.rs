//! A hundred servers go from Robot's list into the pool, with the plugin and the real operator.

use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::Result;
use ironherd_api::names::label;
use ironherd_sim::hetzner::{Disk, ServerSpec};
use ironherd_sim::sandbox::{Kind, ROBOT_USER, Sandbox, Snapshot};
use serde_json::json;

use crate::herd::herd;

/// No other test has these numbers: `import` skips a server that has a host in any namespace.
const SERVERS: RangeInclusive<u32> = 7001..=7100;
const TERABYTE: u64 = 1_000_000_000_000;

/// Each model's product, and the rule for its disks.
const MODELS: [(&str, &str); 3] = [
    ("AX41-NVMe", "transport=nvme,count=2"),
    ("AX162-R", "transport=nvme,maxSizeGB=999,count=2"),
    ("SX65", "rotational=false"),
];

/// A server's disks, and how many at the end of the list are for the system.
fn disks(server: u32) -> (Vec<Disk>, usize) {
    let (nvme, sata) = (|index| Disk::nvme(server, index), |index| Disk::sata(server, index));
    match server % 3 {
        0 => (vec![nvme(0), nvme(1)], 2),
        1 => (vec![nvme(0).size(4 * TERABYTE), nvme(1), nvme(2)], 2),
        _ => (vec![sata(0).size(TERABYTE / 4), sata(1), nvme(2)], 1),
    }
}

#[tokio::test]
async fn a_hundred_servers_of_three_models_are_available_after_three_commands() -> Result<()> {
    let operator = Path::new(env!("CARGO_BIN_EXE_kubectl-herd")).with_file_name("ironherd");
    if !operator.exists() {
        eprintln!("hundred is skipped: it needs the operator, which `cargo xtask test` builds");
        return Ok(());
    }
    // At Robot's own quota, the inspections would take three hours.
    let sandbox = Sandbox::builder(operator).flag("--robot-quota=reset-write=200");
    let sandbox = sandbox.flag("--poll-interval=2s").flag("--log-level=info").start().await?;
    sandbox.hetzner().set_quota(ROBOT_USER, "POST", "reset", 200);
    sandbox.create_cluster("prod").await?;
    for server in SERVERS {
        let (product, _) = MODELS[server as usize % 3];
        let spec = ServerSpec::new(server).product(product).disks(disks(server).0);
        sandbox.hetzner().add_server(ROBOT_USER, spec)?;
    }

    let url = sandbox.hetzner().robot_url();
    let typo = herd(&sandbox, &format!("import --robot-url={url} --product=AX42")).await?;
    typo.exits(1).says("AX162-R, AX41-NVMe, SX65");
    for (product, rule) in MODELS {
        let flags = format!("--product={product} --rule={rule} --label=pool=a --no-maintenance");
        let import = format!("import --robot-url={url} {flags} --cleaning=Erase");
        let import = herd(&sandbox, &import).await?;
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, import.exits(0).stdout)?;
        sandbox.kubectl(&["apply", "-f", &file.path().to_string_lossy()]).await?;
    }

    let all_available = |seen: &Snapshot| seen.hosts_in("available").len() == SERVERS.count();
    let seen = sandbox.wait_until("all are available", all_available).await?;
    for server in SERVERS {
        let (host, (disks, count)) =
            (seen.get(Kind::Host, &format!("server-{server}")), disks(server));
        let expected = Vec::from_iter(disks[disks.len() - count..].iter().map(|it| &it.serial));
        assert_eq!(host["status"]["rootDisks"], json!(expected), "server {server}");
        assert_eq!(host["spec"]["cleaning"], "Erase");
        let labels = [label::PRODUCT, label::RAM_GB, "pool"].map(|key| host.label(key));
        assert_eq!(labels, [MODELS[server as usize % 3].0, "64", "a"].map(Some));
    }
    assert!(sandbox.kubectl(&["get", "hbmh", "server-7001"]).await?.contains("fsn1-dc14"));
    herd(&sandbox, "hosts --check").await?.exits(0).says("fsn1-dc14");
    assert_eq!(sandbox.hetzner().refused_calls(), []);
    Ok(())
}
