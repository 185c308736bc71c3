//! Tells another provider's Cluster from one that may be ours, when its ClusterClass is not at hand.

use nodeadm_api::views::ControlPlane;

use super::class::Worker;
use super::{CLASS_KIND, class_of, is_core};
use crate::inventory::{Inventory, Object};

/// Words in a class's name or namespace that mean this provider, or EKS.
const OWN_WORDS: [&str; 3] = ["eks", "nodeadm", "al2023"];
/// Words that mean another cloud, or another way to bootstrap a node.
#[rustfmt::skip]
const OTHER_WORDS: [&str; 31] = [
    "aks", "aro", "azure", "capd", "capg", "capo", "capv", "capz", "cloudstack", "docker", "gcp", "gke", "hcloud",
    "hetzner", "k0s", "k3s", "kubeadm", "kubevirt", "metal3", "nutanix", "oci", "oke", "openstack", "proxmox", "rke2",
    "rosa", "talos", "tanzu", "tanzukubernetescluster", "tkg", "vsphere",
];

/// A Cluster that shows no sign either way may be ours.
pub(super) fn is_of_another_provider(cluster: &Object, inventory: &Inventory) -> bool {
    let (namespace, name) = class_of(cluster);
    // The files may hold the class under another namespace, which a tool replaces when it applies them.
    let namesakes =
        Vec::from_iter(inventory.from_files.iter().filter(|it| is_core(it, CLASS_KIND) && it.name() == name));
    if !namesakes.is_empty() {
        return namesakes.into_iter().flat_map(Worker::all).all(|worker| worker.api_group().is_none());
    }
    let control_plane = cluster.text("/spec/controlPlaneRef/kind");
    if !control_plane.is_empty() {
        return control_plane != ControlPlane::KIND;
    }
    let names = format!("{namespace} {name}").to_lowercase();
    let has_any =
        |words: &[&str]| names.split(|it: char| !it.is_ascii_alphanumeric()).any(|word| words.contains(&word));
    // EKS's control plane has no replicas to set.
    let has_replicas = !cluster.document.value["spec"]["topology"]["controlPlane"]["replicas"].is_null();
    !has_any(&OWN_WORDS) && (has_replicas || has_any(&OTHER_WORDS))
}
