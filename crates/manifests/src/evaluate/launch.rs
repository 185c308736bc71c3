//! Tells which findings about a machine template or pool rest on a field whose value is not known yet.
//!
//! The checks see a `${VARIABLE}` as an unset field, and a template as it is before a patch that cannot be evaluated.

use nodeadm_checks::{Finding, rules};
use nodeadm_node::FieldPath;

use crate::input::has_variable;
use crate::inventory::Object;
use crate::node_group::NodeGroup;

const IMAGE_FIELDS: [&str; 4] = ["ami", "imageLookupFormat", "imageLookupOrg", "imageLookupBaseOS"];

pub(super) fn rests_on_unknown_field(finding: &Finding, infrastructure: &Object, group: &NodeGroup) -> bool {
    let rules: [(_, &[&str], &[&str]); 7] = [
        (&rules::AMI_LOOKUP, &IMAGE_FIELDS, &[]),
        (&rules::AMI_ID, &["ami"], &[]),
        (&rules::AMI_TYPE, &["ami"], &["amiType"]),
        (&rules::AMI_MISMATCH, &IMAGE_FIELDS, &["instanceType", "rootVolume"]),
        (&rules::AMI_DRIVER, &IMAGE_FIELDS, &["instanceType"]),
        (&rules::CAPA_SECRETS_MANAGER, &[], &["cloudInit"]),
        (&rules::INSTANCE_PROFILE, &[], &["iamInstanceProfile"]),
    ];
    let Some((_, of_image, others)) = rules.into_iter().find(|(rule, ..)| *rule == finding.rule) else { return false };
    let spec = &infrastructure.document.value["spec"];
    let spec = spec.pointer("/template/spec").unwrap_or(spec);
    let names = of_image.iter().chain(others);
    let mut fields = names.flat_map(|name| [FieldPath::of(name), FieldPath::of("awsLaunchTemplate").key(name)]);
    fields.any(|field| {
        has_variable(&field.value_in(spec).to_string())
            || group.topology.as_ref().is_some_and(|topology| topology.may_patch_infrastructure(&field))
    })
}
