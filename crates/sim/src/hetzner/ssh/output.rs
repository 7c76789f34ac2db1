//! What a command prints.

use std::fmt::Display;

/// An exit status other than 0, and what goes to standard error.
pub(super) struct Failure {
    pub(super) status: u32,
    pub(super) message: String,
}

impl Failure {
    pub(super) fn new(status: u32, message: impl Display) -> Self {
        Self { status, message: message.to_string() }
    }
}

pub(super) fn section(name: &str, content: impl Display) -> String {
    let content = content.to_string();
    let newline = if content.is_empty() { "" } else { "\n" };
    format!("### {name}\n{content}{newline}")
}
