//! The one command that replaces a group's stale nodes, or why there is none.

use std::sync::LazyLock;

use k8s_openapi::jiff::Timestamp;
use nodeadm_api::status::ConfigStatus;
use nodeadm_api::views::CORE_GROUP;
use nodeadm_lifecycle::rollout_after;
use regex::Regex;
use serde_json::{Value, json};

use super::gather::{Cluster, Deployment, Machine, Pool, Source};
use super::report::{Change, Report, Roll};
use nodeadm_manifests::flags::Connection;

/// Finds the region in a provider ID. The name of a Local Zone starts with that of its region.
static REGION: LazyLock<Regex> = LazyLock::new(|| Regex::new("^aws:///([a-z]+(?:-[a-z]+)+-[0-9]+)").unwrap());

pub struct RollAdviser<'a> {
    /// The command must reach the cluster that the report came from.
    pub connection: &'a Connection,
    pub now: Timestamp,
}

impl RollAdviser<'_> {
    pub fn deployment(
        &self,
        report: &Report,
        deployment: &Deployment,
        cluster: Option<&Cluster>,
        stale: &[&Machine],
    ) -> Roll {
        if let Some(obstacle) = obstacle(report) {
            return obstacle;
        }
        if let Some(first) = stale.first().filter(|_| deployment.view.is_on_delete()) {
            let machine = format!("machine.{CORE_GROUP}/{}", first.view.metadata.name);
            let remark = "the strategy is OnDelete, so delete one stale Machine at a time";
            return Roll { command: Some(self.kubectl(report, &["delete", &machine])), remark: Some(remark.into()) };
        }
        if deployment.view.is_rollout_paused() {
            return no_command("the MachineDeployment has spec.paused, so Cluster API would start no rollout");
        }
        if stale.iter().all(|machine| machine.is_outgoing) {
            return no_command("Cluster API is already replacing them");
        }
        let now = self.now.strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
        if let Some(position) = cluster.and_then(|it| it.rolled_by_topology.get(&deployment.topology_name)) {
            let entry = format!("/spec/topology/workers/machineDeployments/{position}");
            let operations = json!([
                {"op": "test", "path": format!("{entry}/name"), "value": deployment.topology_name},
                {"op": "replace", "path": format!("{entry}/rollout/after"), "value": now},
            ]);
            return self.patch(report, &format!("cluster.{CORE_GROUP}/{}", report.cluster), "json", &operations);
        }
        if let Some(applier) = &deployment.rollout_after_applier {
            return no_command(&format!("{applier} manages the rollout-after field; set it to {now} there"));
        }
        let patch = json!({"spec": rollout_after::set_to(&now, &deployment.version)});
        self.patch(report, &format!("machinedeployment.{CORE_GROUP}/{}", report.name), "merge", &patch)
    }

    /// `only_instances` means that the pool's Secret is current.
    pub fn pool(&self, report: &Report, pool: &Pool, config: &Source<ConfigStatus>, only_instances: bool) -> Roll {
        if let Some(obstacle) = obstacle(report) {
            return obstacle;
        }
        if report.change == Change::Held {
            if let Some(applier) = &config.policy_applier {
                return no_command(&format!("{applier} manages updatePolicy; set it to Replace there"));
            }
            let roll = self.patch(report, &report.source, "merge", &json!({"spec": {"updatePolicy": "Replace"}}));
            return Roll { remark: Some("later changes will then replace nodes too".into()), ..roll };
        }
        let infrastructure = &pool.view.machine().infrastructure_ref;
        let region = pool.provider_ids.iter().find_map(|id| Some(REGION.captures(id)?.get(1)?.as_str()));
        match region {
            _ if !only_instances => no_command("the pool's Secret must be brought up to date first"),
            _ if pool.view.is_managed_node_group() => no_command("CAPA updates a managed node group by itself"),
            Some(region) if infrastructure.kind == "AWSMachinePool" => {
                let refresh = ["aws", "autoscaling", "start-instance-refresh", "--region", region];
                let command =
                    shell_line(&[&refresh[..], &["--auto-scaling-group-name", &infrastructure.name]].concat());
                Roll { command: Some(command), remark: Some("run it in the cluster's AWS account".into()) }
            }
            _ => no_command(&format!("replace the instances of {} {}", infrastructure.kind, infrastructure.name)),
        }
    }

    pub fn lone_machine() -> Roll {
        no_command("nothing would make this Machine again; create its successor, and then delete it")
    }

    fn patch(&self, report: &Report, object: &str, kind: &str, patch: &Value) -> Roll {
        let command = self.kubectl(report, &["patch", object, "--type", kind, "-p", &patch.to_string()]);
        Roll { command: Some(command), remark: None }
    }

    fn kubectl(&self, report: &Report, arguments: &[&str]) -> String {
        let Connection { namespace: _, kubeconfig, context, as_user, as_group } = self.connection;
        let kubeconfig = kubeconfig.as_ref().map(|path| path.to_string_lossy());
        let mut words = vec!["kubectl", "-n", &report.namespace];
        words.extend(kubeconfig.iter().flat_map(|path| ["--kubeconfig", path]));
        words.extend(context.iter().flat_map(|context| ["--context", context]));
        words.extend(as_user.iter().flat_map(|user| ["--as", user]));
        words.extend(as_group.iter().flat_map(|group| ["--as-group", group]));
        shell_line(&[&words, arguments].concat())
    }
}

/// A rollout must not swap nodes that work for ones that do not.
fn obstacle(report: &Report) -> Option<Roll> {
    match (report.valid, report.can_join) {
        (Some(false), _) => Some(no_command("mend the group first, since no new node can get its present spec")),
        (_, Some(false)) => Some(no_command("mend the group first, or new nodes would not join")),
        (None, _) => Some(no_command("wait until it is known that new nodes would get their userdata")),
        _ if report.change == Change::Waiting => {
            Some(no_command("the controller replaces them when the group has its turn"))
        }
        (Some(true), _) => None,
    }
}

fn no_command(remark: &str) -> Roll {
    Roll { command: None, remark: Some(remark.to_owned()) }
}

fn shell_line(words: &[&str]) -> String {
    let is_plain = |word: &str| word.chars().all(|it| it.is_ascii_alphanumeric() || "-_./:@".contains(it));
    let quote = |word: &&str| {
        if is_plain(word) && !word.is_empty() { word.to_string() } else { format!("'{}'", word.replace('\'', r"'\''")) }
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}
