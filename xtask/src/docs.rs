//! Checks of the docs against the code.

use std::fs;

use ironherd_sim::sandbox::workspace_root;

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let root = workspace_root();
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.chain(["README.md", "CONTRIBUTING.md"].map(|name| root.join(name)));
    for page in pages.filter(|page| page.extension().is_some_and(|it| it == "md")) {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(target.exists(), "{link} in {page:?}");
            let has_heading =
                || fs::read_to_string(&target).unwrap().lines().any(|it| anchor(it) == wanted);
            assert!(wanted.is_empty() || has_heading(), "{link} in {page:?}");
        }
    }
}

/// Returns the anchor that GitHub generates for a Markdown heading, or "" for any other line.
fn anchor(line: &str) -> String {
    let title = line.strip_prefix('#').unwrap_or_default().trim_start_matches('#').trim();
    let title = title.to_lowercase().replace(' ', "-");
    title.replace(|c: char| !c.is_alphanumeric() && c != '-', "")
}
