//! The only way to stdout and stderr, so that what is printed is safe in a CI log. Clippy refuses any other.
//!
//! A [`Log`] takes `writeln!`. Each call makes one line, whatever its arguments hold, with no login in a URL and nothing
//! that a terminal or a CI system would obey. Text that may assign a credential to a name goes through
//! `credentials::masked` first, and YAML through [`secrets`].
#![allow(clippy::disallowed_methods)]

pub mod escape;

use std::collections::BTreeSet;
use std::fmt;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::{PoisonError, RwLock};

use clap::builder::styling::Style;
use nodeadm_node::credentials::{HIDDEN, without_logins};
use serde_json::Value;

/// A shorter value, such as `true` or `110`, would be masked in every unrelated place too.
const SHORTEST_SECRET: usize = 6;

/// The values that a build has copied out of Secrets, the longest first.
static SECRETS: RwLock<Vec<String>> = RwLock::new(Vec::new());

/// It does not implement `Write`, so that nothing passes it unseen.
pub struct Log(BufWriter<Box<dyn Write>>);

pub fn stdout() -> Log {
    Log(BufWriter::new(Box::new(anstream::stdout())))
}

pub fn stderr() -> Log {
    Log(BufWriter::new(Box::new(anstream::stderr())))
}

/// Stdout for what a program will read, such as userdata or manifests. Nothing is masked or escaped.
pub fn exact() -> impl Write {
    io::stdout().lock()
}

/// One line on stderr. If that is closed, there is nobody left to tell.
pub fn note(text: impl fmt::Display) {
    let _ = writeln!(stderr(), "{text}");
}

/// Masks and escapes a text, so that it can be part of a line.
pub fn inline(text: &str) -> String {
    escape::commands(&escape::controls(&masked(text)))
}

/// Masks these values from now on, wherever they appear.
pub fn hide(values: &BTreeSet<String>) {
    let mut secrets = SECRETS.write().unwrap_or_else(PoisonError::into_inner);
    secrets.extend(values.iter().filter(|value| value.len() >= SHORTEST_SECRET).cloned());
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
}

fn masked(text: &str) -> String {
    let secrets = SECRETS.read().unwrap_or_else(PoisonError::into_inner);
    secrets.iter().fold(without_logins(text), |text, secret| text.replace(secret, HIDDEN))
}

/// Counts the builds on a terminal, in one line that is wiped when they are done.
pub fn progress(done: usize, all: usize) {
    if io::stderr().is_terminal() {
        let line = if done < all { format!("Built {done} of {all}") } else { String::new() };
        let _ = write!(io::stderr().lock(), "\r{line:30}\r");
    }
}

impl Log {
    /// Lets `writeln!` write to a log.
    pub fn write_fmt(&mut self, arguments: fmt::Arguments) -> io::Result<()> {
        let text = arguments.to_string();
        self.put([inline(text.strip_suffix('\n').unwrap_or(&text))])
    }

    /// Text whose line breaks are kept.
    pub fn lines(&mut self, text: &str) -> io::Result<()> {
        self.put(text.trim_end_matches('\n').split('\n').map(inline))
    }

    /// Writes one line whose pieces each have a style.
    pub fn styled(&mut self, pieces: &[(Style, &str)]) -> io::Result<()> {
        let plain: String = pieces.iter().map(|(_, text)| *text).collect();
        let safe = inline(&plain);
        let styled = || pieces.iter().map(|(style, text)| format!("{style}{text}{style:#}")).collect();
        self.put([if safe == plain { styled() } else { safe }])
    }

    /// What a library has laid out and coloured. Each text that it was given must be masked, and free of controls.
    pub fn laid_out(&mut self, text: &str) -> io::Result<()> {
        self.put(text.split('\n').map(escape::commands))
    }

    /// Writes text with its secrets. Only what would drive a terminal is replaced.
    pub fn unmasked(&mut self, text: &str) -> io::Result<()> {
        let is_unsafe = |character: char| character.is_control() && !"\n\t".contains(character);
        self.put([text.trim_end_matches('\n').replace(is_unsafe, "\u{fffd}")])
    }

    /// Apart from masking, a parser reads the same values back.
    pub fn json(&mut self, mut value: Value) -> io::Result<()> {
        fn mask(value: &mut Value) {
            match value {
                Value::String(text) => *text = masked(text),
                Value::Array(items) => items.iter_mut().for_each(mask),
                Value::Object(fields) => fields.values_mut().for_each(mask),
                _ => {}
            }
        }
        mask(&mut value);
        self.put([escape::json(&value)])
    }

    /// A workflow command for GitHub Actions.
    pub fn annotation(&mut self, level: &'static str, properties: &[(&str, &str)], message: &str) -> io::Result<()> {
        let data = |text: &str| inline(text).replace('%', "%25");
        let property =
            |(name, value): &(&str, &str)| format!("{name}={}", data(value).replace(':', "%3A").replace(',', "%2C"));
        let properties: Vec<String> = properties.iter().map(property).collect();
        self.put([format!("::{level} {}::{}", properties.join(","), data(message))])
    }

    /// Flushes, so that stdout and stderr keep their order and no error is lost.
    fn put(&mut self, lines: impl IntoIterator<Item = String>) -> io::Result<()> {
        lines.into_iter().try_for_each(|line| writeln!(self.0, "{line}"))?;
        self.0.flush()
    }
}
