//! Reads a list that spans pages, without losing an entry.

use std::collections::BTreeMap;

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Client, Error, wire};

/// The largest page size that the API allows.
const PAGE_SIZE: u32 = 50;
const MAX_PAGES: u32 = 200;
const MAX_ENTRIES: u32 = MAX_PAGES * PAGE_SIZE;
/// The size limit for all responses of one list together. It fits some thousands of servers, which
/// is more than the rate limit lets anyone poll.
const MAX_LIST_BYTES: usize = 32 << 20;

struct Page<T> {
    entries: BTreeMap<u64, T>,
    /// The highest page number that this page refers to. `None` on the last page.
    furthest: Option<u32>,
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
    /// Reads from the last page back to the first, which costs one extra request if there are
    /// several pages. A deletion moves later entries to earlier pages, so reading forward could
    /// miss an entry.
    pub(crate) async fn list<T: DeserializeOwned>(
        &self,
        name: &str,
        filter: &[(&str, &str)],
    ) -> Result<Vec<T>, Error> {
        let mut listing = Listing { client: self, name, filter, bytes: 0, entries: 0 };
        let mut number = 1;
        let mut entries = loop {
            let page = listing.page(number).await?;
            match page.furthest {
                None => break page.entries,
                Some(furthest @ ..=MAX_PAGES) => number = furthest,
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
    /// The total size of the responses so far.
    bytes: usize,
    entries: usize,
}

impl Listing<'_> {
    async fn page<T: DeserializeOwned>(&mut self, number: u32) -> Result<Page<T>, Error> {
        let (page, size) = (number.to_string(), PAGE_SIZE.to_string());
        let query = [self.filter, &[("page", &page), ("per_page", &size)]].concat();
        let Self { client, name, bytes, .. } = self;
        // Pages after the first always queue, so that a low rate limit cannot abort a list halfway.
        let max_queued = if *bytes == 0 { client.max_queued } else { i32::MAX };
        let decode = |body: &Value, size| {
            *bytes += size;
            Page::read(body, name, number).filter(|_| *bytes <= MAX_LIST_BYTES)
        };
        let page = client.read_within(max_queued, name, &query, decode).await?;
        self.entries += page.entries.len();
        // Allow one extra page, because the first page is read twice.
        match self.entries > (MAX_ENTRIES + PAGE_SIZE) as usize {
            true => Err(Error::TooManyEntries { limit: MAX_ENTRIES }),
            false => Ok(page),
        }
    }
}

impl<T: DeserializeOwned> Page<T> {
    /// Parses a page. Returns `None` if any entry is malformed, because a skipped entry would look
    /// like a deleted resource.
    fn read(body: &Value, name: &str, number: u32) -> Option<Self> {
        let Pagination { next_page, last_page, total_entries } =
            wire::at(body, "/meta/pagination")?;
        let furthest = next_page.map(|next| last_page.unwrap_or(next).max(next));
        let entries = body[name].as_array()?.iter();
        let entries = entries.map(|it| Some((it["id"].as_u64()?, T::deserialize(it).ok()?)));
        let page = Self { entries: entries.collect::<Option<_>>()?, furthest };
        let is_only_page = number == 1 && furthest.is_none();
        let is_short = is_only_page && total_entries.is_some_and(|all| all > page.entries.len());
        (!is_short && furthest.is_none_or(|furthest| furthest > number)).then_some(page)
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
                assert!(page.furthest.is_none_or(|furthest| furthest > 1));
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
