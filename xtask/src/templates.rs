//! Renders clusterctl's templates from their Jinja sources.
//!
//! The delimiters are `<< value >>`, `<% statement %>` and `<# comment #>`, because the output has
//! `${ }` and `{{ }}` of its own. `script(path)` gives the text of a shell script. Paths start at
//! the folder of the source.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior, syntax::SyntaxConfig};

/// Text that clusterctl or cloud-init would rewrite in a script. Escaping it does not work, since
/// a ClusterClass may be applied with or without clusterctl.
const REWRITTEN: [&str; 5] = ["${", "$$", "{{", "{%", "{#"];

/// The template that `source` describes.
pub(crate) fn render(source: &Path) -> Result<String> {
    let name = source.display().to_string();
    let text = fs::read_to_string(source).with_context(|| format!("cannot read {name}"))?;
    let folder = source.with_file_name("");

    let mut jinja = Environment::new();
    jinja.set_syntax(
        SyntaxConfig::builder()
            .variable_delimiters("<<", ">>")
            .block_delimiters("<%", "%>")
            .comment_delimiters("<#", "#>")
            .trim_blocks(true)
            .lstrip_blocks(true)
            .keep_trailing_newline(true)
            .build()?,
    );
    jinja.set_undefined_behavior(UndefinedBehavior::Strict);
    // Drops a macro's last newline, since the line that calls it has one too.
    jinja.set_formatter(|out, _, value| {
        Ok(out.write_str(value.to_string().trim_end_matches('\n'))?)
    });
    jinja.set_loader(minijinja::path_loader(folder.clone()));
    jinja.add_function("script", move |path: &str| script(&folder.join(path)));
    Ok(jinja.render_named_str(&name, &text, ())?)
}

fn script(path: &Path) -> Result<String, Error> {
    let name = path.display();
    let error = |message| Error::new(ErrorKind::InvalidOperation, message);
    let text = fs::read_to_string(path)
        .map_err(|cause| error(format!("cannot read {name}")).with_source(cause))?;
    match REWRITTEN.iter().find(|&found| text.contains(found)) {
        Some(found) => Err(error(format!(
            "{name} has `{found}`, which clusterctl or cloud-init would rewrite"
        ))),
        None => Ok(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render_with(source: &str, script: &str) -> Result<String> {
        let folder = tempfile::tempdir()?;
        fs::write(folder.path().join("run.sh"), script)?;
        fs::write(folder.path().join("source.yaml"), source)?;
        render(&folder.path().join("source.yaml"))
    }

    #[test]
    fn scripts_and_the_placeholders_of_other_tools_are_kept() {
        let source = "${A:=1}: '{{.b}}'\nrun: |\n  << script('run.sh') | indent(2) >>\n";
        let text = render_with(source, "cat <<<\"$1\"\n\nexit\n").unwrap();
        assert_eq!(text, "${A:=1}: '{{.b}}'\nrun: |\n  cat <<<\"$1\"\n\n  exit\n");
    }

    #[test]
    fn a_script_that_would_be_rewritten_is_refused() {
        for found in ["${", "$$", "{{", "{%", "{#"] {
            let error =
                render_with("<< script('run.sh') >>", &format!("echo {found}")).unwrap_err();
            assert!(error.to_string().contains(&format!("run.sh has `{found}`")), "{error}");
        }
    }

    #[test]
    fn an_unknown_variable_is_an_error() {
        for source in [
            "size: << size >>",
            "size: << size ~ 'G' >>",
            "<% if size %><% endif %>",
            "<% macro disk(size) %><< size >><% endmacro %><< disk() >>",
        ] {
            let error = render_with(source, "").unwrap_err();
            assert!(format!("{error:#}").contains("undefined value"), "{source}: {error:#}");
        }
    }
}
