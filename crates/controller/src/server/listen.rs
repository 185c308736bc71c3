//! Opens a port.

use std::io;

use tokio::net::TcpListener;

/// `address` is `HOST:PORT`, or `:PORT` for every address.
pub async fn on(address: &str) -> io::Result<TcpListener> {
    let listener = match address.strip_prefix(':').filter(|port| !port.contains(':')) {
        // This works on a host with or without IPv6.
        Some(port) => match TcpListener::bind(format!("[::]:{port}")).await {
            Err(_) => TcpListener::bind(format!("0.0.0.0:{port}")).await,
            bound => bound,
        },
        None => TcpListener::bind(address).await,
    };
    listener.map_err(|error| io::Error::new(error.kind(), format!("cannot listen on {address}: {error}")))
}
