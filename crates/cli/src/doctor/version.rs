//! The versions that a bug report needs.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Serialize, Serializer};

/// Major, minor and patch. Any suffix is dropped, since it may hold a private name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Version([u16; 3]);

/// The versions of the components. `None` means unknown.
#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct Versions {
    pub(super) plugin: &'static str,
    pub(super) operator: Option<Version>,
    #[serde(rename = "clusterAPI")]
    pub(super) cluster_api: Option<Version>,
    pub(super) kubernetes: Option<Version>,
}

impl Versions {
    pub(super) fn new() -> Self {
        let plugin = env!("CARGO_PKG_VERSION");
        Self { plugin, operator: None, cluster_api: None, kubernetes: None }
    }
}

impl Version {
    pub(super) fn of_image(image: &str) -> Option<Self> {
        image.split('@').next()?.rsplit('/').next()?.split_once(':')?.1.parse().ok()
    }
}

impl FromStr for Version {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let core = text.trim_start_matches('v').split(['-', '+']).next().unwrap_or_default();
        let numbers: Result<Vec<_>, _> = core.split('.').map(str::parse).collect();
        numbers.map_err(drop)?.try_into().map(Self).map_err(drop)
    }
}

impl Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.0;
        write!(f, "{major}.{minor}.{patch}")
    }
}

impl Serialize for Version {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_three_numbers_are_kept_of_an_image() {
        for (image, version) in [
            ("registry.example.com:5000/acme/ironherd:v0.1.2", Some("0.1.2")),
            ("ironherd:1.11.0-acme+build@sha256:00", Some("1.11.0")),
            ("registry.example.com:5000/ironherd", None),
            ("ironherd:192.0.2.1", None),
            ("ironherd:acme", None),
        ] {
            assert_eq!(Version::of_image(image).map(|it| it.to_string()).as_deref(), version);
        }
    }
}
