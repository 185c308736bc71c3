//! Registry mirrors that stop containerd, or that pulls go past.

use nodeadm_api::spec::Spec;

use super::config::{Config, entries, field};
use super::{hosts_file, is_fast_pull};
use crate::effects::Files;
use crate::{Findings, rules};
use nodeadm_node::FieldPath;
use nodeadm_node::containerd::tables::Reader;
use nodeadm_node::containerd::{DEFAULT_HOSTS_DIRECTORIES, HOSTS_DIRECTORY, is_version_1};
use nodeadm_node::resolve::{hosts_directories_in_use, single_hosts_directory};

declare_rules! {
    CONTAINERD_REGISTRY "containerd-registry" Error {
        summary: "Inline registry mirrors or TLS settings stop the CRI plugin from loading, or are ignored.",
        reason: "nodeadm sets `config_path`, and containerd does not take the older inline settings beside that.",
        example: [
            "containerd:",
            "  config: |",
            r#"    [plugins."io.containerd.grpc.v1.cri".registry.mirrors."docker.io"]"#,
            r#"    endpoint = ["https://cache.example.com"]"#,
        ],
        fix: "Give the mirrors in `containerd.registries`.",
    }
    REGISTRY "registry" Fatal {
        summary: "A registry's host or a mirror's URL is malformed or repeated.",
        reason: "containerd would match no image with the host, or ignore the whole `hosts.toml`.",
        example: [r#"containerd: {registries: [{host: "https://docker.io"}]}"#],
        fix: "Give each host once, as it stands in an image's name. Give each mirror as an http or https URL without a \
            login.",
    }
    MIRROR_SKIPPED "mirror-skipped" Warning {
        summary: "Image pulls would go past the registry mirrors.",
        reason: "Pulls would go to the registry itself, and meet its rate limits or fail where it cannot be reached. \
            This includes the mirrors that a DaemonSet such as Spegel writes on the node.",
        example: [
            "containerd:",
            r#"  registries: [{host: registry-1.docker.io, mirrors: [{url: "https://cache.example.com"}]}]"#,
        ],
        fix: "Change the setting as the message says. Docker Hub's host is `docker.io`.",
    }
}

const HUB: &str = "docker.io";
const HUB_SERVERS: [&str; 4] = ["registry-1.docker.io", "index.docker.io", "registry.hub.docker.com", "hub.docker.com"];

pub fn check(spec: &Spec, config: &Config, version: &str, files: &Files, findings: &mut Findings) {
    inline_settings(spec, config, findings);
    if config.unpacking()["discard_unpacked_layers"] == false {
        kept_layers(spec, config, version, findings);
    }
    let hosts = mirrored_hosts(spec, config, files);
    if hosts.iter().all(|(host, _)| ![HUB, "_default", "*"].contains(host)) {
        for (host, path) in hosts.iter().filter(|(host, _)| HUB_SERVERS.contains(host)) {
            let problem = format!(
                "containerd looks mirrors up by the host in an image's name, which for Docker Hub is {HUB}, so pulls \
                 would not use those of {host}"
            );
            findings.add(&rules::MIRROR_SKIPPED, path, problem, format!("give {HUB} as the host"));
        }
    }
    if !hosts.is_empty() && is_fast_pull(spec) && config.snapshotter().is_none_or(|name| name == "soci") {
        findings.add(
            &rules::MIRROR_SKIPPED,
            &FieldPath::of("featureGates.FastImagePull"),
            "with FastImagePull the SOCI snapshotter fetches layers from the registry itself, past the mirrors",
            "turn it off, or name the mirror in each image's name",
        );
    }
}

/// With `discard_unpacked_layers = false`, containerd 2 pulls through its transfer service, which takes a list in
/// `config_path` for one path. Resolving the spec sets a single path where it can tell which one is meant.
fn kept_layers(spec: &Spec, config: &Config, version: &str, findings: &mut Findings) {
    const GIVE_ONE: &str = "keep every hosts.toml under one directory, and give only that as registry.config_path";
    let in_use = hosts_directories_in_use(spec);
    let (list, skipped, fix) = match (config.registry()["config_path"].as_str(), single_hosts_directory(spec)) {
        (Some(own), _) if own.contains(':') => ("this config_path", "every mirror", GIVE_ONE.to_owned()),
        (Some(_), _) => return,
        (None, Some(chosen)) => {
            if let Some(other) = in_use.iter().find(|path| **path != chosen) {
                let problem = format!(
                    "with containerd.registries and discard_unpacked_layers = false, config_path becomes {chosen} \
                     alone, so {other} is not read"
                );
                findings.add(&rules::MIRROR_SKIPPED, &field(), problem, GIVE_ONE);
            }
            return;
        }
        (None, None) if in_use.is_empty() => (
            "nodeadm's config_path",
            "the mirrors that a DaemonSet such as Spegel writes, or that the image brings",
            single_path_advice(config.images_plugin_name()),
        ),
        (None, None) => ("nodeadm's config_path", "every mirror", GIVE_ONE.to_owned()),
    };
    if !is_version_1(version) && !pulls_locally(spec, config) {
        let problem = format!(
            "{list} is a list, which containerd 2 does not read with discard_unpacked_layers = false, so pulls would \
             skip {skipped}"
        );
        findings.add(&rules::MIRROR_SKIPPED, &field(), problem, fix);
    }
}

pub(super) fn single_path_advice(plugin: &str) -> String {
    format!("set config_path = \"{HOSTS_DIRECTORY}\" under [plugins.\"{plugin}\".registry]")
}

/// Whether a setting that the transfer service lacks makes containerd 2 pull by itself, which does read a list.
fn pulls_locally(spec: &Spec, config: &Config) -> bool {
    const DEFAULT_DOWNLOADS: i64 = 3;
    let images = config.images_plugin();
    // nodeadm turns the annotations on for SOCI.
    let has_annotations =
        config.unpacking()["disable_snapshot_annotations"].as_bool().map_or(is_fast_pull(spec), |off| !off);
    has_annotations
        || (config.reader == Reader::Version2 && images["use_local_image_pull"] == true)
        || images["image_pull_with_sync_fs"] == true
        || images["max_concurrent_downloads"].as_i64().is_some_and(|count| count != DEFAULT_DOWNLOADS)
        || ["mirrors", "configs", "auths"].iter().any(|table| entries(&config.registry()[table]).next().is_some())
}

fn inline_settings(spec: &Spec, config: &Config, findings: &mut Findings) {
    let registry = config.registry();
    let has_tls = entries(&registry["configs"]).any(|(_, host)| host.get("tls").is_some());
    let has_mirrors = entries(&registry["mirrors"]).next().is_some();
    if (has_mirrors || has_tls) && registry["config_path"] != "" {
        let problem = if has_mirrors || config.reader == Reader::Version1 {
            "registry.mirrors and configs.*.tls cannot go with the config_path that nodeadm sets, so the CRI plugin \
             would not load"
        } else {
            "containerd 2 ignores registry.configs.*.tls, and with it containerd 1.7 does not load the CRI plugin"
        };
        findings.add(&rules::CONTAINERD_REGISTRY, &field(), problem, "use containerd.registries");
    }
    let moves_hosts = registry["config_path"].as_str().is_some_and(|folders| !folders.contains(HOSTS_DIRECTORY));
    if moves_hosts && !spec.containerd.registries.is_empty() {
        let problem = "with this config_path, containerd.registries is not read";
        findings.add(&rules::OVERRIDDEN, &field(), problem, "remove it");
    }
}

/// Each host that has a mirror or a `hosts.toml`, and the field that gives it.
fn mirrored_hosts<'a>(spec: &'a Spec, config: &'a Config, files: &'a Files) -> Vec<(&'a str, FieldPath)> {
    let mut hosts = Vec::new();
    for (index, registry) in spec.containerd.registries.iter().enumerate() {
        if !registry.mirrors.is_empty() {
            hosts.push((registry.host.as_str(), FieldPath::of("containerd.registries").index(index).key("host")));
        }
    }
    for (path, file) in files.iter().filter(|(_, file)| !hosts_file::is_generated(file)) {
        let folder = path.strip_suffix("/hosts.toml").and_then(|folder| folder.rsplit_once('/'));
        if let Some((_, host)) = folder.filter(|(parent, _)| DEFAULT_HOSTS_DIRECTORIES.contains(parent)) {
            hosts.push((host, file.source.at_path().field));
        }
    }
    hosts.extend(entries(&config.registry()["mirrors"]).map(|(host, _)| (host.as_str(), field())));
    hosts
}
