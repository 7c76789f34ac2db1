//! Making an object light enough to decode, by leaving out of its largest lists and maps.
//!
//! Its name, its server and its claim stay, so it still holds what it holds. The core learns from
//! an annotation that it is not whole, and that annotation exists in memory only.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;

use ironherd_core::lookup::mark_left_out;
use kube::Resource;
use kube::core::error_boundary::InvalidObject;
use kube::core::{DeserializeGuard, ObjectMeta};
use serde::de::{DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Map, Result, Value};

use super::scan::{WEIGHT_OF_MAP, weigh};

/// A host with 256 disks and 256 addresses, in both its status and CAPH's, has about 17,000.
pub(crate) const MOST_VALUES: usize = 20_000;
/// A map with more entries than this is no record with fields, but a collection.
const MOST_FIELDS: usize = 64;
/// What a collection weighs that has lost all its entries. Each field of a record gets this much.
const LEAST_ROOM: usize = 1 + WEIGHT_OF_MAP;
/// No record of any kind lies deeper.
const DEEPEST_RECORD: usize = 8;
/// Of a collection that is too large, the entries that have one of these stay: the labels,
/// annotations, finalizers and owners that mean something to ironherd, and a Node's readiness.
const SIGNS_OF_MEANING: [&str; 3] = ["cluster.x-k8s.io", "syself.com", "\"Ready\""];

/// The text of an object without its `managedFields`, and of at most [`MOST_VALUES`].
pub(crate) struct Abridged<'a> {
    text: Cow<'a, str>,
    /// The fields that have lost something, down to the second level, such as `spec.status`.
    pub(crate) left_out: BTreeSet<String>,
}

impl<'a> Abridged<'a> {
    pub(crate) fn new(text: &'a str) -> Result<Self> {
        let (text, mut left_out) = (without_managed_fields(text)?, BTreeSet::new());
        if weigh(&text, MOST_VALUES) <= MOST_VALUES {
            return Ok(Self { text, left_out });
        }
        let (light, _) = fit(text.trim(), MOST_VALUES, &[], &mut left_out)?;
        Ok(Self { text: light.to_string().into(), left_out })
    }

    pub(crate) fn read<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.text)
    }
}

/// Fails only if not even the metadata can be read.
pub(crate) fn decode<K: Resource + DeserializeOwned>(text: &str) -> Result<DeserializeGuard<K>> {
    #[derive(Deserialize)]
    struct Any {
        metadata: ObjectMeta,
    }
    let abridged = Abridged::new(text)?;
    let mut object = DeserializeGuard(match abridged.read::<K>() {
        Ok(object) => Ok(object),
        Err(error) => {
            let Any { metadata } = abridged.read()?;
            Err(InvalidObject { error: error.to_string(), metadata })
        }
    });
    mark_left_out(object.meta_mut(), &abridged.left_out);
    Ok(object)
}

/// They grow with all else, and nothing reads them.
fn without_managed_fields(text: &str) -> Result<Cow<'_, str>> {
    #[derive(Deserialize)]
    struct Any<'a> {
        #[serde(borrow)]
        metadata: Option<Metadata<'a>>,
    }
    #[derive(Deserialize)]
    struct Metadata<'a> {
        #[serde(borrow, rename = "managedFields")]
        managed_fields: Option<&'a RawValue>,
    }
    let Any { metadata } = serde_json::from_str(text)?;
    let Some(fields) = metadata.and_then(|it| it.managed_fields) else { return Ok(text.into()) };
    let start = fields.get().as_ptr().addr() - text.as_ptr().addr();
    Ok([&text[..start], "null", &text[start + fields.get().len()..]].concat().into())
}

/// As much of the value at `path` as `room` allows, and the weight of that.
fn fit(
    text: &str,
    room: usize,
    path: &[&str],
    left_out: &mut BTreeSet<String>,
) -> Result<(Value, usize)> {
    let weight = weigh(text, room);
    if weight <= room {
        return Ok((serde_json::from_str(text)?, weight));
    }
    let is_map = text.starts_with('{');
    if is_map && path.len() < DEEPEST_RECORD {
        let mut fields = Vec::new();
        for_each_entry(text, |key, value| {
            if fields.len() <= MOST_FIELDS {
                fields.push((weigh(value, room), key, value));
            }
        })?;
        if fields.len() <= MOST_FIELDS && WEIGHT_OF_MAP + fields.len() * LEAST_ROOM <= room {
            return fit_record(fields, room, path, left_out);
        }
    }
    left_out.insert(path[..path.len().min(2)].join("."));
    let (kept, weight) = entries_with_meaning(text, room)?;
    let kept = kept.into_iter().map(|(key, value)| Ok((key, serde_json::from_str(value)?)));
    let kept = kept.collect::<Result<Vec<(String, Value)>>>()?.into_iter();
    Ok((if is_map { kept.collect() } else { kept.map(|(_, value)| value).collect() }, weight))
}

/// Every field stays. The lightest go first, and the heavy ones share what room those leave.
fn fit_record(
    mut fields: Vec<(usize, String, &str)>,
    room: usize,
    path: &[&str],
    left_out: &mut BTreeSet<String>,
) -> Result<(Value, usize)> {
    fields.sort_by_key(|&(weight, ..)| weight);
    let (mut record, mut used) = (Map::new(), WEIGHT_OF_MAP);
    for (remaining, (_, key, text)) in (1..=fields.len()).rev().zip(fields) {
        let share = room.saturating_sub(used) / remaining;
        let (value, weight) = fit(text, share, &[path, &[&key]].concat(), left_out)?;
        record.insert(key, value);
        used += weight;
    }
    Ok((record.into(), used))
}

fn entries_with_meaning(text: &str, room: usize) -> Result<(Vec<(String, &str)>, usize)> {
    let (mut kept, mut used) = (Vec::new(), LEAST_ROOM);
    if SIGNS_OF_MEANING.iter().any(|sign| text.contains(sign)) {
        for_each_entry(text, |key, value| {
            if SIGNS_OF_MEANING.iter().any(|sign| key.contains(sign) || value.contains(sign))
                && let left = room.saturating_sub(used)
                && let weight = weigh(value, left)
                && weight <= left
            {
                used += weight;
                kept.push((key, value));
            }
        })?;
    }
    Ok((kept, used))
}

/// Shows each key and the text of its value. The items of a list have empty keys.
fn for_each_entry<'a>(text: &'a str, see: impl FnMut(String, &'a str)) -> Result<()> {
    struct Entries<F>(F);

    impl<'a, F: FnMut(String, &'a str)> Visitor<'a> for Entries<F> {
        type Value = ();

        fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.write_str("a list or a map")
        }

        fn visit_seq<A: SeqAccess<'a>>(mut self, mut list: A) -> std::result::Result<(), A::Error> {
            while let Some(item) = list.next_element::<&RawValue>()? {
                (self.0)(String::new(), item.get());
            }
            Ok(())
        }

        fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> std::result::Result<(), A::Error> {
            while let Some((key, value)) = map.next_entry::<String, &RawValue>()? {
                (self.0)(key, value.get());
            }
            Ok(())
        }
    }
    serde_json::Deserializer::from_str(text).deserialize_any(Entries(see))
}

#[cfg(test)]
mod tests;
