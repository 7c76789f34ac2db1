//! Finds etcd, kube-apiserver and kubectl, and installs them if need be.

mod envtest;
mod micromamba;
#[cfg(test)]
mod tests;

use std::{
    env, fs,
    os::unix::fs::PermissionsExt,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use self::{envtest::Release, micromamba::Micromamba};
use super::{path_variable, process::Scratch};

const PROGRAMS: [&str; 3] = ["etcd", "kube-apiserver", "kubectl"];
/// Needed only with Cluster API's real managers. The envtest release does not include it.
const CONTROLLER_MANAGER: &str = "kube-controller-manager";

/// A folder that holds etcd, kube-apiserver and kubectl.
#[derive(Clone, Debug)]
pub struct Tools {
    folder: PathBuf,
}

impl Tools {
    /// Takes the programs from `KUBEBUILDER_ASSETS`; else from conda-forge if micromamba is on
    /// `PATH`; else from controller-tools' envtest release. Downloads are kept in the user's cache.
    pub async fn find() -> Result<Self> {
        let assets = path_variable("KUBEBUILDER_ASSETS");
        let source = Source::choose(assets, find_on_path("micromamba"))?;
        source.provide(cache_folder).await
    }

    /// The path of etcd.
    pub fn etcd(&self) -> PathBuf {
        self.folder.join("etcd")
    }

    /// The path of kube-apiserver.
    pub fn kube_apiserver(&self) -> PathBuf {
        self.folder.join("kube-apiserver")
    }

    /// The path of kubectl.
    pub fn kubectl(&self) -> PathBuf {
        self.folder.join("kubectl")
    }

    /// The path of kube-controller-manager: beside the others, or else on `PATH`.
    pub fn kube_controller_manager(&self) -> Result<PathBuf> {
        let beside = Some(self.folder.join(CONTROLLER_MANAGER)).filter(|path| is_program(path));
        beside.or_else(|| find_on_path(CONTROLLER_MANAGER)).with_context(|| {
            format!("{CONTROLLER_MANAGER} is neither in {} nor on PATH", self.folder.display())
        })
    }

    fn at(folder: &Path) -> Result<Self> {
        for program in PROGRAMS {
            ensure!(is_program(&folder.join(program)), "{} has no {program}", folder.display());
        }
        Ok(Self { folder: path::absolute(folder)? })
    }
}

#[derive(Debug)]
enum Source {
    Assets(PathBuf),
    Micromamba(Micromamba),
    Envtest(Release),
}

impl Source {
    fn choose(assets: Option<PathBuf>, micromamba: Option<PathBuf>) -> Result<Self> {
        Ok(match (assets, micromamba) {
            (Some(folder), _) => Self::Assets(folder),
            (None, Some(program)) => Self::Micromamba(Micromamba { program }),
            (None, None) => Self::Envtest(Release::pinned(env::consts::OS, env::consts::ARCH)?),
        })
    }

    async fn provide(&self, cache: impl FnOnce() -> Result<PathBuf>) -> Result<Tools> {
        match self {
            Self::Assets(folder) => Tools::at(folder).context("KUBEBUILDER_ASSETS is unusable"),
            Self::Micromamba(micromamba) => {
                cached(&cache()?, &Micromamba::name(), async |to| micromamba.install(to).await)
                    .await
            }
            Self::Envtest(release) => {
                cached(&cache()?, &release.name, async |to| release.install(to).await).await
            }
        }
    }
}

/// Returns the cache entry `name`, and first runs `install` if it is missing or incomplete.
///
/// An entry is renamed into place, so it is never seen half-written. The lock keeps concurrent runs
/// from downloading it twice.
async fn cached(
    cache: &Path,
    name: &str,
    install: impl AsyncFnOnce(&Path) -> Result<()>,
) -> Result<Tools> {
    let entry = cache.join(name);
    if let Ok(tools) = Tools::at(&entry) {
        return Ok(tools);
    }
    fs::create_dir_all(cache).with_context(|| format!("cannot create {}", cache.display()))?;
    let lock = fs::File::create(cache.join("lock"))?;
    let _lock = tokio::task::spawn_blocking(|| lock.lock().map(|()| lock)).await??;
    if let Ok(tools) = Tools::at(&entry) {
        return Ok(tools);
    }

    eprintln!("Installing etcd, kube-apiserver and kubectl into {}", entry.display());
    let staging = Scratch::inside(cache)?;
    let staged = staging.path().join("bin");
    fs::create_dir(&staged)?;
    install(&staged).await.and_then(|()| Tools::at(&staged)).context(
        "cannot install etcd, kube-apiserver and kubectl; \
         set KUBEBUILDER_ASSETS to a folder that holds them",
    )?;
    if entry.exists() {
        fs::remove_dir_all(&entry)?;
    }
    fs::rename(&staged, &entry)?;
    Tools::at(&entry)
}

/// Where downloads and built guests are kept.
pub fn cache_folder() -> Result<PathBuf> {
    let caches = path_variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(caches.context("neither XDG_CACHE_HOME nor HOME is set")?.join("ironherd"))
}

/// Finds a program on `PATH`.
fn find_on_path(program: &str) -> Option<PathBuf> {
    let folders = env::var_os("PATH")?;
    env::split_paths(&folders).map(|folder| folder.join(program)).find(|path| is_program(path))
}

fn is_program(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}
