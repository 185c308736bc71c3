//! A short digest of each input of userdata, so that a change can be told by name and never by value.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use nodeadm_node::Inputs;
use nodeadm_node::canonical_spec;
use nodeadm_node::encoding::digest_fields;

/// Keeps the annotation small. Further objects share one entry.
const MOST_OBJECTS: usize = 16;
/// Sections whose fields are told apart. Their keys are ours, and never a user's.
const SECTIONS: [&str; 3] = ["kubelet", "containerd", "instance"];
/// Bounds what an annotation that was edited by hand can put into a status. Two real specs differ in fewer.
const MOST_NAMES: usize = 100;
/// Starts the name of each input that is part of the spec.
const SETTING: &str = "spec.";
/// The key of a digest of the salt, if there is one.
const SALT: &str = "salt";
const UNNAMED: &str = "inputs whose names were not recorded";
const ANOTHER_FACT: &str = "another fact, such as the version or region";

/// Empty if it was not recorded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NamedInputs(BTreeMap<String, String>);

impl NamedInputs {
    pub fn of(inputs: Inputs) -> NamedInputs {
        let mut named = NamedInputs::default();
        for (field, value) in canonical_spec(inputs.spec).as_object().into_iter().flatten() {
            match value {
                Value::Object(section) if SECTIONS.contains(&field.as_str()) => {
                    for (inner, value) in section {
                        named.add(format!("{SETTING}{field}.{inner}"), value.to_string().as_bytes());
                    }
                }
                _ => named.add(format!("{SETTING}{field}"), value.to_string().as_bytes()),
            }
        }
        let mut objects = BTreeSet::new();
        for (reference, value) in inputs.references {
            let Ok(value) = value else { continue };
            objects.insert((reference.kind, &reference.name));
            if objects.len() <= MOST_OBJECTS {
                named.add(format!("{} {}", reference.kind.name(), reference.name), value);
            } else {
                named.add("another Secret or ConfigMap".to_owned(), value);
            }
        }
        let cluster = inputs.cluster;
        let facts = [
            ("name", &cluster.name),
            ("endpoint", &cluster.endpoint),
            ("CA", &cluster.certificate_authority),
            ("service range", &cluster.service_range),
        ];
        for (name, value) in facts {
            named.add(format!("the cluster's {name}"), value.as_bytes());
        }
        named
    }

    /// An annotation that cannot be read counts as none.
    pub fn parse(annotation: &str) -> NamedInputs {
        serde_json::from_str(annotation).unwrap_or_default()
    }

    pub fn annotation(&self) -> String {
        serde_json::json!(self).to_string()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Salts the digests, so that nobody can test guesses at a Secret's value. Salted ones stay as they are.
    pub fn salted(mut self, salt: Option<&str>) -> NamedInputs {
        if let Some(salt) = salt.filter(|_| !self.is_empty() && !self.0.contains_key(SALT)) {
            self.0.insert(SALT.to_owned(), String::new());
            self.0.values_mut().for_each(|digest| *digest = short([salt.as_bytes(), digest.as_bytes()]));
        }
        self
    }

    /// Digests with different salts differ whatever their inputs.
    fn is_comparable_to(&self, other: &NamedInputs) -> bool {
        !self.is_empty() && !other.is_empty() && self.0.get(SALT) == other.0.get(SALT)
    }

    /// [`NamedInputs::changed_names`], for a message.
    pub fn changes_since(&self, earlier: &NamedInputs) -> String {
        self.changed_names(earlier).join(", ")
    }

    /// Names the inputs that differ, in order, for userdata that is known to differ.
    pub fn changed_names(&self, earlier: &NamedInputs) -> Vec<String> {
        if !self.is_comparable_to(earlier) {
            return vec![UNNAMED.to_owned()];
        }
        let changed = self.differing(earlier);
        if changed.is_empty() { vec![ANOTHER_FACT.to_owned()] } else { changed }
    }

    /// Names the settings that differ, for earlier inputs of which only the spec is known: it is that of `same_spec`.
    pub(super) fn changed_settings(&self, same_spec: &NamedInputs) -> Vec<String> {
        let settings = self.differing(same_spec).into_iter().filter(|name| name.starts_with(SETTING));
        [UNNAMED.to_owned()].into_iter().chain(settings).collect()
    }

    fn differing(&self, other: &NamedInputs) -> Vec<String> {
        let names: BTreeSet<&String> = self.0.keys().chain(other.0.keys()).collect();
        let changed = names.into_iter().filter(|name| self.0.get(*name) != other.0.get(*name)).take(MOST_NAMES);
        changed.map(|name| name.chars().filter(|it| !it.is_control()).take(300).collect()).collect()
    }

    fn add(&mut self, name: String, value: &[u8]) {
        let digest = self.0.entry(name).or_default();
        *digest = short([digest.as_bytes(), value]);
    }
}

fn short(fields: [&[u8]; 2]) -> String {
    digest_fields(fields)[..8].to_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use nodeadm_node::{Reference, References};

    fn named(spec: Value, tokens: &[&str]) -> NamedInputs {
        let value = |(index, token): (usize, &&str)| {
            (Reference::secret(&format!("s{index:02}"), "key"), Ok(token.as_bytes().into()))
        };
        NamedInputs::of(Inputs {
            spec: &serde_json::from_value(spec).unwrap(),
            cluster: &Default::default(),
            node_group: &Default::default(),
            references: &tokens.iter().enumerate().map(value).collect::<References>(),
            payload_store: &Default::default(),
        })
    }

    #[test]
    fn only_what_changed_is_named() {
        let before = named(json!({"kubelet": {"flags": ["--v=2"]}, "mounts": [["a", "/b"]]}), &["x", "y"]);
        let after = named(
            json!({"kubelet": {"flags": ["--v=2"], "labels": {"a": "b"}}, "updatePolicy": "Replace"}),
            &["x", "z"],
        );
        assert_eq!(
            after.changes_since(&NamedInputs::parse(&before.annotation())),
            "Secret s01, spec.kubelet.labels, spec.mounts"
        );
        let salted = |named: &NamedInputs, salt| named.clone().salted(Some(salt));
        assert_eq!(salted(&after, "s").changes_since(&salted(&before, "s")), after.changes_since(&before));
        assert_eq!(salted(&after, "s").changes_since(&salted(&before, "t")), UNNAMED);
        assert_eq!(salted(&salted(&after, "s"), "s"), salted(&after, "s"));
        assert!(after.0.values().all(|digest| !salted(&after, "s").annotation().contains(digest)));
    }

    #[test]
    fn many_references_take_little_room() {
        let mut tokens = ["x"; 90];
        let before = named(json!({}), &tokens);
        tokens[50] = "y";
        assert_eq!(named(json!({}), &tokens).changes_since(&before), "another Secret or ConfigMap");
        assert!(before.annotation().len() < 1000);
    }
}
