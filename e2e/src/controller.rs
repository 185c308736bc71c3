//! The built controller, run under the shipped ServiceAccount.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use crate::process::{Process, free_port};
use crate::site::Site;
use crate::{http, tools, wait};

pub struct Controller {
    pub process: Process,
    pub health_port: u16,
    metrics_port: u16,
    rollout_delay: Duration,
}

const DEFAULT_ROLLOUT_DELAY: Duration = Duration::from_secs(2);
/// Together these outlast the time for which a template's reconcile is put off, which no metric shows.
const QUIET_LOOKS: u32 = 3;
const BETWEEN_LOOKS: Duration = Duration::from_millis(300);

/// `NODEADM_CONTROLLER` names another build to test, such as an installed one.
pub fn program() -> PathBuf {
    std::env::var_os("NODEADM_CONTROLLER").map_or_else(|| tools::built("nodeadm-controller"), PathBuf::from)
}

/// For its ServiceAccount, through `port`.
pub fn kubeconfig(site: &Site, port: u16) -> PathBuf {
    site.server.write_kubeconfig(port, &site.server.service_account_token("nodeadm-system", "nodeadm-controller"))
}

/// The audit log's lines for the finished requests of every controller on the site, without watches and the Lease's.
pub fn requests(site: &Site) -> Vec<String> {
    let log = fs::read_to_string(site.server.file("audit.log")).unwrap_or_default();
    let is_routine = |line: &str| line.contains(r#""verb":"watch""#) || line.contains(r#""resource":"leases""#);
    log.lines().filter(|line| !is_routine(line)).map(str::to_owned).collect()
}

impl Controller {
    /// Returns once it is ready.
    pub fn start(site: &Site, flags: &[&str]) -> Controller {
        Controller::spawn(site, site.server.port, flags).ready()
    }

    /// Reaches the API server through `port`.
    pub fn spawn(site: &Site, port: u16, flags: &[&str]) -> Controller {
        Controller::spawn_with(site, &kubeconfig(site, port), flags)
    }

    pub fn spawn_with(site: &Site, kubeconfig: &Path, flags: &[&str]) -> Controller {
        Controller::spawn_with_environment(site, kubeconfig, flags, &[])
    }

    pub fn spawn_with_environment(
        site: &Site,
        kubeconfig: &Path,
        flags: &[&str],
        environment: &[(&str, &str)],
    ) -> Controller {
        let (health_port, metrics_port) = (free_port(), free_port());
        let mut command = Command::new(program());
        command.env_clear().envs(site.aws.environment()).env("KUBECONFIG", kubeconfig);
        command.envs(environment.iter().copied());
        command.arg(format!("--health-addr=127.0.0.1:{health_port}"));
        command.arg(format!("--diagnostics-address=127.0.0.1:{metrics_port}"));
        let process = Process::start(command.args(flags), &site.server.file(&format!("controller-{health_port}.log")));
        let seconds =
            flags.iter().find_map(|flag| flag.strip_prefix("--rollout-delay=")?.strip_suffix('s')?.parse().ok());
        let rollout_delay = seconds.map_or(DEFAULT_ROLLOUT_DELAY, Duration::from_secs).max(DEFAULT_ROLLOUT_DELAY);
        Controller { process, health_port, metrics_port, rollout_delay }
    }

    pub fn ready(mut self) -> Controller {
        let port = self.health_port;
        self.process.wait_until("the controller is ready", || matches!(http::get(port, "/readyz"), Some((200, _))));
        self
    }

    pub fn metrics(&self) -> String {
        http::get(self.metrics_port, "/metrics").map(|(_, text)| text).unwrap_or_default()
    }

    /// The sum of the samples whose name and labels start so.
    pub fn metric(&self, start: &str) -> f64 {
        sum(&self.metrics(), start)
    }

    /// Waits for [`Controller::metric`], which changes a moment after the status that it counts.
    #[track_caller]
    pub fn await_metric(&self, start: &str, wanted: f64) {
        wait::until_ok(&format!("{start} to be {wanted}"), || {
            let seen = self.metric(start);
            if seen == wanted { Ok(()) } else { Err(seen) }
        });
    }

    /// How many reconciles have ended. `None` while one is queued or running, or if the controller does not answer.
    pub fn reconciles_if_idle(&self) -> Option<f64> {
        let (_, metrics) = http::get(self.metrics_port, "/metrics")?;
        let pending = sum(&metrics, "nodeadm_queue_depth") + sum(&metrics, "nodeadm_reconciles_running");
        (pending == 0.0).then(|| sum(&metrics, "nodeadm_reconciles_total"))
    }

    /// Waits until it has nothing left to do, for a test that nothing happens. It does not wait for a retry.
    #[track_caller]
    pub fn settle(&self) {
        let (mut last, mut quiet_looks) = (self.reconciles_if_idle(), 0);
        wait::until("the controller to be idle", || {
            sleep(BETWEEN_LOOKS);
            let seen = self.reconciles_if_idle();
            quiet_looks = if seen.is_some() && seen == last { quiet_looks + 1 } else { 0 };
            last = seen;
            quiet_looks == QUIET_LOOKS
        });
    }

    /// Waits for longer than a change must stand before it replaces nodes, for a test that it does not.
    #[track_caller]
    pub fn outwait_settling(&self) {
        self.settle();
        sleep(self.rollout_delay);
        self.settle();
    }
}

fn sum(metrics: &str, start: &str) -> f64 {
    let samples = metrics.lines().filter(|line| line.starts_with(start));
    samples.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}
