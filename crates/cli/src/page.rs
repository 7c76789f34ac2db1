//! Formats text for a terminal. All text passes through [`printable`], so data cannot inject escape
//! sequences.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

const GAP: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Tone {
    Plain,
    Heading,
    Good,
    Busy,
    Bad,
}

impl Tone {
    pub(crate) fn on(self, text: impl Display) -> Cell {
        let text = printable(&text.to_string());
        Cell { text: if text.is_empty() { "-".into() } else { text }, tone: self }
    }

    fn style(self) -> Style {
        match self {
            Self::Plain => Style::new(),
            Self::Heading => Style::new().bold(),
            Self::Good => AnsiColor::Green.on_default(),
            Self::Busy => AnsiColor::Yellow.on_default(),
            Self::Bad => AnsiColor::Red.on_default(),
        }
    }
}

/// A piece of one line. Empty text is shown as `-`, so that no table column is blank.
pub(crate) struct Cell {
    text: String,
    tone: Tone,
}

pub(crate) fn plain(text: impl Display) -> Cell {
    Tone::Plain.on(text)
}

#[derive(Default)]
pub(crate) struct Page {
    text: String,
    colour: bool,
}

impl Page {
    pub(crate) fn new(colour: bool) -> Self {
        Self { text: String::new(), colour }
    }

    pub(crate) fn line(&mut self, cell: Cell) {
        self.put(&cell);
        self.text.push('\n');
    }

    /// Adds a blank line, unless the page is empty.
    pub(crate) fn paragraph(&mut self) {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
    }

    /// Adds a table, unless it has no rows.
    pub(crate) fn table(&mut self, headings: &[&str], rows: impl IntoIterator<Item = Vec<Cell>>) {
        let headings = headings.iter().map(|heading| Tone::Heading.on(heading)).collect();
        let rows: Vec<_> = [headings].into_iter().chain(rows).collect();
        if rows.len() > 1 {
            self.columns(&rows);
        }
    }

    pub(crate) fn columns(&mut self, rows: &[Vec<Cell>]) {
        let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
        for (column, cell) in rows.iter().flat_map(|row| row.iter().enumerate()) {
            widths[column] = widths[column].max(cell.text.width());
        }
        for row in rows {
            let mut padding = 0;
            for (cell, width) in row.iter().zip(&widths) {
                self.text += &" ".repeat(padding);
                self.put(cell);
                padding = width - cell.text.width() + GAP;
            }
            self.text.push('\n');
        }
    }

    pub(crate) fn into_text(self) -> String {
        self.text
    }

    fn put(&mut self, cell: &Cell) {
        let style = if self.colour { cell.tone.style() } else { Style::new() };
        self.text += &format!("{style}{}{style:#}", cell.text);
    }
}

/// Turns text into one line, with control characters escaped.
pub(crate) fn printable(text: &str) -> String {
    let show = |c: char| match c {
        '\n' | '\t' => " ".into(),
        _ if steers_terminal(c) => c.escape_unicode().to_string(),
        _ => c.to_string(),
    };
    text.chars().map(show).collect()
}

/// Whether `c` is a control character, a line separator or a bidirectional text control.
pub(crate) fn steers_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(colour: bool, name: &str) -> String {
        let mut page = Page::new(colour);
        page.table(&["NAME", "STATE"], [vec![Tone::Bad.on(name), plain("")]]);
        page.into_text()
    }

    #[test]
    fn columns_line_up_whatever_the_colour_and_the_script() {
        assert_eq!(table(false, "東京東京"), "NAME      STATE\n東京東京  -\n");
        let coloured = "\x1b[1mNAME\x1b[0m  \x1b[1mSTATE\x1b[0m\n\x1b[31ma\x1b[0m     -\n";
        assert_eq!(table(true, "a"), coloured);
    }

    #[test]
    fn foreign_text_cannot_steer_the_terminal() {
        assert_eq!(printable("a\x1b[2J\r\nb\u{9b}\u{202e}"), r"a\u{1b}[2J\u{d} b\u{9b}\u{202e}");
        assert!(!table(false, "\x1b]0;title\x07").contains(['\x1b', '\x07']));
    }
}
