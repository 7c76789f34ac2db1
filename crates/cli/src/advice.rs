//! What to do about a reason. The manual's table is the one source: `conditions.md` links to it.

const MANUAL: &str = include_str!("../conditions.md");
const HEADING: &str = "## Reasons that need you\n";

/// `None` for a reason that passes by itself.
pub(crate) fn next_step(reason: &str) -> Option<String> {
    let quoted = format!("`{reason}`");
    let (_, section) = MANUAL.split_once(HEADING)?;
    let lines = section.lines().take_while(|line| !line.starts_with('#'));
    let mut rows = lines.filter_map(|line| line.strip_prefix('|')?.split_once('|'));
    let (_, advice) = rows.find(|(reasons, _)| reasons.split(',').any(|it| it.trim() == quoted))?;
    Some(without_links(advice.trim_matches([' ', '|'])) + ".")
}

fn without_links(mut markdown: &str) -> String {
    let mut text = String::new();
    while let Some((before, after)) = markdown.split_once("](")
        && let Some((plain, label)) = before.rsplit_once('[')
        && let Some((_, rest)) = after.split_once(')')
    {
        text.extend([plain, label]);
        markdown = rest;
    }
    text + markdown
}

#[cfg(test)]
mod tests {
    use ironherd_api::conditions::reason;

    use super::*;

    #[test]
    fn the_manual_tells_the_reasons_that_need_a_person_from_those_that_pass() {
        for stuck in [reason::NO_CLUSTER, reason::HINTS_INVALID, reason::INSTALL_FAILED] {
            let advice = next_step(stuck).expect(stuck);
            assert!(advice.len() > 10 && !advice.contains(['|', '[']), "{advice}");
        }
        for passing in [reason::INSTALLING, reason::WAITING_FOR_QUOTA, reason::SERVER_RESET, ""] {
            assert_eq!(next_step(passing), None, "{passing}");
        }
    }

    #[test]
    fn a_link_leaves_its_label() {
        assert_eq!(without_links("Set [hints](a.md#b), [`c`](d) (e)"), "Set hints, `c` (e)");
    }
}
