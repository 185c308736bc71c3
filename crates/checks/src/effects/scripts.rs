//! The lists of commands, and the scripts among the spec's files that something runs.

use std::rc::Rc;

use nodeadm_node::{FieldPath, limits};

use super::paths::absolute;
use super::reader::Reader;
use super::{Action, Agent, Command, Gap, Phase, Place, Source, Unread};
use crate::shell::{self, Reading};

const PROGRAM_FOLDERS: [&str; 4] = ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin"];

/// cloud-init runs the scripts in these folders before ours.
const CLOUD_INIT_SCRIPTS: [(&str, Agent); 3] = [
    ("/var/lib/cloud/scripts/per-once", Agent::Command),
    ("/var/lib/cloud/scripts/per-boot", Agent::Service),
    ("/var/lib/cloud/scripts/per-instance", Agent::Command),
];

impl Reader {
    pub(super) fn run_list(&mut self, field: &str, items: &[String], phase: Phase) {
        let source = |item: Option<usize>, place: Place| {
            let field = item.map_or(FieldPath::of(field), |item| FieldPath::of(field).index(item));
            Rc::new(Source { field, caller: None, agent: Agent::Command, phase, place })
        };
        self.run_items(items, shell::read(items, &[]), &source);
    }

    /// `source` gives the source of an item, or of the whole.
    fn run_items(&mut self, items: &[String], reading: Reading, source: &dyn Fn(Option<usize>, Place) -> Rc<Source>) {
        let (item, why) = match reading {
            Reading::Commands { found, is_partial } => {
                for command in found {
                    let source = source(Some(command.item), command.place);
                    self.run(command, &source);
                }
                if !is_partial {
                    return;
                }
                (None, Unread::Part)
            }
            Reading::Broken(fault, item, line) => {
                let at =
                    if items[item].trim_end().contains('\n') { format!("at line {line}, ") } else { String::new() };
                (Some(item), Unread::Broken { problem: at + &fault.problem, fix: fault.fix })
            }
            Reading::Unknown => (None, Unread::Whole),
        };
        self.run_unread(Some(items.join("\n")), why, &source(item, Place { is_certain: true, ..Place::default() }));
    }

    fn run_unread(&mut self, text: Option<String>, why: Unread, source: &Rc<Source>) {
        match &text {
            Some(text) => self.files.doubt_named(text),
            None => self.files.doubt_all(),
        }
        self.add(Action::RunUnread { text, why }, source);
    }

    pub(super) fn run_cloud_init_scripts(&mut self) {
        for (folder, agent) in CLOUD_INIT_SCRIPTS {
            let scripts = self.files.below(folder).map(|(path, file)| (path.to_owned(), Source::clone(&file.source)));
            for (path, writer) in Vec::from_iter(scripts) {
                self.run_file(&path, &[], &Source { agent, phase: Phase::PreCommands, ..writer });
            }
        }
    }

    /// Follows the command into a script that the spec has written, and returns whether it runs one.
    pub(super) fn run_script(&mut self, command: &Command, caller: &Source) -> bool {
        let words = if matches!(command.name(), "source" | ".") { command.arguments() } else { &command.words };
        let is_interpreter = ["python", "perl", "ruby", "node"].iter().any(|name| command.name().starts_with(name));
        let Some((program, arguments)) = words.get(usize::from(is_interpreter)..).and_then(<[_]>::split_first) else {
            return false;
        };
        let mut paths = [command.folder.as_str()].into_iter().chain(PROGRAM_FOLDERS).map(|it| absolute(it, program));
        let Some(path) = paths.find(|path| self.files.get(path).is_some()) else { return false };
        if is_interpreter {
            self.run_foreign(&path, caller);
        } else {
            self.run_file(&path, arguments, caller);
        }
        true
    }

    fn run_foreign(&mut self, path: &str, caller: &Source) {
        let text = self.script_text(path);
        self.run_unread(text, Unread::Foreign, &Rc::new(caller.clone()));
    }

    /// `None` for a Secret, whose words a finding could show, and for a script that is not at hand or is too long.
    fn script_text(&mut self, path: &str) -> Option<String> {
        let file =
            self.files.get(path).filter(|file| !file.is_secret && file.gap.is_none_or(|gap| gap == Gap::Edited))?;
        let is_within_limits = file.content.len() <= limits::FOLLOWED_SCRIPT_BYTES && self.scripts_left > 0;
        self.is_partial |= !is_within_limits;
        self.scripts_left -= usize::from(is_within_limits);
        is_within_limits.then(|| String::from_utf8(file.content.clone()).ok())?
    }

    fn run_file(&mut self, path: &str, arguments: &[String], caller: &Source) {
        let Some(file) = self.files.get(path) else { return };
        let start = String::from_utf8_lossy(&file.content[..file.content.len().min(256)]);
        let first_line = start.split('\n').next().unwrap_or_default().to_owned();
        let script = caller.running(&file.source);
        if shell::is_other_language(&first_line) {
            return self.run_foreign(path, caller);
        }
        match self.script_text(path) {
            text @ Some(_) if first_line.ends_with('\r') => {
                let problem = "the script's lines end in a carriage return, which bash takes as part of each".into();
                let why = Unread::Broken { problem, fix: "save it with Unix line endings".into() };
                self.run_unread(text, why, &Rc::new(script));
            }
            Some(text) => self.follow(&[text], arguments, &script),
            None => self.run_unread(None, Unread::Foreign, &Rc::new(script)),
        }
    }

    /// Reads a script or a unit's commands. None of them counts as certain, because `errexit` may be off in it.
    pub(super) fn follow(&mut self, items: &[String], arguments: &[String], script: &Source) {
        let reading = shell::read(items, arguments);
        // A parser that has been stopped once is given nothing more.
        if matches!(reading, Reading::Unknown) {
            self.scripts_left = 0;
        }
        let source = |_, place: Place| {
            let is_background = place.is_background || script.place.is_background;
            let place =
                Place { is_certain: false, is_background, is_polled: place.is_polled || script.place.is_polled };
            Rc::new(Source { place, ..script.clone() })
        };
        self.run_items(items, reading, &source);
    }
}

impl Source {
    /// The source of what a script or unit does, which `writer` has written and this runs.
    pub(super) fn running(&self, writer: &Source) -> Source {
        let caller = self.caller.as_ref().unwrap_or(&self.field).clone();
        let place = Place { is_certain: false, ..self.place };
        Source { field: writer.field.clone(), caller: Some(caller), place, ..self.clone() }
    }
}
