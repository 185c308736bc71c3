//! Whole node groups at the edge of a rule: those that must draw nothing, beside the nearest that must.

use nodeadm_e2e::api::text;

use super::examples::{check, check_with};

fn rules_of(findings: &[serde_json::Value]) -> String {
    Vec::from_iter(findings.iter().map(|finding| text(&finding["rule"]))).join(" ")
}

fn machine(fields: &str) -> String {
    format!("# AWSMachineTemplate\nspec: {{template: {{spec: {{{fields}}}}}}}\n")
}

fn at_version(version: &str) -> String {
    format!("# MachineDeployment\nspec: {{template: {{spec: {{version: {version}}}}}}}\n")
}

#[test]
fn only_an_image_of_unknown_age_needs_to_be_recent() {
    let by_name = |name: &str| machine(&format!("ami: null, imageLookupFormat: '{name}'"));
    for (others, wanted) in [
        (String::new(), ""),
        ("# MachinePool\n{}".to_owned(), ""),
        ("# ClusterClass\n{}".to_owned(), ""),
        (by_name("amazon-eks-node-al2023-x86_64-standard-1.34-v*"), ""),
        (by_name("amazon-eks-node-al2023-x86_64-standard-1.34-v202509*"), "recent-ami"),
        (by_name("own-*"), "recent-ami"),
        (machine("ami: {id: ami-1}"), "recent-ami"),
        (at_version("v1.28.0"), "recent-ami"),
    ] {
        let found = check(&format!("instance: {{network: {{nameservers: [10.0.0.2]}}}}\n{others}"));
        assert_eq!(rules_of(&found), wanted, "{others}");
    }
}

#[test]
fn a_variable_in_a_launch_setting_is_not_taken_for_an_unset_field() {
    for fields in [
        "ami: {eksLookupType: null, id: '${AMI_ID}'}",
        "ami: {eksLookupType: '${LOOKUP}'}",
        "ami: null, imageLookupFormat: '${IMAGE}-*'",
        "cloudInit: {insecureSkipSecretsManager: '${SKIP:=true}'}",
    ] {
        assert_eq!(rules_of(&check(&machine(fields))), "", "{fields}");
    }
    assert_eq!(rules_of(&check(&machine("ami: null, instanceType: '${TYPE}'"))), "ami-lookup");
}

#[test]
fn an_ordinary_upgrade_draws_no_skew() {
    let group =
        |nodes: &str, control_plane: &str| format!("{}# AWSManagedControlPlane\n{control_plane}", at_version(nodes));
    for (nodes, control_plane, wanted) in [
        ("v1.34.2", "spec: {version: '1.34'}", ""),
        ("v1.31.0", "spec: {version: v1.34.0}", ""),
        ("v1.30.0", "spec: {version: v1.34.0}", "version-skew"),
        ("v1.34.0", "spec: {version: v1.33.0}", "version-skew"),
        ("v1.34.0", "{spec: {version: v1.34.0}, status: {version: '1.33'}}", ""),
        ("v1.34.0", "{spec: {version: v1.33.0}, status: {version: '1.34'}}", ""),
        ("v1.34.0", "status: {version: '1.33'}", "version-skew"),
        ("v1.34.0", "spec: {version: '${VERSION}'}", ""),
    ] {
        assert_eq!(rules_of(&check(&group(nodes, control_plane))), wanted, "{nodes} under {control_plane}");
    }
    let before_upgrade = check_with(&group("v1.33.0", "spec: {version: v1.33.0}"), &["--kubernetes-version=1.34"]);
    assert_eq!(rules_of(&before_upgrade), "");
}

#[test]
fn a_missing_class_is_not_reported_for_another_providers_cluster() {
    for (spec, wanted) in [
        ("topology: {classRef: {name: standard}}", "class-unknown"),
        ("topology: {classRef: {name: eks-docker-builds}}", "class-unknown"),
        ("topology: {classRef: {name: azure-default}}", ""),
        ("topology: {classRef: {name: quick-start}, controlPlane: {replicas: 3}}", ""),
        ("topology: {classRef: {name: standard}}, controlPlaneRef: {kind: KubeadmControlPlane}", ""),
        ("topology: {classRef: {name: docker}}, controlPlaneRef: {kind: AWSManagedControlPlane}", "class-unknown"),
    ] {
        assert_eq!(rules_of(&check(&format!("# Cluster\nspec: {{{spec}}}"))), wanted, "{spec}");
    }
}
