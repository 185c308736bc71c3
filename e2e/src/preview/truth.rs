//! What really became of each node group, read from the managers and AWS alone.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::folder::{Folder, Shape};
use super::stage::Stage;
use crate::api::{items, text};
use crate::launch::{Counts, Kind, NodeGroup};
use crate::scenario::{Scenario, condition};
use crate::wait;

/// A node group at rest.
#[derive(Debug, Default)]
pub struct State {
    counts: Counts,
    /// The UID of the MachineSet that new Machines come from.
    machine_set: Value,
    is_on_delete: bool,
    /// What a new Machine got, or what a pool's Secret holds. None if the controller refuses the spec.
    userdata: Option<String>,
    /// A pool's Secret is deliberately behind its inputs.
    is_held: bool,
    /// Why Cluster API cannot reconcile the topology.
    failure: Option<String>,
    /// The spec of the bootstrap template that Cluster API generated from a class. Null for a plain group.
    generated: Value,
}

/// For each folder, the state of each of its groups.
///
/// MachineDeployments rest at no replicas, so that their rollouts end at once. Each gets one Machine for a moment, to
/// show what a new node would be given.
pub fn observe(stage: &Stage, folders: &[Folder]) -> Vec<Vec<State>> {
    let s = stage.s;
    let groups: Vec<Vec<NodeGroup>> = folders.iter().map(|folder| stage.groups(folder)).collect();
    let deployments = || groups.iter().flatten().filter(|group| group.kind == Kind::Deployment);
    let scale = |replicas: u32| {
        deployments().for_each(|group| drop(s.api.patch(&group.owner(), json!({"spec": {"replicas": replicas}}))));
    };
    scale(1);
    let of_folder = |(folder, groups): (&Folder, &Vec<NodeGroup>)| {
        let topology = if folder.shape == Shape::Topology { stage.topology_condition(folder) } else { Value::Null };
        let failure = (topology["reason"] == "ReconcileFailed").then(|| text(&topology["message"]).to_owned());
        let state = |group: &NodeGroup| match group.kind {
            _ if folder.shape == Shape::Topology => State {
                failure: failure.clone(),
                generated: s.api.get(&s.template(&group.bootstrap_name()))["spec"]["template"]["spec"].take(),
                ..of_deployment(s, group)
            },
            Kind::Deployment => of_deployment(s, group),
            _ => of_pool(s, group),
        };
        groups.iter().map(state).collect()
    };
    let states = folders.iter().zip(&groups).map(of_folder).collect();
    scale(0);
    deployments().for_each(|group| wait::until_eq(|| group.machines().len(), 0));
    states
}

fn of_deployment(s: &Scenario, group: &NodeGroup) -> State {
    let machine = wait::until_some("a new Machine", || group.machines().pop());
    let config = text(&machine["spec"]["bootstrap"]["configRef"]["name"]);
    let is_refused = wait::until_ok("the controller's answer to a new Machine", || {
        let ready = condition(&s.status(config), "DataSecretAvailable");
        let is_refused = ready["reason"] == "InvalidSpec";
        if is_refused || ready["status"] == "True" { Ok(is_refused) } else { Err(ready) }
    });
    State {
        machine_set: items(&machine["metadata"]["ownerReferences"])[0]["uid"].clone(),
        is_on_delete: s.api.get(&group.owner())["spec"]["rollout"]["strategy"]["type"] == "OnDelete",
        userdata: (!is_refused).then(|| s.userdata(config)),
        ..State::default()
    }
}

fn of_pool(s: &Scenario, group: &NodeGroup) -> State {
    let config = group.bootstrap_name();
    let up_to_date = condition(&s.status(&config), "UpToDate");
    State {
        counts: group.counts(),
        userdata: (up_to_date["reason"] != "InvalidSpec").then(|| s.userdata(&config)),
        is_held: up_to_date["status"] == "False" && up_to_date["reason"] != "InstancesOutOfDate",
        ..State::default()
    }
}

/// What one edit did to a folder's groups. Only the fields that are the same in every run are recorded.
#[derive(Deserialize, Serialize)]
pub struct Outcome {
    /// The API server took every object of the edit.
    pub is_applied: bool,
    /// The edit as a whole had no effect, because of the API server or because Cluster API cannot reconcile it.
    pub is_rejected: bool,
    #[serde(skip)]
    pub rejection: Option<String>,
    pub groups: Vec<Truth>,
}

#[derive(Deserialize, Serialize)]
pub struct Truth {
    /// What became of the group's nodes, in the words of `diff -o json`.
    pub consequence: String,
    /// The spec of the bootstrap template that Cluster API generated from a class. Null for a plain group.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub generated: Value,
    /// What `render --live` must print, if the controller published the edited manifests.
    #[serde(skip)]
    pub userdata: Option<String>,
    #[serde(skip)]
    pub evidence: String,
}

impl Outcome {
    pub fn of(before: &[State], after: &[State], rejection: Option<&str>) -> Outcome {
        let is_applied = rejection.is_none();
        let rejection = rejection.map(str::to_owned).or_else(|| after[0].failure.clone());
        let truth = |(old, new): (&State, &State)| {
            let is_rotated = old.machine_set != new.machine_set;
            let consequence = if rejection.is_some() || new.userdata.is_none() {
                "refused"
            } else if (is_rotated && !new.is_on_delete) || new.counts.replacements() > old.counts.replacements() {
                "replace"
            } else if is_rotated
                || new.counts.launch_template_versions > old.counts.launch_template_versions
                || (new.machine_set.is_string() && new.userdata != old.userdata)
            {
                "new-nodes"
            } else {
                "nothing"
            };
            let evidence = format!(
                "new MachineSet: {is_rotated}, OnDelete: {}, new userdata: {}, held: {} then {}, {:?} then {:?}",
                new.is_on_delete,
                new.userdata != old.userdata,
                old.is_held,
                new.is_held,
                old.counts,
                new.counts
            );
            Truth {
                consequence: consequence.to_owned(),
                generated: if consequence == "refused" { Value::Null } else { new.generated.clone() },
                userdata: new.userdata.clone().filter(|_| rejection.is_none() && !new.is_held),
                evidence,
            }
        };
        Outcome {
            groups: before.iter().zip(after).map(truth).collect(),
            is_applied,
            is_rejected: rejection.is_some(),
            rejection,
        }
    }

    pub fn has_refusal(&self) -> bool {
        self.groups.iter().any(|truth| truth.consequence == "refused")
    }
}
