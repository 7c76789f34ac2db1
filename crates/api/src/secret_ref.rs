//! References to values in Secrets of the same namespace.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The Secret with the credentials for Hetzner's APIs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct HetznerSecretRef {
    /// The name of the Secret.
    pub name: String,
    /// The names of the keys in the Secret's data.
    pub key: HetznerSecretKeys,
}

impl Default for HetznerSecretRef {
    fn default() -> Self {
        Self { name: "hetzner".into(), key: HetznerSecretKeys::default() }
    }
}

/// The data keys of the credentials Secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct HetznerSecretKeys {
    /// The key of the Hetzner Cloud token, by default `hcloud-token`. Dedicated servers need none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hcloud_token: Option<String>,
    /// The key of the Robot webservice user.
    pub hetzner_robot_user: String,
    /// The key of that user's password.
    pub hetzner_robot_password: String,
    /// The key that holds the name of an SSH key for cloud servers.
    pub ssh_key: String,
}

impl Default for HetznerSecretKeys {
    fn default() -> Self {
        Self {
            hcloud_token: None,
            hetzner_robot_user: "hetzner-robot-user".into(),
            hetzner_robot_password: "hetzner-robot-password".into(),
            ssh_key: "hcloud-ssh-key-name".into(),
        }
    }
}

/// A Secret with an SSH key pair.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SshSecretRef {
    /// The name of the Secret.
    pub name: String,
    /// The names of the keys in the Secret's data.
    pub key: SshSecretKeys,
}

/// The data keys of a Secret with an SSH key pair.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SshSecretKeys {
    /// The data key that holds the key pair's name in Robot.
    pub name: String,
    /// The data key that holds the public key.
    pub public_key: String,
    /// The data key that holds the private key, which must have no passphrase.
    pub private_key: String,
}
