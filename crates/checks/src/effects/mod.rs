//! What a spec does to the node, and when in the boot.
//!
//! `files`, `mounts`, both lists of commands, and the scripts and units that these start are all reduced to
//! [`Effect`]s, and to the [`Files`] that result. A rule about a path or a unit reads those, so it holds however the
//! spec spells the thing. A part of a word or text that is known only on the node is [`UNKNOWN`].

mod files;
mod mounts;
pub mod paths;
mod programs;
mod reader;
mod scripts;
pub mod systemd;
#[cfg(test)]
mod tests;
mod units;

use std::rc::Rc;

use nodeadm_node::{FieldPath, Segment};

use crate::rules::Rule;
pub use crate::shell::{Command, Place, UNKNOWN};
use crate::{Certainty, Findings};
pub use files::{Files, Gap, WrittenFile};

pub struct Boot {
    /// In the order in which they happen.
    pub effects: Vec<Effect>,
    pub files: Files,
    /// Whether effects were left out at a limit.
    pub is_partial: bool,
}

pub struct Effect {
    pub action: Action,
    pub source: Rc<Source>,
}

/// Paths are absolute and normalised, and `folder/*` counts as the folder. Units have their full names.
pub enum Action {
    Write(String),
    /// `script` is what the editor is told.
    Edit {
        path: String,
        script: Rc<str>,
    },
    /// `from` is empty for a download or an archive. A move is a copy and then a removal.
    Copy {
        from: String,
        to: String,
    },
    Link {
        target: String,
        path: String,
    },
    Remove(String),
    MakeFolder(String),
    /// A program is given the path, and may pass its content on.
    Use(String),
    Mount {
        device: String,
        point: String,
    },
    Unmount(String),
    SwapOn,
    SwapOff,
    /// `file` is the sysctl file that sets the value on every boot.
    SetKernelValue {
        key: String,
        value: String,
        file: Option<Rc<str>>,
    },
    /// `follows` is the last step of the boot that the unit is ordered after.
    Start {
        unit: String,
        waits: bool,
        follows: Option<systemd::Step>,
    },
    Control {
        verb: systemd::Verb,
        unit: String,
    },
    /// With `may_replace`, dnf removes what conflicts. With `may_skip`, it goes on if the package cannot be installed.
    Install {
        package: String,
        may_replace: bool,
        may_skip: bool,
    },
    Uninstall(String),
    /// Every command, ahead of the effects that it has.
    Run(Rc<Command>),
    /// A script whose effects are not known. `text` is `None` if even that is not.
    RunUnread {
        text: Option<String>,
        why: Unread,
    },
}

pub enum Unread {
    /// bash cannot run it.
    Broken { problem: String, fix: String },
    /// The parser was stopped at a limit, or lacks a form that it uses.
    Whole,
    /// Only inner scripts or the values of variables were left out.
    Part,
    /// It is in another language, or its text is not at hand.
    Foreign,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// nodeadm has written its files by now.
    CloudInit,
    PreCommands,
    /// nodeadm has set up the instance's disks, and starts containerd and kubelet.
    Daemons,
    PostCommands,
    NextBoot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    /// A field such as `files`.
    Field,
    /// A command that runs on the first boot only.
    Command,
    /// A command of a unit or of a per-boot script, which may run on every boot.
    Service,
}

/// What brings an effect about.
#[derive(Clone)]
pub struct Source {
    /// The field to edit.
    pub field: FieldPath,
    /// The field that runs it, if `field` only writes a script or unit.
    pub caller: Option<FieldPath>,
    pub agent: Agent,
    pub phase: Phase,
    pub place: Place,
}

impl Source {
    /// A field that cloud-init acts on.
    pub fn of_field(field: FieldPath) -> Rc<Source> {
        let place = Place { is_certain: true, ..Place::default() };
        Rc::new(Source { field, caller: None, agent: Agent::Field, phase: Phase::CloudInit, place })
    }

    fn uncertain(&self) -> Rc<Source> {
        Rc::new(Source { place: Place { is_certain: false, ..self.place }, ..self.clone() })
    }

    /// The same source, but for an entry of `files` its `path`.
    pub fn at_path(&self) -> Source {
        let is_file =
            self.agent == Agent::Field && matches!(&self.field.0[..], [Segment::Key(key), _] if key == "files");
        Source { field: if is_file { self.field.key("path") } else { self.field.clone() }, ..self.clone() }
    }

    /// Reports what is sure to harm the node if it happens. That is an error only if it is sure to happen.
    pub fn report(&self, rule: &'static Rule, problem: impl Into<String>, fix: impl Into<String>, to: &mut Findings) {
        let certainty = if self.place.is_certain { Certainty::Sure } else { Certainty::Unsure };
        let problem = match self.caller.as_ref().filter(|caller| **caller != self.field) {
            Some(caller) => format!("when {caller} runs it, {}", problem.into()),
            None => problem.into(),
        };
        to.add_as(certainty, rule, &self.field, problem, fix);
    }

    /// Reports what may harm the node, which is never an error.
    pub fn warn(&self, rule: &'static Rule, problem: impl Into<String>, fix: impl Into<String>, to: &mut Findings) {
        self.uncertain().report(rule, problem, fix, to);
    }
}

impl Action {
    /// The path whose content it changes.
    pub fn changed_path(&self) -> Option<&str> {
        match self {
            Action::Write(path)
            | Action::Edit { path, .. }
            | Action::Copy { to: path, .. }
            | Action::Link { path, .. } => Some(path),
            _ => None,
        }
    }

    pub fn command(&self) -> Option<&Command> {
        if let Action::Run(command) = self { Some(command) } else { None }
    }

    /// Whether it runs `nodeadm init`, and does not skip this phase of it.
    pub fn runs_nodeadm(&self, phase: &str) -> bool {
        self.command().is_some_and(|command| {
            let skips = command.value_of(&["--skip", "-s"]).is_some_and(|skipped| skipped.contains(phase));
            command.name() == "nodeadm" && command.has("init") && !skips
        })
    }
}

impl Boot {
    pub fn commands(&self) -> impl Iterator<Item = (&Command, &Source)> {
        self.effects.iter().filter_map(|effect| Some((effect.action.command()?, &*effect.source)))
    }

    /// Whether a command asks if this program or path is there.
    pub fn tests_for(&self, wanted: &str) -> bool {
        let is_test = |command: &Command| matches!(command.name(), "[" | "test" | "command" | "which" | "type");
        self.commands().any(|(command, _)| is_test(command) && command.has(wanted))
    }

    /// Whether a script that was not read may hold this text.
    pub fn may_hide(&self, wanted: &str) -> bool {
        let may_hold = |effect: &Effect| match &effect.action {
            Action::RunUnread { text, .. } => text.as_ref().is_none_or(|text| text.contains(wanted)),
            _ => false,
        };
        self.is_partial || self.effects.iter().any(may_hold)
    }

    /// Whether a file, a command or a script that was not read holds this text, or may.
    pub fn mentions(&self, wanted: &str) -> bool {
        self.files.iter().any(|(_, file)| file.text().contains(wanted))
            || self.commands().any(|(command, _)| command.mentions(wanted))
            || self.may_hide(wanted)
    }
}
