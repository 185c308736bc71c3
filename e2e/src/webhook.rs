//! The shipped webhook configuration, pointed at a controller on loopback.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use nodeadm_api::{Group, TEMPLATE_KIND};
use nodeadm_node::encoding::to_base64;
use serde_json::{Value, json};

use crate::api::{Id, merged, read_yaml, text};
use crate::process::free_port;
use crate::site::Site;
use crate::{tools, wait};

/// A port and a certificate folder for one controller. Dropping it removes its configuration.
pub struct Webhook<'a> {
    site: &'a Site,
    pub port: u16,
    pub folder: PathBuf,
}

/// Self-signed for 127.0.0.1, so the certificate is also the CA.
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

impl Identity {
    pub fn generate() -> Identity {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        Identity { certificate: made.cert.pem(), key: made.signing_key.serialize_pem() }
    }
}

impl<'a> Webhook<'a> {
    pub fn new(site: &'a Site) -> Webhook<'a> {
        let webhook = Webhook::without_certificate(site);
        webhook.mount(&Identity::generate());
        webhook
    }

    pub fn without_certificate(site: &'a Site) -> Webhook<'a> {
        let port = free_port();
        let folder = site.server.file(&format!("webhook-{port}"));
        fs::create_dir(&folder).unwrap();
        for file in ["tls.crt", "tls.key"] {
            symlink(format!("..data/{file}"), folder.join(file)).unwrap();
        }
        Webhook { site, port, folder }
    }

    /// Swaps the files as kubelet does in a Secret's volume.
    pub fn mount(&self, identity: &Identity) {
        let version = format!("..{:08x}", fastrand::u32(..));
        fs::create_dir(self.folder.join(&version)).unwrap();
        fs::write(self.folder.join(&version).join("tls.crt"), &identity.certificate).unwrap();
        fs::write(self.folder.join(&version).join("tls.key"), &identity.key).unwrap();
        symlink(version, self.folder.join("..data_tmp")).unwrap();
        fs::rename(self.folder.join("..data_tmp"), self.folder.join("..data")).unwrap();
    }

    /// For the controller.
    pub fn flags(&self) -> Vec<String> {
        vec![
            "--webhook-host=127.0.0.1".to_owned(),
            format!("--webhook-port={}", self.port),
            format!("--webhook-cert-dir={}", self.folder.display()),
        ]
    }

    /// For one namespace or all, trusting the mounted certificate. Returns once the API server asks the controller.
    pub fn register(&self, namespace: Option<&str>) {
        self.configure(namespace, &fs::read_to_string(self.folder.join("tls.crt")).unwrap());
        wait::until("the webhook to deny a mistake", || self.denies_a_mistake(namespace.unwrap_or("default")));
    }

    /// Creates or replaces the configuration.
    pub fn configure(&self, namespace: Option<&str>, authority: &str) {
        let mut configuration = read_yaml(&tools::repository("config/webhook/component/webhook.yaml")).remove(0);
        configuration["metadata"] = json!({"name": self.id().name});
        for hook in configuration["webhooks"].as_array_mut().unwrap() {
            let url = format!("https://127.0.0.1:{}{}", self.port, text(&hook["clientConfig"]["service"]["path"]));
            hook["clientConfig"] = json!({"url": url, "caBundle": to_base64(authority.as_bytes())});
            if let Some(namespace) = namespace {
                let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}});
                *hook = merged(hook.take(), &json!({"namespaceSelector": selector}));
            }
        }
        self.site.server.kubectl(&["apply", "--server-side", "-f", "-"], &configuration.to_string());
    }

    /// By a dry run.
    pub fn denies_a_mistake(&self, namespace: &str) -> bool {
        let id = Id::new(&Group::Own.api_version(), TEMPLATE_KIND, namespace, "probe");
        let template: Value = id.with(json!({"spec": {"template": {"spec": {"kubelet": {"config": {"maxPod": 58}}}}}}));
        let outcome = self.site.server.api.request("POST", &format!("{}?dryRun=All", id.collection()), Some(&template));
        outcome.is_err_and(|(_, message)| message.contains("denied the request"))
    }

    fn id(&self) -> Id {
        let name = format!("nodeadm-{}", self.port);
        Id::new("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "", &name)
    }
}

impl Drop for Webhook<'_> {
    fn drop(&mut self) {
        _ = self.site.server.api.request("DELETE", &self.id().path(), None);
    }
}
