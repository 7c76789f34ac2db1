//! Deleting a namespace that holds a whole cluster. The Secrets can be deleted first, and no object
//! can be created in a terminating namespace.

use anyhow::Result;
use ironherd_sim::hetzner::Running;
use ironherd_sim::sandbox::Servers;

use crate::fleet::{Fleet, POOL, builder};
use crate::scene::{self, CLUSTER};

#[tokio::test]
async fn deleting_the_namespace_releases_every_server_and_leaves_nothing() -> Result<()> {
    let sandbox = crate::cloud::with_cluster(builder().flag("--sync-period=2s")).await?;
    let mut fleet = Fleet::from_sandbox(sandbox, 2).await?;
    fleet.sandbox.create_control_plane(CLUSTER, Servers::Cloud, 1).await?;
    fleet.sandbox.create_pool("cloud", CLUSTER, Servers::Cloud, 1).await?;
    fleet.sandbox.create_pool(POOL, CLUSTER, Servers::Dedicated, 1).await?;
    fleet.await_ready(3).await?;

    let sandbox = &fleet.sandbox;
    sandbox.delete_namespace().await?;
    assert_eq!(sandbox.cloud().contents().names(), [""; 0]);
    assert_eq!(scene::keys_in_robot(sandbox), [""; 0]);
    for server in [1, 2].map(|number| sandbox.hetzner().server(number)) {
        assert_eq!((server.running, server.rescue_armed), (Running::Rescue, false));
    }
    Ok(())
}
