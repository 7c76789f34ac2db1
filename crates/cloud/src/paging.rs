//! Reads a list that spans pages, without losing an entry.

use std::collections::BTreeMap;

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Client, Error, wire};

/// The most that the API gives.
const PAGE_SIZE: u32 = 50;
const MAX_PAGES: u32 = 200;
const MAX_ENTRIES: u32 = MAX_PAGES * PAGE_SIZE;
/// Of all replies for one list. Some thousands of servers fit, which is more than the rate limit
/// lets anyone watch.
const MAX_LIST_BYTES: usize = 32 << 20;

struct Page<T> {
    entries: BTreeMap<u64, T>,
    /// The furthest page that this one knows of, unless it is the last.
    onward: Option<u32>,
}

#[derive(Deserialize)]
struct Pagination {
    next_page: Option<u32>,
    last_page: Option<u32>,
    total_entries: Option<usize>,
}

impl Client {
    /// Everything under `/<name>`, by ascending ID.
    ///
    /// Pages are cut by position, so a deletion moves later entries to earlier pages, and a reader
    /// who goes forward can miss one. This one finds the last page and goes back from there, at the
    /// cost of one more request if there are several.
    pub(crate) async fn list<T: DeserializeOwned>(
        &self,
        name: &str,
        filter: &[(&str, &str)],
    ) -> Result<Vec<T>, Error> {
        let mut listing = Listing { client: self, name, filter, bytes: 0, entries: 0 };
        let mut number = 1;
        let mut entries = loop {
            let page = listing.page(number).await?;
            match page.onward {
                None => break page.entries,
                Some(onward @ ..=MAX_PAGES) => number = onward,
                Some(_) => return Err(Error::TooManyEntries { limit: MAX_ENTRIES }),
            }
        };
        for earlier in (1..number).rev() {
            entries.extend(listing.page(earlier).await?.entries);
        }
        Ok(entries.into_values().collect())
    }
}

/// A list that is being read.
struct Listing<'a> {
    client: &'a Client,
    name: &'a str,
    filter: &'a [(&'a str, &'a str)],
    /// How much has come so far.
    bytes: usize,
    entries: usize,
}

impl Listing<'_> {
    async fn page<T: DeserializeOwned>(&mut self, number: u32) -> Result<Page<T>, Error> {
        let (page, size) = (number.to_string(), PAGE_SIZE.to_string());
        let query = [self.filter, &[("page", &page), ("per_page", &size)]].concat();
        let Self { client, name, bytes, .. } = self;
        // A list that has begun is finished, however low the rate limit is.
        let room = if *bytes == 0 { client.room } else { i32::MAX };
        let decode = |body: &Value, size| {
            *bytes += size;
            Page::read(body, name, number).filter(|_| *bytes <= MAX_LIST_BYTES)
        };
        let page = client.read_within(room, name, &query, decode).await?;
        self.entries += page.entries.len();
        // The first page is read twice.
        match self.entries > (MAX_ENTRIES + PAGE_SIZE) as usize {
            true => Err(Error::TooManyEntries { limit: MAX_ENTRIES }),
            false => Ok(page),
        }
    }
}

impl<T: DeserializeOwned> Page<T> {
    /// `None` if a single entry cannot be read, because to leave it out would say that it is gone.
    fn read(body: &Value, name: &str, number: u32) -> Option<Self> {
        let Pagination { next_page, last_page, total_entries } =
            wire::at(body, "/meta/pagination")?;
        let onward = next_page.map(|next| last_page.unwrap_or(next).max(next));
        let entries = body[name].as_array()?.iter();
        let entries = entries.map(|it| Some((it["id"].as_u64()?, T::deserialize(it).ok()?)));
        let page = Self { entries: entries.collect::<Option<_>>()?, onward };
        let is_only_page = number == 1 && onward.is_none();
        let is_short = is_only_page && total_entries.is_some_and(|all| all > page.entries.len());
        (!is_short && onward.is_none_or(|onward| onward > number)).then_some(page)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::json;

    use super::*;
    use crate::{LoadBalancer, Server, Token, reply};

    #[test]
    fn mutants_of_the_clouds_replies() {
        let net = json!({"ipv4": {"ip": "203.0.113.1"}, "ipv6": {"ip": "2001:db8::/64"}});
        let entry = json!({
            "id": 1, "name": "a", "status": "running", "labels": {"a": "b"}, "public_net": net,
            "private_net": [{"network": 2, "ip": "10.0.0.2"}],
            "services": [{"protocol": "tcp", "listen_port": 443, "destination_port": 6443}],
            "targets": [{"type": "ip", "ip": {"ip": "203.0.113.2"}}],
        });
        let error = json!({"code": "a", "message": "hunter2 is wrong", "details": {"fields": [{"name": "a"}]}});
        let samples = [
            json!({"all": [entry], "meta": {"pagination": {"next_page": 2, "last_page": 3}}}),
            json!({"id": 1, "status": "error", "error": error}),
        ];
        ironherd_mutants::check(&samples.map(|it| it.to_string()), |body| {
            let (body, token) =
                (wire::parse(body).unwrap_or_default(), Token::new("hunter2").unwrap());
            let listed = body["all"].as_array().into_iter().flatten();
            let listed: BTreeSet<_> = listed.map(|it| it["id"].as_u64()).collect();
            if let Some(page) = Page::<Server>::read(&body, "all", 1) {
                assert!(page.entries.into_keys().map(Some).eq(listed), "an entry is lost");
                assert!(page.onward.is_none_or(|onward| onward > 1));
            }
            Page::<LoadBalancer>::read(&body, "all", 1);
            reply::action(&body, &token);
            if let Some(error) = reply::api_error(&body, &token) {
                let text = error.message;
                assert!(!text.contains("hunter2") && !text.contains(char::is_control));
                assert!(text.chars().count() <= 300);
            }
        });
    }

    #[test]
    fn a_reply_that_is_nested_too_deeply_is_not_read() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(wire::parse(nested(100).as_bytes()).is_some());
        assert!(wire::parse(nested(1_000_000).as_bytes()).is_none());
    }
}
