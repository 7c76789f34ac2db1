//! The structure of JSON text, without decoding it. Whether it is valid is serde's to say.

/// serde refuses 128 levels, and what is weighed may be a part of an object.
const DEEPEST: usize = 100;
/// In memory, a map with one entry takes about as much as this many other values.
pub(super) const WEIGHT_OF_MAP: usize = 8;

/// Follows text byte by byte.
#[derive(Default)]
pub(super) struct Scanner {
    /// How many brackets are open.
    pub(super) depth: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl Scanner {
    /// Whether the byte lies outside of any string.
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

/// About how many values the text has. It stops counting past `most`, and where it is too deep.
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

/// Whether it has more levels than can be decoded.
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
