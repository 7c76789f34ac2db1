//! Robot's access control and its records: failed logins, request quotas and the call log.

mod logins;
mod quotas;

pub(super) use self::logins::Logins;
pub(super) use self::quotas::{Quota, Quotas, WINDOW};

/// A call that reached Robot.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// The user name that the call sent, whether or not the password was right.
    pub user: Option<String>,
    /// Its HTTP method.
    pub method: String,
    /// Its path, without the query.
    pub path: String,
    /// The status of the reply, even if the client never received it.
    pub status: u16,
    /// Whether it was refused because a quota was exhausted or the address was blocked.
    pub refused: bool,
}
