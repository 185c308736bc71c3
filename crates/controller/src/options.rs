//! The command line. Shared flags keep the names and syntax that they have in other Cluster API providers.

use std::num::NonZeroUsize;
use std::time::Duration;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, Args, CommandFactory, FromArgMatches, Parser, ValueEnum};

use crate::client::Key;
use crate::runtime::leader::Timings;
use crate::runtime::watch::Scope;

#[derive(Parser)]
#[command(name = "nodeadm-controller", version, args_override_self = true)]
#[command(about = "A Cluster API bootstrap provider for EKS nodes on Amazon Linux 2023")]
#[command(after_help = "Connects through KUBECONFIG, or else with the pod's service account.")]
pub struct Options {
    /// Watch only this namespace
    #[arg(long, default_value = "", hide_default_value = true)]
    pub namespace: String,

    /// Reconcile only objects whose label cluster.x-k8s.io/watch-filter has this value. Others are still cached
    #[arg(long, default_value = "", hide_default_value = true, value_name = "VALUE")]
    pub watch_filter: String,

    /// How often everything is looked at again. Changes in Kubernetes are seen at once; this finds changes made in AWS
    #[arg(long, default_value = "10m", value_parser = duration, value_name = "DURATION")]
    pub sync_period: Duration,

    /// Reconciles at once, of all kinds together, and as many again that call AWS. One namespace gets at most three quarters
    #[arg(
        long = "max-concurrent-reconciles",
        visible_alias = "concurrency",
        default_value = "16",
        value_name = "COUNT"
    )]
    pub concurrency: NonZeroUsize,

    /// How long inputs must stand before they replace nodes, so that one commit is one replacement. A MachineDeployment waits at least 2s
    #[arg(long, default_value = "2s", value_parser = duration_or_zero, value_name = "DURATION")]
    pub rollout_delay: Duration,

    /// How long after its launch an instance may lack a Node before it counts as failed
    #[arg(long, default_value = "5m", value_parser = duration, value_name = "DURATION")]
    pub join_timeout: Duration,

    /// Ask EC2 for the console of an instance that has failed to join, and give the cause. It needs IAM permissions
    #[arg(long)]
    pub read_console: bool,

    /// Whether to serve bootstrap.cluster.x-k8s.io. auto: yes, unless its CRDs belong to CAPA
    #[arg(long, value_enum, default_value = "auto")]
    pub shared_group: SharedGroup,

    /// Mirror the node groups that do not set spec.secretsManager.mode
    #[arg(long)]
    pub mirror_by_default: bool,

    /// Starts the name of every AWS secret
    #[arg(long, default_value = nodeadm_api::stored::DEFAULT_PREFIX, value_parser = prefix, value_name = "PREFIX")]
    pub secrets_manager_prefix: String,

    /// How long a deletion waits for AWS before the AWS secret is reported as left behind
    #[arg(long, default_value = "10m", value_parser = duration, value_name = "DURATION")]
    pub secrets_manager_cleanup_timeout: Duration,

    /// How long an object that was restored from a backup waits for its Secret, before that is made anew
    #[arg(long, default_value = "5m", value_parser = duration, value_name = "DURATION")]
    pub restore_timeout: Duration,

    /// Where the Secrets of AWSClusterStaticIdentities are
    #[arg(long, default_value = "capa-system", value_name = "NAMESPACE")]
    pub capa_namespace: String,

    /// Serves /healthz and /readyz. 0 turns it off
    #[arg(long, default_value = ":9440", value_name = "HOST:PORT")]
    pub health_addr: String,

    /// Serves /metrics. Unlike in other providers it is plain HTTP, with no authentication and no profiler. 0 turns it off
    #[arg(long, alias = "metrics-bind-addr", default_value = ":8080", value_name = "HOST:PORT")]
    pub diagnostics_address: String,

    /// Log level. Unlike in other providers there are only two: 4 and above add debug messages
    #[arg(long, short, default_value = "2", value_name = "LEVEL")]
    pub v: u8,

    /// The format of the log on stderr
    #[arg(long, alias = "log-format", value_enum, default_value = "text", value_name = "FORMAT")]
    pub logging_format: LogFormat,

    #[command(flatten, next_help_heading = "Leader election")]
    pub election: Election,

    #[command(flatten, next_help_heading = "Admission webhook")]
    pub webhook: Webhook,

    #[command(flatten, next_help_heading = "Accepted because other providers take them, with no effect here")]
    _ignored: Ignored,
}

#[derive(Args)]
pub struct Election {
    /// Write only while holding a Lease, so that several replicas can run
    #[arg(long)]
    pub leader_elect: bool,

    /// The Lease's name
    #[arg(long, default_value = "nodeadm-controller", value_name = "NAME")]
    pub leader_election_id: String,

    /// The Lease's namespace [default: that of the pod or the kubeconfig]
    #[arg(long, env = "POD_NAMESPACE", value_name = "NAMESPACE")]
    pub leader_election_namespace: Option<String>,

    /// How long others wait for a leader that has stopped renewing
    #[arg(long, default_value = "15s", value_parser = duration, value_name = "DURATION")]
    pub leader_elect_lease_duration: Duration,

    /// How long the leader goes without a renewal before it exits
    #[arg(long, default_value = "10s", value_parser = duration, value_name = "DURATION")]
    pub leader_elect_renew_deadline: Duration,

    /// How often the Lease is renewed or tried for
    #[arg(long, default_value = "2s", value_parser = duration, value_name = "DURATION")]
    pub leader_elect_retry_period: Duration,
}

#[derive(Args)]
pub struct Webhook {
    /// The webhook is served from when this folder holds tls.crt and tls.key. They are read again when they change
    #[arg(long, default_value = "/tmp/k8s-webhook-server/serving-certs", value_name = "FOLDER")]
    pub webhook_cert_dir: String,

    /// Serves /validate. 0 or -1 turns it off
    #[arg(long, default_value = "9443", allow_negative_numbers = true, value_name = "PORT")]
    #[arg(value_parser = clap::value_parser!(i32).range(-1..=65535))]
    webhook_port: i32,

    /// The address to listen on [default: all]
    #[arg(long, default_value = "", hide_default_value = true, value_name = "HOST")]
    webhook_host: String,
}

/// cluster-api-operator may pass any of these.
#[derive(Args)]
struct Ignored {
    /// Metrics are always plain HTTP
    #[arg(long)]
    insecure_diagnostics: bool,
    /// There are no feature gates; MachinePools are served whenever their CRD is
    #[arg(long, value_name = "GATES")]
    feature_gates: Option<String>,
    /// There is no profiler
    #[arg(long, value_name = "HOST:PORT")]
    profiler_address: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum SharedGroup {
    Auto,
    Off,
}

impl Options {
    /// Exits with status 2 on misuse.
    pub fn from_command_line() -> Options {
        let mut command = Options::command().mut_args(with_optional_value);
        let options = Options::from_arg_matches(&command.get_matches_mut()).unwrap_or_else(|error| error.exit());
        let election = &options.election;
        if election.leader_elect_retry_period >= election.leader_elect_renew_deadline
            || election.leader_elect_renew_deadline >= election.leader_elect_lease_duration
        {
            let order = "the retry period must be shorter than the renew deadline, and that than the lease duration";
            command.error(ErrorKind::ArgumentConflict, order).exit();
        }
        options
    }

    pub fn scope(&self) -> Scope {
        Scope { namespace: Some(self.namespace.clone()).filter(|namespace| !namespace.is_empty()), name: None }
    }
}

impl Election {
    pub fn lease(&self, default_namespace: &str) -> Key {
        Key::new(self.leader_election_namespace.as_deref().unwrap_or(default_namespace), &self.leader_election_id)
    }

    pub fn timings(&self) -> Timings {
        Timings {
            lease_duration: self.leader_elect_lease_duration,
            renew_deadline: self.leader_elect_renew_deadline,
            retry_period: self.leader_elect_retry_period,
        }
    }
}

impl Webhook {
    /// As `HOST:PORT`. `None` if it is turned off.
    pub fn address(&self) -> Option<String> {
        (self.webhook_port > 0).then(|| format!("{}:{}", self.webhook_host, self.webhook_port))
    }
}

/// A switch takes `=true` or `=false`, as Go's do.
fn with_optional_value(flag: Arg) -> Arg {
    if !matches!(flag.get_action(), ArgAction::SetTrue) {
        return flag;
    }
    let optional = flag.action(ArgAction::Set).num_args(0..=1).require_equals(true).value_name("BOOL");
    optional.default_value("false").default_missing_value("true").hide_possible_values(true).hide_default_value(true)
}

fn duration(text: &str) -> Result<Duration, String> {
    duration_or_zero(text).ok().filter(|parsed| !parsed.is_zero()).ok_or_else(|| NOT_A_DURATION.to_owned())
}

const NOT_A_DURATION: &str = "give a time such as 30s or 10m";

/// As Go writes one: 90s, 1h30m, 10m0s.
fn duration_or_zero(text: &str) -> Result<Duration, String> {
    let parsed = text.parse::<kube::core::Duration>().ok().filter(|parsed| !parsed.is_negative()).map(Duration::from);
    let year = Duration::from_secs(366 * 24 * 3600);
    parsed.filter(|parsed| *parsed <= year).ok_or_else(|| NOT_A_DURATION.to_owned())
}

fn prefix(text: &str) -> Result<String, String> {
    let prefix = text.trim_end_matches('/');
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || "/_+=.@-".contains(character);
    if (1..=100).contains(&prefix.len()) && prefix.chars().all(is_allowed) {
        Ok(prefix.to_owned())
    } else {
        Err("give 1 to 100 letters, digits or /_+=.@-".to_owned())
    }
}
