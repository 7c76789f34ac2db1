//! The keys of an API server, and its users.

use std::{net::SocketAddr, path::PathBuf};

use anyhow::Result;

use super::OPERATOR_USER;
use crate::sandbox::{authority::Authority, kubeconfig, leaks::API_TOKEN, process::Scratch};

const OPERATOR_GROUPS: &str = "system:serviceaccounts,system:serviceaccounts:ironherd-system";

pub(super) struct Access {
    /// The administrator's kubeconfig file.
    pub(super) admin: PathBuf,
    /// The operator's kubeconfig file.
    pub(super) operator: PathBuf,
    server: String,
    authority: String,
}

impl Access {
    /// Writes the kubeconfigs of the administrator and the operator, and the key and token files
    /// that the API server's flags name.
    pub(super) fn grant(
        scratch: &Scratch,
        address: SocketAddr,
        authority: &Authority,
        names: &[String],
    ) -> Result<Self> {
        let serving = authority.issue(&[names, &[address.ip().to_string()]].concat())?;
        scratch.write("serving.crt", serving.certificate)?;
        scratch.write("serving.key", serving.key)?;
        let authority = authority.0.certificate.clone();
        scratch.write("ca.crt", &authority)?;
        let signing = rcgen::KeyPair::generate()?;
        scratch.write("signing.key", signing.serialize_pem())?;
        scratch.write("signing.pub", signing.public_key_pem())?;

        let server = format!("https://{address}");
        let mut tokens = String::new();
        let mut add_user = |file: &str, user: &str, groups: &str| {
            let token = format!("{API_TOKEN}-{:032x}", rand::random::<u128>());
            tokens += &format!("{token},{user},{user},\"{groups}\"\n");
            scratch.write(file, kubeconfig::with_token(&server, Some(&authority), &token))
        };
        let admin = add_user("admin.kubeconfig", "admin", "system:masters")?;
        let operator = add_user("operator.kubeconfig", OPERATOR_USER, OPERATOR_GROUPS)?;
        scratch.write("tokens.csv", tokens)?;
        Ok(Self { admin, operator, server, authority })
    }

    /// A kubeconfig for the holder of `token`.
    pub(super) fn kubeconfig(&self, token: &str) -> String {
        kubeconfig::with_token(&self.server, Some(&self.authority), token)
    }
}
