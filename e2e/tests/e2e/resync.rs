//! What a resync asks of the API server and of STS, and how a revocation is seen without one.

use nodeadm_e2e::api::{Id, items};
use nodeadm_e2e::controller::{self, Controller};
use nodeadm_e2e::scenario::Scenario;
use nodeadm_e2e::site::INFRASTRUCTURE;
use nodeadm_e2e::wait;
use serde_json::{Value, json};

use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![NOTHING;
        a_resync_makes_no_api_request_and_assumes_no_role,
        a_revocation_needs_no_resync,
        identities_that_may_not_be_watched_are_read_on_every_use,
    ]
}

const MODES: [(&str, &str); 2] = [("mirror", "Mirror"), ("fetch", "Fetch")];

/// A cluster with two pools. Its role selects the namespace by a label, and is assumed with static keys from `capa`.
fn cluster_with_a_role<'a>(sites: &'a Sites, capa: &Scenario) -> Scenario<'a> {
    let s = Scenario::new(sites.plain());
    let [keys, role] = ["AWSClusterStaticIdentity", "AWSClusterRoleIdentity"]
        .map(|kind| Id::new(INFRASTRUCTURE, kind, "", &s.namespace));
    capa.put_secret("keys", "AccessKeyID", "STATIC");
    capa.put_secret("keys", "SecretAccessKey", "unused");
    s.api.create(&keys.with(json!({"spec": {"secretRef": "keys", "allowedNamespaces": {}}})));
    s.api.create(&role.with(json!({"spec": {
        "roleARN": format!("arn:aws:iam::222233334444:role/{}", role.name),
        "sourceIdentityRef": {"kind": keys.kind, "name": keys.name},
        "allowedNamespaces": {"selector": {"matchLabels": {"team": "ours"}}},
    }})));
    label_namespace(&s, "ours");
    s.add_cluster(&json!({}), &json!({"spec": {"identityRef": {"kind": role.kind, "name": role.name}}}));
    for (pool, mode) in MODES {
        s.add_pool(pool, "AWSMachinePool", json!({"secretsManager": {"mode": mode}}));
    }
    s
}

fn label_namespace(s: &Scenario, team: &str) {
    s.api.patch(&Id::new("v1", "Namespace", "", &s.namespace), json!({"metadata": {"labels": {"team": team}}}));
}

fn await_mirrored(s: &Scenario) {
    for (pool, _) in MODES {
        s.await_condition(pool, "Mirrored", "True");
    }
}

fn a_resync_makes_no_api_request_and_assumes_no_role(sites: &Sites) {
    let capa = Scenario::new(sites.plain());
    let s = cluster_with_a_role(sites, &capa);
    let _controller = s.start_controller(&["--sync-period=1s", "--capa-namespace", &capa.namespace]);
    let await_resyncs = |count: usize| {
        let described = || s.site.aws.count(&s.namespace, "DescribeSecret");
        let before = described();
        wait::until("resyncs", || described() >= before + count * MODES.len());
    };
    let requests = || {
        let mut requests = controller::requests(s.site);
        requests.retain(|request| request.contains(&s.namespace) || request.contains(&capa.namespace));
        requests
    };
    await_mirrored(&s);
    wait::until_ok("two resyncs with no request", || {
        let before = requests().len();
        await_resyncs(2);
        let made = requests().split_off(before);
        if made.is_empty() { Ok(()) } else { Err(made) }
    });
    let assumed = s.site.aws.calls(&format!(":role/{}", s.namespace));
    assert_eq!(assumed.iter().map(|call| &call["key"]).collect::<Vec<_>>(), ["STATIC"]);
}

fn a_revocation_needs_no_resync(sites: &Sites) {
    let capa = Scenario::new(sites.plain());
    let s = cluster_with_a_role(sites, &capa);
    let _controller = s.start_controller(&["--sync-period=24h", "--capa-namespace", &capa.namespace]);
    await_mirrored(&s);
    label_namespace(&s, "theirs");
    s.await_complaint("mirror", "Mirrored", "AWSClusterRoleIdentity");
    label_namespace(&s, "ours");
    await_mirrored(&s);

    capa.put_secret("keys", "AccessKeyID", "ROTATED");
    wait::until("the new keys", || s.site.aws.calls(&s.namespace).iter().any(|call| call["key"] == "ROTATED"));
    let keys = Id::new(INFRASTRUCTURE, "AWSClusterStaticIdentity", "", &s.namespace);
    s.api.patch(&keys, json!({"spec": {"allowedNamespaces": {"list": ["elsewhere"]}}}));
    s.await_complaint("mirror", "Mirrored", "AWSClusterStaticIdentity");
}

fn identities_that_may_not_be_watched_are_read_on_every_use(sites: &Sites) {
    let capa = Scenario::new(sites.plain());
    let s = cluster_with_a_role(sites, &capa);
    let rbac = |kind: &str, name: &str| Id::new("rbac.authorization.k8s.io/v1", kind, "", name);
    let mut rules = s.api.get(&rbac("ClusterRole", "nodeadm-system-controller"))["rules"].take();
    for rule in rules.as_array_mut().unwrap() {
        let covers = |resource: &str| items(&rule["resources"]).contains(&Value::from(resource));
        if covers("namespaces") || covers("awsclusterroleidentities") {
            rule["verbs"] = json!(["get"]);
        }
    }
    s.api.create(&rbac("ClusterRole", &s.namespace).with(json!({"rules": rules})));
    s.api.create(&Id::new("v1", "ServiceAccount", &s.namespace, "narrow").with(json!({})));
    s.api.create(&rbac("ClusterRoleBinding", &s.namespace).with(json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": s.namespace},
        "subjects": [{"kind": "ServiceAccount", "namespace": s.namespace, "name": "narrow"}],
    })));
    let server = &s.site.server;
    let kubeconfig = server.write_kubeconfig(server.port, &server.service_account_token(&s.namespace, "narrow"));
    let flags = ["--sync-period=1s", "--namespace", &s.namespace, "--capa-namespace", &capa.namespace];
    let _controller = Controller::spawn_with(s.site, &kubeconfig, &flags).ready();
    await_mirrored(&s);
    label_namespace(&s, "theirs");
    s.await_complaint("mirror", "Mirrored", "may not be used");
}
