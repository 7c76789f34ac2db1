use ironherd_api::machine::{HetznerBareMetalMachineSpec, HostSelector, Image, InstallImage};

use super::syntax::{is_label_key, is_label_value, set};
use super::{Request, Rules, Verdict};
use crate::rules::hosts::selector::Selector;
use crate::rules::install::layout;

impl Rules for HetznerBareMetalMachineSpec {
    fn check(&self, stored: Option<&Self>, _: &Request<'_>, verdict: &mut Verdict) {
        if let Some(stored) = stored {
            verdict.freeze("installImage", &stored.install_image, &self.install_image);
            verdict.freeze("sshSpec", &stored.ssh_spec, &self.ssh_spec);
            verdict.freeze("hostSelector", &stored.host_selector, &self.host_selector);
            if set(&stored.provider_id).is_some() {
                verdict.freeze("providerID", &stored.provider_id, &self.provider_id);
            }
            return;
        }
        check_image(&self.install_image, verdict);
        if verdict.denials.is_empty() {
            verdict.advise(layout::validate(&self.install_image));
        }
        verdict.require(Selector::parse(self.host_selector.as_ref()));
        self.host_selector.iter().for_each(|selector| check_labels(selector, verdict));
        if self.ssh_spec.is_none() {
            verdict.warn("sshSpec", "is needed to provision the machine");
        }
    }

    /// Warns of a template's errors, since users never see those of the machines made from it.
    fn check_template(&self, request: &Request<'_>, verdict: &mut Verdict) {
        let awaits_patches = self.install_image.image == Image::default();
        if !awaits_patches {
            self.check(None, request, verdict);
            verdict.warnings.append(&mut verdict.denials);
        }
    }
}

fn check_image(spec: &InstallImage, verdict: &mut Verdict) {
    if set(&spec.image.format).is_some() {
        return verdict.require(layout::validate(spec));
    }
    let (name, path, url) = (set(&spec.image.name), set(&spec.image.path), set(&spec.image.url));
    if let Some(command) = set(&spec.image_url_command) {
        let command = ("installImage.imageURLCommand", command);
        verdict.require_command(command, ("installImage.image.url", url));
        let others = [("installImage.image.name", name), ("installImage.image.path", path)];
        for (field, _) in others.iter().filter(|(_, value)| value.is_some()) {
            verdict.deny(field, "does not go with imageURLCommand");
        }
        return;
    }
    if set(&spec.device_string_type).is_some() {
        verdict.deny("installImage.deviceStringType", "goes with imageURLCommand only");
    }
    if path.or(name.and(url)).is_none() {
        verdict.deny("installImage.image", "needs a name and a url, or a path");
    }
    if url.is_some_and(|url| !layout::may_be_archive(url)) {
        verdict.deny("installImage.image.url", "must name a tar archive, or start with oci://");
    }
}

fn check_labels(selector: &HostSelector, verdict: &mut Verdict) {
    let mut check = |field: &str, key: &str, values: &[String]| {
        if !is_label_key(key) {
            verdict.deny(field, format!("has {key:?}, which cannot be a label's key"));
        }
        if let Some(value) = values.iter().find(|value| !is_label_value(value)) {
            verdict.deny(field, format!("has {value:?}, which cannot be a label's value"));
        }
    };
    for (key, value) in &selector.match_labels {
        check("hostSelector.matchLabels", key, std::slice::from_ref(value));
    }
    for (index, test) in selector.match_expressions.iter().enumerate() {
        check(&format!("hostSelector.matchExpressions[{index}]"), &test.key, &test.values);
    }
}
