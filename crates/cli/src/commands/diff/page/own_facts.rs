//! The names and cluster facts that make one change read differently in each node group.

use std::cmp::Reverse;

use nodeadm_node::facts::{ClusterFacts, placeholder};

use crate::commands::diff::side::Config;

/// A value, and the words that stand for it.
type Fact = (String, String);

#[derive(Default)]
pub struct OwnFacts {
    /// The real values that the change leaves alone.
    known: Vec<Fact>,
    /// The values that were made up because the real ones are not at hand.
    placeholders: Vec<Fact>,
    /// What the provider adds to `NO_PROXY` for this cluster.
    addresses: Vec<String>,
}

impl OwnFacts {
    pub fn of(was: Option<&Config>, is: Option<&Config>) -> OwnFacts {
        let mut made_up = [None, Some(true)].map(|ipv6| ClusterFacts { ipv6, ..Default::default() });
        for facts in &mut made_up {
            facts.fill_placeholders();
        }
        let made_up: Vec<Fact> = made_up.iter().flat_map(of_cluster).collect();
        let mut own = OwnFacts::default();
        let mut sides = Vec::new();
        for config in was.into_iter().chain(is) {
            let inputs = config.evaluation.inputs();
            let (cluster, group) = (inputs.cluster, inputs.node_group);
            let names =
                [(&group.name, "<group>"), (&group.cluster_name, "<cluster>"), (&group.namespace, "<namespace>")];
            let mut facts = Vec::from(names.map(|(value, words)| (value.clone(), words.to_owned())));
            facts.push((group.kubernetes_version.clone(), "<version>".to_owned()));
            facts.extend(of_cluster(cluster));
            facts.retain(|(value, _)| !value.is_empty());
            own.placeholders
                .extend(made_up.iter().filter(|(made, _)| facts.iter().any(|(value, _)| value == made)).cloned());
            for (reference, value) in inputs.references {
                let made = placeholder(inputs.spec, reference);
                if value.as_ref().is_ok_and(|value| value[..] == made[..]) {
                    let words = format!("<{} of {} {}>", reference.key, reference.kind.name(), reference.name);
                    own.placeholders.push((String::from_utf8_lossy(&made).trim_end().to_owned(), words));
                }
            }
            let ranges = cluster.vpc_ranges.iter().chain(&cluster.secondary_vpc_ranges).chain(&cluster.pod_ranges);
            own.addresses.extend(ranges.cloned().chain([cluster.service_range.clone(), host(cluster).to_owned()]));
            sides.push(facts);
        }
        own.known = sides.pop().unwrap_or_default();
        own.known.retain(|fact| sides.iter().all(|earlier| earlier.contains(fact)));
        // What a user has written stays as it is, even if it reads like a placeholder.
        for config in was.into_iter().chain(is) {
            let written = config.group.source.document.value["spec"].to_string();
            own.placeholders.retain(|(value, _)| !written.contains(value));
        }
        for facts in [&mut own.known, &mut own.placeholders] {
            facts.sort_by_key(|(value, _)| Reverse(value.len()));
        }
        own
    }

    pub fn is_placeholder(&self, text: &str) -> bool {
        self.placeholders.iter().any(|(value, _)| value == text)
    }

    pub fn is_address(&self, text: &str) -> bool {
        self.addresses.iter().any(|address| address == text)
    }

    /// Says what each placeholder stands for.
    pub fn without_placeholders(&self, text: &str) -> String {
        self.placeholders.iter().fold(text.to_owned(), |text, (value, words)| text.replace(value, words))
    }

    /// Puts words such as `<cluster>` wherever one of the group's own values stands as a whole word.
    pub fn in_general(&self, text: &str) -> String {
        let (mut general, mut rest) = (String::new(), text);
        while let Some(next) = rest.chars().next() {
            let starts_word = !text[..text.len() - rest.len()].ends_with(char::is_alphanumeric);
            let found = self.known.iter().filter(|_| starts_word).find_map(|(value, words)| {
                Some((words, rest.strip_prefix(value).filter(|after| !after.starts_with(char::is_alphanumeric))?))
            });
            match found {
                Some((words, after)) => {
                    general.push_str(words);
                    rest = after;
                }
                None => {
                    general.push(next);
                    rest = &rest[next.len_utf8()..];
                }
            }
        }
        general
    }
}

fn of_cluster(cluster: &ClusterFacts) -> [Fact; 6] {
    [
        (cluster.name.as_str(), "<name>"),
        (&cluster.endpoint, "<endpoint>"),
        (host(cluster), "<API server>"),
        (&cluster.certificate_authority, "<cluster CA>"),
        (&cluster.region, "<region>"),
        (&cluster.service_range, "<service range>"),
    ]
    .map(|(value, words)| (value.to_owned(), words.to_owned()))
}

fn host(cluster: &ClusterFacts) -> &str {
    let address = cluster.endpoint.trim_start_matches("https://");
    let without_port = address.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    without_port.map_or(address, |(host, _)| host).trim_matches(['[', ']'])
}
