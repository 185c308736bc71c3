//! CAPA's real manager, with its webhooks.

use std::fs;
use std::path::Path;
use std::process::Command;

use nodeadm_node::encoding::to_base64;
use serde_json::{Value, json};

use crate::api::{Id, read_yaml, text};
use crate::aws::Aws;
use crate::process::{Process, free_port};
use crate::server::Server;
use crate::site::INFRASTRUCTURE;
use crate::tools::{self, Need};
use crate::{crds, http};

const MANAGER: &str = "cluster-api-provider-aws-manager";

pub const NEEDS: [Need; 2] = [Need::Program(MANAGER), Need::CapaConfig];

pub struct Capa {
    pub manager: Process,
    pub metrics_port: u16,
    webhook_port: u16,
}

impl Capa {
    /// Cluster API's manager wants these before it starts.
    pub fn install_crds(server: &Server) {
        let files = fs::read_dir(tools::capa_config().unwrap().join("crd/bases")).unwrap();
        let mut definitions: Vec<Value> = files.flat_map(|file| read_yaml(&file.unwrap().path())).collect();
        definitions.retain(|crd| !is_for_rosa(&crd["metadata"]["name"]));
        for crd in &mut definitions {
            crd["metadata"]["labels"] =
                json!({"cluster.x-k8s.io/v1beta1": "v1beta2", "cluster.x-k8s.io/provider": "infrastructure-aws"});
        }
        crds::install(&server.api, &definitions);
        let identity = Id::new(INFRASTRUCTURE, "AWSClusterControllerIdentity", "", "default");
        server.api.create(&identity.with(json!({"spec": {"allowedNamespaces": {}}})));
    }

    /// Its webhook server listens on every address, so call this inside a [`crate::network::Network`].
    pub fn spawn(server: &Server, aws: &Aws, kubeconfig: &Path) -> Capa {
        let (webhook_port, health_port, metrics_port) = (free_port(), free_port(), free_port());
        let mut command = Command::new(tools::program(MANAGER));
        command.env_clear().envs(aws.environment()).env("KUBECONFIG", kubeconfig).args([
            &format!("--webhook-port={webhook_port}"),
            &format!("--webhook-cert-dir={}", server.file("").display()),
            &format!("--health-addr=127.0.0.1:{health_port}"),
            &format!("--diagnostics-address=127.0.0.1:{metrics_port}"),
            "--insecure-diagnostics",
            "--feature-gates=MachinePool=true",
            "--wait-infra-period=3s",
        ]);
        let mut manager = Process::start(&mut command, &server.file("capa.log"));
        manager.wait_until("CAPA is ready", || matches!(http::get(health_port, "/readyz"), Some((200, _))));
        Capa { manager, metrics_port, webhook_port }
    }

    /// [`Capa::spawn`] as the administrator, with its webhooks installed.
    pub fn start(server: &Server, aws: &Aws) -> Capa {
        let capa = Capa::spawn(server, aws, &server.admin_kubeconfig());
        let webhook_port = capa.webhook_port;
        for mut configuration in read_yaml(&tools::capa_config().unwrap().join("webhook/manifests.yaml")) {
            // Cluster API's configurations have the same names.
            configuration["metadata"]["name"] = format!("capa-{}", text(&configuration["metadata"]["name"])).into();
            let hooks = configuration["webhooks"].as_array_mut().unwrap();
            hooks.retain(|hook| !is_for_rosa(&hook["name"]));
            for hook in hooks {
                let url = format!("https://127.0.0.1:{webhook_port}{}", text(&hook["clientConfig"]["service"]["path"]));
                hook["clientConfig"] = json!({"url": url, "caBundle": to_base64(server.certificate.as_bytes())});
            }
            server.api.create(&configuration);
        }
        capa
    }
}

fn is_for_rosa(name: &Value) -> bool {
    text(name).contains("rosa")
}
