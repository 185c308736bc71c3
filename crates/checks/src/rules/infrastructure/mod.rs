//! Settings in CAPA's and Cluster API's objects that keep good userdata from working.

pub(crate) mod autoscaler;
pub(crate) mod image;
pub(super) mod image_fit;
pub(super) mod instance_types;
pub(crate) mod shared_group;
pub(crate) mod version_skew;

use nodeadm_api::spec::{Spec, UpdatePolicy};
use nodeadm_api::views::{ControlPlane, Infrastructure, InstanceSpec, MachineGroup};

use crate::{Certainty, Finding, Findings, rules};
use image::Image;
use image_fit::Launch;
use nodeadm_node::FieldPath;
use nodeadm_node::capacity::InstanceType;

declare_rules! {
    CAPA_SECRETS_MANAGER "capa-secrets-manager" Warning {
        summary: "The AWSMachineTemplate lacks cloudInit.insecureSkipSecretsManager.",
        reason: "CAPA then replaces the userdata with a script that downloads it. nodeadm finds no NodeConfig, and no \
            node joins.",
        example: ["# AWSMachineTemplate", "spec: {template: {spec: {cloudInit: {insecureSkipSecretsManager: false}}}}"],
        fix: "Set it to `true`. To keep secrets out of userdata, set `secretsManager.mode` to `Fetch` in the config.",
    }
    INSTANCE_PROFILE "instance-profile" Warning {
        summary: "The machine template or pool has an empty iamInstanceProfile.",
        reason: "The instance then has no role, with which nodeadm calls EC2 and kubelet logs in to the cluster.",
        example: ["# AWSMachineTemplate", r#"spec: {template: {spec: {iamInstanceProfile: ""}}}"#],
        fix: "Name the instance profile of the nodes' role.",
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

const MANAGED_POOL: &str = "AWSManagedMachinePool";

/// Checks the machine template or pool, whose kind is `kind`.
pub fn check(
    kind: &str,
    object: &Infrastructure,
    control_plane: Option<&ControlPlane>,
    spec: &Spec,
    findings: &mut Findings,
) {
    let (name, path) = (format!("{kind} {}", object.metadata.name), FieldPath::default());
    let type_names = object.instance_types(kind);
    let types = Vec::from_iter(type_names.iter().filter_map(|name| InstanceType::named(name)));
    let image = object.instance(kind).map(|instance| Image::of(instance, control_plane));
    if kind == MANAGED_POOL {
        image::check_managed(object, image.as_ref(), &types, findings);
    }
    let Some((instance, image)) = object.instance(kind).zip(image.as_ref()) else { return };
    if !kind.ends_with("Pool") {
        check_stub(&name, instance, findings);
    }
    image::check(&name, instance, image, &types, findings);
    let knows_all_types = types.len() == type_names.len();
    image_fit::check(&Launch { name: &name, instance, image, types: &types, knows_all_types }, spec, findings);
    // EKS makes a managed node group's profile itself.
    if kind != MANAGED_POOL && instance.iam_instance_profile.as_deref() == Some("") {
        let problem = format!("{name} has an empty iamInstanceProfile, so its nodes would have no role to join with");
        findings.add(&rules::INSTANCE_PROFILE, &path, problem, "name the instance profile of the nodes' role");
    }
    if instance.instance_metadata_options.as_ref().is_some_and(|options| options.http_endpoint == "disabled") {
        findings.add(
            &rules::METADATA_DISABLED,
            &path,
            format!("{name} turns instance metadata off, so nodeadm could not read the userdata and no node would join"),
            "set its instanceMetadataOptions.httpEndpoint to enabled; httpPutResponseHopLimit: 1 keeps most pods from it",
        );
    }
    instance_types::check(&type_names, &types, spec, findings);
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

/// For a Machine, CAPA may store the userdata elsewhere and give the instance a stub that fetches it.
fn check_stub(name: &str, instance: &InstanceSpec, findings: &mut Findings) {
    let (stub, removal) = match &instance.ignition {
        Some(ignition) if ignition.storage_type == "UnencryptedUserData" => return,
        Some(_) => ("Ignition", "remove its ignition, "),
        None if instance.cloud_init.insecure_skip_secrets_manager => return,
        None => ("Secrets Manager", ""),
    };
    let problem =
        format!("with {name}, CAPA's own {stub} stub hides the NodeConfig from nodeadm, so no node would join");
    let fix = format!(
        "{removal}set its cloudInit.insecureSkipSecretsManager to true, and secretsManager.mode here to Fetch to keep \
         secrets out of userdata"
    );
    findings.add(&rules::CAPA_SECRETS_MANAGER, &FieldPath::default(), problem, fix);
}

/// Whether the finding is about the infrastructure, and means that no node would join whatever its userdata.
pub fn stops_joining(finding: &Finding) -> bool {
    let when_sure = [
        &rules::CAPA_SECRETS_MANAGER,
        &rules::AMI_LOOKUP,
        &rules::AMI_ID,
        &rules::AMI_TYPE,
        &rules::AMI_MISMATCH,
        &rules::AMI_DRIVER,
        &rules::OPERATING_SYSTEM,
        &rules::METADATA_DISABLED,
    ];
    // When `instance-too-small` is only a warning, the nodes do join, or may.
    (when_sure.contains(&finding.rule) && finding.certainty == Certainty::Sure)
        || (*finding.rule == rules::INSTANCE_TOO_SMALL && finding.is_error())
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
        check(kind, object, None, spec, &mut findings);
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
            (json!({"ami": {"id": ""}}), json!({}), true),
            (json!({"instanceType": "g5.xlarge"}), json!({}), false),
            (json!({"instanceType": "g5g.xlarge", "ami": {"eksLookupType": "AmazonLinux2023GPU"}}), json!({}), true),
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
