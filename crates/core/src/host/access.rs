//! The temporary key of one boot of the rescue system, kept in a Secret that the host owns.
//!
//! The key is removed from Robot before the boot's host key is pinned in that Secret. So even if
//! the status is lost, a Secret without a pin shows that Robot may still hold the key.

use super::{HostDraft, association};
use crate::SecretData;
use crate::prelude::*;
use crate::rules::hosts::installed;
use crate::rules::robot::retry_robot;
use crate::rules::secrets::{self, Secret};

const PRIVATE_KEY: &str = "ssh-privatekey";
const HOST_KEY: &str = "host-key";
const BOOT_ID: &str = "boot-id";

pub(super) struct Access {
    pub(super) key: KeyPair,
    pub(super) pin: Option<(PublicKey, Word)>,
    data: SecretData,
}

pub(super) fn read(host: &HostDraft<'_>) -> Flow<Option<Access>> {
    let name = secret_name(host);
    Ok(host.secret(&name)?.and_then(|data| {
        let secret = Secret::new(&name, data);
        let text = |key| secret.text(key).ok();
        let pin = || Some((text(HOST_KEY)?.parse().ok()?, text(BOOT_ID)?.parse().ok()?));
        Some(Access { key: secret.key_pair(PRIVATE_KEY).ok()?, pin: pin(), data: data.clone() })
    }))
}

/// The boot of the rescue system that the server was last seen in.
pub(super) fn rescue_system(host: &HostDraft<'_>) -> Flow<Option<RescueSystem>> {
    Ok(read(host)?.and_then(|Access { key, pin, .. }| {
        let (host_key, boot_id) = pin?;
        let login = installed::login(&host.object, host.settings.rescue_ssh_port, key)?;
        Some(RescueSystem::new(Pinned::new(login, host_key), boot_id))
    }))
}

/// The key for the next boot of the rescue system. It is generated if there is none.
pub(super) fn unused_key(host: &mut HostDraft<'_>) -> Flow<KeyPair> {
    if let Some(Access { key, pin: None, .. }) = read(host)? {
        return Ok(key);
    }
    let private: Redacted<String> = host.call(Effect::GenerateKey)?.map_err(|fault| {
        host.retry(reason::BOOTING_RESCUE, format!("No key could be made: {fault}."))
    })?;
    // A terminating namespace accepts no new Secret, so the key is used once and not stored.
    let data: SecretData = [(PRIVATE_KEY, private.expose().as_str())].into_iter().collect();
    if host.seen.namespace_terminating {
        let key = Secret::new(&secret_name(host), &data).key_pair(PRIVATE_KEY)?;
        if registered_key(host).is_some_and(|earlier| earlier != key.fingerprint) {
            withdraw(host)?;
        }
        return Ok(key);
    }
    withdraw(host)?;
    host.kubernetes::<()>(KubernetesCall::WriteSecret(secret_name(host), data))?;
    Err(host.poll(reason::BOOTING_RESCUE, "Waiting for the Secret with the temporary key.").into())
}

pub(super) fn pin(host: &HostDraft<'_>, key: &KeyPair, system: &Greeting) -> Flow {
    let data = [
        (PRIVATE_KEY, key.private.expose().as_str()),
        (HOST_KEY, system.host_key.as_str()),
        (BOOT_ID, system.boot_id.as_str()),
    ];
    host.kubernetes(KubernetesCall::WriteSecret(secret_name(host), data.into_iter().collect()))
}

/// Removes the temporary key from Robot, if the status records one.
pub(super) fn withdraw(host: &mut HostDraft<'_>) -> Flow {
    if let Some(fingerprint) = registered_key(host) {
        withdraw_key(host, fingerprint)?;
    }
    if let Some(boot) = &mut host.status_mut().rescue_boot {
        boot.key_fingerprint = None;
    }
    Ok(())
}

/// The fingerprint of the temporary key, if Robot may hold it.
pub(super) fn key_in_robot(host: &HostDraft<'_>) -> Flow<Option<String>> {
    if host.status().rescue_boot.is_some() {
        return Ok(registered_key(host));
    }
    Ok(read(host)?.filter(|access| access.pin.is_none()).map(|access| access.key.fingerprint))
}

/// Takes the key out of Robot if it may be there, and deletes the Secret.
pub(super) fn destroy(host: &mut HostDraft<'_>) -> Flow {
    if let Some(fingerprint) = key_in_robot(host)? {
        withdraw_key(host, fingerprint)?;
    }
    let Some(Access { data, .. }) = read(host)? else { return Ok(()) };
    host.kubernetes(KubernetesCall::DeleteSecret(secret_name(host), data))
}

pub(super) fn registered_key(host: &HostDraft<'_>) -> Option<String> {
    host.status().rescue_boot.as_ref()?.key_fingerprint.clone()
}

fn withdraw_key(host: &mut HostDraft<'_>, fingerprint: String) -> Flow {
    // Always disarm: a login may have reached an earlier boot, if the reset was never sent.
    let disarm = Some(host.server());
    let withdrawal = Withdrawal { login: last_login(host)?, fingerprint, disarm };
    host.call(Effect::WithdrawKey(withdrawal))?.map_err(|fault| {
        let message = format!("The temporary key could not be removed from Robot yet: {fault}.");
        retry_robot(host, &fault, message).into()
    })
}

/// The Robot login that started the boot, if its Secret still exists, or else the current one.
fn last_login(host: &mut HostDraft<'_>) -> Flow<Option<RobotLogin>> {
    if let Some(boot) = host.status().rescue_boot.clone()
        && let Ok(login) = catch(secrets::robot_login(host, &boot.credentials))?
    {
        return Ok(Some(login));
    }
    Ok(catch(association::account(host))?.ok().map(|account| account.login))
}

fn secret_name(host: &HostDraft<'_>) -> String {
    // A name has at most 253 characters. The server's number keeps shortened ones apart.
    let name = name(host.before);
    let name = name.get(..200).unwrap_or(name).trim_end_matches(['.', '-']);
    format!("{name}-rescue-{}", host.server())
}
