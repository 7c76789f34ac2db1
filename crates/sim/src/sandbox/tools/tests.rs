use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use axum::{Router, routing::get};
use flate2::{Compression, write::GzEncoder};
use sha2::{Digest, Sha512};
use tempfile::tempdir;
use tokio::net::TcpListener;

use super::*;
use crate::sandbox::write_script;

/// Serves an archive laid out like a release, in which each program holds its own name.
async fn serve(programs: &[&str]) -> (Release, Arc<AtomicUsize>) {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for program in programs {
        let mut header = tar::Header::new_gnu();
        header.set_mode(0o755);
        header.set_size(program.len() as u64);
        let path = format!("controller-tools/envtest/{program}");
        archive.append_data(&mut header, path, program.as_bytes()).unwrap();
    }
    let archive = archive.into_inner().unwrap().finish().unwrap();

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let release = Release {
        name: "release".into(),
        url: format!("http://{}/envtest.tar.gz", listener.local_addr().unwrap()),
        sha512: hex::encode(Sha512::digest(&archive)),
    };
    let downloads = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&downloads);
    let answer = get(async move || {
        counter.fetch_add(1, Ordering::SeqCst);
        archive
    });
    tokio::spawn(
        axum::serve(listener, Router::new().route("/envtest.tar.gz", answer)).into_future(),
    );
    (release, downloads)
}

async fn provide(source: &Source, cache: &Path) -> Result<Tools> {
    source.provide(|| Ok(cache.to_owned())).await
}

/// The error with which `source` fails. Also asserts that it leaves nothing in the cache.
async fn refusal(source: Source) -> String {
    let cache = tempdir().unwrap();
    let error = provide(&source, cache.path()).await.unwrap_err();
    let left = fs::read_dir(&cache).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(left.filter(|name| name != "lock").count(), 0);
    format!("{error:#}")
}

#[test]
fn assets_come_before_micromamba_and_micromamba_before_the_release() {
    let given = || Some(PathBuf::from("given"));
    assert!(matches!(Source::choose(given(), given()), Ok(Source::Assets(_))));
    assert!(matches!(Source::choose(None, given()), Ok(Source::Micromamba(_))));
    assert!(matches!(Source::choose(None, None), Ok(Source::Envtest(_))));
}

#[test]
fn a_platform_without_a_release_is_told_what_to_do() {
    let error = Release::pinned("linux", "riscv64").unwrap_err();
    assert!(error.to_string().contains("set KUBEBUILDER_ASSETS"));
}

#[tokio::test]
async fn incomplete_assets_are_an_error_and_no_reason_to_download() {
    let assets = tempdir().unwrap();
    write_script(&assets.path().join("etcd"), "");
    let error = refusal(Source::Assets(assets.path().into())).await;
    assert!(error.contains("KUBEBUILDER_ASSETS") && error.ends_with("has no kube-apiserver"));
}

#[tokio::test]
async fn concurrent_and_later_runs_share_one_download() {
    let (release, downloads) = serve(&PROGRAMS).await;
    let (source, cache) = (Source::Envtest(release), tempdir().unwrap());
    let runs = (0..4).map(|_| provide(&source, cache.path()));
    futures::future::try_join_all(runs).await.unwrap();

    let tools = provide(&source, cache.path()).await.unwrap();
    assert_eq!(fs::read_to_string(tools.kube_apiserver()).unwrap(), "kube-apiserver");
    assert_eq!(downloads.load(Ordering::SeqCst), 1);
}

#[tokio::test]
async fn a_damaged_cache_entry_is_replaced() {
    let (source, cache) = (Source::Envtest(serve(&PROGRAMS).await.0), tempdir().unwrap());
    fs::remove_file(provide(&source, cache.path()).await.unwrap().etcd()).unwrap();

    let tools = provide(&source, cache.path()).await.unwrap();
    assert_eq!(fs::read_to_string(tools.etcd()).unwrap(), "etcd");
}

#[tokio::test]
async fn a_wrong_checksum_installs_nothing() {
    let release = Release { sha512: "0".repeat(128), ..serve(&PROGRAMS).await.0 };
    assert!(refusal(Source::Envtest(release)).await.contains("SHA-512"));
}

#[tokio::test]
async fn a_missing_or_incomplete_archive_installs_nothing() {
    let (release, _) = serve(&PROGRAMS).await;
    let moved = Release { url: format!("{}.old", release.url), ..release };
    assert!(refusal(Source::Envtest(moved)).await.contains("404"));

    let (incomplete, _) = serve(&["etcd", "kube-apiserver"]).await;
    assert!(refusal(Source::Envtest(incomplete)).await.ends_with("has no kubectl"));
}

#[tokio::test]
async fn micromamba_is_asked_for_conda_forge_alone() {
    let folder = tempdir().unwrap();
    let program = folder.path().join("micromamba");
    let script = r#"
        arguments="$*"
        until [ "$1" = --prefix ]; do shift; done
        mkdir -p "$2/bin" && cd "$2/bin"
        echo "$arguments" | tee etcd kube-apiserver kubectl kube-controller-manager
        chmod +x ./*"#;
    write_script(&program, script);

    let source = Source::Micromamba(Micromamba { program });
    let tools = provide(&source, &folder.path().join("cache")).await.unwrap();
    let arguments = fs::read_to_string(tools.kubectl()).unwrap();
    assert!(arguments.contains("--override-channels --channel conda-forge --root-prefix"));
    let beside = tools.etcd().with_file_name("kube-controller-manager");
    assert_eq!(tools.kube_controller_manager().unwrap(), beside);
}

#[tokio::test]
async fn a_failing_micromamba_is_quoted() {
    let folder = tempdir().unwrap();
    let program = folder.path().join("micromamba");
    write_script(&program, "echo no such package; exit 1");
    assert!(refusal(Source::Micromamba(Micromamba { program })).await.ends_with("no such package"));
}
