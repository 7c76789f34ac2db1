//! Checks a parser's properties on mutated copies of sample inputs. Runs are deterministic.
//!
//! `cargo xtask fuzz` builds with `--cfg fuzzing`, and libFuzzer then supplies the input instead.

use std::panic::{self, RefUnwindSafe};

use fastrand::Rng;

const MUTANTS: u64 = 2_000;

/// Edge-case values that a mutation substitutes for a word, a number or a string.
const EDGE_CASES: [&str; 14] = [
    "",
    "null",
    "true",
    "0",
    "-1",
    "1e999",
    "9223372036854775807",
    "18446744073709551616",
    "[]",
    "{}",
    r#""""#,
    r#""\u001b[2J\n\u0000""#,
    "\"é東\"",
    "\n\u{1b}[31m",
];

/// Calls `property` with each sample, and with mutants of them.
///
/// # Panics
///
/// If `property` panics. The message shows the input.
pub fn check(samples: &[impl AsRef<[u8]>], property: impl Fn(&[u8]) + RefUnwindSafe) {
    let samples: Vec<&[u8]> = samples.iter().map(AsRef::as_ref).collect();
    #[cfg(fuzzing)]
    fuzz(&samples, &property);
    let mutants = (0..MUTANTS).map(|seed| mutant(&samples, &mut Rng::with_seed(seed)));
    for input in samples.iter().map(|sample| sample.to_vec()).chain(mutants) {
        let outcome = panic::catch_unwind(|| property(&input));
        assert!(outcome.is_ok(), "the input was {:?}", String::from_utf8_lossy(&input));
    }
}

#[cfg(fuzzing)]
fn fuzz(samples: &[&[u8]], property: &(impl Fn(&[u8]) + RefUnwindSafe)) {
    let corpus = std::env::var("FUZZ_CORPUS").expect("run `cargo xtask fuzz`");
    for (number, sample) in samples.iter().enumerate() {
        std::fs::write(format!("{corpus}/sample-{number}"), sample).expect("a writable corpus");
    }
    bolero::check!().for_each(|input: &[u8]| property(input));
}

fn mutant(samples: &[&[u8]], random: &mut Rng) -> Vec<u8> {
    let mut bytes = samples[random.usize(..samples.len())].to_vec();
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..=bytes.len());
        let end = random.usize(at..=bytes.len());
        let (range, new) = match random.u8(..10) {
            0 => (at..bytes.len(), Vec::new()),
            1 => (at..end.min(at + 1), vec![random.u8(..)]),
            2 => (at..at, bytes[at..end].to_vec()),
            3 => (token(&bytes, at), b"[".repeat(1_000)),
            _ => (token(&bytes, at), EDGE_CASES[random.usize(..EDGE_CASES.len())].into()),
        };
        bytes.splice(range, new);
    }
    bytes
}

/// The run of bytes around `at` that has no space or JSON punctuation.
fn token(bytes: &[u8], at: usize) -> std::ops::Range<usize> {
    let ends = |byte: &u8| b" \n,:[]{}".contains(byte);
    let start = bytes[..at].iter().rposition(ends).map_or(0, |before| before + 1);
    start..bytes[at..].iter().position(ends).map_or(bytes.len(), |length| at + length)
}

#[cfg(test)]
mod tests {
    #[test]
    #[should_panic(expected = "the input was")]
    fn a_parser_that_trusts_a_number_is_caught() {
        super::check(&["size: 12"], |input| {
            let size = String::from_utf8_lossy(input).trim_start_matches("size: ").parse::<i64>();
            assert!(size.is_err() || size.is_ok_and(|size| size.checked_add(1).is_some()));
        });
    }
}
