//! Cluster API's and CAPA's CRDs: the real ones if `NODEADM_UPSTREAM` has them, else schemaless stand-ins.

use std::fs;

use serde_json::{Value, json};

use crate::api::{Api, Id, items, plural, read_yaml, text};
use crate::{tools, wait};

const CORE: [&str; 5] = ["Cluster", "Machine", "MachineSet", "MachineDeployment", "MachinePool"];
const IDENTITIES: [&str; 3] = ["AWSClusterControllerIdentity", "AWSClusterRoleIdentity", "AWSClusterStaticIdentity"];

/// The real CRDs in one of the upstream folders.
pub fn real(folder: &str) -> Option<Vec<Value>> {
    let files = fs::read_dir(tools::upstream()?.join(folder)).unwrap();
    Some(files.flat_map(|file| read_yaml(&file.unwrap().path())).collect())
}

/// Cluster API's, at one version only, since there is no webhook to convert.
pub fn core(version: &str) -> Vec<Value> {
    let Some(mut crds) = real("capi") else {
        return CORE.map(|kind| stand_in("cluster.x-k8s.io", version, kind, "Namespaced")).into();
    };
    crds.retain(|crd| CORE.iter().any(|kind| crd["spec"]["names"]["kind"] == *kind));
    for crd in &mut crds {
        let mut only = items(&crd["spec"]["versions"]).iter().find(|served| served["name"] == version).unwrap().clone();
        only["storage"] = true.into();
        crd["spec"]["versions"] = json!([only]);
    }
    crds
}

pub fn capa() -> Vec<Value> {
    let infrastructure = |kind, scope| stand_in("infrastructure.cluster.x-k8s.io", "v1beta2", kind, scope);
    let mut crds = real("capa").unwrap_or_else(|| {
        let control_plane =
            stand_in("controlplane.cluster.x-k8s.io", "v1beta2", "AWSManagedControlPlane", "Namespaced");
        let machines = ["AWSMachine", "AWSMachineTemplate", "AWSMachinePool", "AWSManagedMachinePool"]
            .map(|kind| infrastructure(kind, "Namespaced"));
        IDENTITIES
            .map(|kind| infrastructure(kind, "Cluster"))
            .into_iter()
            .chain(machines)
            .chain([control_plane])
            .collect()
    });
    crds.push(infrastructure("AWSManagedClusterTemplate", "Namespaced"));
    crds.push(stand_in("controlplane.cluster.x-k8s.io", "v1beta2", "AWSManagedControlPlaneTemplate", "Namespaced"));
    for crd in &mut crds {
        crd["metadata"]["labels"] = json!({"cluster.x-k8s.io/v1beta1": "v1beta2", "clusterctl.cluster.x-k8s.io": ""});
    }
    crds
}

pub fn stand_in(group: &str, version: &str, kind: &str, scope: &str) -> Value {
    crd_id(&format!("{}.{group}", plural(kind))).with(json!({"spec": {
        "group": group,
        "scope": scope,
        "names": {"kind": kind, "plural": plural(kind)},
        "versions": [{
            "name": version,
            "served": true,
            "storage": true,
            "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
        }],
    }}))
}

pub fn crd_id(name: &str) -> Id {
    Id::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", name)
}

pub fn install(api: &Api, crds: &[Value]) {
    crds.iter().for_each(|crd| drop(api.create(crd)));
    await_served(api, crds);
}

/// Waits until each is established and discovery lists it, which happen separately.
pub fn await_served(api: &Api, crds: &[Value]) {
    for crd in crds {
        wait::until("the CRD to be established", || {
            let status = &api.get(&Id::of(crd))["status"];
            items(&status["conditions"]).iter().any(|held| held["type"] == "Established" && held["status"] == "True")
        });
        let spec = &crd["spec"];
        for version in items(&spec["versions"]).iter().filter(|version| version["served"] == true) {
            let path = format!("/apis/{}/{}", text(&spec["group"]), text(&version["name"]));
            wait::until(&format!("{path} to list the CRD"), || {
                let listed = api.request("GET", &path, None).unwrap_or_default();
                items(&listed["resources"]).iter().any(|resource| resource["name"] == spec["names"]["plural"])
            });
        }
    }
}
