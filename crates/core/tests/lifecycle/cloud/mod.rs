//! Clusters and machines in Hetzner Cloud.

mod actions;
mod balancer;
mod bastion;
mod cluster;
mod install;
mod machine;
mod outages;
mod remediation;
mod server_state;
mod targets;
mod teardown;
mod template;

mod prelude {
    pub(crate) use ironherd_api::names::cloud_label;
    pub(crate) use ironherd_core::effect::project::{Entry, Labels, Service, Target};
    pub(crate) use ironherd_core::effect::{BalancerChange, CloudCall, Power};

    pub(crate) use crate::prelude::*;
    pub(crate) use crate::world::project::{OTHER_TOKEN, TOKEN};

    pub(crate) type InjectFault<T = World> = fn(&mut T);

    pub(crate) const NONE: [&str; 0] = [];

    pub(crate) fn is_cloud(effect: &Effect) -> bool {
        matches!(effect, Effect::Cloud(..))
    }

    pub(crate) fn outage() -> Fault {
        Fault::Unavailable("503".into())
    }

    pub(crate) fn power_actions(world: &World) -> Vec<Power> {
        let pressed = world.cloud_changes().into_iter().filter_map(|call| match call {
            CloudCall::Power(_, power) if *power != Power::Shutdown => Some(*power),
            _ => None,
        });
        pressed.collect()
    }

    pub(crate) fn with_image_url() -> Value {
        json!({
            "imageName": null,
            "imageURL": "oci://example.com/os:1",
            "imageURLCommand": "flash.sh",
        })
    }

    pub(crate) fn labels(pairs: &[(&str, &str)]) -> Labels {
        pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
    }
}
