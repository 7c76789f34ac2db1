//! The system that installimage takes an image for, by the file's name alone.

use ironherd_api::remote::Layout;

/// The first of these that the name contains counts. With none, it is Debian.
const MARKS: [(&str, Family); 7] = [
    ("suse", Family::Other),
    ("centos", Family::RedHat),
    ("ubuntu", Family::Ubuntu),
    ("arch", Family::Other),
    ("rocky", Family::RedHat),
    ("alma", Family::RedHat),
    ("rhel", Family::RedHat),
];

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Debian,
    Ubuntu,
    RedHat,
    Other,
}

pub(super) struct Distribution {
    family: Family,
    /// The second field. A link in Hetzner's folder has `latest` there, and is followed.
    version: Option<u32>,
}

impl Distribution {
    pub(super) fn of(path: &str) -> Self {
        let name = path.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
        let family = MARKS.into_iter().find(|(mark, _)| name.contains(mark));
        let version = match name.split('-').nth(1) {
            Some("latest") => None,
            // In the shell's arithmetic a word is 0, and anything with a dot is an error.
            Some(field) if field.contains('.') => None,
            field => Some(field.and_then(|it| it.parse().ok()).unwrap_or(0)),
        };
        Self { family: family.map_or(Family::Debian, |(_, family)| family), version }
    }

    /// The name under which a download is saved. An Ubuntu of no known version would get no netplan
    /// configuration, and so no network.
    pub(super) fn name_download(name: &str) -> String {
        if Self::of(name).family != Family::Ubuntu {
            return name.into();
        }
        let mut fields: Vec<_> = name.split('-').map(String::from).collect();
        let version = fields.get_mut(1).map(|field| {
            *field = field.split('.').take(2).collect();
            field.parse::<u32>()
        });
        match version {
            Some(Ok(1000..)) => fields.join("-"),
            _ => format!("Ubuntu-2404-{name}"),
        }
    }

    /// The error has words that follow "partitions".
    pub(super) fn check(&self, layout: &Layout) -> Result<(), &'static str> {
        let volumes = layout.volumes.iter().map(|volume| &volume.content);
        let all = layout.partitions.iter().filter(|it| it.mount.as_str() != "lvm").chain(volumes);
        all.map(|it| it.file_system.as_str()).try_for_each(|file_system| {
            match (file_system, self.family, self.version) {
                ("btrfs" | "reiserfs", Family::RedHat, _) => {
                    Err("must have no btrfs or reiserfs for an image of the Red Hat family")
                }
                ("xfs", Family::Ubuntu, Some(..=2004)) | ("xfs", Family::Debian, Some(..1100)) => {
                    Err("must have no xfs unless the image is named like Ubuntu-2204, Debian-1100 or later")
                }
                _ => Ok(()),
            }
        })
    }

    pub(super) fn boots_by_uefi(&self) -> bool {
        !matches!((self.family, self.version), (Family::RedHat, Some(80..90 | 810..900)))
    }
}
