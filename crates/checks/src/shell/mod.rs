//! Reads a list of commands as bash on the node would: as one script.

mod documents;
mod gaps;
mod parse;
mod walk;
mod words;

use nodeadm_node::capacity::expression;
use nodeadm_node::isolation::{Job, JsonJob, file_template};
use serde::{Deserialize, Serialize};

/// Every job that judging a node group can give to a parser worker.
pub const PARSER_JOBS: &[&dyn JsonJob] = &[&JOB, &expression::JOB, &file_template::JOB];

const JOB: Job<Vec<String>, Reading> = Job { name: "bash", work: parse_and_walk };

/// Stands in a word for a part that is known only on the node.
pub const UNKNOWN: char = '\u{fffd}';

/// One simple command, with quotes removed and literal variables filled in.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Command {
    /// The item of the list in which it starts.
    pub item: usize,
    /// The program and its arguments, without a wrapper such as `sudo`. Empty if it only assigns or redirects.
    pub words: Vec<String>,
    /// The variables that it sets.
    pub(crate) assigned: Vec<String>,
    /// The files that its output is redirected to.
    pub outputs: Vec<String>,
    /// What it reads from a here-document, or through a pipe from `echo`, `printf` or `cat`.
    pub input: String,
    pub place: Place,
}

/// How a command is reached.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Place {
    /// It is sure to run, and its failure ends the script.
    pub is_certain: bool,
    /// The script does not wait for it.
    pub(crate) is_background: bool,
    /// A loop tries it again and again.
    pub(crate) is_polled: bool,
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
    pub(crate) fn operands(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.arguments().iter().map(String::as_str).filter(|word| !word.starts_with('-'))
    }

    pub fn has(&self, word: &str) -> bool {
        self.arguments().iter().any(|argument| argument == word)
    }

    pub fn has_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.has(word))
    }

    pub(crate) fn mentions(&self, text: &str) -> bool {
        self.arguments().iter().any(|argument| argument.contains(text))
    }

    /// What it prints, as far as the script spells that out.
    pub(crate) fn printed(&self) -> String {
        match self.name() {
            "echo" | "printf" => {
                let text = self.arguments().iter().skip_while(|word| word.starts_with('-') || *word == r"%s\n");
                let separator = if self.name() == "echo" { " " } else { "\n" };
                text.map(String::as_str).collect::<Vec<_>>().join(separator).replace(r"\n", "\n")
            }
            "cat" | "tee" => self.input.clone(),
            _ => String::new(),
        }
    }

    /// The files that it writes.
    pub fn written(&self) -> Vec<&str> {
        let is_in_place = |word: &String| word.starts_with("-i") || word.starts_with("--in-place") || word == "-Ei";
        let mut files: Vec<&str> = match self.name() {
            "tee" => self.operands().collect(),
            "sed" if self.arguments().iter().any(is_in_place) => self.operands().collect(),
            "cp" | "mv" | "install" if !self.has("-t") => self.operands().next_back().into_iter().collect(),
            _ => Vec::new(),
        };
        files.extend(self.outputs.iter().map(String::as_str));
        files
    }
}

/// Why bash cannot run the list.
#[derive(Debug, Serialize, Deserialize)]
pub struct Fault {
    /// Counted from 1, in the whole script.
    line: usize,
    pub problem: String,
    pub fix: String,
}

#[derive(Serialize, Deserialize)]
pub enum Reading {
    /// It is partial if an inner script or a variable's value was left out at a limit.
    Commands { found: Vec<Command>, is_partial: bool },
    /// Also holds the index of the item at fault, and the line within that item.
    Broken(Fault, usize, usize),
    /// The parser was stopped at a limit, or the script uses a form that the parser does not know.
    Unknown,
}

pub fn read(items: &[String]) -> Reading {
    if items.is_empty() {
        return Reading::Commands { found: Vec::new(), is_partial: false };
    }
    JOB.run(items).map_or(Reading::Unknown, |finished| finished.output)
}

fn parse_and_walk(items: Vec<String>) -> Reading {
    let script = Script::new(&items);
    let parsed = match documents::pasted(&script) {
        Some(fault) => Err(Some(fault)),
        None => parse::program(&script.text),
    };
    match parsed {
        Ok(program) => walk::commands(&script, &program),
        Err(Some(fault)) => {
            let item = script.item_at(fault.line);
            let line = fault.line.saturating_sub(script.first_lines[item]) + 1;
            Reading::Broken(fault, item, line)
        }
        Err(None) => Reading::Unknown,
    }
}

struct Script {
    text: String,
    /// The line on which each item starts.
    first_lines: Vec<usize>,
}

impl Script {
    fn new(items: &[String]) -> Script {
        let (mut first_lines, mut line) = (Vec::new(), 1);
        for item in items {
            first_lines.push(line);
            line += item.split('\n').count();
        }
        Script { text: nodeadm_node::resolve::Commands::new("", items).text, first_lines }
    }

    fn item_at(&self, line: usize) -> usize {
        self.first_lines.partition_point(|first| *first <= line).saturating_sub(1)
    }
}
