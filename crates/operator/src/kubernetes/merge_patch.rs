use serde_json::{Map, Value};

/// The JSON merge patch (RFC 7386) that turns `before` into `after`, if they differ.
pub(super) fn between(before: &Value, after: &Value) -> Option<Value> {
    match (before, after) {
        _ if before == after => None,
        (Value::Object(before), Value::Object(after)) => {
            let keys = before.keys().chain(after.keys().filter(|key| !before.contains_key(*key)));
            let changes = keys.filter_map(|key| {
                let [old, new] = [before, after].map(|map| map.get(key).unwrap_or(&Value::Null));
                Some((key.clone(), between(old, new)?))
            });
            Some(changes.collect::<Map<_, _>>()).filter(|map| !map.is_empty()).map(Value::Object)
        }
        _ => Some(after.clone()),
    }
}

/// Whether `patch` replaces or removes a list in `known`. Maps are merged key by key, so they do
/// not count.
pub(super) fn replaces_a_list(known: &Value, patch: &Value) -> bool {
    match patch {
        Value::Object(changes) => changes.iter().any(|(key, it)| replaces_a_list(&known[key], it)),
        _ => known.is_array() || patch.is_array(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_patch_holds_only_what_differs() {
        let before = json!({"same": 1, "gone": 2, "map": {"a": 1, "b": 2}, "list": [1, 2]});
        let after = json!({"same": 1, "new": {"x": 1}, "map": {"a": 1, "b": 3}, "list": [1]});
        let patch = json!({"gone": null, "new": {"x": 1}, "map": {"b": 3}, "list": [1]});
        assert_eq!(between(&before, &after), Some(patch));
    }

    #[test]
    fn null_and_absent_are_the_same() {
        assert_eq!(between(&json!({"a": {"b": null}}), &json!({"a": {}, "c": null})), None);
    }
}
