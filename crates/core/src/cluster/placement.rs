//! Placement groups.

use std::collections::BTreeSet;

use super::ClusterDraft;
use crate::prelude::*;
use crate::rules::project::Project;

/// Whether the spec has placement groups, or the condition shows that some may be left to delete.
pub(super) fn is_used(cluster: &ClusterDraft<'_>) -> bool {
    !cluster.before.spec.hcloud_placement_groups.is_empty()
        || cluster.object.condition(PLACEMENT_GROUPS_SYNCED).is_some()
}

pub(super) fn sync(cluster: &mut ClusterDraft<'_>, project: &Project<'_>) -> Flow {
    let specs = &cluster.before.spec.hcloud_placement_groups;
    let mut types = specs.iter().filter_map(|it| non_blank(&it.type_));
    if types.any(|it| !it.eq_ignore_ascii_case("spread")) {
        return Err(invalid("hcloudPlacementGroups", "may only have the type spread").into());
    }
    let mut missing: BTreeSet<_> = specs.iter().map(|it| project.name_for(&it.name)).collect();
    let mut attempts = Attempts::default();
    for group in project.groups(cluster)? {
        if missing.remove(&group.entry.name) {
            attempts.make(project.mark(cluster, Family::PlacementGroup, &group.entry))?;
        } else if group.servers.is_empty() {
            attempts.make(project.delete(cluster, Family::PlacementGroup, &group.entry))?;
        }
    }
    for name in missing {
        let created =
            project.create(cluster, Family::PlacementGroup, name, Blueprint::PlacementGroup);
        attempts.make(created.map(drop))?;
    }
    attempts.end()
}
