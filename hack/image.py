"""Packs the controller into an OCI image archive with no container engine, and proves that it starts.

Usage: image.py BINARY. The image holds the binary, the libraries that it links on this machine,
and the public CA certificates.
"""

from __future__ import annotations

import gzip
import hashlib
import io
import json
import os
import re
import ssl
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from project import ARCHITECTURE, DIST, IMAGE, VERSION

MOST_BYTES = 20_000_000
USER = "65532:65532"
ENTRY_POINT = "/nodeadm-controller"
MEDIA = "application/vnd.oci.image"
# Older glibc loads these for name lookups, and no linker lists them.
RESOLVERS = ["libnss_dns.so.2", "libnss_files.so.2", "libresolv.so.2"]


def public_certificates() -> bytes:
    """Mozilla's set where it is kept apart, so that this machine's private CAs stay out."""
    mozilla = sorted(Path("/usr/share/ca-certificates/mozilla").glob("*.crt"))
    return b"".join(path.read_bytes() for path in mozilla or [Path(ssl.get_default_verify_paths().cafile)])


def contents(binary: Path) -> dict[str, bytes]:
    libraries = [Path(path) for path in re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", binary], text=True))]
    libraries += [library.with_name(name) for library in libraries for name in RESOLVERS]
    return {
        ENTRY_POINT: binary.read_bytes(),
        "/etc/ssl/certs/ca-certificates.crt": public_certificates(),
        "/etc/nsswitch.conf": b"hosts: files dns\n",
        **{str(library): library.read_bytes() for library in libraries if library.exists()},
    }


def archive(files: dict[str, bytes]) -> bytes:
    """With no times or owners, so that equal files give an equal digest."""
    buffer = io.BytesIO()
    names = {name.lstrip("/"): content for name, content in files.items()}
    folders = {str(folder) for name in names for folder in Path(name).parents} - {"."}
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name in sorted({*names, *folders}):
            entry = tarfile.TarInfo(name)
            entry.mode = 0o755
            entry.type = tarfile.DIRTYPE if name in folders else tarfile.REGTYPE
            entry.size = len(names.get(name, b""))
            tar.addfile(entry, io.BytesIO(names.get(name, b"")))
    return buffer.getvalue()


def digest(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


def blob_path(content_digest: str) -> str:
    return "blobs/" + content_digest.replace(":", "/")


def layout(layer: bytes) -> dict[str, bytes]:
    files = {"oci-layout": b'{"imageLayoutVersion": "1.0.0"}'}

    def add(kind: str, content: bytes) -> dict[str, object]:
        files[blob_path(digest(content))] = content
        return {"mediaType": f"{MEDIA}.{kind}", "digest": digest(content), "size": len(content)}

    config = {
        "os": "linux",
        "architecture": ARCHITECTURE,
        "config": {
            "User": USER,
            "Entrypoint": [ENTRY_POINT],
            "Labels": {"org.opencontainers.image.version": VERSION},
        },
        "rootfs": {"type": "layers", "diff_ids": [digest(layer)]},
    }
    manifest = {
        "schemaVersion": 2,
        "mediaType": f"{MEDIA}.manifest.v1+json",
        "config": add("config.v1+json", json.dumps(config).encode()),
        "layers": [add("layer.v1.tar+gzip", gzip.compress(layer, compresslevel=6, mtime=0))],
    }
    names = {"io.containerd.image.name": IMAGE, "org.opencontainers.image.ref.name": IMAGE.rpartition(":")[2]}
    entry = {**add("manifest.v1+json", json.dumps(manifest).encode()), "annotations": names}
    return {**files, "index.json": json.dumps({"schemaVersion": 2, "manifests": [entry]}).encode()}


def run_entry_point(image: Path) -> str:
    """Unpacks the archive as a runtime would, and runs it with nothing else in sight."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, root = Path(scratch), Path(scratch) / "root"
        subprocess.run(["tar", "-xf", image, "-C", folder], check=True)
        entry = json.loads((folder / "index.json").read_text())["manifests"][0]
        manifest = json.loads((folder / blob_path(entry["digest"])).read_text())
        config = json.loads((folder / blob_path(manifest["config"]["digest"])).read_text())["config"]
        root.mkdir(mode=0o755)
        subprocess.run(["tar", "-xf", folder / blob_path(manifest["layers"][0]["digest"]), "-C", root], check=True)
        as_root = ["chroot", f"--userspec={config['User']}", str(root)]
        jail = as_root if os.geteuid() == 0 else ["unshare", "--map-root-user", f"--root={root}"]
        return subprocess.check_output([*jail, *config["Entrypoint"], "--version"], text=True).strip()


def main() -> None:
    image = DIST / f"nodeadm-controller-{VERSION}.oci.tar"
    DIST.mkdir(exist_ok=True)
    image.write_bytes(archive(layout(archive(contents(Path(sys.argv[1]))))))
    size = image.stat().st_size
    print(f"{image}: {size} bytes, to be pushed as {IMAGE}")
    print(f"Its entry point answers: {run_entry_point(image)}")
    if size > MOST_BYTES:
        sys.exit(f"The image is over {MOST_BYTES} bytes")


if __name__ == "__main__":
    main()
