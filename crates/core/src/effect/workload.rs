//! Calls to a workload cluster, and what they find.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use derive_new::new;
use jiff::Timestamp;

use crate::SecretData;

/// A call to a workload cluster.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(not(feature = "unstable-exhaustive"), non_exhaustive)]
pub enum WorkloadCall {
    /// The Node of this name, or none. Replies `Nodes`.
    ReadNode(String),
    /// All Nodes. Replies `Nodes`.
    ListNodes,
    /// Watch these resources, and wake the object when they change. Replies `WorkloadView` without
    /// waiting. The watch ends after a reconcile that does not ask for it again.
    Follow(Interest),
    /// Create a Secret in `kube-system`, or set some of its keys. Replies `Done`.
    WriteSecret(SecretChange),
    /// Approve or deny a request for a certificate. Replies `Done`.
    Answer(Verdict),
}

impl WorkloadCall {
    pub(super) fn only_reads(&self) -> bool {
        match self {
            Self::ReadNode(_) | Self::ListNodes | Self::Follow(_) => true,
            Self::WriteSecret(_) | Self::Answer(_) => false,
        }
    }
}

/// A Node of a workload cluster.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct Node {
    /// Its name.
    pub name: String,
    /// Its provider ID, once it has one.
    #[new(default)]
    pub provider_id: Option<String>,
    /// The status of each type of condition, with its last transition time.
    pub conditions: BTreeMap<String, (String, Option<Timestamp>)>,
}

impl Node {
    pub(crate) fn status(&self, condition: &str) -> Option<&str> {
        self.conditions.get(condition).map(|(status, _)| status.as_str())
    }

    pub(crate) fn ready_since(&self) -> Option<Timestamp> {
        self.conditions.get("Ready").filter(|(status, _)| status == "True")?.1
    }
}

/// What to watch in a workload cluster.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct Interest {
    /// The names of Secrets in `kube-system`.
    pub secrets: BTreeSet<String>,
    /// The signer whose pending CertificateSigningRequests are watched.
    pub signer: Option<&'static str>,
}

/// The watched resources of a workload cluster: see [`Interest`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct WorkloadView {
    /// The Secrets that exist, by name.
    pub secrets: BTreeMap<String, WorkloadSecret>,
    /// The requests that have no condition yet, by name.
    pub requests: BTreeMap<String, Arc<CertificateRequest>>,
}

/// A Secret of a workload cluster.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct WorkloadSecret {
    /// Its resource version.
    pub version: String,
    /// Its data.
    pub data: SecretData,
}

/// A write that applies only if the Secret has not changed since it was read.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SecretChange {
    /// The Secret's name.
    pub name: String,
    /// Its resource version, or `None` to create it.
    pub version: Option<String>,
    /// The keys to set. Others stay as they are.
    pub data: SecretData,
}

/// A CertificateSigningRequest. The API server authenticates only the user and the groups.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct CertificateRequest {
    /// Its resource version.
    pub version: String,
    /// When it was made.
    pub created: Timestamp,
    /// Its `signerName`.
    pub signer: String,
    /// The user who has created it.
    pub user: String,
    /// That user's groups.
    pub groups: Vec<String>,
    /// The requested key usages.
    pub usages: Vec<String>,
    /// PKCS #10 in PEM. It may be cut off anywhere past [`MAX_BYTES`](Self::MAX_BYTES).
    pub pem: Vec<u8>,
}

impl CertificateRequest {
    /// A longer request is denied without being parsed. A kubelet's has about 600 bytes.
    pub const MAX_BYTES: usize = 16 * 1024;
}

/// An approval or denial, which applies only if the request has not changed since it was read.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Verdict {
    /// The request's name.
    pub request: String,
    /// Its resource version.
    pub version: String,
    /// Whether it is approved rather than denied.
    pub approved: bool,
    /// The reason of its new condition.
    pub reason: &'static str,
    /// The message of that condition.
    pub message: String,
}
