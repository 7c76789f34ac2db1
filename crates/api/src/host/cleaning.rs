//! What a release does to a host's disks.

use derive_new::new;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a release does to the hinted disks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Cleaning {
    /// The disks stay as they are.
    #[default]
    None,
    /// Partition tables and signatures are cleared, with those of LVM and Ceph. The data stays.
    Quick,
    /// The data is destroyed.
    Erase,
}

/// The cleaning of a released host's disks, from the first attempt to the end.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct CleaningStatus {
    /// The attempt that may be running on the server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<CleaningJob>,
    /// How many attempts did not start, or were lost in a reboot.
    pub lost_attempts: i32,
    /// Whether this release keeps the disks, because the host has been retired during it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub skipped: bool,
}

/// One attempt to clean the disks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, new)]
#[non_exhaustive]
pub struct CleaningJob {
    /// What it does.
    pub mode: Cleaning,
    /// When it fails if it has not ended.
    pub until: Time,
}
