//! Lists the simple commands of a parsed script in their order, with how each is reached.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use brush_parser::ast::{self, CompoundCommand};

use super::printing::PRINTED_BYTES;
use super::words::{self, Variables};
use super::{Command, Place, Reading, Script, UNKNOWN, parse};

/// How deeply `$(...)` and `bash -c` are entered, and how deeply functions are.
const INNER_DEPTH: usize = 3;
const CALL_DEPTH: usize = 6;
/// How much text is read inside `$(...)` and `bash -c`, in all.
const INNER_BYTES: usize = 64 << 10;
/// How much text is filled in for variables, in all.
const FILLED_IN_BYTES: usize = 64 << 10;
/// With this many commands found, a `for` loop is read only once, and then a function only at its first call.
const UNROLLED_COMMANDS: usize = 300;
const CALLED_COMMANDS: usize = 1000;
/// The variable that holds the working directory, and the longest one that each command gets a copy of.
pub(super) const FOLDER: &str = "PWD";
const FOLDER_BYTES: usize = 256;

pub fn commands(script: &Script, program: &ast::Program, arguments: Vec<String>) -> Reading {
    let values = BTreeMap::from([(FOLDER.into(), "/".into())]);
    let mut walk = Walk {
        script,
        found: Vec::new(),
        printed: String::new(),
        variables: Variables { values, arguments: Some(arguments), room: FILLED_IN_BYTES, ..Variables::default() },
        assigned: Vec::new(),
        exported: BTreeSet::from([FOLDER.into()]),
        functions: BTreeMap::new(),
        item: 0,
        inner_depth: 0,
        call_depth: 0,
        inner_bytes_left: INNER_BYTES,
        has_skipped_a_part: false,
        is_strict: true,
        may_have_ended: false,
    };
    walk.program(program, Place { is_certain: true, ..Place::default() });
    Reading::Commands { is_partial: walk.has_skipped_a_part || walk.variables.is_out_of_room, found: walk.found }
}

pub(super) struct Walk<'a> {
    script: &'a Script,
    pub found: Vec<Command>,
    /// What the commands have printed, and no pipe or file has taken.
    pub printed: String,
    pub variables: Variables,
    /// Every variable that was set, in order.
    pub assigned: Vec<String>,
    pub exported: BTreeSet<String>,
    functions: BTreeMap<String, Function>,
    pub item: usize,
    inner_depth: usize,
    call_depth: usize,
    inner_bytes_left: usize,
    has_skipped_a_part: bool,
    /// `errexit` is on.
    pub is_strict: bool,
    pub may_have_ended: bool,
}

struct Function {
    body: Rc<CompoundCommand>,
    was_called: bool,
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
            self.perhaps(|walk| {
                for ast::AndOr::And(pipeline) | ast::AndOr::Or(pipeline) in &chain.additional {
                    walk.pipeline(pipeline, place);
                }
            });
        }
    }

    /// Reads a part whose variables are not known after it.
    fn scoped(&mut self, read: impl FnOnce(&mut Self)) {
        let first = self.assigned.len();
        read(self);
        for name in &self.assigned[first..] {
            self.variables.forget(name);
        }
    }

    /// Reads a part that may not run, so that what it prints is not known either.
    fn perhaps(&mut self, read: impl FnOnce(&mut Self)) {
        let start = self.printed.len();
        self.scoped(read);
        if !self.take_printed(start).is_empty() {
            self.printed.extend([UNKNOWN, '\n']);
        }
    }

    pub(super) fn branch(&mut self, list: &ast::CompoundList, place: Place) {
        self.perhaps(|walk| walk.list(list, Place { is_certain: false, ..place }));
    }

    fn take_printed(&mut self, start: usize) -> String {
        let text = self.printed.split_off(start);
        if text.len() <= PRINTED_BYTES { text } else { UNKNOWN.into() }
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

    /// Reads the body once for each value, and past the limit once for all the rest.
    fn for_each(&mut self, clause: &ast::ForClauseCommand, place: Place) {
        let values = Vec::from_iter(clause.values.iter().flatten().flat_map(|value| self.word(value, place)));
        let mut values = if values.is_empty() { vec![UNKNOWN.into()] } else { values }.into_iter();
        self.assigned.push(clause.variable_name.clone());
        while let Some(mut value) = values.next() {
            if self.found.len() > UNROLLED_COMMANDS && values.len() > 0 {
                let words = ["for".into(), value].into_iter().chain(values.by_ref()).collect();
                self.add(Command { item: self.item, words, place, ..Command::default() });
                value = UNKNOWN.into();
            }
            self.variables.values.insert(clause.variable_name.clone(), value);
            self.counted_loop(&clause.body.list, place);
        }
        self.variables.forget(&clause.variable_name);
    }

    fn pipeline(&mut self, pipeline: &ast::Pipeline, mut place: Place) {
        place.is_certain &= !pipeline.bang;
        let mut piped = None;
        for command in &pipeline.seq {
            let start = self.printed.len();
            match command {
                ast::Command::Simple(simple) => self.simple(simple, piped, place),
                ast::Command::Compound(compound, redirects) => {
                    self.compound(compound, place);
                    self.redirect_block(start, redirects.as_ref(), place);
                }
                ast::Command::Function(function) => {
                    let body = Rc::new(function.body.0.clone());
                    self.functions.insert(function.fname.value.clone(), Function { body, was_called: false });
                }
                ast::Command::ExtendedTest(test, _) => self.test(test, place),
            }
            piped = Some(self.take_printed(start));
        }
        self.printed.extend(piped);
    }

    fn compound(&mut self, compound: &CompoundCommand, place: Place) {
        match compound {
            CompoundCommand::Arithmetic(command) => self.variables.forget_calculated(&command.expr.value),
            CompoundCommand::Coprocess(_) => {}
            CompoundCommand::BraceGroup(group) => self.list(&group.list, place),
            CompoundCommand::Subshell(subshell) => self.scoped(|walk| walk.list(&subshell.list, place)),
            CompoundCommand::ArithmeticForClause(clause) => {
                clause.initializer.iter().for_each(|start| self.variables.forget_calculated(&start.value));
                self.counted_loop(&clause.body.list, place);
            }
            CompoundCommand::ForClause(clause) => self.for_each(clause, place),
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

    /// `{ a; b; } >file` counts as one more command, which writes what the others have printed since `start`.
    fn redirect_block(&mut self, start: usize, redirects: Option<&ast::RedirectList>, mut place: Place) {
        place.is_certain &= self.is_strict && !self.may_have_ended;
        let mut command = Command { item: self.item, words: vec!["cat".into()], place, ..Command::default() };
        for redirect in redirects.iter().flat_map(|list| &list.0) {
            self.redirect(redirect, &mut command);
        }
        if command.outputs.iter().any(|output| output.is_stdout) {
            command.input = Some(self.take_printed(start));
            self.add(command);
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
        self.add(Command { item: self.item, words, place, ..Command::default() });
    }

    pub(super) fn add(&mut self, command: Command) {
        let folder = self.variables.values.get(FOLDER).filter(|folder| folder.len() <= FOLDER_BYTES);
        let folder = folder.cloned().unwrap_or(UNKNOWN.into());
        self.found.push(Command { folder, ..command });
    }

    pub(super) fn note_item(&mut self, word: &ast::Word) {
        if let Some(span) = word.loc.as_ref().filter(|_| self.inner_depth == 0) {
            self.item = self.script.item_at(span.start.line);
        }
    }

    /// The arguments that a word becomes.
    pub(super) fn word(&mut self, word: &ast::Word, place: Place) -> Vec<String> {
        self.note_item(word);
        // The tokenizer drops an escaped line break in `$'...'`, and bash keeps it.
        let lines = word.loc.as_ref().map_or(0, |span| span.end.line.saturating_sub(span.start.line));
        if word.value.contains("$'") && lines > word.value.matches('\n').count() {
            return vec![UNKNOWN.into()];
        }
        if let Some(words) = words::alternatives(&word.value) {
            return words;
        }
        if let ("$@" | r#""$@""#, Some(arguments)) = (word.value.as_str(), &self.variables.arguments) {
            return arguments.clone();
        }
        self.expand(&word.value, false, place).into_words()
    }

    /// Fills in the variables, and reads the scripts in `$(...)`.
    pub(super) fn expand<'t>(&mut self, text: &'t str, is_here_document: bool, place: Place) -> words::Expanded<'t> {
        let expanded = words::expand(text, &mut self.variables, is_here_document);
        for script in &expanded.substitutions {
            self.inner_script(script, place);
        }
        expanded
    }

    pub(super) fn inner_script(&mut self, text: &str, place: Place) {
        if self.inner_depth == INNER_DEPTH || text.len() > self.inner_bytes_left {
            self.has_skipped_a_part = true;
            return;
        }
        self.inner_bytes_left -= text.len();
        let Ok(program) = parse::program(&format!("{text}\n")) else { return };
        let (start, is_strict, may_have_ended) = (self.printed.len(), self.is_strict, self.may_have_ended);
        self.inner_depth += 1;
        self.scoped(|walk| walk.program(&program, Place { is_certain: false, ..place }));
        self.inner_depth -= 1;
        self.printed.truncate(start);
        (self.is_strict, self.may_have_ended) = (is_strict, may_have_ended);
    }

    /// Reads the function that the words call, and returns whether the script defines one of that name.
    pub(super) fn call(&mut self, words: &[String], place: Place) -> bool {
        let Some(function) = words.first().and_then(|name| self.functions.get_mut(name)) else { return false };
        let is_repeat = std::mem::replace(&mut function.was_called, true);
        if self.call_depth == CALL_DEPTH || (is_repeat && self.found.len() > CALLED_COMMANDS) {
            self.has_skipped_a_part = true;
            return true;
        }
        let (body, start) = (Rc::clone(&function.body), self.printed.len());
        let outer = self.variables.arguments.replace(words[1..].to_vec());
        self.call_depth += 1;
        self.scoped(|walk| walk.compound(&body, Place { is_certain: false, ..place }));
        self.call_depth -= 1;
        self.printed.truncate(start);
        self.variables.arguments = outer;
        true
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
