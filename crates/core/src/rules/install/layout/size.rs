//! Sizes as installimage spells them.

use ironherd_api::remote::Word;

/// Each unit, with its size in MiB.
const UNITS: [(&str, u64); 7] = [
    ("", 1),
    ("M", 1),
    ("G", 1 << 10),
    ("T", 1 << 20),
    ("MiB", 1),
    ("GiB", 1 << 10),
    ("TiB", 1 << 20),
];

/// A size in MiB, or `None` for `all`.
pub(super) fn mebibytes(size: &Word) -> Option<u64> {
    split_size(size.as_str()).map(|(number, (_, factor))| u64::from(number) * factor)
}

pub(super) fn split_size(text: &str) -> Option<(u32, (&'static str, u64))> {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let number = text[..text.len() - unit.len()].parse().ok().filter(|number| *number > 0)?;
    let unit =
        UNITS.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(unit.trim_start()))?;
    Some((number, unit))
}
