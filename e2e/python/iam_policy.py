"""Asks moto's IAM evaluator which actions of Secrets Manager a policy allows on a secret.

Usage: iam_policy.py ARN < POLICY. Prints one action on each line.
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
    for operation in get_session().get_service_model("secretsmanager").operation_names:
        action = f"secretsmanager:{operation}"
        if policy.is_action_permitted(action, sys.argv[1]) == PermissionResult.PERMITTED:
            print(action)


if __name__ == "__main__":
    main()
