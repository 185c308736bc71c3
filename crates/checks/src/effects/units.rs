//! Starts, stops and enables units, and works out when their commands run.

use std::rc::Rc;

use nodeadm_node::limits;

use super::paths::{normalised, split};
use super::reader::Reader;
use super::systemd::{self, CONTAINERD, KUBELET, NODEADM_RUN, Setting, Step, Verb, full_name, listed};
use super::{Action, Agent, Command, Phase, Source};

const DAEMONS: [&str; 3] = [NODEADM_RUN, CONTAINERD, KUBELET];
const EXEC_KEYS: [&str; 3] = ["ExecStartPre", "ExecStart", "ExecStartPost"];

/// When the commands run that a drop-in gives to the AMI's own units.
const HOOKS: [(&str, &str, Phase); 6] = [
    (NODEADM_RUN, "ExecStartPre", Phase::PreCommands),
    (CONTAINERD, "ExecStartPre", Phase::Daemons),
    (CONTAINERD, "ExecStartPost", Phase::Daemons),
    (KUBELET, "ExecStartPre", Phase::Daemons),
    (KUBELET, "ExecStartPost", Phase::PostCommands),
    (NODEADM_RUN, "ExecStartPost", Phase::PostCommands),
];

pub(super) struct KnownUnit {
    follows: Option<Step>,
    /// When it runs if nothing waits for it, and when it does if it is only enabled.
    phase_if_started: Phase,
    phase_if_enabled: Phase,
    /// Whether `systemctl start` waits until its commands have ended.
    is_oneshot: bool,
    /// What will run it, with the phase.
    pending: Option<Source>,
    has_run: bool,
}

impl KnownUnit {
    fn new(name: &str, settings: &[Setting]) -> KnownUnit {
        let names_daemon = |keys: &[&str]| listed(settings, keys).any(|unit| DAEMONS.contains(&unit));
        let phase_if_started = if names_daemon(&["Before"]) { Phase::Daemons } else { Phase::PostCommands };
        KnownUnit {
            follows: systemd::step_followed(settings),
            phase_if_started,
            phase_if_enabled: if names_daemon(&["WantedBy", "RequiredBy"]) {
                phase_if_started
            } else {
                Phase::NextBoot
            },
            is_oneshot: !name.ends_with(".service") || listed(settings, &["Type"]).last() == Some("oneshot"),
            pending: None,
            has_run: DAEMONS.contains(&name),
        }
    }

    fn plan(&mut self, phase: Phase, caller: &Source) {
        let phase = phase.max(caller.phase);
        if self.pending.as_ref().is_none_or(|pending| phase < pending.phase) {
            let mut source = Source { phase, ..caller.clone() };
            source.place.is_background = phase > Phase::Daemons;
            self.pending = Some(source);
        }
    }
}

impl Reader {
    pub(super) fn systemctl(&mut self, command: &Command, source: &Rc<Source>) {
        let mut words = command.operands_beside(&["-p", "--property", "-t", "--type", "-s", "--signal"]);
        if command.name() == "service" {
            words.reverse();
        }
        let Some((verb, units)) = words.split_first().filter(|_| !command.has("--user")) else { return };
        let (is_now, waits) = (command.has("--now"), !command.has("--no-block"));
        for unit in units.iter().map(|unit| full_name(unit)) {
            let control = |verb: Verb| Action::Control { verb, unit: unit.clone() };
            if *verb == "stop" || (is_now && matches!(*verb, "disable" | "mask")) {
                self.add(control(Verb::Stop), source);
            }
            match *verb {
                "enable" | "reenable" => self.enable(&unit, source),
                "disable" => self.add(control(Verb::Disable), source),
                "mask" => self.add(control(Verb::Mask), source),
                "unmask" => self.add(control(Verb::Unmask), source),
                _ => {}
            }
            if matches!(*verb, "start" | "restart" | "reload-or-restart") || (is_now && *verb == "enable") {
                self.start(unit, waits, source);
            }
        }
    }

    /// Adds what a link in systemd's folders means.
    pub(super) fn link_unit(&mut self, target: &str, path: &str, source: &Rc<Source>) {
        let (folder, name) = split(path);
        if folder.contains("/systemd/") && (folder.ends_with(".wants") || folder.ends_with(".requires")) {
            self.enable(name, source);
        } else if target == "/dev/null" && systemd::unit_of(path).is_some_and(|(_, is_drop_in)| !is_drop_in) {
            self.add(Action::Control { verb: Verb::Mask, unit: name.to_owned() }, source);
        }
    }

    /// The unit's settings are read when it is first named.
    fn unit(&mut self, name: &str) -> &mut KnownUnit {
        let read = || KnownUnit::new(name, &systemd::settings_of(&self.files, name));
        self.units.entry(name.to_owned()).or_insert_with(read)
    }

    fn enable(&mut self, name: &str, source: &Rc<Source>) {
        self.add(Action::Control { verb: Verb::Enable, unit: name.to_owned() }, source);
        let unit = self.unit(name);
        unit.plan(unit.phase_if_enabled, source);
    }

    fn start(&mut self, name: String, waits: bool, source: &Rc<Source>) {
        let unit = self.unit(&name);
        let follows = unit.follows;
        let runs_now = waits && unit.is_oneshot && follows.is_none();
        unit.plan(unit.phase_if_started, source);
        self.add(Action::Start { unit: name.clone(), waits, follows }, source);
        if runs_now {
            self.run_unit(&name, source);
        }
    }

    /// Runs the units whose time has come, and the commands of the drop-ins for the AMI's own.
    pub(super) fn run_services(&mut self, phase: Phase) {
        if phase == Phase::Daemons {
            let settings = Vec::from_iter(DAEMONS.iter().flat_map(|daemon| systemd::settings_of(&self.files, daemon)));
            let wants = settings.iter().filter(|setting| matches!(&*setting.key, "Wants" | "Requires"));
            let wanted =
                wants.flat_map(|it| it.value.split_whitespace().map(|unit| (unit.to_owned(), it.file.source.clone())));
            for (name, source) in Vec::from_iter(wanted.take(limits::ITEMS)) {
                self.unit(&name).plan(Phase::Daemons, &source);
            }
        }
        let due = self.units.iter().filter_map(|(name, unit)| Some((name.clone(), unit.pending.clone()?)));
        for (name, caller) in Vec::from_iter(due.filter(|(_, caller)| caller.phase <= phase)) {
            self.run_unit(&name, &caller);
        }
        for (unit, key, _) in HOOKS.into_iter().filter(|(.., when)| *when == phase) {
            let settings = systemd::settings_of(&self.files, unit);
            let Some(hook) = settings.iter().find(|setting| setting.key == key) else { continue };
            let source = Source { phase, ..Source::clone(&hook.file.source) };
            let lines = command_lines(&settings, &[key]);
            self.run_lines(&lines, Source { agent: Agent::Service, ..source });
        }
    }

    fn run_unit(&mut self, name: &str, caller: &Source) {
        if std::mem::replace(&mut self.unit(name).has_run, true) {
            return;
        }
        let settings = systemd::settings_of(&self.files, name);
        let Some(last) = settings.last() else { return };
        let source = Source { agent: Agent::Service, ..caller.running(&last.file.source) };
        let value = |key: &str| normalised(listed(&settings, &[key]).last().unwrap_or_default());
        if name.ends_with(".mount") {
            self.add(Action::Mount { device: value("What"), point: value("Where") }, &Rc::new(source));
        } else if name.ends_with(".swap") {
            self.add(Action::SwapOn, &Rc::new(source));
        } else {
            let lines = command_lines(&settings, &EXEC_KEYS);
            self.run_lines(&lines, source);
        }
    }

    fn run_lines(&mut self, lines: &[String], source: Source) {
        if lines.is_empty() {
            return;
        }
        self.is_partial |= self.scripts_left == 0;
        if self.scripts_left > 0 {
            self.scripts_left -= 1;
            self.follow(lines, &[], &source);
        }
    }
}

/// The lines of these keys, as bash would take them. systemd quotes words much as bash does. Those from a Secret are
/// left out, since a finding could show their words.
fn command_lines(settings: &[Setting], keys: &[&str]) -> Vec<String> {
    let lines = keys.iter().flat_map(|key| settings.iter().filter(move |it| it.key == *key && !it.file.is_secret));
    let for_bash =
        |line: &str| line.trim_start_matches(['-', '@', '+', '!', ':']).replace("$$", "$").replace("%%", "%");
    lines.map(|setting| for_bash(&setting.value)).filter(|line| !line.is_empty()).collect()
}
