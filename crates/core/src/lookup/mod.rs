//! What each `step` needs to observe, and which changes must wake it.
//!
//! The operator follows these rules, and so does the simulation, apart from those for Namespaces
//! and workload clusters. They are no part of the stable interface.

mod key;
mod needs;
mod topic;

use std::sync::Arc;

use k8s_openapi::api::core::v1::Namespace;

pub use self::key::Key;
pub use self::needs::{Driven, is_namespace_skipped, observe_for_workload, observe_namespace};
pub use self::topic::{Indexed, Topic};
use crate::prelude::*;
pub use crate::reconcile::StepFn;
pub use crate::reconcile::oversize::{left_out, mark_left_out};
pub use crate::secret::has_lifecycle;

/// The part of an object that a reader watches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    /// All of it.
    Whole,
    /// All but its status.
    MetadataAndSpec,
}

impl Part {
    /// The parts that differ between two versions. Fields that the Rust type lacks are ignored.
    pub fn changed<K>(old: Option<&K>, new: Option<&K>) -> &'static [Self]
    where
        K: Resource + Clone + PartialEq,
    {
        const ALL: &[Part] = &[Part::Whole, Part::MetadataAndSpec];
        let (Some(old), Some(mut new)) = (old, new.cloned()) else { return ALL };
        new.meta_mut().resource_version.clone_from(&old.meta().resource_version);
        // The generation, which is metadata, counts the changes to the spec.
        match (new.meta() == old.meta(), new == *old) {
            (false, _) => ALL,
            (true, false) => &[Self::Whole],
            (true, true) => &[],
        }
    }
}

/// The known objects of one kind, as one reader sees them.
pub trait Source<K> {
    /// Finds the objects under a topic. The reader is woken when their `watched` part changes.
    fn find(&self, topic: Topic, watched: Option<Part>) -> Vec<Arc<K>>;

    /// Finds objects, and watches all of their changes.
    fn read(&self, topic: Topic) -> Vec<Arc<K>> {
        self.find(topic, Some(Part::Whole))
    }

    /// Finds objects, and watches their metadata and spec.
    fn read_specs(&self, topic: Topic) -> Vec<Arc<K>> {
        self.find(topic, Some(Part::MetadataAndSpec))
    }

    /// Finds objects without watching them.
    fn get_untracked(&self, topic: Topic) -> Vec<Arc<K>> {
        self.find(topic, None)
    }
}

/// A [`Source`] of every kind that is observed.
pub trait Sources:
    Source<Namespace>
    + Source<Cluster>
    + Source<HetznerCluster>
    + Source<Machine>
    + Source<MachineDeployment>
    + Source<HetznerBareMetalMachine>
    + Source<HCloudMachine>
    + Source<HetznerBareMetalHost>
    + Source<HetznerBareMetalRemediation>
    + Source<HCloudRemediation>
{
}
