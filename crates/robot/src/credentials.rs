//! Webservice credentials, and the digests that identify them in the login guard and the budget.

use std::fmt;

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

const MAX_BYTES: usize = 1024;

/// A password that `Debug` hides and that is wiped from memory when dropped.
#[derive(Clone)]
pub struct Password(SecretString);

impl Password {
    /// The password in the clear.
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

impl From<String> for Password {
    fn from(password: String) -> Self {
        Self(password.into())
    }
}

impl From<&str> for Password {
    fn from(password: &str) -> Self {
        Self(password.into())
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[redacted]")
    }
}

/// The name and password of a webservice user. `Debug` hides both, in case they were swapped.
#[derive(Clone)]
pub struct Credentials {
    pub(crate) user: String,
    pub(crate) password: Password,
    pub(crate) login: Login,
}

/// Why credentials are malformed. They are never sent, because that would cost a failed login.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidCredentials {
    /// The user name is at fault.
    #[error("the user name must have 1 to {MAX_BYTES} bytes, and no colon or control character")]
    User,
    /// The password is at fault.
    #[error("the password must have 1 to {MAX_BYTES} bytes, and no control character")]
    Password,
}

impl Credentials {
    /// Validates both values without trimming them. Strip the newline from one read from a file.
    pub fn new(
        user: impl Into<String>,
        password: impl Into<Password>,
    ) -> Result<Self, InvalidCredentials> {
        let (user, password) = (user.into(), password.into());
        let sendable =
            |text: &str| (1..=MAX_BYTES).contains(&text.len()) && !text.contains(char::is_control);
        if !sendable(&user) || user.contains(':') {
            return Err(InvalidCredentials::User);
        }
        if !sendable(password.expose()) {
            return Err(InvalidCredentials::Password);
        }
        let login = Login::new(&user, password.expose());
        Ok(Self { user, password, login })
    }
}

impl PartialEq for Credentials {
    fn eq(&self, other: &Self) -> bool {
        self.login == other.login
    }
}

impl Eq for Credentials {}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials").finish_non_exhaustive()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Digest(#[serde(with = "hex")] [u8; 32]);

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Salt(#[serde(with = "hex")] pub(crate) [u8; 16]);

/// A digest prefix, long enough to distinguish a password from its typos but too short to reveal
/// which password it belongs to.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tag(#[serde(with = "hex")] [u8; 3]);

/// The digest of a user name, which identifies an account regardless of its password.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Account(Digest);

/// The digest of a user name and password. It is unsalted, so it must never leave the process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Login {
    pub(crate) account: Account,
    secret: Digest,
}

impl Login {
    pub(crate) fn new(user: &str, password: &str) -> Self {
        let user = digest(&[], user.as_bytes());
        Self { account: Account(user), secret: digest(&user.0, password.as_bytes()) }
    }

    pub(crate) fn salted(&self, salt: Salt) -> Digest {
        digest(&salt.0, &self.secret.0)
    }

    pub(crate) fn tag(&self, salt: Salt) -> Tag {
        let [first, second, third, ..] = self.salted(salt).0;
        Tag([first, second, third])
    }
}

fn digest(prefix: &[u8], value: &[u8]) -> Digest {
    Digest(Sha256::new().chain_update(prefix).chain_update(value).finalize().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refuses_what_cannot_log_in() {
        let long = "x".repeat(MAX_BYTES + 1);
        for user in ["", "a:b", "a\n", &long] {
            assert_eq!(Credentials::new(user, "secret"), Err(InvalidCredentials::User));
        }
        for password in ["", "secret\r\n", &long] {
            assert_eq!(Credentials::new("#ws+a", password), Err(InvalidCredentials::Password));
        }
    }

    #[test]
    fn the_border_between_user_and_password_matters() {
        assert_ne!(Credentials::new("ab", "c"), Credentials::new("a", "bc"));
    }
}
