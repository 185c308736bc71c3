"""Asks moto's IAM evaluator which actions of a resource's service a policy allows on it.

Usage: iam_policy.py ARN < POLICY. Prints one action on each line. The actions on a role are those of STS.
"""

from __future__ import annotations

import json
import re
import sys

from botocore.session import get_session
from moto.iam.access_control import IAMPolicy, PermissionResult


def for_moto(resource: str) -> str:
    """moto expands `*`, and reads the rest as a regular expression, in which IAM's `?` is a dot."""
    return re.escape(resource).replace(r"\*", "*").replace(r"\?", ".")


def main() -> None:
    document = json.load(sys.stdin)
    for statement in document["Statement"]:
        statement["Resource"] = [for_moto(resource) for resource in statement["Resource"]]
    policy = IAMPolicy(json.dumps(document))
    service = sys.argv[1].split(":")[2].replace("iam", "sts")
    for operation in get_session().get_service_model(service).operation_names:
        action = f"{service}:{operation}"
        if policy.is_action_permitted(action, sys.argv[1]) == PermissionResult.PERMITTED:
            print(action)


if __name__ == "__main__":
    main()
