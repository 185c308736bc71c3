//! Whose credentials reach AWS.

use std::collections::BTreeSet;

use nodeadm_e2e::api::{Id, items, text};
use nodeadm_e2e::aws::ACCOUNT;
use nodeadm_e2e::scenario::{CLUSTER, Scenario};
use nodeadm_e2e::site::INFRASTRUCTURE;
use nodeadm_e2e::wait;
use serde_json::{Value, json};

use crate::mirror::mirrored;
use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![NOTHING;
        allowed_namespaces_are_checked_at_every_hop_on_every_use,
        a_static_identity_signs_with_its_own_keys,
        a_cycle_of_roles_is_refused,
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

fn mirror_as(s: &Scenario, identity: &Id) {
    s.api.patch(&s.control_plane(CLUSTER), json!({"spec": {"identityRef": named(identity)}}));
    s.add_pool("p", "AWSMachinePool", mirrored(json!({})));
}

fn allowed_namespaces_are_checked_at_every_hop_on_every_use(sites: &Sites) {
    let s = Scenario::new(sites.plain());
    s.add_cluster(&json!({}), &json!({}));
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
    let s = Scenario::new(sites.plain());
    s.add_cluster(&json!({}), &json!({}));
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

/// The actions that `iam-policy` allows on the secret of this name.
pub fn allowed(arguments: &[&str], name: &str) -> BTreeSet<String> {
    fn matches(pattern: &[u8], arn: &[u8]) -> bool {
        match (pattern, arn) {
            ([b'*', rest @ ..], _) => (0..=arn.len()).any(|skipped| matches(rest, &arn[skipped..])),
            ([wanted, rest @ ..], [found, more @ ..]) => (wanted == found || *wanted == b'?') && matches(rest, more),
            _ => pattern.is_empty() && arn.is_empty(),
        }
    }
    let arn = format!("arn:aws:secretsmanager:us-west-2:{ACCOUNT}:secret:{name}-AbC123");
    let policy = nodeadm_e2e::cli::run(&[&["iam-policy"], arguments].concat(), "").json();
    let covers = |statement: &&Value| {
        items(&statement["Resource"]).iter().any(|pattern| matches(text(pattern).as_bytes(), arn.as_bytes()))
    };
    items(&policy["Statement"])
        .iter()
        .filter(covers)
        .flat_map(|statement| items(&statement["Action"]))
        .map(|action| text(action).to_owned())
        .collect()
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
        assert_eq!(allowed(&["node"], &name).is_empty(), mode == "Mirror");
    }
}
