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
    /// Watch these things, and wake the object when they change. Replies `WorkloadView` without
    /// waiting. The watch ends when the object goes to sleep without having asked for it again.
    Follow(Interest),
    /// Create a Secret in `kube-system`, or set some of its keys. Replies `Done`.
    WriteSecret(SecretChange),
    /// Approve or deny a request for a certificate. Replies `Done`.
    Answer(Verdict),
}

impl WorkloadCall {
    pub(super) fn only_reads(&self) -> bool {
        matches!(self, Self::ReadNode(_) | Self::ListNodes | Self::Follow(_))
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
    /// The status of each type of condition, and since when it has that.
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
    /// A signer, whose unanswered requests for certificates are of interest.
    pub signer: Option<&'static str>,
}

/// What a workload cluster has of an [`Interest`].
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

/// A write that holds only if the Secret is as it was seen.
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

/// A CertificateSigningRequest. The API server vouches for the user and the groups alone.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct CertificateRequest {
    /// Its resource version.
    pub version: String,
    /// When it was made.
    pub created: Timestamp,
    /// Who is to sign the certificate.
    pub signer: String,
    /// Who has made it.
    pub user: String,
    /// That user's groups.
    pub groups: Vec<String>,
    /// What the certificate is to be good for.
    pub usages: Vec<String>,
    /// PKCS #10 in PEM. It may be cut off anywhere past [`MAX_BYTES`](Self::MAX_BYTES).
    pub pem: Vec<u8>,
}

impl CertificateRequest {
    /// A longer one is denied unread. A kubelet's has about 600 bytes.
    pub const MAX_BYTES: usize = 16 * 1024;
}

/// The answer to a request, which holds only if the request is as it was seen.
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
