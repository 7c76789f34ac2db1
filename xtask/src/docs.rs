//! Checks of the docs against the code.

use std::fs;

use ironherd_sim::sandbox::workspace_root;

fn read(path: &str) -> String {
    fs::read_to_string(workspace_root().join(path)).unwrap()
}

#[test]
fn every_condition_and_reason_is_explained() {
    let (source, page) = (read("crates/api/src/conditions.rs"), read("docs/conditions.md"));
    let names: Vec<_> =
        source.lines().filter_map(|line| line.split_once(" = \"")?.1.strip_suffix("\",")).collect();
    assert!(names.contains(&"NoCluster"), "the names are no longer found");
    let missing: Vec<_> =
        names.iter().filter(|name| !page.contains(&format!("`{name}`"))).collect();
    assert!(missing.is_empty(), "docs/conditions.md lacks {missing:?}");
}
