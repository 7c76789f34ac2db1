use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Text that is refused because a shell or the installer could read it as syntax.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidText(&'static str);

/// One word with no characters that are special to a shell or to installimage's configuration.
///
/// installimage has no quoting and passes its values to `eval`, so only these characters are
/// allowed: letters, digits and `. _ / @ -`, with no leading `-`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Word(String);

impl TryFrom<String> for Word {
    type Error = InvalidText;

    fn try_from(text: String) -> Result<Self, InvalidText> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "._/@-".contains(c);
        if text.is_empty() || text.len() > 255 {
            Err(InvalidText("must have 1 to 255 characters"))
        } else if !text.chars().all(allowed) || text.starts_with('-') {
            Err(InvalidText("may hold only letters, digits and . _ / @ -, with no leading -"))
        } else if text.contains("PASSWD") {
            Err(InvalidText("must not contain PASSWD, which makes installimage ask for a password"))
        } else {
            Ok(Self(text))
        }
    }
}

/// An SSH public key on one line, `<type> <base64>`. Parsing drops a comment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct PublicKey(String);

impl TryFrom<String> for PublicKey {
    type Error = InvalidText;

    fn try_from(text: String) -> Result<Self, InvalidText> {
        let made_of = |part: &str, extra: &str| {
            part.chars().all(|c| c.is_ascii_alphanumeric() || extra.contains(c))
        };
        let mut parts = text.split_whitespace();
        match (parts.next(), parts.next()) {
            (Some(kind), Some(data))
                if made_of(kind, "-.@") && made_of(data, "+/=") && data.starts_with("AAAA") =>
            {
                Ok(Self(format!("{kind} {data}")))
            }
            _ => Err(InvalidText("is not an OpenSSH public key")),
        }
    }
}

/// A URL with nothing in it that could end a quoted value or a line. It may be signed, so `Debug`
/// hides it.
#[derive(Clone, PartialEq, Eq)]
pub struct Url(String);

impl TryFrom<String> for Url {
    type Error = InvalidText;

    fn try_from(text: String) -> Result<Self, InvalidText> {
        let allowed = |c: char| c.is_ascii_graphic() && !"\"\\`<>".contains(c);
        let is_scheme = |scheme: &str| scheme.starts_with(|c: char| c.is_ascii_alphabetic());
        if !text
            .split_once("://")
            .is_some_and(|(scheme, rest)| is_scheme(scheme) && !rest.is_empty())
        {
            Err(InvalidText("must be a URL, such as https://example.com/image.tar.gz"))
        } else if !text.chars().all(allowed) || text.len() > 8192 {
            Err(InvalidText(
                "must have at most 8192 characters, with spaces and quotes percent-encoded",
            ))
        } else {
            Ok(Self(text))
        }
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Url([redacted])")
    }
}

macro_rules! checked_text {
    ($($name:ident),*) => {$(
        impl $name {
            /// The text itself.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = InvalidText;

            fn from_str(text: &str) -> Result<Self, InvalidText> {
                text.to_owned().try_into()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    )*};
}
checked_text!(Word, PublicKey, Url);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_never_syntax() {
        let long = "a".repeat(256);
        for text in ["", "a b", "a\nDRIVE2", "$(id)", "`id`", "a;b", "-x", "é", "MYPASSWD", &long]
        {
            assert!(text.parse::<Word>().is_err(), "{text:?}");
        }
        for text in ["/boot/efi", "btrfs.1", "@home", "Ubuntu-2404-noble-amd64-base.tar.zst"] {
            assert_eq!(text.parse::<Word>().unwrap().as_str(), text);
        }
    }

    #[test]
    fn a_public_key_is_one_line_without_options_or_comment() {
        let key: PublicKey = " ssh-ed25519 AAAAC3Nz me@work\r\nmore\n".parse().unwrap();
        assert_eq!(key.as_str(), "ssh-ed25519 AAAAC3Nz");
        for text in ["", "AAAAC3Nz", "command=\"id\" ssh-ed25519 AAAAC3Nz", "ssh-rsa AAAA$(id)"] {
            assert!(text.parse::<PublicKey>().is_err(), "{text:?}");
        }
    }
}
