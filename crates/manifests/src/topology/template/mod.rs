//! Evaluates a ClusterClass patch's Go template as Cluster API does, or says why it cannot.
//!
//! gtmpl-ng parses the template and runs its control flow, but its values are looser than Go's. So `rewrite` sends
//! every read, call and print through `engine`, where `value` and `functions` apply Go's types and sprig's rules.

mod budget;
mod engine;
mod format;
mod functions;
mod rewrite;
#[cfg(test)]
mod tests;
mod value;

/// Why a template has no output. No message holds a variable's value.
#[derive(Clone, Debug, PartialEq, Eq)]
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
    budget::reset();
    let rewritten = rewrite::rewrite(template)?;
    let mut data = value::Value::from_json(variables)?;
    for (path, reason) in unknowable {
        data.hide(path, reason);
    }
    engine::run(&rewritten, data)
}

type Outcome<T> = Result<T, Failure>;

fn error<T>(message: impl Into<String>) -> Outcome<T> {
    Err(Failure::Error(message.into()))
}

fn unknown<T>(reason: impl Into<String>) -> Outcome<T> {
    Err(Failure::Unknown(reason.into()))
}

/// Unknown, for something that Go may accept and we do not follow.
fn unsupported<T>(what: &str) -> Outcome<T> {
    unknown(format!("{what} is not evaluated offline"))
}
