//! The built `kubectl-nodeadm`.

use std::process::Command;

use nodeadm_api::Group;
use serde_json::{Value, json};

use crate::process::output;
use crate::scenario::Scenario;
use crate::tools;

/// The manifest of a sound template, for a test that edits its text or counts its lines.
pub const TEMPLATE: &str = "apiVersion: nodeadm.bootstrap.cluster.x-k8s.io/v1beta2
kind: NodeadmConfigTemplate
metadata:
  name: workers
spec:
  template:
    spec:
      kubelet:
        config:
          maxPods: 110
";

#[derive(Debug)]
pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

/// The manifest of a NodeadmConfig with this spec.
pub fn config(spec: &Value) -> String {
    json!({"apiVersion": Group::Own.api_version(), "kind": "NodeadmConfig", "metadata": {"name": "c"}, "spec": spec})
        .to_string()
}

/// In the repository, with no cluster.
pub fn command() -> Command {
    let mut command = Command::new(tools::built("kubectl-nodeadm"));
    command.env_clear().env("KUBECONFIG", "/dev/null").current_dir(tools::repository(""));
    command
}

pub fn finish(command: &mut Command, stdin: impl AsRef<[u8]>) -> Outcome {
    let output = output(command, stdin.as_ref());
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Outcome { code: output.status.code().unwrap_or(-1), stdout, stderr }
}

pub fn run(arguments: &[&str], stdin: impl AsRef<[u8]>) -> Outcome {
    finish(command().args(arguments), stdin)
}

/// Against the scenario's cluster and namespace.
pub fn live_command(s: &Scenario, arguments: &[&str]) -> Command {
    let mut command = command();
    command.env("KUBECONFIG", s.site.server.admin_kubeconfig()).args(arguments).args(["-n", &s.namespace]);
    command
}

pub fn live(s: &Scenario, arguments: &[&str], stdin: impl AsRef<[u8]>) -> Outcome {
    finish(&mut live_command(s, arguments), stdin)
}
