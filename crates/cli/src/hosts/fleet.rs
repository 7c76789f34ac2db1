//! What `hosts` shows.

use std::collections::HashMap;

use ironherd_api::conditions::table::Reason;
use ironherd_api::conditions::{READY, SERVER_AVAILABLE};
use ironherd_api::hardware::HardwareDetails;
use ironherd_api::host::{HetznerBareMetalHost, ProvisioningState};
use ironherd_api::machine::HetznerBareMetalMachine;
use ironherd_api::names::label;
use ironherd_core::consumer;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde::Serialize;

use crate::hardware;
use crate::kubernetes::{Unreadable, decode_all};
use crate::output::Report;
use crate::page::{Cell, Page, Tone, plain};

const HEADINGS: [&str; 10] = [
    "NAMESPACE",
    "NAME",
    "SERVER",
    "STATE",
    "THREADS",
    "RAM",
    "DISKS",
    "MACHINE",
    "STATUS",
    "DATACENTER",
];

#[derive(Serialize)]
pub(super) struct Fleet<'a> {
    #[serde(skip)]
    namespace: Option<&'a str>,
    hosts: Vec<Host>,
    unreadable: Vec<Unreadable>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Host {
    namespace: String,
    name: String,
    #[serde(rename = "serverID")]
    server_id: u32,
    state: Option<ProvisioningState>,
    datacenter: Option<String>,
    machine: Option<String>,
    reserved_for: Option<String>,
    ready: bool,
    reason: Option<String>,
    stuck: Option<Stuck>,
    hardware: Option<HardwareDetails>,
}

/// Why a host is stuck until a person acts, and what to do.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Stuck {
    reason: String,
    cause: String,
    next_step: String,
}

impl<'a> Fleet<'a> {
    pub(super) fn new<'o>(
        hosts: impl IntoIterator<Item = &'o DynamicObject>,
        machines: impl IntoIterator<Item = &'o DynamicObject>,
        namespace: Option<&'a str>,
    ) -> Self {
        let mut unreadable = Vec::new();
        let machines: HashMap<_, _> =
            machines.into_iter().map(|it| ((it.namespace(), it.name_any()), it)).collect();
        let hosts = decode_all::<HetznerBareMetalHost>(hosts, &mut unreadable);
        let hosts = hosts.iter().map(|host| {
            let key = consumer(host).map(|name| (host.namespace(), name.to_owned()));
            let machine = key.and_then(|key| machines.get(&key).copied());
            Host::new(host, decode_all(machine, &mut unreadable).first())
        });
        let hosts = hosts.collect();
        Self { namespace, hosts, unreadable }
    }

    pub(super) fn has_stuck(&self) -> bool {
        self.hosts.iter().any(|host| host.stuck.is_some())
    }

    pub(super) fn has_unreadable(&self) -> bool {
        !self.unreadable.is_empty()
    }

    /// Groups the stuck hosts by cause, so that one wrong password is reported once.
    fn troubles(&self) -> Vec<Trouble<'_>> {
        let mut troubles: Vec<Trouble<'_>> = Vec::new();
        for host in &self.hosts {
            let Some(first) = &host.stuck else { continue };
            let name = match self.namespace {
                Some(_) => host.name.clone(),
                None => format!("{}/{}", host.namespace, host.name),
            };
            let shared_cause = first.cause_without(&host.name);
            let is_same = |it: &&mut Trouble<'_>| {
                it.first.reason == first.reason && it.shared_cause == shared_cause
            };
            match troubles.iter_mut().find(is_same) {
                Some(trouble) => trouble.names.push(name),
                None => troubles.push(Trouble { first, shared_cause, names: vec![name] }),
            }
        }
        troubles
    }
}

/// The hosts that are stuck for the same cause.
struct Trouble<'a> {
    first: &'a Stuck,
    shared_cause: String,
    names: Vec<String>,
}

impl Report for Fleet<'_> {
    fn render(&self, page: &mut Page) {
        if self.hosts.is_empty() && self.unreadable.is_empty() {
            let place =
                self.namespace.map_or("any namespace".into(), |it| format!("namespace {it}"));
            page.line(plain(format_args!("There are no hosts in {place}.")));
        }
        let first = usize::from(self.namespace.is_some());
        page.table(&HEADINGS[first..], self.hosts.iter().map(|host| host.row().split_off(first)));
        for Trouble { first, shared_cause, names } in self.troubles() {
            let cause = if names.len() == 1 { &first.cause } else { &shared_cause };
            page.paragraph();
            page.line(Tone::Bad.on(format_args!("{}: {}", names.join(", "), first.reason)));
            page.line(plain(format_args!("  Cause: {cause}")));
            page.line(plain(format_args!("  Next:  {}", first.next_step)));
        }
        self.unreadable.iter().for_each(|object| object.render(page));
    }
}

impl Host {
    fn new(host: &HetznerBareMetalHost, machine: Option<&HetznerBareMetalMachine>) -> Self {
        let status = host.status.clone().unwrap_or_default();
        let ready = status.conditions.iter().find(|condition| condition.type_ == READY);
        // A provisioned host stays Ready. Only its machine knows that the server is down.
        let of_machine = machine.iter().flat_map(|it| &it.status).flat_map(|it| &it.conditions);
        let outage =
            of_machine.filter(|it| it.type_ == SERVER_AVAILABLE).find(|it| it.status == "False");
        let ready = ready.filter(|ready| ready.status != "True").or(outage).or(ready);
        Self {
            namespace: host.namespace().unwrap_or_default(),
            name: host.name_any(),
            server_id: host.spec.server_id,
            state: status.provisioning_state,
            datacenter: host.labels().get(label::DATACENTER).cloned(),
            machine: consumer(host).map(String::from),
            reserved_for: status.reserved_for,
            ready: ready.is_some_and(|ready| ready.status == "True"),
            reason: ready.map(|ready| ready.reason.clone()),
            // Check all conditions: a running host can be Ready while its credentials are rejected.
            stuck: ready.into_iter().chain(&status.conditions).chain(outage).find_map(Stuck::by),
            hardware: status.hardware_details,
        }
    }

    fn row(&self) -> Vec<Cell> {
        let hardware = self.hardware.as_ref();
        let reservation = self.reserved_for.as_ref().map(|group| format!("({group})"));
        let status = match (&self.stuck, self.ready) {
            (Some(stuck), _) => Tone::Bad.on(&stuck.reason),
            (None, true) => Tone::Good.on(READY),
            (None, false) => Tone::Busy.on(self.reason.as_deref().unwrap_or_default()),
        };
        vec![
            plain(&self.namespace),
            plain(&self.name),
            plain(self.server_id),
            self.state.map_or(plain(""), plain),
            hardware.map_or(plain(""), |it| plain(it.cpu.threads)),
            hardware.map_or(plain(""), |it| plain(format_args!("{}GiB", it.ram_gb))),
            hardware.map_or(plain(""), |it| hardware::disk_summary(&it.storage)),
            plain(self.machine.clone().or(reservation).unwrap_or_default()),
            status,
            plain(self.datacenter.as_deref().unwrap_or_default()),
        ]
    }
}

impl Stuck {
    /// The cause without what only this host has: its name in a command, and the list of its disks.
    fn cause_without(&self, host: &str) -> String {
        let cause = self.cause.split(" Disks: ").next().unwrap_or_default();
        cause.replace(&format!(" hbmh {host} "), " hbmh HOST ")
    }

    fn by(condition: &Condition) -> Option<Self> {
        let Condition { status, reason, message, .. } = condition;
        let known =
            Reason::named(reason).filter(|it| status != "True" && it.class.needs_person())?;
        let next_step = known.advice.into();
        Some(Self { reason: reason.clone(), cause: message.clone(), next_step })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn host(name: &str, spec: Value, status: Value) -> DynamicObject {
        let metadata = json!({"namespace": "fleet", "name": name});
        serde_json::from_value(json!({"metadata": metadata, "spec": spec, "status": status}))
            .unwrap()
    }

    fn condition(type_: &str, status: &str, reason: &str) -> Value {
        json!({
            "type": type_, "status": status, "reason": reason, "message": "Why.",
            "lastTransitionTime": "2026-01-01T00:00:00Z",
        })
    }

    #[test]
    fn stuck_hosts_are_told_from_busy_ones_and_grouped_by_cause() {
        let rejected = |type_| condition(type_, "False", "CredentialsRejected");
        let running = json!({
            "provisioningState": "provisioned",
            "hardwareDetails": {"cpu": {"threads": 16}, "ramGB": 64, "storage": [{"sizeGB": 512}]},
            "conditions": [condition(READY, "True", READY), rejected("RobotCredentialsAvailable")],
        });
        let busy = json!({
            "provisioningState": "inspecting",
            "reservedFor": "ControlPlane/prod",
            "conditions": [condition(READY, "False", "BootingRescue")],
        });
        let mut hosts = [
            host("a", json!({"serverID": 1, "consumerRef": {"name": "worker"}}), running),
            host("b", json!({"serverID": 2}), busy),
            host("c", json!({"serverID": 3}), json!({"conditions": [rejected(READY)]})),
            host("d", json!({"serverID": 4}), Value::Null),
        ];
        hosts[0].labels_mut().insert(label::DATACENTER.into(), "fsn1-dc14".into());
        let next = Reason::named("CredentialsRejected").unwrap().advice;
        let expected = format!(
            "\
NAME  SERVER  STATE        THREADS  RAM    DISKS    MACHINE              STATUS               DATACENTER
a     1       provisioned  16       64GiB  1x512GB  worker               CredentialsRejected  fsn1-dc14
b     2       inspecting   -        -      -        (ControlPlane/prod)  BootingRescue        -
c     3       -            -        -      -        -                    CredentialsRejected  -
d     4       -            -        -      -        -                    -                    -

a, c: CredentialsRejected
  Cause: Why.
  Next:  {next}
"
        );
        assert_eq!(Fleet::new(&hosts, [], Some("fleet")).text(), expected);
        assert!(Fleet::new(&hosts, [], None).text().contains("\nfleet/a, fleet/c: "));
    }

    #[test]
    fn a_host_is_ready_only_while_its_own_machine_finds_the_server_up() {
        let spec = json!({"serverID": 1, "consumerRef": {"name": "worker"}});
        let hosts = [host("a", spec, json!({"conditions": [condition(READY, "True", READY)]}))];
        for (namespace, status, reason, shown, is_stuck) in [
            ("fleet", "True", SERVER_AVAILABLE, READY, false),
            ("fleet", "False", "InstanceCrashed", "InstanceCrashed", true),
            ("fleet", "False", "InstanceStopped", "InstanceStopped", true),
            ("fleet", "False", "InstanceStarting", "InstanceStarting", false),
            ("other", "False", "InstanceCrashed", READY, false),
        ] {
            let machine = json!({
                "metadata": {"namespace": namespace, "name": "worker"},
                "spec": {"installImage": {"image": {}, "partitions": []}},
                "status": {"conditions": [condition(SERVER_AVAILABLE, status, reason)]},
            });
            let fleet = Fleet::new(&hosts, &[serde_json::from_value(machine).unwrap()], None);
            let text = fleet.text();
            assert!(text.contains(&format!("worker   {shown}  ")), "{text}");
            assert_eq!((fleet.hosts[0].ready, fleet.has_stuck()), (shown == READY, is_stuck));
        }
    }

    #[test]
    fn hosts_whose_messages_differ_only_in_their_names_and_disks_are_listed_once() {
        let stuck = |name: &str, reason, message: &str| {
            let mut ready = condition(READY, "False", reason);
            ready["message"] = message.replace("NAME", name).into();
            host(name, json!({"serverID": 1}), json!({"conditions": [ready]}))
        };
        let no_hints = "No hints. Disks: NAME-1. To erase it: kubectl patch hbmh NAME -p";
        let hosts = [
            stuck("a", "HintsMissing", no_hints),
            stuck("b", "HintsMissing", no_hints),
            stuck("c", "Retired", "A fan. Run: kubectl annotate hbmh NAME x-"),
            stuck("d", "Retired", "A fan. Run: kubectl annotate hbmh NAME x-"),
            stuck("e", "Retired", "A disk. Run: kubectl annotate hbmh NAME x-"),
        ];
        let text = Fleet::new(&hosts, [], Some("fleet")).text();
        for expected in [
            "a, b: HintsMissing\n  Cause: No hints.\n",
            "c, d: Retired\n  Cause: A fan. Run: kubectl annotate hbmh HOST x-\n",
            "\ne: Retired\n  Cause: A disk. Run: kubectl annotate hbmh e x-\n",
        ] {
            assert!(text.contains(expected), "{text}");
        }
    }

    #[test]
    fn an_unreadable_host_hides_no_other() {
        let hosts = [
            host("bad", json!({"serverID": -1}), Value::Null),
            host("good", json!({"serverID": 1}), Value::Null),
        ];
        let fleet = Fleet::new(&hosts, [], Some("fleet"));
        let text = fleet.text();
        assert!(fleet.has_unreadable() && text.contains("\ngood "), "{text}");
        assert!(text.contains("fleet/bad cannot be read\n  spec.serverID: "), "{text}");
    }
}
