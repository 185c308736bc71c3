//! The node's network namespace and the mocks in it, which `python/join/network.py` runs.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use crate::aws::{ACCOUNT, REGION, element};
use crate::process::Process;
use crate::site::Site;
use crate::tools;

/// This registry mirror asks for `MIRROR_LOGIN`, as does any other host under example.com.
pub const MIRROR: &str = "https://registry.example.com";
pub const MIRROR_LOGIN: [(&str, &str); 2] = [("username", "puller"), ("password", "change-me")];
pub const TLS_OPENING_PROXY: &str = "http://proxy.example.com:3128";
pub const PLAIN_PROXY: &str = "http://proxy.example.com:8080";

/// kubelet refuses a loopback address, so the loopback device gets these, which are reserved for documentation.
const ADDRESSES: [&str; 2] = ["192.0.2.10", "2001:db8::10"];
const INSTANCE_TYPE: &str = "m5.large";
const MAC: &str = "02:00:00:00:00:01";

pub struct Network {
    pub instance_id: String,
    pub private_dns_name: String,
    process: Process,
    folder: PathBuf,
    metadata: BTreeMap<String, String>,
}

impl Network {
    pub fn start(site: &Site, folder: &Path, provider_id: &str) -> Network {
        let mut command = Command::new(tools::python());
        command.current_dir(folder).arg(tools::repository("e2e/python/join/network.py"));
        command.args([site.server.port, site.aws.port].map(|port| port.to_string()));
        command.arg(tools::node_layers().join("common/usr/bin/busybox")).args(ADDRESSES);
        let log = folder.join("network.log");
        let mut process = Process::start(&mut command, &log);
        let (zone, instance_id) = provider_id.trim_start_matches("aws:///").split_once('/').unwrap();
        let (instance_id, private_dns_name) = (instance_id.to_owned(), private_dns_name(site, instance_id));
        process.wait_until("the mocks listen", || fs::read_to_string(&log).unwrap().contains("listening"));
        let metadata = metadata(zone, &instance_id, &private_dns_name);
        Network { instance_id, private_dns_name, process, folder: folder.to_owned(), metadata }
    }

    pub fn namespace(&self) -> String {
        format!("/proc/{}/ns/net", self.process.id())
    }

    /// `path` is below `/latest/`.
    pub fn set_metadata(&mut self, path: &str, value: Option<&str>) {
        match value {
            Some(value) => self.metadata.insert(path.to_owned(), value.to_owned()),
            None => self.metadata.remove(path),
        };
        fs::write(self.folder.join("metadata.new"), json!(self.metadata).to_string()).unwrap();
        fs::rename(self.folder.join("metadata.new"), self.folder.join("metadata.json")).unwrap();
    }

    /// Reads a file that the mocks have made: `public-ca.crt`, `proxy-ca.crt` or `pause.tar`.
    pub fn file(&self, name: &str) -> Vec<u8> {
        fs::read(self.folder.join(name)).unwrap()
    }

    pub fn log(&self) -> String {
        self.process.log()
    }
}

/// The name that nodeadm gives the Node of an instance in the mock of EC2.
fn private_dns_name(site: &Site, instance_id: &str) -> String {
    let described = site.aws.ec2("DescribeInstances", &format!("InstanceId.1={instance_id}"));
    format!("ip-{}.{REGION}.compute.internal", element(&described, "privateIpAddress").replace('.', "-"))
}

fn metadata(zone: &str, instance_id: &str, private_dns_name: &str) -> BTreeMap<String, String> {
    let identity = json!({
        "accountId": ACCOUNT, "region": REGION, "availabilityZone": zone,
        "instanceId": instance_id, "instanceType": INSTANCE_TYPE, "privateIp": ADDRESSES[0],
    });
    // The authenticator takes the session token for the node's name.
    let credentials = json!({
        "Code": "Success", "AccessKeyId": "NODE", "SecretAccessKey": "unused", "Token": private_dns_name,
        "Expiration": "2100-01-01T00:00:00Z",
    });
    let entries = [
        ("dynamic/instance-identity/document", &*identity.to_string()),
        ("meta-data/iam/security-credentials", "node"),
        ("meta-data/iam/security-credentials/node", &credentials.to_string()),
        ("meta-data/instance-id", instance_id),
        ("meta-data/instance-life-cycle", "on-demand"),
        ("meta-data/instance-type", INSTANCE_TYPE),
        ("meta-data/local-hostname", private_dns_name),
        ("meta-data/local-ipv4", ADDRESSES[0]),
        ("meta-data/mac", MAC),
        (&format!("meta-data/network/interfaces/macs/{MAC}/ipv6s"), ADDRESSES[1]),
        ("meta-data/placement/availability-zone", zone),
        ("meta-data/placement/region", REGION),
        ("meta-data/services/domain", "amazonaws.com"),
    ];
    entries.into_iter().map(|(path, value)| (path.to_owned(), value.to_owned())).collect()
}
