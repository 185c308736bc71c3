//! The spec with every reference read and every encoding undone: all that the renderer is given.

mod bounds;
mod certificates;
mod config_path;
mod content;
mod deferral;
mod files;
mod kubelet;
mod logins;
mod metadata_labels;
mod proxy;
mod registries;
mod template;
mod users;

use std::collections::BTreeMap;

use nodeadm_api::spec::{ClusterOverrides, Containerd, DiskSetup, Ntp, OnFailure, Spec, User};
use serde_json::{Value, json};
use url::Url;

pub use bounds::is_within_limits;
pub use certificates::{BEGIN, END};
pub use config_path::{hosts_directories_in_use, single_hosts_directory};
pub use files::{Download, File};
pub use kubelet::resolve as resolve_kubelet;

use crate::budget::Budget;
use crate::{Fault, FaultKind, Faults, FieldPath, Inputs, PayloadStore};
use certificates::CertificateReader;

pub struct Node<'a> {
    /// The `spec` of nodeadm's NodeConfig.
    pub nodeadm: Value,
    /// The files that other fields give rise to, and then those of `spec.files`.
    pub files: Vec<File>,
    pub downloads: Vec<Download>,
    /// The users, with each `passwdFrom` read into `passwd`.
    pub users: Vec<User>,
    pub ntp: &'a Ntp,
    pub disks: &'a DiskSetup,
    pub mounts: &'a [Vec<String>],
    pub pre_commands: Commands,
    pub(crate) post_commands: Commands,
    pub(crate) block_on_failure: bool,
    /// A label's key, and its path in the instance's metadata.
    pub(crate) metadata_labels: &'a BTreeMap<String, String>,
    /// The proxy's variables, for our scripts and the user's commands.
    pub environment: BTreeMap<String, String>,
    /// The PEM of all `trustedCAs`.
    pub(crate) trusted_certificates: String,
    /// Each field that gives CA certificates, and their PEM.
    pub certificates: Vec<(FieldPath, String)>,
    pub region: &'a str,
    pub fetch: Option<Fetch<'a>>,
    /// The facts that reach the node beyond the four in the NodeConfig.
    pub(crate) facts_used: Vec<String>,
}

/// One bash script.
pub struct Commands {
    /// The field that holds the commands.
    pub field: &'static str,
    /// The text is empty if there are no commands.
    pub text: String,
}

pub struct Fetch<'a> {
    pub store: &'a PayloadStore,
    pub kms_key: &'a String,
    pub endpoint: &'a str,
    /// Whether something other than AWS may answer the fetch.
    pub(crate) needs_private_ca: bool,
}

/// The node is `None` for inputs past a limit. Where a fault says that something could not be read, the node lacks it.
pub fn resolve(inputs: Inputs<'_>) -> (Option<Node<'_>>, Vec<Fault>) {
    let (mut budget, mut faults) = (Budget::new(), Faults::default());
    let node = bounds::check(inputs, &mut budget, &mut faults).then(|| build(inputs, &mut budget, &mut faults));
    (node, faults.0)
}

fn build<'a>(inputs: Inputs<'a>, budget: &mut Budget, faults: &mut Faults) -> Node<'a> {
    let spec = inputs.spec;
    // Every field is named, so that a new one cannot be left off the node unnoticed.
    let Spec {
        trusted_cas,
        ntp,
        disk_setup,
        mounts,
        post_nodeadm_commands,
        on_failure,
        // Read by `nodeadm_spec`.
        cluster: _,
        kubelet: _,
        containerd: _,
        instance: _,
        feature_gates: _,
        // Each is read by the module of that name.
        proxy: _,
        files: _,
        users: _,
        // Read by `Spec::pre_commands`.
        pre_nodeadm_commands: _,
        pre_bootstrap_commands: _,
        // Read by `fetch`.
        secrets_manager: _,
        // These never reach the node.
        update_policy: _,
        annotate_for_autoscaler: _,
        ignore_checks: _,
    } = spec;
    let mut facts_used = Vec::new();
    let environment = proxy::environment(inputs, &mut facts_used, faults);
    let (mut files, mut trusted_certificates) = (Vec::new(), String::new());
    let mut certificates = CertificateReader::new(inputs.references);
    for (index, source) in trusted_cas.iter().enumerate() {
        let origin = FieldPath::of("trustedCAs").index(index);
        let pem = certificates.pem(source, &origin, budget, faults).unwrap_or_default();
        trusted_certificates += &pem;
        files.push(File::generated(
            &origin,
            format!("/etc/pki/ca-trust/source/anchors/nodeadm-{index}.crt"),
            pem,
            0o644,
        ));
    }
    files.extend(registries::files(inputs, &mut certificates, budget, faults));
    let downloads = files::resolve(inputs, &mut files, &mut facts_used, budget, faults);
    let fetch = if spec.is_fetched() { Some(fetch(inputs, faults)) } else { None };
    if fetch.is_some() || !downloads.is_empty() {
        facts_used.push(inputs.cluster.region.clone());
    }
    let (field, commands) = spec.pre_commands();
    Node {
        nodeadm: nodeadm_spec(inputs, &environment, faults),
        files,
        downloads,
        users: users::resolve(inputs, budget, faults),
        ntp,
        disks: disk_setup,
        mounts,
        pre_commands: Commands::new(field, commands),
        post_commands: Commands::new("postNodeadmCommands", post_nodeadm_commands),
        block_on_failure: *on_failure != Some(OnFailure::Continue),
        metadata_labels: metadata_labels::resolve(&spec.kubelet, faults),
        environment,
        trusted_certificates,
        certificates: certificates.read,
        region: &inputs.cluster.region,
        fetch,
        facts_used,
    }
}

impl Commands {
    pub fn new(field: &'static str, commands: &[String]) -> Commands {
        // A manifest saved on Windows ends its lines with a carriage return, which bash takes as part of the word.
        let lines = commands.iter().flat_map(|command| command.split('\n'));
        Commands { field, text: lines.flat_map(|line| [line.trim_end_matches('\r'), "\n"]).collect() }
    }
}

fn fetch<'a>(inputs: Inputs<'a>, faults: &mut Faults) -> Fetch<'a> {
    let (spec, endpoint) = (inputs.spec, &inputs.spec.secrets_manager.endpoint);
    let defaults = || spec.instance.environment.get("default").into_iter().flatten();
    let is_variant = |(name, value): (&String, &String)| {
        ["AWS_USE_FIPS_ENDPOINT", "AWS_USE_DUALSTACK_ENDPOINT"].contains(&name.as_str())
            && value.eq_ignore_ascii_case("true")
    };
    let path = FieldPath::of("secretsManager.endpoint");
    if !endpoint.is_empty() && !is_web_url(endpoint) {
        faults.add(
            FaultKind::FetchEndpoint,
            &path,
            "this is not a URL, so the node would wait for ever",
            "give one that starts with https://",
        );
    } else if !endpoint.is_empty() && defaults().any(is_variant) {
        let problem =
            "the AWS CLI refuses an endpoint together with the FIPS or dual-stack variable in instance.environment";
        faults.add(FaultKind::FetchEndpoint, &path, problem, "give only one of them");
    }
    let has_proxy =
        spec.proxy != Default::default() || defaults().any(|(name, _)| name.eq_ignore_ascii_case("HTTPS_PROXY"));
    Fetch {
        store: inputs.payload_store,
        kms_key: &spec.secrets_manager.kms_key_id,
        endpoint,
        needs_private_ca: has_proxy || !endpoint.is_empty(),
    }
}

fn nodeadm_spec(inputs: Inputs, proxy: &BTreeMap<String, String>, faults: &mut Faults) -> Value {
    let (spec, cluster) = (inputs.spec, inputs.cluster);
    let mut instance = spec.instance.clone();
    if !proxy.is_empty() {
        // The only place from which nodeadm takes a proxy before its first call to EC2.
        instance.environment.entry("default".to_owned()).or_default().extend(proxy.clone());
    }
    let amended = config_path::amended_config(spec);
    let mut nodeadm = json!({
        "cluster": ClusterOverrides {
            name: cluster.name.clone(),
            api_server_endpoint: cluster.endpoint.clone(),
            certificate_authority: cluster.certificate_authority.clone(),
            cidr: cluster.service_range.clone(),
            ..spec.cluster.clone()
        },
        "kubelet": kubelet::resolve(&spec.kubelet, faults),
        "containerd": Containerd {
            config: amended.unwrap_or_else(|| spec.containerd.config.clone()),
            base_runtime_spec: spec.containerd.base_runtime_spec.clone(),
            registries: Vec::new(),
        },
        "instance": instance,
        "featureGates": spec.feature_gates,
    });
    if let Some(sections) = nodeadm.as_object_mut() {
        sections.retain(|_, section| *section != json!({}));
    }
    nodeadm
}

/// This is stricter than `Url::parse`, which repairs mistakes that the node's programs would fail on.
fn is_web_url(text: &str) -> bool {
    (text.starts_with("http://") || text.starts_with("https://"))
        && text.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte))
        && Url::parse(text).is_ok()
}
