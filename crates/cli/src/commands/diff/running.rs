//! What a change does to the running nodes with no rollout: their number, and what Cluster API syncs to them.

use std::collections::BTreeSet;

use nodeadm_api::views::NodeGroupKind;
use nodeadm_node::Setting;
use serde_json::Value;

use super::applied::{self, surely_differ};
use super::consequence::Consequence::{InPlace, NewNodes, Scaled};
use super::consequence::Effect;
use super::owner::infrastructure;
use super::side::Side;
use super::userdata::Change;
use nodeadm_manifests::live;

const MANAGED_DOMAIN: &str = "node.cluster.x-k8s.io";
const REPLICAS_MANAGED_BY: &str = "cluster.x-k8s.io/replicas-managed-by";
const AUTOSCALER_BOUNDS: [&str; 2] = [
    "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size",
    "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size",
];

#[derive(Default)]
pub struct Running {
    pub effects: Vec<Effect>,
    pub changes: Vec<Change>,
}

impl Running {
    pub fn between(old: &Side, new: &Side) -> Result<Running, live::Error> {
        let mut running = Running::default();
        let is_pool = new.is(NodeGroupKind::MachinePool);
        if !is_pool && !new.is(NodeGroupKind::MachineDeployment) {
            return Ok(running);
        }
        let [was, is] = applied::specs(&old.object, &new.object);
        let annotations = &new.object.document.value["metadata"]["annotations"];
        // CAPA ignores the replicas of a pool that something else scales.
        let is_scaled_elsewhere = is_pool && annotations.get(REPLICAS_MANAGED_BY).is_some_and(|by| by != "false");
        if !is_scaled_elsewhere {
            running.add_replicas(&was["replicas"], &is["replicas"], annotations);
        }
        if is_pool && let (Some(before), Some(after)) = (infrastructure(old)?, infrastructure(new)?) {
            let size = is["replicas"].as_i64().filter(|_| !is_scaled_elsewhere);
            running.add_bounds(&applied::specs(&before, &after), size);
        }
        running.add_synced(&was["template"], &is["template"], is_pool);
        Ok(running)
    }

    fn add_replicas(&mut self, was: &Value, is: &Value, annotations: &Value) {
        if was == is {
            return;
        }
        let is = if is.is_null() { default_replicas(was, annotations) } else { is.clone() };
        if *was == is {
            return;
        }
        let why = match (was.as_i64(), is.as_i64()) {
            (_, Some(0)) => "it is scaled to zero, which deletes every node",
            (Some(was), Some(is)) if is < was => "it is scaled down",
            (Some(_), Some(_)) => "it is scaled up",
            _ => "its replicas change",
        };
        self.effects.push(match surely_differ(was, &is) {
            true => Effect::certain(Scaled, why),
            false => Effect::possible(Scaled, "replicas holds a variable whose value is not at hand"),
        });
        self.add_change("replicas".to_owned(), was, &is);
    }

    /// AWS resizes a pool that is outside its new bounds. `size` is `None` if the manifests do not decide it.
    fn add_bounds(&mut self, specs: &[Value; 2], size: Option<i64>) {
        for (field, outside) in [("minSize", i64::lt as fn(&i64, &i64) -> bool), ("maxSize", i64::gt)] {
            let [was, is] = specs.each_ref().map(|spec| &spec.get("scaling").unwrap_or(spec)[field]);
            let Some(bound) = is.as_i64().filter(|_| was != is) else { continue };
            if size.or(was.as_i64()).is_none_or(|size| outside(&size, &bound)) {
                self.effects
                    .push(Effect::certain(Scaled, format!("its {field} changes, and AWS keeps it within that")));
                self.add_change(field.to_owned(), was, is);
            }
        }
    }

    /// Compares what Cluster API copies from a Machine's template to its Node.
    fn add_synced(&mut self, was: &Value, is: &Value, is_pool: bool) {
        let synced = |what: &str, is_certain: bool| match (is_pool, is_certain) {
            (true, _) => Effect::possible(InPlace, format!("Cluster API syncs {what} only if the pool has Machines")),
            (false, true) => Effect::certain(InPlace, format!("Cluster API syncs {what} to its Nodes")),
            (false, false) => Effect::possible(InPlace, format!("{what} holds a variable whose value is not at hand")),
        };
        let kinds = [
            ("labels", "a label", is_synced_label as fn(&str) -> bool),
            ("annotations", "an annotation", |key| is_in_domain(key, MANAGED_DOMAIN)),
        ];
        for (field, what, is_synced) in kinds {
            let [was, is] = [was, is].map(|template| &template["metadata"][field]);
            let keys: BTreeSet<&String> =
                [was, is].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys()).collect();
            for key in keys.into_iter().filter(|key| is_synced(key) && was[key] != is[key]) {
                self.effects.push(synced(what, surely_differ(&was[key], &is[key])));
                self.add_change(format!("Node {field}.{key}"), &was[key], &is[key]);
            }
        }
        for at_start_only in [false, true] {
            let [was, is] = [was, is].map(|template| taints(template, at_start_only));
            if was == is {
                continue;
            }
            self.effects.push(match at_start_only {
                true => Effect::certain(NewNodes, "Cluster API sets a taint only when a Node joins"),
                false => synced("a taint", surely_differ(&was, &is)),
            });
            self.add_change(
                format!("Node taints{}", if at_start_only { " (on initialization)" } else { "" }),
                &was,
                &is,
            );
        }
    }

    fn add_change(&mut self, name: String, was: &Value, is: &Value) {
        let [old, new] = [was, is].map(|value| {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            (!value.is_null()).then(|| Setting { value: text.into(), is_secret: false })
        });
        self.changes.push(Change { name, old, new });
    }
}

/// What Cluster API's webhook gives a group whose replicas are removed: one, unless the autoscaler's bounds are set.
fn default_replicas(was: &Value, annotations: &Value) -> Value {
    match AUTOSCALER_BOUNDS.map(|key| annotations[key].as_str().map(|bound| bound.parse::<i64>().ok())) {
        [Some(Some(least)), Some(Some(most))] if let Some(was) = was.as_i64() => was.min(most).max(least).into(),
        [Some(_), Some(_)] => was.clone(),
        _ => 1.into(),
    }
}

/// One line for each taint, or null if there is none.
fn taints(template: &Value, at_start_only: bool) -> Value {
    let all = template["spec"]["taints"].as_array().into_iter().flatten();
    let line = |taint: &Value| {
        let [key, value, effect] = ["key", "value", "effect"].map(|field| taint[field].as_str().unwrap_or_default());
        format!("{key}={value}:{effect}\n")
    };
    let lines: BTreeSet<String> =
        all.filter(|taint| (taint["propagation"] == "OnInitialization") == at_start_only).map(line).collect();
    (!lines.is_empty()).then(|| String::from_iter(lines)).into()
}

/// The labels that Cluster API syncs unless its manager is given `--additional-sync-machine-labels`.
fn is_synced_label(key: &str) -> bool {
    key.split('/').next() == Some("node-role.kubernetes.io")
        || is_in_domain(key, "node-restriction.kubernetes.io")
        || is_in_domain(key, MANAGED_DOMAIN)
}

fn is_in_domain(key: &str, domain: &str) -> bool {
    let start = key.split('/').next().and_then(|prefix| prefix.strip_suffix(domain));
    start.is_some_and(|start| start.is_empty() || start.ends_with('.'))
}
