//! Parsing a flag that is a duration.

use jiff::SignedDuration;

pub(crate) fn duration(text: &str) -> Result<SignedDuration, &'static str> {
    let sensible = SignedDuration::from_millis(1)..=SignedDuration::from_hours(24);
    let duration = text.parse().ok().filter(|duration| sensible.contains(duration));
    duration.ok_or("expected a time with its unit, such as 90s or 1h30m, from 1ms to 24h")
}
