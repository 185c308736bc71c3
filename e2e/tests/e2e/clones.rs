//! The controller finds each node's group in the objects as Cluster API's real manager makes and marks them.

use nodeadm_api::{CONFIG_KIND, TEMPLATE_KIND};
use nodeadm_e2e::api::{Id, items, merged, text};
use nodeadm_e2e::cluster_api::NEEDS;
use nodeadm_e2e::launch::{Kind, NodeGroup};
use nodeadm_e2e::recording::{self, Answers};
use nodeadm_e2e::scenario::{CLUSTER, Scenario};
use nodeadm_e2e::wait;
use serde_json::{Value, json};

use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all = tests![NEEDS; what_cluster_api_makes_is_published_for_its_group];
    all.extend(tests![NOTHING; replay_what_cluster_api_makes_is_published_for_its_group]);
    all
}

const RECORDING: &str = "clones.objects";

fn what_cluster_api_makes_is_published_for_its_group(sites: &Sites) {
    let s = Scenario::new(sites.with_cluster_api());
    recording::check(RECORDING, |answers| drop(made_by_cluster_api(&s, answers)));
    assert_each_is_published_for_its_group(&s);
}

fn replay_what_cluster_api_makes_is_published_for_its_group(sites: &Sites) {
    let s = Scenario::new(sites.plain());
    recording::replay(RECORDING, |answers| {
        for mut object in made_by_cluster_api(&s, answers) {
            for owner in object["metadata"]["ownerReferences"].as_array_mut().unwrap() {
                owner["uid"] = s.api.get(&s.core(text(&owner["kind"]), text(&owner["name"])))["metadata"]["uid"].take();
            }
            s.api.create(&object);
        }
    });
    assert_each_is_published_for_its_group(&s);
}

/// Creates a cluster, and asks what becomes of a MachineDeployment and a MachinePool in it. Owners come first.
fn made_by_cluster_api(s: &Scenario, answers: &Answers) -> Vec<Value> {
    answers.mask(&s.namespace, "NAMESPACE");
    s.add_cluster(&json!({"metadata": {"name": s.namespace}}), &json!({}));
    s.provision(&s.namespace, CLUSTER);
    let spec = json!({"files": [{"path": "/etc/team", "template": true, "content": "group-is-{{nodeGroup.name}}."}]});
    let manifests = [(Kind::Deployment, "web"), (Kind::Pool, "batch")]
        .map(|(kind, name)| NodeGroup::new(s, kind, name).manifest(&spec))
        .concat();
    let made = answers.to("a MachineDeployment and a MachinePool", &json!(manifests), || {
        manifests.iter().for_each(|object| drop(s.api.create(object)));
        wait::until_ok("Cluster API to clone and adopt the configs", || snapshot(s))
    });
    items(&made).to_vec()
}

/// The objects with fixed names in place of the generated ones. An error until Cluster API has finished with them.
fn snapshot(s: &Scenario) -> Result<Value, Value> {
    let owners = ["MachineDeployment", "MachineSet", "Machine", "MachinePool"].map(|kind| s.core(kind, ""));
    let mut objects = Vec::new();
    for id in owners.into_iter().chain([s.template(""), s.config("")]) {
        objects.extend(s.api.list(&id, "").iter().map(without_server_fields));
    }
    let is_adopted = |object: &Value| {
        let owner_kind = text(&object["metadata"]["ownerReferences"][0]["kind"]);
        match text(&object["kind"]) {
            CONFIG_KIND => ["Machine", "MachinePool"].contains(&owner_kind),
            TEMPLATE_KIND => owner_kind == "Cluster",
            "MachineDeployment" => object["metadata"]["annotations"].is_object(),
            _ => !owner_kind.is_empty(),
        }
    };
    if objects.len() != 7 || !objects.iter().all(is_adopted) {
        return Err(objects.into());
    }
    let (set, machine) = (&objects[1]["metadata"], &objects[2]["metadata"]);
    let generated = [
        (&machine["name"], "web-set-machine"),
        (&set["name"], "web-set"),
        (&set["labels"]["machine-template-hash"], "hash"),
    ];
    let fixed = generated.iter().fold(json!(objects).to_string(), |all, (name, fixed)| all.replace(text(name), fixed));
    Ok(serde_json::from_str(&fixed).unwrap())
}

fn without_server_fields(object: &Value) -> Value {
    let metadata = &object["metadata"];
    let owners: Vec<Value> =
        items(&metadata["ownerReferences"]).iter().map(|owner| merged(owner.clone(), &json!({"uid": null}))).collect();
    Id::of(object).with(json!({
        "metadata": {"labels": metadata["labels"], "annotations": metadata["annotations"], "ownerReferences": owners},
        "spec": object["spec"],
    }))
}

fn assert_each_is_published_for_its_group(s: &Scenario) {
    let _controller = s.start_controller(&[]);
    let machine = s.api.list(&s.core("Machine", ""), "").remove(0);
    for (config, group) in [(text(&machine["spec"]["bootstrap"]["configRef"]["name"]), "web"), ("batch", "batch")] {
        let userdata = s.userdata(config);
        assert!(userdata.contains(&format!("group-is-{group}.")), "{userdata}");
    }
    assert_eq!(s.node_group("web")["name"], "web");
}
