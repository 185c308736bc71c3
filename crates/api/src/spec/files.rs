//! Files, and the places their content can come from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::is_default;

/// A file to write on the node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct File {
    /// The absolute path. Missing directories are created.
    pub path: String,
    /// user or user:group, by name. Unset means root:root.
    #[serde(default, skip_serializing_if = "is_default")]
    pub owner: String,
    /// The mode in octal, as a quoted string such as "0644", which is also the default.
    /// In Fetch mode, content from a Secret defaults to "0600".
    #[serde(default, skip_serializing_if = "is_default")]
    pub permissions: String,
    /// How the content is encoded here. The node gets it decoded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub encoding: Option<Encoding>,
    /// Add to the file instead of replacing it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub append: bool,
    /// Write it after users are created and disks mounted. This happens by itself for a file that needs either.
    #[serde(default, skip_serializing_if = "is_default")]
    pub defer: bool,
    /// Fill in names such as {{cluster.name}}, {{cluster.region}} and {{nodeGroup.name}}. An unknown name is an error.
    #[serde(default, skip_serializing_if = "is_default")]
    pub template: bool,
    /// The content itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub content: String,
    /// Where to read the content. Wins over content.
    #[serde(default, skip_serializing_if = "is_default")]
    pub content_from: Option<FileSource>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Encoding {
    #[serde(rename = "base64")]
    Base64,
    #[serde(rename = "gzip")]
    Gzip,
    #[serde(rename = "gzip+base64")]
    GzipBase64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FileSource {
    /// A key of a Secret in this namespace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secret: Option<KeyRef>,
    /// A key of a ConfigMap in this namespace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub config_map: Option<KeyRef>,
    /// An object that the node downloads with its own role, after the other files and before any command.
    #[serde(default, skip_serializing_if = "is_default")]
    pub s3: Option<S3Object>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct S3Object {
    /// s3://bucket/key.
    #[schemars(regex(pattern = "^s3://"))]
    pub uri: String,
    /// The object's SHA-256, in hexadecimal.
    #[schemars(regex(pattern = "^[0-9a-fA-F]{64}$"))]
    pub sha256: String,
}

impl File {
    pub fn is_secret(&self) -> bool {
        self.content_from.as_ref().is_some_and(|from| from.secret.is_some())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KeyRef {
    /// The object's name.
    pub name: String,
    /// The key in its data.
    pub key: String,
}
