//! The instance, and whether its Node agrees with it.

use std::net::IpAddr;

use serde_json::Value;

use super::workload::{self, Workload};
use super::{Link, Stage, node_settings};
use nodeadm_api::keys;
use nodeadm_api::spec::Spec;
use nodeadm_api::views::instance_id;
use nodeadm_lifecycle::join::NodeResult;
use nodeadm_manifests::inventory::Object;
use nodeadm_manifests::unpack::gzip;

const READ_THE_LOG: &str = "read its console log, with --aws or --console-log";
const REACH_THE_CLUSTER: &str = "run this where the workload cluster's endpoint can be reached, or set HTTPS_PROXY, and check its kubeconfig Secret";

#[derive(Clone, Copy, PartialEq, Eq)]
enum AddressKind {
    PrivateDns,
    PublicDns,
    PrivateIp,
    PublicIp,
    ElasticIp,
    Ipv6,
}

impl AddressKind {
    fn name(self) -> &'static str {
        match self {
            AddressKind::PrivateDns => "private DNS",
            AddressKind::PublicDns => "public DNS",
            AddressKind::PrivateIp => "private IP",
            AddressKind::PublicIp => "public IP",
            AddressKind::ElasticIp => "Elastic IP",
            AddressKind::Ipv6 => "IPv6",
        }
    }
}

#[derive(Default)]
pub struct Instance {
    id: String,
    instance_type: String,
    state: String,
    addresses: Vec<(AddressKind, String)>,
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

impl Instance {
    /// A pool's object says nothing of any one instance.
    pub fn from_capa(id: &str, object: Option<&Object>) -> Instance {
        let machine = object.map_or(&Value::Null, |object| &object.document.value);
        let mut instance = Instance {
            id: id.to_owned(),
            instance_type: text(
                machine["spec"].get("instanceType").unwrap_or(&machine["spec"]["awsLaunchTemplate"]["instanceType"]),
            ),
            state: text(&machine["status"]["instanceState"]),
            addresses: Vec::new(),
        };
        for address in items(&machine["status"]["addresses"]) {
            let kind = match address["type"].as_str() {
                Some("InternalDNS" | "Hostname") => AddressKind::PrivateDns,
                Some("ExternalDNS") => AddressKind::PublicDns,
                _ if text(&address["address"]).contains(':') => AddressKind::Ipv6,
                Some("ExternalIP") if machine["spec"].get("elasticIpPool").is_some() => AddressKind::ElasticIp,
                Some("ExternalIP") => AddressKind::PublicIp,
                _ => AddressKind::PrivateIp,
            };
            instance.add(kind, &address["address"]);
        }
        instance
    }

    pub fn from_ec2(id: &str, described: &Value) -> Instance {
        let (instance_type, state) = (text(&described["InstanceType"]), text(&described["State"]["Name"]));
        let mut instance = Instance { id: id.to_owned(), instance_type, state, addresses: Vec::new() };
        instance.add(AddressKind::PrivateDns, &described["PrivateDnsName"]);
        instance.add(AddressKind::PrivateIp, &described["PrivateIpAddress"]);
        for interface in items(&described["NetworkInterfaces"]) {
            for address in [interface].into_iter().chain(items(&interface["PrivateIpAddresses"])) {
                instance.add(AddressKind::PrivateIp, &address["PrivateIpAddress"]);
                let association = &address["Association"];
                instance.add(
                    if association["IpOwnerId"] == "amazon" { AddressKind::PublicIp } else { AddressKind::ElasticIp },
                    &association["PublicIp"],
                );
            }
            items(&interface["Ipv6Addresses"])
                .for_each(|address| instance.add(AddressKind::Ipv6, &address["Ipv6Address"]));
        }
        instance.add(AddressKind::Ipv6, &described["Ipv6Address"]);
        instance.add(AddressKind::PublicIp, &described["PublicIpAddress"]);
        instance
    }

    fn add(&mut self, kind: AddressKind, address: &Value) {
        let address = text(address);
        if !address.is_empty() && !self.has(&address) {
            self.addresses.push((kind, address));
        }
    }

    /// An IPv6 address has many spellings.
    fn has(&self, wanted: &str) -> bool {
        self.addresses
            .iter()
            .any(|(_, held)| held == wanted || held.parse::<IpAddr>().is_ok_and(|held| wanted.parse() == Ok(held)))
    }

    pub fn link(&self) -> Link {
        let known = [&self.id, &self.instance_type, &self.state].into_iter().filter(|fact| !fact.is_empty());
        let addresses: String =
            self.addresses.iter().map(|(kind, address)| format!("\n{} {address}", kind.name())).collect();
        let message = known.cloned().collect::<Vec<_>>().join(", ") + &addresses;
        match self.state.as_str() {
            "running" | "" => Link::ok(Stage::Instance, message),
            "pending" => Link::broken(Stage::Instance, message, "wait for it to start"),
            _ => Link::broken(Stage::Instance, message, "start the instance, or delete its Machine"),
        }
    }

    /// `node_ref` is the Node that Cluster API has matched, if any. `spec` is what it launched with, if that is known.
    pub fn node_links(
        &self,
        workload: Result<&Workload, &workload::Error>,
        node_ref: &str,
        spec: Option<&Spec>,
    ) -> Vec<Link> {
        let Workload { nodes, live } = match workload {
            Ok(workload) => workload,
            Err(why) if node_ref.is_empty() => {
                return vec![Link::unknown(
                    Stage::Node,
                    format!(
                        "Cluster API names none for this instance, and the workload cluster cannot be asked: {why}"
                    ),
                    REACH_THE_CLUSTER,
                )];
            }
            Err(why) => {
                return vec![
                    Link::ok(Stage::Node, format!("{node_ref}, as Cluster API has it")),
                    Link::note(
                        Stage::Node,
                        format!("it may not be Ready; the workload cluster cannot be asked: {why}"),
                    ),
                ];
            }
        };
        let is_its = |node: &&Value| instance_id(&text(&node["spec"]["providerID"])) == Some(&self.id);
        let has_its_name = |node: &&Value| {
            [node_ref, &self.id].contains(&&*text(&node["metadata"]["name"]))
                || self.has(&text(&node["metadata"]["name"]))
        };
        let Some(node) = nodes.iter().find(is_its).or_else(|| nodes.iter().find(has_its_name)) else {
            return vec![Link::broken(Stage::Node, "the instance has not registered", READ_THE_LOG)];
        };
        let mut links = self.compare_with(node, is_its(&node));
        if let Some(NodeResult::Failed { step }) =
            NodeResult::parse(&text(&node["metadata"]["annotations"][keys::RESULT]))
        {
            links.push(Link::broken(Stage::Node, format!("it reports that step {step} failed"), READ_THE_LOG));
        }
        let configz = || match live.kubelet_config(&text(&node["metadata"]["name"])) {
            Ok(Value::Null) => Err("it does not serve /configz".to_owned()),
            answer => answer.map_err(|error| error.to_string()),
        };
        links.extend(spec.map(|spec| node_settings::compare(spec, node, configz)).unwrap_or_default());
        links
    }

    fn compare_with(&self, node: &Value, has_provider_id: bool) -> Vec<Link> {
        let name = text(&node["metadata"]["name"]);
        let mut links = Vec::new();
        if !has_provider_id {
            let message = format!(
                "Node {name} has the provider ID {}, so Cluster API cannot match it",
                node["spec"]["providerID"]
            );
            links.push(Link::broken(
                Stage::Node,
                message,
                "remove providerID and --provider-id from kubelet's settings, or delete the stale Node",
            ));
        }
        let knows = |kind: AddressKind| self.addresses.iter().any(|(held, _)| *held == kind);
        if knows(AddressKind::PrivateDns) && name != self.id && !self.has(&name) {
            let message = format!("the name {name} disagrees with the instance's private DNS name and ID");
            links.push(Link::broken(Stage::Node, message, "remove --hostname-override from kubelet.flags"));
        }
        let addresses = items(&node["status"]["addresses"])
            .filter(|address| address["type"] == "InternalIP")
            .map(|address| text(&address["address"]));
        for address in addresses.filter(|address| {
            knows(if address.contains(':') { AddressKind::Ipv6 } else { AddressKind::PrivateIp }) && !self.has(address)
        }) {
            let message = format!(
                "the address {address} disagrees with the instance's, so its serving certificate would not be approved"
            );
            links.push(Link::broken(Stage::Node, message, "remove --node-ip from kubelet.flags"));
        }
        if links.is_empty() {
            let agreement = if self.addresses.is_empty() {
                "; pass --aws to compare its name and addresses"
            } else {
                ", whose name and addresses agree with the instance"
            };
            links.push(Link::ok(Stage::Node, format!("{name}{agreement}")));
        }
        let ready =
            items(&node["status"]["conditions"]).find(|condition| condition["type"] == "Ready").unwrap_or(&Value::Null);
        if ready["status"] != "True" {
            links.push(Link::broken(
                Stage::Node,
                format!("{name} is not Ready: {}", text(&ready["message"])),
                "see to the CNI and kubelet's log; bootstrapping has done its part",
            ));
        }
        links
    }
}

pub fn compare_userdata(booted: Option<&[u8]>, published: &[u8]) -> Link {
    let booted = booted.and_then(|booted| gzip::decompress(booted.to_vec()).ok()).unwrap_or_default();
    let holds = |text: &str| String::from_utf8_lossy(&booted).contains(text);
    if booted == published {
        Link::ok(Stage::Userdata, "the instance booted with the Secret's bytes")
    } else if holds("aws.cluster.x-k8s.io/") {
        let fix = "set cloudInit.insecureSkipSecretsManager to true in the machine template, and replace the Machine";
        Link::broken(
            Stage::Userdata,
            "the instance booted with CAPA's Secrets Manager stub, in which nodeadm finds no NodeConfig",
            fix,
        )
    } else if holds("application/node.eks.aws") {
        Link::note(
            Stage::Userdata,
            format!(
                "the instance booted with {} bytes that differ from the Secret's {}; it predates a change",
                booted.len(),
                published.len()
            ),
        )
    } else {
        Link::broken(
            Stage::Userdata,
            "the instance booted with userdata that differs from the Secret's and has no NodeConfig",
            "check its launch template, and replace it",
        )
    }
}
