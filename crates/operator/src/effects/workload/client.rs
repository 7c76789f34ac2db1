//! Creates clients for workload clusters, and turns their errors into messages that are safe to
//! show.

use ironherd_core::effect::Fault;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use reqwest::StatusCode;

use crate::json::StreamingClient;

/// Lower than the management cluster's limit, because a tenant controls the workload cluster.
const LARGEST_OBJECT_MIB: usize = 4;

pub(super) async fn connect(kubeconfig: &str) -> Result<StreamingClient, Fault> {
    // The parser's error is dropped, because it may quote the kubeconfig.
    let unusable = || Fault::Refused("the cluster's kubeconfig Secret is unusable".into());
    let kubeconfig = Kubeconfig::from_yaml(kubeconfig).map_err(|_| unusable())?;
    if !is_self_contained(&kubeconfig) {
        let why = "the cluster's kubeconfig names a file or a program, which is not allowed";
        return Err(Fault::Refused(why.into()));
    }
    let config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await;
    let client = Client::try_from(config.map_err(|_| unusable())?).map_err(|_| unusable())?;
    Ok(StreamingClient { client, max_object_mib: LARGEST_OBJECT_MIB })
}

/// Whether the kubeconfig refers to no file or program. Otherwise anyone who can write a Secret
/// could run programs as the operator, or read its service account token.
fn is_self_contained(kubeconfig: &Kubeconfig) -> bool {
    let mut users = kubeconfig.auth_infos.iter().filter_map(|user| user.auth_info.as_ref());
    let mut clusters = kubeconfig.clusters.iter().filter_map(|cluster| cluster.cluster.as_ref());
    clusters.all(|cluster| cluster.certificate_authority.is_none())
        && users.all(|user| {
            let files = [&user.token_file, &user.client_certificate, &user.client_key];
            user.exec.is_none()
                && user.auth_provider.is_none()
                && files.into_iter().all(Option::is_none)
        })
}

/// Converts an error without the API server's message, because a webhook's denial can quote the
/// Secret that was sent.
pub(super) fn fault(error: &anyhow::Error) -> Fault {
    match error.chain().find_map(|cause| cause.downcast_ref()) {
        Some(kube::Error::Api(status)) => {
            let code = StatusCode::from_u16(status.code).unwrap_or(StatusCode::BAD_GATEWAY);
            let text = format!("its API answers {code}");
            if code.is_client_error() { Fault::Refused(text) } else { Fault::Unknown(text) }
        }
        Some(kube::Error::Service(_) | kube::Error::HyperError(_)) => {
            let cause = without_details(&error.root_cause().to_string());
            Fault::Unknown(format!("its API cannot be reached ({cause})"))
        }
        _ => Fault::Unknown("its API gives no usable answer".into()),
    }
}

/// Strips the details from an error. They can include the current time, and every new text would
/// cause a write to a condition.
fn without_details(cause: &str) -> String {
    let before_details = cause.split(" (").next().unwrap_or_default();
    before_details.split(": ").take(2).collect::<Vec<_>>().join(": ")
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use kube::core::Status;
    use tokio_rustls::rustls::pki_types::UnixTime;
    use tokio_rustls::rustls::{self, CertificateError};

    use super::*;

    #[test]
    fn an_expired_certificate_is_the_same_fault_at_any_time() {
        let at = |seconds| UnixTime::since_unix_epoch(Duration::from_secs(seconds));
        for now in [2, 3] {
            let expired = CertificateError::ExpiredContext { time: at(now), not_after: at(1) };
            let error = kube::Error::Service(rustls::Error::from(expired).into());
            assert_eq!(
                fault(&error.into()).to_string(),
                "its API cannot be reached (invalid peer certificate: certificate expired)"
            );
        }
    }

    #[test]
    fn a_refusal_is_not_quoted() {
        let refusal = || {
            let status = Status::failure("token hunter2 is not allowed", "hunter2").with_code(403);
            kube::Error::Api(status.boxed())
        };
        let expected = Fault::Refused("its API answers 403 Forbidden".into());
        assert_eq!(fault(&refusal().into()), expected);
        assert_eq!(fault(&anyhow::Error::from(refusal()).context("in a list")), expected);
    }
}
