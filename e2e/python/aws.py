"""moto on loopback, behind a layer that enforces what AWS does and moto does not, and injects faults.

Usage: aws.py PORT. Tests steer it with JSON:
  POST /_faults {"scope": TEXT, "fault": NAME or null}  applies to requests that hold TEXT
  POST /_calls  {"scope": TEXT}                         lists the calls that held TEXT
  POST /_age    {"scope": TEXT}                         lets a day pass, after which old versions do not count
  POST /_console {"scope": ID, "text": TEXT}            sets what an instance's console shows
A request's name is its secret's, for AssumeRole its role's ARN, and for EC2 its instance's ID.
Requests signed with the access key TESTER are the tests' own: never counted and never failed.
"""

from __future__ import annotations

import base64
import io
import json
import logging
import re
import sys
import threading
import time
import uuid
from typing import Any
from urllib.parse import parse_qsl

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import run_simple
from werkzeug.wrappers import Request, Response

ERRORS = {
    "throttle": (400, "ThrottlingException"),
    "deny": (400, "AccessDeniedException"),
    "expired": (400, "ExpiredTokenException"),
    "missing": (400, "ResourceNotFoundException"),
    "outage": (503, "ServiceUnavailable"),
    "internal": (500, "InternalServiceError"),
}
NAME = re.compile(r"[A-Za-z0-9/_+=.@-]{1,512}")
MOST_BYTES = 65536
MOST_VERSIONS = 100
MOST_TAGS = 50
FORCED_DELETION_SECONDS = 2
EC2_ERRORS = {"throttle": (503, "RequestLimitExceeded"), "deny": (403, "UnauthorizedOperation")}

moto = DomainDispatcherApplication(create_backend_app)
# moto is not safe under concurrent writes.
lock = threading.Lock()
faults: dict[str, str] = {}
calls: list[dict[str, object]] = []
versions: dict[str, int] = {}
scheduled: set[str] = set()
consoles: dict[str, str] = {}
vanishing_until: dict[str, float] = {}


def reply(body: object, status: int = 200) -> Response:
    return Response(json.dumps(body), status, content_type="application/x-amz-json-1.1")


def error(status: int, code: str) -> Response:
    return reply({"__type": code, "message": f"{code} from the test server"}, status)


def role_denied(role: str) -> Response:
    """As STS words it, with a new request ID each time."""
    request_id = str(uuid.uuid4())
    caller = "arn:aws:sts::123456789012:assumed-role/pod/session"
    message = f"User: {caller} is not authorized to perform: sts:AssumeRole on resource: {role}"
    body = (
        '<ErrorResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/">'
        f"<Error><Type>Sender</Type><Code>AccessDenied</Code><Message>{message}</Message></Error>"
        f"<RequestId>{request_id}</RequestId></ErrorResponse>"
    )
    return Response(body, 403, {"x-amzn-RequestId": request_id}, content_type="text/xml")


def ec2_error(status: int, code: str) -> Response:
    body = f"<Errors><Error><Code>{code}</Code></Error></Errors><RequestID>{uuid.uuid4()}</RequestID>"
    return Response(f"<Response>{body}</Response>", status, content_type="text/xml")


def is_signed(request: Request, key: str) -> bool:
    """moto checks no signature, and the controller signs its calls to EC2 itself. botocore says what is right."""
    fields = dict(re.findall(r"(\w+)=([^, ]+)", request.headers["Authorization"]))
    headers = {name: request.headers[name] for name in fields["SignedHeaders"].split(";")}
    signed = AWSRequest(request.method, request.url, headers, request.get_data())
    signed.context["timestamp"] = request.headers["X-Amz-Date"]
    signer = SigV4Auth(Credentials(key, "unused"), "ec2", fields["Credential"].split("/")[2])
    right = signer.signature(signer.string_to_sign(signed, signer.canonical_request(signed)), signed)
    return bool(right == fields["Signature"])


def console(request: Request, key: str, instance: str) -> Response:
    if key == "POD" and not is_signed(request, key):
        return ec2_error(401, "AuthFailure")
    output = base64.b64encode(consoles.get(instance, "").encode()).decode()
    body = f"<instanceId>{instance}</instanceId><output>{output}</output>"
    return Response(f"<GetConsoleOutputResponse>{body}</GetConsoleOutputResponse>", content_type="text/xml")


def refusal(operation: str, name: str, body: dict[str, Any]) -> str | None:
    """The error that AWS would answer with, where moto would not."""
    is_going = name in scheduled or vanishing_until.get(name, 0) > time.monotonic()
    if is_going and operation in ("CreateSecret", "PutSecretValue", "UpdateSecret", "TagResource"):
        return "InvalidRequestException"
    if operation in ("CreateSecret", "PutSecretValue"):
        size = len(body.get("SecretString", "").encode()) + len(base64.b64decode(body.get("SecretBinary", "")))
        if not 1 <= size <= MOST_BYTES or not NAME.fullmatch(name) or len(body.get("Tags", [])) > MOST_TAGS:
            return "ValidationException"
        if versions.get(name, 0) >= MOST_VERSIONS:
            return "LimitExceededException"
    return None


def remember(operation: str, name: str, body: dict[str, Any]) -> None:
    if operation in ("CreateSecret", "PutSecretValue"):
        versions[name] = versions.get(name, 0) + 1
    elif operation == "RestoreSecret":
        scheduled.discard(name)
    elif operation == "DeleteSecret" and body.get("ForceDeleteWithoutRecovery"):
        scheduled.discard(name)
        versions.pop(name, None)
        vanishing_until[name] = time.monotonic() + FORCED_DELETION_SECONDS
    elif operation == "DeleteSecret":
        scheduled.add(name)


def steer(request: Request) -> Response:
    order = json.loads(request.get_data())
    if request.path == "/_calls":
        return reply([call for call in calls if order["scope"] in str(call["name"])])
    if request.path == "/_age":
        versions.update({name: 1 for name in versions if order["scope"] in name})
    elif request.path == "/_console":
        consoles[order["scope"]] = order["text"]
    else:
        faults[order["scope"]] = order["fault"] or ""
    return reply({})


def read_call(request: Request) -> tuple[str, dict[str, Any]]:
    """The operation and its parameters, for Secrets Manager, STS and EC2."""
    if operation := request.headers.get("X-Amz-Target", "").partition("secretsmanager.")[2]:
        return operation, json.loads(request.get_data())
    if re.search("/(sts|ec2)/", request.headers.get("Authorization", "")):
        form = dict(parse_qsl(request.get_data(as_text=True)))
        return form["Action"], form
    return "", {}


def serve(request: Request) -> Response:
    operation, body = read_call(request)
    instance = body.get("InstanceId") or body.get("Filter.1.Value.1")
    name = body.get("SecretId") or body.get("Name") or body.get("RoleArn") or instance or request.path
    key = request.headers.get("Authorization", "").partition("Credential=")[2].partition("/")[0]
    fault = ""
    if key != "TESTER":
        parameters = {field: value for field, value in body.items() if field not in ("SecretString", "SecretBinary")}
        calls.append({"operation": operation or request.method, "name": name, "key": key, "parameters": parameters})
        fault = next((fault for scope, fault in faults.items() if fault and scope in name), "")
    if fault == "deny" and operation == "AssumeRole":
        return role_denied(name)
    if instance and fault in EC2_ERRORS:
        return ec2_error(*EC2_ERRORS[fault])
    if operation == "GetConsoleOutput":
        return console(request, key, name)
    if fault in ERRORS:
        return error(*ERRORS[fault])
    if fault == "substitute":
        return reply({"Name": name, "SecretBinary": base64.b64encode(b"something else").decode()})
    if code := refusal(operation, name, body):
        return error(400, code)
    environ = request.environ
    if operation:
        environ = {**environ, "wsgi.input": io.BytesIO(request.get_data())}
    response = Response.from_app(moto, environ, buffered=True)
    if response.status_code == 200:
        remember(operation, name, body)
    if fault == "lose-reply" and operation != "DescribeSecret":
        return error(*ERRORS["internal"])
    return response


@Request.application
def application(request: Request) -> Response:
    with lock:
        return steer(request) if request.path in ("/_faults", "/_calls", "/_age", "/_console") else serve(request)


if __name__ == "__main__":
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    run_simple("127.0.0.1", int(sys.argv[1]), application, threaded=True)
