//! Evaluates a `maxPodsExpression` as nodeadm does.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use cel::{Context, Program, Value};
use serde::{Deserialize, Serialize};

use super::instance_type::{InstanceType, Interfaces};
use crate::isolation::{Job, Stopped, catch_foreign_panic};

pub const VARIABLES: [&str; 3] = ["default_enis", "ips_per_eni", "max_pods"];

pub const JOB: Job<String, Result<Evaluation, NotEvaluated>> = Job { name: "cel", work: compile_and_run };

/// All instance types together have only a few dozen, so an expression is evaluated for them all while it is parsed.
pub(super) static ALL_INTERFACES: LazyLock<BTreeSet<Interfaces>> =
    LazyLock::new(|| InstanceType::all().map(|instance| instance.interfaces()).collect());

#[derive(Serialize, Deserialize)]
pub struct Evaluation {
    /// The names that the expression uses, whether or not they exist.
    pub variables: BTreeSet<String>,
    pub functions: BTreeSet<String>,
    /// In the order of `ALL_INTERFACES`.
    outcomes: Vec<Outcome>,
}

#[derive(Serialize, Deserialize)]
pub enum NotEvaluated {
    NotCel,
    /// The CEL library was stopped, or gave up on an expression that nodeadm may accept.
    TooComplex,
    /// Lists and maps bring loops, which have variables and functions of their own that we do not know.
    MayLoop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Pods(u32),
    /// nodeadm uses its standard value instead.
    OutOfRange,
    Failed,
}

pub fn evaluate(expression: &str) -> Result<Evaluation, NotEvaluated> {
    JOB.run(expression).map_err(|Stopped| NotEvaluated::TooComplex)?.output
}

impl Evaluation {
    pub fn outcomes(&self) -> BTreeMap<Interfaces, Outcome> {
        ALL_INTERFACES.iter().copied().zip(self.outcomes.iter().copied()).collect()
    }
}

fn compile_and_run(expression: String) -> Result<Evaluation, NotEvaluated> {
    let program = match catch_foreign_panic(|| Program::compile(&expression)) {
        Some(Ok(program)) => program,
        // This library allows less nesting than nodeadm's, and has no type for that error.
        Some(Err(errors)) if errors.errors.iter().any(|error| error.msg.contains("Recursion limit")) => {
            return Err(NotEvaluated::TooComplex);
        }
        // The generated parser panics on some malformed input.
        Some(Err(_)) | None => return Err(NotEvaluated::NotCel),
    };
    if expression.contains(['[', '{']) {
        return Err(NotEvaluated::MayLoop);
    }
    let (mut context, mut outcomes) = (Context::default(), Vec::new());
    for instance in ALL_INTERFACES.iter() {
        let values = [instance.enis, instance.addresses_per_eni, instance.standard_pods()];
        for (name, value) in VARIABLES.into_iter().zip(values) {
            context.add_variable_from_value(name, i64::from(value));
        }
        let result = catch_foreign_panic(|| program.execute(&context)).ok_or(NotEvaluated::TooComplex)?;
        outcomes.push(result.map_or(Outcome::Failed, outcome));
    }
    let references = program.references();
    let owned = |names: Vec<&str>| names.into_iter().map(String::from).collect();
    Ok(Evaluation { variables: owned(references.variables()), functions: owned(references.functions()), outcomes })
}

fn outcome(value: Value) -> Outcome {
    let count = match value {
        Value::Int(count) => count as f64,
        Value::UInt(count) => count as f64,
        Value::Float(count) => count,
        Value::String(count) => count.parse().unwrap_or_default(),
        _ => return Outcome::Failed,
    };
    if (1.0..=f64::from(i32::MAX)).contains(&count) { Outcome::Pods(count as u32) } else { Outcome::OutOfRange }
}
