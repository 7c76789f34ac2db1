//! An unreadable object, a dropped connection or an etcd restore must not stop the operator from
//! reconciling.

use std::fs;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use ironherd_api::names::annotation::PAUSED;
use ironherd_sim::sandbox::{self, ControlPlane, Kind, Snapshot};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::scene::{self, builder, hosts_with};

/// Routes the operator's API server connections through a relay. Sending `false` on the returned
/// channel drops all open connections.
pub(crate) async fn relay(control_plane: &ControlPlane) -> Result<watch::Sender<bool>> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let (file, direct) = (control_plane.operator_kubeconfig(), control_plane.address());
    let relayed = listener.local_addr()?.to_string();
    fs::write(file, fs::read_to_string(file)?.replace(&direct.to_string(), &relayed))?;
    let (cut, is_cut) = watch::channel(false);
    tokio::spawn(sandbox::relay(listener, direct, is_cut));
    Ok(cut)
}

fn handled(seen: &Snapshot) -> usize {
    hosts_with(seen, "Ready", "NoCluster")
}

#[tokio::test]
async fn one_unknown_value_among_200_objects_stops_no_other() -> Result<()> {
    let sandbox = builder().operator_stopped().start().await?;
    let hosts =
        stream::iter(1..=200).map(|n| sandbox.create_host(&format!("rack-{n}"), n).into_future());
    hosts.buffer_unordered(10).try_collect::<Vec<_>>().await?;
    let unknown = json!({"rescueBoot": {"stage": "Hovering", "resets": 0, "credentials": {}}});
    sandbox.patch_status(Kind::Host, "rack-100", unknown.clone()).await?;
    sandbox.operator().restart()?;
    sandbox.wait_until("the others are handled", |seen| handled(seen) == 199).await?;
    assert_eq!(scene::warnings(&sandbox, Kind::Host, "rack-100").await?, ["InvalidSpec"]);

    // Break a second host while the watch is running, and repair the first.
    sandbox.patch_status(Kind::Host, "rack-7", unknown).await?;
    sandbox.patch_status(Kind::Host, "rack-100", json!({"rescueBoot": null})).await?;
    sandbox.wait_for_reason(Kind::Host, "rack-100", "Ready", "NoCluster").await.map(drop)
}

#[tokio::test]
async fn dropped_connections_are_recovered_again_and_again() -> Result<()> {
    let control_plane = ControlPlane::start().await?;
    let cut = relay(&control_plane).await?;
    let sandbox = builder().control_plane(control_plane).start().await?;
    sandbox.operator().wait_until_ready().await?;
    let watches = || {
        let requests = sandbox.operator_requests().unwrap_or_default().into_iter();
        requests.filter(|it| it.verb == "watch" && it.resource == "hetznerbaremetalhosts").count()
    };
    for round in 1..=4 {
        sandbox.create_host(&format!("rack-{round}"), round).await?;
        sandbox.wait_until("it is handled", |seen| handled(seen) == round as usize).await?;
        cut.send_replace(false);
    }
    sandbox.wait_until("each cut has ended a watch", |_| watches() >= 4).await.map(drop)
}

#[tokio::test]
async fn after_a_restore_of_etcd_the_older_objects_are_handled() -> Result<()> {
    let sandbox = builder().control_plane(ControlPlane::start().await?).start().await?;
    for (host, server) in [("edited", 1), ("revived", 2)] {
        sandbox.create_host(host, server).await?;
    }
    sandbox.wait_until("both are handled", |seen| handled(seen) == 2).await?;
    let backup = sandbox.control_plane().back_up().await?;

    sandbox.delete(Kind::Host, "revived").await?;
    for round in 0..200 {
        sandbox.annotate(Kind::Host, "edited", "round", Some(&round.to_string())).await?;
    }
    sandbox.create_host("lost", 3).await?;
    sandbox.wait_for_reason(Kind::Host, "lost", "Ready", "NoCluster").await?;
    sandbox.wait_until_gone(Kind::Host, "revived").await?;
    sandbox.control_plane().restore(backup).await?;

    sandbox.create_host("new", 3).await?;
    sandbox.annotate(Kind::Host, "edited", PAUSED, Some("")).await?;
    sandbox.delete(Kind::Host, "revived").await?;
    sandbox.wait_for_reason(Kind::Host, "new", "Ready", "NoCluster").await?;
    sandbox.wait_for_condition(Kind::Host, "edited", "Paused", true).await?;
    sandbox.wait_until_gone(Kind::Host, "revived").await
}
