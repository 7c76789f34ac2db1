//! Validation of the PKCS #10 request inside a CSR.

use pkcs8::der::pem::{LineEnding, encode_string};
use rcgen::string::PrintableString;
use rcgen::{
    Attribute, BasicConstraints, CertificateParams, CustomExtension, DnType, DnValue,
    ExtendedKeyUsagePurpose, IsCa, KeyPair, SanType,
};

use super::fixture::{CLOUD_IP, Fixture, assert_judged, content, pem};
use crate::world::Random;

const NODE: &str = "cloud-1";
const UNREADABLE: &str = "not one PKCS #10 request";
const NAMES: [u64; 4] = [2, 5, 29, 17];

fn right() -> CertificateParams {
    content(NODE, &[CLOUD_IP])
}

fn right_der() -> Vec<u8> {
    right().serialize_request(&KeyPair::generate().unwrap()).unwrap().der().to_vec()
}

fn armour(der: &[u8]) -> String {
    encode_string("CERTIFICATE REQUEST", LineEnding::LF, der).unwrap()
}

fn judge(pem: impl Into<Vec<u8>>) -> String {
    let mut fixture = Fixture::settled();
    fixture.judge(fixture.request(NODE, pem))
}

/// Adds a subjectAltName extension with this DER content.
fn add_names(content: &mut CertificateParams, der: &[u8]) {
    content.custom_extensions.push(CustomExtension::from_oid_content(&NAMES, der.to_vec()));
}

fn set_names(content: &mut CertificateParams, der: &[u8]) {
    content.subject_alt_names.clear();
    add_names(content, der);
}

#[test]
fn a_request_must_have_the_exact_subject_and_no_extension_but_names() {
    fn subject(content: &mut CertificateParams, part: DnType, value: impl Into<DnValue>) {
        content.distinguished_name.push(part, value);
    }
    fn as_go_writes_it(content: &mut CertificateParams) {
        let printable =
            |text: &str| DnValue::PrintableString(PrintableString::try_from(text).unwrap());
        subject(content, DnType::OrganizationName, printable("system:nodes"));
        subject(content, DnType::CommonName, printable("system:node:cloud-1"));
    }
    fn name(content: &mut CertificateParams, name: SanType) {
        content.subject_alt_names.push(name);
    }
    let (other_kind, more) = ("only DNS names and IP addresses", "nothing but names");
    type Case = (&'static str, fn(&mut CertificateParams), &'static str);
    let cases: [Case; 16] = [
        ("printable strings", as_go_writes_it, "approved"),
        ("masters", |it| subject(it, DnType::OrganizationName, "system:masters"), "subject"),
        ("another node", |it| subject(it, DnType::CommonName, "system:node:cloud-10"), "subject"),
        ("a third part", |it| subject(it, DnType::OrganizationalUnitName, "x"), "subject"),
        ("one part", |it| _ = it.distinguished_name.remove(DnType::OrganizationName), "subject"),
        ("e-mail", |it| name(it, SanType::Rfc822Name("a@b".try_into().unwrap())), other_kind),
        ("URI", |it| name(it, SanType::URI("spiffe://a".try_into().unwrap())), other_kind),
        ("other name", |it| name(it, SanType::OtherName((vec![1, 2, 3], "x".into()))), other_kind),
        ("no extension", |it| it.subject_alt_names.clear(), "no DNS name or IP address"),
        ("no name", |it| set_names(it, b"\x30\x00"), "no DNS name or IP address"),
        ("by hand", |it| set_names(it, b"\x30\x09\x82\x07cloud-1"), "approved"),
        ("left over", |it| set_names(it, b"\x30\x09\x82\x07cloud-1\x82\x01x"), "cannot be read"),
        ("short address", |it| set_names(it, b"\x30\x05\x87\x03abc"), "malformed"),
        ("names twice", |it| add_names(it, b"\x30\x03\x82\x01x"), more),
        ("CA", |it| it.is_ca = IsCa::Ca(BasicConstraints::Unconstrained), "of a CA"),
        ("client", |it| it.extended_key_usages.push(ExtendedKeyUsagePurpose::ClientAuth), more),
    ];
    for (case, change, expected) in cases {
        let mut content = right();
        change(&mut content);
        assert_judged(case, &judge(pem(&content)), expected);
    }
}

#[test]
fn a_second_list_of_extensions_is_denied() {
    let oid = &[1, 2, 840, 113_549, 1, 9, 14];
    let values = b"\x31\x10\x30\x0e\x30\x0c\x06\x03\x55\x1d\x11\x04\x05\x30\x03\x82\x01x".to_vec();
    let key = KeyPair::generate().unwrap();
    let request = right().serialize_request_with_attributes(&key, vec![Attribute { oid, values }]);
    assert_judged("two", &judge(request.unwrap().pem().unwrap()), "nothing but names");
}

#[test]
fn the_signature_must_be_right_and_strong() {
    let signed = |algorithm| {
        let request = right().serialize_request(&KeyPair::generate_for(algorithm).unwrap());
        request.unwrap().pem().unwrap()
    };
    let mut forged = right_der();
    *forged.last_mut().unwrap() ^= 1;
    for (case, pem, expected) in [
        ("P-256", &*signed(&rcgen::PKCS_ECDSA_P256_SHA256), "approved"),
        ("P-384", &signed(&rcgen::PKCS_ECDSA_P384_SHA384), "approved"),
        ("Ed25519", &signed(&rcgen::PKCS_ED25519), "approved"),
        ("RSA", include_str!("requests/rsa2048-sha256.csr"), "approved"),
        ("SHA-1", include_str!("requests/rsa2048-sha1.csr"), "signature"),
        ("short RSA", include_str!("requests/rsa1024-sha256.csr"), "signature"),
        ("forged", &armour(&forged), "signature"),
    ] {
        assert_judged(case, &judge(pem), expected);
    }
}

#[test]
fn a_request_must_be_one_pem_block_with_nothing_around_it() {
    let right = armour(&right_der());
    assert_eq!(judge(&*right), "approved");
    for (case, pem) in [
        ("empty", String::new()),
        ("text before", format!("hello\n{right}")),
        ("text after", format!("{right}hello\n")),
        ("twice", right.repeat(2)),
        ("another label", right.replace(" REQUEST", "")),
        ("bytes left over", armour(&[right_der(), vec![5, 0]].concat())),
    ] {
        assert_judged(case, &judge(pem), UNREADABLE);
    }
}

#[test]
fn garbage_is_never_approved() {
    let (_, right) =
        pkcs8::der::pem::decode_vec(include_bytes!("requests/rsa2048-sha256.csr")).unwrap();
    let mut fixture = Fixture::settled();
    for seed in 0..3000_u64 {
        let mut random = Random::seeded(seed);
        let mut below = |limit| random.below(limit);
        let mut bytes = right.clone();
        for _ in 0..=below(3) {
            let (at, byte) = (below(bytes.len()), below(256) as u8);
            match below(8) {
                0 => bytes.truncate(at + 1),
                1 => bytes.insert(at, byte),
                2 => bytes[at..].fill_with(|| below(256) as u8),
                3 => bytes.rotate_left(at),
                _ => bytes[at] = byte,
            }
        }
        if bytes != right {
            let pem = if seed % 10 == 0 { bytes } else { armour(&bytes).into() };
            let judgement = fixture.judge(fixture.request(NODE, pem));
            assert!(judgement.starts_with("denied"), "seed {seed}: {judgement}");
        }
    }
}
