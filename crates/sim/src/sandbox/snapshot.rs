//! A namespace's objects at about one moment.

use std::{collections::BTreeMap, fmt, sync::LazyLock};

use serde_json::Value;

use super::{Kind, Object};

/// The objects of a namespace. Each kind is listed on its own, so two kinds may be a moment apart.
#[derive(Clone, Debug)]
pub struct Snapshot(pub(super) BTreeMap<Kind, Vec<Object>>);

impl Snapshot {
    /// The objects of a kind, sorted by name. Panics for a kind that was not listed, which would
    /// otherwise seem to have no objects.
    #[track_caller]
    pub fn all(&self, kind: Kind) -> &[Object] {
        self.0.get(&kind).unwrap_or_else(|| panic!("this snapshot leaves out the kind {kind}"))
    }

    /// One object, which need not [exist](Object::exists).
    pub fn get(&self, kind: Kind, name: &str) -> &Object {
        static MISSING: LazyLock<Object> = LazyLock::new(Object::default);
        self.all(kind).iter().find(|object| object.name() == name).unwrap_or(&MISSING)
    }

    /// The objects of a kind whose spec names this Cluster.
    pub(super) fn of_cluster(&self, kind: Kind, cluster: &str) -> Vec<&Object> {
        self.all(kind).iter().filter(|object| object.cluster_name() == cluster).collect()
    }

    /// Every object, with its kind.
    pub(super) fn objects(&self) -> impl Iterator<Item = (Kind, &Object)> {
        self.0.iter().flat_map(|(&kind, objects)| objects.iter().map(move |object| (kind, object)))
    }

    /// One host.
    pub fn host(&self, name: &str) -> &Object {
        self.get(Kind::Host, name)
    }

    /// The hosts in a provisioning state.
    pub fn hosts_in(&self, state: &str) -> Vec<&Object> {
        self.all(Kind::Host).iter().filter(|host| host.state() == state).collect()
    }

    /// The events about one object, oldest first.
    pub fn events(&self, kind: Kind, name: &str) -> Vec<Event> {
        let is_about = |event: &&Object| {
            event["involvedObject"]["kind"] == kind.to_string()
                && event["involvedObject"]["name"] == name
        };
        let mut events: Vec<_> = self.all(Kind::Event).iter().filter(is_about).collect();
        events.sort_by_key(|event| event.text("/eventTime"));
        events.into_iter().map(Event::from).collect()
    }
}

/// Prints each object with its conditions and events. Omits the contents of Secrets.
impl fmt::Display for Snapshot {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (&kind, objects) in self.0.iter().filter(|(kind, _)| **kind != Kind::Event) {
            for object in objects {
                let deleting = if object.is_deleting() { " (deleting)" } else { "" };
                writeln!(out, "{kind} {}{deleting}", object.name())?;
                if kind != Kind::Secret {
                    describe(out, object)?;
                }
                let events = self.0.get(&Kind::Event).map(|_| self.events(kind, object.name()));
                for Event { is_warning, reason, message, count } in events.unwrap_or_default() {
                    let level = if is_warning { "warning" } else { "event" };
                    writeln!(out, "  {level} x{count} {reason}: {message}")?;
                }
            }
        }
        Ok(())
    }
}

fn describe(out: &mut fmt::Formatter<'_>, object: &Object) -> fmt::Result {
    for field in ["labels", "annotations", "finalizers"] {
        if let Some(value) = object["metadata"].get(field) {
            writeln!(out, "  {field}: {value}")?;
        }
    }
    writeln!(out, "  spec: {:.1500}", object["spec"].to_string())?;
    let mut status = object["status"].as_object().cloned().unwrap_or_default();
    status.remove("conditions");
    writeln!(out, "  status: {}", Value::from(status))?;
    for name in object.items("/status/conditions").iter().filter_map(|entry| entry["type"].as_str())
    {
        let condition = object.condition(name);
        writeln!(out, "  {name}={} {}: {}", condition.status, condition.reason, condition.message)?;
    }
    Ok(())
}

/// A Kubernetes event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// Whether its type is `Warning`.
    pub is_warning: bool,
    /// The machine-readable reason.
    pub reason: String,
    /// The human-readable message.
    pub message: String,
    /// How often it was published.
    pub count: u64,
}

impl From<&Object> for Event {
    fn from(event: &Object) -> Self {
        Self {
            is_warning: event["type"] == "Warning",
            reason: event.text("/reason").into(),
            message: event.text("/message").into(),
            count: event["series"]["count"].as_u64().unwrap_or(1),
        }
    }
}
