"""Stands in for nodeadm's config phase: writes the flags and the default environment as nodeadm does."""

import email
import json
import subprocess
from pathlib import Path

import yaml

userdata = email.message_from_string(Path("/var/lib/cloud/seed/nocloud/user-data").read_text())
part = next(part for part in userdata.walk() if part.get_content_type() == "application/node.eks.aws")
spec = yaml.safe_load(part.get_payload(decode=True))["spec"]

Path("/etc/eks/kubelet").mkdir(parents=True, exist_ok=True)
flags = " ".join(spec.get("kubelet", {}).get("flags", []))
Path("/etc/eks/kubelet/environment").write_text(f"NODEADM_KUBELET_ARGS=--config=config.json {flags}\n")

environment = spec.get("instance", {}).get("environment", {}).get("default", {})
if environment:
    lines = [f"DefaultEnvironment={json.dumps(f'{name}={value}')}\n" for name, value in environment.items()]
    Path("/etc/systemd/system.conf.d/environment.conf").write_text("[Manager]\n" + "".join(lines))
    subprocess.run(["systemctl", "daemon-reload"], check=True)
