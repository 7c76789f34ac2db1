//! The few changes that the test makes to the objects from `clusterctl generate cluster`.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::kubectl::name;

#[derive(Clone, Copy)]
pub(super) enum Change {
    /// For how many seconds a node condition may have this status, in the pool `md-1`.
    HealthTimeout { condition: &'static str, status: &'static str, seconds: u32 },
    /// How many seconds a dedicated server gets to recover after a reboot.
    RebootTimeout(u32),
    /// The replicas of the pool `md-0`. The templates give all pools the same size.
    CloudWorkers(u32),
}

impl Change {
    /// Applies the change and returns its description. Fails unless the field occurs exactly once.
    pub(super) fn apply(self, objects: &mut [Value]) -> Result<String> {
        let (kind, suffix, new, what) = match self {
            Self::HealthTimeout { condition, status, seconds } => {
                let what = format!("the timeout of {condition}={status}");
                ("MachineHealthCheck", "-md-1", json!(seconds), what)
            }
            Self::RebootTimeout(seconds) => {
                let new = json!(format!("{seconds}s"));
                ("HetznerBareMetalRemediationTemplate", "", new, "the timeout of a reboot".into())
            }
            Self::CloudWorkers(count) => {
                ("MachineDeployment", "-md-0", json!(count), "the number of cloud workers".into())
            }
        };
        let objects =
            objects.iter_mut().filter(|it| it["kind"] == kind && name(it).ends_with(suffix));
        let mut values = Vec::from_iter(objects.filter_map(|object| self.value(object)));
        ensure!(values.len() == 1, "the template has {what} {} times", values.len());
        let said = format!("{what} is {new} in place of {}", values[0]);
        *values[0] = new;
        Ok(said)
    }

    fn value(self, object: &mut Value) -> Option<&mut Value> {
        match self {
            Self::HealthTimeout { condition, status, .. } => {
                let checks = object.pointer_mut("/spec/checks/unhealthyNodeConditions")?;
                let mut checks = checks.as_array_mut()?.iter_mut();
                let check = checks.find(|it| it["type"] == condition && it["status"] == status)?;
                check.get_mut("timeoutSeconds")
            }
            Self::RebootTimeout(_) => object.pointer_mut("/spec/template/spec/strategy/timeout"),
            Self::CloudWorkers(_) => object.pointer_mut("/spec/replicas"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(name: &str, unknown: u32) -> Value {
        json!({
            "kind": "MachineHealthCheck",
            "metadata": {"name": name},
            "spec": {"checks": {"unhealthyNodeConditions": [
                {"type": "Ready", "status": "False", "timeoutSeconds": 600},
                {"type": "Ready", "status": "Unknown", "timeoutSeconds": unknown},
            ]}},
        })
    }

    #[test]
    fn a_change_touches_one_value_and_says_so() {
        let mut objects = [check("a-control-plane", 600), check("a-md-1", 600)];
        let change = Change::HealthTimeout { condition: "Ready", status: "Unknown", seconds: 5 };
        let said = change.apply(&mut objects).unwrap();
        assert_eq!(said, "the timeout of Ready=Unknown is 5 in place of 600");
        assert_eq!(objects, [check("a-control-plane", 600), check("a-md-1", 5)]);
    }

    #[test]
    fn a_change_adds_nothing_that_the_template_lacks() {
        let change =
            Change::HealthTimeout { condition: "DisksFailure", status: "True", seconds: 5 };
        assert!(change.apply(&mut [check("a-md-1", 600)]).is_err());
    }
}
