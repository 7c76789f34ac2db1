//! Runs one script on an open connection, with limits on time and output size.

use std::error::Error as _;
use std::io;
use std::iter::successors;

use ironherd_api::remote::{RemoteError, Word};
use openssh::{ChildStdin, Session, Stdio};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use crate::answer::{Answer, one_line};
use crate::script::{OTHER_BOOT, Script};

/// The limit for stdout and for stderr. An inspection prints about 20 kB per disk.
const OUTPUT_LIMIT_MIB: usize = 4;

const EXIT_NOT_FOUND: i32 = 127;

pub(super) async fn run(
    session: &Session,
    script: &Script,
    arguments: &[&Word],
    input: &[u8],
) -> Result<Answer, RemoteError> {
    // This catches a live server that hangs. ssh's keep-alives end a dead connection sooner.
    timeout(script.timeout, run_to_completion(session, script, arguments, input))
        .await
        .map_err(|_| script.timeout_error())?
}

async fn run_to_completion(
    session: &Session,
    script: &Script,
    arguments: &[&Word],
    input: &[u8],
) -> Result<Answer, RemoteError> {
    let name = script.name;
    let mut child = (session.command("bash"))
        .args(["-c", script.text, &format!("ironherd-{name}")])
        .args(arguments.iter().map(|word| word.as_str()))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .await
        .map_err(not_started)?;
    let (stdin, stdout, stderr) =
        (child.stdin().take(), child.stdout().take(), child.stderr().take());
    let ((), output, complaint) = tokio::try_join!(feed(stdin, input), read(stdout), read(stderr))?;

    let status = match child.wait().await {
        Ok(status) => status.code(),
        // The openssh crate reports exit status 127 as this error.
        Err(openssh::Error::Remote(_)) => Some(EXIT_NOT_FOUND),
        Err(error) => return Err(lost(&error)),
    };
    match status {
        Some(0) => Ok(Answer::new(&output)),
        Some(OTHER_BOOT) => Err(RemoteError::OtherBoot),
        Some(status) => Err(RemoteError::Failed(one_line(&format!(
            "the command {name} exited with status {status}\n{complaint}"
        )))),
        None => Err(RemoteError::Unreachable),
    }
}

async fn feed(stdin: Option<ChildStdin>, input: &[u8]) -> Result<(), RemoteError> {
    // A write error is only logged: a script that refuses to run does not read its input, and its
    // exit status says why.
    if let Some(mut stdin) = stdin
        && let Err(error) = stdin.write_all(input).await
    {
        tracing::debug!(%error, "the server has not taken all input");
    }
    Ok(())
}

async fn read(stream: Option<impl AsyncRead + Unpin>) -> Result<String, RemoteError> {
    const LIMIT: usize = OUTPUT_LIMIT_MIB << 20;
    let mut bytes = Vec::new();
    if let Some(stream) = stream {
        let mut stream = stream.take(LIMIT as u64 + 1);
        stream.read_to_end(&mut bytes).await.or(Err(RemoteError::Unreachable))?;
    }
    if bytes.len() > LIMIT {
        let fault = format!("the server's answer is longer than {OUTPUT_LIMIT_MIB} MiB");
        return Err(RemoteError::Failed(fault));
    }
    Ok(String::from_utf8_lossy(&bytes).into())
}

fn lost(error: &openssh::Error) -> RemoteError {
    tracing::debug!(?error, "the SSH connection is lost");
    RemoteError::Unreachable
}

/// Classifies a failure to start a command. Until the command runs, all I/O is local: pipes and the
/// control socket of `ssh`.
fn not_started(error: openssh::Error) -> RemoteError {
    use io::ErrorKind as Kind;
    let cause = successors(error.source(), |&cause| cause.source())
        .find_map(|cause| cause.downcast_ref::<io::Error>());
    match cause.map(|cause| (cause, cause.kind())) {
        // `ssh` has exited because its connection was lost.
        None
        | Some((
            _,
            Kind::NotFound
            | Kind::ConnectionRefused
            | Kind::ConnectionReset
            | Kind::ConnectionAborted
            | Kind::BrokenPipe
            | Kind::UnexpectedEof,
        )) => lost(&error),
        Some((_, Kind::InvalidInput)) => {
            RemoteError::Local("the path of TMPDIR is too long for a socket".into())
        }
        Some((cause, _)) => RemoteError::Local(format!("cannot start a command: {cause}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lack_of_open_files_is_not_the_servers_fault() {
        const EMFILE: i32 = 24;
        let failure = |cause| not_started(openssh::Error::ChildIo(cause));
        assert!(matches!(failure(io::Error::from_raw_os_error(EMFILE)), RemoteError::Local(_)));
        assert_eq!(failure(io::ErrorKind::ConnectionReset.into()), RemoteError::Unreachable);
    }

    #[tokio::test]
    async fn endless_output_is_refused() {
        let refusal = RemoteError::Failed("the server's answer is longer than 4 MiB".into());
        assert_eq!(read(Some(tokio::io::repeat(b'y'))).await, Err(refusal));
    }

    #[tokio::test]
    async fn output_that_is_not_utf8_is_kept() {
        assert_eq!(read(Some(b"a\xffb".as_slice())).await.unwrap(), "a\u{fffd}b");
    }
}
