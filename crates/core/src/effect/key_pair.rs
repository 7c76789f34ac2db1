use ironherd_api::Redacted;
use ironherd_api::remote::PublicKey;
use md5::{Digest, Md5};
use pkcs8::der::Decode;
use pkcs8::der::asn1::{AnyRef, BitStringRef, OctetStringRef, UintRef};
use pkcs8::{ObjectIdentifier, PrivateKeyInfoRef, SecretDocument};
use ssh_key::private::Ed25519Keypair;
use ssh_key::public::{EcdsaPublicKey, KeyData, RsaPublicKey};
use ssh_key::{LineEnding, Mpint};

const ED25519: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.101.112");

const NOT_A_KEY: &str =
    "is not an ed25519 or RSA private key, or an ECDSA one, in OpenSSH or PEM format";
const ENCRYPTED: &str = "is protected by a passphrase; remove that with `ssh-keygen -p -N ''`";

/// A private key that `ssh` can use, with its public key and fingerprint.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct KeyPair {
    pub(crate) private: Redacted<String>,
    pub(crate) public: PublicKey,
    /// Robot's ID for the key.
    pub(crate) fingerprint: String,
}

impl KeyPair {
    /// Parses a private key. The error completes a sentence that starts with the Secret's key.
    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        let pem: String = text.trim().lines().flat_map(|line| [line.trim(), "\n"]).collect();
        if let Ok(key) = ssh_key::PrivateKey::from_openssh(&pem) {
            return match key.is_encrypted() {
                true => Err(ENCRYPTED),
                false => Self::new(pem, key.public_key().key_data().clone()).ok_or(NOT_A_KEY),
            };
        }
        if pem.contains("ENCRYPTED PRIVATE KEY") || pem.contains("Proc-Type: 4,ENCRYPTED") {
            return Err(ENCRYPTED);
        }
        Self::from_pkcs(pem).ok_or(NOT_A_KEY)
    }

    /// Checks the public key that was stored beside the private one.
    pub(crate) fn check_public(&self, text: &str) -> Result<(), &'static str> {
        match text.parse::<PublicKey>() {
            Ok(public) if public == self.public => Ok(()),
            Ok(_) => Err("is not the public half of the private key beside it"),
            Err(_) => Err("is not a public key in OpenSSH format"),
        }
    }

    fn from_pkcs(pem: String) -> Option<Self> {
        let (label, document) = SecretDocument::from_pem(&pem).ok()?;
        if label == "RSA PRIVATE KEY" {
            return Self::new(pem, rsa_public(document.as_bytes())?);
        } else if label == "EC PRIVATE KEY" {
            return Self::new(pem, ecdsa_public(document.as_bytes())?);
        }
        let info = PrivateKeyInfoRef::from_der(document.as_bytes()).ok()?;
        if info.algorithm.oid != ED25519 {
            let inner = info.private_key.as_bytes();
            return Self::new(pem, rsa_public(inner).or_else(|| ecdsa_public(inner))?);
        }
        // Before version 9.6, `ssh` reads ed25519 keys in its own container only.
        let seed = <&OctetStringRef>::from_der(info.private_key.as_bytes()).ok()?;
        let pair = Ed25519Keypair::from_seed(seed.as_bytes().try_into().ok()?);
        let key = ssh_key::PrivateKey::from(pair);
        let pem = key.to_openssh(LineEnding::LF).ok()?.to_string();
        Self::new(pem, key.public_key().key_data().clone())
    }

    fn new(pem: String, public: KeyData) -> Option<Self> {
        let public = ssh_key::PublicKey::from(public);
        let digest = Md5::digest(public.to_bytes().ok()?);
        let fingerprint = Vec::from_iter(digest.iter().map(|byte| format!("{byte:02x}"))).join(":");
        let public = public.to_openssh().ok()?.parse().ok()?;
        Some(Self { private: Redacted::new(pem), public, fingerprint })
    }
}

fn rsa_public(pkcs1: &[u8]) -> Option<KeyData> {
    let key = pkcs1::RsaPrivateKeyRef::from_der(pkcs1).ok()?;
    // Both are big-endian, but SSH's numbers are signed.
    let signed = |number: UintRef<'_>| {
        let sign: &[u8] = if number.as_bytes().first() >= Some(&0x80) { &[0] } else { &[] };
        Mpint::from_bytes(&[sign, number.as_bytes()].concat()).ok()
    };
    RsaPublicKey::new(signed(key.public_exponent)?, signed(key.modulus)?).ok().map(KeyData::Rsa)
}

/// Reads the public key, which is the last part of a SEC1 private key.
fn ecdsa_public(sec1: &[u8]) -> Option<KeyData> {
    let parts = Vec::<AnyRef<'_>>::from_der(sec1).ok()?;
    let point = BitStringRef::from_der(parts.last()?.value()).ok()?;
    EcdsaPublicKey::from_sec1_bytes(point.as_bytes()?).ok().map(KeyData::Ecdsa)
}
