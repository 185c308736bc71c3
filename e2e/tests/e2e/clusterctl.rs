//! The provider's life under the real clusterctl.

use std::fs;
use std::process::Command;

use nodeadm_api::Group;
use nodeadm_e2e::api::{Id, items, text, yaml_documents};
use nodeadm_e2e::clusterctl::{Clusterctl, VERSION, empty_site, pod};
use nodeadm_e2e::controller::Controller;
use nodeadm_e2e::process::{output, succeed};
use nodeadm_e2e::scenario::{CLUSTER, Scenario, owner_reference};
use nodeadm_e2e::site::Site;
use nodeadm_e2e::tools::{self, Need};
use nodeadm_e2e::wait;
use serde_json::{Value, json};

use crate::changes::{max_pods, max_pods_in};
use crate::mirror::mirrored;
use crate::{Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![[Need::Program("clusterctl"), Need::Program("kube-controller-manager")];
        generate_provider_needs_no_variable_and_takes_each,
        init_upgrade_and_delete_leave_users_objects_alone,
        a_move_changes_no_byte_and_deletes_nothing_in_aws,
    ]
}

/// A spec that the controller refuses.
pub fn misspelt() -> Value {
    json!({"kubelet": {"config": {"maxPod": 58}}})
}

/// Waits until the webhook denies both kinds in the scenario's group, with the fix.
pub fn await_denial(s: &Scenario) {
    let specs = [(s.template("new"), json!({"template": {"spec": misspelt()}})), (s.config("new"), misspelt())];
    for (id, spec) in specs {
        let (dry_run, object) = (format!("{}?dryRun=All", id.collection()), id.with(json!({"spec": spec})));
        wait::until_ok("a denial", || match s.api.request("POST", &dry_run, Some(&object)) {
            Err((_, message)) if message.contains("denied the request") && message.contains("maxPods") => Ok(()),
            answer => Err(answer),
        });
    }
}

fn generate_provider_needs_no_variable_and_takes_each(_: &Sites) {
    let clusterctl = Clusterctl::with_local_repositories();
    let generate = |variables: &[(&str, &str)], kind: &str| {
        let mut command =
            clusterctl.command(&["generate", "provider", "--bootstrap", "nodeadm", "--target-namespace", "other"]);
        let objects = yaml_documents(&succeed(command.envs(variables.iter().copied()), b""));
        objects.into_iter().find(|object| object["kind"] == kind).unwrap()
    };
    let arguments =
        |variables| generate(variables, "Deployment")["spec"]["template"]["spec"]["containers"][0]["args"].take();
    assert!(items(&arguments(&[])).contains(&json!("--mirror-by-default=false")));
    assert!(items(&arguments(&[("NODEADM_MIRROR_BY_DEFAULT", "true")])).contains(&json!("--mirror-by-default=true")));
    let account = generate(&[("NODEADM_IAM_ROLE", "arn:aws:iam::1:role/r")], "ServiceAccount");
    assert_eq!(account["metadata"]["annotations"]["eks.amazonaws.com/role-arn"], "arn:aws:iam::1:role/r");
    assert_eq!(generate(&[], "ClusterRoleBinding")["subjects"][0]["namespace"], "other");
}

fn init_upgrade_and_delete_leave_users_objects_alone(_: &Sites) {
    let (clusterctl, site) = (Clusterctl::with_local_repositories(), empty_site());
    let _kube_controller_manager = site.server.start_controller_manager();
    clusterctl.init(&site, VERSION, &[]);
    let s = Scenario::with_cluster(&site);
    let probe_is_admitted = || output(&mut from_the_manual(&site, "--dry-run=server"), b"").status.success();
    assert!(probe_is_admitted(), "nothing serves the webhook yet");
    let controller = pod::start(&site, "nodeadm-system");
    await_denial(&s);
    assert!(!probe_is_admitted());
    s.add_pool("p", "AWSManagedMachinePool", mirrored(max_pods(10)));
    s.await_condition("p", "Mirrored", "True");
    let secret = s.published("p");
    drop(controller);

    let (series, _) = VERSION.rsplit_once('.').unwrap();
    let next = format!("{series}.99");
    let folder = clusterctl.release.with_file_name(&next);
    fs::create_dir(&folder).unwrap();
    for file in ["bootstrap-components.yaml", "metadata.yaml"] {
        fs::write(
            folder.join(file),
            fs::read_to_string(clusterctl.release.join(file)).unwrap().replace(VERSION, &next),
        )
        .unwrap();
    }
    clusterctl.run(&site, &["upgrade", "apply", "--bootstrap", &format!("nodeadm:{next}")]);
    let deployment = Id::new("apps/v1", "Deployment", "nodeadm-system", "nodeadm-controller");
    assert!(text(&s.api.get(&deployment)["spec"]["template"]["spec"]["containers"][0]["image"]).ends_with(&next));
    let controller = pod::start(&site, "nodeadm-system");
    await_denial(&s);
    controller.settle();
    drop(controller);
    assert_eq!(s.published("p"), secret);

    clusterctl.run(&site, &["delete", "--bootstrap", "nodeadm"]);
    let kinds = "clusterroles,clusterrolebindings,deployments,roles,serviceaccounts,\
        services,validatingwebhookconfigurations,certificates,issuers";
    let left = ["get", kinds, "-A", "-o", "name"];
    wait::until("no trace of the provider", || !site.server.kubectl(&left, "").contains("nodeadm"));
    assert_eq!(s.published("p"), secret);

    succeed(&mut from_the_manual(&site, "finalizers"), b"");
    assert_eq!(s.secrets("mirror")[0]["metadata"]["finalizers"], Value::Null);
    assert_eq!(site.aws.writes(&s.namespace), ["CreateSecret"]);
}

/// The shell block of the install page that holds `word`.
fn from_the_manual(site: &Site, word: &str) -> Command {
    let manual = fs::read_to_string(tools::repository("docs/install.md")).unwrap();
    let mut blocks = manual.split("```sh\n").skip(1).filter_map(|block| block.split("```").next());
    let mut shell = Command::new("bash");
    shell.args(["-e", "-c", blocks.find(|block| block.contains(word)).unwrap()]);
    shell.env("KUBECONFIG", site.server.admin_kubeconfig()).env("KUBECACHEDIR", site.server.file("kubectl-cache"));
    shell.env("PATH", format!("{}:/usr/bin:/bin", tools::program("kubectl").parent().unwrap().display()));
    shell
}

/// What Cluster API's manager does, and clusterctl requires, before a move.
fn make_movable(s: &Scenario, owned: &[Id]) {
    let owner = owner_reference(&s.api.get(&s.cluster()));
    owned.iter().for_each(|id| drop(s.api.patch(id, json!({"metadata": {"ownerReferences": owner}}))));
    let initialized = json!({"type": "ControlPlaneInitialized", "status": "True", "reason": "Initialized", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    s.api.patch_status(&s.cluster(), json!({"conditions": [initialized]}));
    s.api.patch_status(&s.core("Machine", "m"), json!({"nodeRef": {"name": "node"}}));
}

fn a_move_changes_no_byte_and_deletes_nothing_in_aws(_: &Sites) {
    let (clusterctl, source) = (Clusterctl::with_local_repositories(), empty_site());
    let target = Site { aws: source.aws.clone(), ..empty_site() };
    let _collectors = [&source, &target].map(|site| site.server.start_controller_manager());
    clusterctl.init(&source, VERSION, &["--target-namespace", "other"]);
    clusterctl.init(&target, VERSION, &[]);
    let mut s = Scenario::new(&source);
    // The webhook would deny each of these, had it been serving.
    s.add_template("misspelt", misspelt());
    s.add_template("misspelt-and-unowned", misspelt());
    let to_move = json!({"metadata": {"labels": {"clusterctl.cluster.x-k8s.io/move": ""}}});
    s.api.patch(&s.template("misspelt-and-unowned"), to_move);
    s.add_pool("misspelt", "AWSMachinePool", misspelt());
    let refused = [s.template("misspelt"), s.template("misspelt-and-unowned"), s.config("misspelt")];
    let controllers = [pod::start(&source, "other"), pod::start(&target, "nodeadm-system")];
    await_denial(&s);
    await_denial(&Scenario::new(&target));
    s.add_cluster(&json!({"spec": {"clusterNetwork": null}}), &json!({}));
    s.put_kubeconfig(CLUSTER, source.server.port, &source.server.admin_token);
    s.add_template("t", mirrored(max_pods(10)));
    s.add_deployment("workers", "t", 0);
    s.clone_machine("workers", "m");
    let machines_userdata = s.userdata("m");
    s.launch("m");
    // Held back, so that rendering afresh in the target would show.
    s.edit_config("m", max_pods(20));
    let template = s.template("t");
    s.group = Group::Shared;
    s.add_pool("p", "AWSManagedMachinePool", mirrored(max_pods(30)));
    s.await_condition("p", "Mirrored", "True");
    let pools_userdata = s.userdata("p");
    s.put_kubeconfig(CLUSTER, 1, "the range must not be asked for again");
    let groups = [s.core("MachineDeployment", "workers"), s.core("Machine", "m"), s.core("MachinePool", "p")];
    let others = [s.control_plane(CLUSTER), template, refused[0].clone(), s.core("MachinePool", "misspelt")];
    make_movable(&s, &[&groups[..], &others].concat());
    wait::until_eq(
        || Scenario::in_namespace(&source, &s.namespace).node_group("t")["mirror"]["state"].take(),
        "Synced",
    );
    controllers[0].settle();

    let to = target.server.admin_kubeconfig();
    clusterctl.run(&source, &["move", "--namespace", &s.namespace, "--to-kubeconfig", to.to_str().unwrap()]);
    let mut moved = Scenario::in_namespace(&target, &s.namespace);
    assert_eq!(moved.userdata("m"), machines_userdata);
    for id in &refused {
        assert!(moved.api.get(id)["spec"].to_string().contains("maxPod"), "{id:?} did not move");
    }
    // Status does not move; Cluster API and CAPA write it anew.
    moved.api.patch_status(&moved.control_plane(CLUSTER), json!({"ready": true, "initialized": true}));
    moved.api.patch_status(&moved.cluster(), json!({"initialization": {"infrastructureProvisioned": true}}));
    wait::until_eq(|| moved.node_group("t")["mirror"]["state"].take(), "Synced");
    moved.await_complaint("m", "UpToDate", "launched");
    moved.group = Group::Shared;
    moved.await_condition("p", "UpToDate", "True");
    assert_eq!(moved.userdata("p"), pools_userdata);
    controllers.iter().for_each(Controller::settle);
    assert!(s.secrets("mirror").is_empty());
    await_denial(&moved);
    // Each ledger records its new UID once, and no other Secret is written.
    let mut secret_writes = Vec::from_iter(moved.writes().into_iter().filter(|write| write.contains("secrets")));
    secret_writes.sort();
    let ledgers = moved.secrets("mirror");
    let patches =
        ledgers.iter().map(|ledger| format!("patch secrets {}", ledger["metadata"]["name"].as_str().unwrap()));
    assert_eq!(secret_writes, Vec::from_iter(patches));
    assert_eq!(source.aws.writes(&s.namespace), ["CreateSecret", "CreateSecret"]);

    moved.edit_config("p", max_pods(40));
    let mirror = s.mirror_name("machinepool", "p");
    wait::until_eq(|| source.aws.value(&mirror).map(|value| max_pods_in(&value)), Some(json!(40)));
}
