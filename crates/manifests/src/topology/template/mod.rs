//! Evaluates a ClusterClass patch's Go template as Cluster API does, or says why it cannot.
//!
//! `tokens`, `parse` and `run` are the interpreter, and `value` and `functions` apply Go's types and sprig's rules. The
//! crates for Go templates have looser types, and so accept templates on which Cluster API fails. All of this runs in a
//! parser worker, since `budget` cannot count the work inside a regular expression.

mod budget;
mod format;
mod functions;
mod parse;
mod run;
#[cfg(test)]
mod tests;
mod tokens;
mod value;

use std::cell::RefCell;
use std::collections::BTreeSet;

use nodeadm_node::isolation::{Job, JsonJob, Stopped};
use serde::{Deserialize, Serialize};

const JOB: Job<Request, Outcome<String>> = Job { name: "go-template", work: evaluate };

/// The job that expanding a topology gives to a parser worker.
pub const PARSER_JOB: &dyn JsonJob = &JOB;

thread_local! {
    /// Every node group has other variables, so a template that was stopped would else cost its full limit for each.
    static STOPPED_TEMPLATES: RefCell<BTreeSet<String>> = const { RefCell::new(BTreeSet::new()) };
}

#[derive(Serialize, Deserialize)]
struct Request {
    template: String,
    /// They travel as text, because they may be nested too deeply to be read back.
    variables_json: String,
    unknowable: Vec<(String, String)>,
}

/// Why a template has no output. No message holds a variable's value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Failure {
    /// Cluster API would fail too.
    Error(String),
    /// We cannot tell what Cluster API would make of it.
    Unknown(String),
}

/// The text that Cluster API renders, before it reads that text as YAML.
///
/// `unknowable` holds the dotted paths, such as `builtin.cluster.uid`, whose values we cannot tell, each with the reason.
/// They need not be in `variables`. A path whose parent is absent makes that parent unknowable as well.
pub fn render(template: &str, variables: &serde_json::Value, unknowable: &[(String, &str)]) -> Result<String, Failure> {
    if !STOPPED_TEMPLATES.with_borrow(|stopped| stopped.contains(template)) {
        let request = Request {
            template: template.to_owned(),
            variables_json: variables.to_string(),
            unknowable: unknowable.iter().map(|(path, reason)| (path.clone(), (*reason).to_owned())).collect(),
        };
        match JOB.run(&request) {
            Ok(finished) => return finished.output,
            Err(Stopped) => STOPPED_TEMPLATES.with_borrow_mut(|stopped| stopped.insert(request.template)),
        };
    }
    budget::exceeded("time, memory or output")
}

fn evaluate(request: Request) -> Outcome<String> {
    budget::reset();
    let template = parse::parse(&request.template)?;
    let variables = serde_json::from_str(&request.variables_json).or_else(|_| budget::exceeded("nesting"))?;
    let mut data = value::Value::from_json(&variables)?;
    for (path, reason) in &request.unknowable {
        data.hide(path, reason);
    }
    run::run(&template, &data)
}

type Outcome<T> = Result<T, Failure>;

fn error<T>(message: impl Into<String>) -> Outcome<T> {
    Err(Failure::Error(message.into()))
}

fn unknown<T>(reason: impl Into<String>) -> Outcome<T> {
    Err(Failure::Unknown(reason.into()))
}

/// Says that the result is unknown, because the template uses something that Go may accept and we do not implement.
fn unsupported<T>(what: &str) -> Outcome<T> {
    unknown(format!("{what} is not evaluated offline"))
}
