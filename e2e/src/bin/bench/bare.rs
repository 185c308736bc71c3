//! The least that any controller of this design can cost: a client that makes the controller's large lists, its busy
//! watches and its very writes, but that parses no object, decides nothing and does nothing about AWS.

use std::sync::Arc;
use std::time::Instant;

use kube::Client;
use nodeadm_e2e::api::{Api, Id, merged, text};
use nodeadm_e2e::controller;
use nodeadm_e2e::scenario::owner_reference;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::fleet::{Fleet, WRITERS};
use crate::usage::cpu_seconds;

const JSON: &str = "application/json";
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
const WRITE_OPTIONS: &str = "fieldManager=nodeadm-controller";

type Request = http::Request<Vec<u8>>;

/// What the controller wrote for one Machine.
pub struct Written {
    secret: Value,
    status: Value,
}

impl Written {
    pub fn in_fleet(fleet: &Fleet) -> Written {
        let (secret, status) = (fleet.s.published("m0"), fleet.s.status("m0"));
        let metadata =
            json!({"labels": secret["metadata"]["labels"], "annotations": secret["metadata"]["annotations"]});
        Written { secret: json!({"metadata": metadata, "type": secret["type"], "data": secret["data"]}), status }
    }

    /// The same two writes for another config.
    fn requests(&self, fleet: &Fleet, config: &Value) -> [Request; 2] {
        let id = Id::of(config);
        let secret = fleet.s.secret(&format!("{}-nodeadm", id.name));
        let owned = merged(self.secret.clone(), &json!({"metadata": {"ownerReferences": owner_reference(config)}}));
        let create = http::Request::post(format!("{}?{WRITE_OPTIONS}", secret.collection()))
            .header("Accept", METADATA)
            .header("Content-Type", JSON);
        let status = merged(self.status.clone(), &json!({"dataSecretName": secret.name}));
        let operations = json!([
            {"op": "test", "path": "/metadata/uid", "value": text(&config["metadata"]["uid"])},
            {"op": "add", "path": "/status", "value": status},
        ]);
        let patch = http::Request::patch(format!("{}/status?{WRITE_OPTIONS}", id.path()))
            .header("Accept", JSON)
            .header("Content-Type", "application/json-patch+json");
        [(create, secret.with(owned)), (patch, operations)]
            .map(|(request, body)| request.body(body.to_string().into_bytes()).unwrap())
    }
}

/// Seconds from its first list to its last write. Its requests and connections are made ready beforehand.
pub fn serve(fleet: &Fleet, written: &Written) -> f64 {
    let s = &fleet.s;
    let everywhere = |id: Id| Id { namespace: String::new(), ..id }.collection();
    let kinds = [
        (everywhere(s.secret("")), METADATA_LIST, METADATA),
        (everywhere(s.core("Machine", "")), JSON, JSON),
        (everywhere(s.config("")), JSON, JSON),
    ];
    let writes: Vec<_> = fleet.configs.iter().map(|config| written.requests(fleet, config)).collect();
    let writes = Arc::new(std::sync::Mutex::new(writes));
    let api = Api::connect(&controller::kubeconfig(s.site, s.site.server.port));
    api.run(async |client| {
        let connect = |client: Client| async move { client.apiserver_version().await.unwrap() };
        JoinSet::from_iter(std::iter::repeat_n(client.clone(), WRITERS + kinds.len()).map(connect)).join_all().await;
    });
    let own_cpu = || cpu_seconds(std::process::id());
    let (own_before, servers_before, started) = (own_cpu(), fleet.servers_cpu(), Instant::now());
    api.run(async |client| {
        let lists = kinds.map(|(path, list, event)| list_and_watch(client.clone(), path, list, event));
        JoinSet::from_iter(lists).join_all().await;
        let writer = |_| {
            let (client, writes) = (client.clone(), writes.clone());
            async move {
                let take = || writes.lock().unwrap().pop();
                while let Some(requests) = take() {
                    for request in requests {
                        client.request_text(request).await.unwrap();
                    }
                }
            }
        };
        JoinSet::from_iter((0..WRITERS).map(writer)).join_all().await;
    });
    let took = started.elapsed().as_secs_f64();
    let (own, servers) = (own_cpu() - own_before, fleet.servers_cpu() - servers_before);
    println!("  bare client: {took:.2} s; servers' CPU {servers:.2} s; its own {own:.2} s");
    took
}

/// Returns once the watch is open. Its events are received for as long as the client runs.
async fn list_and_watch(client: Client, path: String, list_type: &str, event_type: &str) {
    #[derive(Deserialize)]
    struct Page {
        metadata: kube::core::ListMeta,
    }
    let get = |query: String, accept| http::Request::get(format!("{path}?{query}")).header("Accept", accept);
    let mut token = String::new();
    let version = loop {
        let request = get(format!("limit=100&continue={token}"), list_type).body(Vec::new()).unwrap();
        let Page { metadata } = client.request(request).await.unwrap();
        token = metadata.continue_.unwrap_or_default();
        if token.is_empty() {
            break metadata.resource_version.unwrap();
        }
    };
    let watch = get(format!("watch=true&resourceVersion={version}"), event_type).body(Vec::new().into()).unwrap();
    let response = client.send(watch).await.unwrap();
    assert!(response.status().is_success(), "the watch of {path} was answered with {}", response.status());
    tokio::spawn(response.into_body().collect_bytes());
}
