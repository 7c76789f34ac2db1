//! Leak detection. Every sandbox uses known secrets, and searches the operator's output for them
//! when it is dropped.

use base64::prelude::*;

/// The Robot account that every sandbox has, and that clusters use unless told otherwise.
pub const ROBOT_USER: &str = "#ws+sandbox";
/// The password of [`ROBOT_USER`].
pub const ROBOT_PASSWORD: &str = "sandbox-robot-password";
/// The token of the Hetzner Cloud project that every sandbox has.
pub const CLOUD_TOKEN: &str = "sandbox-cloud-token";
/// The start of every token for a Kubernetes API.
pub(super) const API_TOKEN: &str = "sandbox-api-token";
/// The start of the Base64 text of every private key in OpenSSH format.
const KEY_START: &str = "b3BlbnNzaC1rZXktdjE";

/// The first line of `text` that contains a secret, as plain text, Base64 or a list of bytes.
pub(super) fn find(text: &str) -> Option<&str> {
    let planted = [
        ROBOT_PASSWORD,
        CLOUD_TOKEN,
        API_TOKEN,
        "join-token-of",
        "rescue-password",
        "root-password",
        "PRIVATE KEY",
        KEY_START,
    ];
    let login = format!("{ROBOT_USER}:{ROBOT_PASSWORD}");
    let mut signs = Vec::from(planted.map(String::from));
    for secret in
        [ROBOT_PASSWORD, CLOUD_TOKEN, &login, "-----BEGIN OPENSSH", "#cloud-config\nruncmd"]
    {
        signs.push(BASE64_STANDARD.encode(&secret[..secret.len() / 3 * 3]));
    }
    // `Debug` writes bytes as numbers.
    signs.extend(planted.map(|it| format!("{:?}", it.as_bytes()).replace(['[', ']'], "")));
    text.lines().find(|line| signs.iter().any(|sign| line.contains(sign)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sandbox::bootstrap_data;

    #[test]
    fn a_secret_is_found_in_any_form() {
        let header = BASE64_STANDARD.encode(format!("{ROBOT_USER}:{ROBOT_PASSWORD}"));
        let data = format!("{:?}", bootstrap_data("worker").into_bytes());
        for line in [format!("token={CLOUD_TOKEN}"), format!("Basic {header}"), data] {
            assert_eq!(find(&format!("harmless\n{line}\n")), Some(&*line));
        }
        assert_eq!(find(ROBOT_USER), None);
    }
}
