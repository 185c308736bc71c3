//! `doctor`: why a node did not join.

mod chain;
mod console;
mod ec2;
mod findings;
mod instance;
mod node_settings;
mod target;
mod topology;
mod workload;

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use clap::builder::styling::{AnsiColor, Style};

use self::target::Subject;
use self::workload::LazyWorkload;
use super::{Error, ExitStatus, connect};
use crate::output;
use nodeadm_lifecycle::console::Boot;
use nodeadm_manifests::flags::Connection;
use nodeadm_manifests::inventory::Inventory;
use nodeadm_manifests::{input, live};

/// Only this many of a node group's Machines are shown, since they usually fail alike.
const MACHINES_SHOWN: usize = 3;

#[derive(Args)]
pub struct Options {
    /// A Cluster, Machine, MachineDeployment or MachinePool (as NAME or KIND/NAME), a node's name, or a provider or instance ID
    #[arg(required_unless_present_any = ["console_log", "all_namespaces"])]
    target: Option<String>,
    /// Look for TARGET in every namespace. With no TARGET, examine every node group, and show those with a problem
    #[arg(long, short = 'A')]
    all_namespaces: bool,
    /// Ask EC2, through your own AWS CLI, for the instance, its userdata and its console log
    #[arg(long)]
    aws: bool,
    /// Explain this console log, which may be base64 or what `aws ec2 get-console-output` prints. With no TARGET, no cluster is needed
    #[arg(long, value_name = "FILE")]
    console_log: Option<PathBuf>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Ok,
    /// Worth knowing, but it keeps no node from joining.
    Note,
    /// It could not be looked at.
    Unknown,
    Broken,
}

#[derive(Debug, thiserror::Error)]
pub enum DoctorError {
    #[error(transparent)]
    Cluster(#[from] live::Error),
    #[error(transparent)]
    Ec2(#[from] ec2::Error),
    #[error("{0:?} is not a provider ID; give aws:///<zone>/i-<digits>, or the instance's ID")]
    MalformedProviderId(String),
    #[error("the target has no name")]
    NoName,
    #[error("{0:?} is not cluster, machine, machinedeployment, machinepool or node")]
    UnknownKind(String),
    #[error(
        "no Machine, node group or node matches {name} in {scope}, nor a Cluster with a node group of this provider"
    )]
    NotFound { name: String, scope: String },
    #[error("this is not a node group")]
    NotNodeGroup,
}

/// What a link is about, in the order of the chain.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd)]
enum Stage {
    Cluster,
    Topology,
    Config,
    Secret,
    Payload,
    Mirror,
    Userdata,
    Instance,
    Console,
    Node,
}

impl Stage {
    fn name(self) -> &'static str {
        match self {
            Stage::Cluster => "cluster",
            Stage::Topology => "topology",
            Stage::Config => "config",
            Stage::Secret => "secret",
            Stage::Payload => "payload",
            Stage::Mirror => "mirror",
            Stage::Userdata => "userdata",
            Stage::Instance => "instance",
            Stage::Console => "console",
            Stage::Node => "node",
        }
    }
}

/// One link of the chain from a cluster to a Node.
struct Link {
    stage: Stage,
    state: State,
    message: String,
    fix: String,
}

impl Link {
    fn ok(stage: Stage, message: impl Into<String>) -> Link {
        Link { stage, state: State::Ok, message: message.into(), fix: String::new() }
    }

    fn note(stage: Stage, message: impl Into<String>) -> Link {
        Link { state: State::Note, ..Link::ok(stage, message) }
    }

    /// `fix` says how to find out.
    fn unknown(stage: Stage, message: impl Into<String>, fix: impl Into<String>) -> Link {
        Link { state: State::Unknown, ..Link::broken(stage, message, fix) }
    }

    fn forbidden(stage: Stage, error: &live::Error) -> Link {
        Link::unknown(stage, error.to_string(), "run this as a user who may read that object")
    }

    fn broken(stage: Stage, message: impl Into<String>, fix: impl Into<String>) -> Link {
        Link { stage, state: State::Broken, message: message.into(), fix: fix.into() }
    }
}

/// The result of a whole chain.
enum Conclusion<'a> {
    Broken(&'a Link),
    /// Holds the last link that could not be looked at, if there is one.
    CannotTell(Option<&'a Link>),
    Joined,
}

impl Conclusion<'_> {
    fn of(links: &[Link]) -> Conclusion<'_> {
        let node_is = |state| links.iter().any(|link| link.stage == Stage::Node && link.state == state);
        let has_node = node_is(State::Ok) && !node_is(State::Unknown);
        match links.iter().find(|link| link.state == State::Broken) {
            Some(link) => Conclusion::Broken(link),
            None if has_node => Conclusion::Joined,
            None => Conclusion::CannotTell(links.iter().rfind(|link| link.state == State::Unknown)),
        }
    }
}

pub fn run(options: &Options) -> Result<ExitStatus, Error> {
    let boot = options.console_log.as_deref().map(input::read).transpose()?.map(|file| console::read(&file));
    let target = options.target.as_deref().map(target::Target::parse).transpose()?;
    if let (None, Some(boot)) = (&target, &boot) {
        let links = console::explain_alone(boot);
        print("Console log", &links)?;
        return Ok(ExitStatus::found_if(!matches!(Conclusion::of(&links), Conclusion::Joined)));
    }
    let inventory = Inventory::new(Vec::new(), &options.connection, Some(connect(&options.connection)?));
    let found = match &target {
        Some(target) if options.all_namespaces => target.find_anywhere(&inventory),
        Some(target) => target.find(&inventory),
        None => Subject::all(&inventory),
    };
    let (subjects, not_found) = match found {
        Err(error @ DoctorError::NotFound { .. }) => (Vec::new(), Some(error)),
        found => (found?, None),
    };
    let failures = topology::failures(target.as_ref(), options.all_namespaces, &subjects, &inventory)?;
    if let Some(error) = not_found.filter(|_| failures.is_empty()) {
        return Err(error.into());
    }
    for (title, link) in &failures {
        print(title, std::slice::from_ref(link))?;
    }
    let mut clusters: BTreeMap<_, BTreeMap<_, Vec<Subject>>> = BTreeMap::new();
    for subject in subjects {
        clusters.entry(subject.cluster()).or_default().entry(subject.node_group()).or_default().push(subject);
    }
    let (mut examined, mut troubled) = (0, 0);
    for groups in clusters.into_values() {
        let workload = LazyWorkload::default();
        for subjects in groups.into_values() {
            examined += 1;
            troubled += usize::from(examine(subjects, &inventory, &workload, options, boot.as_ref())?);
        }
    }
    if target.is_none() {
        let failed = Some(failures.len()).filter(|count| *count > 0);
        let failed = failed.map(|count| format!(" Clusters whose topology fails: {count}.")).unwrap_or_default();
        writeln!(output::stdout(), "Node groups examined: {examined}. With a problem: {troubled}.{failed}")?;
    }
    Ok(ExitStatus::found_if(troubled > 0 || !failures.is_empty()))
}

/// Prints the chains of one node group. Returns whether one is broken, or does not end in a Node that it should have.
fn examine(
    mut subjects: Vec<Subject>,
    inventory: &Inventory,
    workload: &LazyWorkload,
    options: &Options,
    boot: Option<&Boot>,
) -> Result<bool, Error> {
    if subjects.len() > MACHINES_SHOWN {
        // A pool does not say which of its instances have a Node, so each is followed to its end.
        subjects.sort_by_cached_key(|subject| subject.is_pool() && chain::has_joined(subject, inventory, workload));
    }
    let mut is_found = false;
    for subject in subjects.iter().take(MACHINES_SHOWN) {
        let links = chain::walk(subject, inventory, workload, options.aws, boot)?;
        let has_problem = match Conclusion::of(&links) {
            Conclusion::Broken(_) => true,
            // A group that is scaled to zero should have no Node.
            Conclusion::CannotTell(_) => !subject.is_empty_deployment(),
            Conclusion::Joined => false,
        };
        if has_problem || options.target.is_some() {
            print(&subject.title(), &links)?;
        }
        is_found |= has_problem;
    }
    if subjects.len() > MACHINES_SHOWN && (is_found || options.target.is_some()) {
        let more = subjects.len() - MACHINES_SHOWN;
        writeln!(output::stdout(), "{more} more are not shown; those without a Node come first.")?;
    }
    Ok(is_found)
}

fn print(title: &str, links: &[Link]) -> Result<(), Error> {
    let mut out = output::stdout();
    writeln!(out, "{title}")?;
    for link in links {
        let (word, colour) = match link.state {
            State::Ok => ("ok", AnsiColor::Green),
            State::Note => ("note", AnsiColor::Yellow),
            State::Unknown => ("?", AnsiColor::Yellow),
            State::Broken => ("BROKEN", AnsiColor::Red),
        };
        let (plain, mut lines) = (Style::new(), link.message.lines());
        let first = format!("{:<10}{}", link.stage.name(), lines.next().unwrap_or_default());
        out.styled(&[(plain, "  "), (colour.on_default(), &format!("{word:<7}")), (plain, &first)])?;
        lines.try_for_each(|line| writeln!(out, "{:19}{line}", ""))?;
    }
    let last_line = match Conclusion::of(links) {
        Conclusion::Broken(link) => format!("First broken link: {}. Fix: {}", link.stage.name(), link.fix),
        Conclusion::CannotTell(Some(link)) => format!("Cannot tell whether a Node joins. To find out: {}", link.fix),
        Conclusion::CannotTell(None) => "Cannot tell whether a Node joins.".to_owned(),
        Conclusion::Joined => "No broken link was found.".to_owned(),
    };
    writeln!(out, "{last_line}")?;
    Ok(writeln!(out)?)
}
