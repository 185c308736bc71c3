//! What a test does with a node.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use nodeadm_node::encoding::{from_base64, to_base64};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::container::Container;
use super::disk::{self, Containerd};
use super::network::Network;
use crate::api::{Id, text};
use crate::process::succeed;
use crate::scenario::{EKS_NAME, Scenario, condition};
use crate::site::Site;
use crate::wait;

const SUCCESS_FILE: &str = "/run/cluster-api/bootstrap-success.complete";

pub struct Instance<'a> {
    /// The name under which the Node registers.
    pub name: String,
    /// A change takes effect at the next power-on.
    pub containerd: Containerd,
    site: &'a Site,
    container: Option<Container>,
    network: Network,
    directory: TempDir,
}

impl<'a> Instance<'a> {
    /// Makes an instance that is powered off, with containerd 2 and no userdata. The site must be a `JoinSite`'s.
    pub fn new(site: &'a Site) -> Instance<'a> {
        Instance::launched_as(site, &site.aws.run_instance(EKS_NAME))
    }

    /// The same, for an instance that the mock of EC2 has. The site may also be a `Cloud`'s.
    pub fn launched_as(site: &'a Site, provider_id: &str) -> Instance<'a> {
        let directory = tempfile::Builder::new().prefix("nodeadm-join-").tempdir().unwrap();
        let network = Network::start(site, directory.path(), provider_id);
        disk::prepare(&directory.path().join("upper"), &network.file("public-ca.crt"));
        let name = network.private_dns_name.clone();
        Instance { name, containerd: Containerd::V2, site, container: None, network, directory }
    }

    /// Makes an instance that is powered off, with the userdata that the controller gives a new Machine of this spec.
    pub fn of(s: &Scenario<'a>, spec: Value) -> Instance<'a> {
        let mut instance = Instance::new(s.site);
        instance.set_spec(s, spec);
        instance
    }

    /// Adds a Machine and a config, both named `self.id()`, and takes their userdata.
    pub fn set_spec(&mut self, s: &Scenario, spec: Value) {
        s.add_machine(self.id(), spec);
        self.set_userdata(&s.userdata(self.id()));
    }

    pub fn set_userdata(&mut self, userdata: &str) {
        self.network.set_metadata("user-data", Some(userdata));
        self.write("/var/lib/cloud/seed/nocloud/user-data", userdata);
        self.write("/var/lib/cloud/seed/nocloud/meta-data", format!("instance-id: {}\n", self.id()));
    }

    /// The instance ID.
    pub fn id(&self) -> &str {
        &self.network.instance_id
    }

    /// `path` is below `meta-data/`. With `None` it is not found.
    pub fn set_metadata(&mut self, path: &str, value: Option<&str>) {
        self.network.set_metadata(&format!("meta-data/{path}"), value);
    }

    /// Sets whether the cluster refuses this node's role from now on.
    pub fn refuse_role(&self, is_refused: bool) {
        let marker = self.site.server.file(&format!("refused-{}", self.name));
        if is_refused { fs::write(marker, "") } else { fs::remove_file(marker) }.unwrap();
    }

    /// The CA of `TLS_OPENING_PROXY`.
    pub fn proxy_ca(&self) -> String {
        String::from_utf8(self.network.file("proxy-ca.crt")).unwrap()
    }

    /// Returns the requests that a mock has had. The mocks are `metadata`, `aws`, `proxy` or `registry`.
    pub fn requests(&self, mock: &str) -> Vec<String> {
        let prefix = format!("{mock} ");
        self.network.log().lines().filter_map(|line| line.strip_prefix(&prefix)).map(str::to_owned).collect()
    }
}

/// These methods act on the machine.
impl Instance<'_> {
    pub fn power_on(&mut self) {
        assert!(self.container.is_none(), "it is already on");
        self.container = Some(Container::start(self.directory.path(), self.containerd, &self.network.namespace()));
    }

    /// Cuts the power.
    pub fn power_off(&mut self) {
        self.container = None;
    }

    /// Shuts down in order, and powers on. The Node is left as it was.
    pub fn reboot(&mut self) {
        self.container.take().expect("it is off").shut_down();
        self.power_on();
    }

    /// Waits until systemd has no job left, which a hanging unit prevents.
    #[track_caller]
    pub fn await_boot(&self) {
        let state = || self.run("timeout 5 systemctl is-system-running --wait || true");
        wait::until("the boot to end", || matches!(state().trim(), "running" | "degraded"));
    }

    /// Runs a script that must succeed on the running node, and returns its stdout.
    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        succeed(&mut self.running().shell(script), b"")
    }

    /// Returns the unit's journal for this boot.
    pub fn journal(&self, unit: &str) -> String {
        self.run(&format!("journalctl --boot --quiet --output=cat --unit={unit}"))
    }

    /// Returns the CPU time that the node has used since power-on.
    pub fn cpu(&self) -> Duration {
        self.running().cgroups.cpu()
    }

    /// Returns the host's path of a file. While the node is off, only those that were written are there.
    pub fn path(&self, path: &str) -> PathBuf {
        let root = self.container.as_ref().map_or_else(|| self.directory.path().join("upper"), Container::root);
        root.join(path.trim_start_matches('/'))
    }

    /// Returns an empty string if there is no such file.
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_default()
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    /// Puts a shell script on the node's `PATH`.
    pub fn add_program(&self, name: &str, script: &str) {
        let path = format!("/usr/bin/{name}");
        self.write(&path, format!("#!/bin/bash\n{script}\n"));
        fs::set_permissions(self.path(&path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Returns the console output of all boots so far.
    pub fn console(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.directory.path().join("console")).unwrap_or_default()).into_owned()
    }

    #[track_caller]
    pub fn await_console(&self, text: &str) {
        wait::until(&format!("the console to say {text:?}"), || self.console().contains(text));
    }

    /// Whether Cluster API's success file is there.
    pub fn reports_success(&self) -> bool {
        self.running().root().join(&SUCCESS_FILE[1..]).exists()
    }

    #[track_caller]
    pub fn await_success(&self) {
        wait::until("the success file", || self.reports_success());
    }

    #[track_caller]
    fn running(&self) -> &Container {
        self.container.as_ref().expect("it is off")
    }
}

/// These methods see the node as the cluster does.
impl Instance<'_> {
    pub fn node_id(&self) -> Id {
        Id::new("v1", "Node", "", &self.name)
    }

    /// Returns the Node, or null if it has not registered.
    pub fn node(&self) -> Value {
        self.site.server.api.get(&self.node_id())
    }

    /// Waits until the kubelet of this boot has registered the Node, and returns it.
    #[track_caller]
    pub fn await_node(&self) -> Value {
        let boot = self.read("/proc/sys/kernel/random/boot_id");
        let is_current = |node: &Value| node["status"]["nodeInfo"]["bootID"] == boot.trim();
        wait::until_some("the Node", || Some(self.node()).filter(is_current))
    }

    #[track_caller]
    pub fn await_ready(&self) -> Value {
        self.await_node();
        wait::until_ok("the Node to be ready", || {
            let node = self.node();
            let ready = condition(&node["status"], "Ready");
            if ready["status"] == "True" { Ok(node) } else { Err(ready) }
        })
    }

    /// The config that kubelet says it runs with.
    #[track_caller]
    pub fn configz(&self) -> Value {
        self.sign_serving_certificate();
        let token = &self.site.server.admin_token;
        let ask = format!("curl -fsSk -H 'Authorization: Bearer {token}' https://localhost:10250/configz 2>&1 || true");
        wait::until_ok("kubelet to serve", || {
            let answer = self.run(&ask);
            serde_json::from_str::<Value>(&answer).map(|mut whole| whole["kubeletconfig"].take()).map_err(|_| answer)
        })
    }

    /// Waits for a new pod to run on the node. Every registry has every image.
    #[track_caller]
    pub fn run_pod(&self, image: &str) -> Id {
        self.await_ready();
        // The real AMI comes with the pause image.
        let import = "ctr --namespace k8s.io images import -";
        succeed(&mut self.running().shell(import), &self.network.file("pause.tar"));
        let (api, pod) = (&self.site.server.api, Id::new("v1", "Pod", "default", &format!("p{:x}", fastrand::u64(..))));
        api.create(&pod.with(json!({"spec": {
            "nodeName": self.name,
            "tolerations": [{"operator": "Exists"}],
            "containers": [{"name": "main", "image": image}],
        }})));
        wait::until_ok("the pod to run", || {
            let status = api.get(&pod)["status"].take();
            if status["phase"] == "Running" { Ok(()) } else { Err(status) }
        });
        pod
    }

    /// Approves and signs kubelet's request for a serving certificate, as EKS does.
    fn sign_serving_certificate(&self) {
        let server = &self.site.server;
        let requests = Id::new("certificates.k8s.io/v1", "CertificateSigningRequest", "", "");
        let is_own = |request: &Value| request["spec"]["username"] == format!("system:node:{}", self.name);
        let request = wait::until_some("kubelet's request", || server.api.list(&requests, "").into_iter().find(is_own));
        let id = Id::of(&request);
        server.kubectl(&["certificate", "approve", &id.name], "");
        if request["status"]["certificate"].is_null() {
            let mut openssl = Command::new("openssl");
            openssl.current_dir(server.file(""));
            openssl.args(["x509", "-req", "-copy_extensions", "copy", "-CA", "tls.crt", "-CAkey", "tls.key"]);
            let certificate =
                succeed(&mut openssl, &from_base64(text(&request["spec"]["request"]).as_bytes()).unwrap());
            server.api.patch_status(&id, json!({"certificate": to_base64(certificate.as_bytes())}));
        }
    }
}

impl Drop for Instance<'_> {
    fn drop(&mut self) {
        if let Some(container) = self.container.as_ref().filter(|_| std::thread::panicking()) {
            let script = "systemctl list-jobs; journalctl --boot --output=cat | grep -i -e error -e fail | tail -n 25 | cut -c-700";
            let shown = container.shell(script).output().map(|output| output.stdout).unwrap_or_default();
            eprintln!("--- the jobs and journal of {}\n{}", self.name, String::from_utf8_lossy(&shown));
        }
    }
}
