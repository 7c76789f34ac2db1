//! Runs a real node for each simulated server of an account, and a listener for each load balancer.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use ironherd_sim::hetzner::cloud::{Contents, Project, Target};
use ironherd_sim::hetzner::{InstallOutcome, Running, ServerSnapshot};
use serde_json::json;
use tokio::sync::Mutex;
use tokio::time::sleep;

use super::forwarder::Forwarder;
use super::node::{CloudInit, Node, Seed};
use super::private;
use super::progress::Progress;
use super::stage::Stage;

const POLL_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Datacenter<'a> {
    stage: &'a Stage,
    progress: Progress,
    pub(super) dedicated: &'static [u32],
    pub(super) project: Project,
    /// The ID of the vSwitch that each dedicated server must be on when its node boots.
    pub(super) vswitch: Option<u32>,
    /// Keyed by Robot server number or cloud server ID.
    nodes: Mutex<BTreeMap<u32, Installed>>,
}

struct Installed {
    node: Node,
    /// The server's install count when this node was created.
    generation: usize,
    is_in_cloud_init: bool,
}

/// A running node, with the identity of its simulated server.
#[derive(Debug)]
pub(super) struct RunningNode {
    pub(super) number: u32,
    pub(super) provider_id: String,
    pub(super) address: String,
    pub(super) boot_id: String,
}

impl<'a> Datacenter<'a> {
    pub(super) fn new(
        stage: &'a Stage,
        progress: Progress,
        dedicated: &'static [u32],
        project: Project,
        vswitch: Option<u32>,
    ) -> Self {
        Self { stage, progress, dedicated, project, vswitch, nodes: Mutex::default() }
    }

    /// Keeps the nodes and load balancers in sync with the simulator, until one of them fails.
    pub(super) async fn follow(&self) -> Result<()> {
        let mut balancers = BTreeMap::new();
        loop {
            let contents = self.project.contents();
            follow_balancers(&mut balancers, routes(&contents)).await?;
            self.follow_servers(&contents).await?;
            sleep(POLL_INTERVAL).await;
        }
    }

    pub(super) async fn running(&self) -> Vec<RunningNode> {
        let nodes = self.nodes.lock().await;
        let running = nodes.iter().filter_map(|(&number, installed)| {
            let scheme = if self.dedicated.contains(&number) { "hrobot" } else { "hcloud" };
            Some(RunningNode {
                number,
                provider_id: format!("{scheme}://{number}"),
                address: self.address_of(number),
                boot_id: installed.node.boot_id()?.into(),
            })
        });
        running.collect()
    }

    /// The address that the server's Node must have: its private one, if the cluster has those.
    fn address_of(&self, number: u32) -> String {
        let in_cloud = self.project.contents().servers.remove(&number.into());
        match (in_cloud.and_then(|it| it.private_ips.values().next().copied()), self.vswitch) {
            (Some(private), _) => private.to_string(),
            (None, Some(_)) => private::address(number).to_string(),
            (None, None) => self.stage.hetzner.server(number).address.to_string(),
        }
    }

    /// How many nodes are running and have finished cloud-init.
    pub(super) async fn booted(&self) -> usize {
        let nodes = self.nodes.lock().await;
        nodes.values().filter(|it| it.node.boot_id().is_some() && !it.is_in_cloud_init).count()
    }

    /// Runs a shell script on a node, as root.
    pub(super) async fn run(&self, number: u32, script: &str) -> Result<String> {
        let shell = self.nodes.lock().await.get(&number).context("no node")?.node.shell(script)?;
        shell.await
    }

    pub(super) async fn erase_all(&self) -> Result<()> {
        while let Some((_, installed)) = self.nodes.lock().await.pop_first() {
            installed.node.erase().await?;
        }
        Ok(())
    }

    async fn follow_servers(&self, contents: &Contents) -> Result<()> {
        let nodes = &mut *self.nodes.lock().await;
        let in_cloud = contents.servers.keys().map(|&id| id as u32);
        let mut numbers = Vec::from_iter(in_cloud.chain(self.dedicated.iter().copied()));
        // Include deleted servers, whose nodes must be erased.
        numbers.extend(nodes.keys());
        numbers.sort_unstable();
        numbers.dedup();

        for number in numbers {
            let server = self.stage.hetzner.server(number);
            let (seed, generation) = (seed(&server, contents, number), server.installs.len());
            let is_gone = |it: &Installed| seed.is_none() || it.generation != generation;
            if let Entry::Occupied(entry) = nodes.entry(number)
                && is_gone(entry.get())
            {
                entry.remove().node.erase().await?;
                self.progress.say(format!("server {number}: its node is erased"));
            }
            let Some(seed) = seed else { continue };
            let installed = match nodes.entry(number) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => {
                    let name = format!("server-{number}-{generation}");
                    let node = Node::install(self.stage, &name, server.address, &seed)?;
                    entry.insert(Installed { node, generation, is_in_cloud_init: false })
                }
            };
            self.follow_power(number, installed, &server).await?;
        }
        Ok(())
    }

    fn is_missing_from_vswitch(&self, number: u32) -> bool {
        let members = self.vswitch.map(|id| self.stage.hetzner.vswitch_members(id));
        self.dedicated.contains(&number) && members.is_some_and(|it| !it.contains(&number))
    }

    async fn follow_power(
        &self,
        number: u32,
        installed: &mut Installed,
        server: &ServerSnapshot,
    ) -> Result<()> {
        let say = |what: &str| self.progress.say(format!("server {number}: {what}"));
        let node = &mut installed.node;
        node.ensure_alive()?;
        let wanted = server.boot_id.as_deref().filter(|_| server.running == Running::Installed);
        if node.boot_id() != wanted {
            node.power_off().await?;
            installed.is_in_cloud_init = wanted.is_some();
            match wanted {
                Some(_) if self.is_missing_from_vswitch(number) => {
                    bail!("server {number} boots before it is on the vSwitch");
                }
                Some(boot_id) => node.power_on(boot_id).map(|()| say("its node boots"))?,
                None => say("its node is off"),
            }
        }
        if let Some(boot_id) = wanted.filter(|_| installed.is_in_cloud_init)
            && let Some(outcome) = node.cloud_init()
        {
            installed.is_in_cloud_init = false;
            if let CloudInit::Failed(log) = outcome {
                self.stage.hetzner.end_cloud_init(number, boot_id, Some(&log));
                bail!("cloud-init has failed on server {number}:\n{log}");
            }
            self.stage.hetzner.end_cloud_init(number, boot_id, None);
            say("cloud-init has ended");
            // Give control plane nodes more CPU, since they serve the workers that boot next.
            if node.file("etc/kubernetes/manifests/etcd.yaml").exists() {
                node.cgroups.set_cpu_weight(6)?;
            }
        }
        Ok(())
    }
}

/// The cloud-init data that ironherd sent for the server's installed system, if it has one.
fn seed(server: &ServerSnapshot, contents: &Contents, number: u32) -> Option<Seed> {
    if let Some(server) = contents.servers.get(&number.into()) {
        // What Hetzner's metadata service would say.
        let meta_data = json!({"instance-id": number.to_string(), "local-hostname": server.name});
        let user_data = server.user_data.clone().unwrap_or_default().into_bytes();
        let vlan = server.private_ips.values().next().map(|address| {
            format!(
                "IRONHERD_VLAN_ADDRESS={address}/24 IRONHERD_VLAN_MTU=1400 \
                 IRONHERD_VLAN_ROUTE=10.0.0.0/16 IRONHERD_VLAN_GATEWAY=10.0.0.1"
            )
        });
        return Some(Seed { user_data, meta_data: meta_data.to_string(), vlan });
    }
    let install = server.installs.last()?;
    matches!(install.outcome, InstallOutcome::Finished { .. }).then(|| Seed {
        user_data: install.user_data.clone(),
        meta_data: install.meta_data.clone(),
        vlan: install.vlan.clone(),
    })
}

/// The targets of each port of each load balancer.
type Routes = BTreeMap<SocketAddr, Vec<SocketAddr>>;

fn routes(contents: &Contents) -> Routes {
    let address = |target: &Target| match target {
        Target::Address(address) => Some(*address).filter(IpAddr::is_ipv4),
        Target::Server { id, is_private: true } => {
            contents.servers.get(id)?.private_ips.values().next().copied()
        }
        Target::Server { id, .. } => contents.servers.get(id)?.ipv4.map(IpAddr::from),
        Target::Selector(_) => None,
    };
    let mut routes = Routes::new();
    for balancer in contents.balancers.values() {
        let Some(front) = balancer.ipv4 else { continue };
        for service in &balancer.services {
            let targets = balancer.targets.iter().filter_map(address);
            let targets = targets.map(|it| (it, service.destination_port).into());
            routes.insert((front, service.listen_port).into(), targets.collect());
        }
    }
    routes
}

async fn follow_balancers(
    open: &mut BTreeMap<SocketAddr, Forwarder>,
    routes: Routes,
) -> Result<()> {
    open.retain(|front, _| routes.contains_key(front));
    for (front, targets) in routes {
        match open.entry(front) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Forwarder::listen(front, None).await?),
        }
        .set_targets(targets);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use ironherd_sim::hetzner::{ServerSpec, Simulator, Timing};
    use serde_json::Value;

    use super::*;

    #[tokio::test]
    async fn a_balancer_forwards_each_service_to_servers_of_both_kinds() {
        let hetzner = Simulator::start(Timing::default()).await.unwrap();
        hetzner.add_account("user", "password");
        let dedicated = hetzner.add_server("user", ServerSpec::new(1)).unwrap();
        let project = hetzner.add_project("token");
        let server = project.add_server("a", &[]).unwrap();
        let balancer = project.add_balancer("b", &[]).unwrap();
        let act = |action: &str, body: Value| {
            let path = format!("/load_balancers/{balancer}/actions/{action}");
            project.call("POST", &path, body).unwrap();
        };
        act("add_target", json!({"type": "ip", "ip": {"ip": dedicated}}));
        act("add_target", json!({"type": "server", "server": {"id": server}}));
        assert_eq!(routes(&project.contents()), Routes::new());

        let service = json!({"protocol": "tcp", "listen_port": 443, "destination_port": 6443, "proxyprotocol": false});
        act("add_service", service);
        let front = (project.balancers()[0].ipv4.unwrap(), 443).into();
        let targets = [dedicated, project.server("a").unwrap().ipv4.unwrap()];
        let expected = Routes::from([(front, targets.map(|it| (it, 6443).into()).into())]);
        assert_eq!(routes(&project.contents()), expected);
    }

    #[tokio::test]
    async fn a_cloud_server_has_a_seed_from_its_creation_and_a_dedicated_one_none_before_its_install()
     {
        let hetzner = Simulator::start(Timing::default()).await.unwrap();
        hetzner.add_account("user", "password");
        hetzner.add_server("user", ServerSpec::new(1)).unwrap();
        let project = hetzner.add_project("token");
        let order = json!({
            "name": "a", "server_type": "cx23", "image": "ubuntu-24.04", "location": "fsn1",
            "user_data": "#cloud-config",
        });
        project.call("POST", "/servers", order).unwrap();
        let seed_of = |number| seed(&hetzner.server(number), &project.contents(), number);
        assert!(seed_of(1).is_none());

        let id = project.server("a").unwrap().id as u32;
        let Seed { user_data, meta_data, .. } = seed_of(id).unwrap();
        assert_eq!(user_data, b"#cloud-config");
        assert_eq!(meta_data, format!(r#"{{"instance-id":"{id}","local-hostname":"a"}}"#));
    }
}
