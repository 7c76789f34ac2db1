//! Validates the PKCS #10 data of a kubelet's certificate request.
//!
//! The signer reads the request with another parser. So whatever the two could read differently is
//! refused: text around the PEM block, DER that is not canonical, and anything that is there twice.

use std::net::IpAddr;

use pkcs8::der::pem;
use rustls_pki_types::SubjectPublicKeyInfoDer;
use webpki::{ALL_VERIFICATION_ALGS, RawPublicKeyEntity};
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::rfc4519::{COMMON_NAME, ORGANIZATION_NAME};
use x509_cert::der::{Any, Decode, DecodeOwned, Encode, Tag, Tagged};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, SubjectAltName};
use x509_cert::name::Name;
use x509_cert::request::{CertReq, ExtensionReq};

use super::machines::Addresses;
use crate::reconcile::truncate;

pub(super) const USER_PREFIX: &str = "system:node:";
pub(super) const GROUP: &str = "system:nodes";

const FIRST_LINE: &[u8] = b"-----BEGIN CERTIFICATE REQUEST-----";

/// The IP addresses that the request asks for, if all else in it is right for `node`. Otherwise,
/// a sentence that says what is wrong.
pub(super) fn requested_addresses(text: &[u8], node: &str) -> Result<Addresses, String> {
    let block = pem::decode_vec(text).ok().filter(|_| text.starts_with(FIRST_LINE));
    let request = block.and_then(|(_, der)| canonical::<CertReq>(&der));
    let request = request.ok_or("It is not one PKCS #10 request in PEM.")?;
    check_signature(&request).ok_or("Its signature is wrong, or too weak.")?;
    if !is_subject_of(&request.info.subject, node) {
        return Err(format!("Its subject must be exactly O={GROUP}, CN={USER_PREFIX}{node}."));
    }

    let mut addresses = Addresses::new();
    for name in alternative_names(&request)? {
        match name {
            GeneralName::DnsName(name) if name.as_str() == node => {}
            GeneralName::DnsName(name) => {
                return Err(format!("The DNS name {} is not the node's.", quote(name.as_str())));
            }
            GeneralName::IpAddress(ip) => {
                addresses.insert(address(ip.as_bytes()).ok_or("It has a malformed IP address.")?);
            }
            _ => return Err("It may name only DNS names and IP addresses.".into()),
        }
    }
    Ok(addresses)
}

/// Decodes DER only if it encodes to the same bytes again, so the parser has skipped nothing.
fn canonical<T: DecodeOwned + Encode>(der: &[u8]) -> Option<T> {
    T::from_der(der).ok().filter(|value| value.to_der().is_ok_and(|again| again == der))
}

/// Verifies the signature with the algorithms of TLS: no SHA-1, and no RSA key under 2048 bits.
fn check_signature(request: &CertReq) -> Option<()> {
    let key = SubjectPublicKeyInfoDer::from(request.info.public_key.to_der().ok()?);
    let key = RawPublicKeyEntity::try_from(&key).ok()?;
    let (signed, signature) = (request.info.to_der().ok()?, request.signature.as_bytes()?);
    let named = Any::encode_from(&request.algorithm).ok()?;
    ALL_VERIFICATION_ALGS
        .iter()
        .filter(|algorithm| algorithm.signature_alg_id().as_ref() == named.value())
        .find_map(|algorithm| key.verify_signature(*algorithm, &signed, signature).ok())
}

fn is_subject_of(subject: &Name, node: &str) -> bool {
    let user = format!("{USER_PREFIX}{node}");
    let expected = [(ORGANIZATION_NAME, GROUP.as_bytes()), (COMMON_NAME, user.as_bytes())];
    subject.len() == expected.len()
        && subject.iter().all(|it| matches!(it.value.tag(), Tag::PrintableString | Tag::Utf8String))
        && subject.iter().map(|it| (it.oid, it.value.value())).eq(expected)
}

/// The subject alternative names. They must be the only extension, with at least one name.
fn alternative_names(request: &CertReq) -> Result<Vec<GeneralName>, &'static str> {
    let (no_name, more) =
        ("It has no DNS name or IP address.", "It may ask for nothing but names.");
    let extensions: Vec<Extension> = match request.info.attributes.as_slice() {
        [] => Vec::new(),
        [attribute] if attribute.oid == ExtensionReq::OID => match attribute.values.as_slice() {
            [value] => value.to_der().ok().and_then(|der| canonical(&der)).ok_or(more)?,
            _ => return Err(more),
        },
        _ => return Err(more),
    };
    match &extensions[..] {
        [] => Err(no_name),
        [names] if names.extn_id == SubjectAltName::OID => {
            let names: Vec<GeneralName> =
                canonical(names.extn_value.as_bytes()).ok_or("Its names cannot be read.")?;
            if names.is_empty() { Err(no_name) } else { Ok(names) }
        }
        several if several.iter().any(asks_for_ca) => Err("It asks for the certificate of a CA."),
        _ => Err(more),
    }
}

fn asks_for_ca(extension: &Extension) -> bool {
    extension.extn_id == BasicConstraints::OID
        && BasicConstraints::from_der(extension.extn_value.as_bytes()).is_ok_and(|it| it.ca)
}

fn address(bytes: &[u8]) -> Option<IpAddr> {
    let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
    v4.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()
}

/// Quotes untrusted text from a node, on one line and no longer than a name can be.
pub(super) fn quote(text: &str) -> String {
    format!("{:?}", truncate(text, 253))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mutants_of_a_certificate_request() {
        let sample = include_bytes!("../../tests/lifecycle/workload/requests/rsa2048-sha256.csr");
        let (label, signed) = pem::decode_vec(sample).unwrap();
        ironherd_mutants::check(&[&signed], |der| {
            let text = pem::encode_string(label, pem::LineEnding::LF, der).unwrap_or_default();
            assert_eq!(requested_addresses(text.as_bytes(), "cloud-1").is_ok(), der == signed);
        });
    }
}
