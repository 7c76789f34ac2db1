//! A group of machines that replace one another: a control plane or a MachineDeployment.

use std::fmt;

use ironherd_api::host::Reservation;

use crate::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Group<'a> {
    /// The control plane of the Cluster with this name.
    ControlPlane(&'a str),
    /// The MachineDeployment with this name.
    Deployment(&'a str),
}

impl<'a> Group<'a> {
    pub(crate) fn of(machine: &'a HetznerBareMetalMachine, seen: &'a Observed) -> Option<Self> {
        let by_own_labels = || Self::by_labels(machine, seen.cluster_name_of(machine)?);
        seen.owner_of(machine).and_then(Self::of_owner).or_else(by_own_labels)
    }

    pub(crate) fn of_owner(owner: &'a Machine) -> Option<Self> {
        Self::by_labels(owner, &owner.spec.cluster_name)
    }

    /// The group that a host is reserved for.
    pub(crate) fn of_reservation(reservation: &'a Reservation) -> Self {
        let deployment = reservation.machine_deployment.as_deref();
        deployment.map_or(Self::ControlPlane(&reservation.control_plane_of), Self::Deployment)
    }

    fn by_labels(object: &'a impl Resource, cluster: &'a str) -> Option<Self> {
        match label_of(object, label::CONTROL_PLANE) {
            Some(_) => Some(Self::ControlPlane(cluster)),
            None => label_of(object, label::MACHINE_DEPLOYMENT).map(Self::Deployment),
        }
    }

    /// The group's Machines in the namespace of `sibling` that are not being deleted.
    pub(crate) fn members<'s, S: Resource>(
        self,
        sibling: &S,
        seen: &'s Observed,
    ) -> impl Iterator<Item = &'s Machine> + use<'a, 's, S> {
        let owners = in_namespace(&seen.owners, sibling);
        owners.filter(move |owner| Group::of_owner(owner) == Some(self) && !is_deleting(*owner))
    }

    /// How many Machines the group should have, if that is known. In a move, its object may not
    /// have arrived yet.
    pub(crate) fn replicas(self, sibling: &impl Resource, seen: &Observed) -> Option<usize> {
        let replicas = match self {
            Self::ControlPlane(name) => match find(&seen.clusters, sibling, name)? {
                cluster if is_deleting(cluster) => 0,
                cluster => cluster.status.as_ref()?.control_plane.as_ref()?.desired_replicas?,
            },
            Self::Deployment(name) => match find(&seen.deployments, sibling, name)? {
                deployment if is_deleting(deployment) => 0,
                deployment => deployment.spec.replicas?,
            },
        };
        replicas.try_into().ok()
    }
}

/// Formats as `status.reservedFor` does.
impl fmt::Display for Group<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ControlPlane(cluster) => write!(f, "ControlPlane/{cluster}"),
            Self::Deployment(name) => write!(f, "MachineDeployment/{name}"),
        }
    }
}
