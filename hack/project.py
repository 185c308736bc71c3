"""What the release scripts know of the project."""

from __future__ import annotations

import os
import platform
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLS = ROOT / ".tools"
DIST = Path(os.environ.get("DIST") or ROOT / "dist")

VERSION = "v" + re.findall(r'^version = "(.+)"$', (ROOT / "Cargo.toml").read_text(), re.MULTILINE)[0]
# The name in config/, which no registry serves.
PLACEHOLDER_IMAGE = f"registry.example.com/nodeadm-controller:{VERSION}"
IMAGE = os.environ.get("IMAGE") or PLACEHOLDER_IMAGE

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
