//! The simulated server of a [`Harness`](super::Harness).

use std::sync::Arc;

use ironherd_api::hardware::HardwareDetails;
use serde_json::json;
use ssh_key::private::Ed25519Keypair;
use ssh_key::{LineEnding, PrivateKey};

use super::fixtures::{self, parse};
use crate::effect;
use crate::prelude::*;
use crate::rules::restart;

/// A dedicated server on which everything works at once. It can be inspected, rebooted, released
/// and cleaned. An install and Hetzner Cloud are not simulated, so a test has to answer those
/// effects.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Server {
    /// What an inspection finds. By default, one disk with the WWN `0x01`.
    pub hardware: HardwareDetails,
    /// Its Node, which is Ready by default.
    pub node: Node,
    /// How often it was reset or rebooted.
    pub restarts: u32,
    /// The fingerprints of the keys that its rescue system was last armed with.
    rescue_keys: Vec<String>,
    generated_keys: u8,
}

impl Default for Server {
    fn default() -> Self {
        let ready = ("Ready".into(), ("True".into(), Some(fixtures::START)));
        Self {
            hardware: parse(json!({"storage": [{"name": "sda", "wwn": "0x01"}]})),
            node: Node::new(fixtures::MACHINE.into(), [ready].into()),
            restarts: 0,
            rescue_keys: Vec::new(),
            generated_keys: 0,
        }
    }
}

impl Server {
    pub(super) fn answer(&mut self, effect: &Effect, now: Timestamp) -> Outcome {
        self.restarts += u32::from(restart::is_restart(effect));
        Ok(match effect {
            Effect::Robot(_, RobotCall::FindServer(_)) => {
                let address = Some([192, 0, 2, 1].into());
                Reply::Server(Some(effect::Server::new(String::new(), address, None)))
            }
            Effect::Robot(_, RobotCall::ListServers) => {
                Reply::Servers(Arc::new([fixtures::SERVER].into()))
            }
            Effect::Robot(_, RobotCall::ResetOptions(_) | RobotCall::Probe(_)) => {
                Reply::ResetOptions(ResetOptions::new(vec![ResetType::Hardware], false))
            }
            Effect::Robot(_, RobotCall::ArmRescue(_, keys)) => {
                self.rescue_keys = vec![keys.temporary.fingerprint.clone()];
                Reply::Done
            }
            Effect::Robot(_, RobotCall::LastRescue(_)) => {
                let keys = self.rescue_keys.clone();
                Reply::RescueRecord(RescueRecord::new(keys, Vec::new(), Some(now)))
            }
            Effect::Robot(_, RobotCall::CheckAccess(_) | RobotCall::Rename(..))
            | Effect::Robot(_, RobotCall::ReserveReset(..) | RobotCall::Reset(..))
            | Effect::WithdrawKey(_)
            | Effect::Ssh(SshCall::RebootSystem(..) | SshCall::StartCleaning(..)) => Reply::Done,
            Effect::Ssh(SshCall::Survey(..)) => Reply::Disks(Vec::new()),
            Effect::Ssh(SshCall::CleaningProgress(_)) => {
                Reply::CleaningProgress(CleaningProgress::Finished("simulated".into()))
            }
            Effect::Ssh(SshCall::Greet(_) | SshCall::Identify(_)) => {
                let host_key = parse(json!("ssh-ed25519 AAAA"));
                let boot = parse(json!(format!("boot-{}", self.restarts)));
                Reply::Greeting(Greeting::new(host_key, boot, !self.rescue_keys.is_empty()))
            }
            Effect::Ssh(SshCall::Inspect(_)) => Reply::Hardware(self.hardware.clone()),
            Effect::Ssh(SshCall::ResetNode(_)) => Reply::NodeReset(NodeReset::Ended),
            Effect::Workload(_, WorkloadCall::ReadNode(_) | WorkloadCall::ListNodes) => {
                Reply::Nodes(vec![self.node.clone()])
            }
            Effect::GenerateKey => {
                self.generated_keys = self.generated_keys.wrapping_add(1);
                let key = PrivateKey::from(Ed25519Keypair::from_seed(&[self.generated_keys; 32]));
                let text =
                    key.to_openssh(LineEnding::LF).map_err(|it| Fault::Own(it.to_string()))?;
                Reply::PrivateKey(Redacted::new(text.to_string()))
            }
            _ => return Err(Fault::Own("the harness does not simulate this effect".into())),
        })
    }
}
