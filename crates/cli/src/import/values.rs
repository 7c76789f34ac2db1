//! Parses the values of the flags that go into each manifest.

use std::collections::BTreeSet;
use std::str::FromStr;

use ironherd_api::host::{Cleaning, DiskRule};

const FIELDS: &str = "transport, rotational, minSizeGB, maxSizeGB, model or count";

/// Parses a rule such as `transport=nvme,maxSizeGB=999,count=2`.
pub(super) fn rule(text: &str) -> Result<DiskRule, String> {
    let (mut rule, mut given) = (DiskRule::default(), BTreeSet::new());
    for field in text.split(',').filter(|field| !field.trim().is_empty()) {
        let (name, value) = pair(field)?;
        let size = || parse::<u32>(&name, &value, "a number of GB, with no unit").map(i64::from);
        match name.to_lowercase().as_str() {
            _ if value.is_empty() => return Err(format!("{name} has no value")),
            known if !given.insert(known.to_owned()) => {
                return Err(format!("{name} is given twice"));
            }
            "transport" => rule.transport = Some(value.to_lowercase()),
            "rotational" => rule.rotational = Some(parse(&name, &value, "true or false")?),
            "minsizegb" => rule.min_size_gb = Some(size()?),
            "maxsizegb" => rule.max_size_gb = Some(size()?),
            "model" => rule.model = Some(value),
            "count" => {
                let count: std::num::NonZeroU8 = parse(&name, &value, "from 1 to 255")?;
                rule.count = Some(count.get().into());
            }
            _ => return Err(format!("{name} is not {FIELDS}")),
        }
    }
    if given.is_empty() {
        return Err(format!("expected {FIELDS}. count=1 selects the smallest disk"));
    } else if rule.max_size_gb.is_some_and(|max| max < rule.min_size_gb.unwrap_or(0).max(1)) {
        return Err("maxSizeGB must be at least 1, and at least minSizeGB".into());
    }
    Ok(rule)
}

/// Parses `name=value`.
pub(super) fn pair(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or(format!("expected name=value, not {text:?}"))?;
    Ok((name.trim().into(), value.trim().into()))
}

pub(super) fn cleaning(text: &str) -> Result<Cleaning, &'static str> {
    match text.trim().to_lowercase().as_str() {
        "none" => Ok(Cleaning::None),
        "quick" => Ok(Cleaning::Quick),
        "erase" => Ok(Cleaning::Erase),
        _ => Err("expected None, Quick or Erase"),
    }
}

fn parse<T: FromStr>(name: &str, value: &str, expected: &str) -> Result<T, String> {
    value.to_lowercase().parse().map_err(|_| format!("{name} must be {expected}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_rule_is_read_however_it_is_spaced_or_capitalised() {
        let expected = json!({
            "transport": "nvme", "rotational": false, "maxSizeGB": 999, "model": "Big one", "count": 2,
        });
        for text in [
            "transport=nvme,rotational=false,maxSizeGB=999,model=Big one,count=2",
            " Transport = NVMe, rotational=False, maxsizegb=999, model=Big one , count=2,",
        ] {
            assert_eq!(json!(rule(text).unwrap()), expected);
        }
    }

    #[test]
    fn a_wrong_rule_is_refused_with_the_cause() {
        for (text, cause) in [
            ("", "count=1 selects"),
            ("nvme", "name=value"),
            ("size=512", "size is not transport"),
            ("maxSizeGB=1TB", "with no unit"),
            ("transport=", "has no value"),
            ("count=1,Count=2", "twice"),
            ("count=0", "from 1"),
            ("minSizeGB=2,maxSizeGB=1", "at least minSizeGB"),
        ] {
            assert!(rule(text).unwrap_err().contains(cause), "{text}: {:?}", rule(text));
        }
    }
}
