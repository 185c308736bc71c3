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
    #[serde(default, skip_serializing_if = "is_default")]
    pub permissions: String,
    /// How the content is encoded here. The node gets it decoded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub encoding: Option<Encoding>,
    /// Add to the file instead of replacing it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub append: bool,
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
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KeyRef {
    /// The object's name.
    pub name: String,
    /// The key in its data.
    pub key: String,
}
