//! The API token.

use std::fmt;

use reqwest::header::HeaderValue;

/// Hetzner's tokens have 64 characters.
const MAX_LEN: usize = 1024;

/// The token of a project. It has no `Display`, and its `Debug` hides it.
#[derive(Clone)]
pub struct Token(HeaderValue);

/// Why a text cannot be a token. It never quotes the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidToken {
    /// It is empty.
    #[error("the Hetzner Cloud token is empty")]
    Empty,
    /// It contains whitespace, such as the trailing newline that `echo` adds.
    #[error("the Hetzner Cloud token contains a space or a line break")]
    Whitespace,
    /// It is not printable ASCII.
    #[error("the Hetzner Cloud token contains a character that is not printable ASCII")]
    Unprintable,
    /// It is far longer than any token.
    #[error("the Hetzner Cloud token is longer than {MAX_LEN} bytes")]
    TooLong,
}

impl Token {
    /// Checks that `text` can be sent as it is.
    pub fn new(text: &str) -> Result<Self, InvalidToken> {
        if text.is_empty() {
            return Err(InvalidToken::Empty);
        } else if text.len() > MAX_LEN {
            return Err(InvalidToken::TooLong);
        } else if text.contains(char::is_whitespace) {
            return Err(InvalidToken::Whitespace);
        }
        let header = HeaderValue::try_from(format!("Bearer {text}")).ok();
        let mut header = header.filter(|_| text.is_ascii()).ok_or(InvalidToken::Unprintable)?;
        header.set_sensitive(true);
        Ok(Self(header))
    }

    pub(crate) fn header(&self) -> HeaderValue {
        self.0.clone()
    }

    /// Returns `text` with the token redacted, in case a response quotes it.
    pub(crate) fn hide_in(&self, text: &str) -> String {
        let header = String::from_utf8_lossy(self.0.as_bytes());
        text.replace(header.trim_start_matches("Bearer "), "[redacted]")
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[redacted]")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn says_what_is_wrong_with_a_token() {
        for (text, expected) in [
            ("", InvalidToken::Empty),
            ("abc\n", InvalidToken::Whitespace),
            ("Bearer abc", InvalidToken::Whitespace),
            ("abc\0", InvalidToken::Unprintable),
            ("abc\u{7f}", InvalidToken::Unprintable),
            ("äbc", InvalidToken::Unprintable),
            (&"a".repeat(MAX_LEN + 1), InvalidToken::TooLong),
        ] {
            assert_eq!(Token::new(text).unwrap_err(), expected, "{text:?}");
        }
    }
}
