//! Objects as the API server lists them, and the row and command that they give.

use nodeadm_api::Group;
use nodeadm_e2e::api::merged;
use serde_json::{Value, json};

use super::gather::{Cluster, Deployment, Fleet, Machine, Pool, Source, named};
use super::report::Report;
use super::{print, summary};
use nodeadm_manifests::flags::Connection;

const NOW: &str = "2026-05-04T09:30:00Z";

/// One cluster `c`, with a MachineDeployment, its Machine, a pool and their sources, all called `w` but for the pool's `p`.
#[derive(Clone)]
struct Objects(Value);

fn conditions(all: &[(&str, &str, &str, &str)]) -> Value {
    let condition = |(kind, status, reason, severity): &(&str, &str, &str, &str)| json!({"type": kind, "status": status, "reason": reason, "severity": severity, "message": reason, "lastTransitionTime": NOW});
    all.iter().map(condition).collect()
}

/// The status of a published config.
fn up_to_date(status: &str, reason: &str, severity: &str) -> Value {
    published("True", ("UpToDate", status, reason, severity))
}

/// The same, with this status of `Joined`.
fn published(joined: &str, up_to_date: (&str, &str, &str, &str)) -> Value {
    let can_join = if joined == "False" { "False" } else { "True" };
    let all = [("Ready", "True", "", ""), ("NodesCanJoin", can_join, "", ""), ("Joined", joined, "", ""), up_to_date];
    json!({"status": {"ready": true, "observedGeneration": 1, "userdataBytes": 900, "conditions": conditions(&all)}})
}

fn unpublished(reason: &str, severity: &str) -> Value {
    let conditions = conditions(&[("Ready", "False", reason, severity)]);
    json!({"status": {"ready": false, "userdataBytes": null, "conditions": conditions}})
}

fn entry(patch: Value) -> Value {
    let entry = json!({"name": "w", "valid": true, "userdataBytes": 900, "machinesOutOfDate": 0, "machinesStuck": 0});
    json!({"status": {"nodeGroups": [merged(merged(entry, &launch("True")), &patch)]}})
}

fn launch(joined: &str) -> Value {
    json!({"latestLaunch": {"machine": "w", "created": NOW, "content": "", "joined": joined, "reason": "Joined"}})
}

const CURRENT: (&str, &str, &str, &str) = ("UpToDate", "True", "", "");

impl Objects {
    fn healthy() -> Objects {
        let object = |name: &str, rest: Value| {
            let metadata = json!({"name": name, "namespace": "n", "generation": 1});
            merged(json!({"apiVersion": "cluster.x-k8s.io/v1beta2", "metadata": metadata}), &rest)
        };
        let machine = |kind: &str, name: &str| {
            let reference = json!({"apiGroup": Group::Own.name(), "kind": kind, "name": name});
            let infrastructure = json!({"kind": "AWSMachinePool", "name": "asg"});
            json!({"clusterName": "c", "bootstrap": {"configRef": reference}, "infrastructureRef": infrastructure})
        };
        let group = |machine: Value| json!({"spec": {"clusterName": "c", "template": {"spec": machine}}});
        let ready =
            json!({"status": {"observedGeneration": 1, "conditions": conditions(&[("NodesCanJoin", "True", "", "")])}});
        let member = json!({"labels": {"cluster.x-k8s.io/deployment-name": "w"}});
        let instances = json!({"spec": {"providerIDList": ["aws:///us-west-2-lax-1a/i-1", "aws:///us-west-2a/i-2"]}, "status": {"nodeRefs": [{"name": "a"}, {"name": "b"}]}});
        Objects(json!({
            "cluster": object("c", json!({})),
            "deployment": object("w", group(machine("NodeadmConfigTemplate", "w"))),
            "template": object("w", merged(ready, &entry(json!({})))),
            "machine": object("w", json!({"metadata": member, "spec": machine("NodeadmConfig", "w")})),
            "config": object("w", up_to_date("True", "", "")),
            "pool": object("p", merged(group(machine("NodeadmConfig", "p")), &instances)),
            "poolConfig": object("p", up_to_date("True", "", "")),
        }))
    }

    fn with(&self, patch: Value) -> Objects {
        Objects(merged(self.0.clone(), &patch))
    }

    fn read<T>(&self, keys: &[&str], read: fn(Value) -> serde_json::Result<T>) -> Vec<T> {
        keys.iter().filter_map(|key| self.0.get(key)).map(|object| read(object.clone()).unwrap()).collect()
    }

    fn fleet(&self) -> Fleet {
        Fleet {
            clusters: Some(named(self.read(&["cluster"], Cluster::read), |it| &it.view.metadata)),
            deployments: self.read(&["deployment"], Deployment::read),
            pools: self.read(&["pool"], Pool::read),
            machines: Some(self.read(&["machine"], Machine::read)),
            templates: [(Group::Own, named(self.read(&["template"], Source::read), |it| &it.metadata))].into(),
            configs: [(Group::Own, named(self.read(&["config", "poolConfig"], Source::read), |it| &it.metadata))]
                .into(),
            ..Default::default()
        }
    }
}

fn report(fleet: &Fleet, name: &str) -> Report {
    let reports = summary::summarize(fleet, &Connection::default(), NOW.parse().unwrap());
    reports.into_iter().find(|report| report.name == name).unwrap()
}

/// From VALID to AWS, with `!` if the group makes the command exit with 1.
fn row(fleet: &Fleet, name: &str) -> String {
    let report = report(fleet, name);
    assert!(!report.needs_attention() || !report.notes.is_empty() || report.nodes.is_none(), "it must say why");
    print::cells(&report)[3..10].join(" ") + if report.needs_attention() { " !" } else { "" }
}

#[test]
fn a_deployment_is_fine_only_when_its_statuses_say_so() {
    let mirror = json!({"mirror": {"state": "Failed", "message": "denied"}});
    let fetch = json!({"spec": {"secretsManager": {"mode": "Fetch"}}});
    let fetching = json!({"spec": {"template": fetch}});
    let not_stored = entry(json!({"valid": false, "reason": "PayloadNotStored", "message": "no such key"}));
    let untried = entry(json!({"latestLaunch": null}));
    let failed = entry(merged(launch("False"), &json!({"cannotJoin": "Machine w: no Node"})));
    let invalid = entry(json!({"valid": false, "latestLaunch": null, "userdataBytes": null, "message": "maxPod"}));
    let rows = [
        (json!({}), "yes yes 1/1 0 0 - -"),
        (json!({"template": untried, "config": published("Unknown", CURRENT)}), "yes unproven 0/1 0 0 - -"),
        (json!({"template": failed, "config": published("False", CURRENT)}), "yes NO 0/1 0 1 - - !"),
        (json!({"template": failed, "machine": null}), "yes NO 0/0 0 0 - - !"),
        (json!({"config": published("False", CURRENT)}), "yes yes 0/1 0 1 - - !"),
        (json!({"template": entry(json!({"reason": "WaitingForTurn"}))}), "yes yes 1/1 0 0 waiting -"),
        (json!({"machine": null}), "yes yes 0/0 0 0 - -"),
        (json!({"machine": {"metadata": {"deletionTimestamp": NOW}}}), "yes yes 0/0 0 0 - -"),
        (json!({"config": up_to_date("False", "TemplateChanged", "Info")}), "yes yes 0/1 1 0 - -"),
        (json!({"config": up_to_date("Unknown", "NextNodeUnknown", "")}), "yes yes ?/1 ? 0 - -"),
        (json!({"config": unpublished("InvalidSpec", "Error")}), "yes yes 0/1 0 1 - - !"),
        (json!({"config": unpublished("WaitingForKubeconfig", "Info")}), "yes yes 0/1 0 0 - -"),
        (json!({"config": {"status": null}}), "yes yes ?/1 ? ? - - !"),
        (json!({"config": {"metadata": {"generation": 2}}}), "yes yes ?/1 ? ? - - !"),
        (json!({"config": null}), "yes yes ?/1 ? ? - - !"),
        (json!({"template": invalid}), "NO ? 1/1 0 0 - - !"),
        (
            json!({"template": entry(json!({"userdataBytes": null, "latestLaunch": null, "message": "no Secret"}))}),
            "? ? 1/1 0 0 - - !",
        ),
        (json!({"template": entry(json!({"cannotJoin": "AL2"}))}), "yes NO 1/1 0 0 - - !"),
        (json!({"template": entry(json!({"reason": "RolloutBlocked"}))}), "yes yes 1/1 0 0 BLOCKED - !"),
        (json!({"template": entry(json!({"machinesOutOfDate": 1}))}), "yes yes ?/1 ? 0 - -"),
        (json!({"template": entry(mirror)}), "yes yes 1/1 0 0 - mirror:Failed !"),
        (json!({"template": fetching, "config": fetch}), "yes yes 1/1 0 0 - payload:Stored"),
        (json!({"config": unpublished("PayloadNotStored", "Warning")}), "yes yes 0/1 0 1 - payload:Failed !"),
        (
            json!({"template": merged(fetching.clone(), &not_stored), "config": fetch}),
            "NO yes 1/1 0 0 - payload:Failed !",
        ),
        (json!({"template": entry(json!({"name": "other"}))}), "? ? ?/1 ? 0 ? ? !"),
        (json!({"template": {"metadata": {"generation": 2}}}), "? ? ?/1 ? 0 ? ? !"),
        (json!({"template": merged(json!({"status": {"conditions": []}}), &untried)}), "yes ? 1/1 0 0 - - !"),
        (
            json!({"template": merged(json!({"status": {"conditions": conditions(&[("NodesCanJoin", "Unknown", "", "")])}}), &untried)}),
            "yes ? 1/1 0 0 - - !",
        ),
        (json!({"template": null}), "NO ? ?/1 ? 0 ? ? !"),
        (json!({"cluster": {"spec": {"paused": true}}}), "? ? ?/1 ? ? ? ? !"),
        (json!({"cluster": null}), "? ? ?/1 ? ? ? ? !"),
        // The Machine is then a group of its own.
        (json!({"deployment": null, "machine": {"status": {"nodeRef": {"name": "a"}}}}), "yes yes 1/1 0 0 - -"),
    ];
    for (patch, wanted) in rows {
        assert_eq!(row(&Objects::healthy().with(patch.clone()).fleet(), "w"), wanted, "{patch}");
    }
}

#[test]
fn a_pool_is_fine_only_when_its_config_says_so() {
    let in_aws = |mode: &str, status: &str, severity: &str| {
        let mut config = up_to_date("True", "", "");
        let mirrored = conditions(&[("Mirrored", status, "", severity)])[0].take();
        config["status"]["conditions"].as_array_mut().unwrap().push(mirrored);
        merged(config, &json!({"spec": {"secretsManager": {"mode": mode}}}))
    };
    let rows = [
        (in_aws("Mirror", "True", ""), "yes yes 2/2 0 0 - mirror:Synced"),
        (in_aws("Fetch", "True", ""), "yes yes 2/2 0 0 - payload:Stored"),
        (in_aws("Fetch", "False", "Info"), "yes yes 2/2 0 0 - payload:Pending"),
        (in_aws("Fetch", "False", "Warning"), "yes yes 2/2 0 0 - payload:Failed !"),
        (up_to_date("False", "PayloadNotStored", "Warning"), "NO yes 0/2 2 0 - payload:Failed !"),
        (unpublished("PayloadNotStored", "Warning"), "NO ? 0/2 0 2 - payload:Failed !"),
        (json!({}), "yes yes 2/2 0 0 - -"),
        (up_to_date("False", "InstancesOutOfDate", "Info"), "yes yes ?/2 some 0 - -"),
        (up_to_date("Unknown", "InstancesUnknown", ""), "yes yes ?/2 ? 0 - -"),
        (up_to_date("False", "ChangeHeld", "Warning"), "yes yes 0/2 2 0 held -"),
        (up_to_date("False", "ChangeSettling", "Info"), "? ? ?/2 ? ? settling ? !"),
        (up_to_date("False", "InvalidSpec", "Error"), "NO yes 0/2 2 0 - - !"),
        (up_to_date("False", "ReferenceNotFound", "Warning"), "? yes 0/2 2 0 - - !"),
        (unpublished("InvalidSpec", "Error"), "NO ? 0/2 0 2 - - !"),
        (json!({"metadata": {"generation": 2}}), "? ? ?/2 ? ? ? ? !"),
    ];
    for (patch, wanted) in rows {
        assert_eq!(row(&Objects::healthy().with(json!({"poolConfig": patch})).fleet(), "p"), wanted, "{patch}");
    }
}

#[test]
fn a_pools_instances_are_current_only_with_their_nodes() {
    let rolled_back = ("UpToDate", "False", "RolledBack", "Warning");
    let rows = [
        (published("Unknown", CURRENT), 0, "yes unproven 0/2 0 0 - -"),
        (published("True", CURRENT), 1, "yes yes ?/2 0 0 - -"),
        (published("False", CURRENT), 0, "yes NO 0/2 0 2 - - !"),
        (published("False", CURRENT), 1, "yes NO ?/2 ? some - - !"),
        (published("False", rolled_back), 2, "yes NO 0/2 2 0 ROLLED-BACK - !"),
    ];
    for (config, nodes, wanted) in rows {
        let patch = json!({"poolConfig": config, "pool": {"status": {"nodeRefs": vec![json!({"name": "a"}); nodes]}}});
        assert_eq!(row(&Objects::healthy().with(patch.clone()).fleet(), "p"), wanted, "{patch}");
    }
}

#[test]
fn what_a_forbidden_list_hides_is_unknown() {
    let healthy = || Objects::healthy().fleet();
    assert_eq!(row(&Fleet { machines: None, ..healthy() }, "w"), "yes yes ?/? ? ? - - !");
    assert_eq!(row(&Fleet { configs: Default::default(), ..healthy() }, "w"), "yes yes ?/1 ? ? - - !");
    assert_eq!(row(&Fleet { templates: Default::default(), ..healthy() }, "w"), "? ? ?/1 ? 0 ? ? !");
}

#[test]
fn a_command_is_given_only_where_it_rolls_the_group_to_nodes_that_work() {
    let stale = Objects::healthy().with(json!({
        "config": up_to_date("False", "TemplateChanged", "Info"),
        "poolConfig": up_to_date("False", "InstancesOutOfDate", "Info"),
    }));
    let applied = |fields: Value| json!({"metadata": {"managedFields": [{"manager": "flux", "operation": "Apply", "fieldsV1": {"f:spec": fields}}]}});
    let topology = json!({
        "cluster": {"spec": {"topology": {"workers": {"machineDeployments": [{"name": "a"}, {"name": "b", "rollout": {"after": NOW}}]}}}},
        "deployment": {"metadata": {"labels": {"topology.cluster.x-k8s.io/deployment-name": "b"}}},
    });
    let outgoing = json!({"conditions": conditions(&[("UpToDate", "False", "", "")])});
    let frozen = up_to_date("False", "Frozen", "Info");
    let rows = [
        ("w", json!({}), r#"/w --type merge -p '{"spec":{"rollout":{"after":"2026-05-04T09:30:00Z"}}}'"#),
        ("w", json!({"deployment": {"apiVersion": "cluster.x-k8s.io/v1beta1"}}), r#"{"spec":{"rolloutAfter":"#),
        ("w", json!({"deployment": {"spec": {"strategy": {"type": "OnDelete"}}}}), "delete machine.cluster.x-k8s.io/w"),
        ("w", topology, "/machineDeployments/1/rollout/after"),
        ("w", json!({"deployment": applied(json!({"f:rollout": {"f:after": {}}}))}), "none: flux manages"),
        ("w", json!({"machine": {"status": outgoing}}), "none: Cluster API is already"),
        ("w", json!({"machine": {"status": {"v1beta2": outgoing}}}), "none: Cluster API is already"),
        ("w", json!({"template": entry(json!({"valid": false}))}), "none: mend"),
        ("w", json!({"template": entry(json!({"cannotJoin": "AL2"}))}), "none: mend"),
        ("w", json!({"template": {"metadata": {"generation": 2}}}), "none: wait"),
        ("w", json!({"deployment": {"spec": {"paused": true}}}), "none: the MachineDeployment has spec.paused"),
        ("w", json!({"deployment": null}), "none: nothing would make"),
        ("p", json!({}), "start-instance-refresh --region us-west-2 --auto-scaling-group-name asg"),
        (
            "p",
            json!({"pool": {"spec": {"template": {"spec": {"infrastructureRef": {"name": "a'; b"}}}}}}),
            r"'a'\''; b'",
        ),
        ("p", json!({"poolConfig": frozen}), "patch nodeadmconfig.nodeadm.bootstrap.cluster.x-k8s.io/p"),
        ("p", json!({"poolConfig": merged(applied(json!({"f:updatePolicy": {}})), &frozen)}), "none: flux manages"),
    ];
    for (name, patch, wanted) in rows {
        let roll = report(&stale.with(patch.clone()).fleet(), name).roll.unwrap();
        let said = roll.command.unwrap_or_else(|| format!("none: {}", roll.remark.unwrap()));
        assert!(said.contains(wanted), "{patch}: {said}");
    }
}
