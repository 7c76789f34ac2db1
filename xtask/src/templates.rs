//! Puts clusterctl's templates together from shared parts.
//!
//! A line `#include <part> [name=value]...` stands for that file of the folder `parts`, indented
//! like the line. In the part, and in those that it includes, `@name@` stands for the value.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::{Context, Result, bail, ensure};

const MAX_DEPTH: usize = 16;

/// What clusterctl, or cloud-init's Jinja, would rewrite in a script. Escaping is no way out, since
/// a ClusterClass may be applied with or without clusterctl.
const REWRITTEN: [&str; 5] = ["${", "$$", "{{", "{%", "{#"];

type Values<'a> = BTreeMap<&'a str, &'a str>;

/// The template that `source` describes.
pub(crate) fn render(source: &Path) -> Result<String> {
    expand(source, &source.with_file_name("parts"), &Values::new(), 0)
}

fn expand(file: &Path, parts: &Path, values: &Values<'_>, depth: usize) -> Result<String> {
    let name = file.display();
    ensure!(depth < MAX_DEPTH, "{name} includes itself");
    let text = fs::read_to_string(file).with_context(|| format!("cannot read {name}"))?;
    if file.extension().is_some_and(|extension| extension == "sh") {
        if let Some(found) = REWRITTEN.iter().find(|&found| text.contains(found)) {
            bail!("{name} has `{found}`, which clusterctl or cloud-init would rewrite");
        }
        return Ok(text);
    }

    let text = values.iter().fold(text, |text, (key, to)| text.replace(&format!("@{key}@"), to));
    let mut expanded = String::new();
    for line in text.lines() {
        ensure!(line.matches('@').count() < 2, "{name} is given no value for `{}`", line.trim());
        let Some((indent, include)) =
            line.split_once("#include ").filter(|(indent, _)| indent.trim().is_empty())
        else {
            expanded.extend([line, "\n"]);
            continue;
        };
        let mut words = include.split_whitespace();
        let part = words.next().with_context(|| format!("{name} includes nothing"))?;
        let mut values = values.clone();
        for word in words {
            let pair = word.split_once('=');
            values.extend([pair.with_context(|| format!("{name}: `{word}` is not name=value"))?]);
        }
        for line in expand(&parts.join(part), parts, &values, depth + 1)?.lines() {
            expanded.extend([if line.is_empty() { "" } else { indent }, line, "\n"]);
        }
    }
    Ok(expanded)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render_with(source: &str, parts: &[(&str, &str)]) -> Result<String> {
        let folder = tempfile::tempdir()?;
        fs::create_dir(folder.path().join("parts"))?;
        for (name, text) in parts {
            fs::write(folder.path().join("parts").join(name), text)?;
        }
        fs::write(folder.path().join("source.yaml"), source)?;
        render(&folder.path().join("source.yaml"))
    }

    #[test]
    fn parts_are_indented_and_inherit_values() {
        let parts = [
            ("outer.yaml", "#include inner.yaml\nrun: |\n  #include run.sh\n"),
            ("inner.yaml", "size: @size@\n"),
            ("run.sh", "echo @size@\n\n\"$@\"\n"),
        ];
        let text = render_with("spec:\n  #include outer.yaml size=${SIZE:=1}\n", &parts).unwrap();
        assert_eq!(text, "spec:\n  size: ${SIZE:=1}\n  run: |\n    echo @size@\n\n    \"$@\"\n");
    }

    #[test]
    fn a_mistake_is_named() {
        for (part, text, cause) in [
            ("a.yaml", "size: @size@", "no value for `size: @size@`"),
            ("a.yaml", "#include b.yaml", "cannot read"),
            ("a.yaml", "#include a.yaml", "includes itself"),
            ("a.yaml", "#include a.yaml size", "`size` is not name=value"),
            ("a.sh", "echo ${HOME}", "has `${`"),
            ("a.sh", "docker ps --format {{.ID}}", "has `{{`"),
        ] {
            let error = render_with(&format!("#include {part}"), &[(part, text)]).unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}
