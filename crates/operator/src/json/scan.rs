//! Scans the structure of JSON text without decoding or validating it.

/// The deepest nesting allowed. It is below serde's limit of 128, because the text may be only part
/// of an object.
const DEEPEST: usize = 100;
/// In memory, a map with one entry takes about as much as this many other values.
pub(super) const WEIGHT_OF_MAP: usize = 8;

/// Tracks nesting and strings, byte by byte.
#[derive(Default)]
pub(super) struct Scanner {
    /// How many brackets are open.
    pub(super) depth: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl Scanner {
    /// Consumes one byte, and returns whether it is outside a string.
    pub(super) fn take(&mut self, byte: u8) -> bool {
        if self.is_in_string {
            self.is_in_string = self.is_escaped || byte != b'"';
            self.is_escaped = !self.is_escaped && byte == b'\\';
            return false;
        }
        match byte {
            b'"' => self.is_in_string = true,
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        !self.is_in_string
    }
}

/// Estimates the decoded size of the text, in values. Returns `usize::MAX` if that is over `most`,
/// or if the text is nested too deeply.
pub(super) fn weigh(text: &str, most: usize) -> usize {
    let (mut scanner, mut weight) = (Scanner::default(), 1);
    for &byte in text.as_bytes() {
        if scanner.take(byte) {
            weight += match byte {
                b'{' => WEIGHT_OF_MAP,
                b'[' | b',' => 1,
                _ => 0,
            };
            if weight > most || scanner.depth > DEEPEST {
                return usize::MAX;
            }
        }
    }
    weight
}

/// Whether the text is nested too deeply to decode.
pub(crate) fn is_too_deep(text: &str) -> bool {
    weigh(text, usize::MAX) == usize::MAX
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_string_holds_weighs_nothing() {
        for text in [r#"["{[,", 1]"#, r#"["\"{,", 1]"#, r#"["\\", "{"]"#] {
            assert_eq!(weigh(text, 100), 3, "{text}");
        }
        assert_eq!(weigh(r#"{"a": {"b": 1}, "c": 2}"#, 100), 18);
    }
}
