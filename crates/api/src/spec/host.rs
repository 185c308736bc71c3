//! The fields that go to cloud-init's user, time and disk modules.

use super::KeyRef;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::is_default;

/// A user to create on the node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct User {
    /// The login name.
    pub name: String,
    /// The full name or a comment.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gecos: String,
    /// Further groups, separated by commas. Missing ones are created.
    #[serde(default, skip_serializing_if = "is_default")]
    pub groups: String,
    /// The home directory.
    #[serde(default, skip_serializing_if = "is_default")]
    pub home_dir: String,
    /// Accepted for CAPA's sake; cloud-init ignores it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inactive: Option<bool>,
    /// The login shell.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shell: String,
    /// The password's hash, as /etc/shadow holds it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub passwd: String,
    /// Where to read the password's hash. Wins over passwd.
    #[serde(default, skip_serializing_if = "is_default")]
    pub passwd_from: Option<PasswdSource>,
    /// The primary group.
    #[serde(default, skip_serializing_if = "is_default")]
    pub primary_group: String,
    /// False allows logging in with the password. cloud-init's default is true.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lock_password: Option<bool>,
    /// A sudoers rule, without the user's name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sudo: String,
    /// Public keys that may log in as this user.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ssh_authorized_keys: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PasswdSource {
    /// A key of a Secret in this namespace.
    pub secret: KeyRef,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Ntp {
    /// False leaves the image's time service as it is. Unset means true when servers are given.
    #[serde(default, skip_serializing_if = "is_default")]
    pub enabled: Option<bool>,
    /// Time servers. With none, cloud-init picks public pools.
    #[serde(default, skip_serializing_if = "is_default")]
    pub servers: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DiskSetup {
    /// Partition tables to create.
    #[serde(default, skip_serializing_if = "is_default")]
    pub partitions: Vec<Partition>,
    /// Filesystems to create.
    #[serde(default, skip_serializing_if = "is_default")]
    pub filesystems: Vec<Filesystem>,
}

/// A disk's partition table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Partition {
    /// The disk, such as /dev/nvme1n1.
    pub device: String,
    /// True makes one partition of the whole disk; false leaves the disk alone.
    pub layout: bool,
    /// True replaces a partition table or filesystem that is already there.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overwrite: Option<bool>,
    /// mbr or gpt. cloud-init's default is mbr.
    #[serde(default, skip_serializing_if = "is_default")]
    pub table_type: String,
}

/// A filesystem to create.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Filesystem {
    /// The disk or partition.
    pub device: String,
    /// The type, such as xfs or ext4.
    pub filesystem: String,
    /// The label, which mounts can name as LABEL=.
    pub label: String,
    /// auto, any or none. To format a numbered partition, name it in device.
    #[serde(default, skip_serializing_if = "is_default")]
    pub partition: String,
    /// True replaces a filesystem that is already there.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overwrite: Option<bool>,
    /// Further arguments for mkfs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub extra_opts: Vec<String>,
}
