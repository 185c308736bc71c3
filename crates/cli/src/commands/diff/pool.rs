//! What CAPA does by itself when a MachinePool, or its Auto Scaling group or managed node group, changes.

use std::rc::Rc;

use nodeadm_api::views::{CONTROL_PLANE_GROUP, CORE_GROUP, Cluster, ControlPlane};
use serde_json::Value;

use super::applied::{self, Difference, differences};
use super::consequence::Consequence::{NewNodes, Refused, Replaced};
use super::consequence::Effect;
use super::owner::{infrastructure, rolling_fields};
use super::side::Side;
use nodeadm_manifests::inventory::Object;
use nodeadm_manifests::live;
use nodeadm_node::kubelet::tables::minor_of;

pub const MANAGED: &str = "AWSManagedMachinePool";
const LOOKUP_FIELDS: [&str; 3] = ["imageLookupFormat", "imageLookupOrg", "imageLookupBaseOS"];

/// The effects, and the spec of CAPA's object afterwards, which is null if that is not at hand.
pub fn of_pool(old: &Side, new: &Side) -> Result<(Vec<Effect>, Value), live::Error> {
    let is_managed = new.object.text("/spec/template/spec/infrastructureRef/kind") == MANAGED;
    let mut effects = Vec::new();
    let after = match (infrastructure(old)?, infrastructure(new)?) {
        (Some(was), Some(is)) if was.id() == is.id() => {
            let [before, after] = applied::specs(&was, &is);
            effects
                .extend(differences(&before, &after).iter().flat_map(|it| of_field(it, &before, &after, is_managed)));
            if after.is_null() { Value::Object(Default::default()) } else { after }
        }
        (_, is) => is.map(|is| is.document.value["spec"].clone()).unwrap_or_default(),
    };
    let has_launch_template = !is_managed || after.is_null() || after.get("awsLaunchTemplate").is_some();
    let [was, is] = applied::specs(&old.object, &new.object).map(|spec| rolling_fields(&spec));
    for difference in differences(&was, &is) {
        effects.extend(match difference.field.as_str() {
            "infrastructureRef" => Some(difference.effect(Replaced, "it refers to another pool of CAPA's")),
            "configRef" if has_launch_template => {
                Some(difference.effect(Replaced, "it refers to another config or template"))
            }
            "version" => of_version(&difference, [&was["version"], &is["version"]], &after, is_managed),
            _ => None,
        });
    }
    if let (Some(was), Some(is), true) = (control_plane(old)?, control_plane(new)?, has_launch_template) {
        let [before, after] = applied::specs(&was, &is);
        for difference in differences(&before, &after) {
            if difference.field == "additionalTags" {
                effects.push(
                    difference.effect(
                        Replaced,
                        "the control plane's additionalTags change, and with them the launch template",
                    ),
                );
            } else if LOOKUP_FIELDS.contains(&difference.field.as_str()) {
                effects.push(Effect::possible(
                    Replaced,
                    "the control plane's image lookup changes, which may find another image",
                ));
            }
        }
    }
    Ok((effects, after))
}

fn control_plane(side: &Side) -> Result<Option<Rc<Object>>, live::Error> {
    let cluster = side.inventory.get(CORE_GROUP, "Cluster", side.object.text("/spec/clusterName"), &side.object)?;
    let cluster: Cluster = cluster.map(|cluster| cluster.view()).unwrap_or_default();
    side.inventory.get(
        CONTROL_PLANE_GROUP,
        ControlPlane::KIND,
        cluster.managed_control_plane().unwrap_or_default(),
        &side.object,
    )
}

/// EKS's images, and a managed node group's own version, go by the minor version alone.
fn of_version(difference: &Difference, versions: [&Value; 2], pool: &Value, is_managed: bool) -> Option<Effect> {
    let [was, is] = versions.map(|version| version.as_str().unwrap_or_default().split('.').take(2).collect::<Vec<_>>());
    let launch_template = &pool["awsLaunchTemplate"];
    let is_pinned = launch_template["ami"]["id"].is_string();
    // CAPA asks EKS only to raise the group's own version, which starts at the control plane's.
    let is_lowered = minor_of(&is.join(".")).zip(minor_of(&was.join("."))).is_some_and(|(is, was)| is < was);
    if is_managed && is_lowered && !pool.is_null() && (is_pinned || launch_template.is_null()) {
        None
    } else if is_managed && was != is && is_pinned {
        Some(Effect::possible(Replaced, "its version changes beside a pinned image, and EKS may have the group at it"))
    } else if is_managed && was != is {
        Some(difference.effect(Replaced, "its version changes"))
    } else if pool.is_null() {
        Some(Effect::possible(
            Replaced,
            "its version changes, and CAPA's pool, which says how the image is chosen, is not at hand",
        ))
    } else if is_pinned {
        None
    } else if LOOKUP_FIELDS.iter().any(|field| launch_template[field].is_string()) {
        Some(Effect::possible(Replaced, "its version changes, so its own image lookup may find another image"))
    } else {
        (was != is).then(|| difference.effect(Replaced, "its version changes, and with it the image"))
    }
}

fn of_field(difference: &Difference, before: &Value, after: &Value, is_managed: bool) -> Vec<Effect> {
    let field = difference.field.as_str();
    let refused =
        || difference.effect(Refused, format!("CAPA lets no managed node group's {field} change; make a new pool"));
    let effect = match (field, is_managed) {
        ("awsLaunchTemplate", true) if before[field].is_null() => refused(),
        ("awsLaunchTemplate", true) if after[field].is_null() => Effect::possible(
            Replaced,
            "its launch template is removed: CAPA refuses that, but a server-side apply leaves one with CAPA's defaults",
        ),
        ("awsLaunchTemplate", _) => {
            return differences(&before[field], &after[field])
                .iter()
                // To a launch template, an empty key name is none.
                .filter(|inner| inner.field != "sshKeyName" || key_name(before) != key_name(after))
                .map(|inner| of_launch_template(inner, is_managed))
                .collect();
        }
        ("subnetIDs" | "diskSize" | "amiType" | "remoteAccess" | "capacityType", true)
        | ("availabilityZones" | "availabilityZoneSubnetType", true) => refused(),
        ("roleName" | "eksNodegroupName", true) if !before[field].is_null() && !after[field].is_null() => refused(),
        ("additionalTags", true) if after["awsLaunchTemplate"].is_null() => return Vec::new(),
        ("additionalTags", _) => {
            difference.effect(Replaced, "its additionalTags change, and with them the launch template")
        }
        ("amiVersion", true) if !after[field].is_null() => difference.effect(Replaced, "its amiVersion changes"),
        ("mixedInstancesPolicy" | "subnets" | "availabilityZones" | "availabilityZoneSubnetType", false) => {
            difference.effect(NewNodes, format!("its {field} changes"))
        }
        ("minSize" | "maxSize" | "scaling" | "refreshPreferences" | "updateConfig" | "nodeRepairConfig", _)
        | (
            "defaultCoolDown" | "defaultInstanceWarmup" | "capacityRebalance" | "suspendProcesses" | "lifecycleHooks",
            _,
        )
        | ("providerID" | "providerIDList" | "roleAdditionalPolicies", _) => return Vec::new(),
        ("labels" | "taints", true) => {
            Effect::possible(NewNodes, format!("its {field} change, which EKS applies to running nodes"))
        }
        _ => Effect::possible(Replaced, format!("its {field} changes, and what CAPA does then is not known")),
    };
    vec![effect]
}

fn key_name(pool: &Value) -> &str {
    pool["awsLaunchTemplate"]["sshKeyName"].as_str().unwrap_or_default()
}

fn of_launch_template(difference: &Difference, is_managed: bool) -> Effect {
    let field = difference.field.as_str();
    match field {
        "name" | "iamInstanceProfile" if is_managed => {
            difference.effect(Refused, format!("CAPA lets no managed node group's launch template change its {field}"))
        }
        "ami"
        | "instanceType"
        | "iamInstanceProfile"
        | "instanceMetadataOptions"
        | "enclaveOptions"
        | "spotMarketOptions"
        | "capacityReservationId"
        | "privateDnsName"
        | "sshKeyName"
        | "additionalSecurityGroups" => difference.effect(Replaced, format!("its launch template's {field} changes")),
        _ if LOOKUP_FIELDS.contains(&field) => {
            Effect::possible(Replaced, "its image lookup changes, which may find another image")
        }
        _ => Effect::possible(
            Replaced,
            format!("its launch template's {field} changes, which CAPA 2.13 acts on only with the next change"),
        ),
    }
}
