"""The server of aws.py, with stand-ins for what CAPA needs and moto lacks, and a record of what CAPA launches.

Usage: capa.py PORT. Tests steer it with JSON:
  POST /_workload {"endpoint": URL, "ca": BASE64, "folder": PATH}
                                                     the API server that plays every EKS cluster, and its files
  POST /_replace  {"group": NAME}                    replaces each instance of an Auto Scaling group
  POST /_capacity {"scope": TEXT, "lacking": BOOL}   refuses instances with a tag that holds TEXT
  POST /_release  {"version": "1.34"}                publishes a new EKS image for that version
  POST /_record   {"table": NAME, "key": TEXT}       looks up what was launched or replaced
POST /_token is that API server's token webhook.
Refreshes and node group updates end at once, and replace no instance.
"""

from __future__ import annotations

import io
import json
import logging
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode

import aws
import yaml
from join import authenticator
from moto.autoscaling.models import autoscaling_backends
from moto.ec2.models import ec2_backends
from moto.ec2.utils import parse_user_data
from moto.eks.models import Nodegroup, eks_backends
from moto.iam.models import iam_backends
from werkzeug.serving import run_simple
from werkzeug.wrappers import Request, Response

ACCOUNT, REGION = "123456789012", "us-west-2"
TUTORIAL = Path(__file__).parents[2] / "docs/first-cluster.md"
EMPTY_GROUP = "managed-node-groups"

ec2 = ec2_backends[ACCOUNT][REGION]
eks = eks_backends[ACCOUNT][REGION]
autoscaling = autoscaling_backends[ACCOUNT][REGION]
images = [image.id for image in ec2.describe_images() if image.architecture == "x86_64" and not image.platform]

workload: dict[str, str] = {}
lacking_capacity: dict[str, bool] = {}
releases: Counter[str] = Counter()
# Userdata in base64: by instance ID, and for each version by launch template ID.
instances: dict[str, str] = {}
template_versions: defaultdict[str, list[str]] = defaultdict(list)
# The userdata that each replacement rolls out: by Auto Scaling group, and by node group.
refreshes: defaultdict[str, list[str]] = defaultdict(list)
updates: defaultdict[str, list[str]] = defaultdict(list)
# The userdata that each node group now launches with.
node_groups: dict[str, str] = {}


def roles() -> list[str]:
    """The roles for EKS that clusterawsadm makes from the tutorial's config. The first is that of plain nodes."""
    config = yaml.safe_load(TUTORIAL.read_text().split("clusterawsadm.yaml <<EOF\n")[1].split("\nEOF")[0])
    names = ["nodes", "eks-controlplane"]
    if not config["spec"]["eks"].get("managedMachinePool", {"disable": True}).get("disable"):
        names.append("eks-nodegroup")
    return [f"{name}.cluster-api-provider-aws.sigs.k8s.io" for name in names]


def create_prerequisites() -> None:
    """What clusterawsadm would make, and one empty Auto Scaling group that all node groups name. No key pair."""
    iam, names = iam_backends[ACCOUNT]["global"], roles()
    for role in names:
        iam.create_role(role, "{}", "/", None, "", [], "3600")
    iam.create_instance_profile(names[0], "/", [names[0]])
    group = {"AutoScalingGroupName": EMPTY_GROUP, "MinSize": "0", "MaxSize": "0"}
    for form in (
        {"Action": "CreateLaunchConfiguration", "ImageId": images[0], "InstanceType": "m5.large"},
        {"Action": "CreateAutoScalingGroup", "AvailabilityZones.member.1": f"{REGION}a", **group},
    ):
        request = Request.from_values(
            method="POST",
            data={**form, "LaunchConfigurationName": EMPTY_GROUP, "Version": "2011-01-01"},
            headers={"Authorization": f"AWS4-HMAC-SHA256 Credential=TESTER/20260101/{REGION}/autoscaling/aws4_request"},
        )
        response = forward(request, request.get_data())
        assert response.status_code == 200, response.get_data()


def forward(request: Request, body: bytes) -> Response:
    environ = {**request.environ, "wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}
    return Response.from_app(aws.moto, environ, buffered=True)


def element(response: Response, name: str) -> str:
    return re.findall(f"<{name}>(.*?)</{name}>", response.get_data(as_text=True))[0]


def serve_ec2(request: Request) -> Response:
    form = dict(parse_qsl(request.get_data(as_text=True), keep_blank_values=True))
    action = form["Action"]
    if action == "GetConsoleOutput":
        return aws.serve(request)
    if action == "RunInstances":
        # moto launches with a key pair that does not exist.
        if "KeyName" in form and form["KeyName"] not in ec2.keypairs:
            return aws.ec2_error(400, "InvalidKeyPair.NotFound")
        tags = " ".join(value for field, value in form.items() if field.startswith("TagSpecification"))
        if any(lacking and scope in tags for scope, lacking in lacking_capacity.items()):
            refusal = "<Error><Code>InsufficientInstanceCapacity</Code><Message>None left</Message></Error>"
            return Response(f"<Response><Errors>{refusal}</Errors></Response>", 400, content_type="text/xml")
    if form.get("MaxVersion") == "$Latest":
        form["MaxVersion"] = "1000000"
    response = forward(request, urlencode(form).encode())
    if response.status_code != 200:
        return response
    if action == "RunInstances":
        instances[element(response, "instanceId")] = form.get("UserData", "")
    elif action in ("CreateLaunchTemplate", "CreateLaunchTemplateVersion"):
        template, userdata = element(response, "launchTemplateId"), form.get("LaunchTemplateData.UserData", "")
        template_versions[template].append(userdata)
        # moto keeps a later version's userdata as plain text, and then asserts that it is not.
        ec2.get_launch_template(template).latest_version().data["UserData"] = parse_user_data(userdata)
    return response


def serve_autoscaling(request: Request) -> Response:
    form = dict(parse_qsl(request.get_data(as_text=True), keep_blank_values=True))
    action = form["Action"]
    if action == "StartInstanceRefresh":
        name = form["AutoScalingGroupName"]
        refreshes[name].append(template_versions[autoscaling.autoscaling_groups[name].ec2_launch_template.id][-1])
    if "InstanceRefresh" in action:
        return Response(f"<{action}Response><{action}Result/></{action}Response>", content_type="text/xml")
    if subnets := form.get("VPCZoneIdentifier"):
        form["VPCZoneIdentifier"] = subnets.replace(" ", "")
    return forward(request, urlencode(form).encode())


def serve_ssm(request: Request) -> Response:
    """Each Kubernetes version has its own EKS image."""
    name = json.loads(request.get_data())["Name"]
    version = name.split("/")[5]
    image = images[(int(version.split(".")[1]) + releases[version]) % len(images)]
    return aws.reply({"Parameter": {"Name": name, "Type": "String", "Value": image}})


def complete_cluster(name: str) -> None:
    cluster = eks.clusters[name]
    cluster.endpoint, cluster.certificate_authority = workload["endpoint"], {"data": workload["ca"]}
    vpc = ec2.get_subnet(cluster.resources_vpc_config["subnetIds"][0]).vpc_id
    group = ec2.create_security_group(f"eks-cluster-sg-{name}", "Made by EKS", vpc)
    group.add_tag("aws:eks:cluster-name", name)
    # Without EKS's defaults for access, CAPA updates the cluster for ever.
    access = {"endpointPublicAccess": True, "endpointPrivateAccess": False, "publicAccessCidrs": ["0.0.0.0/0"]}
    cluster.resources_vpc_config = {**access, **cluster.resources_vpc_config, "clusterSecurityGroupId": group.id}


def use_template(group: Nodegroup, template: dict[str, str]) -> None:
    version = template.get("version", "1")
    group.launch_template = {**template, "version": version}
    node_groups[group.nodegroup_name] = template_versions[template["id"]][int(version) - 1]


def complete_node_group(cluster: str, order: dict[str, Any]) -> None:
    group = eks.clusters[cluster].nodegroups[order["nodegroupName"]]
    group.version = eks.clusters[cluster].version
    group.resources = {"autoScalingGroups": [{"name": EMPTY_GROUP}]}
    node_groups[group.nodegroup_name] = ""
    if template := order.get("launchTemplate"):
        use_template(group, template)


def describe(request: Request, path: str) -> Response:
    return forward(Request({**request.environ, "REQUEST_METHOD": "GET", "PATH_INFO": path, "RAW_URI": path}), b"")


def create_cluster(request: Request, order: dict[str, Any]) -> Response:
    if (response := forward(request, request.get_data())).status_code != 200:
        return response
    complete_cluster(order["name"])
    return describe(request, f"/clusters/{order['name']}")


def create_node_group(request: Request, cluster: str, order: dict[str, Any]) -> Response:
    # CAPA's launch templates always name an image.
    if "launchTemplate" in order and order.get("amiType", "CUSTOM") != "CUSTOM":
        message = "You cannot specify an AMI Type other than CUSTOM, when specifying an image id"
        return aws.reply({"__type": "InvalidParameterException", "message": message}, 400)
    if (response := forward(request, request.get_data())).status_code != 200:
        return response
    complete_node_group(cluster, order)
    return describe(request, f"{request.path}/{order['nodegroupName']}")


def update_node_group(group: Nodegroup, order: dict[str, Any]) -> Response:
    group.version = order.get("version", group.version)
    if template := order.get("launchTemplate"):
        use_template(group, template)
    updates[group.nodegroup_name].append(node_groups[group.nodegroup_name])
    return aws.reply({"update": {"status": "Successful"}})


def serve_eks(request: Request) -> Response:
    call, order = f"{request.method} {request.path}", json.loads(request.get_data() or "{}")
    if re.fullmatch("GET /clusters/[^/]+/addons", call):
        return aws.reply({"addons": []})
    if call == "POST /clusters":
        return create_cluster(request, order)
    if names := re.fullmatch("POST /clusters/([^/]+)/updates", call):
        eks.clusters[names[1]].version = order["version"]
        return aws.reply({"update": {"status": "Successful"}})
    if names := re.fullmatch("POST /clusters/([^/]+)/node-groups", call):
        return create_node_group(request, names[1], order)
    if names := re.fullmatch("POST /clusters/([^/]+)/node-groups/([^/]+)/update-version", call):
        return update_node_group(eks.clusters[names[1]].nodegroups[names[2]], order)
    # moto tags only clusters.
    if names := re.fullmatch("(POST|DELETE) /tags/.*:nodegroup/([^/]+)/([^/]+)/[^/]+", call):
        group = eks.clusters[names[2]].nodegroups[names[3]]
        kept = {key: value for key, value in group.tags.items() if key not in request.args.getlist("tagKeys")}
        group.tags = kept | order.get("tags", {})
        return aws.reply({})
    return forward(request, request.get_data())


def review_token(review: dict[str, Any]) -> dict[str, Any]:
    """Admits the tokens that CAPA makes for EKS, and those of nodes."""
    token = review["spec"]["token"]
    is_for_eks = token.startswith(authenticator.PREFIX)
    if is_for_eks and authenticator.is_of_node(token):
        return {**review, "status": authenticator.status(token, list(eks.clusters), workload["folder"])}
    user = {"username": "eks-admin", "groups": ["system:masters"]}
    return {**review, "status": {"authenticated": is_for_eks, "user": user}}


def replace_instances(order: dict[str, Any]) -> None:
    for state in list(autoscaling.autoscaling_groups[order["group"]].instance_states):
        autoscaling.terminate_instance(state.instance.id, False)


def record(order: dict[str, Any]) -> object:
    tables: dict[str, Mapping[str, object]] = {
        "instances": instances,
        "templateVersions": template_versions,
        "refreshes": refreshes,
        "updates": updates,
        "nodeGroups": node_groups,
    }
    return tables[order["table"]].get(order["key"])


ORDERS: dict[str, Callable[[dict[str, Any]], object]] = {
    "/_workload": workload.update,
    "/_capacity": lambda order: lacking_capacity.update({order["scope"]: order["lacking"]}),
    "/_release": lambda order: releases.update([order["version"]]),
    "/_record": record,
    "/_replace": replace_instances,
}
SERVICES = {"ec2": serve_ec2, "autoscaling": serve_autoscaling, "ssm": serve_ssm, "eks": serve_eks}


@Request.application
def application(request: Request) -> Callable[..., Iterable[bytes]]:
    if request.path == "/_token":
        return Response(json.dumps(review_token(json.loads(request.get_data()))), content_type="application/json")
    if obey := ORDERS.get(request.path):
        with aws.lock:
            return aws.reply(obey(json.loads(request.get_data())))
    service = request.headers.get("Authorization", "").partition("/aws4_request")[0].rpartition("/")[2]
    if serve := SERVICES.get(service):
        with aws.lock:
            return serve(request)
    return aws.application


if __name__ == "__main__":
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    create_prerequisites()
    run_simple("127.0.0.1", int(sys.argv[1]), application, threaded=True)
