//! No crate's top-level modules depend on each other in a circle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use ironherd_sim::sandbox::workspace_root;

/// The code of a module and of those below it, without comments and tests.
fn code(path: &Path) -> String {
    if path.file_stem().is_some_and(|name| name == "tests") {
        return String::new();
    } else if path.is_dir() {
        return fs::read_dir(path).unwrap().map(|entry| code(&entry.unwrap().path())).collect();
    }
    let text = fs::read_to_string(path).unwrap();
    let lines = text.lines().take_while(|line| *line != "mod tests {");
    lines.filter(|line| !line.trim().starts_with("//")).collect()
}

/// The first name of each path that starts at the crate's root.
fn roots(code: &str) -> impl Iterator<Item = &str> {
    let is_boundary = |c: char| !c.is_alphanumeric() && c != '_';
    code.split("crate::").skip(1).flat_map(move |path| {
        let group = path.strip_prefix('{').and_then(|group| group.split(';').next());
        let paths = group.map_or(vec![path], |group| group.split(',').map(str::trim).collect());
        paths.into_iter().filter_map(move |path| path.split(is_boundary).next())
    })
}

/// The modules that are part of a circle, or depend on one.
fn entangled<'a>(mut uses: BTreeMap<&'a str, BTreeSet<&'a str>>) -> Vec<&'a str> {
    while let Some(leaf) =
        uses.keys().find(|it| uses[*it].iter().all(|used| used == *it || !uses.contains_key(used)))
    {
        uses.remove(*leaf);
    }
    uses.into_keys().collect()
}

#[test]
fn a_circle_is_found() {
    let uses = [("a", "crate::b::X;"), ("b", "crate::{c, a::Y};"), ("c", "")];
    assert_eq!(entangled(uses.map(|(it, code)| (it, roots(code).collect())).into()), ["a", "b"]);
}

#[test]
fn no_modules_form_a_circle() {
    let crates =
        fs::read_dir(workspace_root().join("crates")).unwrap().map(|it| it.unwrap().path());
    for source in crates.chain([workspace_root().join("xtask")]).map(|it| it.join("src")) {
        let paths = fs::read_dir(&source).unwrap().map(|entry| entry.unwrap().path());
        let modules: BTreeMap<_, _> = paths
            .map(|it| (it.file_stem().unwrap().to_string_lossy().into_owned(), code(&it)))
            .collect();
        // What the root exports counts as its module's.
        let exports =
            modules.get("lib").into_iter().flat_map(|root| root.split("pub use ").skip(1));
        let exports =
            exports.map(|it| it.trim_start_matches("crate::").trim_start_matches("self::"));
        let exports: Vec<_> =
            exports.filter_map(|it| it.split(';').next()?.split_once("::")).collect();
        let exporter = |name: &str| {
            let has = |items: &str| items.split(['{', '}', ',', ' ']).any(|item| item == name);
            exports.iter().find(|(_, items)| has(items)).map(|it| it.0)
        };
        let home = |name| match modules.contains_key(name) {
            true => name,
            false => exporter(name).or_else(|| exporter("*")).unwrap_or(name),
        };
        let uses =
            modules.iter().map(|(name, code)| (name.as_str(), roots(code).map(home).collect()));
        assert_eq!(entangled(uses.collect()), [""; 0], "in {}", source.display());
    }
}
