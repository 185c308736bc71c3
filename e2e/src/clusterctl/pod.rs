//! Plays cert-manager, the kubelet and the cluster's network for what clusterctl installed.
//!
//! Each step follows the names in the installed objects, so a wrong one fails the test.

use std::fs;
use std::path::PathBuf;

use nodeadm_node::encoding::to_base64;
use serde_json::{Value, json};

use crate::api::{Id, items, text};
use crate::controller::Controller;
use crate::process::free_port;
use crate::site::Site;

/// Runs the Deployment in `namespace`, with its own arguments and ServiceAccount. Returns once it is ready.
pub fn start(site: &Site, namespace: &str) -> Controller {
    let (server, api) = (&site.server, &site.server.api);
    let pod = api.get(&Id::new("apps/v1", "Deployment", namespace, "nodeadm-controller"))["spec"]["template"].take();
    let container = &pod["spec"]["containers"][0];
    let hooks = Id::new("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "", "");
    let configuration = api.list(&hooks, "cluster.x-k8s.io/provider=bootstrap-nodeadm").remove(0);

    let (secret_name, folder) = issue_certificate(site, &configuration);
    let volume = find(&pod["spec"]["volumes"], "/secret/secretName", &secret_name);
    let mount_path = &find(&container["volumeMounts"], "/name", &volume["name"])["mountPath"];
    let port = free_port();
    let target_port = route_to_loopback(site, &configuration, &pod, port);
    let container_port = &find(&container["ports"], "/name", &target_port)["containerPort"];

    let on_this_host = |argument: &Value| {
        let moved = text(argument).replace(text(mount_path), folder.to_str().unwrap());
        moved.replace(&format!("={container_port}"), &format!("={port}"))
    };
    let arguments: Vec<String> = items(&container["args"]).iter().map(on_this_host).collect();
    // Tests kill a controller, and its successor would wait for the Lease to run out.
    let mut flags: Vec<&str> = arguments.iter().map(String::as_str).filter(|flag| *flag != "--leader-elect").collect();
    flags.push("--webhook-host=127.0.0.1");
    let token = server.service_account_token(namespace, text(&pod["spec"]["serviceAccountName"]));
    Controller::spawn_with(site, &server.write_kubeconfig(server.port, &token), &flags).ready()
}

/// Also injects it as the CA. Returns the name of its Secret, and a folder with that Secret's files.
fn issue_certificate(site: &Site, configuration: &Value) -> (Value, PathBuf) {
    let api = &site.server.api;
    let source = text(&configuration["metadata"]["annotations"]["cert-manager.io/inject-ca-from"]);
    let (namespace, name) = source.split_once('/').unwrap();
    let wanted = api.get(&Id::new("cert-manager.io/v1", "Certificate", namespace, name))["spec"].take();
    let issuer = api.get(&Id::new("cert-manager.io/v1", "Issuer", namespace, text(&wanted["issuerRef"]["name"])));
    assert_eq!(issuer["spec"], json!({"selfSigned": {}}));

    let service = &configuration["webhooks"][0]["clientConfig"]["service"];
    let called = format!("{}.{}.svc", text(&service["name"]), text(&service["namespace"]));
    assert!(items(&wanted["dnsNames"]).contains(&called.into()), "{wanted} is not for {service}");
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let folder = site.server.file(&format!("certificate-{:x}", fastrand::u64(..)));
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("tls.crt"), identity.cert.pem()).unwrap();
    fs::write(folder.join("tls.key"), identity.signing_key.serialize_pem()).unwrap();
    let ca = to_base64(identity.cert.pem().as_bytes());
    api.patch(&Id::of(configuration), json!([{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": ca}]));
    (wanted["secretName"].clone(), folder)
}

/// Puts a URL in the Service's place. Returns the Service's target port.
fn route_to_loopback(site: &Site, configuration: &Value, pod: &Value, port: u16) -> Value {
    let wanted = &configuration["webhooks"][0]["clientConfig"]["service"];
    let id = Id::new("v1", "Service", text(&wanted["namespace"]), text(&wanted["name"]));
    let service = site.server.api.get(&id)["spec"].take();
    for (label, value) in service["selector"].as_object().unwrap() {
        assert_eq!(pod["metadata"]["labels"][label], *value);
    }
    let url = format!("https://127.0.0.1:{port}{}", text(&wanted["path"]));
    let steps = json!([
        {"op": "remove", "path": "/webhooks/0/clientConfig/service"},
        {"op": "add", "path": "/webhooks/0/clientConfig/url", "value": url},
    ]);
    site.server.api.patch(&Id::of(configuration), steps);
    find(&service["ports"], "/port", &wanted["port"])["targetPort"].clone()
}

#[track_caller]
fn find<'a>(list: &'a Value, pointer: &str, wanted: &Value) -> &'a Value {
    let found = items(list).iter().find(|item| item.pointer(pointer) == Some(wanted));
    found.unwrap_or_else(|| panic!("nothing in {list} has {wanted} at {pointer}"))
}
