//! Living beside CAPA 2.11, which ships the shared group's CRDs too.

use nodeadm_api::{Group, TEMPLATE_KIND, crd, keys};
use nodeadm_e2e::api::{Id, items, merged, read_yaml, text};
use nodeadm_e2e::api_proxy::ApiProxy;
use nodeadm_e2e::controller::{self, Controller};
use nodeadm_e2e::scenario::Scenario;
use nodeadm_e2e::server::Server;
use nodeadm_e2e::site::Site;
use nodeadm_e2e::tools::{self, Need};
use nodeadm_e2e::{crds, wait};
use serde_json::{Value, json};

use crate::changes::max_pods;
use crate::mirror::mirrored;
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all = tests![NOTHING;
        crds_are_created_updated_and_left_to_capa,
        a_takeover_deletes_nothing_rewrites_nothing_and_blocks_nothing,
        fields_that_capa_would_prune_are_warned_of,
        a_policy_that_denies_crds_holds_up_neither_the_own_group_nor_crds_that_exist,
        nothing_is_deleted_or_released_while_it_is_unknown_who_has_the_group,
    ];
    all.extend(tests![[Need::Upstream]; capas_own_crds_take_the_example_whole]);
    all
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

/// A patch.
fn from_an_older_release(crd: &Value) -> Value {
    let spec = crd["spec"].to_string().replace("The login name.", "An older text.");
    json!({"spec": serde_json::from_str::<Value>(&spec).unwrap()})
}

fn is_served(controller: &Controller) -> bool {
    controller.metric("nodeadm_shared_group_served") == 1.0
}

fn capas_own_crds_take_the_example_whole(_: &Sites) {
    let server = Server::start(&[]);
    crds::install(&server.api, &capas_crds());
    let example = read_yaml(&tools::repository("examples/machine-deployment-shared-group.yaml"));
    let mut template = example.into_iter().find(|object| object["kind"] == TEMPLATE_KIND).unwrap();
    template["metadata"]["namespace"] = "default".into();
    assert_eq!(server.api.create(&template)["spec"], template["spec"]);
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
    let is_read = |line: &&String| line.contains(r#""verb":"get""#) && line.contains("/customresourcedefinitions/");
    let reads = || controller::requests(&site).iter().filter(is_read).count();
    let reads_before = reads();
    Controller::start(&site, &[]).settle();
    assert_eq!(stored(), current);
    assert_eq!(reads() - reads_before, ids.len());

    api.patch(&ids[0], from_an_older_release(&configs));
    let _controller = Controller::start(&site, &[]);
    assert_eq!(stored()[0]["spec"], current[0]["spec"]);
}

fn a_takeover_deletes_nothing_rewrites_nothing_and_blocks_nothing(_: &Sites) {
    let site = Site::new("v1beta2");
    // Three jobs run at their own moments of each period, which must leave a gap in which the controller is idle.
    let (mut s, controller) = Scenario::running(&site, &["--sync-period=8s"]);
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
    let ledger_runs = || controller.metric(r#"nodeadm_reconciles_total{task="secrets-manager""#);
    let earlier_runs = ledger_runs();
    wait::until("a resync of both ledgers", || ledger_runs() >= earlier_runs + 2.0);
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

/// Returns once the API server answers each write of a CRD with this code. Deleting the binding ends that.
fn deny_crds(site: &Site, reason: &str, code: u16) -> Id {
    let api = &site.server.api;
    let name = format!("no-crds-{:x}", fastrand::u32(..));
    let admission = |kind| Id::new("admissionregistration.k8s.io/v1", kind, "", &name);
    api.create(&admission("ValidatingAdmissionPolicy").with(json!({"spec": {
        "matchConstraints": {"resourceRules": [{
            "apiGroups": ["apiextensions.k8s.io"],
            "apiVersions": ["*"],
            "operations": ["CREATE", "UPDATE"],
            "resources": ["customresourcedefinitions"],
        }]},
        "validations": [{"expression": "false", "reason": reason, "message": "CRDs come from Git"}],
    }})));
    let binding = admission("ValidatingAdmissionPolicyBinding");
    api.create(&binding.with(json!({"spec": {"policyName": name, "validationActions": ["Deny"]}})));
    let [own, _] = crd::definitions(Group::Own);
    let (path, patch) = (format!("{}?dryRun=All", Id::of(&own).path()), from_an_older_release(&own));
    wait::until_eq(|| api.request("PATCH", &path, Some(&patch)).err().map(|(code, _)| code), Some(code));
    binding
}

fn a_policy_that_denies_crds_holds_up_neither_the_own_group_nor_crds_that_exist(_: &Sites) {
    let site = Site::new("v1beta2");
    let api = &site.server.api;
    let definitions = crd::definitions(Group::Shared);
    let ids = definitions.each_ref().map(Id::of);
    for (reason, code) in [("Invalid", 422), ("Forbidden", 403)] {
        let binding = deny_crds(&site, reason, code);
        let (s, controller) = Scenario::running(&site, &[]);
        s.add_machine("m", json!({}));
        s.published("m");
        wait::until("the refusal to be logged", || controller.process.log().contains("CRDs come from Git"));
        assert!(!is_served(&controller) && api.get(&ids[0]).is_null());

        api.delete(&binding);
        wait::until("the group to be ours once the policy is lifted", || is_served(&controller));
        drop(controller);
        ids.iter().for_each(|id| api.delete(id));
        wait::until("the CRDs to go", || ids.iter().all(|id| api.get(id).is_null()));
    }

    crds::install(api, &definitions);
    api.patch(&ids[0], from_an_older_release(&definitions[0]));
    deny_crds(&site, "Invalid", 422);
    let (mut s, controller) = Scenario::running(&site, &[]);
    s.group = Group::Shared;
    s.add_machine("m", json!({}));
    s.published("m");
    assert_eq!(controller.process.log().matches("cannot be updated").count(), 1);
}

fn nothing_is_deleted_or_released_while_it_is_unknown_who_has_the_group(_: &Sites) {
    let site = Site::new("v1beta2");
    let (mut s, controller) = Scenario::running(&site, &[]);
    for (group, name) in [(Group::Shared, "kept"), (Group::Shared, "deleted"), (Group::Own, "moved")] {
        s.group = group;
        s.add_template(name, mirrored(json!({})));
        s.add_deployment(name, name, 0);
        wait::until_eq(|| s.node_group(name)["mirror"]["state"].take(), "Synced");
    }
    drop(controller);
    s.group = Group::Shared;
    let to_shared = json!({"spec": {"template": {"spec": s.machine_spec(&s.template("kept"), "AWSMachineTemplate")}}});
    s.api.patch(&s.core("MachineDeployment", "moved"), to_shared);
    s.api.delete(&s.core("MachineDeployment", "deleted"));
    // As the garbage collector would.
    let is_orphan = |ledger: &&Value| ledger["metadata"]["ownerReferences"][0]["name"] == "deleted";
    s.api.delete(&Id::of(s.secrets("mirror").iter().find(is_orphan).unwrap()));
    let ledgers_and_aws = || (s.secrets("mirror"), site.aws.writes(&s.namespace));
    let before = ledgers_and_aws();

    let own = Scenario::in_namespace(&site, &s.namespace);
    let proxy = ApiProxy::start(&site);
    let start_and_serve_only = |machine: &str| {
        let controller = Controller::spawn_with(&site, &proxy.kubeconfig, &[]).ready();
        own.add_machine(machine, json!({}));
        own.published(machine);
        controller.settle();
        assert!(!is_served(&controller));
        assert_eq!(ledgers_and_aws(), before, "{machine}");
        controller
    };
    proxy.hang(u32::MAX, "/customresourcedefinitions");
    start_and_serve_only("while-crds-hang");
    proxy.hang(u32::MAX, "/apis/bootstrap.cluster.x-k8s.io/");
    start_and_serve_only("while-lists-hang");
    proxy.hang(0, "");

    let role = Id::new("rbac.authorization.k8s.io/v1", "ClusterRole", "", "nodeadm-system-controller");
    let rules = s.api.get(&role)["rules"].take();
    let others: Vec<_> = items(&rules).iter().filter(|rule| rule["apiGroups"][0] != "apiextensions.k8s.io").collect();
    s.api.patch(&role, json!({"rules": others}));
    wait::until("the right to be gone", || {
        !site.server.controller_may("get crd/nodeadmconfigs.bootstrap.cluster.x-k8s.io")
    });
    let controller = start_and_serve_only("while-crds-are-forbidden");
    assert!(controller.process.log().contains("--shared-group=off"));

    s.api.patch(&role, json!({"rules": rules}));
    wait::until_eq(|| s.secrets("mirror").len(), 2);
    let is_deleted = |name| !site.aws.describe(&s.mirror_name("machinedeployment", name))["DeletedDate"].is_null();
    assert_eq!(["kept", "deleted", "moved"].map(is_deleted), [false, true, false]);
}
