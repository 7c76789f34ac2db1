//! The fields of Cluster API's IPAM kinds that ironherd uses.

use derive_new::new;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use serde::{Deserialize, Serialize};

use crate::cluster::PoolRef;

/// An IPAddressClaim's spec.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, new)]
#[kube(group = "ipam.cluster.x-k8s.io", version = "v1beta2", kind = "IPAddressClaim", namespaced)]
#[kube(root = "AddressClaim", status = "AddressClaimStatus", plural = "ipaddressclaims")]
#[kube(schema = "disabled", derive = "PartialEq", attr = "non_exhaustive")]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct AddressClaimSpec {
    /// The Cluster whose pause applies to the claim.
    pub cluster_name: String,
    /// The pool to take the address from.
    pub pool_ref: PoolRef,
}

/// Part of an IPAddressClaim's status.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct AddressClaimStatus {
    /// The IPAddress that answers the claim.
    pub address_ref: Name,
    /// `Ready`, if the provider sets it.
    pub conditions: Vec<Condition>,
}

/// Part of an IPAddress's spec.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, new)]
#[kube(group = "ipam.cluster.x-k8s.io", version = "v1beta2", kind = "IPAddress", namespaced)]
#[kube(root = "Address", plural = "ipaddresses")]
#[kube(schema = "disabled", derive = "PartialEq", attr = "non_exhaustive")]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct AddressSpec {
    /// The address.
    pub address: String,
    /// The claim that it answers.
    pub claim_ref: Name,
}

/// A reference to an object of the same namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, new)]
#[serde(default)]
#[non_exhaustive]
pub struct Name {
    /// The object's name. It is empty if there is no such object.
    pub name: String,
}
