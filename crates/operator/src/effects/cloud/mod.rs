//! Effects on Hetzner Cloud.

mod fault;
mod from_client;
mod known_ids;
mod project;
mod shared;
#[cfg(test)]
mod tests;
mod to_client;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ironherd_api::Redacted;
use ironherd_cloud::{BuildError, Cloud, Token};
use ironherd_core::Settings;
use ironherd_core::effect::{CloudCall, Fault, Outcome};
use tokio::time::Instant;

use self::project::Project;
use crate::lock::lock;

/// How long the state of an unused token is kept. Everything cached for it expires sooner.
const FORGET_AFTER: Duration = Duration::from_hours(2);

/// How long a call waits for its Hetzner Cloud actions to finish.
const ACTION_TIMEOUT: Duration = Duration::from_secs(7);

/// The Hetzner Cloud projects, by token. Objects with the same token share a client and its cached
/// lists.
pub(super) struct Projects {
    cloud: Cloud,
    list_age: Duration,
    action_timeout: Duration,
    by_token: Mutex<HashMap<Redacted<String>, Known>>,
}

struct Known {
    project: Arc<Project>,
    last_used: Instant,
}

impl Projects {
    pub(super) fn new(url: &str, settings: &Settings) -> Result<Self, BuildError> {
        let (cloud, list_age) = (Cloud::new(url)?, settings.cloud_list_age().unsigned_abs());
        Ok(Self { cloud, list_age, action_timeout: ACTION_TIMEOUT, by_token: Mutex::default() })
    }

    /// Makes every write call `permits` first, and fail if that returns false.
    pub(super) fn permit_changes(self, permits: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { cloud: self.cloud.permit_changes(permits), ..self }
    }

    pub(super) async fn call(&self, token: &Redacted<String>, call: &CloudCall) -> Outcome {
        self.project(token)?.call(call).await
    }

    fn project(&self, token: &Redacted<String>) -> Result<Arc<Project>, Fault> {
        let checked = Token::new(token.expose()).map_err(|why| Fault::Refused(why.to_string()))?;
        let (mut projects, now) = (lock(&self.by_token), Instant::now());
        projects.retain(|_, known| now - known.last_used < FORGET_AFTER);
        let known = projects.entry(token.clone()).or_insert_with(|| {
            let project = Project::new(
                self.cloud.client(checked).patient(),
                self.list_age,
                self.action_timeout,
            );
            Known { project: Arc::new(project), last_used: now }
        });
        known.last_used = now;
        Ok(known.project.clone())
    }
}
