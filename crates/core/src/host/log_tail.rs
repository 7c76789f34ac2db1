//! Makes the end of a server's log fit for a condition, which many may read.
//!
//! No list of patterns finds every secret. So only plain words and small numbers are let through,
//! and of those only the ones that the bootstrap data does not have.

use std::collections::HashSet;

const HIDDEN: &str = "…";
const MAX_LETTERS: usize = 15;
const MAX_DIGITS: usize = 3;
const MAX_WORDS: usize = 150;

pub(super) fn redact(log: &str, bootstrap_data: &[u8]) -> String {
    let bootstrap_data = String::from_utf8_lossy(bootstrap_data).to_lowercase();
    let theirs: HashSet<_> = runs(&bootstrap_data).collect();
    let is_harmless = |word: &str| {
        is_plain(word.trim_matches(|c| "\"'()[],.:;".contains(c)))
            && runs(&word.to_lowercase()).all(|run| !theirs.contains(run))
    };
    let mut words: Vec<_> =
        log.split_whitespace().map(|word| if is_harmless(word) { word } else { HIDDEN }).collect();
    words.dedup_by(|a, b| *a == HIDDEN && *b == HIDDEN);
    words[words.len().saturating_sub(MAX_WORDS)..].join(" ")
}

fn runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|run| !run.is_empty())
}

fn is_plain(word: &str) -> bool {
    let all = |text: &str, is: fn(&u8) -> bool| text.bytes().all(|it| is(&it) || it == b'\'');
    let uncapitalised = word.strip_prefix(|c: char| c.is_ascii_uppercase()).unwrap_or(word);
    let is_word = all(uncapitalised, u8::is_ascii_lowercase) || all(word, u8::is_ascii_uppercase);
    is_word && word.len() <= MAX_LETTERS
        || all(word, u8::is_ascii_digit) && word.len() <= MAX_DIGITS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_prose_stays_and_whatever_could_be_a_secret_goes() {
        let data = b"token: abcdef.0123456789abcdef\npassphrase: Correct-horse\n";
        for (log, expected) in [
            ("[ERROR] couldn't validate: exit 127.", "[ERROR] couldn't validate: exit 127."),
            ("+ join abcdef.0123456789abcdef failed", "… join … failed"),
            ("bad CORRECT (horse), abcdef", "bad …"),
            ("key aGVsbG8K hunter2 KXbqzRtw 482913 \u{1b}[0m is refused", "key … is refused"),
            ("qwertyuiopasdfghjkl", "…"),
        ] {
            assert_eq!(redact(log, data), expected);
        }
    }

    #[test]
    fn a_long_log_keeps_its_end() {
        let tail = redact(&("more ".repeat(9_000) + "end"), b"");
        assert!(tail.len() < 1_000 && tail.ends_with("more end"));
    }
}
