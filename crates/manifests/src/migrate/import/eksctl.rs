//! eksctl's ClusterConfig: one template for each node group.

use nodeadm_node::kubelet::flags;
use nodeadm_node::quoted;
use serde_json::{Value, json};

use super::draft::{Draft, NO_FIELD, ON_MACHINE_TEMPLATE, ON_NODE_GROUP};
use super::node_config::{self, merge_kubelet_config};
use super::{Imported, placeholders, scalar, script, text, userdata};
use crate::migrate::images::Accelerated;

pub(crate) const CLUSTER_CONFIG: (&str, &str) = ("eksctl.io", "ClusterConfig");

const TAKEN: [&str; 9] = [
    "name",
    "amiFamily",
    "labels",
    "taints",
    "kubeletExtraConfig",
    "clusterDNS",
    "maxPodsPerNode",
    "preBootstrapCommands",
    "overrideBootstrapCommand",
];
const MACHINE_SETTINGS: &str = "additionalVolumes ami capacityReservation cpuCredits disableIMDSv1 disablePodIMDS \
    ebsOptimized efaEnabled enableDetailedMonitoring enclaveEnabled iam instanceMarketOptions instanceName \
    instancePrefix instanceSelector instanceType instanceTypes outpostARN placement privateNetworking releaseVersion \
    securityGroups spot ssh subnets tags volumeEncrypted volumeIOPS volumeKmsKeyID volumeName volumeSize \
    volumeThroughput volumeType";
const GROUP_SETTINGS: &str = "asgMetricsCollection asgSuspendProcesses availabilityZones classicLoadBalancerNames \
    desiredCapacity instancesDistribution localZones maxInstanceLifetime maxSize minSize nodeRepairConfig \
    propagateASGTags targetGroupARNs updateConfig";

pub(crate) fn cluster_config(config: &Value) -> Imported {
    let (mut cluster, mut imported) = (Draft::default(), Imported::default());
    let taken = ["apiVersion", "kind", "nodeGroups", "managedNodeGroups"];
    cluster.omit_rest("the ClusterConfig", config, &taken, |_| "that belongs on the Cluster and its control plane");
    for list in ["nodeGroups", "managedNodeGroups"] {
        for (index, (what, group)) in cluster.items(list, &config[list]).into_iter().enumerate() {
            let group = node_group(&what, group, Draft { pointer: format!("/{list}/{index}"), ..Default::default() });
            imported.templates.extend(group.templates);
            imported.notes.extend(group.notes);
        }
    }
    if imported.templates.is_empty() {
        cluster.leave("it has no node group that could be imported");
    } else {
        cluster.inform("the nodes will lack the labels that eksctl adds, such as alpha.eksctl.io/nodegroup-name");
    }
    imported.notes.splice(..0, cluster.notes);
    imported
}

/// eksctl merges the NodeConfig of its own settings first, and then that of `overrideBootstrapCommand`.
fn node_group(what: &str, group: &Value, mut draft: Draft) -> Imported {
    let family = scalar(&group["amiFamily"]).unwrap_or_else(|| "AmazonLinux2023".to_owned());
    if family.eq_ignore_ascii_case("AmazonLinux2") {
        draft.leave("its nodes ran Amazon Linux 2, and the template needs an AMI of Amazon Linux 2023");
    } else if placeholders::is_in(&family) {
        draft.leave("its amiFamily is a placeholder, and is taken to be AmazonLinux2023");
    } else if !family.eq_ignore_ascii_case("AmazonLinux2023") {
        draft.omit(what, &format!("its amiFamily is {}, and only Amazon Linux is imported", quoted(&family)));
        return Imported { templates: Vec::new(), notes: draft.notes };
    }
    draft.omit_rest(what, group, &TAKEN, where_it_belongs);
    let lists = [&group["instanceTypes"], &group["instancesDistribution"]["instanceTypes"]];
    let types = lists.into_iter().filter_map(Value::as_array).flatten().chain([&group["instanceType"]]);
    let selects_gpus = group["instanceSelector"]["gpus"].as_u64().is_some_and(|count| count > 0);
    draft.note_images(
        types.filter_map(|name| Accelerated::of(text(name))).chain(selects_gpus.then_some(Accelerated::Nvidia)),
    );
    draft.add_labels(&group["labels"]);
    draft.add_taints("taints", &taint_list(&group["taints"]));
    merge_kubelet_config("kubeletExtraConfig", &group["kubeletExtraConfig"], &mut draft);
    if !group["clusterDNS"].is_null() {
        merge_kubelet_config("clusterDNS", &json!({"clusterDNS": [group["clusterDNS"]]}), &mut draft);
    }
    if let Some(Some(pods @ 1..)) = draft.typed::<Option<u32>>("maxPodsPerNode", group["maxPodsPerNode"].clone()) {
        merge_kubelet_config("maxPodsPerNode", &json!({"maxPods": pods}), &mut draft);
    }
    for (what, command) in draft.items("preBootstrapCommands", &group["preBootstrapCommands"]) {
        // Each is a script of its own.
        if let Some(command) = draft.typed::<String>(&what, command.clone()) {
            script::run_once(&what, &format!("#!/bin/bash\n{command}"), &mut draft);
        }
    }
    override_command(group, &mut draft);
    draft.finish(text(&group["name"]))
}

fn where_it_belongs(key: &str) -> &'static str {
    match key {
        "launchTemplate" => "give migrate its userdata as a file, and put the rest on the pool's launch template",
        "containerRuntime" => "containerd is the only runtime",
        _ if MACHINE_SETTINGS.split(' ').any(|name| name == key) => ON_MACHINE_TEMPLATE,
        _ if GROUP_SETTINGS.split(' ').any(|name| name == key) => ON_NODE_GROUP,
        _ => NO_FIELD,
    }
}

/// The older form is a map from the key to `value:effect`, or to the effect alone.
fn taint_list(taints: &Value) -> Value {
    let Value::Object(by_key) = taints else { return taints.clone() };
    let taint = |(key, rest): (&String, &Value)| match text(rest).split_once(':') {
        Some((value, effect)) => json!({"key": key, "value": value, "effect": effect}),
        None => json!({"key": key, "effect": rest}),
    };
    by_key.iter().map(taint).collect()
}

/// `overrideBootstrapCommand` is a NodeConfig on Amazon Linux 2023, and a script on Amazon Linux 2.
fn override_command(group: &Value, draft: &mut Draft) {
    const KEY: &str = "overrideBootstrapCommand";
    let Some(Some(command)) = draft.typed::<Option<String>>(KEY, group[KEY].clone()) else { return };
    let has_first_line = command.trim_start().starts_with("#!");
    if userdata::is_node_config(&command) {
        node_config::merge(KEY, &command, draft);
    } else if !has_first_line && userdata::is_marked(&command) {
        userdata::read(&command, draft).unwrap_or_else(|error| draft.omit(KEY, &error.to_string()));
    } else {
        draft.leave(format!("{KEY} started kubelet, which nodeadm now does after it; keep only what must come before"));
        script::run_once(KEY, &format!("{}{command}", if has_first_line { "" } else { "#!/bin/bash\n" }), draft);
    }
    // Its flags won over `labels`, whereas our field would win over them.
    for label in flags::values(&draft.spec.kubelet.flags, "node-labels").iter().flat_map(|list| list.split(',')) {
        let key = label.split('=').next().unwrap_or_default();
        if draft.spec.kubelet.labels.remove(key).is_some() {
            draft.inform(format!("the label {} is left to the flag in {KEY}, which replaced it", quoted(key)));
        }
    }
}
