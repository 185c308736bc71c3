//! Records what real programs answer to our inputs, so that a machine without those programs can replay the answers.
//!
//! A test's body takes an [`Answers`], and puts each question to it. [`check`] runs the body with the real programs, and
//! fails if they answer otherwise than the file in `fixtures/recorded/` says. [`replay`] runs it with that file alone.

use std::cell::RefCell;
use std::path::PathBuf;
use std::{env, fs};

use fastrand::Rng;
use nodeadm_node::encoding::sha256;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{strings, tools};

/// Whether [`check`] writes the files instead of comparing with them.
pub fn is_recording() -> bool {
    env::var_os("RECORD_ANSWERS").is_some_and(|value| !value.is_empty() && value != "0")
}

/// Runs a test with the real programs. `name` is the test's module, a dot and a word.
///
/// A run with `SEED` or `CASES` asks other questions, so it is neither compared nor recorded.
pub fn check(name: &str, test: impl FnOnce(&Answers)) {
    let answers = Answers::new(name, None);
    test(&answers);
    if ["SEED", "CASES"].iter().any(|variable| env::var_os(variable).is_some()) {
        return;
    }
    if is_recording() {
        let line = |entry: &Entry| serde_json::to_string(entry).unwrap() + "\n";
        return fs::write(path(name), answers.given.borrow().iter().map(line).collect::<String>()).unwrap();
    }
    answers.assert_all_are(&read(name));
}

/// Runs a test with the answers that [`check`] recorded under this name.
pub fn replay(name: &str, test: impl FnOnce(&Answers)) {
    let answers = Answers::new(name, Some(read(name)));
    test(&answers);
    answers.assert_all_are(answers.recorded.as_ref().unwrap());
}

/// One line of a recording.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
struct Entry {
    /// Names the question for a reader.
    about: String,
    /// The digest of all that the program was given.
    input: String,
    answer: Value,
}

pub struct Answers {
    name: String,
    /// None when the real programs answer.
    recorded: Option<Vec<Entry>>,
    given: RefCell<Vec<Entry>>,
    masks: RefCell<Vec<(String, &'static str)>>,
}

impl Answers {
    fn new(name: &str, recorded: Option<Vec<Entry>>) -> Answers {
        Answers { name: name.to_owned(), recorded, given: RefCell::default(), masks: RefCell::default() }
    }

    /// Records `placeholder` in place of text that differs from run to run, such as a namespace. A replay puts its own
    /// text back.
    pub fn mask(&self, text: &str, placeholder: &'static str) {
        self.masks.borrow_mut().push((text.to_owned(), placeholder));
    }

    /// The program's answer to `input`. A replay looks it up, and never calls `ask`.
    pub fn to(&self, about: &str, input: &Value, ask: impl FnOnce() -> Value) -> Value {
        let (about, digest) = (self.masked(about), sha256(self.masked(&input.to_string()).as_bytes())[..16].to_owned());
        let answer = match &self.recorded {
            None => serde_json::from_str(&self.masked(&ask().to_string())).unwrap(),
            Some(entries) => match entries.iter().find(|entry| entry.about == about && entry.input == digest) {
                Some(entry) => entry.answer.clone(),
                None => panic!("no answer is recorded for {about}, with this input:\n{input}\n{}", advice(&self.name)),
            },
        };
        let unmask = |text: String, (real, placeholder): &(String, &str)| text.replace(placeholder, real);
        let unmasked = self.masks.borrow().iter().fold(answer.to_string(), unmask);
        self.given.borrow_mut().push(Entry { about, input: digest, answer });
        serde_json::from_str(&unmasked).unwrap()
    }

    /// The generator of a seeded test. A replay ignores `SEED`.
    pub fn rng(&self) -> Rng {
        if self.recorded.is_some() { Rng::with_seed(1) } else { strings::seeded() }
    }

    /// How many cases to generate. A replay ignores `CASES`.
    pub fn cases(&self, default: u64) -> usize {
        (if self.recorded.is_some() { default } else { strings::setting("CASES", default) }) as usize
    }

    fn masked(&self, text: &str) -> String {
        self.masks.borrow().iter().fold(text.to_owned(), |text, (real, placeholder)| text.replace(real, placeholder))
    }

    fn assert_all_are(&self, recorded: &[Entry]) {
        let given = self.given.borrow();
        if let Some(index) = (0..given.len().max(recorded.len())).find(|&index| given.get(index) != recorded.get(index))
        {
            let [now, then] =
                [given.get(index), recorded.get(index)].map(|entry| serde_json::to_string(&entry).unwrap());
            panic!("line {} differs.\nrecorded: {then}\nthis run: {now}\n{}", index + 1, advice(&self.name));
        }
    }
}

fn path(name: &str) -> PathBuf {
    tools::repository(&format!("e2e/fixtures/recorded/{name}.jsonl"))
}

fn read(name: &str) -> Vec<Entry> {
    let lines = fs::read_to_string(path(name)).unwrap_or_else(|error| panic!("{error}\n{}", advice(name)));
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn advice(name: &str) -> String {
    let module = name.split('.').next().unwrap();
    format!(
        "If the change is meant, record e2e/fixtures/recorded/{name}.jsonl again where the real programs are \
         installed: RECORD_ANSWERS=1 NO_SKIP=1 make test ARGS={module}::"
    )
}
