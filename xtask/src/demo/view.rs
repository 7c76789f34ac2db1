//! Shows the hosts: as a live table on a terminal, and otherwise as one line per change.

use ironherd_sim::sandbox::Object;

const BOLD: &str = "\x1b[1m";
const RED: &str = "\x1b[31m";
const GREEN: &str = "\x1b[32m";
const YELLOW: &str = "\x1b[33m";
const NORMAL: &str = "\x1b[0m";
const WRAP_OFF: &str = "\x1b[?7l";
const WRAP_ON: &str = "\x1b[?7h";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Live,
    Plain,
}

impl Style {
    pub(super) fn bold(self, text: &str) -> String {
        match self {
            Self::Live => format!("{BOLD}{text}{NORMAL}"),
            Self::Plain => text.into(),
        }
    }
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Row {
    host: String,
    state: String,
    machine: String,
    hardware: String,
    /// Why the host is not ready.
    reason: String,
}

impl Row {
    pub(super) fn of(host: &Object) -> Self {
        let details = &host["status"]["hardwareDetails"];
        let hardware = details.is_object().then(|| {
            let disks = host.items("/status/hardwareDetails/storage").len();
            let cores = &details["cpu"]["cores"];
            let unit = if *cores == 1 { "core" } else { "cores" };
            format!("{cores} {unit}, {} GiB, {disks} disks", details["ramGB"])
        });
        let ready = host.condition("Ready");
        Self {
            host: host.name().into(),
            state: host.state().into(),
            machine: host.consumer().unwrap_or_default().into(),
            hardware: hardware.unwrap_or_default(),
            reason: if ready.is_true() { "" } else { ready.reason }.into(),
        }
    }

    fn cells(&self) -> [&str; 5] {
        [&self.host, &self.state, &self.machine, &self.hardware, &self.reason]
            .map(|cell| if cell.is_empty() { "-" } else { cell })
    }

    fn colour(&self) -> &'static str {
        match self.state.as_str() {
            "" => NORMAL,
            "available" | "provisioned" => GREEN,
            "invalid" | "retired" => RED,
            _ => YELLOW,
        }
    }
}

fn columns([host, state, machine, hardware, reason]: [&str; 5]) -> String {
    format!("{host:<7} {state:<18} {machine:<9} {hardware:<25} {reason}")
}

pub(super) struct View {
    style: Style,
    shown: Vec<Row>,
}

impl View {
    pub(super) fn new(style: Style) -> Self {
        Self { style, shown: Vec::new() }
    }

    /// What to print in order to show `rows` and add `lines` to the narration.
    pub(super) fn update(&mut self, rows: Vec<Row>, lines: &[&str]) -> String {
        if rows == self.shown && lines.is_empty() {
            return String::new();
        }
        let narration: String = lines.iter().map(|line| format!("{line}\n")).collect();
        let output = match self.style {
            Style::Live => erase(&table(&self.shown)) + &narration + &table(&rows),
            Style::Plain => {
                let changed = rows.iter().filter(|row| !self.shown.contains(row));
                changed.map(|row| format!("  | {}\n", columns(row.cells()))).collect::<String>()
                    + &narration
            }
        };
        self.shown = rows;
        output
    }
}

/// Renders the table with line wrapping off, so that its height is known on any terminal.
fn table(rows: &[Row]) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let line = |colour, cells| format!("{colour}{}{NORMAL}\n", columns(cells));
    let header = line(BOLD, ["HOST", "STATE", "MACHINE", "HARDWARE", "REASON"]);
    let body: String = rows.iter().map(|row| line(row.colour(), row.cells())).collect();
    format!("\n{WRAP_OFF}{header}{body}{WRAP_ON}")
}

fn erase(printed: &str) -> String {
    match printed.matches('\n').count() {
        0 => String::new(),
        height => format!("\r\x1b[{height}A\x1b[J"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(states: [&str; 2]) -> Vec<Row> {
        let row = |(host, state): (&str, &str)| Row {
            host: host.into(),
            state: state.into(),
            ..Row::default()
        };
        ["a", "b"].into_iter().zip(states).map(row).collect()
    }

    #[test]
    fn plain_output_is_what_changed_and_then_the_narration() {
        let mut view = View::new(Style::Plain);
        view.update(rows(["invalid", "invalid"]), &[]);
        let output = view.update(rows(["invalid", "available"]), &["Done."]);
        let words: Vec<_> = output.split_whitespace().collect();
        assert_eq!(words, ["|", "b", "available", "-", "-", "-", "Done."]);
    }

    #[test]
    fn a_live_table_replaces_the_last_one_and_only_on_a_change() {
        let mut view = View::new(Style::Live);
        assert_eq!(view.update(rows(["", ""]), &[]).matches('\n').count(), 4);
        assert_eq!(view.update(rows(["", ""]), &[]), "");
        let output = view.update(rows(["", "inspecting"]), &["Look."]);
        assert!(output.starts_with("\r\x1b[4A\x1b[JLook.\n") && output.contains("inspecting"));
    }
}
