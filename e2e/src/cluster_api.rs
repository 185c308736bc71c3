//! Cluster API's real manager, with its webhooks, under its own aggregated role.

use std::process::Command;

use nodeadm_node::encoding::to_base64;
use serde_json::{Value, json};

use crate::api::{Id, items, read_yaml, text};
use crate::process::{Process, free_port};
use crate::server::Server;
use crate::tools::{self, Need};
use crate::{crds, http, wait};

const MANAGER: &str = "cluster-api-manager";
const RBAC: &str = "rbac.authorization.k8s.io/v1";

pub const NEEDS: [Need; 3] = [Need::Program(MANAGER), Need::Program("kube-controller-manager"), Need::Upstream];

pub struct ClusterApi {
    pub metrics_port: u16,
    _manager: Process,
    _kube_controller_manager: Process,
}

impl ClusterApi {
    pub fn start(server: &Server) -> ClusterApi {
        let (webhook_port, health_port, metrics_port) = (free_port(), free_port(), free_port());
        let webhook = |path: &str| json!({"url": format!("https://127.0.0.1:{webhook_port}{path}"), "caBundle": to_base64(server.certificate.as_bytes())});
        let mut definitions = crds::real("capi").unwrap();
        for crd in &mut definitions {
            crd["metadata"]["labels"]["clusterctl.cluster.x-k8s.io"] = "".into();
            let convert = json!({"conversionReviewVersions": ["v1"], "clientConfig": webhook("/convert")});
            crd["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": convert});
        }
        crds::install(&server.api, &definitions);
        let kube_controller_manager = server.start_controller_manager();

        let mut command = Command::new(tools::program(MANAGER));
        command.env("KUBECONFIG", server.write_kubeconfig(server.port, &grant_role(server))).args([
            &format!("--webhook-port={webhook_port}"),
            &format!("--webhook-cert-dir={}", server.file("").display()),
            &format!("--health-addr=127.0.0.1:{health_port}"),
            &format!("--diagnostics-address=127.0.0.1:{metrics_port}"),
            "--insecure-diagnostics",
            "--feature-gates=ClusterTopology=true,MachinePool=true",
            "--skip-crd-migration-phases=StorageVersionMigration,CleanupManagedFields",
        ]);
        let mut manager = Process::start(&mut command, &server.file("cluster-api.log"));
        manager.wait_until("Cluster API is ready", || matches!(http::get(health_port, "/readyz"), Some((200, _))));
        for mut configuration in upstream("capi-webhooks.yaml") {
            for hook in configuration["webhooks"].as_array_mut().unwrap() {
                hook["clientConfig"] = webhook(text(&hook["clientConfig"]["service"]["path"]));
            }
            server.api.create(&configuration);
        }
        ClusterApi { metrics_port, _manager: manager, _kube_controller_manager: kube_controller_manager }
    }
}

fn upstream(file: &str) -> Vec<Value> {
    read_yaml(&tools::upstream().unwrap().join(file))
}

/// Returns a token. The manager reaches our own group only if our role aggregates into its own.
fn grant_role(server: &Server) -> String {
    let api = &server.api;
    let label = json!({"cluster.x-k8s.io/aggregate-to-manager": "true"});
    let mut role = upstream("capi-role.yaml").remove(0);
    role["metadata"]["labels"] = label.clone();
    api.create(&role);
    let aggregate = Id::new(RBAC, "ClusterRole", "", "cluster-api");
    api.create(&aggregate.with(json!({"aggregationRule": {"clusterRoleSelectors": [{"matchLabels": label}]}})));
    api.create(&Id::new("v1", "ServiceAccount", "kube-system", "cluster-api").with(json!({})));
    api.create(&Id::new(RBAC, "ClusterRoleBinding", "", "cluster-api").with(json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-api"},
        "subjects": [{"kind": "ServiceAccount", "namespace": "kube-system", "name": "cluster-api"}],
    })));
    wait::until("the roles to be aggregated", || !items(&api.get(&aggregate)["rules"]).is_empty());
    server.service_account_token("kube-system", "cluster-api")
}
