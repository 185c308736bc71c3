//! The worker's side: it puts limits on itself, and answers one job at a time.

use std::io::{self, Write};
use std::sync::{Mutex, mpsc};
use std::time::Duration;
use std::{panic, process, thread};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::time::{ClockId, clock_gettime};

use super::{Answer, JsonJob, Reply, Stopped};
use crate::{limits, stack};

static LAST_PANIC_LOCATION: Mutex<String> = Mutex::new(String::new());

pub fn serve(jobs: &[&dyn JsonJob]) -> ! {
    panic::set_hook(Box::new(|panic| {
        if let (Ok(mut last), Some(location)) = (LAST_PANIC_LOCATION.lock(), panic.location()) {
            *last = location.to_string();
        }
    }));
    let (sender, requests) = mpsc::channel::<String>();
    // The input closes when the parent ends, however it ends. This thread sees that even in the middle of a job.
    thread::spawn(move || {
        let _ = io::stdin().lines().map_while(Result::ok).try_for_each(|request| sender.send(request));
        process::exit(0)
    });
    let _ = stack::on_large(move || -> io::Result<()> {
        // Reaching a limit is no crash that anyone should get a dump of.
        set_limit(Resource::Core, 0)?;
        #[cfg(target_os = "linux")]
        {
            rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
            // macOS does not enforce this limit, and may refuse to set it.
            set_limit(Resource::Data, limits::PARSER_MEMORY_BYTES)?;
        }
        for request in requests {
            let line = serde_json::to_string(&reply_to(&request, jobs)?)? + "\n";
            io::stdout().write_all(line.as_bytes())?;
        }
        Ok(())
    });
    process::exit(1)
}

fn reply_to(request: &str, jobs: &[&dyn JsonJob]) -> io::Result<Reply> {
    let (name, input) = request.split_once(' ').ok_or(io::ErrorKind::InvalidInput)?;
    let job = jobs.iter().find(|job| job.name() == name).ok_or(io::ErrorKind::Unsupported)?;
    let start = cpu_time();
    // The kernel counts whole seconds since the process started, so `Answer::new` applies the exact limit.
    set_limit(Resource::Cpu, (start + limits::PARSER_CPU_TIME).as_secs() + 1)?;
    Ok(match panic::catch_unwind(panic::AssertUnwindSafe(|| job.answer(input))) {
        Ok(output) => Answer::new(output, cpu_time() - start).map_or_else(|Stopped| Reply::Stopped, Reply::Answered),
        Err(_) => Reply::Panicked(LAST_PANIC_LOCATION.lock().map(|last| last.clone()).unwrap_or_default()),
    })
}

fn cpu_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}

/// Sets the soft limit, as far as the hard limit that this process inherited allows.
fn set_limit(resource: Resource, wanted: u64) -> io::Result<()> {
    let maximum = getrlimit(resource).maximum;
    Ok(setrlimit(resource, Rlimit { current: Some(wanted.min(maximum.unwrap_or(u64::MAX))), maximum })?)
}
