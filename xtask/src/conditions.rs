//! Renders `docs/conditions.md` from the table of conditions and reasons.

use ironherd_api::conditions::table::{CONDITIONS, Class, REASONS, Reason};

const INTRODUCTION: &str = "\
# Conditions

`Ready` summarises an object. While it is `False`, its reason and message say what the object waits
for. For hosts, `kubectl get hetznerbaremetalhosts -o wide` shows both. A condition that is `True`
has its type as its reason. When a problem needs you, ironherd also publishes a Warning event, once
each time that the problem begins.

During an install, a machine shows its host's reason and message. While the host is `Preparing` or
`BootingSystem`, and in the install's first minute, the machine shows `Installing` and refers you to the host.

[Troubleshooting](troubleshooting.md) starts from the symptom instead of the reason.
";

pub(crate) fn render() -> String {
    let mut page = format!("{INTRODUCTION}\n| Condition | On | Meaning |\n|---|---|---|\n");
    for condition in CONDITIONS {
        page +=
            &format!("| `{}` | {} | {} |\n", condition.name, condition.kinds, condition.meaning);
    }
    for heading in [Class::NeedsAction, Class::Progress, Class::Event].map(heading_of) {
        page += &format!("\n## {heading}\n\n| Reason | Meaning |\n|---|---|\n");
        page.extend(REASONS.iter().filter(|reason| heading_of(reason.class) == heading).map(row));
    }
    page
}

fn heading_of(class: Class) -> &'static str {
    match class {
        Class::NeedsAction | Class::Rejected | Class::OperatorFault => "Reasons that need you",
        Class::Outage | Class::Progress => "Reasons that pass",
        Class::Event => "Reasons of events only",
    }
}

fn row(Reason { name, meaning, advice, page, .. }: &Reason) -> String {
    let mut text = meaning.to_string();
    if !advice.is_empty() {
        text += &format!(" **What to do:** {advice}");
    }
    if !page.is_empty() {
        text += &format!(" [More]({page})");
    }
    format!("| `{name}` | {text} |\n")
}
