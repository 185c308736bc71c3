//! A mistake in a template shows before a scale-up, and mending the template is all that it takes.

use nodeadm_api::{Group, keys};
use nodeadm_e2e::api::{Id, text};
use nodeadm_e2e::cluster_api::NEEDS;
use nodeadm_e2e::controller::Controller;
use nodeadm_e2e::scenario::{Scenario, condition};
use nodeadm_e2e::{clusterctl, tools, wait};
use serde_json::{Value, json};

use crate::changes::{max_pods, max_pods_in};
use crate::cluster_api::{apply_example, bootstrapped_machines, machine_sets, userdata_of};
use crate::clusterctl::misspelt;
use crate::topology::{apply, provision};
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    let mut all = tests![NEEDS;
        a_revert_frees_the_machines_of_a_scale_up,
        a_group_whose_nodes_cannot_join_gets_userdata_and_says_so,
    ];
    all.extend(tests![[&NEEDS[..], &[tools::Need::Program("clusterctl")]].concat();
        mending_a_variable_frees_a_machine_of_a_class,
    ]);
    all.extend(tests![NOTHING;
        a_copy_is_left_alone_while_paused_or_once_it_gave_data,
        a_copy_takes_only_what_renders_at_its_own_version,
        a_template_is_judged_before_it_has_a_group_or_a_cluster,
        a_pool_says_when_its_nodes_cannot_join,
    ]);
    all
}

fn no_typo() -> Value {
    json!({"kubelet": {"config": {"maxPod": null}}})
}

/// Waits for the template's condition to say this of its current spec, and returns the message.
#[track_caller]
fn await_verdict(s: &Scenario, template: &str, kind: &str, status: &str, reason: &str) -> String {
    wait::until_ok(&format!("{kind}={status} for {reason} on {template}"), || {
        let object = s.api.get(&s.template(template));
        let found = condition(&object["status"], kind);
        let is_current = found["observedGeneration"] == object["metadata"]["generation"];
        let is_wanted = is_current && found["status"] == status && found["reason"] == reason;
        if is_wanted { Ok(text(&found["message"]).to_owned()) } else { Err(object["status"].to_string()) }
    })
}

fn kubectl(s: &Scenario, arguments: &[&str]) -> String {
    s.site.server.kubectl(&[&["--namespace", &s.namespace], arguments].concat(), "")
}

/// What `kubectl get` prints in this column for the only object of a kind.
fn cell(s: &Scenario, kind: &str, column: &str) -> String {
    let table = kubectl(s, &["get", kind]);
    let (head, row) = table.split_once('\n').unwrap();
    row[head.find(column).unwrap()..].split(' ').next().unwrap().to_owned()
}

fn templates(controller: &Controller, state: &str) -> f64 {
    controller.metric(&format!("nodeadm_templates{{state=\"{state}\"}}"))
}

fn uids(machines: &[Value]) -> Vec<&Value> {
    machines.iter().map(|machine| &machine["metadata"]["uid"]).collect()
}

fn config_of(machine: &Value) -> &str {
    text(&machine["spec"]["bootstrap"]["configRef"]["name"])
}

fn a_revert_frees_the_machines_of_a_scale_up(sites: &Sites) {
    let s = Scenario::new(sites.with_cluster_api());
    let controller = s.start_controller(&[]);
    apply_example(&s, "machine-deployment.yaml");
    s.provision("demo", "demo");
    let first = bootstrapped_machines(&s, 3);
    kubectl(&s, &["wait", "--for=condition=Ready", "--timeout=120s", "nact/workers"]);
    let secrets = s.secrets("bootstrap");

    s.edit_template("workers", misspelt());
    kubectl(&s, &["wait", "--for=condition=Ready=False", "--timeout=120s", "nact/workers"]);
    assert!(await_verdict(&s, "workers", "Ready", "False", "InvalidSpec").contains("maxPods"));
    assert_eq!([cell(&s, "nact", "READY"), cell(&s, "nact", "REASON")], ["False", "InvalidSpec"]);
    wait::until_eq(|| [templates(&controller, "invalid"), templates(&controller, "ready")], [1.0, 0.0]);

    s.api.patch(&s.core("MachineDeployment", "workers"), json!({"spec": {"replicas": 5}}));
    wait::until_eq(|| s.node_group("workers")["machinesStuck"].take(), 2);
    let before = s.api.list(&s.core("Machine", ""), "");
    for machine in before.iter().filter(|machine| !uids(&first).contains(&&machine["metadata"]["uid"])) {
        s.await_complaint(config_of(machine), "Ready", "mend NodeadmConfigTemplate workers");
    }

    s.edit_template("workers", no_typo());
    kubectl(&s, &["wait", "--for=condition=Ready", "--timeout=120s", "nact/workers"]);
    let after = bootstrapped_machines(&s, 5);
    assert_eq!((uids(&after), machine_sets(&s)), (uids(&before), 1));
    wait::until_eq(|| s.node_group("workers")["machinesStuck"].take(), 0);
    let spec = s.api.get(&s.template("workers"))["spec"]["template"]["spec"].take();
    for machine in &after {
        assert_eq!(s.api.get(&s.config(config_of(machine)))["spec"], spec);
        assert_eq!(userdata_of(&s, machine), userdata_of(&s, &first[0]));
    }
    assert!(secrets.iter().all(|secret| s.api.get(&Id::of(secret))["data"] == secret["data"]));
    wait::until_eq(|| [templates(&controller, "invalid"), templates(&controller, "ready")], [0.0, 1.0]);
}

fn mending_a_variable_frees_a_machine_of_a_class(sites: &Sites) {
    let s = Scenario::new(sites.with_cluster_api());
    let controller = s.start_controller(&[]);
    apply(&s, &clusterctl::fill_template("clusterclass-eks-nodeadm.yaml"));
    let mut cluster = nodeadm_e2e::api::yaml_documents(&clusterctl::fill_template("cluster-template-topology.yaml"));
    let variables = cluster[0]["spec"]["topology"]["variables"].as_array_mut().unwrap();
    variables.extend([json!({"name": "maxPods", "value": 58}), json!({"name": "podCapacity", "value": {"limit": 30}})]);
    let mended = variables[..2].to_vec();
    apply(&s, &cluster[0].to_string());
    provision(&s);

    let machine = wait::until_some("a Machine", || s.api.list(&s.core("Machine", ""), "").pop());
    let generated = s.api.get(&s.config(config_of(&machine)))["metadata"]["annotations"][keys::CLONED_FROM_NAME].take();
    let place =
        "mend ClusterClass eks-nodeadm (its template or a patch) or a variable in spec.topology of Cluster made";
    let complaint = s.await_complaint(config_of(&machine), "Ready", place);
    assert!(!text(&complaint["message"]).contains(text(&generated)), "{complaint}");
    assert!(await_verdict(&s, text(&generated), "Ready", "False", "InvalidSpec").contains(place));
    await_verdict(&s, "eks-nodeadm", "Ready", "True", "Ready");

    // No node ever joins here, so the first Machine stays beside its replacement.
    s.api.patch(&s.core("Cluster", "made"), json!({"spec": {"topology": {"variables": mended}}}));
    let machines = bootstrapped_machines(&s, 2);
    assert!(uids(&machines).contains(&&machine["metadata"]["uid"]));
    assert!(machines.iter().all(|machine| max_pods_in(&userdata_of(&s, machine)) == 58));
    await_verdict(&s, text(&generated), "Ready", "Unknown", "NotInUse");
    wait::until_eq(|| templates(&controller, "invalid"), 0.0);

    s.edit_template("eks-nodeadm", json!({"kubelet": {"config": {"maxPods": "set by a patch"}}}));
    assert!(await_verdict(&s, "eks-nodeadm", "Ready", "Unknown", "DependsOnPatches").contains("maxPods"));
    assert_eq!(templates(&controller, "invalid"), 0.0);
}

fn a_group_whose_nodes_cannot_join_gets_userdata_and_says_so(sites: &Sites) {
    let s = Scenario::new(sites.with_cluster_api());
    let controller = s.start_controller(&[]);
    let example = std::fs::read_to_string(tools::repository("examples/machine-deployment.yaml")).unwrap();
    apply(&s, &example.replace("insecureSkipSecretsManager: true", "insecureSkipSecretsManager: false"));
    s.provision("demo", "demo");
    bootstrapped_machines(&s, 3);
    await_verdict(&s, "workers", "Ready", "True", "Ready");
    let message = await_verdict(&s, "workers", "NodesCanJoin", "False", "NodesCannotJoin");
    assert!(message.contains("insecureSkipSecretsManager"), "{message}");
    assert!(text(&s.node_group("workers")["cannotJoin"]).ends_with("[capa-secrets-manager]"));
    assert_eq!(cell(&s, "nact", "CAN-JOIN"), "False");
    wait::until_eq(|| s.events("NodesCannotJoin"), [message]);
    controller.await_metric("nodeadm_node_groups_cannot_join", 1.0);

    apply(&s, &example);
    await_verdict(&s, "workers", "NodesCanJoin", "True", "NodesCanJoin");
    controller.await_metric("nodeadm_node_groups_cannot_join", 0.0);
}

fn a_copy_is_left_alone_while_paused_or_once_it_gave_data(sites: &Sites) {
    let s = Scenario { group: Group::Shared, ..Scenario::new(sites.plain()) };
    s.add_cluster(&json!({}), &json!({}));
    let controller = s.start_controller(&[]);
    s.add_template("t", misspelt());
    s.add_deployment("workers", "t", 0);
    for name in ["waiting", "launched"] {
        s.clone_machine("workers", name);
        s.await_reason(name, "Ready", "InvalidSpec");
    }
    s.launch("launched");
    let generation = |name| s.api.get(&s.config(name))["metadata"]["generation"].take();
    let pause = |id: &Id, value: Value| s.api.patch(id, json!({"metadata": {"annotations": {keys::PAUSED: value}}}));
    let holders = [s.cluster(), s.core("MachineDeployment", "workers"), s.core("Machine", "waiting"), s.template("t")];

    pause(&holders[0], json!(""));
    controller.settle();
    s.edit_template("t", no_typo());
    await_verdict(&s, "t", "Ready", "Unknown", "Paused");
    for pair in holders.windows(2) {
        pause(&pair[1], json!(""));
        controller.settle();
        pause(&pair[0], Value::Null);
    }
    controller.settle();
    assert_eq!((generation("waiting"), templates(&controller, "paused")), (json!(1), 1.0));
    pause(&holders[3], Value::Null);
    s.published("waiting");
    s.await_complaint("launched", "Ready", "no longer follows the template");
    assert_eq!([generation("waiting"), generation("launched")], [2, 1]);
}

fn a_copy_takes_only_what_renders_at_its_own_version(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    let deployment = s.core("MachineDeployment", "workers");
    let edit = |machine: Value| s.api.patch(&deployment, json!({"spec": {"template": {"spec": machine}}}));
    s.add_template("t", misspelt());
    s.add_deployment("workers", "t", 0);
    edit(json!({"version": "v1.30.0"}));
    s.clone_machine("workers", "m");
    s.await_reason("m", "Ready", "InvalidSpec");

    s.add_template("later", json!({"kubelet": {"config": {"singleProcessOOMKill": true}}}));
    edit(json!({"version": "v1.34.0", "bootstrap": {"configRef": {"name": "later"}}}));
    await_verdict(&s, "later", "Ready", "True", "Ready");
    s.await_complaint("m", "Ready", "judged at v1.30.0");

    s.add_template("any", max_pods(20));
    s.api.patch(&deployment, json!({"spec": {"paused": true}}));
    edit(json!({"bootstrap": {"configRef": {"name": "any"}}}));
    controller.settle();
    assert_eq!(s.api.get(&s.config("m"))["spec"], misspelt());
    s.api.patch(&deployment, json!({"spec": {"paused": false}}));
    assert_eq!(max_pods_in(&s.userdata("m")), 20);
    assert_eq!(s.api.get(&s.config("m"))["spec"], max_pods(20));
}

fn a_template_is_judged_before_it_has_a_group_or_a_cluster(sites: &Sites) {
    let s = Scenario::new(sites.plain());
    s.add_template("t", misspelt());
    assert_eq!(s.api.get(&s.template("t"))["status"], json!({"observedGeneration": -1}));
    let controller = s.start_controller(&[]);
    assert!(await_verdict(&s, "t", "Ready", "False", "InvalidSpec").contains("maxPods"));
    wait::until_eq(|| (s.events("InvalidSpec").len(), templates(&controller, "invalid")), (1, 1.0));

    // Only some versions have this setting.
    let file = json!({"path": "/etc/token", "contentFrom": {"secret": {"name": "token", "key": "value"}}});
    s.edit_template(
        "t",
        json!({"kubelet": {"config": {"maxPod": null, "singleProcessOOMKill": true}}, "files": [file], "ignoreChecks": ["secret-in-userdata"]}),
    );
    await_verdict(&s, "t", "Ready", "False", "ReferenceNotFound");
    s.put_secret("token", "value", "text");
    assert!(await_verdict(&s, "t", "Ready", "True", "Ready").contains("without a cluster"));

    s.add_deployment("workers", "t", 0);
    await_verdict(&s, "t", "Ready", "Unknown", "WaitingForCluster");
    await_verdict(&s, "t", "NodesCanJoin", "Unknown", "InfrastructureNotSeen");
    wait::until_eq(|| templates(&controller, "waiting"), 1.0);
    s.edit_template("t", misspelt());
    await_verdict(&s, "t", "Ready", "False", "InvalidSpec");
    s.add_cluster(&json!({}), &json!({"status": {"ready": false, "initialized": false}}));
    s.edit_template("t", no_typo());
    await_verdict(&s, "t", "Ready", "Unknown", "WaitingForControlPlaneInitialization");
    s.edit_template("t", misspelt());
    await_verdict(&s, "t", "Ready", "False", "InvalidSpec");
}

fn a_pool_says_when_its_nodes_cannot_join(sites: &Sites) {
    let (s, controller) = Scenario::running(sites.plain(), &[]);
    s.add_pool("p", "AWSMachinePool", json!({}));
    let userdata = s.userdata("p");
    assert_eq!(condition(&s.status("p"), "NodesCanJoin"), Value::Null);

    let pool = s.infrastructure("AWSMachinePool", "p");
    let lookup =
        |kind| json!({"spec": {"minSize": 1, "maxSize": 1, "awsLaunchTemplate": {"ami": {"eksLookupType": kind}}}});
    s.api.create(&pool.with(lookup("AmazonLinux")));
    s.await_complaint("p", "NodesCanJoin", "Amazon Linux 2 image");
    assert_eq!((cell(&s, "nac", "CAN-JOIN"), s.userdata("p")), ("False".to_owned(), userdata));
    wait::until_eq(
        || (s.events("NodesCannotJoin").len(), controller.metric("nodeadm_node_groups_cannot_join")),
        (1, 1.0),
    );

    s.api.patch(&pool, lookup("AmazonLinux2023"));
    s.await_condition("p", "NodesCanJoin", "True");
    controller.await_metric("nodeadm_node_groups_cannot_join", 0.0);
}
