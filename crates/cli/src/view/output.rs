//! Shows a command's value as text or JSON, and its error as text.

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
    process::ExitCode,
};

use anyhow::{Context, Result};
use comfy_table::{Table, presets};
use console::Style;
use serde::Serialize;
use stackmend_core::{policy::Problems, text::plain};
use stackmend_engine::{Error, aws::CallError};

/// Rises when a JSON field changes its meaning or goes.
const SCHEMA: u32 = 1;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Markdown,
    Csv,
}

/// What a command returns. Its JSON form is its serialization.
pub trait Output: Serialize {
    fn write(&self, page: &mut Page);

    fn markdown(&self) -> Option<String> {
        None
    }

    /// For CSV, with the header first.
    fn rows(&self) -> Vec<Vec<String>> {
        Vec::new()
    }

    fn exit_code(&self) -> u8 {
        0
    }
}

impl Format {
    pub fn show<T: Output>(self, value: &T) -> Result<ExitCode> {
        #[derive(Serialize)]
        struct Versioned<'a, T> {
            schema: u32,
            #[serde(flatten)]
            value: &'a T,
        }
        print(&match self {
            Self::Json => serde_json::to_string_pretty(&Versioned { schema: SCHEMA, value })? + "\n",
            Self::Csv => {
                let mut table = csv::Writer::from_writer(Vec::new());
                value.rows().iter().try_for_each(|row| table.write_record(row))?;
                String::from_utf8(table.into_inner()?)?
            }
            Self::Markdown if let Some(comment) = value.markdown() => comment,
            Self::Text | Self::Markdown => {
                let mut page = Page::for_stdout();
                value.write(&mut page);
                page.text
            }
        })?;
        Ok(value.exit_code().into())
    }
}

pub fn print(text: &str) -> Result<ExitCode> {
    match io::stdout().write_all(text.as_bytes()) {
        // The reader, such as `head`, has all that it wants.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
        written => written.context("the output cannot be written")?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Text for people. Every line is made plain here, so no verb can forget to.
pub struct Page {
    text: String,
    style: Style,
}

impl Page {
    fn for_stdout() -> Self {
        Self { text: String::new(), style: Style::new() }
    }

    /// Writes to stderr at once: a note, or what comes before a question.
    pub fn aside(write: impl FnOnce(&mut Self)) {
        let mut page = Self { text: String::new(), style: Style::new().for_stderr() };
        write(&mut page);
        // With stderr gone there is nowhere left to complain.
        _ = io::stderr().write_all(page.text.as_bytes());
    }

    fn styled(&mut self, style: fn(Style) -> Style, line: impl Display) {
        let line = plain(&line.to_string());
        self.text.push_str(&format!("{}\n", style(self.style.clone()).apply_to(line.trim_end())));
    }

    pub fn line(&mut self, line: impl Display) {
        self.styled(|style| style, line);
    }

    pub fn warning(&mut self, line: impl Display) {
        self.styled(Style::yellow, line);
    }

    /// A file's text. Byte for byte, unless a terminal would act on it.
    pub fn document(&mut self, text: &str) {
        if io::stdout().is_terminal() {
            text.lines().for_each(|line| self.line(line));
        } else {
            self.text.push_str(text);
        }
    }

    pub fn blank_line(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub fn heading(&mut self, line: impl Display) {
        self.blank_line();
        self.styled(Style::bold, line);
    }

    pub fn table<const N: usize>(&mut self, header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header(header);
        table.add_rows(rows.into_iter().map(|row| row.map(|cell| plain(&cell))));
        for (index, line) in table.lines().enumerate() {
            self.styled(if index == 0 { Style::dim } else { |style| style }, format!(" {line}"));
        }
    }
}

pub fn note(line: impl Display) {
    Page::aside(|page| page.line(line));
}

#[derive(Debug, thiserror::Error)]
#[error("the policy was refused, and nothing was changed")]
pub struct Refused {
    pub name: String,
    pub problems: Problems,
}

impl Refused {
    pub fn lines(&self) -> Vec<String> {
        self.problems.to_string().lines().map(|line| format!("{}: {line}", self.name)).collect()
    }
}

/// One line, or one for each problem of a policy.
pub fn report_error(error: &anyhow::Error) {
    let mut causes = Vec::new();
    for cause in error.chain() {
        causes.push(cause.to_string());
        // These already tell their cause, and end with the remedy.
        if cause.is::<Error>() || cause.is::<CallError>() {
            break;
        }
    }
    Page::aside(|page| {
        page.styled(Style::red, format!("error: {}", causes.join(": ")));
        error.downcast_ref::<Refused>().into_iter().flat_map(Refused::lines).for_each(|line| page.line(line));
    });
}
