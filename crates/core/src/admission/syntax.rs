//! The syntax checks that CAPH makes. The lifecycles parse URLs more strictly.

use super::Verdict;
use crate::rules::install::layout;

pub(super) fn set(value: &Option<String>) -> Option<&str> {
    value.as_deref().filter(|text| !text.is_empty())
}

impl Verdict {
    /// Validates an `imageURLCommand` and its URL. Each comes with the name of its field.
    pub(super) fn require_command(&mut self, command: (&str, &str), url: (&str, Option<&str>)) {
        if let (field, Err(fault)) = (command.0, layout::command_name(command.1)) {
            self.deny(field, fault);
        }
        match url {
            (field, None) => self.deny(field, "is needed with imageURLCommand"),
            (field, Some(url)) if !is_url(url) => self.deny(field, "must be a URL"),
            _ => {}
        }
    }
}

/// Whether it is a URL as in an HTTP request: an absolute path, or anything after a scheme.
fn is_url(text: &str) -> bool {
    let is_scheme = |scheme: &str| {
        scheme.starts_with(|c: char| c.is_ascii_alphabetic())
            && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    !text.contains(|c: char| c.is_ascii_control())
        && (text.starts_with('/') || text.split_once(':').is_some_and(|(it, _)| is_scheme(it)))
}

pub(super) fn is_label_key(key: &str) -> bool {
    let is_dns_label = |part: &str| is_word(part, "-") && !part.contains(char::is_uppercase);
    let name = match key.split_once('/') {
        Some((prefix, name)) if prefix.len() <= 253 && prefix.split('.').all(is_dns_label) => name,
        _ => key,
    };
    !name.is_empty() && is_label_value(name)
}

pub(super) fn is_label_value(value: &str) -> bool {
    value.is_empty() || value.len() <= 63 && is_word(value, "-_.")
}

/// Letters and digits, with `inner` allowed between them.
fn is_word(text: &str, inner: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(is_plain)
        && text.ends_with(is_plain)
        && text.chars().all(|c| is_plain(c) || inner.contains(c))
}
