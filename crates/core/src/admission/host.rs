use ironherd_api::host::HetznerBareMetalHostSpec;
use ironherd_api::names::annotation::DELETE_FOR_MOVE;

use super::{Request, Rules, Verdict};
use crate::prelude::*;
use crate::rules::addresses;
use crate::rules::hosts::duplicates::has_wrong_server_id;

impl Rules for HetznerBareMetalHostSpec {
    fn check(&self, stored: Option<&Self>, request: &Request<'_>, verdict: &mut Verdict) {
        let rule = self.root_device_hints.as_ref().and_then(|hints| hints.rule.as_ref());
        if rule
            .and_then(|it| it.min_size_gb.zip(it.max_size_gb))
            .is_some_and(|(min, max)| min > max)
        {
            verdict.deny("rootDeviceHints.rule.minSizeGB", "must not be more than maxSizeGB");
        }
        verdict.require(addresses::fixed(&self.private_address).map(drop));
        if let Some(stored) = stored {
            return verdict.freeze("serverID", &stored.server_id, &self.server_id);
        }
        let Some(hosts) = request.hosts else {
            return verdict.warn("serverID", "may not be unique: the hosts are not listed yet");
        };
        let own = &request.object["metadata"];
        // Ignore a host of the same name: it is being recreated, or the create fails anyway.
        let is_rival = |host: &HetznerBareMetalHost| {
            host.spec.server_id == self.server_id
                && (own["namespace"] != namespace(host) || own["name"] != name(host))
                && annotation(host, DELETE_FOR_MOVE).is_none()
                && !has_wrong_server_id(host)
        };
        if let Some(rival) = hosts.iter().map(AsRef::as_ref).find(|host| is_rival(host)) {
            verdict.deny("serverID", format!("is that of the host {}", full_name(rival)));
        }
    }
}
