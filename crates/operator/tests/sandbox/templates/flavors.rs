//! The expected properties of each clusterctl flavor.

use Server::{Cloud, Dedicated};

use crate::scene::CLUSTER;

pub(super) const VERSION: &str = "v1.34.1";
/// Only digits, so that it would become a number if a template did not quote it.
pub(super) const CHECKSUM: &str =
    "0123456789012345678901234567890123456789012345678901234567890123";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Server {
    Cloud,
    Dedicated,
}

impl Server {
    /// The kind that ends in `suffix` for this sort of server.
    pub(super) fn kind(self, suffix: &str) -> String {
        match self {
            Cloud => format!("HCloud{suffix}"),
            Dedicated => format!("HetznerBareMetal{suffix}"),
        }
    }
}

pub(super) struct Flavor {
    /// Empty for the default.
    pub(super) name: &'static str,
    pub(super) class: Option<&'static str>,
    pub(super) control_plane: Server,
    pub(super) workers: &'static [Server],
    /// The node conditions that retire a host.
    pub(super) retire: &'static [&'static str],
}

pub(super) const DEFAULT: Flavor =
    Flavor { name: "", class: None, control_plane: Cloud, workers: &[Cloud], retire: &[] };
pub(super) const HCLOUD: Flavor = Flavor { name: "hcloud", ..DEFAULT };
pub(super) const NETWORK: Flavor = Flavor { name: "hcloud-network", ..DEFAULT };
pub(super) const MIXED: Flavor =
    Flavor { name: "hetzner-hcloud-control-planes", workers: &[Cloud, Dedicated], ..DEFAULT };
pub(super) const MIXED_TOPOLOGY: Flavor =
    Flavor { name: "topology", class: Some("quick-start"), ..MIXED };
const DEDICATED: Flavor =
    Flavor { name: "hetzner-baremetal-control-planes", control_plane: Dedicated, ..MIXED };
const RETIRING: Flavor = Flavor {
    name: "hetzner-baremetal-control-planes-remediation",
    retire: &["DisksFailure", "CperHardwareErrorFatal"],
    ..DEDICATED
};
pub(super) const BAREMETAL_ONLY: Flavor =
    Flavor { name: "baremetal-only", workers: &[Dedicated], ..DEDICATED };
const REUSE: Flavor = Flavor { name: "baremetal-only-reuse", ..BAREMETAL_ONLY };
const BAREMETAL_ONLY_PRIVATE: Flavor = Flavor { name: "baremetal-only-private", ..BAREMETAL_ONLY };
pub(super) const IMAGE: Flavor = Flavor { name: "baremetal-only-image", ..BAREMETAL_ONLY };
pub(super) const MIXED_PRIVATE: Flavor = Flavor { name: "mixed-private", ..MIXED };
pub(super) const BAREMETAL_ONLY_TOPOLOGY: Flavor =
    Flavor { name: "baremetal-only-topology", class: Some("baremetal-only"), ..BAREMETAL_ONLY };

pub(super) const FLAVORS: &[Flavor] = &[
    DEFAULT,
    HCLOUD,
    NETWORK,
    MIXED,
    MIXED_TOPOLOGY,
    DEDICATED,
    RETIRING,
    BAREMETAL_ONLY,
    REUSE,
    BAREMETAL_ONLY_PRIVATE,
    MIXED_PRIVATE,
    IMAGE,
    BAREMETAL_ONLY_TOPOLOGY,
];

impl Flavor {
    pub(super) fn file(&self) -> String {
        match self.name {
            "" => "cluster-template.yaml".into(),
            name => format!("cluster-template-{name}.yaml"),
        }
    }

    /// Returns the file names of the flavor's ClusterClass, if it has one, and of its template.
    pub(super) fn files(&self) -> impl Iterator<Item = String> {
        self.class
            .map(|class| format!("clusterclass-{class}.yaml"))
            .into_iter()
            .chain([self.file()])
    }

    /// Returns the sort of server (cloud or dedicated) of the control plane, then of each pool.
    pub(super) fn servers(&self) -> Vec<Server> {
        [&[self.control_plane], self.workers].concat()
    }

    pub(super) fn is_private(&self) -> bool {
        self.name.ends_with("-private")
    }

    pub(super) fn uses(&self, server: Server) -> bool {
        self.servers().contains(&server)
    }

    /// Returns the variables that have no default, with test values. For a flavor that CAPH also
    /// has, the names are the same as CAPH's.
    pub(super) fn variables(&self) -> Vec<(&'static str, &'static str)> {
        let all = [
            (true, "CLUSTER_NAME", CLUSTER),
            (true, "KUBERNETES_VERSION", VERSION),
            (true, "CONTROL_PLANE_MACHINE_COUNT", "3"),
            (true, "WORKER_MACHINE_COUNT", "4"),
            (self.uses(Cloud), "HCLOUD_REGION", "hel1"),
            (self.uses(Cloud), "SSH_KEY_NAME", "2024"),
            (self.uses(Cloud), "HCLOUD_WORKER_MACHINE_TYPE", "cax21"),
            (self.control_plane == Cloud, "HCLOUD_CONTROL_PLANE_MACHINE_TYPE", "cpx32"),
            (self.uses(Dedicated), "BAREMETAL_POOL", "7"),
            (self.name == IMAGE.name, "IMAGE_URL", "https://example.com/node.gz"),
            (self.name == IMAGE.name, "IMAGE_CHECKSUM", CHECKSUM),
            (self.is_private(), "VSWITCH_ID", "4321"),
            (!self.uses(Cloud), "CONTROL_PLANE_ENDPOINT_HOST", "127.0.0.1"),
        ];
        all.into_iter()
            .filter(|(needed, ..)| *needed)
            .map(|(_, name, value)| (name, value))
            .collect()
    }
}
