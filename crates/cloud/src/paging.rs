//! Reads a list that spans pages, without losing an entry.

use std::collections::BTreeMap;

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Client, Error, wire};

/// The most that the API gives.
const PAGE_SIZE: u32 = 50;
const MAX_PAGES: u32 = 200;

struct Page<T> {
    entries: BTreeMap<u64, T>,
    /// The furthest page that this one knows of, unless it is the last.
    onward: Option<u32>,
}

#[derive(Deserialize)]
struct Pagination {
    next_page: Option<u32>,
    last_page: Option<u32>,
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
        let mut number = 1;
        let mut entries = loop {
            let page = self.page(name, filter, number).await?;
            match page.onward {
                None => break page.entries,
                Some(onward @ ..=MAX_PAGES) => number = onward,
                Some(_) => return Err(Error::TooManyEntries { limit: MAX_PAGES * PAGE_SIZE }),
            }
        };
        for earlier in (1..number).rev() {
            entries.extend(self.page(name, filter, earlier).await?.entries);
        }
        Ok(entries.into_values().collect())
    }

    async fn page<T: DeserializeOwned>(
        &self,
        name: &str,
        filter: &[(&str, &str)],
        number: u32,
    ) -> Result<Page<T>, Error> {
        let (page, size) = (number.to_string(), PAGE_SIZE.to_string());
        let query = [filter, &[("page", &page), ("per_page", &size)]].concat();
        self.read(name, &query, |body| Page::read(body, name, number)).await
    }
}

impl<T: DeserializeOwned> Page<T> {
    /// `None` if a single entry cannot be read, because to leave it out would say that it is gone.
    fn read(body: &Value, name: &str, number: u32) -> Option<Self> {
        let Pagination { next_page, last_page } = wire::at(body, "/meta/pagination")?;
        let onward = next_page.map(|next| last_page.unwrap_or(next).max(next));
        let entries = body[name].as_array()?.iter();
        let entries = entries.map(|it| Some((it["id"].as_u64()?, T::deserialize(it).ok()?)));
        let page = Self { entries: entries.collect::<Option<_>>()?, onward };
        onward.is_none_or(|onward| onward > number).then_some(page)
    }
}
