//! Mistakes in CAPA's object that keep good userdata from working.

use nodeadm_api::spec::Spec;
use nodeadm_api::views::Infrastructure;

use crate::{FieldPath, Finding, Findings, rules};

/// `kind` is the object's. These need no facts, so they are apart from rendering.
pub fn infrastructure(kind: &str, object: &Infrastructure, spec: &Spec) -> Vec<Finding> {
    let mut findings = Findings::ignoring(&spec.ignore_checks);
    let (name, path) = (format!("{kind} {}", object.metadata.name), FieldPath::default());
    let Some(instance) = object.instance(kind) else {
        if kind == "AWSManagedMachinePool" {
            findings.add(
                &rules::AMI_LOOKUP,
                &path,
                format!("{name} has no launch template, so CAPA passes it no userdata"),
                "give it awsLaunchTemplate",
            );
        }
        return findings.into_vec();
    };
    if !kind.ends_with("Pool") && !instance.cloud_init.insecure_skip_secrets_manager {
        findings.add(
            &rules::CAPA_SECRETS_MANAGER,
            &path,
            format!("with {name}, CAPA's own Secrets Manager stub hides the NodeConfig from nodeadm, so no node would join"),
            "set its cloudInit.insecureSkipSecretsManager to true, and secretsManager.mode here to Fetch to keep secrets out of userdata",
        );
    }
    let has_own_image = [&instance.ami.id, &instance.image_lookup_format, &instance.image_lookup_org]
        .iter()
        .any(|given| !given.is_empty());
    if !has_own_image && !instance.ami.eks_lookup_type.starts_with("AmazonLinux2023") {
        let problem = format!("{name} looks up an Amazon Linux 2 image, which has no nodeadm");
        findings.add(&rules::AMI_LOOKUP, &path, problem, "set its ami.eksLookupType to AmazonLinux2023");
    }
    findings.into_vec()
}
