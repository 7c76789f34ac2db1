//! Finds missing and unreadable fields in a reply, which the lenient decoders silently ignore.
//!
//! Missing fields are found in the raw JSON. A field that is present counts as readable if removing
//! it changes the decoded value, so no second list of the accepted formats is needed.

use std::fmt::Debug;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::findings::{Facts, Finding, Found};
use super::problem::Problem;

/// How many items of a list are checked. Each one costs another decoding of the whole entry.
const MAX_ITEMS: usize = 20;

/// The fields that ironherd needs in the entries of one reply.
pub(super) struct Shape<T> {
    pub(super) request: &'static str,
    /// Dotted paths. A segment with `?` may be absent or null, and one with `[]` is a list.
    pub(super) fields: &'static [&'static str],
    /// Fields that at least one entry must have. Null counts as present.
    pub(super) in_some_entry: &'static [&'static str],
    /// Returns the field of a decoded entry whose value ironherd does not recognize, if any.
    pub(super) unrecognized: fn(&T) -> Option<&'static str>,
}

impl Found {
    fn of(value: Option<&Value>) -> Self {
        match value {
            None => Self::Nothing,
            Some(Value::Null) => Self::Null,
            Some(Value::Bool(_)) => Self::Boolean,
            Some(Value::Number(_)) => Self::Number,
            Some(Value::String(_)) => Self::String,
            Some(Value::Array(_)) => Self::Array,
            Some(Value::Object(_)) => Self::Object,
        }
    }
}

impl<T: DeserializeOwned + Debug> Shape<T> {
    /// Returns each missing or unreadable field once. An empty list is reported as `NoSample`.
    pub(super) fn gaps(&self, entries: &[&Value]) -> Vec<Finding> {
        if entries.is_empty() {
            return vec![Finding::from(Problem::NoSample).in_reply_to(self.request)];
        }
        let mut gaps: Vec<_> = entries.iter().flat_map(|entry| self.gaps_in(entry)).collect();
        for &field in self.in_some_entry {
            if entries.iter().all(|entry| entry.get(field).is_none()) {
                gaps.push(self.gap(Problem::FieldMissing, field, Some(Found::Nothing)));
            }
        }
        gaps.sort_by_key(|gap| gap.facts);
        gaps.dedup();
        gaps
    }

    fn gaps_in(&self, entry: &Value) -> Vec<Finding> {
        let (mut gaps, decoded) = (Vec::new(), T::deserialize(entry).ok());
        // Compare the `Debug` output: one type holds a password, and does not implement
        // `PartialEq`.
        let whole = decoded.as_ref().map(|it| format!("{it:?}"));
        for &field in self.fields {
            for place in places(entry, field, String::new()) {
                let pointer = match place {
                    Ok(pointer) => pointer,
                    Err(found) => {
                        gaps.push(self.gap(Problem::FieldMissing, field, Some(found)));
                        continue;
                    }
                };
                let rest = T::deserialize(without(entry, &pointer)).ok();
                let value = entry.pointer(&pointer);
                let is_unread = match (&whole, rest) {
                    (Some(whole), Some(rest)) => *whole == format!("{rest:?}") && !is_blank(value),
                    (None, rest) => rest.is_some(),
                    (Some(_), None) => false,
                };
                if is_unread {
                    gaps.push(self.gap(Problem::FieldUnreadable, field, Some(Found::of(value))));
                }
            }
        }
        if gaps.is_empty() {
            gaps.extend(match decoded {
                Some(it) => {
                    (self.unrecognized)(&it).map(|it| self.gap(Problem::FieldUnreadable, it, None))
                }
                None => Some(unreadable(self.request)),
            });
        }
        gaps
    }

    fn gap(&self, problem: Problem, field: &'static str, found: Option<Found>) -> Finding {
        let Finding { facts, detail } = Finding::from(problem).in_reply_to(self.request);
        let field = Some(field.trim_end_matches(['?', '[', ']']));
        Finding { facts: Facts { field, found, ..facts }, detail }
    }
}

pub(super) fn unreadable(request: &'static str) -> Finding {
    Finding::from(Problem::ReplyUnreadable).in_reply_to(request)
}

/// Resolves `path` in `value`, whose own JSON pointer is `at`. Returns the pointer of each match,
/// or an error where a required field is absent or null.
fn places(value: &Value, path: &str, at: String) -> Vec<Result<String, Found>> {
    if path.is_empty() {
        return vec![Ok(at)];
    }
    let (step, rest) = path.split_once('.').unwrap_or((path, ""));
    let key = step.trim_end_matches(['?', '[', ']']);
    match value.get(key) {
        None | Some(Value::Null) if step.contains('?') => Vec::new(),
        found @ (None | Some(Value::Null)) => vec![Err(Found::of(found))],
        Some(Value::Array(items)) if step.ends_with("[]") => (items.iter().take(MAX_ITEMS))
            .enumerate()
            .flat_map(|(index, item)| places(item, rest, format!("{at}/{key}/{index}")))
            .collect(),
        Some(inner) => places(inner, rest, format!("{at}/{key}")),
    }
}

fn without(entry: &Value, pointer: &str) -> Value {
    let (mut entry, (parent, last)) = (entry.clone(), pointer.rsplit_once('/').unwrap_or_default());
    match (entry.pointer_mut(parent), last.parse()) {
        (Some(Value::Object(fields)), _) => drop(fields.remove(last)),
        (Some(Value::Array(items)), Ok(index)) => drop(items.remove(index)),
        _ => {}
    }
    entry
}

/// Whether the value is a default, which decodes the same as an absent field.
fn is_blank(value: Option<&Value>) -> bool {
    match value {
        Some(Value::Bool(flag)) => !flag,
        Some(Value::Number(number)) => number.as_f64() == Some(0.0),
        Some(Value::String(text)) => text.is_empty(),
        Some(Value::Array(items)) => items.is_empty(),
        Some(Value::Object(fields)) => fields.is_empty(),
        Some(Value::Null) | None => true,
    }
}

/// The problem, the field and what was found, of each gap.
#[cfg(test)]
pub(super) fn brief(gaps: Vec<Finding>) -> Vec<(Problem, &'static str, Option<Found>)> {
    let brief =
        |Finding { facts, .. }| (facts.problem, facts.field.unwrap_or_default(), facts.found);
    gaps.into_iter().map(brief).collect()
}
