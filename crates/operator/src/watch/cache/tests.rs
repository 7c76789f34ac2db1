use futures::FutureExt;
use ironherd_api::host::HetznerBareMetalHost as Host;
use serde_json::{Value, json};

use super::*;

fn host(name: &str, version: u32, server: u32) -> Value {
    let version = version.to_string();
    json!({
        "metadata": {"namespace": "a", "name": name, "uid": name, "resourceVersion": version},
        "spec": {"serverID": server},
    })
}

fn parse<T: serde::de::DeserializeOwned>(object: Value) -> T {
    serde_json::from_value(object).unwrap()
}

fn cache_of(hosts: impl IntoIterator<Item = Value>) -> Cache<Host> {
    let cache = Cache::default();
    list(&cache, hosts);
    cache
}

fn list(cache: &Cache<Host>, hosts: impl IntoIterator<Item = Value>) {
    cache.apply(Event::Init);
    hosts.into_iter().for_each(|host| cache.apply(Event::InitApply(parse(host))));
    cache.apply(Event::InitDone);
}

fn names(cache: &Cache<Host>, topic: Topic) -> Vec<String> {
    cache.get_untracked(&topic).iter().map(|host| host.name_any()).collect()
}

fn is_woken(reader: &Reader) -> bool {
    reader.changed().now_or_never().is_some()
}

#[test]
fn a_reader_is_woken_by_its_topics_alone() {
    let (cache, reader) = (cache_of([host("one", 1, 7)]), Reader::default());
    cache.read(&reader, Topic::Server(7), Part::Whole);

    cache.apply(Event::Apply(parse(host("other", 2, 8))));
    assert!(!is_woken(&reader));
    cache.apply(Event::Apply(parse(host("twin", 3, 7))));
    assert!(is_woken(&reader));
    cache.apply(Event::Delete(parse(host("one", 4, 7))));
    assert!(is_woken(&reader));
    assert_eq!(names(&cache, Topic::Server(7)), ["twin"]);
}

#[test]
fn a_reader_is_woken_only_by_changes_that_matter_to_it() {
    let cache = cache_of([host("one", 1, 7)]);
    let (whole, specs) = (Reader::default(), Reader::default());
    let own = Reader::ignoring(Some("one".into()));
    cache.read(&whole, Topic::All, Part::Whole);
    cache.read(&own, Topic::All, Part::Whole);
    cache.read(&specs, Topic::All, Part::MetadataAndSpec);

    cache.apply(Event::Apply(parse(host("one", 2, 7))));
    assert_eq!([&whole, &specs, &own].map(is_woken), [false; 3]);

    let mut changed = host("one", 3, 7);
    changed["status"] = json!({"provisioningState": "available"});
    cache.apply(Event::Apply(parse(changed)));
    assert_eq!([&whole, &specs, &own].map(is_woken), [true, false, false]);
}

#[test]
fn a_late_event_does_not_undo_a_write() {
    let cache = cache_of([host("one", 9, 7)]);
    cache.refresh(parse(host("one", 11, 7)));
    cache.apply(Event::Apply(parse(host("one", 10, 7))));
    let cached = cache.get(&Reader::default(), &Key::new("a", "one")).unwrap();
    assert_eq!(cached.resource_version().unwrap(), "11");
}

#[test]
fn a_write_and_its_event_leave_one_copy_in_memory() {
    let cache = cache_of([host("one", 1, 7)]);
    cache.apply(Event::Apply(parse(host("one", 2, 7))));
    let written = cache.refresh(parse(host("one", 2, 7)));
    assert!(Arc::ptr_eq(&written, &cache.get_untracked(&Topic::Server(7))[0]));
}

#[test]
fn an_index_lists_the_latest_versions_by_name() {
    let cache = cache_of([host("c", 1, 7), host("a", 2, 7), host("b", 3, 7)]);
    cache.apply(Event::Apply(parse(host("a", 4, 7))));
    cache.apply(Event::Apply(parse(host("b", 5, 8))));
    assert_eq!(names(&cache, Topic::Server(7)), ["a", "c"]);
}

#[test]
fn a_late_write_does_not_undo_a_deletion() {
    let cache = cache_of([host("one", 1, 7)]);
    cache.apply(Event::Delete(parse(host("one", 2, 7))));
    cache.refresh(parse(host("one", 2, 7)));
    assert!(names(&cache, Topic::All).is_empty());
}

#[test]
fn the_removal_of_the_last_finalizer_is_cached_without_a_new_version() {
    let mut finalized = host("one", 1, 7);
    finalized["metadata"]["deletionTimestamp"] = json!("2026-01-01T00:00:00Z");
    let mut deleting = finalized.clone();
    deleting["metadata"]["finalizers"] = json!(["example.com/a"]);

    let cache = cache_of([deleting.clone()]);
    let written = cache.refresh(parse(finalized));
    cache.apply(Event::Apply(parse(deleting)));
    assert_eq!(cache.get_untracked(&Topic::All), [written]);
}

#[test]
fn a_new_list_drops_what_is_gone_and_keeps_what_became_unreadable() {
    let cache = cache_of([host("gone", 1, 7), host("odd", 2, 8)]);
    let mut odd = host("odd", 3, 8);
    odd["spec"]["serverID"] = json!("eight");
    list(&cache, [odd, host("new", 4, 9)]);
    assert_eq!(names(&cache, Topic::Namespace("a".into())), ["new", "odd"]);
    assert!(names(&cache, Topic::Namespace("".into())).is_empty());
}

#[test]
fn an_object_arrives_once_and_again_when_it_is_recreated() {
    let cache = cache_of([host("one", 1, 7)]);
    let mut arrivals = cache.arrivals();
    cache.apply(Event::Apply(parse(host("one", 2, 7))));
    let mut recreated = host("one", 3, 7);
    recreated["metadata"]["uid"] = json!("again");
    list(&cache, [recreated]);
    let uids: Vec<_> = std::iter::from_fn(|| arrivals.try_recv().ok()?.uid()).collect();
    assert_eq!(uids, ["one", "again"]);
}
