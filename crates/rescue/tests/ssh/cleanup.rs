use std::time::Duration;

use ironherd_api::remote::RemoteError;
use ironherd_rescue::{Remote, Ssh};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::Command;
use tokio::task::JoinHandle;

use crate::bench::Key;

/// Starts a call to a server that stalls after its banner. Also returns the server's socket.
async fn stalled_call() -> (JoinHandle<Option<RemoteError>>, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let login = Key::ed25519().login(listener.local_addr().unwrap());
    let call = tokio::spawn(async move { Ssh::new().greet(&login).await.err() });
    let (mut stream, _) = listener.accept().await.unwrap();
    stream.write_all(b"SSH-2.0-stalled\r\n").await.unwrap();
    (call, stream)
}

/// Asserts that ssh was killed, which closes the connection. Otherwise ssh would wait for 15
/// seconds or more.
async fn assert_ssh_ends(mut stream: TcpStream) {
    let mut sent = Vec::new();
    let end = tokio::time::timeout(Duration::from_secs(9), stream.read_to_end(&mut sent));
    assert!(end.await.is_ok(), "ssh has outlived its call");
}

#[tokio::test]
async fn a_cancelled_call_ends_its_ssh() {
    let (call, stream) = stalled_call().await;
    call.abort();
    assert!(call.await.unwrap_err().is_cancelled());
    assert_ssh_ends(stream).await;
}

#[tokio::test]
async fn a_stalled_login_is_given_up() {
    let (call, stream) = stalled_call().await;
    tokio::time::pause();
    assert_eq!(call.await.unwrap(), Some(RemoteError::Unreachable));
    tokio::time::resume();
    assert_ssh_ends(stream).await;
}

/// Reruns other tests in a child process, because `TMPDIR` applies to a whole process.
#[tokio::test]
async fn no_call_leaves_a_file() {
    let folder = tempfile::Builder::new().prefix("odd %h name").tempdir().unwrap();
    let mut tests = Command::new(std::env::current_exe().unwrap());
    tests.args(["login::", "cleanup::a_"]).env("TMPDIR", folder.path());
    let report = String::from_utf8(tests.output().await.unwrap().stdout).unwrap();
    assert!(report.contains("test result: ok") && !report.contains(" 0 passed"), "{report}");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
