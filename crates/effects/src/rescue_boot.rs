//! Activates the rescue system with SSH keys, and removes a key again. Both are idempotent.

use hetzner_robot::boot::{Rescue, RescueApi, RescueOs, RescueRequest};
use hetzner_robot::key::{Fingerprint, Key, KeyApi};
use hetzner_robot::server::ServerNumber;
use hetzner_robot::{ApiError, Error, ErrorCode};
use ironherd_core::effect::{Reply, RescueKeys, RescueRecord, RobotKey};

/// Uploads the keys, deletes those of earlier attempts, and activates the rescue system for the
/// next boot with only these keys.
pub async fn arm(
    key_api: &impl KeyApi,
    rescue_api: &impl RescueApi,
    server: ServerNumber,
    keys: &RescueKeys,
) -> Result<(), Error> {
    let stored = key_api.list_keys().await?;
    let mut request = RescueRequest::new(RescueOs::Linux);
    for key in [&keys.temporary].into_iter().chain(&keys.permanent) {
        request = request.authorize(store(key_api, &stored, key).await?);
    }
    for key in stored.iter().filter(|key| key.name.starts_with(&keys.leftover_prefix)) {
        if !request.authorized_keys.contains(&key.fingerprint) {
            delete(key_api, key.fingerprint).await?;
        }
    }
    // Robot does not document what happens if the rescue system is already activated. Other public
    // clients deactivate it first, so do that if the activation was refused or lacks a key.
    let is_in_the_way = match rescue_api.activate_rescue(server, &request).await {
        Ok(armed) => {
            let is_lacking = |key: &Fingerprint| !holds(&armed.authorized_keys, *key);
            !armed.authorized_keys.is_empty() && request.authorized_keys.iter().any(is_lacking)
        }
        Err(Error::Conflict(error)) if error.code != ErrorCode::BootBlocked => true,
        Err(error) if error.code() == Some(&ErrorCode::BootAlreadyEnabled) => true,
        Err(error) => return Err(error),
    };
    if is_in_the_way {
        rescue_api.deactivate_rescue(server).await?;
        rescue_api.activate_rescue(server, &request).await?;
    }
    Ok(())
}

/// Deletes a key. First deactivates the rescue system of the server `disarm`, if it uses that key.
pub async fn withdraw(
    key_api: &impl KeyApi,
    rescue_api: &impl RescueApi,
    fingerprint: &str,
    disarm: Option<ServerNumber>,
) -> Result<(), Error> {
    let fingerprint = parse(fingerprint)?;
    if let Some(server) = disarm {
        match rescue_api.get_rescue(server).await {
            // Leave an activation alone if somebody else made it.
            Ok(rescue) if rescue.active && holds(&rescue.authorized_keys, fingerprint) => {
                rescue_api.deactivate_rescue(server).await?;
            }
            Ok(_) | Err(Error::NotFound(_)) => {}
            Err(error) => return Err(error),
        }
    }
    delete(key_api, fingerprint).await
}

/// Reads Robot's record of the last rescue boot. The record is empty if there was none.
pub async fn last(api: &impl RescueApi, server: ServerNumber) -> Result<Reply, Error> {
    let record = match api.last_rescue(server).await {
        Ok(last) => record(&last),
        Err(Error::NotFound(error)) if error.code != ErrorCode::ServerNotFound => {
            RescueRecord::default()
        }
        Err(error) => return Err(error),
    };
    Ok(Reply::RescueRecord(record))
}

fn record(last: &Rescue) -> RescueRecord {
    let mut record = RescueRecord::new(
        last.authorized_keys.iter().map(|key| key.fingerprint.to_string()).collect(),
        last.host_keys.iter().map(|key| key.fingerprint.clone()).collect(),
        last.boot_time,
    );
    let types = last.host_keys.iter().map(|key| Some(key.kind.as_ref()?.to_string()));
    record.host_key_types = types.collect::<Option<_>>().unwrap_or_default();
    record
}

async fn store(api: &impl KeyApi, stored: &[Key], key: &RobotKey) -> Result<Fingerprint, Error> {
    let fingerprint = parse(&key.fingerprint)?;
    if holds(stored, fingerprint) {
        return Ok(fingerprint);
    }
    let name = match stored.iter().any(|other| other.name == key.name) {
        true => format!("{}-{}", key.name, key.fingerprint.replace(':', "")),
        false => key.name.clone(),
    };
    match api.create_key(&name, key.key.as_str()).await {
        Err(error)
            if error.code() != Some(&ErrorCode::KeyAlreadyExists)
                || !holds(&api.list_keys().await?, fingerprint) =>
        {
            Err(error)
        }
        // Another host may have stored the user's key since the list.
        _ => Ok(fingerprint),
    }
}

async fn delete(api: &impl KeyApi, fingerprint: Fingerprint) -> Result<(), Error> {
    match api.delete_key(fingerprint).await {
        Err(Error::NotFound(_)) => Ok(()),
        result => result,
    }
}

fn holds(keys: &[Key], fingerprint: Fingerprint) -> bool {
    keys.iter().any(|key| key.fingerprint == fingerprint)
}

fn parse(fingerprint: &str) -> Result<Fingerprint, Error> {
    fingerprint
        .parse()
        .map_err(|_| Error::InvalidInput(ApiError::new(400, ErrorCode::InvalidInput)))
}

#[cfg(test)]
mod tests;
