//! Parses a script's output into sections, and condenses error output into one line.

use std::collections::{HashMap, HashSet};
use std::str::FromStr;

use anstream::adapter::strip_str;
use ironherd_api::remote::RemoteError;

/// How many characters of a server's error output fit in a status condition.
const MAX_CHARACTERS: usize = 500;

/// The most disks, and the most addresses, that fit into a host's annotations.
const MAX_ITEMS: usize = 256;

/// The output of a script, by section.
#[derive(Debug)]
pub(crate) struct Answer(HashMap<String, String>);

impl Answer {
    /// Splits `output` into sections. Skips any text before the first, such as the output of a
    /// shell's start-up files.
    pub(crate) fn new(output: &str) -> Self {
        let output = format!("\n{output}");
        let sections = output.split("\n### ").skip(1).map(|section| {
            let (name, content) = section.split_once('\n').unwrap_or((section, ""));
            (name.trim().to_owned(), content.trim().to_owned())
        });
        Self(sections.collect())
    }

    /// A section's content, which is empty if there is no such section.
    pub(crate) fn text(&self, section: &str) -> &str {
        self.0.get(section).map_or("", String::as_str)
    }

    pub(crate) fn parse<T: FromStr>(&self, section: &str) -> Result<T, RemoteError> {
        self.text(section).parse().map_err(|_| unreadable(section))
    }

    pub(crate) fn yes(&self, section: &str) -> Result<bool, RemoteError> {
        match self.text(section) {
            "yes" => Ok(true),
            "no" => Ok(false),
            _ => Err(unreadable(section)),
        }
    }
}

pub(crate) fn at_most<T>(
    items: impl Iterator<Item = T>,
    what: &str,
) -> Result<Vec<T>, RemoteError> {
    let items: Vec<_> = items.take(MAX_ITEMS + 1).collect();
    if items.len() > MAX_ITEMS {
        return Err(RemoteError::Failed(format!("the server has more than {MAX_ITEMS} {what}")));
    }
    Ok(items)
}

/// The error for a missing or malformed section. It never quotes the unknown content.
pub(crate) fn unreadable(section: &str) -> RemoteError {
    RemoteError::Failed(format!("the server's answer for {section} is missing or malformed"))
}

/// Joins the distinct lines of `text` into one short line, without terminal escapes or
/// installimage's timestamps.
///
/// Truncates in the middle, because the cause tends to come first and the final result last.
pub(crate) fn one_line(text: &str) -> String {
    let mut known = HashSet::new();
    let lines = text.lines().map(plain).filter(|it| !it.is_empty() && known.insert(it.clone()));
    let mut joined: Vec<char> = lines.collect::<Vec<_>>().join("; ").chars().collect();
    if joined.len() > MAX_CHARACTERS {
        joined.splice(MAX_CHARACTERS / 2..joined.len() - MAX_CHARACTERS / 2, "...".chars());
    }
    joined.into_iter().collect()
}

fn plain(line: &str) -> String {
    let line = strip_str(line).to_string().replace(char::is_control, " ");
    without_time_stamp(line.trim_start()).split_whitespace().collect::<Vec<_>>().join(" ")
}

fn without_time_stamp(line: &str) -> &str {
    let is_time = |text: &str| text.split(':').map(str::len).eq([2, 2, 2]);
    match line.strip_prefix('[').and_then(|rest| rest.split_once("] ")) {
        Some((time, rest)) if is_time(time) => rest.trim_start_matches([':', '#']),
        _ => line,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sections_are_found_amid_chatter_and_blank_lines() {
        let answer = Answer::new("Welcome ### a\n### a\n1\n2\n\n### empty\n### speed eth0\n1000");
        let sections = ["a", "empty", "speed eth0", "missing"].map(|name| answer.text(name));
        assert_eq!(sections, ["1\n2", "", "1000", ""]);
    }

    #[test]
    fn a_log_becomes_one_plain_line() {
        let log =
            " [12:00:01] :   ERROR: no ESP\n\n\x1b[1;31mERROR: no ESP\x1b[00m\r\n[a] b\x07c\n";
        assert_eq!(one_line(log), "ERROR: no ESP; [a] bc");
    }

    #[test]
    fn a_long_error_keeps_its_start_and_its_end() {
        let noise: String = (0..1000).map(|number| format!("é{number}\n")).collect();
        let line = one_line(&format!("no ESP\n{noise}installimage exited with status 1"));
        assert!(line.starts_with("no ESP; é0") && line.ends_with("exited with status 1"), "{line}");
        assert_eq!(line.chars().count(), MAX_CHARACTERS + "...".len());
    }
}
