//! Makes a URL of a control plane endpoint. nodeadm pastes it into the kubeconfig as it is.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::{Host, Url};

/// What providers write while the real address is still unknown.
const PLACEHOLDERS: [IpAddr; 2] =
    [IpAddr::V4(Ipv4Addr::new(203, 0, 113, 123)), IpAddr::V6(Ipv6Addr::new(0xfd00, 0xdead, 0xadd, 0, 0, 0, 0, 0))];

/// `None` while the address is empty, unspecified or a placeholder. Port 0 means none was given.
pub fn url(host: &str, port: i64) -> Option<String> {
    let host = host.trim();
    if host.is_empty() {
        return None;
    }
    let url = if host.contains("://") { host.to_owned() } else { with_scheme(host, port) };
    let address = match Url::parse(&url).ok().as_ref().and_then(Url::host) {
        Some(Host::Ipv4(address)) => IpAddr::V4(address),
        Some(Host::Ipv6(address)) => IpAddr::V6(address),
        _ => return Some(url),
    };
    (!address.is_unspecified() && !PLACEHOLDERS.contains(&address)).then_some(url)
}

fn with_scheme(host: &str, port: i64) -> String {
    let host = if host.parse::<Ipv6Addr>().is_ok() { format!("[{host}]") } else { host.to_owned() };
    let has_port = host.contains(':') && !host.ends_with(']');
    if has_port {
        format!("https://{}", host.strip_suffix(":443").unwrap_or(&host))
    } else if matches!(port, 0 | 443) {
        format!("https://{host}")
    } else {
        format!("https://{host}:{port}")
    }
}
