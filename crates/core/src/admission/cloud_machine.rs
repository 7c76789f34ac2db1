use ironherd_api::cloud_machine::HCloudMachineSpec;

use super::syntax::set;
use super::{Request, Rules, Verdict};
use crate::rules::install::cloud_image;

impl Rules for HCloudMachineSpec {
    fn check(&self, stored: Option<&Self>, request: &Request<'_>, verdict: &mut Verdict) {
        self.check_template(request, verdict);
        let Some(stored) = stored else { return };
        verdict.freeze("type", &stored.type_, &self.type_);
        verdict.freeze("imageName", &stored.image_name, &self.image_name);
        verdict.freeze("imageURL", &stored.image_url, &self.image_url);
        verdict.freeze("imageURLCommand", &stored.image_url_command, &self.image_url_command);
        verdict.freeze("imageChecksum", &stored.image_checksum, &self.image_checksum);
        verdict.freeze("sshKeys", &stored.ssh_keys, &self.ssh_keys);
        let groups = (&stored.placement_group_name, &self.placement_group_name);
        verdict.freeze("placementGroupName", groups.0, groups.1);
    }

    fn check_template(&self, _: &Request<'_>, verdict: &mut Verdict) {
        let url = set(&self.image_url);
        if set(&self.image_name).is_some() == url.is_some() {
            verdict.deny("imageName", "or imageURL must be given, and not both");
        }
        match (set(&self.image_url_command), url) {
            (Some(name), _) => {
                verdict.require_command(("imageURLCommand", name), ("imageURL", url))
            }
            (None, Some(_)) if verdict.denials.is_empty() => {
                verdict.require(cloud_image::source(self))
            }
            (None, _) => {}
        }
        if verdict.denials.is_empty() {
            verdict.advise(cloud_image::source(self));
        }
    }

    fn fill_in(&mut self) {
        self.public_network.get_or_insert_default();
    }
}
