//! What Hetzner offers to every project.

use super::Labels;

pub(super) struct ServerType {
    pub(super) id: u64,
    pub(super) name: &'static str,
    pub(super) cores: u32,
    pub(super) memory: u32,
    pub(super) architecture: &'static str,
}

pub(super) static SERVER_TYPES: [ServerType; 9] = [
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

pub(super) const BALANCER_TYPES: [&str; 3] = ["lb11", "lb21", "lb31"];

/// Each location with its network zone.
pub(super) const LOCATIONS: [(&str, &str); 6] = [
    ("fsn1", "eu-central"),
    ("nbg1", "eu-central"),
    ("hel1", "eu-central"),
    ("ash", "us-east"),
    ("hil", "us-west"),
    ("sin", "ap-southeast"),
];

pub(super) struct Image {
    pub(super) id: u64,
    /// A snapshot has none.
    pub(super) name: Option<&'static str>,
    pub(super) architecture: String,
    pub(super) labels: Labels,
}

pub(super) fn server_type(name: &str) -> Option<&'static ServerType> {
    SERVER_TYPES.iter().find(|it| it.name == name)
}

pub(super) fn zone(location: &str) -> Option<&'static str> {
    LOCATIONS.iter().find(|(name, _)| *name == location).map(|(_, zone)| *zone)
}

pub(super) fn system_images() -> Vec<Image> {
    let image = |(id, architecture): (u64, &str)| Image {
        id,
        name: Some("ubuntu-24.04"),
        architecture: architecture.into(),
        labels: Labels::new(),
    };
    [(101, "x86"), (102, "arm")].map(image).into()
}
