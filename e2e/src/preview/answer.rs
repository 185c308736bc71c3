//! What the plugin says of a round's edits, before they are applied.

use std::fs;
use std::path::Path;

use nodeadm_node::yaml;
use serde_json::Value;

use super::folder::Folder;
use super::stage::Stage;
use crate::api::items;
use crate::cli::{self, Outcome};

/// What one `diff -o json` printed.
pub struct Report {
    /// `offline` for `diff OLD NEW`, and `live` for `diff NEW`.
    pub form: &'static str,
    pub groups: Vec<Value>,
}

impl Report {
    fn of(form: &'static str, outcome: Outcome) -> Report {
        let groups = items(&outcome.json()["nodeGroups"]).to_vec();
        let is_refused = groups.iter().any(|group| group["consequence"] == "refused");
        let has_change = groups.iter().any(|group| group["consequence"] != "nothing");
        let codes = if is_refused { 2..=2 } else { i32::from(has_change)..=1 };
        assert!(codes.contains(&outcome.code), "{outcome:#?}");
        Report { form, groups }
    }

    /// The report's entry for a node group. Null if the group is not listed.
    pub fn group(&self, title: &str) -> &Value {
        self.groups.iter().find(|group| group["name"] == title).unwrap_or(&Value::Null)
    }

    pub fn refuses(&self, folder: &Folder) -> bool {
        folder.titles().iter().any(|title| self.group(title)["consequence"] == "refused")
    }
}

/// What the plugin says when it can read the cluster.
pub struct LiveForecast {
    pub diff: Report,
    /// What `render --live` printed, for the folders that the live report does not refuse.
    pub rendered: Outcome,
}

impl LiveForecast {
    /// `render` prints equal userdata once, under the first group that has it.
    pub fn renders(&self, title: &str, userdata: &str) -> bool {
        let heading = format!("# {title}\n");
        let printed = &self.rendered.stdout;
        let heading = if printed.contains(&heading) { heading.as_str() } else { "\n" };
        let section = format!("{heading}{userdata}");
        printed.ends_with(&section) || printed.contains(&format!("{section}# Machine"))
    }

    /// The reason that `render` gave for leaving out this group of this folder.
    pub fn why_not_rendered(&self, title: &str, folder: &Folder) -> Option<&str> {
        if self.rendered.stdout.contains(&format!("# {title}\n")) {
            return None;
        }
        let file = format!("/{}/all.yaml:", folder.name);
        self.rendered.stderr.split("warning[class-unknown]: ").skip(1).find_map(|warning| {
            let mut lines = warning.lines();
            let (reason, place) = (lines.next()?, lines.next()?);
            place.contains(&file).then_some(reason)
        })
    }
}

/// Runs `diff OLD NEW`. `cluster` is the manifests of the Cluster that plain node groups belong to.
pub fn offline(cluster: &[Value], old: &[Folder], new: &[Folder]) -> Report {
    let scratch = tempfile::tempdir().unwrap();
    let [old, new] = [("old", old), ("new", new)].map(|(side, tree)| write(cluster, &scratch.path().join(side), tree));
    Report::of("offline", cli::run(&["diff", "-o", "json", &old, &new], ""))
}

pub fn live(stage: &Stage, cluster: &[Value], new: &[Folder]) -> LiveForecast {
    let scratch = tempfile::tempdir().unwrap();
    let path = write(cluster, &scratch.path().join("new"), new);
    let diff = Report::of("live", cli::live(stage.s, &["diff", "-o", "json", &path], ""));
    let sound: Vec<Folder> = new.iter().filter(|folder| !diff.refuses(folder)).cloned().collect();
    let rendered =
        cli::live(stage.s, &["render", "--live", &write(cluster, &scratch.path().join("sound"), &sound)], "");
    LiveForecast { diff, rendered }
}

fn write(cluster: &[Value], root: &Path, folders: &[Folder]) -> String {
    let files = folders.iter().map(|folder| (folder.name.as_str(), &folder.objects[..]));
    for (name, objects) in files.chain([("cluster", cluster)]) {
        fs::create_dir_all(root.join(name)).unwrap();
        fs::write(root.join(name).join("all.yaml"), yaml::to_stream(objects).unwrap()).unwrap();
    }
    root.to_str().unwrap().to_owned()
}
