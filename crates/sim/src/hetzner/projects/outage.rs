//! Ways in which the API, or something in front of it, is broken.

/// How the API responds during an outage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outage {
    /// The API's usual error with this status. Nothing is applied.
    Error(u16),
    /// A web page with this status. Nothing is applied.
    Html(u16),
    /// Every list is well-formed and empty. All else works.
    EmptyLists,
    /// The call is applied, and its reply ends halfway.
    Truncated,
    /// The call is applied, and its reply is 3 MiB of tiny objects.
    Huge,
    /// The call is applied, and its reply never ends.
    Endless,
    /// Nothing is applied, and nothing comes back.
    Silence,
}

impl Outage {
    /// One of each kind.
    pub const ALL: [Self; 10] = [
        Self::Error(500),
        Self::Error(503),
        Self::Html(200),
        Self::Html(404),
        Self::Html(502),
        Self::EmptyLists,
        Self::Truncated,
        Self::Huge,
        Self::Endless,
        Self::Silence,
    ];
}
