//! The certificate authority of a cluster.

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, DnValue, IsCa, Issuer, KeyPair,
};
use serde_json::{Value, json};

/// A certificate and its key, both as PEM.
pub(super) struct Identity {
    pub(super) certificate: String,
    pub(super) key: String,
}

impl Identity {
    pub(super) fn as_secret_data(&self) -> Value {
        json!({"tls.crt": self.certificate, "tls.key": self.key})
    }
}

/// A certificate authority with the subject that kubeadm and Cluster API use, `CN=kubernetes`.
pub(super) struct Authority(pub(super) Identity);

impl Authority {
    pub(super) fn generate() -> Result<Self> {
        let key = KeyPair::generate()?;
        let certificate = description()?.self_signed(&key)?.pem();
        Ok(Self(Identity { certificate, key: key.serialize_pem() }))
    }

    /// A certificate for a server with these names or addresses.
    pub(super) fn issue(&self, names: &[String]) -> Result<Identity> {
        let issuer = Issuer::new(description()?, KeyPair::from_pem(&self.0.key)?);
        let key = KeyPair::generate()?;
        let certificate = CertificateParams::new(names)?.signed_by(&key, &issuer)?.pem();
        Ok(Identity { certificate, key: key.serialize_pem() })
    }
}

fn description() -> Result<CertificateParams> {
    let mut description = CertificateParams::default();
    description.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    description.distinguished_name = DistinguishedName::new();
    // Encode the name as Go does, because an issuer is matched by the bytes of its name.
    let name = DnValue::PrintableString("kubernetes".try_into()?);
    description.distinguished_name.push(DnType::CommonName, name);
    Ok(description)
}
