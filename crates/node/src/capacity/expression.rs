//! Evaluates a `maxPodsExpression` as nodeadm does.

use cel::{Context, Program, Value};

use super::instance_type::Interfaces;
use crate::{limits, stack};

pub const VARIABLES: [&str; 3] = ["default_enis", "ips_per_eni", "max_pods"];

pub enum NotRun {
    NotCel,
    TooLong,
    /// Lists and maps bring loops, which have variables of their own and can take any time.
    MayLoop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Pods(u32),
    /// nodeadm uses its standard value instead.
    OutOfRange,
    Failed,
}

/// The parser is generated code, which can panic on malformed input and outgrows an ordinary stack.
pub fn with_program<T: Send>(expression: &str, work: impl FnOnce(&Program) -> T + Send) -> Result<T, NotRun> {
    let operators = expression.matches(|character| "([{?!-+*/%.<>=&|".contains(character)).count();
    if expression.len() > limits::EXPRESSION_BYTES || operators > limits::EXPRESSION_OPERATORS {
        return Err(NotRun::TooLong);
    }
    let compile_and_work = || match Program::compile(expression) {
        Err(_) => Err(NotRun::NotCel),
        Ok(_) if expression.contains(['[', '{']) => Err(NotRun::MayLoop),
        Ok(program) => Ok(work(&program)),
    };
    match stack::on_large(compile_and_work) {
        Ok(Ok(result)) => result,
        Ok(Err(_panic)) => Err(NotRun::NotCel),
        Err(_no_thread) => Err(NotRun::TooLong),
    }
}

/// One outcome for each instance, in their order.
pub fn evaluate(program: &Program, instances: impl IntoIterator<Item = Interfaces>) -> Vec<Outcome> {
    let mut context = Context::default();
    let mut outcomes = Vec::new();
    for instance in instances {
        let values = [instance.enis, instance.addresses_per_eni, instance.standard_pods()];
        for (name, value) in VARIABLES.into_iter().zip(values) {
            context.add_variable_from_value(name, i64::from(value));
        }
        outcomes.push(program.execute(&context).map_or(Outcome::Failed, outcome));
    }
    outcomes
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
