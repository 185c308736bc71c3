//! The parent's side: it starts workers, reuses them, ends the idle ones, and remembers recent results.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::Once;
use std::time::Duration;
use std::{env, thread};

use lru::LruCache;
use parking_lot::Mutex;
use rustix::process::Signal;

use super::{Answer, Reply, Stopped, WORKER_ARGUMENT, WorkerFailure};
use crate::encoding::digest_fields;

/// A worker that has had no job for this long is ended, at the latest after twice as long.
const IDLE_TIME: Duration = Duration::from_secs(3);
const CACHE_BYTES: usize = 2 << 20;
/// What an entry of the cache is counted as, beside the job's output.
const ENTRY_BYTES: usize = 256;

pub struct Pool {
    /// Each with whether it has had a job since the last sweep. A caller never waits for another caller's worker.
    idle: Mutex<Vec<(Worker, bool)>>,
    idle_sweeper: Once,
    cache: Mutex<Cache>,
    abandon: fn(WorkerFailure) -> !,
}

impl Pool {
    pub fn new(abandon: fn(WorkerFailure) -> !) -> Pool {
        let cache = Mutex::new(Cache { results: LruCache::unbounded(), bytes: 0 });
        Pool { idle: Mutex::default(), idle_sweeper: Once::new(), cache, abandon }
    }

    pub fn run(&'static self, job: &str, input: &str) -> Result<Answer, Stopped> {
        let key = digest_fields([job, input]);
        if let Some(result) = self.cache.lock().results.get(&key) {
            return result.clone();
        }
        let result = self.ask_a_worker(&format!("{job} {input}\n")).unwrap_or_else(|failure| (self.abandon)(failure));
        self.cache.lock().insert(key, result.clone());
        result
    }

    fn ask_a_worker(&'static self, request: &str) -> Result<Result<Answer, Stopped>, WorkerFailure> {
        loop {
            let reused = self.idle.lock().pop();
            let is_new = reused.is_none();
            let mut worker = reused.map_or_else(Worker::start, |(worker, _)| Ok(worker))?;
            match worker.ask(request) {
                Ok(Reply::Answered(answer)) => {
                    self.keep(worker);
                    return Ok(Ok(answer));
                }
                Ok(Reply::Stopped) => return Ok(Err(Stopped)),
                Ok(Reply::Panicked(location)) => return Err(WorkerFailure::Panicked(location)),
                Err(_) => {}
            }
            let status = worker.end()?;
            match status.signal().and_then(Signal::from_named_raw) {
                Some(Signal::XCPU) => return Ok(Err(Stopped)),
                // It may have been killed while it was idle, or an earlier job may have used up its memory.
                _ if !is_new => {}
                // It ran out of memory or of stack.
                Some(Signal::ABORT | Signal::SEGV | Signal::BUS) => return Ok(Err(Stopped)),
                _ => return Err(WorkerFailure::Ended(status)),
            }
        }
    }

    fn keep(&'static self, worker: Worker) {
        self.idle.lock().push((worker, true));
        self.idle_sweeper.call_once_force(|_| {
            thread::spawn(|| {
                loop {
                    thread::sleep(IDLE_TIME);
                    self.idle.lock().retain_mut(|(_, was_used)| std::mem::take(was_used));
                }
            });
        });
    }
}

struct Worker {
    process: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
}

impl Worker {
    fn start() -> io::Result<Worker> {
        let mut command = Command::new(env::current_exe()?);
        command.arg(WORKER_ARGUMENT).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = command.spawn()?;
        let (requests, replies) = process.stdin.take().zip(process.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Worker { process, requests, replies: BufReader::new(replies) })
    }

    fn ask(&mut self, request: &str) -> io::Result<Reply> {
        self.requests.write_all(request.as_bytes())?;
        let mut line = String::new();
        self.replies.read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    }

    /// A process that is already exiting keeps its own status.
    fn end(&mut self) -> io::Result<std::process::ExitStatus> {
        let _ = self.process.kill();
        self.process.wait()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.end();
    }
}

/// Recent results, by the digest of the job and its input.
struct Cache {
    results: LruCache<String, Result<Answer, Stopped>>,
    bytes: usize,
}

impl Cache {
    fn insert(&mut self, key: String, result: Result<Answer, Stopped>) {
        let weight = |result: &Result<Answer, Stopped>| ENTRY_BYTES + result.as_ref().map_or(0, |it| it.output.len());
        self.bytes += weight(&result);
        self.bytes -= self.results.put(key, result).as_ref().map_or(0, weight);
        while self.bytes > CACHE_BYTES
            && let Some((_, oldest)) = self.results.pop_lru()
        {
            self.bytes -= weight(&oldest);
        }
    }
}
