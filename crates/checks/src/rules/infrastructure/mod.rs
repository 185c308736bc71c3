//! Settings in CAPA's and Cluster API's objects that keep good userdata from working.

pub(crate) mod autoscaler;
pub(super) mod instance_types;
pub(super) mod operating_system;
pub(crate) mod shared_group;

use nodeadm_api::spec::{Spec, UpdatePolicy};
use nodeadm_api::views::{Infrastructure, MachineGroup};

use crate::{Finding, Findings, rules};
use nodeadm_node::{FieldPath, quoted};

declare_rules! {
    CAPA_SECRETS_MANAGER "capa-secrets-manager" Warning {
        summary: "The AWSMachineTemplate lacks cloudInit.insecureSkipSecretsManager.",
        reason: "CAPA then replaces the userdata with a script that downloads it. nodeadm finds no NodeConfig, and no \
            node joins.",
        example: ["# AWSMachineTemplate", "spec: {template: {spec: {cloudInit: {insecureSkipSecretsManager: false}}}}"],
        fix: "Set it to `true`. To keep secrets out of userdata, set `secretsManager.mode` to `Fetch` in the config.",
    }
    AMI_LOOKUP "ami-lookup" Warning {
        summary: "The machine template or pool looks up an Amazon Linux 2 image, or passes no userdata.",
        reason: "Amazon Linux 2, which CAPA looks up by default, has no nodeadm. A managed node group without a launch \
            template gets no userdata.",
        example: ["# AWSMachineTemplate", "spec: {template: {spec: {ami: {eksLookupType: AmazonLinux}}}}"],
        fix: "Set `ami.eksLookupType` to `AmazonLinux2023`. Give a managed node group an `awsLaunchTemplate`.",
    }
    AMI_TYPE "ami-type" Warning {
        summary: "A managed node group looks its image up, and its amiType is not CUSTOM, so EKS refuses it.",
        reason: "CAPA puts the image that it looked up in the launch template, and EKS takes such a template only with \
            the type `CUSTOM`.",
        example: ["# AWSManagedMachinePool", "spec: {amiType: AL2023_x86_64_STANDARD}"],
        fix: "Make a new pool with `amiType: CUSTOM`, since CAPA does not let the field change.",
    }
    METADATA_DISABLED "metadata-disabled" Warning {
        summary: "The instance metadata service, from which nodeadm reads its configuration, is off.",
        reason: "nodeadm could not read the userdata, so no node would join.",
        example: [
            "# AWSMachineTemplate",
            "spec: {template: {spec: {instanceMetadataOptions: {httpEndpoint: disabled}}}}",
        ],
        fix: "Set `httpEndpoint` to `enabled`. `httpPutResponseHopLimit: 1` keeps most pods from the service.",
    }
    REPLACE_DISABLED "replace-disabled" Warning {
        summary: "updatePolicy is Replace, but the node group is set not to replace nodes.",
        reason: "The provider replaces nodes through the group's own rollout. With that turned off, old nodes keep the \
            old spec.",
        example: ["updatePolicy: Replace", "# MachineDeployment", "spec: {rollout: {strategy: {type: OnDelete}}}"],
        fix: "Use the strategy `RollingUpdate`, or remove a pool's `refreshPreferences.disable`. Or set `updatePolicy` \
            to `NewNodes`.",
    }
}

/// Checks the machine template or pool, whose kind is `kind`.
pub fn check(kind: &str, object: &Infrastructure, spec: &Spec, findings: &mut Findings) {
    let (name, path) = (format!("{kind} {}", object.metadata.name), FieldPath::default());
    operating_system::check(&name, object, object.instance(kind), findings);
    let Some(instance) = object.instance(kind) else {
        if kind == "AWSManagedMachinePool" {
            findings.add(
                &rules::AMI_LOOKUP,
                &path,
                format!("{name} has no launch template, so CAPA passes it no userdata"),
                "make a new pool that has awsLaunchTemplate, as CAPA lets none be added",
            );
        }
        return;
    };
    if !kind.ends_with("Pool") && !instance.cloud_init.insecure_skip_secrets_manager {
        findings.add(
            &rules::CAPA_SECRETS_MANAGER,
            &path,
            format!("with {name}, CAPA's own Secrets Manager stub hides the NodeConfig from nodeadm, so no node would join"),
            "set its cloudInit.insecureSkipSecretsManager to true, and secretsManager.mode here to Fetch to keep secrets out of userdata",
        );
    }
    let has_own_image =
        [&instance.ami.id, &instance.image_lookup_format, &instance.image_lookup_org, &instance.image_lookup_base_os]
            .iter()
            .any(|given| !given.is_empty());
    if !has_own_image && !instance.ami.eks_lookup_type.starts_with("AmazonLinux2023") {
        let problem = format!("{name} looks up an Amazon Linux 2 image, which has no nodeadm");
        findings.add(&rules::AMI_LOOKUP, &path, problem, "set its ami.eksLookupType to AmazonLinux2023");
    }
    // CAPA leaves amiType out of its request only beside an image's ID.
    if kind == "AWSManagedMachinePool" && instance.ami.id.is_empty() && object.ami_type() != "CUSTOM" {
        let problem = format!(
            "{name} has amiType {}, which EKS refuses beside the image that CAPA looks up for the launch template",
            quoted(object.ami_type())
        );
        findings.add(
            &rules::AMI_TYPE,
            &path,
            problem,
            "make a new pool with amiType CUSTOM, as CAPA lets no amiType change",
        );
    }
    if instance.instance_metadata_options.as_ref().is_some_and(|options| options.http_endpoint == "disabled") {
        findings.add(
            &rules::METADATA_DISABLED,
            &path,
            format!("{name} turns instance metadata off, so nodeadm could not read the userdata and no node would join"),
            "set its instanceMetadataOptions.httpEndpoint to enabled; httpPutResponseHopLimit: 1 keeps most pods from it",
        );
    }
    instance_types::check(&object.instance_types(kind), spec, findings);
    if spec.update_policy == Some(UpdatePolicy::Replace) && object.is_refresh_disabled() {
        let problem = format!("Replace replaces no node, because {name} has refreshPreferences.disable");
        findings.add(
            &rules::REPLACE_DISABLED,
            &FieldPath::of("updatePolicy"),
            problem,
            "remove that setting, or use NewNodes",
        );
    }
}

/// Whether the finding is about the infrastructure, and means that no node would join whatever its userdata.
pub fn stops_joining(finding: &Finding) -> bool {
    let always = [
        &rules::CAPA_SECRETS_MANAGER,
        &rules::AMI_LOOKUP,
        &rules::AMI_TYPE,
        &rules::OPERATING_SYSTEM,
        &rules::METADATA_DISABLED,
    ];
    // When `instance-too-small` is only a warning, the nodes do join, or may.
    always.contains(&finding.rule) || (*finding.rule == rules::INSTANCE_TOO_SMALL && finding.is_error())
}

pub(crate) fn check_deployment(deployment: &MachineGroup, spec: &Spec, findings: &mut Findings) {
    if spec.update_policy == Some(UpdatePolicy::Replace) && deployment.is_on_delete() {
        let name = &deployment.metadata.name;
        let problem = format!("Replace replaces no node, because MachineDeployment {name} has the strategy OnDelete");
        findings.add(
            &rules::REPLACE_DISABLED,
            &FieldPath::of("updatePolicy"),
            problem,
            "use RollingUpdate, or NewNodes",
        );
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn infrastructure(kind: &str, object: &Infrastructure, spec: &Spec) -> Vec<Finding> {
        let mut findings = Findings::ignoring(&spec.ignore_checks);
        check(kind, object, spec, &mut findings);
        findings.into_vec()
    }

    fn deployment(deployment: &MachineGroup, spec: &Spec) -> Vec<Finding> {
        let mut findings = Findings::default();
        check_deployment(deployment, spec, &mut findings);
        findings.into_vec()
    }

    fn replacing() -> Spec {
        Spec { update_policy: Some(UpdatePolicy::Replace), ..Default::default() }
    }

    fn ids(findings: Vec<Finding>) -> String {
        findings.iter().map(|finding| finding.rule.id).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_pool_that_would_not_use_its_userdata_is_named() {
        let (managed, lookup) = ("AWSManagedMachinePool", json!({"ami": {"eksLookupType": "AmazonLinux2023"}}));
        let rows: [(&str, Value, &str); 8] = [
            (managed, json!({}), "ami-lookup"),
            (managed, json!({"awsLaunchTemplate": lookup}), "ami-type"),
            (managed, json!({"awsLaunchTemplate": lookup, "amiType": "AL2023_x86_64_STANDARD"}), "ami-type"),
            (managed, json!({"awsLaunchTemplate": lookup, "amiType": "CUSTOM"}), ""),
            (managed, json!({"awsLaunchTemplate": {"ami": {"id": "ami-1"}}}), ""),
            ("AWSMachinePool", json!({"awsLaunchTemplate": {}}), "ami-lookup"),
            ("AWSMachinePool", json!({"awsLaunchTemplate": {"imageLookupBaseOS": "own"}}), ""),
            (
                "AWSMachinePool",
                json!({"awsLaunchTemplate": lookup, "refreshPreferences": {"disable": true}}),
                "replace-disabled",
            ),
        ];
        for (kind, spec, wanted) in rows {
            let object = from_value(json!({"spec": spec})).unwrap();
            assert_eq!(ids(infrastructure(kind, &object, &replacing())), wanted, "{spec}");
        }
    }

    #[test]
    fn only_what_keeps_nodes_out_stops_joining() {
        let reserving = |memory| json!({"kubelet": {"config": {"systemReserved": {"memory": memory}}}});
        let rows = [
            (json!({}), json!({}), false),
            (json!({"cloudInit": {}}), json!({}), true),
            (json!({"cloudInit": {}}), json!({"ignoreChecks": ["capa-secrets-manager"]}), false),
            (json!({"ami": {"eksLookupType": "AmazonLinux"}}), json!({}), true),
            (json!({"ami": {}, "imageLookupBaseOS": "ubuntu-24.04"}), json!({}), true),
            (json!({"instanceMetadataOptions": {"httpEndpoint": "disabled"}}), json!({}), true),
            (json!({}), reserving("9Gi"), true),
            (json!({}), reserving("1Gi"), false),
            (
                json!({"instanceType": "m4.large"}),
                json!({"kubelet": {"podCapacity": {"prefixDelegation": true}}}),
                false,
            ),
        ];
        for (changes, spec, wanted) in rows {
            let mut instance = json!({
                "ami": {"eksLookupType": "AmazonLinux2023"},
                "cloudInit": {"insecureSkipSecretsManager": true},
                "instanceType": "m5.large",
            });
            instance.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
            let object = from_value(json!({"spec": {"template": {"spec": instance}}})).unwrap();
            let findings = infrastructure("AWSMachineTemplate", &object, &from_value(spec.clone()).unwrap());
            assert_eq!(findings.iter().any(stops_joining), wanted, "{changes} {spec}");
        }
    }

    #[test]
    fn on_delete_matters_only_under_replace() {
        let strategy = json!({"strategy": {"type": "OnDelete"}});
        for spec in [json!({"rollout": strategy}), strategy] {
            let group = from_value(json!({"spec": spec})).unwrap();
            assert_eq!(
                [ids(deployment(&group, &replacing())), ids(deployment(&group, &Spec::default()))],
                ["replace-disabled", ""]
            );
        }
    }
}
