//! Reads a list of commands as bash on the node would: as one script.

mod command;
mod documents;
mod gaps;
mod parse;
mod printing;
mod simple;
mod walk;
mod words;

use nodeadm_node::capacity::expression;
use nodeadm_node::isolation::{Job, JsonJob, file_template};
use serde::{Deserialize, Serialize};

pub use command::{Command, Output, Place};
pub use documents::is_other_language;

/// Every job that judging a node group can give to a parser worker.
pub const PARSER_JOBS: &[&dyn JsonJob] = &[&JOB, &expression::JOB, &file_template::JOB];

/// Takes the items of a script, and its arguments.
const JOB: Job<[Vec<String>; 2], Reading> = Job { name: "bash", work: parse_and_walk };

/// Stands in a word for a part that is known only on the node.
pub const UNKNOWN: char = '\u{fffd}';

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
    /// It is partial if an inner script, a function call or a variable's value was left out at a limit.
    Commands { found: Vec<Command>, is_partial: bool },
    /// Also holds the index of the item at fault, and the line within that item.
    Broken(Fault, usize, usize),
    /// The parser was stopped at a limit, or the script uses a form that the parser does not know.
    Unknown,
}

pub fn read(items: &[String], arguments: &[String]) -> Reading {
    if items.is_empty() {
        return Reading::Commands { found: Vec::new(), is_partial: false };
    }
    JOB.run(&[items.to_vec(), arguments.to_vec()]).map_or(Reading::Unknown, |finished| finished.output)
}

fn parse_and_walk([items, arguments]: [Vec<String>; 2]) -> Reading {
    let script = Script::new(&items);
    let parsed = match documents::pasted(&script) {
        Some(fault) => Err(Some(fault)),
        None => parse::program(&script.text),
    };
    match parsed {
        Ok(program) => walk::commands(&script, &program, arguments),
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
