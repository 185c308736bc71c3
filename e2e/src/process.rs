//! Child processes that end with their owner.

use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::Mutex;

use crate::wait;

static RUNNING: Mutex<Vec<u32>> = Mutex::new(Vec::new());

/// The IDs of the processes that were started and not yet killed.
pub fn running() -> Vec<u32> {
    RUNNING.lock().unwrap().clone()
}

pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    /// Its output is added to `log`.
    pub fn start(command: &mut Command, log: &Path) -> Process {
        let file = File::options().create(true).append(true).open(log).unwrap();
        let child = command.stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file).spawn();
        let child = child.unwrap_or_else(|error| panic!("{command:?}: {error}"));
        RUNNING.lock().unwrap().push(child.id());
        Process { child, log: log.to_owned() }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    /// Fails at once if the process ends first.
    pub fn wait_until(&mut self, what: &str, mut probe: impl FnMut() -> bool) {
        wait::until(what, || {
            assert_eq!(self.exit_status(), None, "it ended before {what}");
            probe()
        });
    }

    pub fn signal(&self, name: &str) {
        succeed(Command::new("sh").args(["-c", &format!("kill -s {name} {}", self.id())]), b"");
    }

    pub fn await_exit(&mut self) -> ExitStatus {
        wait::until_some("the process to end", || self.exit_status())
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        RUNNING.lock().unwrap().retain(|id| *id != self.id());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let tail: Vec<&str> = log.lines().rev().take(25).collect();
            eprintln!("--- the end of {}", self.log.display());
            tail.iter().rev().for_each(|line| eprintln!("{line:.400}"));
        }
    }
}

/// Below the range that outgoing connections take theirs from, and never handed out twice.
pub fn free_port() -> u16 {
    static TAKEN: Mutex<Vec<u16>> = Mutex::new(Vec::new());
    let mut taken = TAKEN.lock().unwrap();
    let is_free = |port: &u16| !taken.contains(port) && TcpListener::bind(("127.0.0.1", *port)).is_ok();
    let port = std::iter::repeat_with(|| fastrand::u16(12_000..32_000)).find(is_free).unwrap();
    taken.push(port);
    port
}

/// Runs to the end with this on stdin.
pub fn output(command: &mut Command, input: &[u8]) -> Output {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    })
}

/// Its stdout, provided that it succeeds.
#[track_caller]
pub fn succeed(command: &mut Command, input: &[u8]) -> String {
    let output = output(command, input);
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{command:?} failed:\n{stdout}{stderr}");
    stdout.into_owned()
}
