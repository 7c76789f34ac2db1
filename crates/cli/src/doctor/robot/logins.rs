//! Which logins are tried, and in which order.

use hetzner_robot::Credentials;
use ironherd_core::doctor::ClusterNeeds;

use crate::doctor::findings::{Check, Finding, Findings, Verdict};
use crate::doctor::problem::Problem;

const VARIABLES: &str = "HETZNER_ROBOT_USER and HETZNER_ROBOT_PASSWORD";

/// What the operator knows of a login. The likeliest to work go first, since a failure ends the tries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Standing {
    Accepted,
    Unknown,
    /// A ledger that may know it could not be read. The hosts' conditions stand in for that.
    Unseen,
    HeldBack,
    Rejected,
}

impl Standing {
    /// Whether the login may be sent. Even one that has worked may have been revoked since.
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
    pub(super) standing: Standing,
    /// Where it stands.
    pub(super) sources: Vec<String>,
    pub(super) clusters: Vec<String>,
}

/// Each login once, in the order of their tries. Those that cannot be sent are noted.
pub(super) fn gather(
    clusters: &[ClusterNeeds],
    from_environment: anyhow::Result<Option<Credentials>>,
    standing: impl Fn(&Credentials) -> Standing,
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
            let standing = standing(&credentials);
            logins.push(Login { credentials, standing, sources: vec![], clusters: vec![] });
            logins.len() - 1
        });
        let login = &mut logins[index];
        if !login.sources.iter().any(|it| it == source) {
            login.sources.push(source.into());
        }
        login.clusters.extend(cluster.map(|it| it.name.clone()));
        if login.standing == Standing::Unseen && cluster.is_some_and(|it| it.shows_rejection) {
            login.standing = Standing::Rejected;
        }
    }
    logins.sort_by_key(|login| login.standing);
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
        let standing = |it: &Credentials| match *it == login("good") {
            true => Standing::Accepted,
            false => Standing::Unseen,
        };
        let logins = gather(&clusters, Ok(Some(login("good"))), standing, &Findings::default());
        let sources: Vec<_> = logins.iter().map(|it| it.sources.join("+")).collect();
        assert_eq!(sources, [&format!("c+{VARIABLES}"), "b+d", "a"]);
        assert_eq!(logins[2].standing, Standing::Rejected);
    }

    #[test]
    fn nothing_is_sent_after_a_failure_or_against_the_ledger() {
        assert_eq!(problem(Standing::Unknown.admit(false)), None);
        assert_eq!(problem(Standing::Accepted.admit(true)), Some(Problem::LoginNotTried));
        assert_eq!(problem(Standing::HeldBack.admit(false)), Some(Problem::LoginHeldBack));
        for has_failed in [false, true] {
            let verdict = Standing::Rejected.admit(has_failed);
            assert_eq!(problem(verdict), Some(Problem::LoginKnownRejected));
        }
    }
}
