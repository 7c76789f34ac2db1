//! Shrinks an oversized object before decoding, by dropping entries from its largest lists and
//! maps.
//!
//! Small fields such as the name, server ID and `consumerRef` are kept, so a host still counts as
//! claimed. An annotation, which exists only in memory, tells the core what was dropped.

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

/// The largest weight of an object, as counted by `weigh`. A host with 256 disks and 256 addresses,
/// in both its status and CAPH's, weighs about 17,000.
pub(crate) const MOST_VALUES: usize = 20_000;
/// A JSON object with more keys than this is treated as a map, whose entries may be dropped. A
/// smaller one is treated as a struct, which keeps every field.
const MAX_FIELDS: usize = 64;
/// The weight of an empty map. Each field of a struct is allowed at least this much.
const LEAST_ROOM: usize = 1 + WEIGHT_OF_MAP;
/// JSON objects nested deeper than this are treated as maps. No kind has a struct that deep.
const DEEPEST_RECORD: usize = 8;
/// In an oversized list or map, entries that contain one of these are kept: the labels,
/// annotations, finalizers and owners that ironherd uses, and a Node's `Ready` condition.
const KEEP_MARKERS: [&str; 3] = ["cluster.x-k8s.io", "syself.com", "\"Ready\""];

/// An object's JSON without `managedFields`, cut down to a weight of [`MOST_VALUES`].
pub(crate) struct Abridged<'a> {
    text: Cow<'a, str>,
    /// The fields that were cut, as paths of up to two levels, such as `spec.status`.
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

/// Decodes an object, abridging it if needed. Fails only if not even the metadata can be read.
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

/// Replaces `managedFields` with null. They grow with the object, and nothing here reads them.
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

/// Decodes the value at `path`, cut down to a weight of `room`. Returns it with its weight.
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
            if fields.len() <= MAX_FIELDS {
                fields.push((weigh(value, room), key, value));
            }
        })?;
        if fields.len() <= MAX_FIELDS && WEIGHT_OF_MAP + fields.len() * LEAST_ROOM <= room {
            return fit_record(fields, room, path, left_out);
        }
    }
    left_out.insert(path[..path.len().min(2)].join("."));
    let (kept, weight) = entries_to_keep(text, room)?;
    let kept = kept.into_iter().map(|(key, value)| Ok((key, serde_json::from_str(value)?)));
    let kept = kept.collect::<Result<Vec<(String, Value)>>>()?.into_iter();
    Ok((if is_map { kept.collect() } else { kept.map(|(_, value)| value).collect() }, weight))
}

/// Cuts a struct down to `room`, keeping every field. The lightest fields are fitted first, and the
/// heavy ones share the rest.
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

fn entries_to_keep(text: &str, room: usize) -> Result<(Vec<(String, &str)>, usize)> {
    let (mut kept, mut used) = (Vec::new(), LEAST_ROOM);
    if KEEP_MARKERS.iter().any(|sign| text.contains(sign)) {
        for_each_entry(text, |key, value| {
            if KEEP_MARKERS.iter().any(|sign| key.contains(sign) || value.contains(sign))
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

/// Calls `see` with each key and the raw JSON of its value. List items have empty keys.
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
