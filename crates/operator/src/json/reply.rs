//! Streams an API server's replies, one object at a time.
//!
//! kube would hold a whole page of a list, of any size, and decode it in one piece.

use anyhow::{Result, anyhow, ensure};
use axum::body::{Body, BodyDataStream, Bytes};
use axum::http::Request;
use futures::TryStreamExt;
use kube::core::Status;
use kube::{Client, Resource};
use serde::de::DeserializeOwned;

use super::abridge::{Abridged, decode};
use super::scan::Scanner;

/// A client for an API server that limits the size of the objects in a reply.
#[derive(Clone)]
pub(crate) struct StreamingClient {
    pub(crate) client: Client,
    /// A reply fails if one of its objects has more than this many MiB.
    pub(crate) max_object_mib: usize,
}

impl StreamingClient {
    /// Sends a request whose reply is one object.
    pub(crate) async fn object<K>(&self, request: Request<Vec<u8>>) -> Result<K>
    where
        K: Resource + DeserializeOwned,
    {
        let text = self.events(request).await?.next().await?;
        Ok(decode(&text.ok_or_else(|| anyhow!("the API server's reply is empty"))?)?.0?)
    }

    /// Sends a request whose reply is a list.
    pub(crate) async fn items(&self, request: Request<Vec<u8>>) -> Result<Objects> {
        Ok(Objects { is_list: true, ..self.events(request).await? })
    }

    /// Sends a request whose reply is a stream of objects. An error status is a
    /// [`kube::Error::Api`].
    pub(crate) async fn events(&self, request: Request<Vec<u8>>) -> Result<Objects> {
        let response = self.client.send(request.map(Into::into)).await?;
        let code = response.status();
        let mut objects = Objects::new(Body::new(response.into_body()), self.max_object_mib);
        if code.is_success() {
            return Ok(objects);
        }
        // The body may not be a Status, for example if a proxy sent it.
        let text = objects.next().await.ok().flatten().unwrap_or_default();
        let status = Abridged::new(&text).and_then(|it| it.read::<Status>());
        let status = status.unwrap_or_else(|_| Status::failure(&code.to_string(), ""));
        Err(kube::Error::Api(status.with_code(code.as_u16()).boxed()).into())
    }
}

/// The objects of one reply.
pub(crate) struct Objects {
    body: BodyDataStream,
    unread: Bytes,
    max_object_mib: usize,
    scanner: Scanner,
    object: Vec<u8>,
    is_list: bool,
    /// Whether the scanner is inside a list's `items` array.
    is_among_items: bool,
    envelope: Vec<u8>,
}

impl Objects {
    fn new(body: Body, max_object_mib: usize) -> Self {
        let (unread, scanner, object, is_list, is_among_items, envelope) = Default::default();
        let body = body.into_data_stream();
        Self { body, unread, max_object_mib, scanner, object, is_list, is_among_items, envelope }
    }

    /// Returns the JSON of the next object. Cancel-safe.
    pub(crate) async fn next(&mut self) -> Result<Option<String>> {
        loop {
            let chunk = std::mem::take(&mut self.unread);
            let end = chunk.iter().position(|&byte| self.take(byte));
            let most = self.max_object_mib;
            ensure!(
                self.object.len() + self.envelope.len() <= most << 20,
                "the API server has sent an object of over {most} MiB"
            );
            if let Some(end) = end {
                self.unread = chunk.slice(end + 1..);
                return Ok(Some(String::from_utf8(std::mem::take(&mut self.object))?));
            }
            let more = self.body.try_next().await;
            let Some(more) = more.map_err(|error| kube::Error::Service(error.into_inner()))? else {
                ensure!(self.scanner.depth == 0, "the API server's reply is cut short");
                return Ok(None);
            };
            self.unread = more;
        }
    }

    /// Decodes the list without its items. Call it after all items have been read.
    pub(crate) fn envelope<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_slice(&self.envelope)?)
    }

    /// Consumes one byte, and returns whether it ends an object.
    fn take(&mut self, byte: u8) -> bool {
        let before = self.scanner.depth;
        self.scanner.take(byte);
        let after = self.scanner.depth;
        if (before, after) == (1, 2) {
            self.is_among_items = byte == b'[';
        }
        let (floor, is_wanted) = if self.is_list { (2, self.is_among_items) } else { (0, true) };
        if is_wanted && (before > floor || after > floor) {
            self.object.push(byte);
            return after == floor;
        }
        if self.is_list && !(is_wanted && before == floor && after == floor) {
            self.envelope.push(byte);
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use futures::stream;
    use serde_json::{Value, json};

    use super::*;

    async fn all(objects: &mut Objects) -> Result<Vec<Value>> {
        let mut all = Vec::new();
        while let Some(text) = objects.next().await? {
            all.push(serde_json::from_str(&text)?);
        }
        Ok(all)
    }

    fn in_chunks(text: &str, size: usize) -> Objects {
        let chunks: Vec<_> = text.as_bytes().chunks(size).map(Vec::from).collect();
        Objects::new(
            Body::from_stream(stream::iter(chunks.into_iter().map(Ok::<_, Infallible>))),
            1,
        )
    }

    #[tokio::test]
    async fn a_reply_is_split_wherever_its_chunks_end() {
        let items = [json!({"a": ["}]", {"b": "\"é\\"}]}), json!({})];
        let metadata = json!({"continue": "[{", "more": {"a": [{}]}});
        let list = json!({"a": metadata, "items": items, "metadata": metadata});
        for size in [1, 2, 3, 7, 1000] {
            let mut objects = Objects { is_list: true, ..in_chunks(&format!("{list:#}"), size) };
            assert_eq!(all(&mut objects).await.unwrap(), items);
            let envelope: Value = objects.envelope().unwrap();
            assert_eq!(envelope, json!({"a": metadata, "items": [], "metadata": metadata}));

            let events = format!("{}\n{}\n", items[0], items[1]);
            assert_eq!(all(&mut in_chunks(&events, size)).await.unwrap(), items);
        }
    }

    #[tokio::test]
    async fn a_reply_that_is_cut_short_or_endless_fails() {
        let error = all(&mut in_chunks(r#"{"a": {}"#, 3)).await.unwrap_err();
        assert!(error.to_string().contains("cut short"), "{error}");

        let endless = stream::repeat(Ok::<_, Infallible>(Bytes::from(vec![b'['; 4096])));
        let error = all(&mut Objects::new(Body::from_stream(endless), 1)).await.unwrap_err();
        assert!(error.to_string().contains("over 1 MiB"), "{error}");
    }
}
