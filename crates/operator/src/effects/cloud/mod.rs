//! Effects on Hetzner Cloud.

mod asked;
mod census;
mod fault;
mod found;
mod project;
mod shared;
#[cfg(test)]
mod tests;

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

/// Longer than anything that is remembered of a token.
const FORGET_AFTER: Duration = Duration::from_hours(2);

/// How long a call waits for its actions.
const PATIENCE: Duration = Duration::from_secs(7);

/// All projects. All who use one token share its client and its lists.
pub(super) struct Projects {
    cloud: Cloud,
    list_age: Duration,
    patience: Duration,
    by_token: Mutex<HashMap<Redacted<String>, Known>>,
}

struct Known {
    project: Arc<Project>,
    last_used: Instant,
}

impl Projects {
    pub(super) fn new(url: &str, settings: &Settings) -> Result<Self, BuildError> {
        let (cloud, list_age) = (Cloud::new(url)?, settings.cloud_list_age().unsigned_abs());
        Ok(Self { cloud, list_age, patience: PATIENCE, by_token: Mutex::default() })
    }

    /// `permits` has the last word on each change.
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
            let project =
                Project::new(self.cloud.client(checked).patient(), self.list_age, self.patience);
            Known { project: Arc::new(project), last_used: now }
        });
        known.last_used = now;
        Ok(known.project.clone())
    }
}
