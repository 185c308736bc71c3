//! The cluster's facts, which `nodeadm config check` passes whatever they hold.

use std::net::IpAddr;

use ipnet::IpNet;
use url::Url;

use super::network::certificates;
use crate::{Findings, rules};
use nodeadm_node::encoding::from_base64;
use nodeadm_node::quoted;
use nodeadm_node::resolve::BEGIN;
use nodeadm_node::{FieldPath, Inputs};

declare_rules! {
    CLUSTER_ENDPOINT "cluster-endpoint" Error {
        summary: "The API server's endpoint is not an https URL that a kubeconfig can hold.",
        reason: "nodeadm copies the endpoint into kubelet's kubeconfig unchecked, and kubelet then cannot log in.",
        example: [r#"cluster: {apiServerEndpoint: "http://api.example.com"}"#],
        fix: "Give `https://host` or `https://host:port`, or leave the field out so that the controller finds it.",
    }
    CLUSTER_CA "cluster-ca" Error {
        summary: "cluster.certificateAuthority holds no PEM certificate.",
        reason: "Kubelet would not trust the API server, so the Node would never register.",
        example: ["cluster: {certificateAuthority: bm90IFBFTQ==}"],
        fix: "Give the PEM itself, or the PEM encoded in base64 once.",
    }
    CLUSTER_CIDR "cluster-cidr" Error {
        summary: "The service range is malformed, or nodeadm would derive the wrong DNS address from it.",
        reason: "nodeadm makes the DNS address by changing the end of the range's first address. That is right only if \
            the address ends in `.0` or `::`, and otherwise pods have no DNS.",
        example: ["cluster: {cidr: 172.20.0.128/25}"],
        fix: "Give one valid range. If it does not start at `.0`, give the DNS Service's address in \
            `kubelet.config.clusterDNS`.",
    }
    CLUSTER_CIDR_FAMILY "cluster-cidr-family" Error {
        summary: "The service range is not of the cluster's IP family.",
        reason: "nodeadm takes the node's IP family from the service range, so the Node would register the wrong \
            address.",
        example: [
            r#"cluster: {cidr: "fd00::/108"}"#,
            "# AWSManagedControlPlane",
            "spec: {network: {vpc: {cidrBlock: 10.0.0.0/16}}}",
        ],
        fix: "Give the range that `aws eks describe-cluster` shows.",
    }
    CLUSTER_CIDR_OVERLAP "cluster-cidr-overlap" Error {
        summary: "The service range overlaps the VPC.",
        reason: "EKS allows no such service range, so this one is not the cluster's. Pods would get a DNS address at \
            which nothing answers.",
        example: [
            "cluster: {cidr: 10.0.8.0/24}",
            "# AWSManagedControlPlane",
            "spec: {network: {vpc: {cidrBlock: 10.0.0.0/16}}}",
        ],
        fix: "Give the range that `aws eks describe-cluster` shows.",
    }
    CLUSTER_OUTPOST "cluster-outpost" Error {
        summary: "enableOutpost lacks an id, or its endpoint has a port.",
        reason: "On an Outpost, nodeadm needs the cluster's ID and looks the endpoint's host up. It fails without the \
            ID, or with a port.",
        example: ["cluster: {enableOutpost: true}"],
        fix: "Give `cluster.id`, and an endpoint without a port.",
    }
}

pub(super) fn check(inputs: Inputs, findings: &mut Findings) {
    check_endpoint(inputs, findings);
    check_certificate_authority(inputs, findings);
    check_service_range(inputs, findings);
    if inputs.spec.cluster.enable_outpost == Some(true) && inputs.spec.cluster.id.is_empty() {
        findings.add(
            &rules::CLUSTER_OUTPOST,
            &FieldPath::of("cluster.enableOutpost"),
            "nodeadm fails on an Outpost without the cluster's ID",
            "give cluster.id",
        );
    }
}

fn check_endpoint(inputs: Inputs, findings: &mut Findings) {
    let endpoint = &inputs.cluster.endpoint;
    let path = FieldPath::of("cluster.apiServerEndpoint");
    let usable = Url::parse(endpoint).is_ok_and(|url| url.scheme() == "https")
        && endpoint.bytes().all(|byte| byte.is_ascii_graphic());
    if !usable {
        findings.add(
            &rules::CLUSTER_ENDPOINT,
            &path,
            format!("the endpoint {} is not an https URL, so kubelet could not log in", quoted(endpoint)),
            "give the API server's address as https://host or https://host:port",
        );
    } else if inputs.spec.cluster.enable_outpost == Some(true) && endpoint["https:".len()..].contains(':') {
        findings.add(
            &rules::CLUSTER_OUTPOST,
            &path,
            "on an Outpost nodeadm looks the host up together with its port, and fails",
            "leave the port out",
        );
    }
}

fn check_certificate_authority(inputs: Inputs, findings: &mut Findings) {
    if inputs.spec.cluster.certificate_authority.is_empty() {
        return;
    }
    let decoded = from_base64(inputs.cluster.certificate_authority.as_bytes()).unwrap_or_default();
    let (pem, path) = (String::from_utf8_lossy(&decoded), FieldPath::of("cluster.certificateAuthority"));
    if pem.contains(BEGIN) {
        certificates::check(&pem, "so kubelet would not start", &path, findings);
    } else {
        findings.add(
            &rules::CLUSTER_CA,
            &path,
            "this holds no PEM certificate, so kubelet would not trust the API server",
            "give the PEM itself, or the PEM encoded in base64 once",
        );
    }
}

fn check_service_range(inputs: Inputs, findings: &mut Findings) {
    let text = &inputs.cluster.service_range;
    let path = FieldPath::of("cluster.cidr");
    let Ok(range) = text.parse::<IpNet>() else {
        let problem = format!("{} is not a range, so nodeadm would fail", quoted(text));
        return findings.add(&rules::CLUSTER_CIDR, &path, problem, "give one range, such as 10.100.0.0/16");
    };
    let (cluster, is_ipv6) = (inputs.cluster, range.addr().is_ipv6());
    let vpc = cluster
        .vpc_ranges
        .iter()
        .flat_map(|vpc| vpc.parse::<IpNet>())
        .find(|vpc| vpc.contains(&range) || range.contains(vpc));
    if cluster.is_range_declared && cluster.ipv6.is_some_and(|ipv6| ipv6 != is_ipv6) {
        let problem = format!("{text} is not of the cluster's IP family, so the node would register the wrong address");
        findings.add(&rules::CLUSTER_CIDR_FAMILY, &path, problem, "give the range that aws eks describe-cluster shows");
    } else if let Some(vpc) = vpc.filter(|_| cluster.is_range_declared) {
        let problem =
            format!("{text} overlaps the VPC's {vpc}, so it cannot be the service range and pods would have no DNS");
        findings.add(
            &rules::CLUSTER_CIDR_OVERLAP,
            &path,
            problem,
            "give the range that aws eks describe-cluster shows",
        );
    }
    let derives_dns = match range.addr() {
        IpAddr::V4(base) => base.octets()[3] == 0,
        IpAddr::V6(base) => base.to_string().ends_with("::"),
    };
    let kubelet = &inputs.spec.kubelet;
    let names_dns =
        kubelet.config.contains_key("clusterDNS") || kubelet.flags.iter().any(|flag| flag.contains("--cluster-dns"));
    if !derives_dns && !names_dns {
        findings.add(
            &rules::CLUSTER_CIDR,
            &path,
            format!("nodeadm derives the wrong DNS address from the service range {text}, so pods would have no DNS"),
            "give the DNS Service's address in kubelet.config.clusterDNS",
        );
    }
}
