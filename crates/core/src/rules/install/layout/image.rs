//! Where the image comes from.

use ironherd_api::machine::{Image, InstallImage};
use ironherd_api::remote::{Download, ImageCommand, Url, Word};

use super::distribution::Distribution;
use super::{Mismatch, OTHER_ARCHITECTURE, invalid, word};
use crate::reconcile::{NotReady, non_blank};

/// The suffixes that installimage accepts. The rescue system renames a file with the wrong one.
const SUFFIXES: [&str; 10] =
    ["tar", "tar.gz", "tgz", "tar.bz", "tar.bz2", "tbz", "tbz2", "tar.xz", "txz", "tar.zst"];

/// How installimage finds the architecture in a file's name, and what it means by each.
const ARCHITECTURES: [(&str, &str); 5] = [
    ("-amd64-", "amd64"),
    ("-64-", "amd64"),
    ("-32-", "amd64"),
    ("-i386-", "amd64"),
    ("-arm64-", "arm64"),
];

/// Leaves room for the folder, an architecture and the suffix in a file's path.
const LONGEST_NAME: usize = 200;

/// The image's path in the rescue system, and how it gets there.
pub(super) fn source(image: &Image) -> Result<(Word, Option<Download>), NotReady> {
    // As under CAPH, a URL overrules a path only together with a name.
    let is_by_path = non_blank(&image.name).is_none() && non_blank(&image.path).is_some();
    let Some(url) = url(image)?.filter(|_| !is_by_path) else {
        let path = word("image.path", non_blank(&image.path).unwrap_or_default())?;
        if !path.as_str().starts_with('/') {
            return Err(invalid("image.path", "must be an absolute path"));
        } else if non_blank(&image.checksum).is_some() {
            return Err(invalid("image.checksum", "is checked for a download only"));
        }
        let (stem, _) = split_suffix(path.as_str()).ok_or_else(|| no_archive("image.path"))?;
        if architecture(stem).is_none() {
            let fault =
                "must have -amd64- or -arm64- in the file's name, which installimage goes by";
            return Err(invalid("image.path", fault));
        }
        return Ok((path, None));
    };
    let suffix = match url.as_str().split_once("://") {
        Some(("oci", _)) => Some("tar.gz"),
        Some(("http" | "https", _)) => suffix_of_url(url.as_str()),
        _ => return Err(invalid("image.url", "must start with https://, http:// or oci://")),
    };
    let suffix = suffix.ok_or_else(|| no_archive("image.url"))?;
    let name = word("image.name", non_blank(&image.name).unwrap_or_default())?;
    if name.as_str().contains('/') {
        return Err(invalid("image.name", "must be a name, not a path"));
    } else if name.as_str().len() > LONGEST_NAME {
        return Err(invalid("image.name", format!("must have at most {LONGEST_NAME} characters")));
    }
    let name = Distribution::name_download(name.as_str());
    let path = word("image.name", &format!("{}/{name}.{suffix}", Download::FOLDER))?;
    let sha256 = non_blank(&image.checksum)
        .map(sha256)
        .transpose()
        .map_err(|fault| invalid("image.checksum", fault))?;
    Ok((path, Some(Download::new(url, sha256))))
}

/// The image's path on a server with this processor. installimage refuses a name that gives no
/// architecture, so a download of such a name is saved with the server's.
pub(super) fn for_processor(path: &Word, processor: &str) -> Result<Word, Mismatch> {
    let own = match processor {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        _ => return Ok(path.clone()),
    };
    let (stem, suffix) = split_suffix(path.as_str()).unwrap_or_default();
    let named = architecture(stem);
    // An architecture at the end of the name counts too, though installimage overlooks it there.
    if named.or_else(|| architecture(&format!("{stem}-"))).is_some_and(|it| it != own) {
        Err(OTHER_ARCHITECTURE)
    } else if named.is_some() {
        Ok(path.clone())
    } else {
        format!("{stem}-{own}-image.{suffix}").parse().or(Err("for which image.name is too long"))
    }
}

/// The architecture in a file's name. As in installimage, the last mention counts.
fn architecture(path: &str) -> Option<&'static str> {
    let file = path.rsplit('/').next().unwrap_or_default();
    let mentions = ARCHITECTURES.into_iter().filter_map(|(mark, it)| Some((file.rfind(mark)?, it)));
    mentions.max().map(|(_, architecture)| architecture)
}

pub(crate) fn may_be_archive(url: &str) -> bool {
    url.starts_with("oci://") || suffix_of_url(url).is_some()
}

/// The archive suffix of a URL. As in CAPH, it may also be at the end of the query.
fn suffix_of_url(url: &str) -> Option<&'static str> {
    let location = url.split(['?', '#']).next().unwrap_or_default();
    split_suffix(location).or(split_suffix(url)).map(|(_, suffix)| suffix)
}

fn split_suffix(path: &str) -> Option<(&str, &'static str)> {
    SUFFIXES.into_iter().find_map(|it| Some((path.strip_suffix(it)?.strip_suffix('.')?, it)))
}

fn no_archive(field: &str) -> NotReady {
    invalid(field, format!("must end in one of {}", SUFFIXES.join(", ")))
}

pub(super) fn command(spec: &InstallImage) -> Result<Option<ImageCommand>, NotReady> {
    let device_names = non_blank(&spec.device_string_type).map(str::to_ascii_lowercase);
    let Some(name) = non_blank(&spec.image_url_command) else {
        return match device_names {
            Some(_) => Err(invalid("deviceStringType", "goes with imageURLCommand only")),
            None => Ok(None),
        };
    };
    let name = command_name(name).map_err(|fault| invalid("imageURLCommand", fault))?;
    let url =
        url(&spec.image)?.ok_or_else(|| invalid("image.url", "is needed with imageURLCommand"))?;
    if non_blank(&spec.image.checksum).is_some() {
        let fault = "cannot be checked, as imageURLCommand does the download";
        return Err(invalid("image.checksum", fault));
    }
    let wants_wwns = match device_names.as_deref() {
        None | Some("short") => false,
        Some("wwn") => true,
        Some(_) => return Err(invalid("deviceStringType", "must be short or wwn")),
    };
    Ok(Some(ImageCommand::new(name, url, wants_wwns)))
}

pub(crate) fn command_name(name: &str) -> Result<Word, &'static str> {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "._-".contains(c);
    let is_name = name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(is_allowed)
        && !name.contains("..");
    name.parse().ok().filter(|_| is_name).ok_or("must be the lower-case name of a file, not a path")
}

fn url(image: &Image) -> Result<Option<Url>, NotReady> {
    non_blank(&image.url).map(str::parse).transpose().map_err(|fault| invalid("image.url", fault))
}

/// Parses a checksum. A file name may follow it, as in the output of `sha256sum`.
pub(super) fn sha256(text: &str) -> Result<Word, &'static str> {
    let text = text.to_ascii_lowercase();
    let digest = text.trim_start_matches("sha256:").split_whitespace().next().unwrap_or_default();
    let is_digest = digest.len() == 64 && digest.chars().all(|c| c.is_ascii_hexdigit());
    digest.parse().ok().filter(|_| is_digest).ok_or("must be sha256: and 64 hex digits")
}
