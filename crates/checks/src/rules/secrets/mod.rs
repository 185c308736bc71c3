//! Secrets that more people could read than their owner may expect. No finding quotes a value.

use nodeadm_api::spec::Spec;

use crate::{Certainty, Findings, rules};
use nodeadm_node::FieldPath;
use nodeadm_node::credentials::is_credential;
use url::Url;

declare_rules! {
    SECRET_IN_USERDATA "secret-in-userdata" Error {
        summary: "A Secret's content travels in plain userdata.",
        reason: "Any process on the node that reaches the instance metadata can read the userdata. So can anyone who \
            may describe the instance or its launch template.",
        example: ["files:", "- path: /etc/agent/token", "  contentFrom: {secret: {name: agent, key: token}}"],
        fix: "Set `secretsManager.mode` to `Fetch`. To accept the exposure instead, list this rule in `ignoreChecks`, \
            which replaces no node.",
    }
    CREDENTIALS_IN_NODECONFIG "credentials-in-nodeconfig" Error {
        summary: "The NodeConfig, which is printed to the console, seems to hold a credential.",
        reason: "The NodeConfig stays in plain userdata even in Fetch mode, and nodeadm prints it to the console. A \
            password in a URL, or a login in containerd's registry settings, is an error. A guess from a name is a \
            warning.",
        example: [r#"proxy: {https: "http://nodes:hunter2@proxy.example.com:3128"}"#],
        fix: "Put the credential in a Secret, and use it through `containerd.registries` or a file, in Fetch mode. Let \
            a proxy admit nodes by their address.",
    }
}

pub(super) fn check(spec: &Spec, findings: &mut Findings) {
    if let Some(path) = first_secret(spec).filter(|_| !spec.is_fetched()) {
        let problem = "the Secret's content goes into the userdata, which any process on the node and anyone who can describe the instance can read";
        findings.add(
            &rules::SECRET_IN_USERDATA,
            &path,
            problem,
            "set secretsManager.mode to Fetch, or accept this by listing the rule in ignoreChecks",
        );
    }
    let mut report = |path: FieldPath, value: &str, fix: &str| {
        let has_password = Url::parse(value).is_ok_and(|url| url.password().is_some());
        let certainty = if has_password { Certainty::Sure } else { Certainty::Unsure };
        let problem = "this looks like a credential, and nodeadm prints it to the console in every mode";
        findings.add_as(certainty, &rules::CREDENTIALS_IN_NODECONFIG, &path, problem, fix);
    };
    let in_a_file = "put it in a file, from a Secret";
    for (field, url) in
        [("http", &spec.proxy.http), ("https", &spec.proxy.https)].into_iter().filter(|(_, url)| is_credential("", url))
    {
        report(FieldPath::of("proxy").key(field), url, "let the proxy admit nodes by their address");
    }
    for (service, variables) in &spec.instance.environment {
        for (name, value) in variables.iter().filter(|(name, value)| is_credential(name, value)) {
            report(FieldPath::of("instance.environment").key(service).key(name), value, in_a_file);
        }
    }
    if is_credential("containerd.config", &spec.containerd.config) {
        report(FieldPath::of("containerd.config"), "", "use containerd.registries");
    }
    let headers = spec.kubelet.config.get("staticPodURLHeader").and_then(|headers| headers.as_object());
    if headers.is_some_and(|headers| headers.keys().any(|name| is_credential(name, ""))) {
        report(FieldPath::of("kubelet.config.staticPodURLHeader"), "", in_a_file);
    }
}

/// Certificates are public, and do not count.
fn first_secret(spec: &Spec) -> Option<FieldPath> {
    let file = spec.files.iter().position(|file| file.is_secret());
    let user = spec.users.iter().position(|user| user.passwd_from.is_some());
    let registry = spec
        .containerd
        .registries
        .iter()
        .position(|registry| registry.mirrors.iter().any(|mirror| mirror.auth.is_some()));
    (file.map(|index| FieldPath::of("files").index(index).key("contentFrom")))
        .or(user.map(|index| FieldPath::of("users").index(index).key("passwdFrom")))
        .or(registry.map(|index| FieldPath::of("containerd.registries").index(index)))
}
