//! The spec with every reference read and every encoding undone: all that the renderer is given.

mod files;
mod users;

use nodeadm_api::spec::{DiskSetup, Ntp, User};
use serde_json::{Value, json};

pub(crate) use files::File;

use crate::{Findings, Inputs};

pub(crate) struct Node<'a> {
    /// The `spec` of nodeadm's NodeConfig.
    pub nodeadm: Value,
    pub files: Vec<File>,
    /// With `passwdFrom` read into `passwd`.
    pub users: Vec<User>,
    pub ntp: &'a Ntp,
    pub disks: &'a DiskSetup,
    pub mounts: &'a [Vec<String>],
    pub pre_commands: Commands,
}

/// One bash script.
pub(crate) struct Commands {
    /// The field that they came from.
    pub field: &'static str,
    /// Empty when there are none.
    pub text: String,
}

/// The result is whole only if no error was found.
pub(crate) fn resolve<'a>(inputs: Inputs<'a>, findings: &mut Findings) -> Node<'a> {
    let spec = inputs.spec;
    let (field, commands) = spec.pre_commands();
    Node {
        nodeadm: nodeadm_spec(inputs),
        files: files::resolve(inputs, findings),
        users: users::resolve(inputs, findings),
        ntp: &spec.ntp,
        disks: &spec.disk_setup,
        mounts: &spec.mounts,
        pre_commands: Commands::new(field, commands),
    }
}

impl Commands {
    fn new(field: &'static str, commands: &[String]) -> Commands {
        // A manifest saved on Windows ends its lines with a carriage return, which bash takes as part of the word.
        let lines = commands.iter().flat_map(|command| command.split('\n'));
        Commands { field, text: lines.flat_map(|line| [line.trim_end_matches('\r'), "\n"]).collect() }
    }
}

fn nodeadm_spec(inputs: Inputs) -> Value {
    let (spec, cluster) = (inputs.spec, inputs.cluster);
    let mut nodeadm = json!({
        "cluster": nodeadm_api::spec::ClusterOverrides {
            name: cluster.name.clone(),
            api_server_endpoint: cluster.endpoint.clone(),
            certificate_authority: cluster.certificate_authority.clone(),
            cidr: cluster.service_range.clone(),
            ..spec.cluster.clone()
        },
        "kubelet": spec.kubelet,
        "containerd": spec.containerd,
        "instance": spec.instance,
        "featureGates": spec.feature_gates,
    });
    if let Some(sections) = nodeadm.as_object_mut() {
        sections.retain(|_, section| *section != json!({}));
    }
    nodeadm
}
