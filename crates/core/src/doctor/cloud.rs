//! What a cluster's Hetzner Cloud project must have.

use ironherd_api::cloud_machine::HCloudMachineSpec;
use ironherd_api::cluster::CloudSshKey;

use super::{Lack, Namespace, cluster_name, is_of_class, owner, title, value};
use crate::prelude::*;
use crate::rules::cluster_spec::{locations, rescue_key_ref};
use crate::rules::install::cloud_image::PLACEHOLDER_IMAGE;
use crate::rules::secrets::{self, Secret};

/// A cloud server that ironherd may have to create.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CloudOrder {
    /// The object that needs it.
    pub by: String,
    /// The name of its type.
    pub type_: String,
    /// The name of its image.
    pub image: String,
    /// Where it goes, unless its Machine has a failure domain. Empty if that is not known.
    pub locations: Vec<String>,
}

/// An SSH key of a project.
#[derive(Clone, Debug, PartialEq)]
pub enum CloudKey {
    /// By its name in a spec.
    Named(String),
    /// By its name in the cluster's Secret.
    NamedInSecret(Redacted<String>),
    /// The cluster's rescue key, by its fingerprint.
    Rescue(Result<String, Lack>),
}

/// A template, or a machine that has no server yet.
struct NeededServer<'a> {
    by: String,
    cluster: Option<&'a str>,
    spec: &'a HCloudMachineSpec,
}

impl Namespace {
    pub(super) fn cloud_needs(
        &self,
        draft: &Draft<'_, HetznerCluster>,
    ) -> (Vec<(String, CloudKey)>, Vec<CloudOrder>) {
        let (cluster, own) = (draft.before, title(draft.before));
        let (mut keys, mut orders) = (Vec::new(), Vec::new());
        keys.extend(cluster.spec.ssh_keys.iter().flat_map(|it| named(&own, &it.hcloud)));

        let is_own =
            |needed: &NeededServer<'_>| self.cluster_for(needed).is_some_and(|it| title(it) == own);
        for NeededServer { by, cluster: owner, spec } in self.needed_servers().filter(is_own) {
            keys.extend(named(&by, &spec.ssh_keys));
            if non_blank(&spec.image_url).is_some() {
                keys.push((by.clone(), CloudKey::Rescue(rescue_fingerprint(draft))));
            }
            let is_sure = owner.is_some() || self.seen.hetzner_clusters.len() == 1;
            orders.push(CloudOrder {
                by,
                type_: spec.type_.trim().into(),
                image: non_blank(&spec.image_name).unwrap_or(PLACEHOLDER_IMAGE).into(),
                locations: if is_sure { locations(cluster) } else { Vec::new() },
            });
        }
        if let Some(bastion) = &cluster.spec.bastion {
            let first = cluster.spec.control_plane_regions.first().map(|region| region.trim());
            keys.extend(named(&own, &bastion.ssh_keys));
            let location = non_blank(&bastion.region).or(first).map(str::to_lowercase);
            orders.push(CloudOrder {
                by: format!("The bastion of {own}"),
                type_: bastion.type_.trim().into(),
                image: bastion.image_name.trim().into(),
                locations: Vec::from_iter(location),
            });
        }

        let reference = &cluster.spec.hetzner_secret_ref;
        if !orders.is_empty()
            && let Ok(secret) = Secret::read(draft, &reference.name)
            && let Ok(name) = secret.text(&reference.key.ssh_key)
        {
            keys.push((own, CloudKey::NamedInSecret(Redacted::new(name.trim().into()))));
        }
        (keys, orders)
    }

    pub(super) fn strays(&self) -> impl Iterator<Item = String> {
        self.needed_servers().filter(|it| self.cluster_for(it).is_none()).map(|it| it.by)
    }

    fn needed_servers(&self) -> impl Iterator<Item = NeededServer<'_>> {
        let needed = |by, cluster, spec| NeededServer { by, cluster, spec };
        let templates = self.cloud_templates.iter().filter(|template| !is_of_class(*template));
        let templates =
            templates.map(move |it| needed(title(it), owner(it), &it.spec.template.spec));
        let machines = self.seen.cloud_machines.iter().filter(|it| it.spec.provider_id.is_none());
        templates.chain(machines.map(move |it| needed(title(&**it), owner(&**it), &it.spec)))
    }

    /// The cluster that would create the server. Without an owner, all must share one project.
    fn cluster_for(&self, needed: &NeededServer<'_>) -> Option<&HetznerCluster> {
        let mut clusters = self.seen.hetzner_clusters.iter().map(AsRef::as_ref);
        if let Some(wanted) = needed.cluster {
            return clusters.find(|cluster| cluster_name(cluster) == wanted);
        }
        let first = clusters.next()?;
        let secret = &first.spec.hetzner_secret_ref;
        clusters.all(|other| other.spec.hetzner_secret_ref == *secret).then_some(first)
    }
}

fn named(by: &str, keys: &[CloudSshKey]) -> Vec<(String, CloudKey)> {
    keys.iter().map(|key| (by.into(), CloudKey::Named(key.name.trim().into()))).collect()
}

fn rescue_fingerprint(draft: &Draft<'_, HetznerCluster>) -> Result<String, Lack> {
    let missing = "imageURL needs the HetznerCluster's sshKeys.robotRescueSecretRef.";
    let reference = rescue_key_ref(draft.before).ok_or_else(|| Lack::Unusable(missing.into()))?;
    Ok(value(secrets::key_pair(draft, reference))?.fingerprint)
}
