//! Redacts the end of a server's log, so that it can be shown in a condition.
//!
//! No list of patterns finds every secret. So only plain words, small numbers and simple paths are
//! kept, and only if the bootstrap data lacks them or has them where no secret can be: in a
//! command's name, a file's path or a log message.

use std::collections::HashSet;

const HIDDEN: &str = "…";
const MAX_LETTERS: usize = 15;
const MAX_DIGITS: usize = 3;
const MAX_WORDS_PER_LINE: usize = 30;
const LAST_LINES: usize = 4;
const EARLIER_ERRORS: usize = 3;

/// Lines that cloud-init prints after any failed command. They name neither command nor cause.
const BOILERPLATE: [&str; 3] = ["scripts_user", "scripts-user", "Cloud-init v."];
const SIGNS_OF_ERRORS: [&str; 8] =
    ["error", "fail", "not found", "no such", "denied", "unable", "cannot", "refused"];

/// Common words of error messages. They are kept even if the bootstrap data contains them.
const COMMON_WORDS: &str = "a after an and apt are argument as at bad bash be bin by can cannot \
    cloud command connect connection could curl denied directory does download error etc execution \
    exist exists exit fail failed fatal file for found from gave get has host in install instance \
    invalid is it lib line local locate missing no node not of on open operation option or out \
    package permission prepare read refused resolve run runcmd sbin scripts service sh start \
    status such syntax system that the this timed timeout to unable unexpected unit unknown up usr \
    var version was while with";

/// The log's first errors and last lines, redacted. Scripts continue after the error that matters.
pub(super) fn redact(log: &str, bootstrap_data: &[u8]) -> String {
    // Unescape multi-line commands, or `\n` and `\t` would become part of the next word.
    let data = String::from_utf8_lossy(bootstrap_data).replace("\\n", " ; ").replace("\\t", " ");
    let data = data.to_lowercase();
    let (secret, public) = classify(&data);
    // A compressed or base64 file could contain any word.
    let is_opaque = data.lines().any(|line| line.trim_start().starts_with("encoding:"));
    let common: HashSet<_> = COMMON_WORDS.split_whitespace().collect();
    let is_no_secret = |run: &str| common.contains(run) || !is_opaque && !secret.contains(run);
    let is_harmless = |word: &str| {
        let word = word.trim_matches(|c| "\"'`()[],.:;".contains(c));
        let lowercase = word.to_lowercase();
        public.contains(lowercase.as_str()) || is_simple(word) && runs(&lowercase).all(is_no_secret)
    };
    let lines = relevant_lines(log).into_iter().map(|line| {
        let words = line.split_whitespace().map(|it| if is_harmless(it) { it } else { HIDDEN });
        let mut words = Vec::from_iter(words);
        words.dedup_by(|a, b| *a == HIDDEN && *b == HIDDEN);
        words[words.len().saturating_sub(MAX_WORDS_PER_LINE)..].join(" ")
    });
    Vec::from_iter(lines).join(" | ")
}

fn relevant_lines(log: &str) -> Vec<&str> {
    let all = log.lines().filter(|line| !line.trim().is_empty());
    let (boilerplate, own): (Vec<_>, Vec<_>) =
        all.partition(|line| BOILERPLATE.iter().any(|it| line.contains(it)));
    let lines = if own.is_empty() { boilerplate } else { own };
    let (earlier, last) = lines.split_at(lines.len().saturating_sub(LAST_LINES));
    let is_error = |line: &&&str| SIGNS_OF_ERRORS.iter().any(|it| line.to_lowercase().contains(it));
    earlier.iter().filter(is_error).take(EARLIER_ERRORS).chain(last).copied().collect()
}

/// Splits bootstrap data into fragments that may be secret, and whole words that are not.
fn classify(data: &str) -> (HashSet<&str>, HashSet<&str>) {
    let (mut secret, mut public) = (HashSet::new(), HashSet::new());
    let mut section = "";
    for line in data.lines() {
        if line.starts_with(char::is_alphabetic) {
            section = line.trim_end();
        }
        // The lines of a block of text are indented further than the items of a list.
        let item = ["- ", "  - "].into_iter().find_map(|dash| line.strip_prefix(dash));
        match (section, item.map(|it| it.trim().trim_matches(['"', '\'']))) {
            ("write_files:", Some(item)) if let Some(path) = item.strip_prefix("path: ") => {
                public.insert(path);
            }
            ("runcmd:" | "bootcmd:", Some(item)) => {
                public.extend(item.split_whitespace().next().filter(|it| is_command_name(it)));
                let commands =
                    item.split("||").flat_map(|it| it.split("&& ")).flat_map(|it| it.split("; "));
                secret.extend(commands.filter(|it| !is_message(it)).flat_map(runs));
            }
            _ if is_message(line) => {}
            _ => secret.extend(runs(line)),
        }
    }
    (secret, public)
}

fn is_command_name(word: &str) -> bool {
    word.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c))
}

/// Whether a command does nothing but print a sentence to standard error.
fn is_message(command: &str) -> bool {
    let text = command.trim_matches([' ', '{', '(']).strip_prefix("echo ");
    let text = text.and_then(|text| text.strip_suffix(">&2"));
    text.is_some_and(|it| !it.contains(['|', '>', ';', '&']) && it.split_whitespace().count() > 2)
}

fn runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|run| !run.is_empty())
}

/// Whether it is a plain word, two joined by a hyphen or a dot, or an absolute path of such names.
fn is_simple(word: &str) -> bool {
    let is_name = |name: &str| name.splitn(2, ['-', '.']).all(is_plain);
    word.strip_prefix('/').map_or_else(|| is_name(word), |path| path.split('/').all(is_name))
}

fn is_plain(word: &str) -> bool {
    let all = |text: &str, is: fn(&u8) -> bool| text.bytes().all(|it| is(&it) || it == b'\'');
    let uncapitalised = word.strip_prefix(|c: char| c.is_ascii_uppercase()).unwrap_or(word);
    let is_word = all(uncapitalised, u8::is_ascii_lowercase) || all(word, u8::is_ascii_uppercase);
    is_word && word.len() <= MAX_LETTERS
        || all(word, u8::is_ascii_digit) && word.len() <= MAX_DIGITS
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In the form that the kubeadm bootstrap provider writes.
    const KUBEADM_DATA: &[u8] = br#"## template: jinja
#cloud-config

write_files:
-   path: /etc/luks.key
    content: |
      - opensesame
      # If the file is not found, the command has failed.
      echo mellon friend enter > /root/key
runcmd:
  - "apt-gte update"
  - "PASSWORD=swordfish mount-vault --token abcdef.0123456789abcdef"
  - "cat >/root/phrase <<EOF\nabracadabra\n\tshazam\nEOF"
  - "curl mirror || { echo our proxy seems asleep >&2; exit 1; }"
  - 'kubeadm join --config /run/kubeadm/kubeadm-join-config.yaml && echo success'
"#;

    #[test]
    fn the_prose_stays_and_whatever_could_be_a_secret_goes() {
        let data = b"token: abcdef.0123456789abcdef\npassphrase: Correct-horse\n";
        for (log, expected) in [
            ("[ERROR] couldn't validate: exit 127.", "[ERROR] couldn't validate: exit 127."),
            ("+ join abcdef.0123456789abcdef failed", "… join … failed"),
            ("bad CORRECT (horse), abcdef", "bad …"),
            ("key aGVsbG8K hunter2 KXbqzRtw 482913 \u{1b}[0m is refused", "key … is refused"),
            ("qwertyuiopasdfghjkl", "…"),
            ("correct-horse /keys/horse some-long-phrase user:hunter", "…"),
        ] {
            assert_eq!(redact(log, data), expected);
        }
    }

    #[test]
    fn the_failing_command_is_named_although_the_bootstrap_data_has_its_words() {
        for log in [
            "/var/lib/cloud/instance/scripts/runcmd: 2: apt-gte: not found",
            "cat: /etc/luks.key: No such file or directory",
            "our proxy seems asleep",
            "E: Unable to locate package contaienrd",
            "kubeadm: command not found",
        ] {
            assert_eq!(redact(log, KUBEADM_DATA), log);
        }
    }

    #[test]
    fn arguments_variables_and_the_content_of_files_stay_hidden() {
        for secret in [
            "opensesame",
            "swordfish",
            "PASSWORD=swordfish",
            "abcdef",
            "mellon friend",
            "abracadabra",
            "shazam",
        ] {
            assert_eq!(redact(&format!("{secret}: not found"), KUBEADM_DATA), "… not found");
        }
    }

    #[test]
    fn with_an_encoded_file_only_common_words_and_commands_are_shown() {
        let data =
            b"write_files:\n-   path: /a\n    encoding: \"base64\"\nruncmd:\n  - \"apt-gte\"\n";
        assert_eq!(redact("apt-gte: opensesame not found", data), "apt-gte: … not found");
    }

    #[test]
    fn an_early_error_is_shown_and_what_cloud_init_adds_is_not() {
        let log = format!(
            "Reading lists\nsh: 2: apt-gte: not found\n{}Cannot go on\n\
             cc_scripts_user.py[WARNING]: Failed to run module scripts_user\n\
             Cloud-init v. 25.1 finished\n",
            "Going on\n".repeat(50)
        );
        let expected = "sh: 2: apt-gte: not found | Going on | Going on | Going on | Cannot go on";
        assert_eq!(redact(&log, KUBEADM_DATA), expected);
    }

    #[test]
    fn a_long_log_keeps_its_end() {
        let tail = redact(&("more ".repeat(9_000) + "end"), b"");
        assert!(tail.len() < 1_000 && tail.ends_with("more end"));
    }
}
