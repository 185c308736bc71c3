//! Writes a resolved node as `multipart/mixed`, compressing only what must be.

mod cloud_config;
mod frames;
mod mime;
mod script;
mod size;

use serde_json::json;

use crate::node::Node;
use crate::{FieldPath, Findings, limits, rules, yaml};
use mime::Part;

/// Each step is harder to read than the one before, so the first that fits is used.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Packing {
    Plain,
    CloudConfig,
    CloudConfigAndScript,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("the userdata would be {0} bytes even compressed, and EC2 takes {limit}", limit = limits::USERDATA_BYTES)]
    TooLarge(usize),
    #[error(transparent)]
    Yaml(#[from] yaml::Unwritable),
    #[error("a script's frame could not be filled in")]
    Frame(#[from] handlebars::RenderError),
}

impl Failure {
    pub(crate) fn report(&self, node: &Node, findings: &mut Findings) {
        if let Failure::TooLarge(_) = self {
            let (largest, listing) = size::largest_contributors(node);
            let problem = format!("{self}; the largest parts, compressed, are {listing}");
            findings.add(&rules::USERDATA_SIZE, &largest, problem, "shorten them, or bake them into the AMI");
        } else {
            findings.add(&rules::UNRENDERABLE, &FieldPath::default(), self.to_string(), "nest the values less deeply");
        }
    }
}

pub(crate) fn userdata(node: &Node) -> Result<String, Failure> {
    let node_config = node_config_part(node)?;
    let mut smallest = usize::MAX;
    for packing in [Packing::Plain, Packing::CloudConfig, Packing::CloudConfigAndScript] {
        let mut parts = vec![node_config.clone()];
        if let Some(text) = cloud_config::document(node, packing >= Packing::CloudConfig)? {
            let part = Part::new("text/cloud-config", "20-cloud-config.yaml", text);
            parts.push(part.compressed_if(packing >= Packing::CloudConfig));
        }
        if let Some(text) = script::wrapper(node, packing == Packing::CloudConfigAndScript)? {
            let part = Part::new("text/x-shellscript", "30-bootstrap.sh", text);
            parts.push(part.compressed_if(packing == Packing::CloudConfigAndScript));
        }
        let document = mime::multipart(&parts);
        if document.len() <= limits::USERDATA_BYTES {
            return Ok(document);
        }
        smallest = smallest.min(document.len());
    }
    Err(Failure::TooLarge(smallest))
}

fn node_config_part(node: &Node) -> Result<Part, Failure> {
    let document = json!({"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": node.nodeadm});
    Ok(Part::new("application/node.eks.aws", "10-nodeconfig.yaml", yaml::to_string(&document)?))
}
