//! The load balancers of a project.

use std::net::{IpAddr, Ipv4Addr};

use ironherd_core::effect::project::{Balancer, Check, Entry, Target};
use ironherd_core::effect::{BalancerChange, Fault};

use super::project::Project;

impl Project {
    pub(crate) fn add_balancer(&mut self, entry: Entry) -> &mut Balancer {
        let balancer = self.balancers.entry(entry.id).or_default();
        balancer.ipv4 = Some(Ipv4Addr::new(198, 51, 100, entry.id as u8));
        (balancer.type_, balancer.algorithm) = ("lb11".into(), "round_robin".into());
        balancer.entry = entry;
        balancer
    }

    /// Returns the project's load balancer. Panics unless there is exactly one.
    #[track_caller]
    pub(crate) fn balancer(&mut self) -> &mut Balancer {
        assert_eq!(self.balancers.len(), 1, "{:?}", self.names());
        self.balancers.values_mut().next().unwrap()
    }

    pub(super) fn change_balancer(
        &mut self,
        id: u64,
        change: &BalancerChange,
    ) -> Result<(), Fault> {
        let balancer = self.balancers.get_mut(&id).unwrap();
        let mut add = |target| {
            assert!(!balancer.targets.contains(&target), "{target} is added twice");
            balancer.targets.push(target);
        };
        match change.clone() {
            BalancerChange::AddServer { id, is_private } => {
                let server =
                    self.servers.get(&id).ok_or(Fault::Refused("no such server".into()))?;
                let networks = &server.private_ips;
                if is_private && !balancer.networks.iter().any(|it| networks.contains_key(it)) {
                    return Err(Fault::Refused("they share no network".into()));
                }
                add(Target::Server(id));
            }
            BalancerChange::AddAddress(address @ IpAddr::V4(ipv4)) if ipv4.is_private() => {
                let networks = balancer.networks.iter().map(|id| &self.networks[id]);
                if !networks.flat_map(|it| it.vswitches.values()).any(|it| it.contains(&address)) {
                    return Err(Fault::Refused("no vSwitch has the address".into()));
                }
                add(Target::Address(address));
            }
            BalancerChange::AddAddress(address) => add(Target::Address(address)),
            BalancerChange::RemoveTarget(target) => self.remove_target(id, target),
            BalancerChange::Type(type_) => balancer.type_ = type_,
            BalancerChange::Algorithm(algorithm) => balancer.algorithm = algorithm,
            BalancerChange::Attach(network) => balancer.networks.push(network),
            BalancerChange::Detach(network) => balancer.networks.retain(|it| *it != network),
            BalancerChange::DeleteService(port) => {
                balancer.services.retain(|it| it.listen_port != port);
            }
            BalancerChange::AddService(mut service) => {
                let mut default = Check::default();
                default.port = service.destination_port;
                service.check.get_or_insert(default);
                balancer.services.push(service);
            }
            BalancerChange::UpdateService(service) => {
                let mut all = balancer.services.iter_mut();
                let old = all.find(|old| old.listen_port == service.listen_port).unwrap();
                let kept = std::mem::replace(old, service).check;
                old.check = old.check.take().or(kept);
            }
        }
        Ok(())
    }

    pub(super) fn remove_target(&mut self, id: u64, target: Target) {
        let targets = &mut self.balancers.get_mut(&id).unwrap().targets;
        self.outages += usize::from(*targets == [target]);
        targets.retain(|other| *other != target);
    }
}
