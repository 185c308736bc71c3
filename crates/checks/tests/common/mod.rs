//! Renders a spec for a plain cluster, and takes the result apart.
#![allow(dead_code, reason = "each test program uses some of these")]

use nodeadm_checks::{Refusal, Rendered};
use nodeadm_node::facts::{ClusterFacts, NodeGroupFacts};
use nodeadm_node::{Inputs, Unresolved, references_of};
use serde_json::Value;

pub const CERTIFICATE: &str = "-----BEGIN CERTIFICATE-----
MIIBgDCCASWgAwIBAgIUYRbRGKG6KgSEy0sKBfvbr7LjHkkwCgYIKoZIzj0EAwIw
FTETMBEGA1UEAwwKRXhhbXBsZSBDQTAeFw0yNjEyMjUwNDQzMDRaFw0zNjEyMjIw
NDQzMDRaMBUxEzARBgNVBAMMCkV4YW1wbGUgQ0EwWTATBgcqhkjOPQIBBggqhkjO
PQMBBwNCAAQJ1mvSLkLVyNAOM+MFTSyDqQ+n2dKUb3lu8DDsL/RmXukwtlZY5Q9d
1PYB+hXHgZ/rSZdgR1nMTgVNLFYqM0pWo1MwUTAdBgNVHQ4EFgQUD5bONwkylJ2R
qQRekfQO1T/tGx4wHwYDVR0jBBgwFoAUD5bONwkylJ2RqQRekfQO1T/tGx4wDwYD
VR0TAQH/BAUwAwEB/zAKBggqhkjOPQQDAgNJADBGAiEAmHI/fw0+ht5lhACR1aDh
3VGbYJhY2F8pCs6MwSBjWIsCIQD2SPUgskhSv0nvKZ6av+7JDldilWrf4prW4PT6
Z2eSfQ==
-----END CERTIFICATE-----
";

pub fn cluster() -> ClusterFacts {
    let mut cluster = ClusterFacts {
        name: "eks-one".into(),
        endpoint: "https://api.example.com".into(),
        service_range: "10.96.0.0/12".into(),
        region: "us-west-2".into(),
        vpc_ranges: vec!["10.0.0.0/16".into()],
        ipv6: Some(false),
        ..Default::default()
    };
    cluster.fill_placeholders();
    cluster
}

pub fn node_group(version: &str) -> NodeGroupFacts {
    NodeGroupFacts {
        kind: "MachineDeployment",
        name: "workers".into(),
        kubernetes_version: version.into(),
        ..Default::default()
    }
}

/// `values` holds the referenced values by key, whatever the object.
pub fn render_for(
    spec: Value,
    cluster: &ClusterFacts,
    node_group: &NodeGroupFacts,
    values: &Value,
) -> Result<Rendered, Refusal> {
    let spec = &serde_json::from_value(spec).unwrap();
    let value = |key: &str| values[key].as_str().map(|value| value.as_bytes().into()).ok_or(Unresolved::NoKey);
    let references =
        &references_of(spec).into_iter().map(|reference| (reference.clone(), value(&reference.key))).collect();
    nodeadm_checks::judge(Inputs { spec, cluster, node_group, references, payload_store: &Default::default() }.into())
}

pub fn render_with(spec: Value, values: &Value) -> Result<Rendered, Refusal> {
    render_for(spec, &cluster(), &node_group("v1.34.0"), values)
}

pub fn render(spec: Value) -> Result<Rendered, Refusal> {
    render_with(spec, &Value::Null)
}

/// The YAML part that starts with this line.
pub fn part(userdata: &str, first_line: &str) -> Value {
    let document = userdata[userdata.find(first_line).unwrap()..].split_once("\n\n--").unwrap().0;
    serde_yaml::from_str(&format!("{document}\n")).unwrap()
}

pub fn cloud_config(spec: Value) -> Value {
    part(&render(spec).unwrap().userdata, "#cloud-config")
}

pub fn node_config(spec: Value) -> Value {
    part(&render(spec).unwrap().userdata, "apiVersion:")["spec"].take()
}

/// The rules that refuse it.
pub fn refused_by(outcome: Result<Rendered, Refusal>) -> Vec<&'static str> {
    let findings = outcome.err().map(|refusal| refusal.findings).unwrap_or_default();
    findings.iter().filter(|finding| finding.is_error()).map(|finding| finding.rule.id).collect()
}
