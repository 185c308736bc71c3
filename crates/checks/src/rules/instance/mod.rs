//! nodeadm's own settings: feature gates, the environment, DNS and local disks.

use std::net::{IpAddr, SocketAddr};

use nodeadm_api::spec::{DisabledMount, Spec, StorageStrategy};

use crate::{Certainty, Findings, rules};
use nodeadm_node::containerd::is_schema_3;
use nodeadm_node::kubelet::tables::{self, Table};
use nodeadm_node::{FieldPath, Inputs, suggest};

declare_rules! {
    NODEADM_GATE "nodeadm-gate" Error {
        summary: "nodeadm has no such feature gate, and ignores it.",
        reason: "`featureGates` holds nodeadm's own gates, `InstanceIdNodeName` and `FastImagePull`, and not \
            kubelet's. A name that is neither kubelet's nor close to these only warns, since a newer AMI may have it.",
        example: ["featureGates: {NodeSwap: true}"],
        fix: "Correct the name, or move the gate to `kubelet.config.featureGates`.",
    }
    NODE_NAME_MAPPING "node-name-mapping" Warning {
        summary: "InstanceIdNodeName is on, but the node role may be mapped to the private DNS name.",
        reason: "CAPA maps a node role to the user `system:node:<private DNS name>`. The API server refuses that user \
            a Node of another name.",
        example: ["featureGates: {InstanceIdNodeName: true}"],
        fix: "Give the role an access entry of type EC2, or map it to `system:node:{{SessionName}}`.",
    }
    ENVIRONMENT "environment" Error {
        summary: "A service or variable in instance.environment would be ignored or garbled.",
        reason: "nodeadm writes the variables into systemd drop-ins, and a mistake there causes no error on the \
            node.",
        example: [r#"instance: {environment: {containerd.service: {GOGC: "50"}}}"#],
        fix: "Name the service without `.service`. Use letters, digits and `_` in a variable's name, and end no value \
            with `\"`.",
    }
    NETWORK "network" Error {
        summary: "A name server or search domain is malformed.",
        reason: "systemd-resolved would ignore the entry.",
        example: ["instance: {network: {nameservers: [dns.example.com]}}"],
        fix: "Give one IP address, or one domain, in each item.",
    }
    LOCAL_STORAGE "local-storage" Error {
        summary: "instance.localStorage lacks a strategy, or its path is not absolute.",
        reason: "Without a strategy nodeadm sets up no disk, and systemd cannot mount on a relative path.",
        example: ["instance: {localStorage: {mountPath: /mnt/disks}}"],
        fix: "Give `RAID0`, `RAID10` or `Mount` as the strategy, and a path that starts with `/`.",
    }
    RECENT_AMI "recent-ami" Warning {
        summary: "A field needs a recent AMI; older ones ignore it or fail.",
        reason: "nodeadm is part of the AMI, and gained the field in some release. This is not reported for a group \
            that looks up AWS's latest image, but the checks cannot tell the age of any other.",
        example: [
            "instance: {network: {nameservers: [10.0.0.2]}}",
            "# AWSMachineTemplate",
            "spec: {template: {spec: {ami: {id: ami-0123456789abcdef0}}}}",
        ],
        fix: "Look the image up with `ami.eksLookupType`. Or use the release that the message names, or a later one, \
            and list this rule in `ignoreChecks`.",
    }
}

const GATES: [&str; 2] = ["InstanceIdNodeName", "FastImagePull"];

/// The first AMI release of each minor version of Kubernetes, newest first. Earlier ones predate every feature.
const FIRST_AMIS: [(u32, &str); 4] = [(36, "v20260610"), (35, "v20260114"), (34, "v20250915"), (33, "v20250519")];

pub(super) fn check(inputs: Inputs, findings: &mut Findings) {
    let spec = inputs.spec;
    for gate in spec.feature_gates.keys().filter(|gate| !GATES.contains(&gate.as_str())) {
        let (path, is_of_kubelet) = (FieldPath::of("featureGates").key(gate), Table::Gates.has_row(gate));
        // nodeadm comes with the AMI, and gains gates between our releases.
        if !is_of_kubelet && suggest::nearest(gate, GATES).is_none() {
            let problem = "this release knows no such gate of nodeadm, and an AMI that lacks it silently ignores it";
            findings.add_as(Certainty::Unsure, &rules::NODEADM_GATE, &path, problem, "make sure that your AMI has it");
            continue;
        }
        findings.add(
            &rules::NODEADM_GATE,
            &path,
            "nodeadm has no such feature gate, and would silently ignore it",
            suggest::fix(gate, GATES, "move it to kubelet.config.featureGates"),
        );
    }
    if spec.feature_gates.get(GATES[0]) == Some(&true) && !inputs.cluster.admits_instance_ids {
        findings.add(
            &rules::NODE_NAME_MAPPING,
            &FieldPath::of("featureGates").key(GATES[0]),
            "CAPA maps node roles to the private DNS name, under which a node named for its instance is refused",
            "give the role an access entry of type EC2, or map it to system:node:{{SessionName}}",
        );
    }
    environment(spec, findings);
    network_and_disks(spec, findings);
    without_effect(spec, findings);
    recent_features(spec, &inputs.node_group.kubernetes_version, findings);
}

fn environment(spec: &Spec, findings: &mut Findings) {
    for (service, variables) in &spec.instance.environment {
        let path = FieldPath::of("instance.environment").key(service);
        if let Some(bare) = service.strip_suffix(".service") {
            findings.add(
                &rules::ENVIRONMENT,
                &path,
                "nodeadm appends .service itself, so this would silently do nothing",
                format!("write {bare:.80}"),
            );
        } else if service.is_empty()
            || !service.bytes().all(|byte| byte.is_ascii_alphanumeric() || b":-_.@\\".contains(&byte))
        {
            findings.add(
                &rules::ENVIRONMENT,
                &path,
                "this is not a service's name",
                "give one such as containerd, or default",
            );
        }
        for (name, value) in variables {
            let is_name = name.starts_with(|first: char| !first.is_ascii_digit())
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            let is_proxys =
                ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"].iter().any(|proxy| proxy.eq_ignore_ascii_case(name));
            if !is_name {
                findings.add(
                    &rules::ENVIRONMENT,
                    &path.key(name),
                    "systemd would ignore a variable of this name",
                    "use letters, digits and _",
                );
            } else if value.ends_with('"') {
                findings.add(
                    &rules::ENVIRONMENT,
                    &path.key(name),
                    "nodeadm garbles a value that ends in a double quote",
                    "end it otherwise",
                );
            } else if is_proxys && service == "default" && spec.proxy != Default::default() {
                findings.add(
                    &rules::OVERRIDDEN,
                    &path.key(name),
                    "this wins over what spec.proxy sets",
                    "keep only one",
                );
            }
        }
    }
}

fn network_and_disks(spec: &Spec, findings: &mut Findings) {
    let (network, storage) = (&spec.instance.network, &spec.instance.local_storage);
    for (index, server) in network.nameservers.iter().enumerate() {
        let address = server.split(['%', '#']).next().unwrap_or_default();
        if server.contains(char::is_whitespace)
            || (address.parse::<IpAddr>().is_err() && address.parse::<SocketAddr>().is_err())
        {
            let path = FieldPath::of("instance.network.nameservers").index(index);
            findings.add(
                &rules::NETWORK,
                &path,
                "this is not an address, so systemd-resolved would ignore it",
                "give one IP address",
            );
        }
    }
    for (index, domain) in network.domains.iter().enumerate() {
        if domain.is_empty() || domain.contains(|character: char| character.is_whitespace() || character == ',') {
            findings.add(
                &rules::NETWORK,
                &FieldPath::of("instance.network.domains").index(index),
                "this is not one domain",
                "give each as an item",
            );
        }
    }
    let path = FieldPath::of("instance.localStorage");
    if storage.strategy.is_none() && *storage != Default::default() {
        findings.add(
            &rules::LOCAL_STORAGE,
            &path,
            "without a strategy nodeadm ignores the rest",
            "give RAID0, Mount, or RAID10 on four disks or more",
        );
    }
    if !storage.mount_path.is_empty() && !storage.mount_path.starts_with('/') {
        findings.add(
            &rules::LOCAL_STORAGE,
            &path.key("mountPath"),
            "systemd cannot mount on a relative path",
            "start it with /",
        );
    }
    if storage.strategy.is_some() && spec.disk_setup != Default::default() {
        findings.add(
            &rules::HOST_DOUBTFUL,
            &path,
            "nodeadm takes every instance-store disk, even one that diskSetup formats",
            "keep diskSetup to EBS volumes",
        );
    }
}

fn without_effect(spec: &Spec, findings: &mut Findings) {
    let storage = &spec.instance.local_storage;
    let idle = [
        (
            "instance.localStorage.disabledMounts",
            "the strategy RAID0 or RAID10",
            !storage.disabled_mounts.is_empty() && storage.strategy == Some(StorageStrategy::Mount),
        ),
        ("proxy.noProxy", "proxy.http or proxy.https", !spec.proxy.no_proxy.is_empty() && !spec.proxy.has_url()),
        ("secretsManager.endpoint", "mode: Fetch", !spec.secrets_manager.endpoint.is_empty() && !spec.is_fetched()),
        ("ntp.servers", "enabled: true", !spec.ntp.servers.is_empty() && spec.ntp.enabled == Some(false)),
    ];
    for (field, needed, _) in idle.into_iter().filter(|(.., is_idle)| *is_idle) {
        findings.add(
            &rules::NO_EFFECT,
            &FieldPath::of(field),
            format!("this has no effect without {needed}"),
            "give that, or remove this",
        );
    }
}

fn recent_features(spec: &Spec, version: &str, findings: &mut Findings) {
    let (instance, storage) = (&spec.instance, &spec.instance.local_storage);
    let release_of = |mount: &DisabledMount| match mount {
        DisabledMount::Containerd => "v20250620",
        DisabledMount::PodLogs => "v20251120",
        DisabledMount::Soci => "v20260120",
    };
    let for_mounts = storage.disabled_mounts.iter().map(release_of).max();
    let features = [
        ("instance.localStorage.strategy", "v20250228", storage.strategy == Some(StorageStrategy::Raid10)),
        ("instance.localStorage.mountPath", "v20250620", !storage.mount_path.is_empty()),
        ("containerd.config", "v20250807", is_schema_3(&spec.containerd.config)),
        ("featureGates.FastImagePull", "v20250821", spec.feature_gates.get(GATES[1]) == Some(&true)),
        ("kubelet.maxPodsExpression", "v20251007", !spec.kubelet.max_pods_expression.is_empty()),
        ("kubelet.podCapacity", "v20251007", spec.kubelet.pod_capacity.is_set()),
        ("instance.environment", "v20251007", !instance.environment.is_empty()),
        ("proxy", "v20251007", spec.proxy != Default::default()),
        ("instance.network", "v20251217", instance.network != Default::default()),
        ("instance.localStorage.disabledMounts", for_mounts.unwrap_or_default(), for_mounts.is_some()),
    ];
    let minor = tables::minor_of(version).unwrap_or_default();
    let oldest = FIRST_AMIS.iter().find(|(first, _)| minor >= *first).map_or("", |(_, release)| release);
    for (field, release, _) in features.into_iter().filter(|(_, release, is_used)| *is_used && *release > oldest) {
        let problem = format!("an AMI older than {release} ignores this or fails on it");
        let fix = "look the image up with ami.eksLookupType, or use that release or a later one and list the rule in \
                   ignoreChecks";
        findings.add(&rules::RECENT_AMI, &FieldPath::of(field), problem, fix);
    }
}
