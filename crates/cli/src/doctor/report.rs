//! The report. The text form names objects and addresses; JSON and YAML leave them out.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Serialize, Serializer};

use super::findings::{Check, Facts, Findings, Private, Tally};
use super::problem::Status;
use super::version::{Version, Versions};
use crate::output::Report;
use crate::page::{Cell, Page, Tone, plain};

pub(super) struct Diagnosis {
    versions: Versions,
    checks: BTreeMap<Check, Tally>,
}

/// The report for JSON and YAML. The `Copy` bounds keep names and other run-time strings out of it.
#[derive(Serialize)]
struct Shared<V: Copy, C: Copy, F: Copy> {
    versions: V,
    checks: Vec<SharedCheck<C, F>>,
}

#[derive(Serialize)]
struct SharedCheck<C, F> {
    #[serde(flatten)]
    outcome: C,
    findings: Vec<F>,
}

#[derive(Clone, Copy, Serialize)]
struct Outcome {
    check: Check,
    status: Status,
    passed: usize,
}

#[derive(Clone, Copy, Serialize)]
struct SharedFinding {
    #[serde(flatten)]
    facts: Facts,
    status: Status,
    count: usize,
    summary: &'static str,
    cure: &'static str,
}

impl Diagnosis {
    pub(super) fn new(findings: Findings, versions: Versions) -> Self {
        Self { versions, checks: findings.into_tallies() }
    }

    pub(super) fn has_failure(&self) -> bool {
        self.checks_with(Status::Failed) > 0
    }

    fn checks_with(&self, status: Status) -> usize {
        self.checks.values().filter(|tally| tally.status() == status).count()
    }

    /// Prints each finding once, even if it affects several checks. Failures come last, where they
    /// are easiest to see in a terminal.
    fn render_findings(&self, page: &mut Page) {
        let mut all: BTreeMap<_, (Vec<_>, BTreeSet<&Private>)> = BTreeMap::new();
        for (check, tally) in &self.checks {
            for (facts, cases) in &tally.found {
                let rank = [Status::NotChecked, Status::Warning, Status::Failed];
                let rank = rank.iter().position(|status| *status == facts.problem.status());
                let (checks, all_cases) = all.entry((rank, facts)).or_default();
                checks.push(check.title());
                all_cases.extend(cases);
            }
        }
        for ((_, facts), (checks, cases)) in all {
            let (tone, word) = look(facts.problem.status());
            page.paragraph();
            page.line(tone.on(format_args!("{}: {word}", checks.join("; "))));
            page.line(plain(format_args!("  {}{}", facts.problem.summary(), evidence(facts))));
            for case in cases.into_iter().filter(|case| **case != Private::default()) {
                page.line(plain(format_args!("  - {case}")));
            }
            page.line(plain(format_args!("  Cure: {}", facts.problem.cure())));
        }
    }
}

impl Tally {
    fn status(&self) -> Status {
        self.found.keys().map(|facts| facts.problem.status()).max().unwrap_or(Status::Passed)
    }

    fn row(&self, check: Check) -> Vec<Cell> {
        let cases = |status| {
            let found = self.found.iter().filter(|(facts, _)| facts.problem.status() == status);
            found.map(|(_, cases)| cases.len()).sum()
        };
        let counts = [Status::Warning, Status::NotChecked, Status::Failed].map(cases);
        let counts = [self.passed].into_iter().chain(counts);
        let counts = counts.map(|count| if count == 0 { plain("") } else { plain(count) });
        let (tone, word) = look(self.status());
        [plain(check.title()), tone.on(word)].into_iter().chain(counts).collect()
    }
}

impl Serialize for Diagnosis {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let finding = |(&facts, cases): (&Facts, &BTreeSet<Private>)| SharedFinding {
            facts,
            status: facts.problem.status(),
            count: cases.len(),
            summary: facts.problem.summary(),
            cure: facts.problem.cure(),
        };
        let check = |(&check, tally): (&Check, &Tally)| SharedCheck {
            outcome: Outcome { check, status: tally.status(), passed: tally.passed },
            findings: tally.found.iter().map(finding).collect(),
        };
        let checks = self.checks.iter().map(check).collect();
        Shared { versions: self.versions, checks }.serialize(to)
    }
}

impl Report for Diagnosis {
    fn render(&self, page: &mut Page) {
        let Versions { plugin, operator, cluster_api, kubernetes } = self.versions;
        let [operator, cluster_api, kubernetes] = [operator, cluster_api, kubernetes]
            .map(|version| version.as_ref().map_or("unknown".into(), Version::to_string));
        page.line(plain(format_args!(
            "Plugin {plugin}, operator {operator}, Cluster API {cluster_api}, Kubernetes {kubernetes}"
        )));
        page.paragraph();
        let headings = ["CHECK", "RESULT", "PASSED", "WARNINGS", "UNCHECKED", "FAILED"];
        page.table(&headings, self.checks.iter().map(|(check, tally)| tally.row(*check)));
        self.render_findings(page);

        let [passed, warned, unchecked, failed] =
            [Status::Passed, Status::Warning, Status::NotChecked, Status::Failed]
                .map(|status| self.checks_with(status));
        page.paragraph();
        page.line(plain(format_args!(
            "{passed} passed, {warned} with warnings, {unchecked} not checked in full, {failed} \
             failed. Nothing was changed."
        )));
        page.line(plain(
            "Hetzner and the hosts were tried from where this command runs. The operator's network \
             may differ.",
        ));
    }
}

fn look(status: Status) -> (Tone, &'static str) {
    match status {
        Status::Passed => (Tone::Good, "passed"),
        Status::Warning => (Tone::Busy, "warning"),
        Status::NotChecked => (Tone::Heading, "not checked"),
        Status::Failed => (Tone::Bad, "failed"),
    }
}

fn evidence(facts: &Facts) -> String {
    let parts = [
        facts.request.map(|request| format!("GET {request}")),
        facts.http_status.map(|status| format!("HTTP {status}")),
        facts.field.map(|field| format!("field {field}")),
        facts.found.map(|found| format!("found: {found:?}").to_lowercase()),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(", ")) }
}

#[cfg(test)]
mod tests {
    use serde_json::{json, to_value};

    use super::*;
    use crate::doctor::problem::Problem;

    fn diagnosis() -> Diagnosis {
        let findings = Findings::default();
        findings.note(Check::Crds, "", Ok(()));
        findings.note(Check::Leader, "", Ok(()));
        findings.note(Check::Leader, "", Err(Problem::Forbidden.into()));
        findings.note(Check::SshPorts, "rack-1", Ok(()));
        for host in ["rack-2", "rack-3"] {
            findings.note(Check::SshPorts, host, Err(Problem::SshSilent.because("192.0.2.1:22")));
        }
        Diagnosis::new(findings, Versions::new())
    }

    #[test]
    fn only_a_check_that_was_made_in_full_passes() {
        let diagnosis = diagnosis();
        let status = |check| diagnosis.checks[&check].status();
        assert_eq!(status(Check::Crds), Status::Passed);
        assert_eq!([Check::Leader, Check::Keys].map(status), [Status::NotChecked; 2]);
        assert!(diagnosis.has_failure());
        assert!(!Diagnosis::new(Findings::default(), Versions::new()).has_failure());
    }

    #[test]
    fn text_names_each_case_and_data_counts_them() {
        let (text, data) = (diagnosis().text(), to_value(diagnosis()).unwrap());
        let (summary, cure) = (Problem::SshSilent.summary(), Problem::SshSilent.cure());
        assert!(text.contains(&format!("  - rack-3: 192.0.2.1:22\n  Cure: {cure}\n")), "{text}");
        let finding = json!({"problem": "SshSilent", "status": "failed", "count": 2, "summary": summary, "cure": cure});
        let check =
            json!({"check": "SshPorts", "status": "failed", "passed": 1, "findings": [finding]});
        assert!(data["checks"].as_array().unwrap().contains(&check), "{data}");
    }
}
