//! Runs other people's parsers where they can be stopped: in a worker process with limits on CPU time, memory and stack.
//!
//! A program calls [`enable`] first thing in `main`, and is then its own worker. Without that call, as in tests and in
//! the fuzzer, a [`Job`] runs in the calling process, and nothing stops it.

pub mod file_template;
mod pool;
mod worker;

use std::borrow::Borrow;
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitStatus;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{env, io};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{limits, stack};
use pool::Pool;

/// The only argument with which a program is started as a worker.
const WORKER_ARGUMENT: &str = "--parser-worker";

static POOL: OnceLock<Pool> = OnceLock::new();

/// A function that calls a foreign parser. Its output must depend on its input alone, because it is cached.
pub struct Job<Input, Output> {
    pub name: &'static str,
    pub work: fn(Input) -> Output,
}

/// A [`Job`] as a worker sees it, with JSON for its input and its output.
pub trait JsonJob: Sync {
    fn name(&self) -> &'static str;
    fn answer(&self, input: &str) -> String;
}

pub struct Finished<Output> {
    pub output: Output,
    /// What the job cost when it ran, also if this output comes from the cache. Zero where no worker is used.
    pub(crate) cpu_time: Duration,
}

/// The input made the job exceed one of its limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stopped;

/// A job has no result, for a reason that says nothing about its input. No verdict may be built on this.
#[derive(Debug, thiserror::Error)]
pub enum WorkerFailure {
    #[error("cannot start a process to parse the spec's text: {0}")]
    Start(#[from] io::Error),
    #[error("the process that parses the spec's text ended unexpectedly ({0})")]
    Ended(ExitStatus),
    #[error("the process that parses the spec's text panicked at {0}; please report this bug")]
    Panicked(String),
}

/// Sends all later jobs to workers. If this process was itself started as a worker, it serves `jobs` and never returns.
///
/// `abandon` must end whatever asked for the job, by exiting or by unwinding.
pub fn enable(jobs: &[&dyn JsonJob], abandon: fn(WorkerFailure) -> !) {
    if env::args_os().skip(1).eq([WORKER_ARGUMENT]) {
        worker::serve(jobs);
    }
    POOL.get_or_init(|| Pool::new(abandon));
}

/// Wraps a call into a parser that is known to panic on some input, and gives `None` if it does. None of our own code
/// belongs in `call`, as its panics would be hidden too.
pub fn catch_foreign_panic<T>(call: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(call)).ok()
}

impl<Input: DeserializeOwned, Output: Serialize + DeserializeOwned> Job<Input, Output> {
    pub fn run<Borrowed: Serialize + ?Sized>(&self, input: &Borrowed) -> Result<Finished<Output>, Stopped>
    where
        Input: Borrow<Borrowed>,
    {
        let input = serde_json::to_string(input).expect("a job's input is plain data");
        let answer = match POOL.get() {
            Some(pool) => pool.run(self.name, &input)?,
            None => {
                let ended = stack::on_large(|| self.answer(&input)).expect("a thread can be started");
                let output = ended.unwrap_or_else(|panic| panic::resume_unwind(panic));
                Answer::new(output, Duration::ZERO)?
            }
        };
        let output = serde_json::from_str(&answer.output).expect("the job wrote this type");
        Ok(Finished { output, cpu_time: answer.cpu_time })
    }
}

impl<Input: DeserializeOwned, Output: Serialize> JsonJob for Job<Input, Output> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn answer(&self, input: &str) -> String {
        let input = serde_json::from_str(input).expect("the caller wrote this type");
        serde_json::to_string(&(self.work)(input)).expect("a job's output is plain data")
    }
}

/// A job's output as JSON, with its cost.
#[derive(Clone, Serialize, serde::Deserialize)]
struct Answer {
    output: Arc<str>,
    cpu_time: Duration,
}

impl Answer {
    fn new(output: String, cpu_time: Duration) -> Result<Answer, Stopped> {
        let is_within_limits = output.len() <= limits::PARSER_OUTPUT_BYTES && cpu_time <= limits::PARSER_CPU_TIME;
        if is_within_limits { Ok(Answer { output: output.into(), cpu_time }) } else { Err(Stopped) }
    }
}

/// What a worker writes back, on one line, for each line that names a job and holds its input.
#[derive(Serialize, serde::Deserialize)]
enum Reply {
    Answered(Answer),
    Stopped,
    /// Holds the place in the source. The message is left out, as it can quote a secret.
    Panicked(String),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "our own")]
    fn a_panic_in_our_part_of_a_job_reaches_the_caller() {
        let _ = Job::<(), ()> { name: "test", work: |()| panic!("our own") }.run(&());
    }

    #[test]
    fn a_panic_in_a_foreign_parser_does_not() {
        let job = Job::<(), Option<u8>> { name: "test", work: |()| catch_foreign_panic(|| panic!("theirs")) };
        assert_eq!(job.run(&()).map(|finished| finished.output), Ok(None));
    }

    #[test]
    fn an_output_over_the_limit_stops_the_job() {
        let job = Job::<usize, String> { name: "test", work: |bytes| "x".repeat(bytes) };
        assert!(job.run(&100).is_ok() && job.run(&limits::PARSER_OUTPUT_BYTES).is_err());
    }
}
