//! `clusterctl upgrade` from release 0.1: its manifests come from Git, and what it stored from the fixture.

use std::fs;

use nodeadm_api::{Group, crd};
use nodeadm_e2e::api::{Id, text};
use nodeadm_e2e::clusterctl::{self, Clusterctl, VERSION, pod};
use nodeadm_e2e::scenario::{Scenario, condition};
use nodeadm_e2e::tools::{self, Need};
use nodeadm_e2e::{crds, wait};
use serde_json::{Value, json};

use crate::clusterctl::{await_denial, misspelt};
use crate::upgrades::{put_back, what_nodes_get};
use crate::{Sites, Test, tests};

const OLD_VERSION: &str = "v0.1.0";
const OLD_COMMIT: &str = "c16b3db";

pub fn tests() -> Vec<Test> {
    tests![[Need::Program("clusterctl"), Need::Program("kube-controller-manager"), Need::Commit(OLD_COMMIT)];
        an_upgrade_replaces_no_node_and_turns_the_webhook_on,
    ]
}

fn an_upgrade_replaces_no_node_and_turns_the_webhook_on(_: &Sites) {
    let (clusterctl, site) = (Clusterctl::with_local_repositories(), clusterctl::empty_site());
    let _kube_controller_manager = site.server.start_controller_manager();
    let old_release = clusterctl.add_release_at(OLD_COMMIT);
    clusterctl.init(&site, OLD_VERSION, &[]);
    // The old controller would have created these.
    let shared_crds = old_release.join("shared-group-crds.yaml");
    site.server.kubectl(&["apply", "--server-side", "-f", shared_crds.to_str().unwrap()], "");
    for group in Group::ALL {
        crds::await_served(&site.server.api, &crd::definitions(group));
    }

    let fixture = fs::read(tools::repository(&format!("e2e/fixtures/{OLD_VERSION}.json"))).unwrap();
    let fixture: Value = serde_json::from_slice(&fixture).unwrap();
    let mut s = Scenario::in_namespace(&site, text(&fixture["namespace"]));
    put_back(&s, &fixture);
    s.add_template("admitted-before", misspelt());
    let before = (what_nodes_get(&s), secrets_but_the_next_nodes_mirror(&s));

    clusterctl.run(&site, &["upgrade", "apply", "--bootstrap", &format!("nodeadm:{VERSION}")]);
    let controller = pod::start(&site, "nodeadm-system");
    // Neither the old CRD nor the old controller had these conditions. The first template has a Secret in plain userdata.
    for (template, status) in [("t", "False"), ("admitted-before", "False")] {
        wait::until_eq(|| condition(&s.api.get(&s.template(template))["status"], "Ready")["status"].take(), status);
    }
    for group in [Group::Shared, Group::Own] {
        s.group = group;
        await_denial(&s);
    }
    s.edit_template("admitted-before", json!({"kubelet": {"labels": {"adds": "no-error"}}}));

    controller.settle();
    assert_eq!((what_nodes_get(&s), secrets_but_the_next_nodes_mirror(&s)), before);
    assert_eq!(s.node_group("t")["machinesOutOfDate"], 0);
    assert_eq!(s.events("ReplacingNodes"), [""; 0]);
    assert_eq!(site.aws.writes(&s.namespace), site.aws.writes(&s.mirror_name("machinedeployment", "workers")));
}

/// Their names and data. A MachineDeployment's mirror tells of the next node, which gets today's frames.
fn secrets_but_the_next_nodes_mirror(s: &Scenario) -> Vec<(String, Value)> {
    let mut secrets = s.api.list(&s.secret(""), "");
    secrets.retain(|secret| secret["metadata"]["ownerReferences"][0]["kind"] != "MachineDeployment");
    secrets.iter().map(|secret| (Id::of(secret).name, secret["data"].clone())).collect()
}
