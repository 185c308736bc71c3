//! Finds the programs and files that tests use.

use std::env;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::containerd::Containerd;
use crate::kubelet;

/// The Kubernetes version of every example and of the tutorial. Keep it in EKS's standard support.
pub const EXAMPLE_VERSION: &str = "v1.36.0";

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

/// From `KUBEBUILDER_ASSETS`, from what `hack/tools.py` installed, or from `PATH`.
pub fn find(program: &str) -> Option<PathBuf> {
    let assets = env::var_os("KUBEBUILDER_ASSETS").filter(|assets| !assets.is_empty()).map(PathBuf::from);
    let installed =
        ["servers", "linters", "gitops", "prometheus/usr"].map(|name| repository(&format!(".tools/{name}/bin")));
    let path = env::var_os("PATH").unwrap_or_default();
    let directories = assets.into_iter().chain(installed).chain(env::split_paths(&path));
    directories.map(|directory| directory.join(program)).find(|program| program.is_file())
}

pub fn program(name: &str) -> PathBuf {
    find(name).unwrap_or_else(|| panic!("{name} is not installed; `make test` installs it"))
}

/// One of our programs, from the same build as the running program.
pub fn built(name: &str) -> PathBuf {
    let running = env::current_exe().unwrap();
    let found = running.ancestors().skip(1).take(2).map(|directory| directory.join(name)).find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("{name} is not built; run `cargo build --workspace`"))
}

pub fn python() -> PathBuf {
    repository(".tools/python/bin/python")
}

pub fn cloud_init() -> PathBuf {
    repository(".tools/cloud-init/usr/lib/python3/dist-packages")
}

pub fn node_image() -> PathBuf {
    repository(".tools/node-image")
}

pub fn node_layers() -> PathBuf {
    repository(".tools/node-layers")
}

/// The `templates` folder of amazon-eks-ami, if `NODEADM_AMI` names it.
pub fn ami_templates() -> Option<PathBuf> {
    env::var_os("NODEADM_AMI").map(PathBuf::from).filter(|folder| folder.join("al2023").is_dir())
}

/// The folder with Cluster API's and CAPA's real CRDs, if `NODEADM_UPSTREAM` names one.
pub fn upstream() -> Option<PathBuf> {
    env::var_os("NODEADM_UPSTREAM").map(PathBuf::from).filter(|folder| folder.join("capi").is_dir())
}

/// The `config` folder of CAPA's source, if `NODEADM_CAPA_CONFIG` names one.
pub fn capa_config() -> Option<PathBuf> {
    env::var_os("NODEADM_CAPA_CONFIG").map(PathBuf::from).filter(|folder| folder.join("crd/bases").is_dir())
}

/// The folder of a release such as `2.2` under `NODEADM_CONTAINERDS`, if it has `usr/bin/containerd`.
pub fn built_containerd(release: &str) -> Option<PathBuf> {
    let folder = PathBuf::from(env::var_os("NODEADM_CONTAINERDS")?).join(release);
    folder.join("usr/bin/containerd").is_file().then_some(folder)
}

/// Something that a test cannot run without.
#[derive(Clone, Copy, Debug)]
pub enum Need {
    Program(&'static str),
    /// A commit in the repository's history, which a shallow clone lacks.
    Commit(&'static str),
    CloudInit,
    Upstream,
    CapaConfig,
    Root,
    NodeImage,
    NodeLayers,
    AmiTemplates,
    Kubelets,
    Containerds,
    /// A release of containerd that Debian does not package.
    BuiltContainerd(&'static str),
}

impl Need {
    /// Says what is missing, or None if the need is met.
    pub fn lack(self) -> Option<String> {
        match self {
            Need::Program(name) => find(name).is_none().then(|| format!("{name} is not on PATH")),
            Need::Commit(commit) => {
                let found = Command::new("git").current_dir(repository("")).args(["cat-file", "-e", commit]).output();
                (!found.is_ok_and(|found| found.status.success())).then(|| format!("this clone lacks commit {commit}"))
            }
            Need::CloudInit => (!cloud_init().is_dir()).then(|| "cloud-init is not unpacked".to_owned()),
            Need::Root => {
                let is_root = std::fs::metadata("/proc/self").is_ok_and(|process| process.uid() == 0);
                (!is_root).then(|| "it needs root".to_owned())
            }
            Need::NodeImage => (!node_image().is_dir())
                .then(|| "there is no node image; `make test` builds one as root on Debian or Ubuntu".to_owned()),
            Need::NodeLayers => (!node_layers().is_dir()).then(|| {
                "containerd and runc are not unpacked; `make test` does that if nodeadm is on PATH".to_owned()
            }),
            Need::AmiTemplates => {
                ami_templates().is_none().then(|| "NODEADM_AMI names no templates folder of the EKS AMI".to_owned())
            }
            Need::Kubelets => (!kubelet::MINORS.map(kubelet::program).all(|program| program.is_file()))
                .then(|| "the kubelets are not installed, which takes a conda client".to_owned()),
            Need::Containerds => (!Containerd::BOTH.iter().all(|containerd| containerd.program().is_file()))
                .then(|| "containerd is not unpacked; `make test` does that as root on Debian or Ubuntu".to_owned()),
            Need::BuiltContainerd(release) => {
                built_containerd(release).is_none().then(|| format!("NODEADM_CONTAINERDS has no containerd {release}"))
            }
            Need::CapaConfig => {
                capa_config().is_none().then(|| "NODEADM_CAPA_CONFIG names no config folder of CAPA".to_owned())
            }
            Need::Upstream => upstream().is_none().then(|| "NODEADM_UPSTREAM names no folder of real CRDs".to_owned()),
        }
    }
}
