//! Living beside CAPA 2.11, which ships the shared group's CRDs too.

use nodeadm_api::{Group, crd, keys};
use nodeadm_e2e::api::{Id, items, merged, text};
use nodeadm_e2e::controller::Controller;
use nodeadm_e2e::scenario::Scenario;
use nodeadm_e2e::site::Site;
use nodeadm_e2e::{crds, wait};
use serde_json::{Value, json};

use crate::changes::max_pods;
use crate::mirror::mirrored;
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![NOTHING;
        crds_are_created_updated_and_left_to_capa,
        a_takeover_deletes_nothing_rewrites_nothing_and_blocks_nothing,
        fields_that_capa_would_prune_are_warned_of,
    ]
}

/// The real ones, or else ours less the fields that these tests use.
fn capas_crds() -> Vec<Value> {
    let mut all = crds::real("capa-nodeadm").unwrap_or_else(|| {
        let ours = json!(crd::definitions(Group::Shared)).to_string();
        serde_json::from_str(&ours.replace("secretsManager\"", "other\"").replace("\"instance\"", "\"another\""))
            .unwrap()
    });
    all.iter_mut().for_each(|crd| crd["metadata"]["labels"] = json!({keys::PROVIDER: "infrastructure-aws"}));
    all
}

fn is_served(controller: &Controller) -> bool {
    controller.metric("nodeadm_shared_group_served") == 1.0
}

fn crds_are_created_updated_and_left_to_capa(_: &Sites) {
    let site = Site::new("v1beta2");
    let api = &site.server.api;
    let [configs, templates] = crd::definitions(Group::Shared);
    let ids = [Id::of(&configs), Id::of(&templates)];
    let stored = || ids.each_ref().map(|id| api.get(id));
    Controller::start(&site, &["--shared-group=off"]).settle();
    assert_eq!(stored(), [Value::Null, Value::Null]);

    crds::install(api, &capas_crds());
    let capas = stored();
    let controller = Controller::start(&site, &[]);
    controller.settle();
    assert!(!is_served(&controller) && stored() == capas);

    ids.iter().for_each(|id| api.delete(id));
    wait::until("the group to be ours once CAPA's CRDs are gone", || is_served(&controller));
    drop(controller);
    let current = stored();
    Controller::start(&site, &[]).settle();
    assert_eq!(stored(), current);

    let older =
        serde_json::from_str::<Value>(&configs.to_string().replace("The login name.", "An older text.")).unwrap();
    api.patch(&ids[0], json!({"spec": older["spec"]}));
    let _controller = Controller::start(&site, &[]);
    assert_eq!(stored()[0]["spec"], current[0]["spec"]);
}

fn a_takeover_deletes_nothing_rewrites_nothing_and_blocks_nothing(_: &Sites) {
    let site = Site::new("v1beta2");
    let (mut s, controller) = Scenario::running(&site, &["--sync-period=2s"]);
    s.group = Group::Shared;
    let spec = mirrored(json!({"instance": {"localStorage": {"strategy": "RAID0"}}}));
    s.add_pool("p", "AWSManagedMachinePool", spec.clone());
    s.add_template("t", spec);
    s.add_deployment("workers", "t", 0);
    s.await_condition("p", "Mirrored", "True");
    wait::until_eq(|| s.node_group("t")["mirror"]["state"].take(), "Synced");
    let secrets = || ["bootstrap", "mirror"].map(|role| s.secrets(role));
    let before = secrets();

    // As clusterctl installs over an existing CRD.
    capas_crds().into_iter().for_each(|crd| drop(s.api.patch(&Id::of(&crd), crd)));
    wait::until("the stand-down", || !is_served(&controller));
    wait::until("our fields to be pruned", || s.api.get(&s.config("p"))["spec"]["instance"].is_null());
    controller.settle();
    let writes = s.writes();
    s.edit_config("p", max_pods(20));
    s.add_machine("capas", json!({}));
    controller.settle();
    assert_eq!((secrets(), s.writes()), (before, writes));
    assert_eq!(controller.process.log().matches("standing down").count(), 1);

    s.secrets("mirror").iter().for_each(|ledger| s.api.delete(&Id::of(ledger)));
    wait::until("the finalizers to be released", || s.secrets("mirror").is_empty());
    assert_eq!(site.aws.writes(&s.namespace), ["CreateSecret", "CreateSecret"]);
    s.group = Group::Own;
    s.add_machine("ours", json!({}));
    s.published("ours");
}

fn fields_that_capa_would_prune_are_warned_of(sites: &Sites) {
    let (mut s, _controller) = Scenario::running(sites.plain(), &[]);
    let ours_only = json!({"preBootstrapCommands": ["true"], "kubelet": {"labels": {"a": "b"}}});
    s.add_pool("own", "AWSMachinePool", ours_only.clone());
    s.published("own");
    assert_eq!(s.status("own")["warnings"], Value::Null);
    s.group = Group::Shared;
    s.add_pool("plain", "AWSMachinePool", max_pods(10));
    s.add_pool("extended", "AWSMachinePool", merged(max_pods(10), &ours_only));
    s.add_template("unused", ours_only);
    wait::until_eq(|| s.events("SpecWarning").len(), 2);
    s.published("plain");
    assert_eq!(s.status("plain")["warnings"], Value::Null);
    for status in [s.status("extended"), s.api.get(&s.template("unused"))["status"].take()] {
        let warning = text(&items(&status["warnings"])[0]).to_owned();
        assert!(warning.contains("prune spec.preBootstrapCommands, spec.kubelet.labels from"), "{warning}");
    }
}
