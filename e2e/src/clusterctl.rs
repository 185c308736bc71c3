//! The real clusterctl, with local repositories and no network.

pub mod pod;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use nodeadm_node::yaml;
use serde_json::json;
use tempfile::TempDir;

use crate::api::Id;
use crate::aws::Aws;
use crate::process::succeed;
use crate::server::Server;
use crate::site::Site;
use crate::{crds, tools};

pub const VERSION: &str = concat!("v", env!("CARGO_PKG_VERSION"));

/// Runs what `make release` runs, and returns the release's folder.
pub fn release(dist: &Path) -> PathBuf {
    release_of(&tools::repository(""), dist)
}

fn release_of(checkout: &Path, dist: &Path) -> PathBuf {
    let mut command = Command::new(tools::python());
    command.arg(checkout.join("hack/release.py")).env("DIST", dist);
    // So that it installs no kubectl of its own.
    command.env("KUBEBUILDER_ASSETS", tools::program("kubectl").parent().unwrap());
    succeed(&mut command, b"").trim().into()
}

/// Its API server calls a webhook at its Service's endpoints, and never at a cluster IP, which is not on loopback.
pub fn empty_site() -> Site {
    let server = Server::start(&["--enable-aggregator-routing"]);
    Site { cluster_api: None, aws: Aws::start(&server.file("aws.log")).into(), server, core_version: "v1beta2" }
}

/// One of `templates/`, for a cluster named `made` with one worker.
pub fn fill_template(file: &str) -> String {
    fill_template_for("made", file)
}

pub fn fill_template_for(cluster: &str, file: &str) -> String {
    let home = tempfile::tempdir().unwrap();
    let variables = [
        ("CLUSTER_NAME", cluster),
        ("AWS_REGION", "us-west-2"),
        ("KUBERNETES_VERSION", "v1.34.0"),
        ("WORKER_MACHINE_COUNT", "1"),
    ];
    let template = tools::repository("templates").join(file);
    succeed(offline(home.path()).envs(variables).args(["generate", "yaml", "--from"]).arg(template), b"")
}

fn offline(home: &Path) -> Command {
    let mut command = Command::new(tools::program("clusterctl"));
    command.env_clear().env("HOME", home).envs([("CLUSTERCTL_DISABLE_VERSIONCHECK", "true"), ("GOPROXY", "off")]);
    command
}

pub struct Clusterctl {
    home: TempDir,
    pub release: PathBuf,
}

impl Clusterctl {
    /// Cluster API's own release is stood in for by its CRDs.
    pub fn with_local_repositories() -> Clusterctl {
        let home = tempfile::tempdir().unwrap();
        let (release, core) = (release(home.path()), home.path().join("cluster-api/v1.13.0"));
        let mut components = crds::core("v1beta2");
        components.push(Id::new("v1", "Namespace", "", "capi-system").with(json!({})));
        let metadata = json!({
            "apiVersion": "clusterctl.cluster.x-k8s.io/v1alpha3",
            "kind": "Metadata",
            "releaseSeries": [{"major": 1, "minor": 13, "contract": "v1beta2"}],
        });
        let providers = json!({"providers": [
            {"name": "cluster-api", "type": "CoreProvider", "url": core.join("core-components.yaml")},
            {"name": "nodeadm", "type": "BootstrapProvider", "url": release.join("bootstrap-components.yaml")},
        ]});
        fs::create_dir_all(&core).unwrap();
        fs::write(core.join("core-components.yaml"), yaml::to_stream(&components).unwrap()).unwrap();
        fs::write(core.join("metadata.yaml"), yaml::to_string(&metadata).unwrap()).unwrap();
        fs::write(home.path().join("clusterctl.yaml"), yaml::to_string(&providers).unwrap()).unwrap();
        Clusterctl { home, release }
    }

    /// Adds the release that an earlier commit makes, and returns its folder.
    pub fn add_release_at(&self, commit: &str) -> PathBuf {
        let checkout = tempfile::tempdir().unwrap();
        let archive = checkout.path().join("commit.tar");
        succeed(
            Command::new("git").current_dir(tools::repository("")).args(["archive", commit, "-o"]).arg(&archive),
            b"",
        );
        succeed(Command::new("tar").current_dir(checkout.path()).arg("-xf").arg(archive), b"");
        release_of(checkout.path(), self.home.path())
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = offline(self.home.path());
        command.args(arguments).arg("--config").arg(self.home.path().join("clusterctl.yaml"));
        command
    }

    #[track_caller]
    pub fn run(&self, site: &Site, arguments: &[&str]) -> String {
        succeed(self.command(arguments).arg("--kubeconfig").arg(site.server.admin_kubeconfig()), b"")
    }

    /// On an [`empty_site`]. Of cert-manager there are only its kinds: [`pod::start`] plays its part.
    pub fn init(&self, site: &Site, version: &str, flags: &[&str]) {
        let stubs = ["Issuer", "Certificate"].map(|kind| crds::stand_in("cert-manager.io", "v1", kind, "Namespaced"));
        crds::install(&site.server.api, &stubs);
        let ours = format!("nodeadm:{version}");
        let init = ["init", "--core", "cluster-api:v1.13.0", "--bootstrap", &ours, "--control-plane", "-"];
        self.run(site, &[&init, flags].concat());
        site.install_capa();
    }
}
