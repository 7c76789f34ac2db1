//! The settings of a sandbox, and its start.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::Result;

use super::Sandbox;
use crate::{
    hetzner::{Simulator, Timing, cloud::Project},
    sandbox::{
        CLOUD_TOKEN, ControlPlane, Kind, Namespace, Operator, ROBOT_PASSWORD, ROBOT_USER,
        capi::{self, Workloads},
        mirror::Mirror,
        task::Task,
        wait::{STALL_LIMIT, STALL_LIMIT_WITH_MANAGERS},
    },
};

/// The settings of a [`Sandbox`].
#[must_use]
pub struct Builder {
    binary: PathBuf,
    flags: Vec<String>,
    timing: Timing,
    namespace: String,
    stall_limit: Option<Duration>,
    hetzner: Option<(Arc<Simulator>, Project)>,
    control_plane: Option<Arc<ControlPlane>>,
    starts_operator: bool,
}

impl Sandbox {
    /// Prepares a sandbox that runs `binary` as the operator.
    pub fn builder(binary: impl Into<PathBuf>) -> Builder {
        Builder {
            binary: binary.into(),
            flags: Vec::new(),
            timing: Timing::default(),
            namespace: format!("test-{:08x}", rand::random::<u32>()),
            stall_limit: None,
            hetzner: None,
            control_plane: None,
            starts_operator: true,
        }
    }
}

impl Builder {
    /// Gives the operator a `--flag=value`, in place of any earlier value of that flag.
    pub fn flag(mut self, flag: impl Into<String>) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// Sets how long the simulated servers take to reboot, install and run cloud-init.
    pub fn timing(self, timing: Timing) -> Self {
        Self { timing, ..self }
    }

    /// Names the namespace, which otherwise gets a random name.
    pub fn namespace(self, name: &str) -> Self {
        Self { namespace: name.into(), ..self }
    }

    /// Sets how long a wait goes on with no progress. The default is 90 seconds, or five minutes
    /// with `CAPI_BIN`.
    pub fn patience(self, stall_limit: Duration) -> Self {
        Self { stall_limit: Some(stall_limit), ..self }
    }

    /// Uses this control plane instead of the [shared](ControlPlane::shared) one.
    pub fn control_plane(self, control_plane: ControlPlane) -> Self {
        Self { control_plane: Some(Arc::new(control_plane)), ..self }
    }

    /// Makes this sandbox the target of a move from `source`: it uses the same namespace name and
    /// simulated Hetzner. One of the two needs its own [control plane](Self::control_plane).
    pub fn successor_of(self, source: &Sandbox) -> Self {
        let hetzner = Some((Arc::clone(&source.hetzner), source.cloud.clone()));
        Self { hetzner, namespace: source.namespace().into(), ..self }
    }

    /// Leaves the operator stopped until [`Operator::restart`].
    pub fn operator_stopped(self) -> Self {
        Self { starts_operator: false, ..self }
    }

    /// Starts the sandbox, on the current runtime.
    pub async fn start(self) -> Result<Sandbox> {
        let control_plane = match self.control_plane {
            Some(own) => own,
            None => ControlPlane::shared().await?,
        };
        let namespace = Namespace::create(control_plane.client().await?, self.namespace).await?;
        let (hetzner, cloud) = match self.hetzner {
            Some(shared) => shared,
            None => {
                let hetzner = Simulator::start(self.timing).await?;
                hetzner.add_account(ROBOT_USER, ROBOT_PASSWORD);
                let cloud = hetzner.add_project(CLOUD_TOKEN);
                (Arc::new(hetzner), cloud)
            }
        };

        let mut flags = vec![
            format!("--namespace={}", namespace.namespace()),
            format!("--robot-url={}", hetzner.robot_url()),
            format!("--hcloud-url={}", hetzner.cloud_url()),
            format!("--rescue-ssh-port={}", hetzner.ssh_port()),
        ];
        flags.extend(self.flags);
        let operator = Operator::new(&self.binary, control_plane.operator_kubeconfig(), &flags)?;
        if self.starts_operator {
            operator.restart()?;
        }
        let (kinds, stall_limit) = if control_plane.has_managers() {
            ([&Kind::PROVIDER[..], &[Kind::KubeadmConfig]].concat(), STALL_LIMIT_WITH_MANAGERS)
        } else {
            (Kind::all().collect(), STALL_LIMIT)
        };
        let (mirror, watches) = Mirror::start(namespace.clone(), kinds);
        let (workloads, mut tasks) = (Workloads::default(), vec![watches]);
        if !control_plane.has_managers() {
            let (namespace, mirror) = (namespace.clone(), mirror.clone());
            tasks.push(Task::spawn(|errors| {
                capi::run(namespace, mirror, workloads.clone(), errors)
            }));
        }
        let (tasks, stall_limit) = (Mutex::new(tasks), self.stall_limit.unwrap_or(stall_limit));
        Ok(Sandbox {
            operator,
            tasks,
            mirror,
            workloads,
            hetzner,
            cloud,
            namespace,
            control_plane,
            stall_limit,
        })
    }
}
