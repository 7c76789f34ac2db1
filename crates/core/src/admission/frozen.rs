//! Fields that cannot be changed.
//!
//! CAPH stores an empty value where a manifest has none, so the two count as the same.

use k8s_openapi::serde::Serialize;
use serde_json::{Map, Value, json};

use super::Verdict;

/// In these maps a key means something even if its value is empty.
const LABELS: [&str; 3] = [".matchLabels", ".labels", ".annotations"];

impl Verdict {
    /// Denies a change, and names the first field within `field` that has one.
    pub(super) fn freeze<T: Serialize>(&mut self, field: &str, stored: &T, new: &T) {
        if let Some(changed) = difference(field, &json!(stored), &json!(new)) {
            self.deny(&changed, "cannot be changed");
        }
    }
}

fn difference(path: &str, old: &Value, new: &Value) -> Option<String> {
    if old.is_object() || new.is_object() {
        let keys = |value| Value::as_object(value).into_iter().flat_map(Map::keys);
        return keys(old).chain(keys(new)).find_map(|key| {
            if LABELS.iter().any(|map| path.ends_with(map)) {
                return (old[key] != new[key]).then(|| path.into());
            }
            difference(&format!("{path}.{key}"), &old[key], &new[key])
        });
    }
    if let (Some(old), Some(new)) = (old.as_array(), new.as_array())
        && old.len() == new.len()
    {
        let mut pairs = old.iter().zip(new).enumerate();
        return pairs.find_map(|(at, (old, new))| difference(&format!("{path}[{at}]"), old, new));
    }
    (old != new && !(is_empty(old) && is_empty(new))).then(|| path.into())
}

fn is_empty(value: &Value) -> bool {
    [Value::Null, json!(false), json!(0), json!(""), json!([])].contains(value)
}
