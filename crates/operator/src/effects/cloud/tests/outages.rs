//! Tests with an API that is down or returns invalid replies.

use futures::future::join_all;
use ironherd_core::effect::Power;
use ironherd_sim::hetzner::cloud::Outage;

use super::*;

/// A bench that caches no lists, with a short timeout if the API is silent.
async fn bench(outage: Outage) -> Bench {
    let mut bench = Bench::start().await;
    let timeout = Duration::from_secs(if outage == Outage::Silence { 1 } else { 30 });
    bench.projects.cloud = Cloud::with_timeout(&bench.hetzner.cloud_url(), timeout).unwrap();
    bench.projects.list_age = Duration::ZERO;
    bench
}

#[tokio::test]
async fn no_outage_passes_for_a_fact_or_a_refusal() {
    join_all(Outage::ALL.map(async |outage| {
        let bench = bench(outage).await;
        let id = bench.cloud.add_server("a", &[]).unwrap();
        if outage == Outage::EmptyLists {
            bench.servers().await;
        }
        bench.cloud.begin_outage("*", outage);
        let reads = [CloudCall::ListServers, CloudCall::ListServerTypes];
        for outcome in join_all(reads.map(|call| bench.call(call))).await {
            assert!(matches!(outcome, Err(Fault::Unavailable(_))), "{outage:?}: {outcome:?}");
        }
        if outage != Outage::EmptyLists {
            let outcome = bench.call(CloudCall::Power(id, Power::Reset)).await;
            let was_applied = !bench.hetzner.server(id as u32).resets.is_empty();
            match outcome {
                Err(Fault::Unknown(_)) => {}
                Err(Fault::Unavailable(_)) if !was_applied => {}
                other => panic!("{outage:?}: {other:?}"),
            }
        }
    }))
    .await;
}

#[tokio::test]
async fn a_project_backs_off_as_one_and_holds_up_no_other() {
    let bench = bench(Outage::Html(502)).await;
    bench.hetzner.add_project("other");
    bench.cloud.begin_outage("*", Outage::Html(502));
    let outcomes = join_all((0..300).map(|id| bench.call(CloudCall::GetServer(id)))).await;
    assert!(outcomes.iter().all(|it| matches!(it, Err(Fault::Unavailable(_)))));
    assert!(bench.cloud.requests().len() < 30, "{}", bench.cloud.requests().len());
    bench.call_with("other", CloudCall::ListServers).await.unwrap();
}

#[tokio::test]
async fn what_somebody_else_has_deleted_is_gone_from_the_list() {
    let bench = bench(Outage::EmptyLists).await;
    let id = bench.cloud.add_server("a", &[]).unwrap();
    assert_eq!(bench.servers().await.len(), 1);
    bench.cloud.call("DELETE", &format!("/servers/{id}"), ().into()).unwrap();
    assert_eq!(bench.servers().await.len(), 0);
}
