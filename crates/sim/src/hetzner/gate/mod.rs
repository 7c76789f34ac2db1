//! What Robot remembers of its callers.

mod logins;
mod quotas;

pub(super) use self::logins::Logins;
pub(super) use self::quotas::{Quota, Quotas, WINDOW};

/// A call that reached Robot.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// The user that it named, with the right password or not.
    pub user: Option<String>,
    /// Its HTTP method.
    pub method: String,
    /// Its path, without the query.
    pub path: String,
    /// The status of the reply, whether that arrived or not.
    pub status: u16,
    /// Whether it was refused for a spent quota or a blocked address.
    pub refused: bool,
}
