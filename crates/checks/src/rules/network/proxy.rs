//! Checks a proxy that is set through variables. Unlike `spec.proxy`, it gets no automatic `NO_PROXY`.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr};

use ipnet::IpNet;
use nodeadm_api::spec::Spec;

use crate::effects::{Boot, Files, UNKNOWN, WrittenFile, systemd};
use crate::{Findings, rules};
use nodeadm_node::FieldPath;
use nodeadm_node::kubelet::flags;

declare_rules! {
    PROXY "proxy" Fatal {
        summary: "A proxy's URL or a noProxy entry is malformed.",
        reason: "Every service on the node gets these values, so every request would fail.",
        example: [r#"proxy: {https: "proxy.example.com:3128"}"#],
        fix: "Start the URL with `http://` or `https://`. Give hosts, domains or ranges in `noProxy`.",
    }
    PROXY_BY_HAND "proxy-by-hand" Warning {
        summary: "A proxy is set without spec.proxy, and addresses that must bypass it are missing from NO_PROXY.",
        reason: "The node would send the proxy its requests for instance metadata and for its own network, which the \
            proxy cannot answer for it.",
        example: [r#"instance: {environment: {default: {HTTP_PROXY: "http://proxy.example.com:3128"}}}"#],
        fix: "Use `proxy`, which works the list out. Or list `169.254.169.254`, the API server and the VPC's ranges in \
            `NO_PROXY`.",
    }
}

const METADATA: IpAddr = IpAddr::V4(Ipv4Addr::new(169, 254, 169, 254));

/// Whose environment a variable is in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    AllServices,
    /// `/etc/environment`, which logins read, and the services that are told to.
    Shared,
    Kubelet,
    Nodeadm,
    Containerd,
}

impl Scope {
    fn of_service(name: &str) -> Option<Scope> {
        match name {
            "default" => Some(Scope::AllServices),
            "kubelet" => Some(Scope::Kubelet),
            "nodeadm-run" => Some(Scope::Nodeadm),
            "containerd" => Some(Scope::Containerd),
            _ => None,
        }
    }

    fn of_file(path: &str) -> Option<Scope> {
        match (path.rsplit_once('/')?, systemd::unit_of(path)) {
            (("/etc", "environment"), _) => Some(Scope::Shared),
            (_, Some((_, true))) if !path.ends_with(".conf") => None,
            (_, Some(("service", true))) | (("/etc/systemd", "system.conf"), _) => Some(Scope::AllServices),
            (("/etc/systemd/system.conf.d", name), _) if name.ends_with(".conf") => Some(Scope::AllServices),
            (_, unit) => Scope::of_service(unit?.0.strip_suffix(".service")?),
        }
    }
}

const SHARED_FILE: &str = "/etc/environment";

#[derive(Default)]
struct Environment {
    /// The fields that set `HTTP_PROXY` and `HTTPS_PROXY`.
    http: Option<FieldPath>,
    https: Option<FieldPath>,
    /// Programs differ in which case they read, so the lists of both count.
    no_proxy: Vec<String>,
    has_unseen_variables: bool,
}

impl Environment {
    fn set(&mut self, name: &str, value: &str, origin: &FieldPath) {
        match name.to_uppercase().as_str() {
            "NO_PROXY" if value.contains(UNKNOWN) => self.has_unseen_variables = true,
            _ if value.is_empty() => {}
            "HTTP_PROXY" => self.http = Some(origin.clone()),
            "HTTPS_PROXY" => self.https = Some(origin.clone()),
            "NO_PROXY" => self.no_proxy.push(value.to_owned()),
            _ => {}
        }
    }

    /// Reads lines of `NAME=value`.
    fn read_variables(&mut self, file: &WrittenFile) {
        self.has_unseen_variables |= file.gap.is_some();
        for setting in systemd::settings_in(file) {
            let (name, value) = (setting.key.trim_start_matches("export "), setting.value.trim_matches(['"', '\'']));
            self.set(name, value, &file.source.field);
        }
    }

    /// A file of variables is read only for the first unit that names it, and `read` lists those.
    fn read_unit(&mut self, file: &WrittenFile, files: &Files, read: &mut BTreeSet<String>) {
        self.has_unseen_variables |= file.gap.is_some();
        for setting in systemd::settings_in(file) {
            match (setting.key.as_str(), setting.value.trim_start_matches('-')) {
                ("EnvironmentFile", path) => match files.get(path).filter(|_| path != SHARED_FILE) {
                    Some(named) if read.insert(path.to_owned()) => self.read_variables(named),
                    // The shared file is checked for itself.
                    _ => self.has_unseen_variables = true,
                },
                ("Environment" | "DefaultEnvironment", _) => {
                    // systemd splits this as it does kubelet's flags.
                    let words = flags::split(&[setting.value]).words;
                    let variables = words.iter().filter_map(|word| word.text.split_once('='));
                    variables.for_each(|(name, value)| self.set(name, value, &file.source.field));
                }
                _ => {}
            }
        }
    }
}

pub fn check(spec: &Spec, boot: &Boot, findings: &mut Findings) {
    let environments = environments(spec, boot);
    for (scope, own) in &environments {
        let inherited = environments.get(&Scope::AllServices).filter(|_| *scope != Scope::Shared);
        let listing = inherited.filter(|_| own.no_proxy.is_empty()).unwrap_or(own);
        let has_our_list = spec.proxy.has_url() && *scope != Scope::Shared && listing.no_proxy.is_empty();
        let Some(origin) = own.http.as_ref().or(own.https.as_ref()) else { continue };
        if has_our_list || own.has_unseen_variables || listing.has_unseen_variables {
            continue;
        }
        // Only plain HTTP goes to the metadata service, and containerd never asks it.
        let asks_metadata = own.http.is_some() && *scope != Scope::Containerd;
        let problem = if listing.no_proxy.is_empty() {
            "this sets a proxy without NO_PROXY, so even requests to the instance's own network would go to it"
        } else if asks_metadata && !listing.no_proxy.iter().any(|list| covers_metadata(list)) {
            "NO_PROXY lacks 169.254.169.254, so the node would ask the proxy for its own credentials"
        } else {
            continue;
        };
        let fix =
            "use spec.proxy, which works the list out, or list 169.254.169.254, the API server and the VPC's ranges";
        findings.add(&rules::PROXY_BY_HAND, origin, problem, fix);
    }
}

fn environments(spec: &Spec, boot: &Boot) -> BTreeMap<Scope, Environment> {
    let mut environments = BTreeMap::<Scope, Environment>::new();
    for (service, variables) in &spec.instance.environment {
        let Some(scope) = Scope::of_service(service) else { continue };
        let path = FieldPath::of("instance.environment").key(service);
        for (name, value) in variables {
            environments.entry(scope).or_default().set(name, value, &path.key(name));
        }
    }
    let read = &mut BTreeSet::new();
    for (path, file) in boot.files.iter() {
        match Scope::of_file(path) {
            Some(Scope::Shared) => environments.entry(Scope::Shared).or_default().read_variables(file),
            Some(scope) => environments.entry(scope).or_default().read_unit(file, &boot.files, read),
            None => {}
        }
    }
    for (command, source) in boot.commands().filter(|(command, _)| command.has("set-environment")) {
        for (name, value) in command.operands().filter_map(|word| word.split_once('=')) {
            environments.entry(Scope::AllServices).or_default().set(name, value, &source.field);
        }
    }
    environments
}

fn covers_metadata(list: &str) -> bool {
    list.split(',').map(str::trim).any(|entry| {
        entry == "*"
            || entry.parse() == Ok(METADATA)
            || entry.parse::<IpNet>().is_ok_and(|range| range.contains(&METADATA))
    })
}
