//! Lists the simple commands of a parsed script in their order, with how each is reached.

use std::collections::BTreeMap;
use std::ops::Range;

use brush_parser::ast::{self, CommandPrefixOrSuffixItem as Part, CompoundCommand, IoFileRedirectKind, IoRedirect};

use super::words::{self, Variables, name_at_start};
use super::{Command, Place, Reading, Script, UNKNOWN, parse};

/// Longer text is not followed through a pipe or a block's redirection, as each stage would hold a copy.
const PIPED_BYTES: usize = 4096;
/// How deeply `$(...)` and `bash -c` are entered.
const INNER_DEPTH: usize = 3;
/// How much text is read inside them, in all.
const INNER_BYTES: usize = 64 << 10;
/// How much text is filled in for variables, in all.
const FILLED_IN_BYTES: usize = 64 << 10;
/// Programs that run their arguments as a command.
const WRAPPERS: [&str; 10] = ["sudo", "exec", "env", "command", "time", "nohup", "nice", "timeout", "bash", "sh"];

pub fn commands(script: &Script, program: &ast::Program) -> Reading {
    let mut walk = Walk {
        script,
        found: Vec::new(),
        variables: Variables { values: BTreeMap::new(), room: FILLED_IN_BYTES, is_out_of_room: false },
        assigned: Vec::new(),
        functions: BTreeMap::new(),
        item: 0,
        inner_depth: 0,
        inner_bytes_left: INNER_BYTES,
        has_skipped_inner_script: false,
        is_strict: true,
        may_have_ended: false,
    };
    walk.program(program, Place { is_certain: true, ..Place::default() });
    Reading::Commands { is_partial: walk.has_skipped_inner_script || walk.variables.is_out_of_room, found: walk.found }
}

struct Walk<'a> {
    script: &'a Script,
    found: Vec<Command>,
    variables: Variables,
    /// Every variable that was set, in order.
    assigned: Vec<String>,
    functions: BTreeMap<String, Function>,
    item: usize,
    inner_depth: usize,
    inner_bytes_left: usize,
    has_skipped_inner_script: bool,
    /// `errexit` is on.
    is_strict: bool,
    may_have_ended: bool,
}

/// What a function's body added to `found` and to `assigned`.
#[derive(Clone)]
struct Function {
    commands: Range<usize>,
    assigned: Range<usize>,
}

impl Walk<'_> {
    fn program(&mut self, program: &ast::Program, place: Place) {
        for list in &program.complete_commands {
            self.list(list, place);
        }
    }

    fn list(&mut self, list: &ast::CompoundList, place: Place) {
        for ast::CompoundListItem(chain, separator) in &list.0 {
            let mut place = place;
            place.is_background |= matches!(separator, ast::SeparatorOperator::Async);
            place.is_certain &= chain.additional.is_empty() && !place.is_background;
            self.pipeline(&chain.first, place);
            let mark = self.assigned.len();
            for ast::AndOr::And(pipeline) | ast::AndOr::Or(pipeline) in &chain.additional {
                self.pipeline(pipeline, place);
            }
            self.forget(mark..self.assigned.len());
        }
    }

    /// A list that may not run, so that what it assigns is unknown afterwards.
    fn branch(&mut self, list: &ast::CompoundList, place: Place) {
        let mark = self.assigned.len();
        self.list(list, Place { is_certain: false, ..place });
        self.forget(mark..self.assigned.len());
    }

    /// A `for` loop that sleeps is a way to wait.
    fn counted_loop(&mut self, body: &ast::CompoundList, place: Place) {
        let first = self.found.len();
        self.branch(body, place);
        let commands = &mut self.found[first..];
        if commands.iter().any(|command| command.name() == "sleep") {
            for command in commands {
                command.place.is_polled = true;
            }
        }
    }

    fn forget(&mut self, assigned: Range<usize>) {
        for name in &self.assigned[assigned] {
            self.variables.values.remove(name);
        }
    }

    fn pipeline(&mut self, pipeline: &ast::Pipeline, mut place: Place) {
        place.is_certain &= !pipeline.bang;
        let mut piped = String::new();
        for command in &pipeline.seq {
            let input = std::mem::take(&mut piped);
            match command {
                ast::Command::Simple(simple) => piped = self.simple(simple, input, place),
                ast::Command::Compound(compound, redirects) => {
                    let first = self.found.len();
                    self.compound(compound, place);
                    self.redirect_block(first, redirects.as_ref(), place);
                }
                ast::Command::Function(function) => {
                    let (commands, assigned) = (self.found.len(), self.assigned.len());
                    self.compound(&function.body.0, Place::default());
                    let body =
                        Function { commands: commands..self.found.len(), assigned: assigned..self.assigned.len() };
                    self.forget(body.assigned.clone());
                    self.functions.insert(function.fname.value.clone(), body);
                }
                ast::Command::ExtendedTest(test, _) => self.test(test, place),
            }
        }
    }

    fn compound(&mut self, compound: &CompoundCommand, place: Place) {
        match compound {
            CompoundCommand::Arithmetic(_) | CompoundCommand::Coprocess(_) => {}
            CompoundCommand::BraceGroup(group) => self.list(&group.list, place),
            CompoundCommand::Subshell(subshell) => {
                let mark = self.assigned.len();
                self.list(&subshell.list, place);
                self.forget(mark..self.assigned.len());
            }
            CompoundCommand::ArithmeticForClause(clause) => self.counted_loop(&clause.body.list, place),
            CompoundCommand::ForClause(clause) => {
                for value in clause.values.iter().flatten() {
                    self.word(value, place);
                }
                self.variables.values.remove(&clause.variable_name);
                self.counted_loop(&clause.body.list, place);
            }
            CompoundCommand::CaseClause(clause) => {
                self.word(&clause.value, place);
                for list in clause.cases.iter().filter_map(|case| case.cmd.as_ref()) {
                    self.branch(list, place);
                }
            }
            CompoundCommand::IfClause(clause) => {
                self.branch(&clause.condition, place);
                self.branch(&clause.then, place);
                for other in clause.elses.iter().flatten() {
                    for list in other.condition.iter().chain([&other.body]) {
                        self.branch(list, place);
                    }
                }
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                // `while a` waits for `a` to fail, unless it is negated or is a test, which may negate within.
                let is_while = matches!(compound, CompoundCommand::WhileClause(_));
                let is_polled = !is_while || clause.0.0.iter().any(|item| may_negate(&item.0.first));
                self.branch(&clause.0, Place { is_polled, ..place });
                self.branch(&clause.1.list, Place { is_polled: true, ..place });
            }
        }
    }

    /// `{ a; b; } >file` counts as one more command, which writes what the others print.
    fn redirect_block(&mut self, first: usize, redirects: Option<&ast::RedirectList>, place: Place) {
        let mut command = Command { words: vec!["cat".into()], place, ..Command::default() };
        let inner = first..self.found.len();
        for redirect in redirects.iter().flat_map(|list| &list.0) {
            self.redirect(redirect, &mut command);
        }
        if !command.outputs.is_empty() {
            let printers = self.found[inner].iter().filter(|inner| inner.outputs.is_empty());
            for printer in printers {
                if command.input.len() < PIPED_BYTES {
                    command.input += &(printer.printed() + "\n");
                }
            }
            self.found.push(Command { item: self.item, ..command });
        }
    }

    /// `[[ ... ]]` counts as `test` with its operands.
    fn test(&mut self, test: &ast::ExtendedTestExprCommand, place: Place) {
        let (mut words, mut pending) = (vec!["test".to_owned()], vec![&test.expr]);
        while let Some(expression) = pending.pop() {
            use ast::ExtendedTestExpr::{And, BinaryTest, Not, Or, Parenthesized, UnaryTest};
            match expression {
                And(left, right) | Or(left, right) => pending.extend([&**right, &**left]),
                Not(inner) | Parenthesized(inner) => pending.push(inner),
                UnaryTest(_, word) => words.extend(self.word(word, place)),
                BinaryTest(_, left, right) => words.extend([self.word(left, place), self.word(right, place)].concat()),
            }
        }
        self.found.push(Command { item: self.item, words, place, ..Command::default() });
    }

    /// Returns what the command prints.
    fn simple(&mut self, simple: &ast::SimpleCommand, input: String, mut place: Place) -> String {
        place.is_certain &= self.is_strict && !self.may_have_ended;
        let mut command = Command { input, place, ..Command::default() };
        for part in simple.prefix.iter().flat_map(|prefix| &prefix.0) {
            self.part(part, simple.word_or_name.is_none(), &mut command);
        }
        command.words = simple.word_or_name.iter().flat_map(|name| self.word(name, place)).collect();
        let item = self.item;
        let declares = matches!(command.name(), "export" | "declare" | "local" | "readonly" | "typeset");
        for part in simple.suffix.iter().flat_map(|suffix| &suffix.0) {
            match part {
                Part::AssignmentWord(_, word) if !declares => command.words.extend(self.word(word, place)),
                _ => self.part(part, declares, &mut command),
            }
        }
        command.item = item;
        self.unwrap(&mut command);
        self.apply(&mut command);
        let printed = command.printed();
        self.found.push(command);
        if printed.len() <= PIPED_BYTES { printed } else { String::new() }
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
                let whole = self.word(word, command.place).join(" ");
                let name = name_at_start(&whole);
                let is_scalar = matches!(assignment.value, ast::AssignmentValue::Scalar(_));
                match whole[name.len()..].strip_prefix('=') {
                    _ if !lasts => {}
                    Some(value) if is_scalar => {
                        self.variables.values.insert(name.into(), value.into());
                    }
                    _ => drop(self.variables.values.remove(name)),
                }
                self.assigned.push(name.into());
                command.assigned.push(name.into());
            }
        }
    }

    fn redirect(&mut self, redirect: &IoRedirect, command: &mut Command) {
        use IoFileRedirectKind::{Append, Clobber, Write};
        match redirect {
            IoRedirect::File(_, Write | Append | Clobber, ast::IoFileRedirectTarget::Filename(file))
            | IoRedirect::OutputAndError(file, _) => command.outputs.extend(self.word(file, command.place)),
            IoRedirect::File(_, _, ast::IoFileRedirectTarget::ProcessSubstitution(_, subshell)) => {
                self.branch(&subshell.list, command.place);
            }
            IoRedirect::File(..) => {}
            IoRedirect::HereString(_, word) => command.input = self.word(word, command.place).join(" "),
            IoRedirect::HereDocument(_, document) if document.requires_expansion => {
                command.input = words::expand(&document.doc.value, &mut self.variables, true).text;
            }
            IoRedirect::HereDocument(_, document) => command.input.clone_from(&document.doc.value),
        }
    }

    /// The arguments that a word becomes.
    fn word(&mut self, word: &ast::Word, place: Place) -> Vec<String> {
        if let Some(span) = word.loc.as_ref().filter(|_| self.inner_depth == 0) {
            self.item = self.script.item_at(span.start.line);
        }
        let expanded = words::expand(&word.value, &mut self.variables, false);
        for text in expanded.substitutions {
            self.inner_script(text, Place { is_certain: false, ..place });
        }
        if expanded.is_split {
            expanded.text.split_whitespace().map(String::from).collect()
        } else {
            vec![expanded.text]
        }
    }

    fn inner_script(&mut self, text: &str, place: Place) {
        if self.inner_depth == INNER_DEPTH || text.len() > self.inner_bytes_left {
            self.has_skipped_inner_script = true;
            return;
        }
        self.inner_bytes_left -= text.len();
        let Ok(program) = parse::program(&format!("{text}\n")) else { return };
        let (mark, is_strict, may_have_ended) = (self.assigned.len(), self.is_strict, self.may_have_ended);
        self.inner_depth += 1;
        self.program(&program, place);
        self.inner_depth -= 1;
        self.forget(mark..self.assigned.len());
        (self.is_strict, self.may_have_ended) = (is_strict, may_have_ended);
    }

    /// Strips a wrapper such as `sudo` from the command, and enters the script of `bash -c`.
    fn unwrap(&mut self, command: &mut Command) {
        let mut start = 0;
        while let Some(wrapper) = command.words.get(start).and_then(|word| word.rsplit('/').next()) {
            if !WRAPPERS.contains(&wrapper) {
                break;
            }
            let rest = &command.words[start + 1..];
            let is_option = |word: &&String| {
                word.starts_with(|first: char| first == '-' || first.is_ascii_digit())
                    || word[name_at_start(word).len()..].starts_with('=')
            };
            let options = &rest[..rest.iter().take_while(is_option).count()];
            let has = |letter: char| {
                options.iter().any(|word| word.starts_with('-') && !word.starts_with("--") && word.contains(letter))
            };
            match wrapper {
                "command" if has('v') || has('V') => break,
                "bash" | "sh" if has('n') => break,
                "bash" | "sh" if has('c') => {
                    if let Some(text) = rest.get(options.len()) {
                        self.inner_script(text, Place { is_certain: false, ..command.place });
                    }
                    start = command.words.len();
                    break;
                }
                "timeout" => command.place.is_certain = false,
                _ => {}
            }
            start += 1 + options.len();
        }
        command.words.drain(..start);
    }

    /// Notes what the command does to the shell itself.
    fn apply(&mut self, command: &mut Command) {
        if let Some(function) = command.words.first().and_then(|name| self.functions.get(name)).cloned() {
            self.forget(function.assigned);
            for inner in &mut self.found[function.commands] {
                inner.place.is_background |= command.place.is_background;
                inner.place.is_polled |= command.place.is_polled;
            }
            // It is not the program of that name.
            command.words[0] = UNKNOWN.into();
        }
        match command.name() {
            "read" | "unset" | "mapfile" | "readarray" | "getopts" | "printf" => {
                for name in command.operands() {
                    self.variables.values.remove(name);
                }
            }
            "source" | "." | "eval" => self.variables.values.clear(),
            "exit" => self.may_have_ended |= command.operands().all(|status| status == "0"),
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

fn may_negate(pipeline: &ast::Pipeline) -> bool {
    let is_test = |command: &ast::Command| match command {
        ast::Command::Simple(simple) => {
            simple.word_or_name.as_ref().is_some_and(|name| matches!(&*name.value, "[" | "test"))
        }
        _ => true,
    };
    pipeline.bang || pipeline.seq.iter().any(is_test)
}
