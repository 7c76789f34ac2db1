//! How machines and remediations work together with a MachineHealthCheck.

pub(crate) mod back_off;
pub(crate) mod finding;
pub(crate) mod marks;
pub(crate) mod remediation_record;
pub(crate) mod stale;
pub(crate) mod strategy;
