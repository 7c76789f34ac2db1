/// The longest name that Kubernetes gives an object.
const MAX_NAME: usize = 253;

/// Validates an object name, since it becomes part of a URL path.
pub(crate) fn object_name(text: &str) -> Result<String, &'static str> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_valid = text.len() <= MAX_NAME
        && text.starts_with(is_plain)
        && text.chars().all(|c| is_plain(c) || matches!(c, '-' | '.'));
    is_valid.then(|| text.into()).ok_or("expected a name of lower-case letters, digits, - and .")
}
