"""Writes a clusterctl provider repository, a plain install.yaml and the JSON Schemas to dist/."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import subprocess
import sys

import plugin
import tools
from project import DIST, IMAGE, PLACEHOLDER_IMAGE, ROOT, TOOLS, VERSION

FLAG_VARIABLES = {
    "shared-group": "NODEADM_SHARED_GROUP",
    "mirror-by-default": "NODEADM_MIRROR_BY_DEFAULT",
    "join-timeout": "NODEADM_JOIN_TIMEOUT",
    "read-console": "NODEADM_READ_CONSOLE",
    "secrets-manager-prefix": "NODEADM_SECRETS_MANAGER_PREFIX",
    "capa-namespace": "NODEADM_CAPA_NAMESPACE",
    "logging-format": "NODEADM_LOGGING_FORMAT",
}


def kustomize(folder: str) -> str:
    if shutil.which("kubectl") is None:
        tools.servers()
    places = [os.environ.get("KUBEBUILDER_ASSETS", ""), str(TOOLS / "servers" / "bin"), os.environ["PATH"]]
    kubectl = shutil.which("kubectl", path=os.pathsep.join(filter(None, places))) or "kubectl"
    return subprocess.check_output([kubectl, "kustomize", ROOT / "config" / folder], text=True)


def replace_once(text: str, pattern: str, replacement: str) -> str:
    replaced, count = re.subn(pattern, replacement, text)
    if count != 1:
        raise SystemExit(f"{pattern} matches config/ {count} times, not once")
    return replaced


def components() -> str:
    text = replace_once(kustomize("clusterctl"), re.escape(PLACEHOLDER_IMAGE), f"${{NODEADM_IMAGE:={IMAGE}}}")
    # clusterctl takes an empty default for none, so the default is a pair of quotes.
    text = replace_once(text, r"(role-arn: ).*", r'\1${NODEADM_IAM_ROLE:=""}')
    for flag, variable in FLAG_VARIABLES.items():
        text = replace_once(text, rf"(- --{flag}=)(.*)", rf"\1${{{variable}:=\2}}")
    return text


def main() -> None:
    release = DIST / "bootstrap-nodeadm" / VERSION
    shutil.rmtree(release, ignore_errors=True)
    shutil.copytree(ROOT / "templates", release)
    shutil.copytree(ROOT / "schemas", release, dirs_exist_ok=True)
    shutil.copy(ROOT / "metadata.yaml", release)
    shutil.copy(ROOT / "crds" / "bootstrap.cluster.x-k8s.io.yaml", release / "shared-group-crds.yaml")
    (release / "bootstrap-components.yaml").write_text(components())
    (release / "install.yaml").write_text(replace_once(kustomize("default"), re.escape(PLACEHOLDER_IMAGE), IMAGE))
    (release / "nodeadm.yaml").write_text(plugin.krew_manifest())
    for archive in plugin.archives():
        shutil.copy(archive, release)
    # The GitHub Action checks its download against this list, which `sha256sum --check` reads too.
    sums = [f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in sorted(release.iterdir())]
    (release / "checksums.txt").write_text("".join(sums))
    if not plugin.archives():
        print("The krew manifest lists no platform: run `make plugin` first", file=sys.stderr)
    print(release)


if __name__ == "__main__":
    main()
