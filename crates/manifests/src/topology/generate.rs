//! The objects that Cluster API makes for one group of a topology.

use std::rc::Rc;

use nodeadm_api::keys;
use nodeadm_api::views::{CORE_GROUP, group_of};
use serde_json::{Map, Value, json};

use super::class::{Worker, WorkerKind};
use super::field::{Field, without_nulls};
use super::{CLUSTER_NAME_LABEL, DEFER_UPGRADE, HOLD_UPGRADES, template};
use crate::inventory::Object;

const MOST_NAME_BYTES: usize = 63;

/// What one group is made from.
pub struct GroupInputs<'a> {
    pub kind: &'static WorkerKind,
    /// The Cluster or, for a class that is checked alone, the class.
    pub root: &'a Rc<Object>,
    /// Its entry in the Cluster's topology.
    pub entry: Option<Field<'a>>,
    pub worker: Option<&'a Worker<'a>>,
}

impl GroupInputs<'_> {
    pub(crate) fn topology_name(&self) -> &str {
        match &self.entry {
            Some(entry) => entry.text_of("name"),
            None => self.worker.map_or("", Worker::name),
        }
    }

    /// The name that we show in place of the random names that Cluster API generates.
    fn name(&self) -> String {
        format!("{}-{}", self.root.name(), self.topology_name())
    }

    fn cluster_name(&self) -> &str {
        if self.entry.is_some() { self.root.name() } else { "" }
    }

    /// The name that the class's naming template gives a new group, unless a part of it is random.
    pub(crate) fn predicted_name(&self) -> Option<String> {
        let naming = self.worker?.field.either("naming.template", "namingStrategy.template");
        let mut names = json!({"cluster": {"name": self.root.name()}});
        names[self.kind.builtin] = json!({"topologyName": self.entry.as_ref()?.text_of("name")});
        let name =
            template::render(naming.text(), &names, &[("random".to_owned(), "which Cluster API makes up")]).ok()?;
        (1..=MOST_NAME_BYTES).contains(&name.len()).then_some(name)
    }

    /// The topology's value, or else the class's.
    fn setting(&self, key: &str) -> Option<&Value> {
        let fields = self.entry.iter().chain(self.worker.map(|worker| &worker.field));
        fields.map(|field| &field.value[key]).find(|value| !value.is_null() && *value != "")
    }

    fn merged(&self, key: &str) -> Map<String, Value> {
        let of_class = self.worker.map(|worker| worker.field.either("metadata", "template.metadata").value);
        let both = of_class.into_iter().chain(self.entry.as_ref().map(|entry| &entry.value["metadata"]));
        both.filter_map(|metadata| metadata[key].as_object()).flat_map(Map::clone).collect()
    }

    /// Anything that the topology says of the rollout replaces all that the class says.
    fn rollout(&self) -> Value {
        let of = |field: &Field| {
            let strategy = field.either("rollout.strategy", "strategy").value;
            let limits = &strategy["rollingUpdate"];
            let tidy = |value| unless_empty(without_nulls(value));
            let limits = tidy(json!({"maxSurge": limits["maxSurge"], "maxUnavailable": limits["maxUnavailable"]}));
            let strategy = tidy(json!({"type": strategy["type"], "rollingUpdate": limits}));
            tidy(json!({"after": field.value["rollout"]["after"], "strategy": strategy}))
        };
        let fields = self.entry.iter().chain(self.worker.map(|worker| &worker.field));
        fields.map(of).find(|rollout| !rollout.is_null()).unwrap_or_default()
    }

    /// A pool gets an object where a MachineDeployment gets a template.
    fn made_kind<'k>(&self, kind: &'k str) -> &'k str {
        kind.strip_suffix("Template").filter(|_| self.kind.is_pool()).unwrap_or(kind)
    }

    fn labels(&self) -> Map<String, Value> {
        let labels = [
            (CLUSTER_NAME_LABEL, self.cluster_name()),
            (keys::TOPOLOGY_OWNED, ""),
            (self.kind.label, self.topology_name()),
        ];
        labels.into_iter().map(|(key, value)| (key.to_owned(), value.into())).collect()
    }

    /// The MachineDeployment or MachinePool. `bootstrap` is the reference to the template that it starts from.
    pub fn owner(&self, bootstrap: &Value) -> Value {
        let reference = |template: &Value| {
            let [version, kind] = ["apiVersion", "kind"].map(|key| template[key].as_str().unwrap_or_default());
            json!({"apiGroup": group_of(version), "kind": self.made_kind(kind), "name": self.name()})
        };
        let (mut labels, mut annotations) = (self.merged("labels"), self.merged("annotations"));
        labels.extend(self.labels());
        annotations.retain(|key, _| ![DEFER_UPGRADE, HOLD_UPGRADES].contains(&key.as_str()));
        let annotations = unless_empty(annotations.into());
        without_nulls(json!({
            "apiVersion": format!("{CORE_GROUP}/v1beta2"),
            "kind": self.kind.kind.name(),
            "metadata": {"name": self.name(), "labels": labels, "annotations": annotations},
            "spec": {
                "clusterName": self.cluster_name(),
                "replicas": self.setting("replicas"),
                "rollout": self.rollout(),
                "failureDomains": self.setting("failureDomains"),
                "template": {
                    "metadata": {"labels": labels, "annotations": annotations},
                    "spec": {
                        "clusterName": self.cluster_name(),
                        "version": self.entry.as_ref().map(|_| version(self.root)),
                        "failureDomain": self.setting("failureDomain"),
                        "minReadySeconds": self.setting("minReadySeconds"),
                        "taints": self.setting("taints"),
                        "bootstrap": {"configRef": reference(bootstrap)},
                        "infrastructureRef": self.worker.map(|worker| reference(worker.infrastructure.value)),
                    },
                },
            },
        }))
    }

    /// The group's own copy of the template that `reference` names, with this spec.
    pub(crate) fn copy(&self, reference: &Value, template: Option<&Rc<Object>>, spec: Value) -> Rc<Object> {
        let inner = template.and_then(|template| template.document.value.pointer("/spec/template/metadata"));
        let spec = if self.kind.is_pool() { spec } else { json!({"template": {"metadata": inner, "spec": spec}}) };
        self.object(without_nulls(json!({
            "apiVersion": reference["apiVersion"],
            "kind": self.made_kind(reference["kind"].as_str().unwrap_or_default()),
            "metadata": {"name": self.name(), "labels": self.labels()},
            "spec": spec,
        })))
    }

    pub(crate) fn object(&self, mut value: Value) -> Rc<Object> {
        value["metadata"]["namespace"] = self.root.namespace.as_str().into();
        Rc::new(self.root.beside(value, &self.root.namespace))
    }
}

/// Cluster API's webhook adds a missing `v`.
pub fn version(cluster: &Object) -> String {
    let version = cluster.text("/spec/topology/version");
    format!("{}{version}", if version.starts_with(|first: char| first.is_ascii_digit()) { "v" } else { "" })
}

pub(crate) fn unless_empty(value: Value) -> Value {
    if value.as_object().is_some_and(|fields| fields.is_empty()) { Value::Null } else { value }
}
