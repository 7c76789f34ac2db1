//! Tests the simulated Robot with a public Python client for the real one.

use anyhow::{Result, ensure};
use ironherd_sim::hetzner::{ResetType, ServerSpec, Simulator, Timing};
use serde_json::json;

use super::python::Python;

const USER: &str = "#ws+conformance";
const PASSWORD: &str = "secret";
const KEY: &str =
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHcNrCjJBZGXzPoXct4NB4Bi4RrOlosxayAiWCROhsNq";
/// As `ssh-keygen -l -E md5` prints it.
const FINGERPRINT: &str = "56:fe:73:32:37:16:84:f3:62:f9:87:5f:dc:c4:6c:b8";

pub(super) async fn check(python: &Python) -> Result<()> {
    let hetzner = Simulator::start(Timing::default()).await?;
    hetzner.add_account(USER, PASSWORD);
    hetzner.add_account("#ws+other", PASSWORD);
    let without_soft_reset = ServerSpec::new(2).reset_types([ResetType::Power, ResetType::Hw]);
    let scene = json!({
        "url": hetzner.robot_url(),
        "user": USER,
        "password": PASSWORD,
        "first": hetzner.register(USER, ServerSpec::new(1))?,
        "second": hetzner.register(USER, without_soft_reset)?,
        "foreign": hetzner.register("#ws+other", ServerSpec::new(3))?,
        "key": KEY,
        "fingerprint": FINGERPRINT,
    });
    hetzner.add_subnet(1, [198, 51, 100, 8].into(), 29)?;
    hetzner.add_failover(1, [192, 0, 2, 7].into(), 32)?;
    hetzner.set_quota(USER, "POST", "reset", 3);
    python.run("robot.py", &scene).await?;

    let resets = [1, 2].map(|number| hetzner.server(number).resets);
    ensure!(resets == [[ResetType::Sw], [ResetType::Hw]], "the servers have had {resets:?}");
    Ok(())
}
