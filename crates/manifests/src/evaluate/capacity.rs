//! A node group's pod limit and reservations on each instance type, as `capacity` and `diff` show them.

use nodeadm_api::spec::Spec;
use nodeadm_node::capacity::{Capacity, Resources, Sizing, Unknown};
use serde_json::{Value, json};

use super::Evaluation;

#[derive(Clone, PartialEq)]
pub struct Row {
    /// `None` if the group names none.
    pub instance_type: Option<String>,
    /// The pod limit, which the spec may set even if the instance's capacity is not known.
    pub pods: Option<u32>,
    pub capacity: Result<Capacity, Doubt>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Doubt {
    #[error("a part of the spec cannot be read or is not filled in")]
    Spec,
    #[error(transparent)]
    Sizing(#[from] Unknown),
}

impl Evaluation {
    pub fn instance_types(&self) -> Vec<String> {
        let Some(object) = &self.infrastructure else { return Vec::new() };
        let view: nodeadm_api::views::Infrastructure = object.view();
        view.instance_types(object.kind()).into_iter().map(str::to_owned).collect()
    }

    pub fn capacity_on(&self, instance_types: &[String]) -> Vec<Row> {
        let mut rows = rows(&self.spec, instance_types);
        for row in rows.iter_mut().filter(|_| !self.is_spec_known) {
            (row.pods, row.capacity) = (None, Err(Doubt::Spec));
        }
        rows
    }
}

/// One row for each instance type or, if there is none, a single row that says so.
pub fn rows(spec: &Spec, instance_types: &[String]) -> Vec<Row> {
    let sizing = Sizing::of(spec);
    if instance_types.is_empty() {
        let capacity = Err(Unknown::NoInstanceType.into());
        return vec![Row { instance_type: None, pods: sizing.pod_limit(&[]).ok(), capacity }];
    }
    let row = |name: &String| Row {
        instance_type: Some(name.clone()),
        pods: sizing.pod_limit(&[name]).ok(),
        capacity: sizing.on(name).map_err(Doubt::from),
    };
    instance_types.iter().map(row).collect()
}

impl Row {
    /// Whether more is reserved than the instance has, so that kubelet does not start.
    pub fn is_overdrawn(&self) -> bool {
        self.capacity.as_ref().is_ok_and(|it| it.cpu_left_milli() < 0 || it.memory_left_mib() < 0)
    }

    pub fn as_json(&self) -> Value {
        let resources =
            |it: Resources| json!({"cpuMillicores": it.cpu_milli, "memoryMiB": it.memory_mib, "diskMiB": it.disk_mib});
        let known = self.capacity.as_ref().ok();
        json!({
            "instanceType": self.instance_type,
            "maxPods": self.pods,
            "podsReservedFor": known.map(|it| it.pods_reserved_for),
            "instance": known.map(|it| json!({"cpus": it.instance.cpus, "memoryMiB": it.instance.memory_mib})),
            "reserved": known.map(|it| resources(it.reserved())),
            "evictionMemoryMiB": known.map(|it| it.eviction_memory_mib),
            "left": known.map(|it| json!({"cpuMillicores": it.cpu_left_milli(), "memoryMiB": it.memory_left_mib()})),
            "unknown": self.capacity.as_ref().err().map(Doubt::to_string),
        })
    }
}
