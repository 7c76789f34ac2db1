//! The job that cleans a simulated server's disks.

use ironherd_api::remote::{CleaningProgress, CleaningRequest};
use jiff::Timestamp;

use super::server::Server;

#[derive(Clone, Debug)]
pub(crate) struct Cleaning {
    /// The serial numbers of the disks that it has written to.
    pub(crate) disks: Vec<String>,
    pub(crate) erases: bool,
    /// How many installs the server had had by then.
    pub(crate) after_installs: usize,
    /// Whether a reboot came before its end.
    pub(crate) is_interrupted: bool,
    boot: u64,
    started_at: Timestamp,
}

impl Server {
    pub(super) fn start_cleaning(&mut self, request: &CleaningRequest, now: Timestamp) {
        if self.cleaning_progress(now) != CleaningProgress::NotStarted {
            return;
        }
        let disks = request.disks.iter().map(|target| self.disk(target.name.as_str()));
        self.cleanings.push(Cleaning {
            disks: disks.map(|disk| disk.serial_number.clone()).collect(),
            erases: request.erases,
            after_installs: self.installs.len(),
            is_interrupted: false,
            boot: self.boots,
            started_at: now,
        });
    }

    pub(super) fn cleaning_progress(&self, now: Timestamp) -> CleaningProgress {
        let Some(cleaning) = self.cleanings.last().filter(|it| it.boot == self.boots) else {
            return CleaningProgress::NotStarted;
        };
        match now.duration_since(cleaning.started_at).as_secs() * 100 / self.cleaning_time.as_secs()
        {
            percent @ 0..100 => CleaningProgress::Running(percent as u8),
            _ if self.flaws.fails_cleaning => {
                CleaningProgress::Failed("sda cannot be written".into())
            }
            _ => CleaningProgress::Finished(cleaning.disks.join("; ")),
        }
    }

    pub(super) fn is_cleaning(&self, now: Timestamp) -> bool {
        matches!(self.cleaning_progress(now), CleaningProgress::Running(_))
    }
}
