//! Reads one simple command: its assignments, redirections and wrappers, and what it does to the shell itself.

use std::mem::replace;

use brush_parser::ast::{
    self, CommandPrefixOrSuffixItem as Part, IoFileRedirectKind, IoFileRedirectTarget, IoRedirect,
};

use super::command::switches;
use super::walk::{FOLDER, Walk};
use super::words::name_at_start;
use super::{Command, Output, Place, UNKNOWN};

/// Programs that run their arguments as a command.
const WRAPPERS: &str = "bash cloud-init-per command env exec nice nohup setsid sh sudo systemd-run time timeout";
/// The wrappers' options whose value is a word of its own.
const WRAPPER_OPTIONS: [&str; 5] = ["-u", "-p", "--unit", "--user", "--property"];

impl Walk<'_> {
    pub(super) fn simple(&mut self, simple: &ast::SimpleCommand, input: Option<String>, mut place: Place) {
        place.is_certain &= self.is_strict && !self.may_have_ended;
        let mut command = Command { input, place, ..Command::default() };
        for part in simple.prefix.iter().flat_map(|prefix| &prefix.0) {
            self.part(part, simple.word_or_name.is_none(), &mut command);
        }
        command.words = simple.word_or_name.iter().flat_map(|name| self.word(name, place)).collect();
        command.item = self.item;
        let declares = matches!(command.name(), "export" | "declare" | "local" | "readonly" | "typeset");
        for part in simple.suffix.iter().flat_map(|suffix| &suffix.0) {
            match part {
                Part::AssignmentWord(_, word) if !declares => command.words.extend(self.word(word, place)),
                _ => self.part(part, declares, &mut command),
            }
        }
        // In either case the commands that run have been read, and this one stands only for their output.
        if self.call(&command.words, place) || !self.unwrap(&mut command) {
            command.words = vec![UNKNOWN.into()];
        }
        self.apply(&command);
        if !command.outputs.iter().any(|output| output.is_stdout) {
            self.printed += &command.printed();
        }
        self.add(command);
    }

    /// `lasts` says whether an assignment outlives the command.
    fn part(&mut self, part: &Part, lasts: bool, command: &mut Command) {
        match part {
            Part::Word(word) => command.words.extend(self.word(word, command.place)),
            Part::IoRedirect(redirect) => self.redirect(redirect, command),
            Part::ProcessSubstitution(_, subshell) => {
                self.branch(&subshell.list, command.place);
                command.words.push(UNKNOWN.into());
            }
            Part::AssignmentWord(assignment, word) => {
                self.note_item(word);
                let whole = self.expand(&word.value, false, command.place).text;
                let name = name_at_start(&whole);
                // An option of `declare`, such as `-i`, may change the value.
                let is_scalar = matches!(assignment.value, ast::AssignmentValue::Scalar(_))
                    && command.arguments().iter().all(|word| word == "-r" || !word.starts_with('-'));
                if lasts {
                    self.assign(name, whole[name.len()..].strip_prefix('=').filter(|_| is_scalar));
                }
                command.assigned.push(name.into());
            }
        }
    }

    fn assign(&mut self, name: &str, value: Option<&str>) {
        self.variables.values.insert(name.into(), value.map_or(UNKNOWN.into(), String::from));
        self.assigned.push(name.into());
    }

    pub(super) fn redirect(&mut self, redirect: &IoRedirect, command: &mut Command) {
        use IoFileRedirectKind::{Append, Clobber, DuplicateOutput, Read, Write};
        let place = command.place;
        let mut write = |paths: Vec<String>, is_append: bool, descriptor: Option<i32>| {
            let is_stdout = descriptor.is_none_or(|descriptor| descriptor == 1);
            command.outputs.extend(paths.into_iter().map(|path| Output { path, is_append, is_stdout }));
        };
        match redirect {
            IoRedirect::File(descriptor, kind @ (Write | Append | Clobber), IoFileRedirectTarget::Filename(file)) => {
                write(self.word(file, place), matches!(kind, Append), *descriptor);
            }
            IoRedirect::OutputAndError(file, is_append) => write(self.word(file, place), *is_append, None),
            IoRedirect::File(None | Some(1), DuplicateOutput, _) => write(vec!["/dev/stderr".into()], true, None),
            IoRedirect::File(_, kind, target) => {
                if let IoFileRedirectTarget::ProcessSubstitution(_, subshell) = target {
                    self.branch(&subshell.list, place);
                }
                if matches!(kind, Read) {
                    command.input = Some(UNKNOWN.into());
                }
            }
            IoRedirect::HereString(_, word) => command.input = Some(self.expand(&word.value, false, place).text + "\n"),
            IoRedirect::HereDocument(_, document) if document.requires_expansion => {
                command.input = Some(self.expand(&document.doc.value, true, place).text);
            }
            IoRedirect::HereDocument(_, document) => command.input = Some(document.doc.value.clone()),
        }
    }

    /// Strips wrappers such as `sudo` from the command, and returns false if no program is left. So it is with
    /// `bash -c`, whose script is read here.
    fn unwrap(&mut self, command: &mut Command) -> bool {
        let mut start = 0;
        while let Some(wrapper) = command.words.get(start).and_then(|word| word.rsplit('/').next()) {
            if !WRAPPERS.split(' ').any(|name| name == wrapper) {
                break;
            }
            let is_shell = matches!(wrapper, "bash" | "sh");
            let is_option = |pair: &&[String]| {
                let takes_value = if is_shell { pair[0].ends_with('o') } else { WRAPPER_OPTIONS.contains(&&*pair[0]) };
                (takes_value && pair[0].starts_with('-'))
                    || pair[1].starts_with(|first: char| first == '-' || (first.is_ascii_digit() && !is_shell))
                    || pair[1][name_at_start(&pair[1]).len()..].starts_with('=') && !switches(&pair[0]).contains('c')
            };
            let count = command.words[start..].windows(2).take_while(is_option).count();
            let (options, rest) = command.words[start + 1..].split_at(count);
            let has = |letter: char| options.iter().any(|word| switches(word).contains(letter));
            match wrapper {
                "command" if has('v') || has('V') => break,
                _ if is_shell && has('n') => break,
                _ if is_shell && (has('c') || rest.is_empty()) => {
                    if let Some(text) = rest.first().or(command.input.as_ref()) {
                        self.child_shell(text, rest.get(2..).unwrap_or_default(), command);
                    }
                    return false;
                }
                // It takes a frequency and a name first.
                "cloud-init-per" => start += rest.len().min(2),
                "exec" => self.may_have_ended |= !rest.is_empty(),
                "setsid" => command.place.is_background |= !options.is_empty(),
                "timeout" => command.place.is_certain = false,
                "systemd-run" => {
                    command.place.is_certain = false;
                    command.place.is_background |= !options.iter().any(|word| word == "--wait");
                }
                _ => {}
            }
            start += 1 + count;
        }
        command.words.drain(..start);
        start == 0 || !command.words.is_empty()
    }

    /// Reads a script that sees only the exported variables.
    fn child_shell(&mut self, text: &str, arguments: &[String], command: &Command) {
        let exported = self.exported.iter().filter(|name| !command.assigned.contains(name));
        let values =
            exported.filter_map(|name| Some((name.clone(), self.variables.values.get(name)?.clone()))).collect();
        let values = replace(&mut self.variables.values, values);
        let arguments = self.variables.arguments.replace(arguments.to_vec());
        self.inner_script(text, command.place);
        (self.variables.values, self.variables.arguments) = (values, arguments);
    }

    /// Notes what the command does to the shell itself.
    fn apply(&mut self, command: &Command) {
        match command.name() {
            "read" | "unset" | "mapfile" | "readarray" | "getopts" | "let" => {
                command.operands().for_each(|word| self.assign(name_at_start(word), None));
            }
            "export" => self.exported.extend(command.assigned.iter().chain(command.arguments()).cloned()),
            "printf" => command.value_of(&["-v"]).into_iter().for_each(|name| self.assign(name, None)),
            "cd" | "pushd" | "popd" => self.assign(FOLDER, command.operands().next().filter(|it| it.starts_with('/'))),
            "shift" => {
                // A loop shifts an unknown number of times.
                let is_once = command.arguments().is_empty() && !command.place.is_polled;
                let arguments = self.variables.arguments.take().filter(|_| is_once);
                self.variables.arguments = arguments.map(|arguments| arguments.into_iter().skip(1).collect());
            }
            "trap" => command.operands().take(1).for_each(|script| self.inner_script(script, command.place)),
            "source" | "." | "eval" => {
                self.variables.values.clear();
                self.variables.has_foreign_code = true;
            }
            "exit" => self.may_have_ended |= command.operands().all(|status| status.parse().unwrap_or(0) == 0),
            "set" if command.has("--") => self.variables.arguments = None,
            "set" => {
                let names_errexit = command.has("errexit");
                for option in command.arguments().iter().filter(|word| word.starts_with(['-', '+'])) {
                    if option.contains('e') || (option.ends_with('o') && names_errexit) {
                        self.is_strict = option.starts_with('-');
                    }
                }
            }
            _ => {}
        }
    }
}
