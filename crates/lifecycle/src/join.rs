//! Whether a node has joined: what it reports, and what a bootstrap Secret records of that.

use nodeadm_api::conditions::Reason;
use nodeadm_api::keys;
use nodeadm_api::views::Meta;
use serde::{Deserialize, Serialize};

/// What a node with post-commands writes on its Node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NodeResult {
    Succeeded,
    Failed { step: String },
}

impl NodeResult {
    /// Anyone on the node can write the annotation, so only what could be a step's name is kept of it.
    pub fn parse(annotation: &str) -> Option<NodeResult> {
        if annotation == "succeeded" {
            return Some(NodeResult::Succeeded);
        }
        let step = annotation.strip_prefix("failed:")?.trim();
        let is_name =
            step.len() <= 40 && step.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" []".contains(&byte));
        Some(NodeResult::Failed { step: if is_name && !step.is_empty() { step } else { "unknown" }.to_owned() })
    }
}

/// It is stored with the userdata, because a status does not survive a move or a restore.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JoinRecord {
    /// A node has joined with this userdata. It never goes back.
    pub joined: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<JoinFailure>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JoinFailure {
    pub reason: Reason,
    pub message: String,
    /// The provider ID of an instance that has no Node, whose console may say why.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub instance: String,
    /// For a pool, a digest of the Nodes that it had. The failure stands until they change.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub nodes: String,
}

impl JoinRecord {
    pub fn of_secret(secret: &Meta) -> JoinRecord {
        serde_json::from_str(secret.annotations.text(keys::JOINED)).unwrap_or_default()
    }

    pub fn annotation(&self) -> String {
        serde_json::json!(self).to_string()
    }
}

impl JoinFailure {
    pub fn of_step(step: &str, node: &str) -> JoinFailure {
        let message = format!(
            "the step {step} failed on Node {node:.253}; its output is on the instance's console, which `kubectl nodeadm \
             doctor --aws` reads"
        );
        JoinFailure { reason: Reason::StepFailed, message, instance: String::new(), nodes: String::new() }
    }

    /// `instance` is empty if it is not known which one lacks a Node.
    pub fn of_timeout(instance: &str) -> JoinFailure {
        let message = "an instance has no Node, and --join-timeout has passed since its launch; `kubectl nodeadm doctor \
                       --aws` says why";
        JoinFailure {
            reason: Reason::JoinTimeout,
            message: message.to_owned(),
            instance: instance.to_owned(),
            nodes: String::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_keeps_no_text_but_a_steps_name() {
        let failed = |step: &str| Some(NodeResult::Failed { step: step.to_owned() });
        let rows = [
            ("succeeded", Some(NodeResult::Succeeded)),
            ("failed: postNodeadmCommands", failed("postNodeadmCommands")),
            ("failed: files[2]", failed("files[2]")),
            ("failed: \u{1b}[2J password=hunter2", failed("unknown")),
            ("", None),
        ];
        for (annotation, wanted) in rows {
            assert_eq!(NodeResult::parse(annotation), wanted);
        }
    }
}
