"""Writes a clusterctl provider repository, a plain install.yaml, the Helm chart and the JSON Schemas to dist/."""

from __future__ import annotations

import gzip
import hashlib
import os
import re
import shutil
import subprocess
import sys

import plugin
import tools
from image import archive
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


def chart() -> bytes:
    """The packaged chart, with its links followed and IMAGE as its default image."""
    folder = ROOT / "config" / "chart"
    files = {str(path.relative_to(folder)): path.read_text() for path in sorted(folder.rglob("*")) if path.is_file()}
    image = re.fullmatch(r"(?P<repository>[^@]+?)(:(?P<tag>[^:/@]+))?(@(?P<digest>.+))?", IMAGE)
    if image is None:
        raise SystemExit(f"IMAGE is not an image's name: {IMAGE}")
    for key, value in image.groupdict("").items():
        files["values.yaml"] = replace_once(files["values.yaml"], rf"(?m)^  {key}: .*", f'  {key}: "{value}"')
    packed = archive({f"nodeadm-controller/{name}": text.encode() for name, text in files.items()})
    return gzip.compress(packed, mtime=0)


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
    (release / f"nodeadm-controller-{VERSION.removeprefix('v')}.tgz").write_bytes(chart())
    # The release workflow leaves the SBOM in dist/.
    for built in [*plugin.archives(), *DIST.glob("sbom.spdx.json")]:
        shutil.copy(built, release)
    # The GitHub Action checks its download against this list, which `sha256sum --check` reads too.
    sums = [f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in sorted(release.iterdir())]
    (release / "checksums.txt").write_text("".join(sums))
    if not plugin.archives():
        print("The krew manifest lists no platform: run `make plugin` first", file=sys.stderr)
    print(release)


if __name__ == "__main__":
    main()
