//! Checks the Cloud tokens, the first page of each list, and the resources that templates name.

mod catalog;
mod replies;

use std::collections::BTreeMap;
use std::env;

use futures::{StreamExt, stream};
use ironherd_api::Redacted;
use ironherd_api::names::cloud_label::IMAGE_NAME;
use ironherd_cloud::{Client, Cloud, CloudApi, Error, Image, ImageFilter, Token};
use ironherd_core::doctor::{CloudOrder, ClusterNeeds, Needs};
use jiff::Timestamp;

use self::replies::{LISTS, explain};
use super::findings::{Check, Finding, Findings, Verdict};
use super::problem::Problem;

const VARIABLE: &str = "HCLOUD_TOKEN";
const PROJECTS_AT_ONCE: usize = 4;

/// The most image look-ups per project. Each name and architecture costs two requests.
const MAX_LOOK_UPS: usize = 20;

/// The clusters that share a token.
#[derive(Default)]
struct TokenUsers<'a> {
    sources: Vec<&'a str>,
    clusters: Vec<&'a ClusterNeeds>,
}

pub(super) async fn check(cloud: &Cloud, needs: &Needs, findings: &Findings) {
    for stray in &needs.strays {
        for check in [Check::Keys, Check::ServerTypes, Check::CloudImages] {
            findings.note(check, stray, Err(Problem::ProjectUnknown.into()));
        }
    }
    let own = env::var_os(VARIABLE).map(|it| Redacted::new(it.to_string_lossy().trim().to_owned()));
    let own = own.filter(|token| !token.expose().is_empty());
    let check = async |(token, users): (&str, TokenUsers<'_>)| match Token::new(token) {
        Ok(token) => check_project(&cloud.client(token), &users, findings).await,
        // Only the environment's token can be malformed: those from Secrets are already validated.
        Err(error) => users.note_unusable(Problem::VariableUnusable.because(error), findings),
    };
    let projects = gather(&needs.clusters, own.as_ref(), findings);
    stream::iter(projects).for_each_concurrent(PROJECTS_AT_ONCE, check).await;
}

/// Groups the clusters by token, and records a finding for each token that cannot be read.
fn gather<'a>(
    clusters: &'a [ClusterNeeds],
    own: Option<&'a Redacted<String>>,
    findings: &Findings,
) -> BTreeMap<&'a str, TokenUsers<'a>> {
    let mut projects: BTreeMap<&str, TokenUsers<'_>> = BTreeMap::new();
    for cluster in clusters {
        match &cluster.token {
            Some(Ok(token)) => projects.entry(token.expose()).or_default().add(cluster),
            Some(Err(lack)) => {
                TokenUsers { sources: vec![&cluster.secret], clusters: vec![cluster] }
                    .note_unusable(Finding::lacking(lack), findings)
            }
            None => {}
        }
    }
    if let Some(token) = own {
        projects.entry(token.expose()).or_default().sources.push(VARIABLE);
    }
    projects
}

impl<'a> TokenUsers<'a> {
    fn add(&mut self, cluster: &'a ClusterNeeds) {
        if !self.sources.contains(&cluster.secret.as_str()) {
            self.sources.push(&cluster.secret);
        }
        self.clusters.push(cluster);
    }

    fn subject(&self) -> String {
        self.sources.join(", ")
    }

    fn has_keys(&self) -> bool {
        self.clusters.iter().any(|cluster| !cluster.keys.is_empty())
    }

    fn orders(&self) -> impl Iterator<Item = &'a CloudOrder> {
        self.clusters.iter().flat_map(|cluster| &cluster.orders)
    }

    /// Records why the token is unusable, and marks the checks that need it as not checked.
    fn note_unusable(&self, why: Finding, findings: &Findings) {
        findings.note(Check::CloudTokens, self.subject(), Err(why));
        let has_orders = self.orders().next().is_some();
        for (check, is_needed) in [
            (Check::CloudReplies, true),
            (Check::Keys, self.has_keys()),
            (Check::ServerTypes, has_orders),
            (Check::CloudImages, has_orders),
        ] {
            if is_needed {
                findings.note(check, self.subject(), Err(Problem::NoAccess.into()));
            }
        }
    }
}

async fn check_project(client: &Client, users: &TokenUsers<'_>, findings: &Findings) {
    let mut project = Project { client, fatal_error: None, images: BTreeMap::new() };
    let mut pages = Vec::new();
    for (list, request, gaps) in LISTS {
        let page = project.read(request, client.first_page(list)).await;
        pages.push(page.map(|page| gaps(&page)));
    }
    if let Err(why) = replies::token_verdict(&pages) {
        return users.note_unusable(why, findings);
    }
    findings.note(Check::CloudTokens, "", Ok(()));
    for page in pages {
        let gaps = page.unwrap_or_else(|finding| vec![finding]);
        findings.note_all(Check::CloudReplies, users.subject(), gaps);
    }

    if users.has_keys() {
        let stored = project.read("/ssh_keys", client.list_ssh_keys()).await;
        for (by, key) in users.clusters.iter().flat_map(|cluster| &cluster.keys) {
            let stored = stored.as_ref().map_err(Finding::clone);
            findings.note(Check::Keys, by, stored.and_then(|all| catalog::judge_key(key, all)));
        }
    }
    if users.orders().next().is_some() {
        let types = project.read("/server_types", client.list_server_types()).await;
        for order in users.orders() {
            let types = types.as_ref().map_err(Finding::clone);
            let type_ = types.and_then(|all| catalog::find_type(order, all));
            let image = match &type_ {
                Ok(type_) => project.check_image(&order.image, &type_.architecture).await,
                Err(_) => Err(Problem::ImageWithoutType.into()),
            };
            let type_ = type_.and_then(|it| catalog::judge_type(order, it, Timestamp::now()));
            findings.note(Check::ServerTypes, &order.by, type_);
            findings.note(Check::CloudImages, &order.by, image);
        }
    }
}

struct Project<'a> {
    client: &'a Client,
    /// An error that every further request would hit too. Once it is set, nothing more is sent.
    fatal_error: Option<Finding>,
    /// Cached look-ups, by image name and architecture.
    images: BTreeMap<(String, String), Result<Vec<Image>, Finding>>,
}

impl Project<'_> {
    async fn read<T>(
        &mut self,
        request: &'static str,
        reply: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Finding> {
        if let Some(fatal_error) = &self.fatal_error {
            return Err(fatal_error.clone());
        }
        reply.await.map_err(|error| match error {
            Error::Transport(_) | Error::Unauthorized { .. } | Error::RateLimited { .. } => {
                self.fatal_error.insert(explain(&error)).clone()
            }
            _ => explain(&error).in_reply_to(request),
        })
    }

    async fn check_image(&mut self, name: &str, architecture: &str) -> Verdict {
        let found = self.find_images(name, architecture).await?;
        let other = if architecture == "x86" { "arm" } else { "x86" };
        let exists_for_other_arch = found.is_empty()
            && self.find_images(name, other).await.is_ok_and(|images| !images.is_empty());
        catalog::judge_image((name, architecture), &found, exists_for_other_arch, Timestamp::now())
    }

    /// Finds images by name and by label, as the operator does.
    async fn find_images(&mut self, name: &str, architecture: &str) -> Result<Vec<Image>, Finding> {
        let key = (name.to_owned(), architecture.to_owned());
        if let Some(known) = self.images.get(&key) {
            return known.clone();
        } else if self.images.len() >= MAX_LOOK_UPS {
            return Err(Problem::TooManyImages.into());
        }
        let client = self.client;
        let both = async {
            let mut images = client.find_images(ImageFilter::Name(name), architecture).await?;
            let labelled = ImageFilter::Label(IMAGE_NAME, name);
            images.extend(client.find_images(labelled, architecture).await?);
            images.sort_by_key(|image| image.entry.id);
            images.dedup_by_key(|image| image.entry.id);
            Ok(images)
        };
        let found = self.read("/images", both).await;
        self.images.entry(key).or_insert(found).clone()
    }
}
