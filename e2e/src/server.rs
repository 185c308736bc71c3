//! etcd and kube-apiserver, with RBAC and an audit log.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use nodeadm_node::encoding::to_base64;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::api::{Api, Id, text};
use crate::process::{Process, free_port, output, succeed};
use crate::tools::program;

pub const SERVICE_RANGE: &str = "10.100.0.0/16";
pub const CONTROLLER_USER: &str = "system:serviceaccount:nodeadm-system:nodeadm-controller";

pub struct Server {
    pub api: Api,
    pub port: u16,
    /// Self-signed for 127.0.0.1 and the EKS endpoint, so it is also the CA. Webhooks use it too.
    pub certificate: String,
    pub admin_token: String,
    api_server: Mutex<(Command, Process)>,
    etcd: Process,
    directory: TempDir,
}

impl Server {
    pub fn start(flags: &[&str]) -> Server {
        let directory = tempfile::Builder::new().prefix("nodeadm-e2e-").tempdir().unwrap();
        let path = directory.path();
        let names = ["127.0.0.1", "localhost", "*.gr7.us-west-2.eks.amazonaws.com"];
        let identity = rcgen::generate_simple_self_signed(names.map(str::to_owned)).unwrap();
        let (certificate, admin_token) = (identity.cert.pem(), format!("{:032x}", fastrand::u128(..)));
        let audit = json!({
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "omitStages": ["RequestReceived", "ResponseStarted"],
            "rules": [{"level": "Metadata", "users": [CONTROLLER_USER]}],
        });
        fs::write(path.join("tls.crt"), &certificate).unwrap();
        fs::write(path.join("tls.key"), identity.signing_key.serialize_pem()).unwrap();
        fs::write(path.join("tokens.csv"), format!("{admin_token},admin,admin,system:masters\n")).unwrap();
        fs::write(path.join("audit.json"), audit.to_string()).unwrap();

        let (etcd, etcd_url) = start_etcd(path);
        let port = free_port();
        let mut command = Command::new(program("kube-apiserver"));
        command.current_dir(path).args([
            &format!("--etcd-servers={etcd_url}"),
            &format!("--secure-port={port}"),
            &format!("--service-cluster-ip-range={SERVICE_RANGE}"),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--tls-cert-file=tls.crt",
            "--tls-private-key-file=tls.key",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://127.0.0.1",
            "--service-account-key-file=tls.crt",
            "--service-account-signing-key-file=tls.key",
            "--disable-admission-plugins=ServiceAccount",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            "--audit-policy-file=audit.json",
            "--audit-log-path=audit.log",
            "--audit-log-maxsize=4000",
        ]);
        let process = Process::start(command.args(flags), &path.join("kube-apiserver.log"));
        fs::write(path.join("admin.kubeconfig"), kubeconfig(port, &certificate, &admin_token)).unwrap();
        let api = Api::connect(&path.join("admin.kubeconfig"));
        let api_server = Mutex::new((command, process));
        let server = Server { api, port, certificate, admin_token, api_server, etcd, directory };
        server.await_ready();
        server
    }

    /// Kills the API server and starts it again on the same data.
    pub fn restart(&self) {
        let mut running = self.api_server.lock().unwrap();
        running.1.kill();
        running.1 = Process::start(&mut running.0, &self.file("kube-apiserver.log"));
        drop(running);
        self.await_ready();
    }

    /// Of the API server and etcd.
    pub fn process_ids(&self) -> [u32; 2] {
        [self.api_server.lock().unwrap().1.id(), self.etcd.id()]
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn admin_kubeconfig(&self) -> PathBuf {
        self.file("admin.kubeconfig")
    }

    pub fn service_account_token(&self, namespace: &str, name: &str) -> String {
        let path = format!("{}/token", Id::new("v1", "ServiceAccount", namespace, name).path());
        let answer = self.api.request("POST", &path, Some(&json!({"spec": {"expirationSeconds": 86_400}}))).unwrap();
        text(&answer["status"]["token"]).to_owned()
    }

    /// Writes a kubeconfig that reaches this server through `port`.
    pub fn write_kubeconfig(&self, port: u16, token: &str) -> PathBuf {
        let path = self.file(&format!("{:x}.kubeconfig", fastrand::u64(..)));
        fs::write(&path, kubeconfig(port, &self.certificate, token)).unwrap();
        path
    }

    pub fn kubectl_command(&self) -> Command {
        let mut command = Command::new(program("kubectl"));
        command.env("KUBECONFIG", self.admin_kubeconfig()).env("KUBECACHEDIR", self.file("kubectl-cache"));
        command
    }

    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str], input: &str) -> String {
        succeed(self.kubectl_command().args(arguments), input.as_bytes())
    }

    /// Whether RBAC allows the controller a request such as `create leases`. It follows a change of a role a moment later.
    pub fn controller_may(&self, request: &str) -> bool {
        let mut command = self.kubectl_command();
        command.args(["auth", "can-i", "--as", CONTROLLER_USER]).args(request.split(' '));
        output(&mut command, b"").status.success()
    }

    /// The controller's finished requests in a namespace, as `verb resource name`.
    pub fn requests(&self, namespace: &str) -> Vec<String> {
        let describe = |entry: Value| {
            let object = &entry["objectRef"];
            format!("{} {} {}", text(&entry["verb"]), text(&object["resource"]), text(&object["name"]))
        };
        self.audited(namespace).into_iter().map(describe).collect()
    }

    /// The same, as the audit log has them.
    pub fn audited(&self, namespace: &str) -> Vec<Value> {
        let log = fs::read_to_string(self.file("audit.log")).unwrap_or_default();
        let needle = format!("\"namespace\":\"{namespace}\"");
        log.lines().filter(|line| line.contains(&needle)).filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// Garbage collection, namespace deletion and role aggregation.
    pub fn start_controller_manager(&self) -> Process {
        let mut command = Command::new(program("kube-controller-manager"));
        command.arg("--kubeconfig").arg(self.admin_kubeconfig()).args([
            "--controllers=garbagecollector,namespace,clusterrole-aggregation",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=200",
        ]);
        Process::start(&mut command, &self.file("kube-controller-manager.log"))
    }

    fn await_ready(&self) {
        let is_ready = || self.api.request("GET", "/readyz", None).is_ok();
        self.api_server.lock().unwrap().1.wait_until("the API server is ready", is_ready);
    }
}

fn start_etcd(directory: &Path) -> (Process, String) {
    let [clients, peers] = [free_port(), free_port()].map(|port| format!("http://127.0.0.1:{port}"));
    let mut command = Command::new(program("etcd"));
    command.current_dir(directory).args([
        "--data-dir=etcd",
        "--unsafe-no-fsync",
        &format!("--listen-client-urls={clients}"),
        &format!("--advertise-client-urls={clients}"),
        &format!("--listen-peer-urls={peers}"),
    ]);
    (Process::start(&mut command, &directory.join("etcd.log")), clients)
}

pub fn kubeconfig(port: u16, certificate: &str, token: &str) -> String {
    let cluster = json!({
        "server": format!("https://127.0.0.1:{port}"),
        "certificate-authority-data": to_base64(certificate.as_bytes()),
    });
    // The decoy comes first, so that only a reader that follows the current context gets the right CA.
    let decoy = json!({"server": "https://127.0.0.1:1", "certificate-authority-data": to_base64(b"decoy")});
    let document = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "main",
        "contexts": [{"name": "main", "context": {"cluster": "main", "user": "main"}}],
        "clusters": [{"name": "decoy", "cluster": decoy}, {"name": "main", "cluster": cluster}],
        "users": [{"name": "main", "user": {"token": token}}],
    });
    serde_yaml::to_string(&document).unwrap()
}
