//! What a HetznerBareMetalMachineTemplate tells the autoscaler.

use std::collections::BTreeSet;

use ironherd_api::cloud_machine::NodeInfo;

use crate::prelude::*;
use crate::rules::hosts::labels;
use crate::rules::hosts::selector::Selector;
use crate::rules::install::layout;
use crate::rules::secret_metadata::{make_movable, os_key};

type TemplateDraft<'a> = Draft<'a, MachineTemplateWithStatus>;

/// Decides what happens next to a template. `seen` must hold the Clusters and hosts of its
/// namespace.
pub fn step(
    template: &MachineTemplateWithStatus,
    seen: &Observed,
    settings: &Settings,
    now: Timestamp,
) -> Step<MachineTemplateWithStatus> {
    let cluster = owner_name(template, "Cluster").or(label_of(template, label::CLUSTER_NAME));
    Draft::new(template, seen, settings, now).run(cluster, |template| {
        let _ = template.best_effort(|template| label_os_key(template))?;
        report_capacity(template).map(|()| Progress::Ready)
    })
}

/// Labels the OS key for a move, since a pool that is scaled to zero has no machine to do that.
fn label_os_key(template: &TemplateDraft<'_>) -> Flow {
    let Some(key) = os_key(&template.before.spec.template.spec) else { return Ok(()) };
    template.secret(key)?;
    let secret = template.seen.secret_metadata.get(key);
    match secret.map(|secret| Update::new(&**secret, make_movable)) {
        Some(update) if update.before != update.after => {
            template.kubernetes(KubernetesCall::UpdateSecret(update))
        }
        _ => Ok(()),
    }
}

/// Reports the least that a new machine can get. Claimed hosts count, since they may be released.
fn report_capacity(template: &mut TemplateDraft<'_>) -> Flow {
    let status = template.status_mut();
    (status.capacity, status.node_info) = Default::default();
    let spec = &template.before.spec.template.spec;
    let selector = Selector::parse(spec.host_selector.as_ref())?;
    // A ClusterClass may add the image by a patch, so an invalid one excludes no host.
    let image = layout::validate(&spec.install_image).ok();

    let hosts = in_namespace(&template.seen.hosts, template.before);
    let matching = hosts.filter(|host| selector.matches(host.labels()));
    let statuses = Vec::from_iter(matching.map(HetznerBareMetalHost::restored_status));
    let mut servers = Vec::from_iter(statuses.iter().flat_map(|it| &it.hardware_details));
    servers.retain(|it| it.cpu.threads > 0 && it.ram_gb > 0);
    servers.retain(|it| image.as_ref().is_none_or(|image| image.runs_on(&it.cpu)));
    let threads = servers.iter().map(|it| it.cpu.threads).min();
    let Some((threads, memory)) = threads.zip(servers.iter().map(|it| it.ram_gb).min()) else {
        let message = "No inspected host matches the hostSelector and the image's architecture.";
        return not_ready(reason::NO_HOST_MATCHES, message);
    };

    let status = template.status_mut();
    status.capacity =
        [("cpu".into(), threads.to_string()), ("memory".into(), format!("{memory}Gi"))].into();
    let architectures = BTreeSet::from_iter(servers.iter().map(|it| labels::architecture(&it.cpu)));
    let only = architectures.first().filter(|it| architectures.len() == 1 && !it.is_empty());
    status.node_info = only.map(|architecture| NodeInfo::new(*architecture, "linux"));
    Ok(())
}
