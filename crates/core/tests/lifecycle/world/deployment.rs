//! MachineDeployments. No controller runs for them, so a test adds and deletes their Machines.

use ironherd_api::capi::condition::UP_TO_DATE;
use ironherd_api::names::label;
use serde_json::{from_value, json};

use super::{Machine, MachineDeployment, World};

impl World {
    /// Creates or scales a MachineDeployment.
    pub(crate) fn set_replicas(&mut self, deployment: &str, replicas: usize) {
        let manifest = json!({ "spec": { "replicas": replicas } });
        match self.exists::<MachineDeployment>(deployment) {
            true => self.patch::<MachineDeployment>(deployment, manifest),
            false => self.create::<MachineDeployment>(deployment, manifest),
        }
    }

    /// Adds an up-to-date machine with `reuseHost` to a MachineDeployment.
    pub(crate) fn add_member(&mut self, deployment: &str, machine: &str) {
        self.add_machine_with(machine, json!({ "reuseHost": true }));
        let labels = json!({ label::MACHINE_DEPLOYMENT: deployment });
        self.patch::<Machine>(machine, json!({ "metadata": { "labels": labels } }));
        self.set_up_to_date(machine, true);
    }

    pub(crate) fn set_up_to_date(&mut self, machine: &str, is_up_to_date: bool) {
        let condition = json!({
            "type": UP_TO_DATE, "status": if is_up_to_date { "True" } else { "False" },
            "reason": UP_TO_DATE, "message": "", "lastTransitionTime": self.api.whole_second(),
        });
        let mut owner = Machine::clone(&self.get(machine));
        let conditions = &mut owner.status.get_or_insert_default().conditions;
        conditions.retain(|it| it.type_ != UP_TO_DATE);
        conditions.push(from_value(condition).unwrap());
        self.api.update_status(&owner).unwrap();
    }
}
