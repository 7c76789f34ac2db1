//! Which distribution installimage assumes for an image. It goes only by the file's name.

use ironherd_api::remote::Layout;

/// The first of these words that the name contains decides. With none, it is Debian.
const MARKS: [(&str, Family); 7] = [
    ("suse", Family::Other),
    ("centos", Family::RedHat),
    ("ubuntu", Family::Ubuntu),
    ("arch", Family::Other),
    ("rocky", Family::RedHat),
    ("alma", Family::RedHat),
    ("rhel", Family::RedHat),
];

/// The ways in which people spell the folder of Hetzner's images.
const STOCK_FOLDERS: [&str; 2] = ["/root/.oldroot/nfs/", "/root/images/"];

/// The code names of old releases that lack a feature, as Hetzner's symlinks spell them.
const OLD_RELEASES: [(&str, u32); 6] = [
    ("jessie", 800),
    ("stretch", 900),
    ("buster", 1000),
    ("xenial", 1604),
    ("bionic", 1804),
    ("focal", 2004),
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
    /// The version, from the name's second field. `None` if only the server can resolve it.
    version: Option<u32>,
}

impl Distribution {
    pub(super) fn of(path: &str) -> Self {
        let name = path.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
        let family = MARKS.into_iter().find(|(mark, _)| name.contains(mark));
        let fields: Vec<_> = name.split('-').collect();
        let second = fields.get(1).copied().unwrap_or_default();
        let number = second.parse().ok();
        // installimage follows a link among Hetzner's images before it reads the name.
        let is_stock = STOCK_FOLDERS.iter().any(|folder| path.starts_with(folder));
        let is_link = is_stock && (number.is_none() || fields.contains(&"latest"));
        let version = if is_link || second == "latest" {
            let old = OLD_RELEASES.into_iter().find(|(code_name, _)| fields.contains(code_name));
            old.map(|(_, version)| version).or(number.filter(|number| *number >= 1000))
        } else {
            // In the shell's arithmetic a word is 0, and anything with a dot is an error.
            Some(number.unwrap_or(0)).filter(|_| !second.contains('.'))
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

    /// Refuses file systems that the distribution cannot use. The error follows "partitions".
    pub(super) fn check(&self, layout: &Layout) -> Result<(), &'static str> {
        let volumes = layout.volumes.iter().map(|volume| &volume.content);
        let all = layout.partitions.iter().filter(|it| it.mount.as_str() != "lvm").chain(volumes);
        all.map(|it| it.file_system.as_str()).try_for_each(|file_system| {
            match (file_system, self.family, self.version) {
                ("btrfs" | "reiserfs", Family::RedHat, _) => {
                    Err("must have no btrfs or reiserfs for an image of the Red Hat family")
                }
                ("xfs", Family::Ubuntu, Some(..=2004)) | ("xfs", Family::Debian, Some(..1100)) => {
                    Err("must have no xfs unless the image is named like Ubuntu-2204, Debian-1100 \
                         or later")
                }
                _ => Ok(()),
            }
        })
    }
}
