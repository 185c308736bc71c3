//! `show`: userdata as readable parts.

use std::io;
use std::ops::Range;
use std::path::Path;

use clap::Args;
use nodeadm_api::stored::{VALUE, payload_ledgers};
use nodeadm_api::{CONFIG_KIND, Group, keys};
use nodeadm_node::{credentials, limits, yaml};
use serde_json::Value;

use super::{Error, ExitStatus, connect};
use crate::output::{self, Log};
use nodeadm_manifests::flags::Connection;
use nodeadm_manifests::input;
use nodeadm_manifests::inventory::Inventory;
use nodeadm_manifests::live;
use nodeadm_manifests::secrets::{self, Variables};
use nodeadm_manifests::unpack::{self, Part, gzip, mime, wrapping, write_files};

const HIDDEN: &str = "(hidden; pass --show-secrets)";

#[derive(Args)]
pub struct Options {
    /// A file of userdata (plain, base64, gzip or a Secret's manifest), - for stdin, or the name of a live NodeadmConfig
    target: String,
    /// Also print passwords and other credentials, and file content that may come from a Secret
    #[arg(long, visible_alias = "reveal")]
    show_secrets: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, thiserror::Error)]
pub enum ShowError {
    #[error("{path}: {source}")]
    File { path: String, source: unpack::Error },
    #[error("{target} is not a file, and {source}")]
    Config { target: String, source: ConfigError },
    #[error(transparent)]
    Yaml(Box<dyn std::error::Error>),
}

/// Why a live config's userdata cannot be had.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error(transparent)]
    Cluster(#[from] live::Error),
    #[error("namespace {namespace} has no NodeadmConfig of that name")]
    NotFound { namespace: String },
    #[error("the NodeadmConfig of that name has no userdata yet; its Ready condition says why")]
    NoUserdata,
}

struct Subject {
    userdata: String,
    /// It is set only for a live config in Fetch mode.
    payload: Option<Vec<u8>>,
    /// The files that the config's spec gives inline. It is empty for userdata from a file, which has no spec.
    public_files: Vec<Value>,
}

pub fn run(options: &Options) -> Result<ExitStatus, Error> {
    let target = &options.target;
    // As `status` and `kubectl get -o name` spell it.
    let in_full = Group::ALL.map(|group| format!("nodeadmconfig.{}/", group.name()));
    let name = ["nodeadmconfig/", "nodeadmconfigs/", "nac/", "nodeadmc/", "config/"]
        .into_iter()
        .chain(in_full.iter().map(String::as_str))
        .find_map(|kind| target.to_lowercase().strip_prefix(kind).map(str::to_owned));
    let subject = if name.is_none() && (target == "-" || target.contains('/') || Path::new(target).exists()) {
        let userdata = wrapping::remove(&input::read(Path::new(target))?)
            .map_err(|source| ShowError::File { path: target.clone(), source })?;
        Subject { userdata, payload: None, public_files: Vec::new() }
    } else {
        from_cluster(name.as_ref().unwrap_or(target), &options.connection)
            .map_err(|source| ShowError::Config { target: target.clone(), source })?
    };
    let mut parts = mime::parts(&subject.userdata)?;
    let mut out = output::stdout();
    writeln!(
        out,
        "{} of {} bytes, in {}",
        subject.userdata.len(),
        limits::USERDATA_BYTES,
        super::counted(parts.len(), "part")
    )?;
    if let Some(packed) = &subject.payload {
        let body = String::from_utf8_lossy(&gzip::decompress(packed.clone())?).into_owned();
        let (content_type, filename) = ("text/cloud-config".to_owned(), "the payload in Secrets Manager".to_owned());
        parts.push(Part { content_type, filename, bytes: packed.len(), is_compressed: true, body });
    }
    for part in &parts {
        let packing = if part.is_compressed { format!(", {} unpacked", part.body.len()) } else { String::new() };
        writeln!(out)?;
        writeln!(out, "=== {} ({}): {} bytes{packing}", part.filename, part.content_type, part.bytes)?;
        if part.body.starts_with("#cloud-config") || part.content_type == "text/cloud-config" {
            cloud_config(&part.body, &subject, options.show_secrets, &mut out)?;
        } else if part.content_type == "application/node.eks.aws" {
            body(&part.body, in_yaml, options.show_secrets, &mut out)?;
        } else {
            body(&unpack::readable_script(&part.body), credentials::find, options.show_secrets, &mut out)?;
        }
    }
    Ok(ExitStatus::Clean)
}

fn from_cluster(name: &str, connection: &Connection) -> Result<Subject, ConfigError> {
    let inventory = Inventory::new(Vec::new(), connection, Some(connect(connection)?));
    let namespace = &inventory.namespace;
    let found = Group::ALL
        .into_iter()
        .map(|group| inventory.live(group.name(), CONFIG_KIND, namespace, name))
        .collect::<Result<Vec<_>, _>>()?;
    let config =
        found.concat().into_iter().next().ok_or_else(|| ConfigError::NotFound { namespace: namespace.clone() })?;
    let secret = inventory.get("", "Secret", config.text("/status/dataSecretName"), &config)?;
    let secret = secret.ok_or(ConfigError::NoUserdata)?;
    let metadata = secret.metadata();
    let ledger = payload_ledgers(&metadata).next().filter(|_| metadata.annotations.has(keys::PAYLOAD_NAME));
    let payload =
        inventory.get("", "Secret", ledger.unwrap_or_default(), &config)?.and_then(|ledger| ledger.data(VALUE)?);
    let userdata = String::from_utf8_lossy(&secret.data(VALUE).flatten().unwrap_or_default()).into_owned();
    Ok(Subject {
        userdata,
        payload,
        public_files: config.document.value["spec"]["files"].as_array().cloned().unwrap_or_default(),
    })
}

fn body(text: &str, find_secrets: fn(&str) -> Vec<Range<usize>>, show_secrets: bool, out: &mut Log) -> io::Result<()> {
    if show_secrets { out.unmasked(text) } else { out.lines(&credentials::replaced(text, &find_secrets(text), HIDDEN)) }
}

fn in_yaml(text: &str) -> Vec<Range<usize>> {
    secrets::in_yaml(text, Variables::Credentials)
}

fn cloud_config(text: &str, subject: &Subject, show_secrets: bool, out: &mut Log) -> Result<(), Error> {
    let Value::Object(mut config) = unpack::yaml(text) else {
        writeln!(out, "cloud-init cannot read this part")?;
        return Ok(if show_secrets { out.unmasked(text) } else { writeln!(out, "{HIDDEN}") }?);
    };
    for entry in config.remove("write_files").as_ref().and_then(Value::as_array).into_iter().flatten() {
        let (path, content) = (entry["path"].as_str().unwrap_or_default(), write_files::content(entry)?);
        let details = ["owner", "permissions"]
            .map(|key| entry[key].as_str())
            .into_iter()
            .chain(["append", "defer"].map(|key| (entry[key] == true).then_some(key)));
        writeln!(
            out,
            "--- {}: {} bytes{}",
            path,
            content.len(),
            details.flatten().map(|detail| format!(", {detail}")).collect::<String>()
        )?;
        let is_public =
            subject.public_files.iter().any(|file| write_files::content(file).is_ok_and(|inline| inline == content))
                || (subject.payload.is_some() && path == "/var/lib/nodeadm-bootstrap/wrapper");
        match str::from_utf8(&content) {
            Ok("") => {}
            _ if !show_secrets && !is_public => writeln!(out, "{HIDDEN}")?,
            Ok(text) => body(text, credentials::find, show_secrets, out)?,
            Err(_) => writeln!(out, "(binary) {}", nodeadm_node::encoding::to_base64(&content))?,
        }
    }
    if !config.is_empty() {
        let settings = yaml::to_string(&config.into()).map_err(|error| ShowError::Yaml(error.into()))?;
        writeln!(out, "--- settings")?;
        body(&settings, in_yaml, show_secrets, out)?;
    }
    Ok(())
}
