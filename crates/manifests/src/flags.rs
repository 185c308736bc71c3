//! The flags that several commands share.

use std::path::PathBuf;

use clap::Args;
use globset::{GlobBuilder, GlobMatcher};
use nodeadm_api::stored::DEFAULT_PREFIX;
use nodeadm_node::kubelet::tables::minor_of;

use crate::live::Live;

// These are global, so a command that declares one gets it from either side of its own name.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// The namespace of objects that name none [default: the context's, or default]
    #[arg(long, short, global = true)]
    pub namespace: Option<String>,
    /// The kubeconfig of the management cluster
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The context in it
    #[arg(long, global = true)]
    pub context: Option<String>,
    /// Act as this user or service account in the management cluster
    #[arg(long = "as", global = true, value_name = "USER")]
    pub as_user: Option<String>,
    /// With --as, act as a member of this group. May be repeated
    #[arg(long, global = true, value_name = "GROUP")]
    pub as_group: Vec<String>,
}

impl Connection {
    /// The namespace of objects that name none.
    pub fn default_namespace<'a>(&'a self, live: Option<&'a Live>) -> &'a str {
        self.namespace.as_deref().or(live.map(Live::default_namespace)).unwrap_or("default")
    }
}

#[derive(Args, Clone, Default)]
pub struct Selection {
    /// Leave out files and folders that match, such as 'tests' or 'apps/*/values.yaml'. May be repeated
    #[arg(long, value_parser = pattern, value_name = "GLOB")]
    pub exclude: Vec<GlobMatcher>,
}

/// Compiles a glob so that it matches at any depth.
fn pattern(text: &str) -> Result<GlobMatcher, globset::Error> {
    let anywhere = format!("**/{}", text.trim_start_matches("./").trim_matches('/'));
    Ok(GlobBuilder::new(&anywhere).literal_separator(true).build()?.compile_matcher())
}

/// These stand in for what the files do not say. `spec.cluster` still wins, as it does in the controller.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Facts")]
pub struct FactFlags {
    /// Judge for this version instead of each node group's own, such as 1.34
    #[arg(long, value_parser = version, value_name = "VERSION")]
    pub kubernetes_version: Option<String>,
    /// The cluster's name in EKS
    #[arg(long, value_name = "NAME")]
    pub cluster_name: Option<String>,
    /// The API server's URL
    #[arg(long, value_name = "URL")]
    pub api_server_endpoint: Option<String>,
    /// The API server's CA: a PEM file, or PEM in base64
    #[arg(long, value_name = "FILE_OR_BASE64")]
    pub certificate_authority: Option<String>,
    /// The service range
    #[arg(long, alias = "cidr", value_name = "CIDR")]
    pub service_cidr: Option<String>,
    /// The cluster's AWS region
    #[arg(long)]
    pub region: Option<String>,
    /// The controller's --secrets-manager-prefix
    #[arg(long, default_value = DEFAULT_PREFIX, value_name = "PREFIX")]
    pub secrets_manager_prefix: String,
}

#[derive(Debug, thiserror::Error)]
#[error("give a version such as 1.34 or v1.34.0")]
pub struct InvalidVersion;

pub fn version(text: &str) -> Result<String, InvalidVersion> {
    minor_of(text).map(|_| text.to_owned()).ok_or(InvalidVersion)
}
