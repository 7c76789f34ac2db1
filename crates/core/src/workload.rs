use ironherd_api::Redacted;
use ironherd_api::capi::Machine;
use ironherd_api::conditions::reason;

use crate::draft::Draft;
use crate::effect::{Effect, Node, WorkloadCall};
use crate::flow::Flow;
use crate::kind::Kind;
use crate::secrets::Secret;

/// Reads Nodes of the Machine's cluster, and stalls if it cannot.
pub(crate) fn nodes<K: Kind>(
    draft: &Draft<'_, K>,
    owner: &Machine,
    call: WorkloadCall,
) -> Flow<Vec<Node>> {
    let secret = format!("{}-kubeconfig", owner.spec.cluster_name);
    let kubeconfig = Redacted::new(Secret::read(draft, &secret)?.text("value")?.into());
    draft.ask(Effect::Workload(kubeconfig, call))?.map_err(|fault| {
        let message = format!("Nothing is done until the Node can be read: {fault}.");
        draft.retry(reason::WORKLOAD_CLUSTER_UNREACHABLE, message).into()
    })
}
