//! Values read from Secrets. A message names the Secret and the key, and never the value.

use ironherd_api::secret_ref::{HetznerSecretRef, SshSecretRef};

use crate::SecretData;
use crate::prelude::*;

const MAX_LOGIN_BYTES: usize = 1024;

/// A Secret that exists.
pub(crate) struct Secret<'a> {
    name: &'a str,
    data: &'a SecretData,
}

impl<'a> Secret<'a> {
    pub(crate) fn new(name: &'a str, data: &'a SecretData) -> Self {
        Self { name, data }
    }

    pub(crate) fn read(draft: &Draft<'a, impl Kind>, name: &'a str) -> Flow<Self> {
        match draft.secret(name)? {
            Some(data) => Ok(Self::new(name, data)),
            None => not_ready(reason::SECRET_NOT_FOUND, format!("Secret {name:?} does not exist.")),
        }
    }

    pub(crate) fn bytes(&self, key: &str) -> Result<&'a [u8], NotReady> {
        let is_blank = |value: &[u8]| {
            value.strip_prefix("\u{feff}".as_bytes()).unwrap_or(value).trim_ascii().is_empty()
        };
        let value = self.data.expose().get(key).filter(|value| !is_blank(value));
        value.map(Vec::as_slice).ok_or_else(|| {
            let message = format!("Secret {:?} has no value for key {key:?}.", self.name);
            NotReady::new(reason::SECRET_KEY_MISSING, message)
        })
    }

    /// A value without what editors and `echo` add: a byte order mark and the last line ending.
    pub(crate) fn text(&self, key: &str) -> Result<&'a str, NotReady> {
        let text =
            str::from_utf8(self.bytes(key)?).map_err(|_| self.invalid(key, "is not UTF-8"))?;
        Ok(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']))
    }

    pub(crate) fn key_pair(&self, key: &str) -> Result<KeyPair, NotReady> {
        self.data.key_pair(key, self.text(key)?).map_err(|fault| self.invalid(key, fault))
    }

    pub(crate) fn invalid(&self, key: &str, fault: &str) -> NotReady {
        let message = format!("Key {key:?} of Secret {:?} {fault}.", self.name);
        NotReady::new(reason::SECRET_INVALID, message)
    }
}

/// Like [`Secret::read`], but a missing Secret's message also names the keys that it needs.
fn read_for<'a, K: Kind>(draft: &Draft<'a, K>, name: &'a str, keys: [&str; 2]) -> Flow<Secret<'a>> {
    catch(Secret::read(draft, name))?.map_err(|mut missing| {
        missing.message += &format!(" Create it with the keys {:?} and {:?}.", keys[0], keys[1]);
        missing.into()
    })
}

pub(crate) fn robot_login(
    draft: &Draft<'_, impl Kind>,
    reference: &HetznerSecretRef,
) -> Flow<RobotLogin> {
    let (user, password) =
        (&reference.key.hetzner_robot_user, &reference.key.hetzner_robot_password);
    let secret = read_for(draft, &reference.name, [user, password])?;
    // Trim only the user name: spaces can be part of a password.
    let (name, word) = (secret.text(user)?.trim(), secret.text(password)?);
    for (key, value) in [(user, name), (password, word)] {
        if value.contains(char::is_control) {
            return Err(secret.invalid(key, "holds a line break or a control character").into());
        } else if value.len() > MAX_LOGIN_BYTES {
            let fault = format!("is over {MAX_LOGIN_BYTES} bytes long");
            return Err(secret.invalid(key, &fault).into());
        }
    }
    if name.contains(':') {
        return Err(secret.invalid(user, "holds a colon, which a user name cannot").into());
    }
    Ok(RobotLogin::new(Redacted::new(name.into()), Redacted::new(word.into())))
}

pub(crate) fn cloud_token_key(reference: &HetznerSecretRef) -> &str {
    non_blank(&reference.key.hcloud_token).unwrap_or("hcloud-token")
}

pub(crate) fn cloud_token(
    draft: &Draft<'_, impl Kind>,
    reference: &HetznerSecretRef,
) -> Flow<Redacted<String>> {
    let (secret, key) = (Secret::read(draft, &reference.name)?, cloud_token_key(reference));
    let token = secret.text(key)?.trim();
    if token.len() > MAX_LOGIN_BYTES || !token.chars().all(|c| c.is_ascii_graphic()) {
        return Err(secret.invalid(key, "is not an API token, which is one short word").into());
    }
    Ok(Redacted::new(token.into()))
}

pub(crate) fn key_pair(draft: &Draft<'_, impl Kind>, reference: &SshSecretRef) -> Flow<KeyPair> {
    let (private, public) = (&reference.key.private_key, &reference.key.public_key);
    let secret = read_for(draft, &reference.name, [private, public])?;
    let pair = secret.key_pair(private)?;
    pair.check_public(secret.text(public)?).map_err(|fault| secret.invalid(public, fault))?;
    Ok(pair)
}
