//! Compares the plugin's answers with the truth, and keeps count.

use std::collections::BTreeMap;

use serde_json::json;

use super::answer::{LiveForecast, Report};
use super::folder::{Edit, Folder};
use super::truth::Outcome;
use crate::api::text;
use crate::{cli, generated};

#[derive(Default)]
pub struct Tally {
    pub edits: usize,
    /// How often each consequence came true, by node group.
    pub truths: BTreeMap<String, usize>,
    pub right_verdicts: usize,
    pub right_renderings: usize,
    /// How often the answer was `unknown`, by who said it (`render`, or the `offline` or `live` form of `diff`) and the reason.
    pub unknown: BTreeMap<(&'static str, String), usize>,
    /// The edits that were misjudged. The details are printed.
    pub wrong: Vec<String>,
}

impl Tally {
    /// A replay has no `live` forecast.
    pub(super) fn judge(
        &mut self,
        old: &Folder,
        edit: &Edit,
        offline: &Report,
        live: Option<&LiveForecast>,
        outcome: &Outcome,
    ) {
        self.edits += 1;
        let truths: Vec<&str> = outcome.groups.iter().map(|truth| truth.consequence.as_str()).collect();
        let title = format!("edit {}, {:?} {}, {}: {truths:?}", self.edits, old.shape, old.name, edit.name);
        println!("{title}");
        truths.iter().for_each(|truth| *self.truths.entry(truth.to_string()).or_default() += 1);
        let mut faults = self.judge_diff(offline, old, outcome);
        if let Some(live) = live {
            faults.extend(self.judge_diff(&live.diff, old, outcome));
            faults.extend(self.judge_live_render(live, old, outcome));
        }
        if !faults.is_empty() {
            let objects = old.changed_from(&edit.folder).map(|object| format!("was {object}"));
            let objects = objects.chain(edit.folder.changed_from(old).map(|object| format!("is {object}")));
            let lines: Vec<String> = faults.into_iter().chain(outcome.rejection.clone()).chain(objects).collect();
            println!("WRONG: {title}\n  {}", lines.join("\n  "));
            self.wrong.push(title);
        }
    }

    fn judge_live_render(&mut self, live: &LiveForecast, folder: &Folder, outcome: &Outcome) -> Vec<String> {
        let mut faults = Vec::new();
        for (group, truth) in folder.titles().iter().zip(&outcome.groups).filter(|_| !live.diff.refuses(folder)) {
            match &truth.userdata {
                Some(published) if live.renders(group, published) => self.right_renderings += 1,
                Some(_) if let Some(reason) = live.why_not_rendered(group, folder) => {
                    *self.unknown.entry(("render", reason.to_owned())).or_default() += 1;
                }
                Some(published) => {
                    let cli::Outcome { stdout, stderr, .. } = &live.rendered;
                    let error = stderr.lines().find(|line| line.starts_with("error"));
                    let lacking = published.lines().find(|line| !stdout.contains(line));
                    faults.push(format!("render differs for {group}, and lacks {lacking:?}. {error:?}"));
                }
                None => {}
            }
        }
        faults
    }

    /// Compares `render`, with no cluster, with the templates that Cluster API generated from the folder's class.
    pub(super) fn judge_patches(&mut self, folder: &Folder, outcome: &Outcome) {
        for (title, truth) in
            folder.titles().iter().zip(&outcome.groups).filter(|(_, truth)| truth.generated.is_object())
        {
            let group = title.rsplit('/').next().unwrap();
            match generated::rendering_fault(&folder.objects, group, &json!({"NodeadmConfigTemplate": truth.generated}))
            {
                None => self.right_renderings += 1,
                Some(fault) => self.wrong.push(fault),
            }
        }
    }

    fn judge_diff(&mut self, report: &Report, folder: &Folder, outcome: &Outcome) -> Vec<String> {
        let mut faults = Vec::new();
        for (title, truth) in folder.titles().iter().zip(&outcome.groups) {
            let group = report.group(title);
            let (verdict, reason) = (text(&group["consequence"]), text(&group["reason"]));
            // One group's fault stops its whole Cluster, and nothing happens to the others.
            let is_bystander = outcome.is_rejected && report.refuses(folder) && verdict == "nothing";
            if verdict == truth.consequence || is_bystander {
                self.right_verdicts += 1;
            } else if verdict == "unknown" {
                *self.unknown.entry((report.form, reason.to_owned())).or_default() += 1;
            } else {
                faults.push(format!("{} says {verdict:?} ({reason}) of {title}; {}", report.form, truth.evidence));
            }
        }
        faults
    }

    /// A report may foretell nothing for an object that is no node group, such as a template that is out of use.
    pub(super) fn judge_other_objects<'a>(&mut self, folders: &[Folder], reports: impl Iterator<Item = &'a Report>) {
        let titles: Vec<String> = folders.iter().flat_map(Folder::titles).collect();
        for Report { form, groups } in reports {
            for group in groups.iter().filter(|group| group["consequence"] != "nothing") {
                if !titles.iter().any(|title| group["name"] == **title) {
                    let fault =
                        format!("{form} says {} of {}: {}", group["consequence"], group["name"], group["reason"]);
                    println!("WRONG: {fault}");
                    self.wrong.push(fault);
                }
            }
        }
    }
}
