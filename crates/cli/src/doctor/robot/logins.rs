//! Which logins are tried, and in which order.

use hetzner_robot::Credentials;
use ironherd_core::doctor::ClusterNeeds;

use crate::doctor::findings::{Check, Finding, Findings, Verdict};
use crate::doctor::problem::Problem;

const VARIABLES: &str = "HETZNER_ROBOT_USER and HETZNER_ROBOT_PASSWORD";

/// What the operator knows about a login. Ordered from most to least likely to work, which is the
/// order of the attempts, since the first failure stops them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum LoginState {
    Accepted,
    Unknown,
    /// A ledger could not be read, so the hosts' conditions are used to detect a rejection.
    Unseen,
    HeldBack,
    Rejected,
}

impl LoginState {
    /// Whether the login may be sent. After one failure none may, since even a login that has
    /// worked may have been revoked.
    pub(super) fn admit(self, one_has_failed: bool) -> Verdict {
        match self {
            Self::Rejected => Err(Problem::LoginKnownRejected.into()),
            Self::HeldBack => Err(Problem::LoginHeldBack.into()),
            _ if one_has_failed => Err(Problem::LoginNotTried.into()),
            Self::Accepted | Self::Unknown | Self::Unseen => Ok(()),
        }
    }
}

pub(super) struct Login {
    pub(super) credentials: Credentials,
    pub(super) state: LoginState,
    /// The Secrets and environment variables that hold this login.
    pub(super) sources: Vec<String>,
    pub(super) clusters: Vec<String>,
}

/// Returns the distinct logins in the order to try them, and records a finding for each unusable
/// one.
pub(super) fn gather(
    clusters: &[ClusterNeeds],
    from_environment: anyhow::Result<Option<Credentials>>,
    state: impl Fn(&Credentials) -> LoginState,
    findings: &Findings,
) -> Vec<Login> {
    let of_clusters = clusters.iter().filter_map(|cluster| {
        let login = cluster.login.as_ref()?.as_ref().map_err(Finding::lacking);
        let credentials = login.and_then(|it| {
            Credentials::new(it.user.expose(), it.password.expose().as_str())
                .map_err(|error| Problem::SecretUnusable.because(error))
        });
        Some((cluster.secret.as_str(), Some(cluster), credentials))
    });
    let malformed = |error| Problem::VariableUnusable.because(format_args!("{error:#}"));
    let own = from_environment.map_err(malformed).transpose().map(|it| (VARIABLES, None, it));

    let mut logins: Vec<Login> = Vec::new();
    for (source, cluster, credentials) in of_clusters.chain(own) {
        let credentials = match credentials {
            Ok(credentials) => credentials,
            Err(finding) => {
                findings.note(Check::RobotLogins, source, Err(finding));
                findings.note(Check::RobotReplies, source, Err(Problem::NoAccess.into()));
                continue;
            }
        };
        let known = logins.iter().position(|it| it.credentials == credentials);
        let index = known.unwrap_or_else(|| {
            let state = state(&credentials);
            logins.push(Login { credentials, state, sources: vec![], clusters: vec![] });
            logins.len() - 1
        });
        let login = &mut logins[index];
        if !login.sources.iter().any(|it| it == source) {
            login.sources.push(source.into());
        }
        login.clusters.extend(cluster.map(|it| it.name.clone()));
        if login.state == LoginState::Unseen && cluster.is_some_and(|it| it.shows_rejection) {
            login.state = LoginState::Rejected;
        }
    }
    logins.sort_by_key(|login| login.state);
    logins
}

#[cfg(test)]
mod tests {
    use ironherd_api::Redacted;
    use ironherd_core::effect::RobotLogin;

    use super::*;
    use crate::doctor::findings::problem;

    #[test]
    fn each_login_is_tried_once_and_the_likeliest_first() {
        let text = |text: &str| Redacted::new(text.to_owned());
        let cluster = |(name, password): (&str, &str)| ClusterNeeds {
            name: name.into(),
            secret: name.into(),
            login: Some(Ok(RobotLogin::new(text("me"), text(password)))),
            shows_rejection: password == "bad",
            ..ClusterNeeds::default()
        };
        let clusters = [("a", "bad"), ("b", "new"), ("c", "good"), ("d", "new")].map(cluster);
        let login = |password| Credentials::new("me", password).unwrap();
        let state = |it: &Credentials| match *it == login("good") {
            true => LoginState::Accepted,
            false => LoginState::Unseen,
        };
        let logins = gather(&clusters, Ok(Some(login("good"))), state, &Findings::default());
        let sources: Vec<_> = logins.iter().map(|it| it.sources.join("+")).collect();
        assert_eq!(sources, [&format!("c+{VARIABLES}"), "b+d", "a"]);
        assert_eq!(logins[2].state, LoginState::Rejected);
    }

    #[test]
    fn nothing_is_sent_after_a_failure_or_against_the_ledger() {
        assert_eq!(problem(LoginState::Unknown.admit(false)), None);
        assert_eq!(problem(LoginState::Accepted.admit(true)), Some(Problem::LoginNotTried));
        assert_eq!(problem(LoginState::HeldBack.admit(false)), Some(Problem::LoginHeldBack));
        for has_failed in [false, true] {
            let verdict = LoginState::Rejected.admit(has_failed);
            assert_eq!(problem(verdict), Some(Problem::LoginKnownRejected));
        }
    }
}
