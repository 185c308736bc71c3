//! What a process has used, from Linux's `/proc`.

use std::fs;

/// The CPU includes that of its children.
pub fn print(process: u32) {
    let (peak, code) = (mebibytes(process, "VmHWM"), mebibytes(process, "RssFile"));
    let cpu =
        cpu_seconds(process) + seconds_at(process, 15) + children(process).into_iter().map(cpu_seconds).sum::<f64>();
    println!("    CPU {cpu:.2} s; peak memory {peak:.1} MiB, of which code {code:.1}");
}

/// What its children hold now, without the code that they share with it.
pub fn children_mebibytes(process: u32) -> f64 {
    children(process).into_iter().filter_map(|child| status_number(child, "RssAnon")).sum::<f64>() / 1024.0
}

fn children(process: u32) -> Vec<u32> {
    let all = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    all.filter(|other| status_number(*other, "PPid") == Some(process.into())).collect()
}

/// `None` if the process has ended.
fn status_number(process: u32, field: &str) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.lines().find(|line| line.starts_with(field))?.split_whitespace().nth(1)?.parse().ok()
}

/// A line of its status, such as `VmHWM` for the peak.
pub fn mebibytes(process: u32, field: &str) -> f64 {
    status_number(process, field).unwrap() / 1024.0
}

/// User and system time, which the kernel counts in hundredths.
pub fn cpu_seconds(process: u32) -> f64 {
    seconds_at(process, 13)
}

/// The same for those of our own children that have ended.
pub fn children_cpu_seconds() -> f64 {
    seconds_at(std::process::id(), 15)
}

/// Zero for a process that has just ended.
fn seconds_at(process: u32, field: usize) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
    stat.split(' ').skip(field).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / 100.0
}
