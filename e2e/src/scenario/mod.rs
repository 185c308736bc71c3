//! One namespace of a site: its objects' names, and what tests read of them.

mod backup;
mod fixtures;
mod nodes;

use nodeadm_api::{CONFIG_KIND, Group, TEMPLATE_KIND};
use nodeadm_node::encoding::from_base64;
use serde_json::{Value, json};

pub use backup::{Restore, VELERO_LABEL};
pub use fixtures::{CLUSTER, EKS_NAME, ENDPOINT, owner_reference};

use crate::api::{Api, Id, items, text};
use crate::controller::Controller;
use crate::site::Site;
use crate::wait;

pub struct Scenario<'a> {
    pub site: &'a Site,
    pub api: &'a Api,
    pub namespace: String,
    /// The API group of the configs and templates that it makes.
    pub group: Group,
}

impl<'a> Scenario<'a> {
    /// In a namespace of its own.
    pub fn new(site: &'a Site) -> Scenario<'a> {
        Scenario::in_namespace(site, &format!("test-{:08x}", fastrand::u32(..)))
    }

    pub fn in_namespace(site: &'a Site, namespace: &str) -> Scenario<'a> {
        let api = &site.server.api;
        let created = api.try_create(&Id::new("v1", "Namespace", "", namespace).with(json!({})));
        assert!(matches!(created, Ok(_) | Err((409, _))), "{created:?}");
        Scenario { site, api, namespace: namespace.to_owned(), group: Group::Own }
    }

    /// With a cluster that nodes can join.
    pub fn with_cluster(site: &'a Site) -> Scenario<'a> {
        let scenario = Scenario::new(site);
        scenario.add_cluster(&json!({}), &json!({}));
        scenario
    }

    /// The same, with a controller that watches only this namespace.
    pub fn running(site: &'a Site, flags: &[&str]) -> (Scenario<'a>, Controller) {
        let scenario = Scenario::with_cluster(site);
        let controller = scenario.start_controller(flags);
        (scenario, controller)
    }

    pub fn start_controller(&self, flags: &[&str]) -> Controller {
        Controller::start(self.site, &[&["--namespace", &self.namespace], flags].concat())
    }

    pub fn core(&self, kind: &str, name: &str) -> Id {
        Id::new(&format!("cluster.x-k8s.io/{}", self.site.core_version), kind, &self.namespace, name)
    }

    pub fn cluster(&self) -> Id {
        self.core("Cluster", CLUSTER)
    }

    pub fn control_plane(&self, name: &str) -> Id {
        Id::new("controlplane.cluster.x-k8s.io/v1beta2", "AWSManagedControlPlane", &self.namespace, name)
    }

    pub fn config(&self, name: &str) -> Id {
        Id::new(&self.group.api_version(), CONFIG_KIND, &self.namespace, name)
    }

    pub fn template(&self, name: &str) -> Id {
        Id::new(&self.group.api_version(), TEMPLATE_KIND, &self.namespace, name)
    }

    pub fn secret(&self, name: &str) -> Id {
        Id::new("v1", "Secret", &self.namespace, name)
    }

    /// Our Secrets that have this role.
    pub fn secrets(&self, role: &str) -> Vec<Value> {
        self.api.list(&self.secret(""), &format!("{}={role}", nodeadm_api::keys::ROLE))
    }

    pub fn status(&self, config: &str) -> Value {
        self.api.get(&self.config(config))["status"].take()
    }

    /// Waits for the condition to have this status for the config's current spec.
    #[track_caller]
    pub fn await_condition(&self, config: &str, kind: &str, status: &str) -> Value {
        self.await_condition_on(&self.config(config), kind, status)
    }

    /// The same for a template.
    #[track_caller]
    pub fn await_template(&self, template: &str, kind: &str, status: &str) -> Value {
        self.await_condition_on(&self.template(template), kind, status)
    }

    #[track_caller]
    fn await_condition_on(&self, id: &Id, kind: &str, status: &str) -> Value {
        wait::until_ok(&format!("{kind}={status} on {} {}", id.kind, id.name), || {
            let object = self.api.get(id);
            let found = condition(&object["status"], kind);
            let is_current = found["observedGeneration"] == object["metadata"]["generation"];
            if found["status"] == status && is_current { Ok(found) } else { Err(object["status"].to_string()) }
        })
    }

    /// Waits for the condition to be false with a message that holds `part`.
    #[track_caller]
    pub fn await_complaint(&self, config: &str, kind: &str, part: &str) -> Value {
        wait::until_ok(&format!("{kind}=False on {config}, saying {part:?}"), || {
            let found = condition(&self.status(config), kind);
            if found["status"] == "False" && text(&found["message"]).contains(part) { Ok(found) } else { Err(found) }
        })
    }

    /// Waits for the condition to give this reason.
    #[track_caller]
    pub fn await_reason(&self, config: &str, kind: &str, reason: &str) -> Value {
        wait::until_ok(&format!("{kind} on {config} to say {reason}"), || {
            let status = self.status(config);
            Some(condition(&status, kind)).filter(|found| found["reason"] == reason).ok_or(status.to_string())
        })
    }

    /// The bootstrap Secret, once it is published.
    #[track_caller]
    pub fn published(&self, config: &str) -> Value {
        self.await_condition(config, "DataSecretAvailable", "True");
        wait::until_some("the bootstrap Secret", || {
            Some(self.api.get(&self.secret(text(&self.status(config)["dataSecretName"])))).filter(Value::is_object)
        })
    }

    #[track_caller]
    pub fn userdata(&self, config: &str) -> String {
        String::from_utf8(secret_value(&self.published(config), "value")).unwrap()
    }

    /// The template's entry for its first MachineDeployment, once it describes the current spec.
    #[track_caller]
    pub fn node_group(&self, template: &str) -> Value {
        wait::until_ok("the template's status", || {
            let object = self.api.get(&self.template(template));
            let is_current = object["status"]["observedGeneration"] == object["metadata"]["generation"];
            Some(object["status"]["nodeGroups"][0].clone())
                .filter(|group| is_current && group.is_object())
                .ok_or(object)
        })
    }

    /// Waits for that entry's message to hold `part`, and returns the entry.
    #[track_caller]
    pub fn await_group_message(&self, template: &str, part: &str) -> Value {
        wait::until_ok(&format!("the status of {template} to say {part:?}"), || {
            let group = self.node_group(template);
            if text(&group["message"]).contains(part) { Ok(group) } else { Err(group) }
        })
    }

    /// Waits for the record that `Replace` compares later changes with. The template's status can come before it.
    #[track_caller]
    pub fn await_rollout_record(&self, deployment: &str) {
        wait::until(&format!("the record of rollouts on {deployment}"), || {
            let deployment = self.api.get(&self.core("MachineDeployment", deployment));
            deployment["metadata"]["annotations"][nodeadm_api::keys::ROLLED].is_string()
        });
    }

    /// The controller's requests in this namespace that change something.
    pub fn writes(&self) -> Vec<String> {
        let mut requests = self.site.server.requests(&self.namespace);
        requests.retain(|request| !["get ", "list ", "watch "].iter().any(|read| request.starts_with(read)));
        requests
    }

    /// The notes of the events with this reason so far. An event comes after the write that it tells of.
    pub fn events(&self, reason: &str) -> Vec<String> {
        let events = self.api.list(&Id::new("events.k8s.io/v1", "Event", &self.namespace, ""), "");
        events.iter().filter(|event| event["reason"] == reason).map(|event| text(&event["note"]).to_owned()).collect()
    }

    /// Waits for at least `count` events with this reason, and returns the notes of all.
    #[track_caller]
    pub fn await_events(&self, reason: &str, count: usize) -> Vec<String> {
        wait::until_ok(&format!("{count} events for {reason}"), || {
            let notes = self.events(reason);
            if notes.len() >= count { Ok(notes) } else { Err(notes) }
        })
    }

    /// Waits for an event with this reason whose note holds all the parts.
    #[track_caller]
    pub fn await_event(&self, reason: &str, parts: &[&str]) {
        wait::until_ok(&format!("an event for {reason} that says {parts:?}"), || {
            let notes = self.events(reason);
            if notes.iter().any(|note| parts.iter().all(|part| note.contains(part))) { Ok(()) } else { Err(notes) }
        });
    }

    /// The AWS name of a node group's mirror.
    pub fn mirror_name(&self, kind: &str, name: &str) -> String {
        format!("cluster-api-nodeadm/{}/{CLUSTER}/{kind}/{name}/userdata", self.namespace)
    }
}

/// Null if the status has none of that type.
pub fn condition(status: &Value, kind: &str) -> Value {
    items(&status["conditions"]).iter().find(|condition| condition["type"] == kind).cloned().unwrap_or_default()
}

pub fn secret_value(secret: &Value, key: &str) -> Vec<u8> {
    from_base64(text(&secret["data"][key]).as_bytes()).unwrap()
}
