//! Holds `diff` and `render` against what the real managers do with generated edits.
//!
//! A [`Folder`] is what a team keeps in Git. In each round every folder gets one edit. The plugin is asked first, then all
//! the edits are applied together, and its answers are compared with what follows. A replay makes the same edits, and
//! holds the forms of `diff` and `render` that need no cluster against the recorded outcomes.

mod answer;
mod bootstrap;
mod folder;
mod judge;
pub mod plain;
mod stage;
pub mod topology;
mod truth;

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

pub use folder::Folder;
pub use judge::Tally;
pub use stage::Stage;

use crate::recording::Answers;
use folder::Edit;
use truth::Outcome;

pub struct Run<'a> {
    /// None in a replay.
    pub stage: Option<&'a Stage<'a>>,
    pub answers: &'a Answers,
    /// Whether to make the edits that only CAPA refuses.
    pub has_capa: bool,
    /// The manifests of the Cluster that plain node groups belong to.
    pub cluster: Vec<Value>,
}

impl Run<'_> {
    /// Makes at least this many edits.
    pub fn make_edits(&self, mut folders: Vec<Folder>, rng: &mut Rng, edits: usize) -> Tally {
        let mut states = Vec::new();
        if let Some(stage) = self.stage {
            stage.create(&self.cluster, &folders);
            states = truth::observe(stage, &folders);
        }
        let mut tally = Tally::default();
        // What puts each folder right, after an edit that the API server took and a controller refused.
        let mut repairs: Vec<Option<Folder>> = vec![None; folders.len()];
        // A live Cluster keeps the default that it was made with, so these folders' files no longer say what it holds.
        let mut with_changed_default = BTreeSet::new();
        while tally.edits < edits {
            let next = |(folder, repair): (&Folder, &mut Option<Folder>)| match repair.take() {
                Some(folder) => Edit { name: "a repair".into(), folder, is_repair: true },
                None => folder.edit(&mut rng.fork(), self.has_capa),
            };
            let round: Vec<Edit> = folders.iter().zip(&mut repairs).map(next).collect();
            let edited: Vec<Folder> = round.iter().map(|edit| edit.folder.clone()).collect();
            let offline = answer::offline(&self.cluster, &folders, &edited);
            let live = self.stage.map(|stage| answer::live(stage, &self.cluster, &edited));
            tally.judge_other_objects(&edited, live.iter().map(|live| &live.diff).chain([&offline]));
            let mut observed = self.apply(&folders, &edited, &mut states).into_iter();
            for (index, edit) in round.into_iter().enumerate() {
                let outcome = self.record_or_replay(&folders[index], &edit, observed.next());
                if edit.folder.variable_definitions() != folders[index].variable_definitions() {
                    with_changed_default.insert(index);
                }
                if !with_changed_default.contains(&index) {
                    tally.judge_patches(&edit.folder, &outcome);
                }
                if !edit.is_repair {
                    tally.judge(&folders[index], &edit, &offline, live.as_ref(), &outcome);
                }
                if outcome.is_applied {
                    let old = std::mem::replace(&mut folders[index], edit.folder);
                    repairs[index] = (outcome.has_refusal() && !edit.is_repair).then_some(old);
                }
            }
        }
        tally
    }

    /// Applies a round's edits under the real managers, and brings `states` up to date. A replay observes no outcomes.
    fn apply(&self, old: &[Folder], new: &[Folder], states: &mut Vec<Vec<truth::State>>) -> Vec<Outcome> {
        let Some(stage) = self.stage else {
            // As in a real run, the next round's `rollout.after` must be a later second than this round's.
            std::thread::sleep(Duration::from_secs(1));
            return Vec::new();
        };
        let rejections = stage.apply(old, new);
        let before = std::mem::replace(states, truth::observe(stage, new));
        (0..new.len()).map(|index| Outcome::of(&before[index], &states[index], rejections[index].as_deref())).collect()
    }

    fn record_or_replay(&self, old: &Folder, edit: &Edit, observed: Option<Outcome>) -> Outcome {
        let input = json!([old.timeless_objects(), edit.folder.timeless_objects()]);
        let recorded = self.answers.to(&format!("{}: {}", old.name, edit.name), &input, || json!(observed));
        observed.unwrap_or_else(|| serde_json::from_value(recorded).unwrap())
    }
}
