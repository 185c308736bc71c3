//! The environment that sends a node's traffic through a proxy.

use std::collections::{BTreeMap, BTreeSet};

use url::Url;

use crate::{FaultKind, Faults, FieldPath, Inputs};

/// Loopback, instance metadata, the Pod Identity agent, and names that only the VPC or the cluster resolves.
const ALWAYS_DIRECT: [&str; 9] = [
    "localhost",
    "127.0.0.1",
    "::1",
    "169.254.169.254",
    "fd00:ec2::254",
    "169.254.170.23",
    "fd00:ec2::23",
    ".internal",
    ".svc",
];

/// Returns the proxy's variables, if there is a proxy. Adds to `facts_used` the facts that the NodeConfig lacks.
pub(super) fn environment(
    inputs: Inputs,
    facts_used: &mut Vec<String>,
    faults: &mut Faults,
) -> BTreeMap<String, String> {
    let (proxy, cluster) = (&inputs.spec.proxy, inputs.cluster);
    let mut variables = Vec::new();
    for (field, name, url) in [("http", "HTTP_PROXY", &proxy.http), ("https", "HTTPS_PROXY", &proxy.https)] {
        if url.is_empty() {
            continue;
        }
        if !super::is_web_url(url) {
            // The URL is not quoted, since it may hold a password.
            let problem = "this is not an http or https URL, so every request would fail";
            faults.add(
                FaultKind::Proxy,
                &FieldPath::of("proxy").key(field),
                problem,
                "give one such as http://proxy.example.com:3128",
            );
        }
        variables.push((name, url.clone()));
    }
    if variables.is_empty() {
        return BTreeMap::new();
    }
    for (index, entry) in proxy.no_proxy.iter().enumerate() {
        if entry.is_empty() || !entry.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:/*[],".contains(&byte)) {
            let path = FieldPath::of("proxy.noProxy").index(index);
            faults.add(
                FaultKind::Proxy,
                &path,
                "this is not a host, domain or range",
                "give one such as .example.com or 10.0.0.0/8",
            );
        }
    }
    let endpoint = Url::parse(&cluster.endpoint).ok();
    let api_server = endpoint.as_ref().and_then(Url::host_str).unwrap_or_default().trim_matches(['[', ']']);
    let domain =
        format!(".{}", if cluster.service_domain.is_empty() { "cluster.local" } else { &cluster.service_domain });
    let networks = cluster.vpc_ranges.iter().chain(&cluster.pod_ranges).chain([&domain]);
    facts_used.extend(networks.clone().cloned());

    let mut direct: Vec<&str> = Vec::new();
    let mut seen = BTreeSet::new();
    let given = proxy.no_proxy.iter().flat_map(|entry| entry.split(','));
    // These are left out of `facts_used`, so that adding a range to the VPC replaces no node.
    let networks = networks.chain(&cluster.secondary_vpc_ranges);
    let computed = [api_server, &cluster.service_range].into_iter().chain(networks.map(String::as_str));
    for entry in given.chain(ALWAYS_DIRECT).chain(computed) {
        if !entry.is_empty() && seen.insert(entry) {
            direct.push(entry);
        }
    }
    variables.push(("NO_PROXY", direct.join(",")));

    // Programs disagree on which case they read, so both are set, and one that the user sets counts for both.
    let defaults = inputs.spec.instance.environment.get("default");
    let both_cases = variables.into_iter().flat_map(|(name, computed)| {
        let names = [name.to_owned(), name.to_lowercase()];
        let given = |name: &String| defaults?.get(name).cloned();
        let fallback = names.iter().find_map(given).unwrap_or(computed);
        names.map(|name| (name.clone(), given(&name).unwrap_or_else(|| fallback.clone())))
    });
    both_cases.collect()
}
