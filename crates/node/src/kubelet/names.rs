//! Kubernetes' syntax for the keys and values of labels and taints.

pub const KEY_SYNTAX: &str = "an optional DNS prefix and a slash, then up to 63 letters, digits, '-', '_' or '.'";
pub const VALUE_SYNTAX: &str = "up to 63 letters, digits, '-', '_' or '.', starting and ending with a letter or digit";

/// Beside the `node.` and `kubelet.` namespaces, a kubelet may set only these of Kubernetes' labels.
const SETTABLE_LABELS: [&str; 10] = [
    "beta.kubernetes.io/arch",
    "beta.kubernetes.io/instance-type",
    "beta.kubernetes.io/os",
    "failure-domain.beta.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone",
    "kubernetes.io/arch",
    "kubernetes.io/hostname",
    "kubernetes.io/os",
    "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone",
];

/// Whether kubelet refuses to give its own Node this label.
pub fn is_reserved_label(key: &str) -> bool {
    let domain = key.split_once('/').map_or("", |(domain, _)| domain);
    let is_in = |parent: &str| domain.strip_suffix(parent).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    (is_in("kubernetes.io") || is_in("k8s.io"))
        && !is_in("node.kubernetes.io")
        && !is_in("kubelet.kubernetes.io")
        && !SETTABLE_LABELS.contains(&key)
}

pub fn is_key(key: &str) -> bool {
    let (prefix, name) = key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name));
    !name.is_empty() && is_value(name) && prefix.is_none_or(is_subdomain)
}

pub fn is_value(value: &str) -> bool {
    value.is_empty() || (value.len() <= 63 && is_word(value, |byte| byte.is_ascii_alphanumeric(), b"-_."))
}

pub(crate) fn is_subdomain(name: &str) -> bool {
    let is_label = |label| is_word(label, |byte| byte.is_ascii_lowercase() || byte.is_ascii_digit(), b"-");
    name.len() <= 253 && name.split('.').all(is_label)
}

fn is_word(text: &str, is_edge: fn(&u8) -> bool, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(is_edge)
        && bytes.last().is_some_and(is_edge)
        && bytes.iter().all(|byte| is_edge(byte) || inner.contains(byte))
}
