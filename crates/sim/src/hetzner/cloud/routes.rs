//! Request routing, and the calls that are common to all resource types.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::catalog::{LOCATIONS, SERVER_TYPES};
use super::session::{Session, ensure_unique, find};
use super::wire::{Answer, Fields, Refusal, no_route};
use super::{Request, Resource, render, servers, types};

impl Session<'_> {
    pub(super) fn route(&mut self, request: &Request) -> Answer {
        let (segments, fields) = (Vec::from_iter(request.path.split('/')), Fields(&request.body));
        let id = segments.get(2).and_then(|id| id.parse().ok()).unwrap_or_default();
        types::check(&request.body)?;
        match (request.method.as_str(), &segments[1..]) {
            ("GET", &["actions", _]) => {
                let action = find(&self.project.actions, id)?;
                Ok((200, json!({"action": render::action(action, self.now)})))
            }
            ("GET", &[family]) => request.page(family, self.entries(family)?.into_values()),
            ("GET", &[family, _]) => self.one(200, family, id),
            ("GET", &[family, _, "actions"]) => {
                find(&self.entries(family)?, id)?;
                let own = self.project.actions.values().filter(|it| it.resource.1 == id);
                request.page("actions", own.map(|it| render::action(it, self.now)))
            }
            ("PUT", &[family, _]) => self.update(family, id, fields),

            ("POST", ["servers"]) => self.create_server(fields),
            ("POST", ["load_balancers"]) => self.create_balancer(fields),
            ("POST", ["networks"]) => self.create_network(fields),
            ("POST", ["placement_groups"]) => self.create_placement_group(fields),
            ("POST", ["firewalls"]) => self.create_firewall(fields),

            ("DELETE", &[family, _]) => self.delete(family, id),
            ("POST", &[family, _, "actions", command]) => self.act(family, id, command, fields),
            _ => Err(no_route()),
        }
    }

    /// A reply that holds one resource.
    pub(super) fn one(&self, status: u16, family: &str, id: u64) -> Answer {
        let key = family.trim_end_matches('s');
        Ok((status, json!({key: find(&self.entries(family)?, id)?})))
    }

    fn entries(&self, family: &str) -> Result<BTreeMap<u64, Value>, Refusal> {
        let (project, all) = (&*self.project, &self.project.contents);
        let entries: Vec<_> = match family {
            "servers" => {
                all.servers.values().map(|it| render::server(it, project, self.now)).collect()
            }
            "load_balancers" => all.balancers.values().map(render::balancer).collect(),
            "networks" => all.networks.values().map(|it| render::network(it, all)).collect(),
            "placement_groups" => {
                all.placement_groups.values().map(|it| render::placement_group(it, all)).collect()
            }
            "firewalls" => all.firewalls.values().map(|it| render::firewall(it, all)).collect(),
            "ssh_keys" => project.keys.iter().map(|(id, key)| render::key(*id, key)).collect(),
            "server_types" => SERVER_TYPES.iter().map(render::server_type).collect(),
            "locations" => LOCATIONS.iter().map(|(name, _)| render::location(name)).collect(),
            "images" => project.images.iter().map(render::image).collect(),
            _ => return Err(no_route()),
        };
        Ok(entries.into_iter().map(|it| (it["id"].as_u64().unwrap_or_default(), it)).collect())
    }

    fn update(&mut self, family: &str, id: u64, fields: Fields<'_>) -> Answer {
        let all = &mut self.project.contents;
        match family {
            "servers" => {
                fields.text("name").ok().map(servers::check_name).transpose()?;
                relabel(&mut all.servers, id, fields)
            }
            "load_balancers" => relabel(&mut all.balancers, id, fields),
            "networks" => relabel(&mut all.networks, id, fields),
            "placement_groups" => relabel(&mut all.placement_groups, id, fields),
            "firewalls" => relabel(&mut all.firewalls, id, fields),
            _ => Err(no_route()),
        }?;
        self.one(200, family, id)
    }

    fn delete(&mut self, family: &str, id: u64) -> Answer {
        if find(&self.entries(family)?, id)?["protection"]["delete"] == true {
            return Err(Refusal::new(423, "protected", "it is protected against deletion"));
        }
        self.ensure_unlocked(id)?;
        match family {
            "servers" => return self.delete_server(id),
            "load_balancers" => return self.delete_balancer(id),
            "networks" => self.delete_network(id),
            "placement_groups" => self.delete_placement_group(id)?,
            "firewalls" => self.delete_firewall(id)?,
            _ => return Err(no_route()),
        }
        Ok((204, Value::Null))
    }

    fn act(&mut self, family: &str, id: u64, command: &str, fields: Fields<'_>) -> Answer {
        self.ensure_unlocked(id)?;
        let work = match family {
            "servers" => self.server_work(id, command, fields),
            "load_balancers" => self.balancer_work(id, command, fields),
            "networks" if command == "add_subnet" => self.add_subnet(id, fields),
            "firewalls" => self.firewall_work(id, command, fields),
            _ => Err(no_route()),
        }?;
        let action = self.start(work);
        Ok(match (family, command) {
            ("firewalls", _) => (201, json!({"actions": [action]})),
            (_, "enable_rescue") => {
                (201, json!({"action": action, "root_password": "rescue-password"}))
            }
            _ => (201, json!({"action": action})),
        })
    }
}

fn relabel<T>(
    family: &mut BTreeMap<u64, Resource<T>>,
    id: u64,
    fields: Fields<'_>,
) -> Result<(), Refusal> {
    let old = find(family, id)?;
    let name = fields.text("name").unwrap_or(&old.name).to_owned();
    let labels = fields.labels()?.unwrap_or_else(|| old.labels.clone());
    ensure_unique(family, &name, Some(id))?;
    family.entry(id).and_modify(|it| (it.name, it.labels) = (name, labels));
    Ok(())
}
