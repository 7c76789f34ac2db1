use serde_json::Value;

/// A request that Hetzner Cloud has answered or applied.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    /// The token that it carried, valid or not.
    pub token: String,
    /// Its HTTP method.
    pub method: String,
    /// Its path, without `/v1` and the query.
    pub path: String,
    /// Its query, decoded.
    pub query: Vec<(String, String)>,
    /// Its body, or null if the body was missing or not JSON.
    pub body: Value,
    /// The status of the reply, even if the client never received it.
    pub status: u16,
}
