//! The digests that a bootstrap Secret stores of its inputs.

use nodeadm_api::keys;
use nodeadm_api::views::Meta;

use crate::named_inputs::NamedInputs;
use nodeadm_node::{Fingerprint, Inputs, NodeDigest};

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Digests {
    pub fingerprint: Fingerprint,
    pub named: NamedInputs,
}

impl From<Fingerprint> for Digests {
    fn from(fingerprint: Fingerprint) -> Digests {
        Digests { fingerprint, named: NamedInputs::default() }
    }
}

impl Digests {
    pub fn new(inputs: Inputs, fingerprint: &Fingerprint) -> Digests {
        Digests { fingerprint: fingerprint.clone(), named: NamedInputs::of(inputs) }
    }

    /// They are empty for a Secret that CAPA's provider wrote, and so unlike any of ours.
    pub fn of_secret(secret: &Meta) -> Digests {
        let named = NamedInputs::parse(secret.annotations.text(keys::INPUT_DIGESTS));
        Digests { fingerprint: Digests::fingerprint_of(secret), named }
    }

    pub fn fingerprint_of(secret: &Meta) -> Fingerprint {
        let stored = |key: &str| secret.annotations.text(key);
        Fingerprint {
            spec: stored(keys::SPEC_DIGEST).to_owned(),
            references: stored(keys::REFERENCES_DIGEST).to_owned(),
            node: NodeDigest::parse(stored(keys::NODE_DIGEST)),
        }
    }

    pub fn salted(self, salt: Option<&str>) -> Digests {
        Digests { named: self.named.salted(salt), ..self }
    }

    pub fn changes_node(&self, earlier: &Digests) -> bool {
        self.fingerprint.changes_node(&earlier.fingerprint)
    }

    /// Names the inputs that differ from those of a Secret whose userdata is known to differ.
    ///
    /// A Secret may have no names stored. `its_config`, which is what the Secret's config gives now, then stands in for
    /// the spec, unless that has changed since.
    pub fn changed_inputs(&self, secret: &Digests, its_config: Option<&Digests>) -> Vec<String> {
        match its_config.filter(|_| secret.named.is_empty()) {
            Some(config) if config.fingerprint.spec == secret.fingerprint.spec => {
                self.named.changed_settings(&config.named)
            }
            _ => self.named.changed_names(&secret.named),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::change::{Consumer, Effect, effect};
    use nodeadm_api::spec::UpdatePolicy;
    use nodeadm_node::encoding::to_base64;
    use nodeadm_node::facts::ClusterFacts;
    use nodeadm_node::facts::{NodeGroupFacts, PLACEHOLDER_CERTIFICATE};
    use nodeadm_node::{PayloadStore, References};

    fn digests(spec: Value, certificate: &str, salt: &str) -> Digests {
        let cluster = ClusterFacts { certificate_authority: to_base64(certificate.as_bytes()), ..Default::default() };
        digests_in(cluster, spec, salt)
    }

    /// Every referenced value is "value".
    fn digests_in(mut cluster: ClusterFacts, spec: Value, salt: &str) -> Digests {
        cluster.fill_placeholders();
        let spec = &serde_json::from_value(spec).unwrap();
        let references = nodeadm_node::references_of(spec).into_iter().map(|name| (name, Ok(b"value"[..].into())));
        let inputs = Inputs {
            spec,
            cluster: &cluster,
            node_group: &NodeGroupFacts::default(),
            references: &references.collect::<References>(),
            payload_store: &PayloadStore::new(format!("{salt}/team/one"), salt, nodeadm_api::Group::Own),
        };
        Digests::new(inputs, &nodeadm_checks::judge(inputs.into()).unwrap().fingerprint)
    }

    #[test]
    fn the_node_digest_ignores_secondary_ranges_and_where_a_file_comes_from() {
        let spec = |file: Value| json!({"proxy": {"http": "http://proxy"}, "files": [file], "ignoreChecks": ["secret-in-userdata"]});
        let inline = digests_in(ClusterFacts::default(), spec(json!({"path": "/a", "content": "value"})), "");
        let wider = ClusterFacts { secondary_vpc_ranges: vec!["10.1.0.0/16".into()], ..Default::default() };
        let file = json!({"path": "/a", "contentFrom": {"secret": {"name": "s", "key": "k"}}});
        assert_eq!(
            digests_in(wider, spec(file), "").fingerprint.node.unwrap().whole,
            inline.fingerprint.node.unwrap().whole
        );
    }

    #[test]
    fn a_label_from_metadata_changes_a_node() {
        let with = |labels| digests(json!({"kubelet": {"labelsFromMetadata": labels}}), PLACEHOLDER_CERTIFICATE, "");
        let [none, one, other] = [json!({}), json!({"a": "ami-id"}), json!({"a": "instance-id"})].map(with);
        assert!(one.changes_node(&none) && other.changes_node(&one) && none.changes_node(&other));
    }

    fn fetching(command: &str) -> Value {
        json!({"secretsManager": {"mode": "Fetch"}, "preNodeadmCommands": [command]})
    }

    #[test]
    fn whitespace_in_the_ca_changes_no_node() {
        let pem = PLACEHOLDER_CERTIFICATE;
        let spellings = [pem.to_owned(), pem.trim().to_owned(), format!("\n  {pem}\n\n"), pem.replace('\n', "\r\n")];
        let all = spellings.map(|pem| digests(json!({}), &pem, ""));
        for (published, wanted) in all.iter().zip(all.iter().cycle().skip(1)) {
            assert_eq!(
                effect(Consumer::ManagedNodeGroup, UpdatePolicy::Replace, &published.fingerprint, &wanted.fingerprint),
                Effect::SameNode
            );
            assert!(digests(json!({}), &pem.replace("HOLDER0", "HOLDER1"), "").changes_node(published));
        }
    }

    #[test]
    fn after_a_new_salt_only_a_real_edit_changes_a_node() {
        let with = |command, salt| digests(fetching(command), PLACEHOLDER_CERTIFICATE, salt);
        assert!(!with("true\r", "new").changes_node(&with("true", "old")));
        assert!(with("false", "new").changes_node(&with("true", "old")));
    }

    #[test]
    fn a_respelt_mode_changes_neither_the_node_nor_its_settings() {
        let with = |mode, authority| {
            digests(json!({"files": [{"path": "/a", "permissions": mode}]}), authority, "").fingerprint
        };
        let rotated = PLACEHOLDER_CERTIFICATE.replace("HOLDER0", "HOLDER1");
        let published = with("0600", PLACEHOLDER_CERTIFICATE);
        assert!(!with("600", PLACEHOLDER_CERTIFICATE).changes_node(&published));
        assert!(with("600", &rotated).changes_node(&published) && !with("600", &rotated).changes_settings(&published));
        assert!(with("640", &rotated).changes_settings(&published));
    }
}
