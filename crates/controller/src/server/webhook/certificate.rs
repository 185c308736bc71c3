//! Keeps the webhook's certificate equal to the last sound pair of files.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::sync::watch::Sender;
use tokio_rustls::TlsAcceptor;
use tracing::{info, warn};

/// The files are read by path each time, which follows kubelet's swap of a symbolic link.
const INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
enum Unusable {
    #[error("{0} cannot be read: {1}")]
    Unreadable(&'static str, io::ErrorKind),
    /// This leaves out the parser's message, which can quote the file.
    #[error("{0} is not complete PEM")]
    NotPem(&'static str),
    #[error("tls.crt and tls.key do not make a pair: {0}")]
    Pair(#[from] rustls::Error),
}

type Files = [(&'static str, Result<Vec<u8>, io::ErrorKind>); 2];

/// Never returns.
pub async fn follow(folder: PathBuf, current: Sender<Option<TlsAcceptor>>) {
    let mut last = ["tls.crt", "tls.key"].map(|name| (name, Err(io::ErrorKind::NotFound)));
    loop {
        let files = read(&folder);
        if files != last {
            let folder = folder.display();
            match acceptor(&files) {
                Ok(acceptor) => {
                    current.send_replace(Some(acceptor));
                    info!(%folder, "loaded the webhook's certificate");
                }
                Err(why) if current.borrow().is_some() => warn!(%folder, "the webhook keeps its certificate: {why}"),
                Err(why) => warn!(%folder, "the webhook is not served: {why}"),
            }
            last = files;
        }
        tokio::time::sleep(INTERVAL).await;
    }
}

fn read(folder: &Path) -> Files {
    ["tls.crt", "tls.key"].map(|name| (name, fs::read(folder.join(name)).map_err(|error| error.kind())))
}

fn acceptor(files: &Files) -> Result<TlsAcceptor, Unusable> {
    let [chain, key] =
        files.each_ref().map(|(name, content)| content.as_ref().map_err(|kind| Unusable::Unreadable(name, *kind)));
    let chain = CertificateDer::pem_slice_iter(chain?).collect::<Result<Vec<_>, _>>();
    let chain = chain.ok().filter(|chain| !chain.is_empty()).ok_or(Unusable::NotPem("tls.crt"))?;
    let key = PrivateKeyDer::from_pem_slice(key?).map_err(|_| Unusable::NotPem("tls.key"))?;
    let config = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)?;
    Ok(Arc::new(config).into())
}
