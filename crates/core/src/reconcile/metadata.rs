//! Reading metadata, optional fields and the Machines of Cluster API.

use std::sync::Arc;

use ironherd_api::capi;

use crate::prelude::*;

/// The name of the owner of `object` that is of this Cluster API kind.
pub fn owner_name<'a>(object: &'a impl Resource, kind: &str) -> Option<&'a str> {
    let is_capi = |api_version: &str| api_version.split('/').next() == Some(capi::GROUP);
    let mut owners = object.owner_references().iter();
    Some(&owners.find(|owner| owner.kind == kind && is_capi(&owner.api_version))?.name)
}

pub(crate) fn machine_condition<'a>(owner: &'a Machine, type_: &str) -> Option<&'a Condition> {
    owner.status.as_ref()?.conditions.iter().find(|condition| condition.type_ == type_)
}

pub(crate) fn machine_is(owner: &Machine, type_: &str, status: &str) -> bool {
    machine_condition(owner, type_).is_some_and(|condition| condition.status == status)
}

/// The name of the Machine's Node. Cluster API loses it in a move, until it finds the Node again.
pub(crate) fn node_ref(owner: &Machine) -> Option<&str> {
    Some(owner.status.as_ref()?.node_ref.as_ref()?.name.as_str()).filter(|name| !name.is_empty())
}

/// Whether a Machine is part of its cluster's control plane.
pub fn is_control_plane(owner: &Machine) -> bool {
    owner.labels().contains_key(label::CONTROL_PLANE)
}

/// Parses a duration in Go's format, such as `5m` or `300s`.
pub(crate) fn go_duration(text: &str) -> Option<SignedDuration> {
    let parsed = text.parse::<kube::core::Duration>().ok();
    let parsed = parsed.filter(|duration| !text.is_empty() && !duration.is_negative())?;
    std::time::Duration::from(parsed).try_into().ok()
}

/// Whether an annotation is set to `true`.
pub(crate) fn is_on(object: &impl Resource, key: &str) -> bool {
    annotation(object, key).is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

/// An optional field that is not blank.
pub(crate) fn non_blank(value: &Option<String>) -> Option<&str> {
    value.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

pub(crate) fn name(object: &impl Resource) -> &str {
    object.meta().name.as_deref().unwrap_or_default()
}

pub(crate) fn namespace(object: &impl Resource) -> &str {
    object.meta().namespace.as_deref().unwrap_or_default()
}

/// `<namespace>/<name>`.
pub(crate) fn full_name(object: &impl Resource) -> String {
    format!("{}/{}", namespace(object), name(object))
}

pub(crate) fn annotation<'a>(object: &'a impl Resource, key: &str) -> Option<&'a str> {
    Some(object.meta().annotations.as_ref()?.get(key)?.trim())
}

pub(crate) fn label_of<'a>(object: &'a impl Resource, key: &str) -> Option<&'a str> {
    object.labels().get(key).map(String::as_str)
}

pub(crate) fn is_deleting(object: &impl Resource) -> bool {
    object.meta().deletion_timestamp.is_some()
}

/// The objects in the namespace of `sibling`.
pub(crate) fn in_namespace<'a, K: Resource, N: Resource>(
    objects: &'a [Arc<K>],
    sibling: &N,
) -> impl Iterator<Item = &'a K> + use<'a, K, N> {
    let wanted = namespace(sibling).to_owned();
    objects.iter().map(Arc::as_ref).filter(move |object| namespace(*object) == wanted)
}

pub(crate) fn find<'a, K: Resource>(
    objects: &'a [Arc<K>],
    sibling: &impl Resource,
    wanted: &str,
) -> Option<&'a K> {
    // Most lists are sorted. A linear search in each would make a pass over a fleet quadratic.
    let key = (namespace(sibling), wanted);
    match objects.binary_search_by(|object| (namespace(&**object), name(&**object)).cmp(&key)) {
        Ok(index) => objects.get(index).map(Arc::as_ref),
        Err(_) => in_namespace(objects, sibling).find(|object| name(*object) == wanted),
    }
}

pub(crate) fn has_annotation(object: &impl Resource, key: &str) -> bool {
    annotation(object, key).is_some()
}

pub(crate) fn set_annotation(object: &mut impl Resource, key: &str, value: impl ToString) {
    object.annotations_mut().insert(key.into(), value.to_string());
}

pub(crate) fn remove_annotation(object: &mut impl Resource, key: &str) {
    object.meta_mut().annotations.as_mut().and_then(|all| all.remove(key));
}

pub(crate) fn remove_owners(object: &mut impl Resource, kind: &str) {
    if let Some(owners) = &mut object.meta_mut().owner_references {
        owners.retain(|owner| owner.kind != kind);
    }
}

/// The start of `text`, with at most this many bytes.
pub(crate) fn truncate(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
