"""Fails if a crate depends on something that its layer must not have."""

from __future__ import annotations

import subprocess
import sys

CLIENTS = ("kube-client", "kube-runtime", "tokio", "hyper", "aws-", "nodeadm-controller")
FORBIDDEN = {
    "nodeadm-api": (*CLIENTS, "nodeadm-userdata"),
    "nodeadm-userdata": CLIENTS,
    "kubectl-nodeadm": ("aws-sdk", "aws-config", "aws-smithy", "nodeadm-controller"),
}


def dependencies(crate: str) -> set[str]:
    tree = ["cargo", "tree", "--locked", "--package", crate, "--edges", "normal", "--prefix", "none"]
    return {line.split()[0] for line in subprocess.check_output(tree, text=True).splitlines()}


def main() -> None:
    faults = [
        f"{crate} must not depend on {dependency}"
        for crate, forbidden in FORBIDDEN.items()
        for dependency in sorted(dependencies(crate))
        if dependency.startswith(forbidden)
    ]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
