//! A server's entry in Robot's list, and its resets.

use hetzner_robot::Error;
use hetzner_robot::reset::{self, OperatingStatus, ResetApi};
use hetzner_robot::server::{self, ServerNumber, ServerStatus};
use ironherd_core::effect::{Reply, ResetOptions, ResetType, Server};

const RESET_TYPES: [(ResetType, reset::ResetType); 3] = [
    (ResetType::Software, reset::ResetType::Software),
    (ResetType::Hardware, reset::ResetType::Hardware),
    (ResetType::Power, reset::ResetType::Power),
];

/// What the core needs of the entry.
pub fn listed(server: &server::Server) -> Server {
    let mut listed = Server::new(server.name.clone(), server.ipv4, server.ipv6_net);
    listed.in_process = server.status == Some(ServerStatus::InProcess);
    listed
}

/// Robot's name for a kind of reset.
pub fn reset_type(wanted: ResetType) -> Option<reset::ResetType> {
    RESET_TYPES.into_iter().find_map(|(ours, theirs)| (ours == wanted).then_some(theirs))
}

/// The resets that need no technician, and whether the server is off.
pub async fn reset_options(api: &impl ResetApi, server: ServerNumber) -> Result<Reply, Error> {
    let options = api.get_reset_options(server).await?;
    let offered = RESET_TYPES.into_iter().filter(|(_, theirs)| options.types.contains(theirs));
    let powered_off = options.operating_status == Some(OperatingStatus::ShutOff);
    Ok(Reply::ResetOptions(ResetOptions::new(offered.map(|(ours, _)| ours).collect(), powered_off)))
}
