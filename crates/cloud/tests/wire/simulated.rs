//! Runs the client against the simulator, which tests both.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use anyhow::Result;
use ironherd_cloud::{
    Blueprint, Client, Cloud, CloudApi, Command, Error, Family, Labels, NewServer, Token,
};
use ironherd_sim::hetzner::cloud::{Outage, Project};
use ironherd_sim::hetzner::{Simulator, Timing};

/// The duration of an action. Long enough that one ends only when the test advances the clock.
const STEP: Duration = Duration::from_mins(10);

async fn start() -> Result<(Simulator, Project, Client)> {
    let hetzner = Simulator::start(Timing::default()).await?;
    let project = hetzner.add_project("token");
    project.set_action_time(STEP);
    let client = Cloud::new(&hetzner.cloud_url())?.client(Token::new("token")?);
    Ok((hetzner, project, client))
}

#[tokio::test]
async fn a_server_passes_its_statuses_and_is_locked_meanwhile() -> Result<()> {
    let (hetzner, _, client) = start().await?;
    let order = NewServer::new("a".into(), "cx23".into(), 101, "fsn1".into());
    let id = client.create_server(&order).await?.entry.id;
    let passes = async |statuses: &[&str]| {
        for status in statuses {
            assert_eq!(client.get_server(id).await.unwrap().status, *status);
            hetzner.advance(STEP);
        }
    };
    assert!(matches!(client.create_server(&order).await, Err(Error::NameTaken(_))));
    assert!(matches!(client.start(id, &Command::Reset).await, Err(Error::Locked(_))));
    passes(&["initializing", "starting", "running"]).await;
    assert!(hetzner.server(id.try_into()?).bootstrapped);

    client.start(id, &Command::Shutdown).await?;
    passes(&["stopping", "off"]).await;
    client.delete(Family::Server, id).await?;
    passes(&["deleting"]).await;
    assert!(matches!(client.get_server(id).await, Err(Error::NotFound(_))));
    Ok(())
}

#[tokio::test]
async fn a_deletion_between_pages_hides_no_other_entry() -> Result<()> {
    let (_hetzner, project, client) = start().await?;
    let add = |number| project.add_balancer(&format!("lb-{number}"), &[]);
    let ids = (0..120).map(add).collect::<Result<Vec<_>>>()?;

    let [first, second] = [(); 2].map(|()| project.hold_next_reply("GET", "/load_balancers"));
    let interfere = async {
        for (hold, id) in [(first, ids[0]), (second, ids[1])] {
            hold.reached().await;
            project.call("DELETE", &format!("/load_balancers/{id}"), ().into()).unwrap();
        }
    };
    let (listed, ()) = tokio::join!(client.list_load_balancers(), interfere);
    assert_eq!(Vec::from_iter(listed?.iter().map(|it| it.entry.id)), ids[2..]);
    assert_eq!(project.requests().len(), 4);
    Ok(())
}

#[tokio::test]
async fn an_action_succeeds_fails_or_stays_unknown() -> Result<()> {
    let (hetzner, project, client) = start().await?;
    let id = project.add_balancer("lb", &[])?;
    let upgrade = Command::ChangeType("lb21".into());

    project.fail_next_action("action_failed");
    let actions = client.start(id, &upgrade).await?;
    let impatient = client.wait(actions.clone(), Duration::from_millis(1)).await;
    assert!(matches!(impatient, Err(Error::OutcomeUnknown(_))));
    hetzner.advance(STEP);
    assert!(matches!(client.wait(actions, STEP).await, Err(Error::ActionFailed(_))));

    let actions = client.start(id, &upgrade).await?;
    hetzner.advance(STEP);
    project.fail_next("GET", "/actions", 1, 404);
    assert!(matches!(client.wait(actions.clone(), STEP).await, Err(Error::OutcomeUnknown(_))));
    client.wait(actions, STEP).await?;
    assert_eq!(project.balancers()[0].type_, "lb21");
    Ok(())
}

#[tokio::test]
async fn a_tenth_of_the_limit_is_left_to_others() -> Result<()> {
    let (_hetzner, project, client) = start().await?;
    project.spend_rate_limit(3230);
    let error = loop {
        if let Err(error) = client.list_networks().await {
            break error;
        }
    };
    assert!(matches!(error, Error::RateLimited { .. }));
    assert!((10..300).contains(&project.requests().len()));
    assert!(project.requests().iter().all(|request| request.status == 200));
    Ok(())
}

#[tokio::test]
async fn a_lost_reply_leaves_the_outcome_unknown() -> Result<()> {
    let (_hetzner, project, client) = start().await?;
    project.lose_next_reply("POST", "/placement_groups");
    let created = client.create("a", &Labels::new(), &Blueprint::PlacementGroup).await;
    assert!(matches!(created, Err(Error::OutcomeUnknown(_))));
    assert_eq!(project.contents().names(), ["placement group a"]);
    Ok(())
}

#[tokio::test]
async fn a_token_sees_its_own_project_only() -> Result<()> {
    let (hetzner, _, client) = start().await?;
    let foreign = hetzner.add_project("other").add_server("a", &[])?;
    assert_eq!(client.list_servers().await?, []);
    assert!(matches!(client.get_server(foreign).await, Err(Error::NotFound(_))));
    Ok(())
}

#[tokio::test]
async fn a_write_is_sent_only_while_it_is_permitted() -> Result<()> {
    let (hetzner, project, _) = start().await?;
    let id = project.add_server("a", &[])?;
    let client = |times: usize| {
        let asked = Arc::new(AtomicUsize::new(0));
        let cloud = Cloud::new(&hetzner.cloud_url()).unwrap();
        let cloud = cloud.permit_changes(move || asked.fetch_add(1, SeqCst) < times);
        cloud.client(Token::new("token").unwrap())
    };
    assert_eq!(client(0).start(id, &Command::Reset).await, Err(Error::NotPermitted));
    // This client loses its permission while it connects.
    assert!(matches!(client(1).start(id, &Command::Reset).await, Err(Error::OutcomeUnknown(_))));
    client(0).get_server(id).await?;
    assert_eq!(Vec::from_iter(project.requests().into_iter().map(|it| it.method)), ["GET"]);
    Ok(())
}

#[tokio::test]
async fn a_low_limit_lets_a_long_list_and_a_patient_sequence_finish() -> Result<()> {
    let (_hetzner, project, client) = start().await?;
    (0..120).try_for_each(|number| project.add_balancer(&format!("lb-{number}"), &[]).map(drop))?;
    project.pin_rate_limit(200, Duration::from_secs(90));
    assert_eq!(client.list_load_balancers().await?.len(), 120);

    let client = client.patient();
    client.list_ssh_keys().await?;
    client.create_server(&NewServer::new("a".into(), "cx23".into(), 101, "fsn1".into())).await?;
    Ok(())
}

#[tokio::test]
async fn many_concurrent_calls_send_few_requests_to_an_unresponsive_api() -> Result<()> {
    let (hetzner, project, _) = start().await?;
    project.begin_outage("*", Outage::Silence);
    let cloud = Cloud::with_timeout(&hetzner.cloud_url(), Duration::from_millis(500))?;
    let client = Arc::new(cloud.client(Token::new("token")?));
    let mut crowd = tokio::task::JoinSet::new();
    for id in 0..200 {
        let client = client.clone();
        crowd.spawn(async move { client.start(id, &Command::Reset).await });
    }
    let results = crowd.join_all().await;
    let unsent = results.iter().filter(|it| matches!(it, Err(Error::Transport(_)))).count();
    assert!(project.requests().len() < 20 && unsent > 180, "{unsent}");
    Ok(())
}
