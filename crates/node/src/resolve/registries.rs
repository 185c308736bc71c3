//! Registry mirrors, as the `hosts.toml` files that containerd 1.7 and 2.x both read.

use nodeadm_api::spec::Registry;
use serde_json::json;
use url::Url;

use super::File;
use super::certificates::CertificateReader;
use super::logins::LoginReader;
use crate::budget::Budget;
use crate::containerd::HOSTS_DIRECTORY;
use crate::kubelet::names::is_subdomain;
use crate::quoted;
use crate::{FaultKind, Faults, FieldPath, Inputs};

pub(super) fn files(
    inputs: Inputs,
    certificates: &mut CertificateReader,
    budget: &mut Budget,
    faults: &mut Faults,
) -> Vec<File> {
    let registries = &inputs.spec.containerd.registries;
    let mut logins = LoginReader::new(inputs.references);
    let mut files = Vec::new();
    for (index, registry) in registries.iter().enumerate() {
        let origin = FieldPath::of("containerd.registries").index(index);
        if !is_host(&registry.host) {
            let problem = format!("{} is not a registry's host, so no image would match", quoted(&registry.host));
            faults.add(
                FaultKind::Registry,
                &origin.key("host"),
                problem,
                "give one such as docker.io or example.com:5000, or _default",
            );
        } else if registries[..index].iter().any(|earlier| earlier.host == registry.host) {
            faults.add(
                FaultKind::Registry,
                &origin.key("host"),
                "this would replace the earlier entry for the host",
                "list all its mirrors in one entry",
            );
        } else {
            files.extend(files_of(registry, &origin, certificates, &mut logins, budget, faults));
        }
    }
    files
}

fn files_of(
    registry: &Registry,
    origin: &FieldPath,
    certificates: &mut CertificateReader,
    logins: &mut LoginReader,
    budget: &mut Budget,
    faults: &mut Faults,
) -> Vec<File> {
    let directory = format!("{HOSTS_DIRECTORY}/{}", registry.host);
    let (mut files, mut tables) = (Vec::new(), Vec::new());
    for (index, mirror) in registry.mirrors.iter().enumerate() {
        let path = origin.key("mirrors").index(index);
        let url = Url::parse(&mirror.url)
            .ok()
            .filter(|url| super::is_web_url(&mirror.url) && url.authority().find('@').is_none());
        let Some(url) = url.filter(|_| registry.mirrors[..index].iter().all(|earlier| earlier.url != mirror.url))
        else {
            let problem = "this is not an http or https URL of its own, so containerd would ignore the file";
            let fix = "give each URL once, and a login in auth, with secretsManager.mode Fetch";
            faults.add(FaultKind::Registry, &path.key("url"), problem, fix);
            continue;
        };
        let mut settings = json!({"capabilities": ["pull", "resolve"]});
        if url.path() != "/" {
            settings["override_path"] = true.into();
        }
        if mirror.skip_verify {
            settings["skip_verify"] = true.into();
        }
        if let Some(ca) = &mirror.ca
            && let Some(pem) = certificates.pem(ca, &path.key("ca"), budget, faults)
        {
            // The host is in the file's name, and again in the setting that names the file.
            if budget.charge(2 * directory.len(), &path.key("ca"), faults).is_none() {
                break;
            }
            let file = File::generated(&path, format!("{directory}/mirror-{index}.pem"), pem, 0o644);
            settings["ca"] = file.path.as_str().into();
            files.push(file);
        }
        if let Some(auth) = &mirror.auth
            && let Some(header) = logins.header(&auth.secret.name, url.authority(), &path.key("auth"), budget, faults)
        {
            settings["header"] = json!({"Authorization": header});
        }
        // One table at a time, because containerd tries mirrors in the order of the file.
        tables.extend(toml::to_string(&json!({"host": {&mirror.url: settings}})).ok());
    }
    let is_secret = registry.mirrors.iter().any(|mirror| mirror.auth.is_some());
    let mode = if is_secret { 0o600 } else { 0o644 };
    // containerd 1.7 refuses a file that has no host table.
    let text = if tables.is_empty() { "[host]\n".to_owned() } else { tables.join("\n") };
    files.push(File { is_secret, ..File::generated(origin, format!("{directory}/hosts.toml"), text, mode) });
    files
}

fn is_host(host: &str) -> bool {
    let (name, port) = host.split_once(':').unwrap_or((host, "1"));
    host == "_default" || (is_subdomain(name) && port.parse::<u16>().is_ok() && !port.starts_with('+'))
}
