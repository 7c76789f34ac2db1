use derive_new::new;

use super::TargetDisk;

/// The disks to clean, and how.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct CleaningRequest {
    /// The disks, by their kernel names in the current boot of the rescue system.
    pub disks: Vec<TargetDisk>,
    /// Whether the data is destroyed. If not, only signatures are cleared.
    pub erases: bool,
}

/// How far the cleaning of the disks has come.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum CleaningProgress {
    /// No cleaning has been started since the rescue system booted.
    NotStarted,
    /// It is running, and the slowest disk has come this far, in percent.
    Running(u8),
    /// It has failed, with one line that says why.
    Failed(String),
    /// It has succeeded, with one line that says what was done to each disk.
    Finished(String),
}
