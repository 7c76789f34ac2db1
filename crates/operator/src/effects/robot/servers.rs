//! Caches Robot's server list, which all hosts of an account share.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use hetzner_robot::Error;
use hetzner_robot::limits::Quota;
use hetzner_robot::server::ServerApi;
use ironherd_core::effect::{Fault, Server};
use ironherd_effects::fault;
use ironherd_effects::server::listed;
use jiff::Timestamp;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use super::number;
use crate::backoff::Backoff;

/// How long a list is cached. Refreshing it uses at most 60 of the quota's 200 calls an hour.
const FRESH: Duration = Duration::from_secs(60);

/// The least time between two lists, so that hosts which are created together share a lookup.
const SPACING: Duration = Duration::from_secs(1);

/// How many extra lists an hour may be fetched to look for servers missing from the cached one.
/// Beyond that, such a server waits for the next regular refresh.
const EARLY_LISTS: usize = 60;
const HOUR: Duration = Duration::from_hours(1);

/// The longest backoff while Robot refuses to list servers.
const LONGEST_PAUSE: Duration = Duration::from_secs(120);

/// The cached list. It is locked during a fetch, so that other callers wait for that result.
#[derive(Default)]
pub(super) struct ServerList(Mutex<State>);

#[derive(Default)]
struct State {
    listing: Option<Listing>,
    refusal: Option<Refusal>,
    early_lists: Vec<Instant>,
}

/// A cached error, returned to all hosts during the backoff so that they do not use up the quota.
struct Refusal {
    error: Error,
    backoff: Backoff,
    until: Instant,
}

struct Listing {
    asked_at: Instant,
    servers: BTreeMap<u32, Server>,
}

impl ServerList {
    /// Looks up a server. It is reported missing only by a list fetched after this call began.
    pub(super) async fn find(
        &self,
        api: &impl ServerApi,
        server: u32,
    ) -> Result<Option<Server>, Error> {
        let began = Instant::now();
        let is_conclusive = |list: &Listing| {
            list.asked_at >= began || list.is_fresh() && list.servers.contains_key(&server)
        };
        self.read(api, is_conclusive, |list| list.servers.get(&server).cloned()).await
    }

    pub(super) async fn numbers(&self, api: &impl ServerApi) -> Result<Arc<BTreeSet<u32>>, Error> {
        self.read(api, Listing::is_fresh, |list| Arc::new(list.servers.keys().copied().collect()))
            .await
    }

    pub(super) async fn rename(
        &self,
        api: &impl ServerApi,
        server: u32,
        name: &str,
    ) -> Result<(), Error> {
        let result = api.rename_server(number(server), name).await;
        let list = &mut self.0.lock().await.listing;
        match (&result, list.as_mut().and_then(|list| list.servers.get_mut(&server))) {
            (Ok(_), Some(listed)) => listed.name = name.into(),
            (Err(Error::OutcomeUnknown(_)), _) => *list = None,
            _ => {}
        }
        result.map(drop)
    }

    pub(super) async fn forget(&self) {
        self.0.lock().await.listing = None;
    }

    /// Whether the cached list and error are both so old that this cache can be dropped.
    pub(super) fn is_stale(&self) -> bool {
        self.0.try_lock().is_ok_and(|state| {
            state.listing.as_ref().is_none_or(|list| list.asked_at.elapsed() > HOUR)
                && state
                    .refusal
                    .as_ref()
                    .is_none_or(|refusal| refusal.until.elapsed() > LONGEST_PAUSE)
        })
    }

    async fn read<T>(
        &self,
        api: &impl ServerApi,
        suffices: impl FnOnce(&Listing) -> bool,
        answer: impl FnOnce(&Listing) -> T,
    ) -> Result<T, Error> {
        let State { listing, refusal, early_lists } = &mut *self.0.lock().await;
        if let Some(list) = listing.as_ref().filter(|list| suffices(list)) {
            return Ok(answer(list));
        }
        if let Some(refusal) = refusal.as_ref().filter(|refusal| Instant::now() < refusal.until) {
            return Err(refusal.error.clone());
        }
        if let Some(list) = listing.as_ref().filter(|list| list.is_fresh()) {
            early_lists.retain(|asked_at| asked_at.elapsed() < HOUR);
            if early_lists.len() >= EARLY_LISTS {
                let until = Timestamp::now() + FRESH.saturating_sub(list.asked_at.elapsed());
                return Err(Error::RateLimited { quota: Quota::ServerRead, until });
            }
            early_lists.push(Instant::now());
            sleep_until(list.asked_at + SPACING).await;
        }

        let asked_at = Instant::now();
        let result = api.list_servers().await;
        let earlier = refusal.take();
        // Back off only for refusals. The client handles outages, quotas and rejected logins.
        if let Some(error) =
            result.as_ref().err().filter(|it| matches!(fault(it), Fault::Refused(_)))
        {
            let first = || Backoff::without_jitter(SPACING, LONGEST_PAUSE);
            let mut backoff = earlier.map_or_else(first, |earlier| earlier.backoff);
            let until = Instant::now() + backoff.next_delay();
            *refusal = Some(Refusal { error: error.clone(), backoff, until });
        }
        let servers = result?.into_iter();
        let servers = servers.filter_map(|it| Some((it.number.0.try_into().ok()?, listed(&it))));
        Ok(answer(listing.insert(Listing { asked_at, servers: servers.collect() })))
    }
}

impl Listing {
    fn is_fresh(&self) -> bool {
        self.asked_at.elapsed() < FRESH
    }
}

#[cfg(test)]
mod tests {
    use futures::future::try_join_all;
    use hetzner_robot::server::{self, MockServerApi};
    use hetzner_robot::{ApiError, ErrorCode};
    use tokio::time::advance;

    use super::*;

    /// A mock that returns exactly these lists, in order.
    fn robot(lists: &[&'static [u32]]) -> MockServerApi {
        let mut api = MockServerApi::new();
        for &list in lists {
            let servers = list.iter().map(|&server| server::Server::new(number(server))).collect();
            api.expect_list_servers().once().return_once(|| Ok(servers));
        }
        api
    }

    #[tokio::test(start_paused = true)]
    async fn one_list_serves_all_hosts_until_it_is_old() {
        let (list, api) = (ServerList::default(), robot(&[&[1, 2], &[1]]));
        assert!(list.find(&api, 1).await.unwrap().is_some());
        advance(FRESH / 2).await;
        assert!(list.find(&api, 2).await.unwrap().is_some());
        advance(FRESH).await;
        assert_eq!(*list.numbers(&api).await.unwrap(), [1].into());
    }

    #[tokio::test(start_paused = true)]
    async fn missing_servers_share_one_new_lookup() {
        let (list, api) = (ServerList::default(), robot(&[&[1], &[1, 2]]));
        list.find(&api, 1).await.unwrap();
        advance(SPACING / 2).await;
        let found = try_join_all([2, 3, 4].map(|server| list.find(&api, server))).await.unwrap();
        assert_eq!(found.iter().map(Option::is_some).collect::<Vec<_>>(), [true, false, false]);
    }

    #[tokio::test(start_paused = true)]
    async fn an_hour_of_refusals_costs_few_calls_however_many_hosts_ask() {
        let (list, mut api) = (ServerList::default(), MockServerApi::new());
        api.expect_list_servers()
            .times(30..40)
            .returning(|| Err(Error::InvalidInput(ApiError::new(400, ErrorCode::InvalidInput))));
        for host in 0..3600 {
            assert!(list.find(&api, host).await.is_err());
            advance(Duration::from_secs(1)).await;
        }
        advance(LONGEST_PAUSE).await;
        assert!(list.find(&robot(&[&[1]]), 1).await.unwrap().is_some());
    }

    #[tokio::test(start_paused = true)]
    async fn missing_servers_that_arrive_one_by_one_leave_the_quota_open() {
        let (list, mut api) = (ServerList::default(), MockServerApi::new());
        api.expect_list_servers().times(100..=120).returning(|| Ok(Vec::new()));
        for server in 0..1800 {
            assert!(!matches!(list.find(&api, server).await, Ok(Some(_))));
            advance(Duration::from_secs(2)).await;
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_new_name_shows_without_another_list() {
        let (list, mut api) = (ServerList::default(), robot(&[&[1]]));
        api.expect_rename_server().once().returning(|it, _| Ok(server::Server::new(it).into()));
        list.find(&api, 1).await.unwrap();
        list.rename(&api, 1, "bm-worker").await.unwrap();
        assert_eq!(list.find(&api, 1).await.unwrap().unwrap().name, "bm-worker");
    }
}
