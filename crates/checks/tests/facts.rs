//! Deriving a cluster's facts.

use nodeadm_api::views::{Cluster, ControlPlane};
use nodeadm_node::facts::{self, Missing, Sources, endpoint, service_range};
use serde_json::{Value, json};

#[test]
fn an_endpoint_becomes_a_url() {
    for (host, port, wanted) in [
        ("https://ABC.eks.amazonaws.com", 443, "https://ABC.eks.amazonaws.com"),
        ("https://api.example.com:6443", 443, "https://api.example.com:6443"),
        ("https://api.example.com", 6443, "https://api.example.com"),
        ("api.example.com", 443, "https://api.example.com"),
        ("api.example.com", 6443, "https://api.example.com:6443"),
        ("api.example.com:443", 0, "https://api.example.com"),
        ("10.0.0.1", 6443, "https://10.0.0.1:6443"),
        ("fd12::10", 443, "https://[fd12::10]"),
        ("[fd12::10]", 6443, "https://[fd12::10]:6443"),
        ("[fd12::10]:6443", 443, "https://[fd12::10]:6443"),
    ] {
        assert_eq!(endpoint::url(host, port).as_deref(), Some(wanted));
    }
}

#[test]
fn a_placeholder_endpoint_means_wait() {
    for host in ["", " ", "0.0.0.0", "::", "[::]", "203.0.113.123", "https://203.0.113.123:443", "fd00:dead:add:0::"] {
        assert_eq!(endpoint::url(host, 443), None, "{host}");
    }
}

#[test]
fn the_kubernetes_service_gives_the_base_of_the_range() {
    let ranges = ["10.100.8.1", "fd00:1::1", "None", "0.0.0.0"].map(service_range::around_kubernetes_service);
    assert_eq!(json!(ranges), json!(["10.100.8.0/16", "fd00:1::/108", null, null]));
}

fn range(blocks: Value, vpc: Value, asked: Option<&str>) -> Result<String, Missing> {
    let cluster: Cluster = serde_json::from_value(json!({
        "spec": {
            "clusterNetwork": {"services": {"cidrBlocks": blocks}},
            "controlPlaneRef": {"apiGroup": "controlplane.cluster.x-k8s.io", "kind": "AWSManagedControlPlane", "name": "c"},
        },
        "status": {"infrastructureReady": true},
    }))
    .unwrap();
    let control_plane: ControlPlane = serde_json::from_value(json!({
        "spec": {"eksClusterName": "c", "controlPlaneEndpoint": {"host": "c.example.com"}, "network": {"vpc": vpc}},
        "status": {"initialized": true},
    }))
    .unwrap();
    let sources = Sources {
        cluster: &cluster,
        control_plane: Some(&control_plane),
        certificate_authority: Ok("Y2E="),
        asked_service_range: asked,
    };
    facts::derive(&Default::default(), sources).map(|facts| facts.service_range)
}

#[test]
fn the_service_range_is_the_first_ipv4_block_or_the_clusters_answer() {
    let dual = json!(["fd00::/108", "10.96.0.0/12", "10.200.0.0/16"]);
    assert_eq!(range(dual.clone(), json!({}), Some("10.1.0.0/16")).unwrap(), "10.96.0.0/12");
    assert_eq!(range(json!([]), json!({}), None), Err(Missing::ServiceRange));
    assert_eq!(range(dual.clone(), json!({"ipv6": {}}), None), Err(Missing::ServiceRange));
    assert_eq!(range(dual, json!({"ipv6": {}}), Some("fd12:0:0::/108")).unwrap(), "fd12::/108");
}

#[test]
fn a_kubeconfig_is_read_within_limits() {
    use nodeadm_node::facts::kubeconfig::{Unusable, current_context};
    let sound = "current-context: a\ncontexts: [{name: a, context: {cluster: &b b}}]\n\
                 clusters: [{name: *b, cluster: {certificate-authority-data: !!str Y2E=}}]\n";
    assert_eq!(current_context(sound.as_bytes()).unwrap().cluster.certificate_authority_data, "Y2E=");
    let long = "a".repeat(30_000);
    for hostile in [
        format!("{sound}x: {}", "[".repeat(60_000)),
        format!("{sound}x: &a {{name: {long}}}\nusers: [{}]", "*a,".repeat(10_000)),
        format!("{sound}x: {}", long.repeat(3)),
    ] {
        assert_eq!(current_context(hostile.as_bytes()).err(), Some(Unusable::PastLimits));
    }
    let long_tags = format!("%TAG ! {long}\n---\n{sound}x: [{}]", "!a a,".repeat(6000));
    assert_eq!(current_context(long_tags.as_bytes()).err(), Some(Unusable::Malformed));
    assert!(current_context(format!("{sound}# {}", "[{*!".repeat(1000)).as_bytes()).is_ok());
    assert_eq!(current_context(b"").err(), Some(Unusable::NoContext));
}

#[test]
fn secondary_ranges_come_from_both_fields_of_the_control_plane() {
    let blocks = json!([{"ipv4CidrBlock": "10.1.0.0/16"}, {"ipv4CidrBlock": "banana"}]);
    let spec = json!({"secondaryCidrBlock": "100.64.0.0/16", "network": {"vpc": {"secondaryCidrBlocks": blocks}}});
    let control_plane: ControlPlane = serde_json::from_value(json!({"spec": spec})).unwrap();
    let sources = Sources {
        cluster: &Cluster::default(),
        control_plane: Some(&control_plane),
        certificate_authority: Err(""),
        asked_service_range: None,
    };
    assert_eq!(facts::known(&Default::default(), sources).secondary_vpc_ranges, ["10.1.0.0/16", "100.64.0.0/16"]);
}
