//! HTTPS, with a bound on the connections, bytes and time that callers can take up.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::sync::watch::Receiver;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tracing::{info, warn};

use super::Webhook;
use crate::server::listen;

const PATH: &str = "/validate";
/// A connection past this number closes the one that has been idle longest, so that idle ones keep nobody out.
const CONNECTIONS: usize = 128;
/// How long a handshake, or a request's body, may take.
const PATIENCE: Duration = Duration::from_secs(5);
/// This is longer than the API server keeps an idle connection, so that none is closed under its request.
const IDLE: Duration = Duration::from_secs(120);
/// A review holds the object twice, and etcd stores none over 1.5 MiB.
const REQUEST_BYTES: usize = 4 << 20;
/// Each request may have this much, which is also the most for its headers. The rest comes out of [`SHARED_BYTES`].
const OWN_BYTES: usize = 64 << 10;
const SHARED_BYTES: usize = 4 * REQUEST_BYTES;

/// When a connection last brought a request, if ever.
type LastUsed = Arc<Mutex<Option<Instant>>>;

/// Opens the port once there is a certificate, and never returns.
pub async fn serve(address: String, mut certificate: Receiver<Option<TlsAcceptor>>, webhook: Arc<Webhook>) {
    _ = certificate.wait_for(Option::is_some).await;
    let listener = open(&address).await;
    let room = Arc::new(Semaphore::new(SHARED_BYTES));
    let mut connections = Vec::<(JoinHandle<()>, LastUsed)>::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let Some(tls) = certificate.borrow().clone() else { continue };
        connections.retain(|(task, _)| !task.is_finished());
        if connections.len() >= CONNECTIONS
            && let Some(idlest) = (0..connections.len()).min_by_key(|index| *connections[*index].1.lock())
        {
            connections.remove(idlest).0.abort();
        }
        let used = LastUsed::default();
        // Each has its own task, so a panic ends only that connection.
        connections.push((tokio::spawn(converse(stream, tls, used.clone(), room.clone(), webhook.clone())), used));
    }
}

/// A port that is taken must not stop the reconciles.
async fn open(address: &str) -> TcpListener {
    loop {
        match listen::on(address).await {
            Ok(listener) => {
                info!(address, "serving the webhook");
                return listener;
            }
            Err(error) => warn!("the webhook is not served: {error}"),
        }
        sleep(Duration::from_secs(30)).await;
    }
}

async fn converse(stream: TcpStream, tls: TlsAcceptor, used: LastUsed, room: Arc<Semaphore>, webhook: Arc<Webhook>) {
    _ = stream.set_nodelay(true);
    let Ok(Ok(stream)) = timeout(PATIENCE, tls.accept(stream)).await else { return };
    let service = service_fn(|request| async {
        *used.lock() = Some(Instant::now());
        let mut response = Response::new(String::new());
        match respond(request, &room, &webhook).await {
            Ok(review) => {
                response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
                *response.body_mut() = review;
            }
            Err(status) => *response.status_mut() = status,
        }
        Ok::<_, Infallible>(response)
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE).max_buf_size(OWN_BYTES);
    _ = http.serve_connection(TokioIo::new(stream), service).await;
}

async fn respond(request: Request<Incoming>, room: &Semaphore, webhook: &Webhook) -> Result<String, StatusCode> {
    if request.uri().path() != PATH {
        return Err(StatusCode::NOT_FOUND);
    }
    if request.method() != Method::POST {
        return Err(StatusCode::METHOD_NOT_ALLOWED);
    }
    let (mut incoming, mut body) = (request.into_body(), Vec::new());
    let mut held = room.try_acquire_many(0).map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
    let read = async {
        while let Some(frame) = incoming.frame().await {
            let Ok(data) = frame.map_err(|_| StatusCode::BAD_REQUEST)?.into_data() else { continue };
            if body.len() + data.len() > REQUEST_BYTES {
                return Err(StatusCode::PAYLOAD_TOO_LARGE);
            }
            if body.len() + data.len() > OWN_BYTES {
                held.merge(room.try_acquire_many(data.len() as u32).map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?);
            }
            body.extend_from_slice(&data);
        }
        Ok(())
    };
    timeout(PATIENCE, read).await.map_err(|_| StatusCode::REQUEST_TIMEOUT)??;
    webhook.answer(&body).await.ok_or(StatusCode::BAD_REQUEST)
}
