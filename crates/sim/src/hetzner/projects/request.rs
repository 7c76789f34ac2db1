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
    /// Its body. Null if it had none, or none that was JSON.
    pub body: Value,
    /// The status of the reply, whether that arrived or not.
    pub status: u16,
}
