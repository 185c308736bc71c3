//! Generated specs of configs and templates, the Secret that they refer to, and edits of both.

use fastrand::Rng;
use serde_json::{Value, json};

use super::folder::{merge, pick, toggle, word};
use crate::api::Id;

pub const POLICIES: [&str; 3] = ["NewNodes", "Replace", "Freeze"];
/// Every spec has a file from a Secret, in plain userdata.
const CONSENT: &str = "secret-in-userdata";

pub fn secret(namespace: &str, name: &str) -> Value {
    Id::new("v1", "Secret", namespace, name).with(json!({"stringData": {"token": "first", "unused": "first"}}))
}

pub fn spec(rng: &mut Rng, secret: &str, policy: &str) -> Value {
    json!({
        "updatePolicy": policy,
        "ignoreChecks": [CONSENT],
        "kubelet": {"config": {"maxPods": rng.u8(10..), "serializeImagePulls": false}},
        "preNodeadmCommands": [format!("echo {}", word(rng))],
        "files": [{"path": "/etc/token", "contentFrom": {"secret": {"name": secret, "key": "token"}}}],
    })
}

#[derive(Clone, Copy, Debug)]
enum Change {
    PodLimit,
    Command,
    Label,
    ForbiddenLabel,
    EmptyList,
    IgnoredCheck,
    Policy,
    PolicyAndPodLimit,
    RotatedSecret,
    UnusedSecretKey,
}

/// Makes one random edit, and returns its name.
pub fn edit(rng: &mut Rng, spec: &mut Value, secret: &mut Value) -> String {
    use Change::*;
    #[rustfmt::skip]
    let change = pick(rng, &[
        PodLimit, PodLimit, Command, Label, ForbiddenLabel, EmptyList, IgnoredCheck, Policy, Policy, PolicyAndPodLimit,
        RotatedSecret, RotatedSecret, RotatedSecret, UnusedSecretKey,
    ]);
    let was = spec["updatePolicy"].clone();
    match change {
        PodLimit => spec["kubelet"]["config"]["maxPods"] = rng.u8(10..).into(),
        Command => spec["preNodeadmCommands"] = json!([format!("echo {}", word(rng))]),
        Label => spec["kubelet"]["flags"] = json!([format!("--node-labels=team={}", word(rng))]),
        ForbiddenLabel => spec["kubelet"]["flags"] = json!(["--node-labels=node-role.kubernetes.io/worker=true"]),
        EmptyList => toggle(spec, "users", json!([])),
        IgnoredCheck if spec["ignoreChecks"] == json!([CONSENT]) => {
            spec["ignoreChecks"] = json!([CONSENT, "capa-secrets-manager"])
        }
        IgnoredCheck => spec["ignoreChecks"] = json!([CONSENT]),
        Policy => spec["updatePolicy"] = pick(rng, &POLICIES).into(),
        PolicyAndPodLimit => {
            merge(
                spec,
                json!({"updatePolicy": pick(rng, &POLICIES), "kubelet": {"config": {"maxPods": rng.u8(10..)}}}),
            );
        }
        RotatedSecret => secret["stringData"]["token"] = word(rng).into(),
        UnusedSecretKey => secret["stringData"]["unused"] = word(rng).into(),
    }
    format!("{change:?} under {was}")
}
