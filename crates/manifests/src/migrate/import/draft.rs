//! A template that is being built, and the notes on what could not go into it.

use std::collections::BTreeSet;

use nodeadm_api::spec::Spec;
use nodeadm_api::{Group, TEMPLATE_KIND};
use nodeadm_node::kubelet::{flags, names, taints};
use nodeadm_node::quoted;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::placeholders::{self, FILLED_IN};
use super::{Imported, Note, scalar};
use crate::migrate::images::Accelerated;
use crate::migrate::node_config::UNREGISTERED;

pub(crate) const ON_MACHINE_TEMPLATE: &str = "that belongs on the AWSMachineTemplate, or on a pool's launch template";
pub(crate) const ON_NODE_GROUP: &str = "that belongs on the MachineDeployment or the pool";
pub(crate) const NO_FIELD: &str = "a NodeadmConfig has no field for that";

#[derive(Default)]
pub struct Draft {
    pub spec: Spec,
    pub notes: Vec<Note>,
    /// The place in the source that the next notes are about.
    pub pointer: String,
}

impl Draft {
    pub(crate) fn inform(&mut self, text: impl Into<String>) {
        self.notes.push(Note::informs(&self.pointer, text));
    }

    pub(crate) fn leave(&mut self, text: impl Into<String>) {
        self.notes.push(Note::left(&self.pointer, text));
    }

    /// Adds a note that was made for another document.
    pub(crate) fn add(&mut self, note: Note) {
        self.notes.push(Note { pointer: self.pointer.clone(), ..note });
    }

    pub(crate) fn omit(&mut self, what: &str, why: &str) {
        self.leave(format!("{what} is not carried over: {why}"));
    }

    /// Notes the keys of a map that are not `taken`, together where `why` gives the same reason.
    pub(crate) fn omit_rest(&mut self, what: &str, map: &Value, taken: &[&str], why: impl Fn(&str) -> &'static str) {
        let mut by_reason = std::collections::BTreeMap::<&str, Vec<String>>::new();
        for (key, _) in self.entries(what, map).filter(|(key, _)| !taken.contains(&key.as_str())) {
            by_reason.entry(why(key)).or_default().push(shown(key));
        }
        for (why, keys) in by_reason {
            let verb = if keys.len() == 1 { "is" } else { "are" };
            self.leave(format!("in {what}, {} {verb} not carried over: {why}", keys.join(", ")));
        }
    }

    /// The entries of what should be a map.
    pub(crate) fn entries<'a>(
        &mut self,
        what: &str,
        map: &'a Value,
    ) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
        if !map.is_object() && !map.is_null() {
            self.omit(what, "it is not a map");
        }
        map.as_object().into_iter().flatten()
    }

    /// The items of what should be a list, each with its name.
    pub fn items<'a>(&mut self, what: &str, list: &'a Value) -> Vec<(String, &'a Value)> {
        if !list.is_array() && !list.is_null() {
            self.omit(what, "it is not a list");
        }
        let items = list.as_array().into_iter().flatten().enumerate();
        items.map(|(index, item)| (format!("{what}[{index}]"), item)).collect()
    }

    /// The parser's own message is left out, since it quotes the value.
    pub(crate) fn typed<T: DeserializeOwned>(&mut self, what: &str, value: Value) -> Option<T> {
        let typed = serde_json::from_value(value).ok();
        if typed.is_none() {
            self.omit(what, "a value is missing, or has a form that our field cannot take");
        }
        typed
    }

    pub(crate) fn add_labels(&mut self, labels: &Value) {
        for (key, value) in self.entries("labels", labels) {
            let why = match scalar(value).or(value.is_null().then(String::new)) {
                None => "its value is not text",
                Some(value) if placeholders::is_in(key) || placeholders::is_in(&value) => FILLED_IN,
                // Karpenter and EKS put these on the Node themselves.
                Some(_) if names::is_reserved_label(key) => {
                    "kubelet may not set it; Cluster API copies node-role and node-restriction labels from the Machine"
                }
                Some(value) => {
                    self.spec.kubelet.labels.insert(key.clone(), value);
                    continue;
                }
            };
            self.omit(&format!("the label {}", shown(key)), why);
        }
    }

    /// Karpenter and eksctl chose the image by the instance type, and CAPA does not.
    pub(crate) fn note_images(&mut self, images: impl Iterator<Item = Accelerated>) {
        for image in BTreeSet::from_iter(images) {
            self.leave(format!("it has an instance type that {}", image.advice()));
        }
    }

    pub(crate) fn add_taints(&mut self, what: &str, list: &Value) {
        for (what, taint) in self.items(what, list) {
            if placeholders::is_in(&taint.to_string()) {
                self.omit(&what, FILLED_IN);
                continue;
            }
            if taint["key"] == UNREGISTERED {
                self.inform(format!("the taint {UNREGISTERED} is left out, since nothing would take it off"));
                continue;
            }
            self.omit_rest(&what, taint, &["key", "value", "effect"], |_| NO_FIELD);
            let value = scalar(&taint["value"]).map_or_else(|| taint["value"].clone(), Value::from);
            let value = if value.is_null() { json!("") } else { value };
            let taint = self.typed(&what, json!({"key": taint["key"], "value": value, "effect": taint["effect"]}));
            self.spec.kubelet.taints.extend(taint);
        }
    }

    pub fn finish(mut self, name: &str) -> Imported {
        let kubelet = &self.spec.kubelet;
        let taint_lists = flags::values(&kubelet.flags, taints::FLAG).len()
            + usize::from(kubelet.config.contains_key(taints::CONFIG_KEY))
            + usize::from(!kubelet.taints.is_empty());
        if taint_lists > 1 {
            self.leave(
                "taints are given more than once: kubelet took only the last --register-with-taints flag, \
                 and now the node gets them all; remove any that it should not have",
            );
        }
        if !self.spec.pre_nodeadm_commands.is_empty() {
            self.inform(
                "a failed script never kept the node from joining, so each command ends in || true; \
                 remove that where a failure should hold kubelet back",
            );
        }
        let template = json!({
            "apiVersion": Group::Own.api_version(),
            "kind": TEMPLATE_KIND,
            "metadata": {"name": object_name(name)},
            "spec": {"template": {"spec": self.spec}},
        });
        let mut seen = BTreeSet::new();
        self.notes.retain(|note| seen.insert((note.pointer.clone(), note.text.clone())));
        Imported { templates: vec![template], notes: self.notes }
    }
}

/// A user's key, fit for a note.
pub(crate) fn shown(key: &str) -> String {
    let is_plain = key.len() < 60 && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    if is_plain { key.to_owned() } else { quoted(key) }
}

/// The nearest name that Kubernetes takes.
fn object_name(name: &str) -> String {
    let lower = name.to_ascii_lowercase();
    let words: Vec<&str> =
        lower.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let name: String = words.join("-").chars().take(63).collect();
    if name.is_empty() { "nodes".to_owned() } else { name.trim_end_matches('-').to_owned() }
}
