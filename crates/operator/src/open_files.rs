//! The limit on open files. Each login to a server and each connection takes some.

use std::time::Duration;
use std::{fs, io};

use rlimit::Resource;
use tokio::time::sleep;
use tracing::warn;

/// The highest limit to set. `ssh` inherits it, and some programs become very slow with the limit
/// of a billion that a system may allow.
const WANTED: u64 = 1 << 20;
const LOOK_EVERY: Duration = Duration::from_secs(5);

/// Raises the soft limit, and starts a task that warns while it is nearly reached.
pub(crate) fn manage() {
    if let Err(error) = rlimit::increase_nofile_limit(WANTED) {
        warn!(%error, "cannot raise the limit on open files");
    }
    tokio::spawn(async {
        loop {
            sleep(LOOK_EVERY).await;
            if let Ok((limit, _)) = Resource::NOFILE.get()
                && is_scarce(fs::read_dir("/dev/fd").map(Iterator::count), limit)
            {
                warn!(limit, "the operator is running out of open files; raise their hard limit");
            }
        }
    });
}

fn is_scarce(open: io::Result<usize>, limit: u64) -> bool {
    /// `EMFILE`, which has no `ErrorKind`. Counting the open files needs a descriptor itself.
    const TOO_MANY: i32 = 24;
    match open {
        Ok(open) => open as u64 >= limit - limit / 10,
        Err(error) => error.raw_os_error() == Some(TOO_MANY),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_scarce_near_the_limit_and_when_none_is_left_to_count_them() {
        assert!(!is_scarce(Ok(900), 1024) && is_scarce(Ok(950), 1024));
        assert!(is_scarce(Err(io::Error::from_raw_os_error(24)), 1024));
        assert!(!is_scarce(Err(io::ErrorKind::NotFound.into()), 1024));
    }
}
