//! Writes a resolved node as `multipart/mixed`, compressing only what must be.

mod cloud_config;
mod frames;
mod mime;
mod script;
mod size;

use serde_json::json;

use crate::encoding::{digest_fields, gzip, sha256};
use crate::resolve::{Fetch, Node};
use crate::{Payload, limits, yaml};
pub use frames::Frames;
use mime::Part;
pub use size::{Contributor, inline_parts, movable_parts};

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("the userdata would be {0} bytes even compressed, and EC2 takes {limit}", limit = limits::USERDATA_BYTES)]
    TooLarge(usize),
    #[error("the NodeConfig and the boothook would be {0} bytes, and EC2 takes {limit}", limit = limits::USERDATA_BYTES)]
    StubTooLarge(usize),
    #[error("the payload would be {0} bytes compressed, and the limit for Secrets Manager is {limit}", limit = limits::PAYLOAD_BYTES)]
    PayloadTooLarge(usize),
    #[error(transparent)]
    Yaml(#[from] yaml::Unwritable),
    #[error("a script's frame could not be filled in")]
    Frame(#[from] handlebars::RenderError),
}

/// It may hold secrets, so it has no `Debug`.
#[derive(Clone)]
pub struct Userdata {
    pub text: String,
    pub payload: Option<Payload>,
    pub frames: Frames,
}

/// The same node always gives the same bytes. Only the reports of the daemons' errors give way to size.
pub fn render(node: &Node) -> Result<Userdata, Failure> {
    let with = |frames| with_frames(node, frames).map(|(text, payload)| Userdata { text, payload, frames });
    match with(Frames::Full) {
        Err(Failure::TooLarge(_) | Failure::PayloadTooLarge(_)) => with(Frames::Quiet),
        outcome => outcome,
    }
}

fn with_frames(node: &Node, frames: Frames) -> Result<(String, Option<Payload>), Failure> {
    let document = json!({"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": node.nodeadm});
    let node_config = Part::new("application/node.eks.aws", "10-nodeconfig.yaml", yaml::to_string(&document)?);
    match &node.fetch {
        None => Ok((inline(node, frames, node_config)?, None)),
        Some(fetch) => stub(node, frames, fetch, node_config).map(|(userdata, payload)| (userdata, Some(payload))),
    }
}

/// Puts the whole node into the userdata, in the most readable form that fits.
fn inline(node: &Node, frames: Frames, node_config: Part) -> Result<String, Failure> {
    let cloud_config = |compress_files| -> Result<Option<Part>, Failure> {
        let text = cloud_config::document(node, compress_files)?;
        Ok(text.map(|text| Part::new("text/cloud-config", "20-cloud-config.yaml", text)))
    };
    let wrapper = |compress_commands| -> Result<Part, Failure> {
        Ok(Part::new("text/x-shellscript", "30-bootstrap.sh", script::wrapper(node, frames, compress_commands)?))
    };
    let mut smallest = usize::MAX;
    let mut if_fits = |cloud_config: &Option<Part>, wrapper: &Part| {
        let document = mime::multipart([&node_config].into_iter().chain(cloud_config).chain([wrapper]));
        smallest = smallest.min(document.len());
        (document.len() <= limits::USERDATA_BYTES).then_some(document)
    };
    let plain_wrapper = wrapper(false)?;
    if let Some(document) = if_fits(&cloud_config(false)?, &plain_wrapper) {
        return Ok(document);
    }
    let cloud_config = cloud_config(true)?.map(Part::compressed);
    if let Some(document) = if_fits(&cloud_config, &plain_wrapper) {
        return Ok(document);
    }
    if let Some(document) = if_fits(&cloud_config, &plain_wrapper.compressed()) {
        return Ok(document);
    }
    // Compressing the commands on their own makes the wrapper ASCII, which it must be to be compressed in turn.
    if_fits(&cloud_config, &wrapper(true)?.compressed()).ok_or(Failure::TooLarge(smallest))
}

/// Returns Fetch mode's userdata and payload. The userdata has no cloud-config part, since that would replace the
/// payload's lists.
fn stub(node: &Node, frames: Frames, fetch: &Fetch, node_config: Part) -> Result<(String, Payload), Failure> {
    // Without the salt, the digest in the userdata would let its reader test guesses at a password.
    let salt = digest_fields([&fetch.store.salt, fetch.kms_key]);
    let text = cloud_config::payload(node, script::wrapper(node, frames, false)?, &salt)?;
    // The digest is taken before compression, so that a change of compressor does not rename the payload.
    let digest = sha256(text.as_bytes());
    let payload = Payload { id: digest[..32].to_owned(), packed: gzip(text.as_bytes()) };
    if payload.packed.len() > limits::PAYLOAD_BYTES {
        return Err(Failure::PayloadTooLarge(payload.packed.len()));
    }
    let name = format!("{}/{}", fetch.store.folder, payload.path());
    let boothook = Part::new("text/cloud-boothook", "20-fetch.sh", script::boothook(node, fetch, &name, &digest)?);
    let document = mime::multipart([&node_config, &boothook]);
    if document.len() > limits::USERDATA_BYTES {
        return Err(Failure::StubTooLarge(document.len()));
    }
    Ok((document, payload))
}
