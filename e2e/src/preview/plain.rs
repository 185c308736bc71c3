//! Generated node groups that no ClusterClass makes, and edits of them.

use fastrand::Rng;
use serde_json::{Value, json};

use super::bootstrap::{self, POLICIES};
use super::folder::{Folder, Shape, instance_type, merge, next_patch_version, now, pick, rename, toggle, word, zone};
use crate::api::text;
use crate::launch::{Kind, NodeGroup};
use crate::scenario::Scenario;

/// Two images that moto knows.
const IMAGES: [&str; 2] = ["ami-760aaa0f", "ami-785db401"];

/// The policies take turns, and so do the variants of each kind.
pub fn folders(s: &Scenario, rng: &mut Rng, kind: Kind, count: usize) -> Vec<Folder> {
    let first = rng.usize(..POLICIES.len());
    let folder = |index: usize| {
        let name = format!("{}-{kind:?}-{index}", s.namespace).to_lowercase();
        let spec = bootstrap::spec(rng, &name, POLICIES[(first + index) % POLICIES.len()]);
        let [config, mut infrastructure, mut owner] = NodeGroup::new(s, kind, &name).manifest(&spec);
        let settings = &mut infrastructure["spec"];
        match (kind, index % 5) {
            (Kind::Deployment, 3) => owner["spec"]["rollout"] = json!({"strategy": {"type": "OnDelete"}}),
            (Kind::Pool, 3) => settings["refreshPreferences"] = json!({"disable": true}),
            (Kind::Managed, 3) => *settings = json!({"amiType": "AL2023_x86_64_STANDARD"}),
            (Kind::Pool | Kind::Managed, 4) => settings["awsLaunchTemplate"]["ami"] = json!({"id": IMAGES[0]}),
            _ => {}
        }
        if kind == Kind::Deployment {
            // Left to the observer, as it would be to an autoscaler.
            merge(&mut owner, json!({"spec": {"replicas": null}}));
        }
        let objects = vec![bootstrap::secret(&s.namespace, &name), config, infrastructure, owner];
        Folder { name, shape: Shape::Plain(kind), objects }
    };
    (0..count).map(folder).collect()
}

/// Makes one random edit, and returns its name.
pub(super) fn edit(rng: &mut Rng, kind: Kind, objects: &mut [Value]) -> String {
    let [secret, config, infrastructure, owner] = objects else { unreachable!() };
    match (kind, rng.u8(..10)) {
        (Kind::Deployment, 0..4) => bootstrap::edit(rng, &mut config["spec"]["template"]["spec"], secret),
        (_, 0..4) => bootstrap::edit(rng, &mut config["spec"], secret),
        (_, 4..6) => edit_owner(rng, config, infrastructure, owner),
        (Kind::Deployment, _) => edit_deployment(rng, infrastructure, &mut owner["spec"]),
        _ => edit_pool(rng, kind, &mut infrastructure["spec"]),
    }
}

#[derive(Clone, Copy, Debug)]
enum OwnerChange {
    MinorVersion,
    PatchVersion,
    RenamedBootstrap,
    MachineLabel,
    Annotations,
}

fn edit_owner(rng: &mut Rng, config: &mut Value, infrastructure: &mut Value, owner: &mut Value) -> String {
    use OwnerChange::*;
    let change = pick(rng, &[MinorVersion, MinorVersion, PatchVersion, RenamedBootstrap, MachineLabel, Annotations]);
    let machine = &mut owner["spec"]["template"]["spec"];
    match change {
        // EKS makes such a group at the control plane's version, which stays as it is here.
        MinorVersion if text(&infrastructure["spec"]["amiType"]).starts_with("AL2023") => {}
        MinorVersion if text(&machine["version"]).starts_with("v1.33.") => machine["version"] = "v1.34.0".into(),
        MinorVersion => machine["version"] = "v1.33.0".into(),
        PatchVersion => machine["version"] = next_patch_version(&machine["version"]),
        RenamedBootstrap => machine["bootstrap"]["configRef"]["name"] = rename(rng, config),
        MachineLabel => owner["spec"]["template"]["metadata"] = json!({"labels": {"team": word(rng)}}),
        Annotations => {
            for object in [config, infrastructure, owner] {
                object["metadata"]["annotations"] = json!({"ticket": word(rng)});
            }
        }
    }
    format!("{change:?}")
}

#[derive(Clone, Copy, Debug)]
enum DeploymentChange {
    FailureDomain,
    RolloutAfter,
    OnDelete,
    SwappedMachineTemplate,
    DrainTimeout,
}

fn edit_deployment(rng: &mut Rng, infrastructure: &mut Value, spec: &mut Value) -> String {
    use DeploymentChange::*;
    let change = pick(rng, &[FailureDomain, RolloutAfter, OnDelete, SwappedMachineTemplate, DrainTimeout]);
    let machine = &mut spec["template"]["spec"];
    match change {
        FailureDomain => machine["failureDomain"] = zone(rng).into(),
        RolloutAfter => spec["rollout"]["after"] = now(),
        OnDelete => {
            let is_set = spec["rollout"]["strategy"]["type"] == "OnDelete";
            spec["rollout"]["strategy"] = json!({"type": if is_set { "RollingUpdate" } else { "OnDelete" }});
        }
        SwappedMachineTemplate => {
            infrastructure["spec"]["template"]["spec"]["instanceType"] = instance_type(rng).into();
            machine["infrastructureRef"]["name"] = rename(rng, infrastructure);
        }
        DrainTimeout => machine["deletion"] = json!({"nodeDrainTimeoutSeconds": rng.u16(1..)}),
    }
    format!("{change:?}")
}

/// Edits an AWSMachineTemplate in place. Only CAPA's webhook refuses that, so a run without CAPA leaves this edit out.
pub(super) fn edit_machine_template(rng: &mut Rng, objects: &mut [Value]) -> String {
    let [_, _, infrastructure, _] = objects else { unreachable!() };
    infrastructure["spec"]["template"]["spec"]["instanceType"] = instance_type(rng).into();
    "MachineTemplateInPlace".into()
}

#[derive(Clone, Copy, Debug)]
enum PoolChange {
    InstanceType,
    SshKey,
    MetadataOptions,
    Image,
    RootVolume,
    Tags,
    Size,
    DisabledRefresh,
    CapacityType,
    LaunchTemplate,
    NodeLabels,
}

fn edit_pool(rng: &mut Rng, kind: Kind, spec: &mut Value) -> String {
    use PoolChange::*;
    let of_template = [InstanceType, InstanceType, SshKey, MetadataOptions, Image, RootVolume];
    let own: &[PoolChange] =
        if kind == Kind::Pool { &[DisabledRefresh] } else { &[CapacityType, LaunchTemplate, NodeLabels] };
    let has_template = spec["awsLaunchTemplate"].is_object();
    let change = pick(rng, &[if has_template { &of_template[..] } else { &[] }, own, &[Tags, Size]].concat());
    match change {
        InstanceType => spec["awsLaunchTemplate"]["instanceType"] = instance_type(rng).into(),
        SshKey => {
            let name = if rng.bool() { word(rng) } else { String::new() };
            spec["awsLaunchTemplate"]["sshKeyName"] = name.into();
        }
        MetadataOptions => {
            spec["awsLaunchTemplate"]["instanceMetadataOptions"] = json!({"httpPutResponseHopLimit": rng.u8(1..=64)});
        }
        Image if spec["awsLaunchTemplate"]["ami"]["id"].is_null() => {}
        Image => spec["awsLaunchTemplate"]["ami"]["id"] = pick(rng, &IMAGES).into(),
        RootVolume => spec["awsLaunchTemplate"]["rootVolume"] = json!({"size": rng.u8(50..)}),
        Tags => spec["additionalTags"] = json!({"team": word(rng)}),
        Size if kind == Kind::Pool => spec["maxSize"] = rng.u8(2..).into(),
        Size => spec["scaling"] = json!({"minSize": 1, "maxSize": rng.u8(2..)}),
        DisabledRefresh => toggle(spec, "refreshPreferences", json!({"disable": true})),
        CapacityType => spec["capacityType"] = "spot".into(),
        // A server-side apply of its removal would leave one that looks up an image which moto lacks.
        LaunchTemplate if has_template => {}
        LaunchTemplate => spec["awsLaunchTemplate"] = json!({"instanceType": instance_type(rng)}),
        NodeLabels => spec["labels"] = json!({"team": word(rng)}),
    }
    format!("{change:?}")
}
