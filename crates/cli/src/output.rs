//! Writes results to standard output, and all other messages to standard error.

use std::env;
use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde::Serialize;

use crate::page::{Page, printable, steers_terminal};

const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum Format {
    Json,
    Yaml,
}

/// The result of a command, as data and as text.
pub(crate) trait Report: Serialize {
    fn render(&self, page: &mut Page);

    #[cfg(test)]
    fn text(&self) -> String {
        let mut page = Page::default();
        self.render(&mut page);
        page.into_text()
    }
}

/// Whether standard output is still open.
#[derive(PartialEq)]
pub(crate) enum Pipe {
    Open,
    Closed,
}

pub(crate) struct Output {
    pub(crate) format: Option<Format>,
    is_screen: bool,
}

impl Output {
    pub(crate) fn new(format: Option<Format>) -> Self {
        let is_dumb = env::var_os("TERM").is_some_and(|name| name == "dumb");
        Self { format, is_screen: io::stdout().is_terminal() && !is_dumb }
    }

    pub(crate) fn show(&self, report: &impl Report) -> Result<()> {
        print(&self.text_of(report)?).map(drop)
    }

    /// Formats one report of a series. On a terminal, it replaces the previous one.
    pub(crate) fn frame(&self, report: &impl Report) -> Result<String> {
        let text = self.text_of(report)?;
        Ok(match self.format {
            None if self.is_screen => format!("{CLEAR_SCREEN}{text}"),
            None => format!("{text}\n"),
            Some(Format::Yaml) => format!("---\n{text}"),
            Some(Format::Json) => text,
        })
    }

    fn text_of(&self, report: &impl Report) -> Result<String> {
        if let Some(format) = self.format {
            return format.encode(report);
        }
        let allows_colour = env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let mut page = Page::new(self.is_screen && allows_colour);
        report.render(&mut page);
        Ok(page.into_text())
    }
}

impl Format {
    pub(crate) fn encode(self, data: &impl Serialize) -> Result<String> {
        Ok(match self {
            Self::Json => {
                // serde_json escapes only U+0000 to U+001F. Other control characters can occur only
                // inside strings, so escaping them here is safe.
                let escape = |c: char| match c != '\n' && steers_terminal(c) {
                    true => format!("\\u{:04x}", u32::from(c)),
                    false => c.to_string(),
                };
                serde_json::to_string_pretty(data)?.chars().map(escape).collect::<String>() + "\n"
            }
            Self::Yaml => serde_saphyr::to_string(data)?,
        })
    }
}

/// Writes to standard output. A closed pipe is not an error, so it does not change the exit code.
pub(crate) fn print(text: &str) -> Result<Pipe> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Ok(()) => Ok(Pipe::Open),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(Pipe::Closed),
        Err(error) => Err(error).context("cannot write the output"),
    }
}

/// Writes a line to standard error. Write errors are ignored, so that cleanup, such as removing a
/// key from Robot, still runs.
pub(crate) fn tell(line: impl Display) {
    let _ = writeln!(io::stderr(), "{}", printable(&line.to_string()));
}

pub(crate) fn warn(line: impl Display) {
    tell(format_args!("warning: {line}"));
}

/// Formats a count with its noun, as in "1 host" and "2 hosts".
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn data_keeps_control_characters_but_does_not_print_them() {
        for text in ["a\x1b[2J", "a\u{9b}2J", "a\x7f", "a\nb\x1b[2J\n", "a\rb", "no", "0x10"] {
            let data = json!({ "text": text });
            for format in [Format::Json, Format::Yaml] {
                let printed = format.encode(&data).unwrap();
                assert!(!printed.contains(|c: char| c != '\n' && c.is_control()), "{printed:?}");
                assert_eq!(serde_saphyr::from_str::<Value>(&printed).unwrap(), data);
            }
        }
    }
}
