//! Tests of the state machines, run against the simulated [`world`].
//!
//! The private keys in `keys/` were generated for these tests and protect nothing.

#![cfg(test)]

mod admission;
mod association;
mod back_off;
mod blameless;
mod bootstrap_data;
mod capacity;
mod checks;
mod claim;
mod cleaning;
mod cloud;
mod cluster;
mod continuity;
mod control_plane_first;
mod crashes;
mod disk_images;
mod disk_rules;
mod doctor;
mod first_boot_without_ssh;
mod guards;
mod hints;
mod host_keys;
mod images;
mod inspection;
mod layout;
mod namespace_deletion;
mod node_names;
mod oversize;
mod placement;
mod private_network;
mod provisioning;
mod quarantine;
mod quota;
mod reboots;
mod release;
mod remediation;
mod rescue_secret;
mod reuse;
mod secrets;
mod selectors;
mod server_state;
mod simulation;
mod takeover;
mod temporary_key;
mod used_secrets;
mod workload;
mod world;

/// A faster allocator: with the system's, the simulation spends over a quarter of its time
/// allocating.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

mod prelude {
    pub(crate) use ironherd_api::conditions::*;
    pub(crate) use ironherd_api::host::ProvisioningState as State;
    pub(crate) use ironherd_api::names::{annotation, label};
    pub(crate) use ironherd_core::effect::{
        Effect, Fault, KubernetesCall, ResetType, RobotCall, SshCall,
    };
    pub(crate) use kube::ResourceExt;
    pub(crate) use serde_json::{Value, json};

    pub(crate) use crate::world::hardware::{DATA_WWN, OS_WWN, disk};
    pub(crate) use crate::world::healing::{RebootMethod, RemediationResult, reboot_up_to};
    pub(crate) use crate::world::nodes::{FixedBy, NodeFault};
    pub(crate) use crate::world::user::{ACCOUNT, PASSWORD};
    pub(crate) use crate::world::view::Conditions;
    pub(crate) use crate::world::{
        BareMetalMachine, CloudMachine, CloudRemediation, CloudTemplate, Cluster, HetznerCluster,
        Host, Machine, MachineDeployment, Remediation, World, minutes, seconds,
    };
}
