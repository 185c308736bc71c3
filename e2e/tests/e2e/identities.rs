//! Whose credentials reach AWS.

use std::collections::BTreeSet;
use std::process::Command;

use nodeadm_e2e::api::{Id, text};
use nodeadm_e2e::aws::ACCOUNT;
use nodeadm_e2e::process::succeed;
use nodeadm_e2e::scenario::{CLUSTER, Scenario};
use nodeadm_e2e::site::INFRASTRUCTURE;
use nodeadm_e2e::{tools, wait};
use serde_json::{Value, json};

use crate::mirror::mirrored;
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![NOTHING;
        allowed_namespaces_are_checked_at_every_hop_on_every_use,
        a_static_identity_signs_with_its_own_keys,
        a_cycle_of_roles_is_refused,
        a_refused_role_is_named_and_reported_once,
        a_role_is_assumed_for_an_hour_at_most_and_without_policy_arns,
        a_secret_left_in_an_earlier_account_is_reported,
        the_printed_policy_allows_exactly_the_calls_that_are_made,
    ]
}

const ROLE: &str = "AWSClusterRoleIdentity";
const OTHER_ACCOUNT: &str = "222233334444";

fn identity(s: &Scenario, kind: &str, name: &str) -> Id {
    Id::new(INFRASTRUCTURE, kind, "", &format!("{}-{name}", s.namespace))
}

fn named(identity: &Id) -> Value {
    json!({"kind": identity.kind, "name": identity.name})
}

fn add_role(s: &Scenario, role: &Id, source: Value, allowed: Value) {
    let arn = format!("arn:aws:iam::{OTHER_ACCOUNT}:role/{}", role.name);
    s.api.create(
        &role.with(json!({"spec": {"roleARN": arn, "sourceIdentityRef": source, "allowedNamespaces": allowed}})),
    );
}

/// Gives the control plane a role in the other account.
fn use_new_role(s: &Scenario) -> Id {
    let role = identity(s, ROLE, "role");
    add_role(s, &role, json!({"kind": "AWSClusterControllerIdentity", "name": "default"}), json!({}));
    s.api.patch(&s.control_plane(CLUSTER), json!({"spec": {"identityRef": named(&role)}}));
    role
}

fn mirror_as(s: &Scenario, identity: &Id) {
    s.api.patch(&s.control_plane(CLUSTER), json!({"spec": {"identityRef": named(identity)}}));
    s.add_pool("p", "AWSMachinePool", mirrored(json!({})));
}

fn allowed_namespaces_are_checked_at_every_hop_on_every_use(sites: &Sites) {
    let s = Scenario::with_cluster(sites.plain());
    let (outer, inner) = (identity(&s, ROLE, "outer"), identity(&s, ROLE, "inner"));
    let allow = |role: &Id, allowed: Value| s.api.patch(role, json!({"spec": {"allowedNamespaces": allowed}}));
    add_role(&s, &outer, named(&inner), Value::Null);
    add_role(&s, &inner, json!({"kind": "AWSClusterControllerIdentity", "name": "default"}), json!({"list": []}));
    mirror_as(&s, &outer);
    let _controller = s.start_controller(&["--sync-period=1s"]);
    s.await_complaint("p", "Mirrored", &format!("{} may not be used from namespace", outer.name));
    allow(&outer, json!({"list": [s.namespace]}));
    s.await_complaint("p", "Mirrored", &format!("{} may not be used from namespace", inner.name));
    s.published("p");
    assert!(s.site.aws.calls(&s.namespace).is_empty());

    allow(&inner, json!({"selector": {"matchLabels": {"kubernetes.io/metadata.name": s.namespace}}}));
    s.await_condition("p", "Mirrored", "True");
    let name = s.mirror_name("machinepool", "p");
    assert_eq!(
        s.site.aws.call_in(OTHER_ACCOUNT, "GetSecretValue", json!({"SecretId": name}))["SecretString"],
        s.userdata("p")
    );
    assert_eq!(s.site.aws.value(&name), None);

    allow(&outer, json!({"list": ["elsewhere"]}));
    s.await_complaint("p", "Mirrored", "may not be used");
}

fn a_static_identity_signs_with_its_own_keys(sites: &Sites) {
    let (s, capa) = (Scenario::new(sites.plain()), Scenario::new(sites.plain()));
    s.add_cluster(&json!({}), &json!({}));
    capa.put_secret("keys", "AccessKeyID", "STATIC");
    capa.put_secret("keys", "SecretAccessKey", "unused");
    let keys = identity(&s, "AWSClusterStaticIdentity", "keys");
    s.api.create(&keys.with(json!({"spec": {"secretRef": "keys", "allowedNamespaces": {}}})));
    mirror_as(&s, &keys);
    let _controller = s.start_controller(&["--capa-namespace", &capa.namespace]);
    s.await_condition("p", "Mirrored", "True");
    let calls = s.site.aws.calls(&s.namespace);
    assert!(!calls.is_empty() && calls.iter().all(|call| call["key"] == "STATIC"), "{calls:?}");
}

fn a_cycle_of_roles_is_refused(sites: &Sites) {
    let s = Scenario::with_cluster(sites.plain());
    let role = identity(&s, ROLE, "loop");
    add_role(&s, &role, named(&role), json!({}));
    mirror_as(&s, &role);
    let _controller = s.start_controller(&[]);
    s.await_complaint("p", "Mirrored", "loops");
    s.api.delete(&s.core("MachinePool", "p"));
    wait::until("a ledger that never reached AWS to go at once", || s.secrets("mirror").is_empty());
}

pub fn operations(calls: impl IntoIterator<Item = Value>) -> BTreeSet<String> {
    calls.into_iter().map(|call| format!("secretsmanager:{}", text(&call["operation"]))).collect()
}

/// The actions that `iam-policy` allows on the secret of this name, as moto's IAM evaluator reads the policy.
pub fn allowed(arguments: &[&str], name: &str) -> BTreeSet<String> {
    allowed_on(arguments, &format!("arn:aws:secretsmanager:us-west-2:{ACCOUNT}:secret:{name}-AbC123"))
}

/// The same for any resource.
pub fn allowed_on(arguments: &[&str], arn: &str) -> BTreeSet<String> {
    let policy = nodeadm_e2e::cli::run(&[&["iam-policy"], arguments].concat(), "").json();
    let mut evaluator = Command::new(tools::python());
    evaluator.arg(tools::repository("e2e/python/iam_policy.py")).arg(arn);
    succeed(&mut evaluator, policy.to_string().as_bytes()).lines().map(str::to_owned).collect()
}

fn the_printed_policy_allows_exactly_the_calls_that_are_made(sites: &Sites) {
    for mode in ["Mirror", "Fetch"] {
        let (s, _controller) = Scenario::running(sites.plain(), &["--sync-period=1s"]);
        s.add_pool("p", "AWSMachinePool", json!({"secretsManager": {"mode": mode, "kmsKeyID": "one"}}));
        s.await_condition("p", "Mirrored", "True");
        let name = text(&s.status("p")["secretsManagerName"]).to_owned();
        s.site.aws.call_in(ACCOUNT, "PutSecretValue", json!({"SecretId": name, "SecretString": "by hand"}));
        s.site.aws.call_in(ACCOUNT, "DeleteSecret", json!({"SecretId": name}));
        s.api.patch(&s.control_plane(CLUSTER), json!({"spec": {"additionalTags": {"a": "b"}}}));
        wait::until("the repair", || {
            let made = operations(s.site.aws.calls(&s.namespace));
            ["RestoreSecret", "TagResource"].iter().all(|call| made.contains(&format!("secretsmanager:{call}")))
                && s.site.aws.describe(&name)["DeletedDate"].is_null()
                && s.site.aws.value(&name).as_deref() != Some("by hand")
        });
        s.edit_config("p", json!({"secretsManager": {"kmsKeyID": "two"}}));
        wait::until("the new key", || {
            s.site.aws.describe(text(&s.status("p")["secretsManagerName"]))["KmsKeyId"] == "two"
        });
        [s.core("MachinePool", "p"), s.cluster()].iter().for_each(|id| s.api.delete(id));
        wait::until("the clean-up", || s.secrets(&mode.replace("Fetch", "payload").to_lowercase()).is_empty());
        let policy = allowed(&["controller", "--mode", mode, "--kms-key=two", "-n", &s.namespace], &name);
        assert_eq!(operations(s.site.aws.calls(&s.namespace)), policy, "{mode}");
        assert_eq!(allowed(&["node", "-n", &s.namespace, "--cluster", CLUSTER], &name).is_empty(), mode == "Mirror");
    }
}

fn a_refused_role_is_named_and_reported_once(sites: &Sites) {
    let s = Scenario::with_cluster(sites.plain());
    let role = use_new_role(&s);
    s.site.aws.fault(&role.name, Some("deny"));
    let controller = s.start_controller(&[]);
    let machines = ["m0", "m1", "m2"];
    for machine in machines {
        s.add_machine(machine, json!({"secretsManager": {"mode": "Fetch"}}));
    }
    for machine in machines {
        let ready = s.await_complaint(machine, "Ready", "AssumeRole");
        let message = text(&ready["message"]);
        assert!(message.contains(&role.name) && !message.contains("DescribeSecret"), "{message}");
    }
    let await_retries = |count: usize| {
        let before = s.site.aws.calls(&role.name).len();
        wait::until("more attempts", || s.site.aws.calls(&role.name).len() >= before + count);
    };
    s.await_events("PayloadNotStored", machines.len());
    await_retries(2);
    assert_eq!(s.events("PayloadNotStored").len(), machines.len());
    let assumed = &s.site.aws.calls(&role.name)[0];
    let arn = text(&assumed["name"]);
    let made = BTreeSet::from([format!("sts:{}", text(&assumed["operation"]))]);
    assert_eq!(allowed_on(&["controller", "--assume-role", arn], arn), made);
    // A restart tries again at once, where the back-off would take ever longer.
    drop(controller);
    let writes = s.writes();
    let _controller = s.start_controller(&[]);
    await_retries(2);
    assert_eq!(s.writes(), writes);

    s.site.aws.fault(&role.name, None);
    s.published("m0");
}

fn a_role_is_assumed_for_an_hour_at_most_and_without_policy_arns(sites: &Sites) {
    let s = Scenario::with_cluster(sites.plain());
    let role = use_new_role(&s);
    let policies = ["arn:aws:iam::aws:policy/ReadOnlyAccess"];
    s.api.patch(&role, json!({"spec": {"durationSeconds": 43_200, "policyARNs": policies, "externalID": "ours"}}));
    let _controller = s.start_controller(&[]);
    s.add_pool("p", "AWSMachinePool", mirrored(json!({})));
    s.await_condition("p", "Mirrored", "True");
    let sent = s.site.aws.calls(&role.name)[0]["parameters"].take();
    assert_eq!((text(&sent["DurationSeconds"]), text(&sent["ExternalId"])), ("3600", "ours"));
    assert!(!sent.to_string().contains("PolicyArns"), "{sent}");
}

fn a_secret_left_in_an_earlier_account_is_reported(sites: &Sites) {
    const THIRD_ACCOUNT: &str = "555566667777";
    let (s, _controller) = Scenario::running(sites.plain(), &["--sync-period=1s"]);
    let name = s.mirror_name("machinepool", "p");
    s.add_pool("p", "AWSMachinePool", mirrored(json!({})));
    s.await_condition("p", "Mirrored", "True");
    let await_move = |from: &str, to: &str| {
        wait::until("the secret in the new account", || {
            s.site.aws.call_in(to, "DescribeSecret", json!({"SecretId": name})).is_object()
        });
        s.await_event("SecretOrphaned", &[from, &name]);
    };
    let role = use_new_role(&s);
    await_move(ACCOUNT, OTHER_ACCOUNT);
    s.api.patch(&role, json!({"spec": {"roleARN": format!("arn:aws:iam::{THIRD_ACCOUNT}:role/{}", role.name)}}));
    await_move(OTHER_ACCOUNT, THIRD_ACCOUNT);
    wait::until_eq(|| s.events("SecretOrphaned").len(), 2);
}
