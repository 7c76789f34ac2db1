//! A server's entry in Robot's list, and its resets.

use hetzner_robot::Error;
use hetzner_robot::limits::{LimitsApi, Quota};
use hetzner_robot::reset::{self, OperatingStatus, ResetApi};
use hetzner_robot::server::{self, ServerNumber, ServerStatus};
use ironherd_core::effect::{Reply, ResetOptions, ResetType, Server};

/// Converts Robot's server entry to the core's type.
pub fn listed(server: &server::Server) -> Server {
    let mut listed = Server::new(server.name.clone(), server.ipv4, server.ipv6_net);
    listed.in_process = server.status == Some(ServerStatus::InProcess);
    listed.product.clone_from(&server.product);
    listed.datacenter.clone_from(&server.datacenter);
    listed
}

/// Robot's name for a kind of reset.
fn reset_type(wanted: ResetType) -> reset::ResetType {
    match wanted {
        ResetType::Software => reset::ResetType::Software,
        ResetType::Hardware => reset::ResetType::Hardware,
        ResetType::Power => reset::ResetType::Power,
    }
}

/// The resets that need no technician, and whether the server is off.
pub async fn reset_options(api: &impl ResetApi, server: ServerNumber) -> Result<Reply, Error> {
    let options = api.get_reset_options(server).await?;
    let mut offered = vec![ResetType::Software, ResetType::Hardware, ResetType::Power];
    offered.retain(|kind| options.types.contains(&reset_type(*kind)));
    let powered_off = options.operating_status == Some(OperatingStatus::ShutOff);
    Ok(Reply::ResetOptions(ResetOptions::new(offered, powered_off)))
}

/// Reads the reset options, or assumes a hardware reset if the read quota is used up. The cloud
/// controller manager shares that quota, and must not block a repair. Every server that can be
/// reset supports a hardware reset.
pub async fn reset_options_or_hardware(
    api: &impl ResetApi,
    server: ServerNumber,
) -> Result<Reply, Error> {
    match reset_options(api, server).await {
        Err(Error::RateLimited { .. }) => {
            Ok(Reply::ResetOptions(ResetOptions::new(vec![ResetType::Hardware], false)))
        }
        read => read,
    }
}

/// Sends a reset. If the power state could not be read beforehand and the reply shows that the
/// server is off, the reset did nothing, so this also presses the power button.
pub async fn send_reset(
    api: &(impl ResetApi + LimitsApi),
    server: ServerNumber,
    kind: ResetType,
) -> Result<Reply, Error> {
    let is_blind = kind == ResetType::Hardware && api.usage(Quota::ResetRead).next_slot.is_some();
    let sent = api.send_reset(server, reset_type(kind)).await?;
    if is_blind && sent.operating_status == Some(OperatingStatus::ShutOff) {
        api.send_reset(server, reset::ResetType::Power).await?;
    }
    Ok(Reply::Done)
}
