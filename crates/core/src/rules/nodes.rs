//! Reading the Nodes of a workload cluster.

use crate::prelude::*;
use crate::rules::secrets::Secret;

pub(crate) fn kubeconfig(draft: &Draft<'_, impl Kind>, cluster: &str) -> Flow<Redacted<String>> {
    let secret = format!("{cluster}-kubeconfig");
    Ok(Redacted::new(Secret::read(draft, &secret)?.text("value")?.into()))
}

/// Reads Nodes of the Machine's cluster. Any fault ends the step.
pub(crate) fn read(
    draft: &Draft<'_, impl Kind>,
    owner: &Machine,
    call: WorkloadCall,
) -> Flow<Vec<Node>> {
    read_since(|_| false, draft, owner, call)
}

/// Like [`read`], but reads again after an effect that `outdates` the answer.
pub(crate) fn read_since(
    outdates: fn(&Effect) -> bool,
    draft: &Draft<'_, impl Kind>,
    owner: &Machine,
    call: WorkloadCall,
) -> Flow<Vec<Node>> {
    let effect = Effect::Workload(kubeconfig(draft, &owner.spec.cluster_name)?, call);
    draft.read_since(outdates, effect)?.map_err(|fault| match fault {
        Fault::Own(_) => draft.operator_error(&fault).into(),
        _ => {
            let message = format!("Nothing is done until the Node can be read: {fault}.");
            draft.retry(reason::WORKLOAD_CLUSTER_UNREACHABLE, message).into()
        }
    })
}
