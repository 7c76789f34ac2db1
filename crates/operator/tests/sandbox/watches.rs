//! One object or one connection must not stop the operator for everyone.

use std::fs;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use ironherd_sim::sandbox::{ControlPlane, Kind, Snapshot};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;

use crate::scene::{self, builder, hosts_with};

/// Leads the operator's connections through a relay, which drops them all when it is notified.
pub(crate) async fn relay(control_plane: &ControlPlane) -> Result<Arc<Notify>> {
    let file = control_plane.operator_kubeconfig();
    let mut kubeconfig: Value = serde_json::from_slice(&fs::read(file)?)?;
    let server = &mut kubeconfig["clusters"][0]["cluster"]["server"];
    let target = server.as_str().and_then(|url| url.strip_prefix("https://"));
    let target: std::net::SocketAddr = target.context("there is no server")?.parse()?;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    *server = json!(format!("https://{}", listener.local_addr()?));
    fs::write(file, kubeconfig.to_string())?;

    let cut = Arc::new(Notify::new());
    let signal = cut.clone();
    tokio::spawn(async move {
        while let Ok((mut near, _)) = listener.accept().await {
            let cut = signal.clone().notified_owned();
            tokio::spawn(async move {
                let Ok(mut far) = TcpStream::connect(target).await else { return };
                tokio::select! {
                    _ = tokio::io::copy_bidirectional(&mut near, &mut far) => {}
                    () = cut => {}
                }
            });
        }
    });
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

    // The same on a running watch, and the repair of the first.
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
        cut.notify_waiters();
    }
    sandbox.wait_until("each cut has ended a watch", |_| watches() >= 4).await.map(drop)
}
