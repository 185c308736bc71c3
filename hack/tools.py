"""Installs the servers and judges that `make run` and `make test` use, into .tools/."""

from __future__ import annotations

import os
import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
import urllib.request
from pathlib import Path
from typing import Callable

from project import ARCHITECTURE, ROOT, TOOLS

SERVERS = ["kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd=3.4.16"]
KUBELETS = ["1.29.4", "1.30.3", "1.31.4", "1.32.3", "1.33.4", "1.34.3"]
LINTERS = ["shellcheck=0.11.0", "actionlint=1.7.12", "cargo-deny=0.19.0"]
GITOPS = ["argocd-cli=3.4.3", "flux=2.8.8", "kustomize=5.8.1", "kubernetes-helm=4.2.0"]
NODE_PACKAGES = ["runc", "containernetworking-plugins", "iptables", "busybox-static", "curl"]
CONTAINERD_SUITES = {"containerd-1": "trixie", "containerd-2": "sid"}
DEBIAN = "http://deb.debian.org/debian"
DEBIAN_KEYS = "/usr/share/keyrings/debian-archive-keyring.gpg"
ENVTEST = "v1.34.1"
ENVTEST_RELEASES = "https://github.com/kubernetes-sigs/controller-tools/releases/download"


def run(*command: str | Path, cwd: Path | None = None) -> None:
    subprocess.run([str(word) for word in command], check=True, cwd=cwd, stdout=sys.stderr)


def once(name: str, wanted: object, install: Callable[[Path], None]) -> None:
    """Installs into .tools/<name>, unless it already holds exactly what is wanted."""
    target, stamp = TOOLS / name, TOOLS / f"{name}.stamp"
    # Environments hold absolute paths, so a moved checkout needs new ones.
    pinned = f"{target} {wanted}"
    if target.exists() and stamp.exists() and stamp.read_text() == pinned:
        return
    print(f"Installing {name} into {target}", file=sys.stderr)
    TOOLS.mkdir(exist_ok=True)
    shutil.rmtree(target, ignore_errors=True)
    install(target)
    stamp.write_text(pinned)


def conda_client() -> str | None:
    return next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)


def from_conda_forge(name: str, packages: list[str], *options: str) -> bool:
    client = conda_client()
    if client is None:
        return False
    create = [client, "create", "-y", "-q", "--override-channels", "-c", "conda-forge", *options]
    once(name, packages, lambda target: run(*create, "-p", target, *packages))
    return True


def unpack_envtest(target: Path) -> None:
    url = f"{ENVTEST_RELEASES}/envtest-{ENVTEST}/envtest-{ENVTEST}-{platform.system().lower()}-{ARCHITECTURE}.tar.gz"
    (target / "bin").mkdir(parents=True)
    with urllib.request.urlopen(url) as download, tarfile.open(fileobj=download, mode="r|gz") as archive:
        for member in archive:
            content = archive.extractfile(member)
            if content is not None:
                program = target / "bin" / Path(member.name).name
                program.write_bytes(content.read())
                program.chmod(0o755)


def servers() -> None:
    if not os.environ.get("KUBEBUILDER_ASSETS") and not from_conda_forge("servers", SERVERS):
        once("servers", ENVTEST, unpack_envtest)


def python() -> None:
    requirements = ROOT / "hack" / "requirements.txt"

    def install(target: Path) -> None:
        run(sys.executable, "-m", "venv", target)
        run(target / "bin" / "pip", "install", "-q", "--disable-pip-version-check", "-r", requirements)

    once("python", requirements.read_text(), install)


def cloud_init() -> None:
    """cloud-init is on no Python index, so Debian's package is unpacked."""

    def install(target: Path) -> None:
        # Package lists of its own, so that this needs no root and no earlier `apt-get update`.
        lists = target / "lists"
        (lists / "partial").mkdir(parents=True)
        apt = ["apt-get", "-qq", f"-oDir::State::Lists={lists}", f"-oDir::Cache={target}", "-oAPT::Sandbox::User=root"]
        run(*apt, "update")
        run(*apt, "download", "cloud-init", cwd=target)
        run("dpkg-deb", "-x", next(target.glob("cloud-init_*.deb")), target)
        shutil.rmtree(lists)

    if shutil.which("apt-get"):
        once("cloud-init", "the distribution's", install)
    else:
        print("No apt-get: the tests that need cloud-init will be skipped", file=sys.stderr)


def node_image() -> None:
    """A Debian root with systemd, cloud-init and the AWS CLI, for the tests that boot userdata."""
    packages = "systemd,systemd-sysv,dbus,cloud-init,awscli,ca-certificates,sudo,passwd"

    def install(target: Path) -> None:
        partial = target.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        run("mmdebstrap", "--quiet", "--variant=apt", f"--include={packages}", "bookworm", partial)
        partial.rename(target)

    if os.geteuid() == 0 and shutil.which("mmdebstrap") and shutil.which("systemd-nspawn"):
        once("node-image", packages, install)
    else:
        print("The boot tests need root, mmdebstrap and systemd-nspawn, and will be skipped", file=sys.stderr)


def unpack_debian(suite: str, packages: list[str], target: Path, *, with_dependencies: bool) -> None:
    """Unpacks packages as an overlay layer for the node image."""
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        for name in ["lists", "archives"]:
            (scratch / name / "partial").mkdir(parents=True)
        (scratch / "sources.list").write_text(f"deb [signed-by={DEBIAN_KEYS}] {DEBIAN} {suite} main\n")
        settings = {
            "Dir::Etc::SourceList": scratch / "sources.list",
            "Dir::Etc::SourceParts": "-",
            "Dir::State::Lists": scratch / "lists",
            "Dir::State::status": TOOLS / "node-image/var/lib/dpkg/status",
            "Dir::Cache": scratch,
            "APT::Sandbox::User": "root",
        }
        apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
        fetch = ["install", "--download-only", "--no-install-recommends"] if with_dependencies else ["download"]
        run(*apt, "update")
        run(*apt, *fetch, *packages, cwd=scratch / "archives")
        target.mkdir(parents=True)
        for package in (scratch / "archives").glob("*.deb"):
            run("dpkg-deb", "-x", package, target)
    # In the image these are links into /usr, which a folder of the same name would hide.
    for name in ["bin", "sbin", "lib"]:
        if (target / name).is_dir():
            shutil.copytree(target / name, target / "usr" / name, symlinks=True, dirs_exist_ok=True)
            shutil.rmtree(target / name)


def node_layers() -> None:
    """What the join tests add to the node image. They also need nodeadm, so without it nothing is installed."""

    def install(target: Path) -> None:
        partial = target.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        unpack_debian("bookworm", NODE_PACKAGES, partial / "common", with_dependencies=True)
        for layer, suite in CONTAINERD_SUITES.items():
            unpack_debian(suite, ["containerd"], partial / layer, with_dependencies=False)
        partial.rename(target)

    if shutil.which("nodeadm") and (TOOLS / "node-image").is_dir():
        once("node-layers", [NODE_PACKAGES, CONTAINERD_SUITES], install)


def containerds() -> None:
    """Both major versions, as judges of containerd's config. They need no nodeadm."""

    def install(target: Path) -> None:
        for name, suite in CONTAINERD_SUITES.items():
            unpack_debian(suite, ["containerd"], target / name, with_dependencies=False)

    if (TOOLS / "node-image").is_dir():
        once("containerds", CONTAINERD_SUITES, install)


def kubelets() -> None:
    for version in KUBELETS:
        from_conda_forge(f"kubelet-{version.rpartition('.')[0]}", [f"kubernetes-node={version}"], "--no-deps")


def linters() -> None:
    if not from_conda_forge("linters", LINTERS):
        print("No conda client: the linters are used only if on PATH", file=sys.stderr)


def gitops() -> None:
    from_conda_forge("gitops", GITOPS)


def prometheus() -> None:
    """Its promtool judges the alert rules. conda-forge's build lacks that program."""

    def install(target: Path) -> None:
        unpack_debian("bookworm", ["prometheus"], target, with_dependencies=False)

    if (TOOLS / "node-image").is_dir():
        once("prometheus", "bookworm", install)


def main() -> None:
    steps = [servers, python, cloud_init, node_image, node_layers, containerds, kubelets, linters, gitops, prometheus]
    installers = {installer.__name__: installer for installer in steps}
    for name in sys.argv[1:]:
        installers[name]()


if __name__ == "__main__":
    main()
