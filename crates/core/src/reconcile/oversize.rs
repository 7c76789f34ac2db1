//! Objects that were too large to be read completely.
//!
//! Such an object keeps its server and its host. Nothing is done with it, except to delete it.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use crate::prelude::*;

/// The annotation that lists the unread fields. It exists only in the operator's memory.
const LEFT_OUT: &str = "infrastructure.cluster.x-k8s.io/left-out";

/// Records which fields of an object, such as `spec.status`, were not read completely.
pub fn mark_left_out(metadata: &mut ObjectMeta, fields: &BTreeSet<String>) {
    if fields.is_empty() {
        metadata.annotations.iter_mut().for_each(|all| drop(all.remove(LEFT_OUT)));
    } else {
        let fields = Vec::from_iter(fields.iter().map(String::as_str)).join(" ");
        metadata.annotations.get_or_insert_default().insert(LEFT_OUT.into(), fields);
    }
}

/// The fields that [`mark_left_out`] has recorded.
pub fn left_out(object: &impl Resource) -> impl Iterator<Item = &str> {
    annotation(object, LEFT_OUT).into_iter().flat_map(|fields| fields.split(' '))
}

pub(crate) fn is_too_large(object: &impl Resource) -> bool {
    left_out(object).next().is_some()
}

/// The error to report on an object that is too large, and on those that depend on it.
pub(crate) fn error<K: Resource<DynamicType = ()>>(object: &K) -> Option<NotReady> {
    let field = left_out(object).next()?;
    let (kind, name) = (K::kind(&()), name(object));
    let message = format!(
        "{field} of {kind} {name:?} is too large or too deep to be read. Nothing is done until it \
         is made smaller, except for a deletion."
    );
    Some(NotReady::new(reason::TOO_LARGE, message))
}
