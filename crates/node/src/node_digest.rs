//! The digest of a resolved node, which decides whether a change of inputs changes the node.
//!
//! It ignores how the node is rendered, the cluster's salt, the Secrets Manager prefix, whitespace in the cluster's CA,
//! the VPC's secondary ranges, and how a value is spelt or where it comes from. None of those should replace a node.

use std::fmt;

use serde_json::json;

use crate::Inputs;
use crate::encoding::{digest_fields, from_base64, to_base64};
use crate::facts::{ClusterFacts, NodeGroupFacts, placeholder_references};
use crate::resolve::{self, Download, Fetch, File, Node};

/// Raise this whenever the same inputs would get another digest. The test of stored digests fails until you do.
const VERSION: &str = "v1";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeDigest {
    pub whole: String,
    /// The digest of the node that the spec gives with placeholders for the facts and the referenced values.
    pub settings: String,
}

impl NodeDigest {
    pub fn new(inputs: Inputs, node: &Node) -> NodeDigest {
        let with = |inputs| resolve::resolve(inputs).0.as_ref().map(digest).unwrap_or_default();
        let essential = essential(inputs.cluster);
        let whole =
            if essential == *inputs.cluster { digest(node) } else { with(Inputs { cluster: &essential, ..inputs }) };
        let cluster = &self::essential(&ClusterFacts::placeholders(&inputs.spec.cluster));
        let (node_group, references) = (&NodeGroupFacts::placeholders(None), &placeholder_references(inputs.spec));
        NodeDigest { whole, settings: with(Inputs { cluster, node_group, references, ..inputs }) }
    }

    /// `None` for a digest of another version, which cannot be compared.
    pub fn parse(text: &str) -> Option<NodeDigest> {
        let (whole, settings) = text.strip_prefix(VERSION)?.strip_prefix(':')?.split_once(':')?;
        Some(NodeDigest { whole: whole.to_owned(), settings: settings.to_owned() })
    }

    /// For storing where those who may not read Secrets can see it.
    pub fn salted(&self, salt: &str) -> NodeDigest {
        let [whole, settings] = [&self.whole, &self.settings].map(|digest| digest_fields([salt, digest]));
        NodeDigest { whole, settings }
    }
}

impl fmt::Display for NodeDigest {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{VERSION}:{}:{}", self.whole, self.settings)
    }
}

/// Drops the secondary ranges, and spells the CA as EKS does: one line feed after each line, and no other whitespace.
fn essential(cluster: &ClusterFacts) -> ClusterFacts {
    let pem = from_base64(cluster.certificate_authority.as_bytes()).unwrap_or_default();
    let lines = pem.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
    let certificate_authority = to_base64(&lines.flat_map(|line| [line, b"\n"]).collect::<Vec<_>>().concat());
    ClusterFacts { certificate_authority, secondary_vpc_ranges: Vec::new(), ..cluster.clone() }
}

fn digest(node: &Node) -> String {
    // Every field is named, so that a new one cannot be left out unnoticed.
    let Node {
        nodeadm,
        files,
        downloads,
        users,
        ntp,
        disks,
        mounts,
        pre_commands,
        post_commands,
        block_on_failure,
        metadata_labels,
        environment,
        region,
        fetch,
        // These repeat what is among the files or in the NodeConfig.
        trusted_certificates: _,
        certificates: _,
        facts_used: _,
    } = node;
    let file = |File { path, content, owner, mode, append, deferred, origin: _, is_secret: _ }: &File| {
        let owner = if owner.is_empty() { "root:root" } else { owner };
        json!([path, digest_fields([content]), owner, mode.unwrap_or(0o644), append, deferred])
    };
    let download = |Download { uri, sha256, path, owner, mode, append, origin: _ }: &Download| {
        json!([uri, sha256, path, owner, mode, append, region])
    };
    let fetch = fetch.as_ref().map(|Fetch { kms_key, endpoint, needs_private_ca, store: _ }| {
        json!([kms_key, endpoint, needs_private_ca, region])
    });
    let parts = [
        json!([Vec::from_iter(files.iter().map(file)), Vec::from_iter(downloads.iter().map(download))]),
        json!([users, ntp, disks, mounts, metadata_labels, environment, fetch]),
        json!([pre_commands.text, post_commands.text, block_on_failure]),
    ];
    digest_fields([nodeadm].into_iter().chain(&parts).map(ToString::to_string))
}
