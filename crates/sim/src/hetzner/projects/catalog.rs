//! The server types, load balancer types, locations and images that every project can use.

use super::model::Labels;

pub(crate) struct ServerType {
    pub(crate) id: u64,
    pub(crate) name: &'static str,
    pub(crate) cores: u32,
    pub(crate) memory: u32,
    pub(crate) architecture: &'static str,
}

pub(crate) static SERVER_TYPES: [ServerType; 9] = [
    ServerType { id: 1, name: "cx23", cores: 2, memory: 4, architecture: "x86" },
    ServerType { id: 2, name: "cx33", cores: 4, memory: 8, architecture: "x86" },
    ServerType { id: 3, name: "cx43", cores: 8, memory: 16, architecture: "x86" },
    ServerType { id: 4, name: "cpx22", cores: 2, memory: 4, architecture: "x86" },
    ServerType { id: 5, name: "cpx32", cores: 4, memory: 8, architecture: "x86" },
    ServerType { id: 6, name: "ccx13", cores: 2, memory: 8, architecture: "x86" },
    ServerType { id: 7, name: "cax11", cores: 2, memory: 4, architecture: "arm" },
    ServerType { id: 8, name: "cax21", cores: 4, memory: 8, architecture: "arm" },
    ServerType { id: 9, name: "cax31", cores: 8, memory: 16, architecture: "arm" },
];

pub(crate) const BALANCER_TYPES: [&str; 3] = ["lb11", "lb21", "lb31"];

/// Each location with its network zone.
pub(crate) const LOCATIONS: [(&str, &str); 6] = [
    ("fsn1", "eu-central"),
    ("nbg1", "eu-central"),
    ("hel1", "eu-central"),
    ("ash", "us-east"),
    ("hil", "us-west"),
    ("sin", "ap-southeast"),
];

pub(crate) struct Image {
    pub(crate) id: u64,
    /// The name of a system image. `None` for a snapshot.
    pub(crate) name: Option<&'static str>,
    pub(crate) architecture: String,
    pub(crate) labels: Labels,
    pub(crate) is_deprecated: bool,
}

pub(crate) fn server_type(name: &str) -> Option<&'static ServerType> {
    SERVER_TYPES.iter().find(|it| it.name == name)
}

pub(crate) fn zone(location: &str) -> Option<&'static str> {
    LOCATIONS.iter().find(|(name, _)| *name == location).map(|(_, zone)| *zone)
}

pub(crate) fn system_images() -> Vec<Image> {
    let image = |(id, architecture): (u64, &str)| Image {
        id,
        name: Some("ubuntu-24.04"),
        architecture: architecture.into(),
        labels: Labels::new(),
        is_deprecated: false,
    };
    [(101, "x86"), (102, "arm")].map(image).into()
}
