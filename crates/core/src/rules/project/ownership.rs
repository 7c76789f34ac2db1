//! Which cluster owns a cloud resource. The labels are CAPH's, plus one for the namespace.

use super::{Actor, Project, noun};
use crate::effect::project::{Entry, Labels};
use crate::prelude::*;

const OWNED: &str = "owned";

/// What a server or a firewall is for.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    ControlPlane,
    Worker,
    Bastion,
    /// Any node. Only the firewall has this role.
    Node,
}

impl Role {
    pub(super) fn label(self) -> &'static str {
        match self {
            Self::ControlPlane => "control_plane",
            Self::Worker => "worker",
            Self::Bastion => "bastion",
            Self::Node => "node",
        }
    }

    pub(crate) fn is_on(self, entry: &Entry) -> bool {
        entry.labels.get(cloud_label::ROLE).is_some_and(|role| role == self.label())
    }
}

impl Project<'_> {
    pub(crate) fn labels(&self) -> Labels {
        Labels::from([
            (self.key(), OWNED.into()),
            (cloud_label::NAMESPACE.into(), namespace(self.cluster).into()),
        ])
    }

    /// The name for a resource of the cluster.
    pub(crate) fn name_for(&self, thing: &str) -> String {
        format!("{}-{}", name(self.cluster), thing.trim())
    }

    pub(crate) fn owns(&self, entry: &Entry) -> bool {
        let home = entry.labels.get(cloud_label::NAMESPACE);
        entry.labels.get(&self.key()).is_some_and(|value| value == OWNED)
            && home.is_none_or(|home| home == namespace(self.cluster))
    }

    /// Whether it also has the namespace label, which rules out another cluster of the same name.
    pub(crate) fn surely_owns(&self, entry: &Entry) -> bool {
        self.owns(entry) && entry.labels.contains_key(cloud_label::NAMESPACE)
    }

    /// The one item that the cluster owns. More than one is an error.
    pub(crate) fn only_own<'i, T>(
        &self,
        family: Family,
        items: &'i [T],
        entry: impl Fn(&T) -> &Entry,
    ) -> Flow<Option<&'i T>> {
        let mut own = items.iter().filter(|item| self.owns(entry(item)));
        match (own.next(), own.next()) {
            (Some(one), Some(other)) => {
                let (noun, one, other) = (noun(family), &entry(one).name, &entry(other).name);
                let message = format!(
                    "Both {noun} {one:?} and {other:?} have the label {}. Remove it from one.",
                    self.key()
                );
                not_ready(reason::OWNED_BY_OTHERS, message)
            }
            (only, _) => Ok(only),
        }
    }

    /// Creates a resource, and returns its ID.
    pub(crate) fn create(
        &self,
        draft: &mut Draft<'_, impl Actor>,
        family: Family,
        name: String,
        blueprint: Blueprint,
    ) -> Flow<u64> {
        let what = creation(family, &name);
        let mut labels = self.labels();
        // The role tells the nodes' firewall from the bastion's.
        if matches!(blueprint, Blueprint::FirewallWithRules(_)) {
            labels.insert(cloud_label::ROLE.into(), Role::Node.label().into());
        }
        let resource = NewResource { name, labels, blueprint };
        self.change(draft, CloudCall::Create(resource), &what)
    }

    /// Adds the namespace label, which CAPH omits, so that no cluster of the same name can take it.
    pub(crate) fn mark(
        &self,
        draft: &mut Draft<'_, impl Actor>,
        family: Family,
        entry: &Entry,
    ) -> Flow {
        self.relabel(draft, family, entry, |entry| entry.labels.extend(self.labels()))
    }

    /// Updates the name and the labels, if `edit` changes them.
    pub(crate) fn relabel(
        &self,
        draft: &mut Draft<'_, impl Actor>,
        family: Family,
        entry: &Entry,
        edit: impl FnOnce(&mut Entry),
    ) -> Flow {
        let mut wanted = entry.clone();
        edit(&mut wanted);
        if wanted == *entry {
            return Ok(());
        }
        let what = format!("set the name and labels of {} {:?}", noun(family), wanted.name);
        self.change(draft, CloudCall::Relabel(family, entry.id, wanted.name, wanted.labels), &what)
    }

    fn key(&self) -> String {
        format!("{}{}", cloud_label::CLUSTER_PREFIX, name(self.cluster))
    }
}

/// The purpose of the action that creates a resource.
pub(crate) fn creation(family: Family, name: &str) -> String {
    format!("create {} {name:?}", noun(family))
}
