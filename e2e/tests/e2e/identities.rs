//! Whose credentials reach AWS.

use nodeadm_e2e::api::Id;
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
