//! No modules of a crate depend on each other in a circle, at any depth.
//!
//! A module stands for all those below it. It may use what its ancestors define.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use ironherd_sim::sandbox::workspace_root;
use syn::visit::{self, Visit};
use syn::{ItemMod, ItemUse, UseTree};

/// A path from the crate's root, such as `/host/claim/bind`. The root is empty.
type Name = String;

/// The paths into its own crate that a file has.
#[derive(Default)]
struct Module {
    name: Name,
    mentions: Vec<Name>,
    imports: BTreeMap<String, Name>,
}

impl Module {
    fn parse(name: &str, code: &str) -> Self {
        let mut module = Self { name: name.into(), ..Self::default() };
        module.visit_file(&syn::parse_file(code).unwrap());
        module
    }

    fn mention(&mut self, segments: &[String]) -> Option<Name> {
        segments.first().filter(|first| ["crate", "self", "super"].contains(&first.as_str()))?;
        let name = segments.iter().fold(self.name.clone(), |name, segment| match &**segment {
            "crate" => Name::new(),
            "self" => name,
            "super" => name.rsplit_once('/').unwrap_or_default().0.into(),
            _ => format!("{name}/{segment}"),
        });
        self.mentions.push(name.clone());
        Some(name)
    }

    fn import(&mut self, prefix: &[String], tree: &UseTree) {
        let after = |last: &dyn ToString| [prefix, &[last.to_string()]].concat();
        let (path, alias) = match tree {
            UseTree::Path(it) => return self.import(&after(&it.ident), &it.tree),
            UseTree::Group(it) => return it.items.iter().for_each(|it| self.import(prefix, it)),
            UseTree::Name(it) => (after(&it.ident), it.ident.to_string()),
            UseTree::Rename(it) => (after(&it.ident), it.rename.to_string()),
            UseTree::Glob(_) => (prefix.into(), "*".into()),
        };
        if let Some(name) = self.mention(&path) {
            self.imports.insert(alias, name);
        }
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.import(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.mention(&Vec::from_iter(path.segments.iter().map(|it| it.ident.to_string())));
        visit::visit_path(self, path);
    }

    /// Those inside a file are tests, or lists of constants.
    fn visit_item_mod(&mut self, _: &ItemMod) {}
}

struct Crate(BTreeMap<Name, Module>);

impl Crate {
    fn read(&mut self, folder: &Path, name: &str) {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let name = match path.file_stem().unwrap().to_str().unwrap() {
                "tests" => continue,
                "lib" | "main" | "mod" => name.into(),
                stem => format!("{name}/{stem}"),
            };
            if path.is_dir() {
                self.read(&path, &name);
            } else if path.extension().is_some_and(|it| it == "rs") {
                let module = Module::parse(&name, &fs::read_to_string(path).unwrap());
                self.0.insert(name, module);
            }
        }
    }

    /// The module that defines an item, however it is handed on.
    fn home(&self, item: &str) -> &Module {
        item.split('/')
            .skip(1)
            .try_fold(&self.0[""], |module, segment| {
                let import = module.imports.get(segment).or(module.imports.get("*"));
                match (self.0.get(&format!("{}/{segment}", module.name)), import) {
                    (Some(child), _) => Ok(child),
                    (None, Some(import)) => Ok(self.home(import)),
                    (None, None) => Err(module),
                }
            })
            .unwrap_or_else(|module| module)
    }

    /// The modules that are part of a circle, or depend on one.
    fn entangled(&self) -> Vec<Name> {
        let mut uses = BTreeMap::<Name, BTreeSet<Name>>::new();
        for module in self.0.values() {
            for used in module.mentions.iter().map(|item| self.home(item)) {
                let mut levels = lineage(&module.name).zip(lineage(&used.name));
                if let Some((user, used)) = levels.find(|(user, used)| user != used) {
                    uses.entry(user.into()).or_default().insert(used.into());
                }
            }
        }
        while let Some(leaf) =
            uses.keys().find(|it| uses[*it].iter().all(|used| !uses.contains_key(used))).cloned()
        {
            uses.remove(&leaf);
        }
        uses.into_keys().collect()
    }
}

/// From the root down to the module.
fn lineage(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices('/').map(|(end, _)| &name[..end]).chain([name])
}

#[test]
fn a_circle_is_found_below_the_top_and_through_an_export() {
    let files = [
        ("", "pub use crate::a::x::X;"),
        ("/a", ""),
        ("/a/x", "fn f() { super::y::g() }"),
        ("/a/y", "use crate::{X, b};"),
        ("/b", "use super::Own;"),
    ];
    let modules = files.map(|(name, code)| (name.into(), Module::parse(name, code)));
    assert_eq!(Crate(modules.into()).entangled(), ["/a/x", "/a/y"]);
}

#[test]
fn no_modules_form_a_circle() {
    let crates =
        fs::read_dir(workspace_root().join("crates")).unwrap().map(|it| it.unwrap().path());
    let circles = crates.chain([workspace_root().join("xtask")]).map(|folder| {
        let mut modules = Crate(BTreeMap::new());
        modules.read(&folder.join("src"), "");
        (folder, modules.entangled())
    });
    assert_eq!(Vec::from_iter(circles.filter(|(_, modules)| !modules.is_empty())), []);
}
