//! One simple command, with quotes removed and literal variables filled in.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Command {
    /// The item of the list in which it starts.
    pub item: usize,
    /// The program and its arguments, without a wrapper such as `sudo`. Empty if it only assigns or redirects.
    pub words: Vec<String>,
    /// The variables that it sets.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub assigned: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<Output>,
    /// What it reads from a here-document, a pipe or a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
    /// The working directory.
    pub folder: String,
    pub place: Place,
}

/// A file that a command's output is redirected to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Output {
    pub path: String,
    pub is_append: bool,
    pub is_stdout: bool,
}

/// How a command is reached.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Place {
    /// It is sure to run, and its failure ends the script.
    pub is_certain: bool,
    /// The script does not wait for it.
    pub is_background: bool,
    /// A loop tries it again and again.
    pub is_polled: bool,
}

impl Command {
    /// The program's name, without its folder.
    pub fn name(&self) -> &str {
        self.words.first().and_then(|program| program.rsplit('/').next()).unwrap_or_default()
    }

    pub fn arguments(&self) -> &[String] {
        self.words.get(1..).unwrap_or_default()
    }

    /// The arguments that are not options.
    pub fn operands(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.arguments().iter().map(String::as_str).filter(|word| !word.starts_with('-'))
    }

    /// The operands, without the values of these options.
    pub fn operands_beside(&self, options: &[&str]) -> Vec<&str> {
        let is_operand =
            |pair: &&[String]| !pair[1].starts_with('-') && !options.iter().any(|name| is_option(&pair[0], name));
        self.words.windows(2).filter(is_operand).map(|pair| pair[1].as_str()).collect()
    }

    /// The value of the first of these options that is given.
    pub fn value_of(&self, options: &[&str]) -> Option<&str> {
        let joined = |name: &str| self.arguments().iter().find_map(|word| word.strip_prefix(name)?.strip_prefix('='));
        let apart = |name: &str| self.words.windows(2).find(|pair| is_option(&pair[0], name)).map(|pair| &*pair[1]);
        options.iter().find_map(|name| joined(name).or_else(|| apart(name)))
    }

    pub fn has(&self, word: &str) -> bool {
        self.arguments().iter().any(|argument| argument == word)
    }

    pub fn has_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.has(word))
    }

    /// Whether a one-letter option is given, alone or among others as in `-qy`.
    pub fn has_switch(&self, letter: char) -> bool {
        self.arguments().iter().any(|word| switches(word).contains(letter))
    }

    pub fn mentions(&self, text: &str) -> bool {
        self.arguments().iter().any(|argument| argument.contains(text))
    }
}

/// The letters of a word such as `-qy` or `-i.bak`.
pub(super) fn switches(word: &str) -> &str {
    let letters = word.strip_prefix('-').unwrap_or_default();
    letters.split(|next: char| !next.is_ascii_alphabetic()).next().unwrap_or_default()
}

/// A one-letter option that takes a value may stand last among others, as `-o` does in `-sSo`.
fn is_option(word: &str, name: &str) -> bool {
    word == name || (name.len() == 2 && switches(word).len() + 1 == word.len() && word.ends_with(&name[1..]))
}
