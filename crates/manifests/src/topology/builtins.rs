//! The variables under `builtin`.

use nodeadm_api::keys;
use serde_json::{Map, Value, json};

use super::field::without_nulls;
use super::generate::{GroupInputs, unless_empty, version};
use super::variables::Variables;
use super::{CLUSTER_NAME_LABEL, class_of};
use crate::inventory::Object;

const HIDDEN_ANNOTATIONS: [&str; 2] =
    ["kubectl.kubernetes.io/last-applied-configuration", "cluster.x-k8s.io/conversion-data"];
/// The domains of tools that set labels and annotations of their own, which an edit of the file leaves in place.
const TOOLS_DOMAINS: [&str; 3] = ["cluster.x-k8s.io", "toolkit.fluxcd.io", "argoproj.io"];
const MADE_UP: &str = "which Cluster API makes up";
const FROM_CLUSTER: &str = "which comes from a Cluster, and none at hand uses the class";

/// `live` is the same Cluster as the API server has it.
pub(crate) fn set_cluster(variables: &mut Variables, cluster: Option<&Object>, live: Option<&Object>) {
    variables.values["builtin"] = json!({"cluster": {}});
    let Some(cluster) = cluster else {
        variables.unknowable.insert("builtin.cluster".to_owned(), FROM_CLUSTER);
        return;
    };
    let spec = &cluster.document.value["spec"];
    let (class_namespace, class) = class_of(cluster);
    let [mut labels, annotations] = ["labels", "annotations"].map(|key| metadata(variables, key, cluster, live));
    labels.insert(CLUSTER_NAME_LABEL.to_owned(), cluster.name().into());
    labels.insert(keys::TOPOLOGY_OWNED.to_owned(), "".into());
    let network = without_nulls(json!({
        "serviceDomain": spec["clusterNetwork"]["serviceDomain"],
        "services": spec["clusterNetwork"]["services"]["cidrBlocks"],
        "pods": spec["clusterNetwork"]["pods"]["cidrBlocks"],
    }));
    variables.values["builtin"]["cluster"] = without_nulls(json!({
        "name": cluster.name(),
        "namespace": cluster.namespace,
        "uid": live.map(|live| live.text("/metadata/uid")),
        "metadata": {"labels": labels, "annotations": unless_empty(annotations.into())},
        "network": unless_empty(network),
        "topology": {
            "version": version(cluster),
            "class": class,
            "classNamespace": class_namespace,
            "classRef": {"name": class, "namespace": class_namespace},
        },
    }));
    if live.is_none() {
        variables.unknowable.insert("builtin.cluster.uid".to_owned(), "which the API server makes up");
    }
}

/// A Cluster's labels or annotations, as they will be once it is applied.
fn metadata(variables: &mut Variables, key: &str, cluster: &Object, live: Option<&Object>) -> Map<String, Value> {
    let of = |object: &Object| {
        let mut all = object.document.value["metadata"][key].as_object().cloned().unwrap_or_default();
        all.retain(|name, _| !HIDDEN_ANNOTATIONS.contains(&name.as_str()));
        all
    };
    let mut all = of(cluster);
    for (name, value) in live.map(of).unwrap_or_default() {
        let domain = name.split_once('/').map_or("", |(domain, _)| domain);
        if TOOLS_DOMAINS.iter().any(|tools| domain.ends_with(tools)) {
            all.entry(name).or_insert(value);
        } else if !all.contains_key(&name) {
            let reason = "of which the live Cluster has more than its file, and may keep them";
            variables.unknowable.insert(format!("builtin.cluster.metadata.{key}"), reason);
        }
    }
    all
}

/// `owner` is the generated MachineDeployment or MachinePool.
pub(crate) fn set_group(variables: &mut Variables, inputs: &GroupInputs, owner: &Value, real_name: Option<&str>) {
    let (metadata, key) = (&owner["metadata"], inputs.kind.builtin);
    variables.values["builtin"][key] = without_nulls(json!({
        "name": real_name,
        "topologyName": inputs.topology_name(),
        "class": inputs.worker.map(|worker| worker.name()),
        "version": owner["spec"]["template"]["spec"]["version"],
        "replicas": owner["spec"]["replicas"],
        "metadata": {"labels": metadata["labels"], "annotations": metadata["annotations"]},
        "bootstrap": {"configRef": {}},
        "infrastructureRef": {},
    }));
    let mut unknowable = vec![("bootstrap.configRef.name", MADE_UP), ("infrastructureRef.name", MADE_UP)];
    unknowable.extend(real_name.is_none().then_some(("name", MADE_UP)));
    if inputs.entry.is_none() {
        unknowable.extend(["topologyName", "version", "replicas", "metadata"].map(|field| (field, FROM_CLUSTER)));
    }
    variables.unknowable.extend(unknowable.into_iter().map(|(field, why)| (format!("builtin.{key}.{field}"), why)));
}
