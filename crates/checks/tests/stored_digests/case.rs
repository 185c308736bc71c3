//! Turns one line of the corpus into the inputs of a render. The stored digests depend on every value here.

use nodeadm_api::Group;
use nodeadm_node::encoding::{from_base64, gzip, sha256, to_base64};
use nodeadm_node::facts::{ClusterFacts, NodeGroupFacts};
use nodeadm_node::{Fingerprint, Inputs, PayloadStore, Unresolved, references_of};
use serde_json::{Value, json};

/// Whether or not today's rules refuse the spec.
pub fn fingerprint(case: &Value) -> Option<Fingerprint> {
    let case = expand(case);
    let spec = serde_json::from_value(case["spec"].clone()).unwrap();
    let references = references_of(&spec).into_iter().map(|reference| {
        let value = match &case["values"][format!("{}/{}/{}", reference.kind.name(), reference.name, reference.key)] {
            Value::Null => Err(Unresolved::NoKey),
            Value::String(text) => Ok(text.as_bytes().into()),
            binary => Ok(from_base64(binary["base64"].as_str().unwrap().as_bytes()).unwrap().into()),
        };
        (reference, value)
    });
    let inputs = Inputs {
        spec: &spec,
        cluster: &cluster(&case["cluster"]),
        node_group: &node_group(&case),
        references: &references.collect(),
        payload_store: &PayloadStore::new("cluster-api-nodeadm/team/one".into(), "salt", Group::Own),
    };
    let verdict = nodeadm_checks::judge(inputs.into());
    verdict.map_or_else(|refusal| refusal.fingerprint.map(|it| *it), |rendered| Some(rendered.fingerprint))
}

fn cluster(given: &Value) -> ClusterFacts {
    let fact = |name: &str, usual: &str| given[name].as_str().unwrap_or(usual).to_owned();
    // As long as the CA of a real EKS cluster.
    let authority = to_base64(expand(&json!({"$certificate": 0})).as_str().unwrap().as_bytes());
    let service_range = fact("cidr", "10.96.0.0/12");
    ClusterFacts {
        name: fact("name", "eks-one"),
        endpoint: fact("apiServerEndpoint", "https://api.example.com"),
        certificate_authority: fact("certificateAuthority", &authority),
        ipv6: Some(service_range.contains(':')),
        service_range,
        is_range_declared: true,
        admits_instance_ids: false,
        region: "us-west-2".into(),
        vpc_ranges: vec!["10.0.0.0/16".into()],
        // Release 0.1 did not read these, so they must make no difference.
        secondary_vpc_ranges: vec!["10.1.0.0/16".into()],
        pod_ranges: vec!["100.64.0.0/16".into()],
        service_domain: fact("serviceDomain", ""),
    }
}

fn node_group(case: &Value) -> NodeGroupFacts {
    NodeGroupFacts {
        kind: if case["owner"] == "MachinePool" { "MachinePool" } else { "MachineDeployment" },
        name: "workers".into(),
        namespace: "team".into(),
        cluster_name: "one".into(),
        kubernetes_version: case["version"].as_str().unwrap_or("v1.34.0").into(),
    }
}

/// Replaces each object of one `$` key with the bulk that it stands for.
fn expand(value: &Value) -> Value {
    let text = |value: &Value| expand(value).as_str().unwrap().to_owned();
    let number = |value: &Value| value.as_u64().unwrap() as usize;
    match value {
        Value::Array(items) => items.iter().map(expand).collect(),
        Value::Object(fields) => match fields.iter().next().map(|(key, given)| (key.as_str(), given)) {
            Some(("$noise", given)) => noise(number(&given[0]), number(&given[1])).into(),
            Some(("$repeat", given)) => text(&given[0]).repeat(number(&given[1])).into(),
            Some(("$join", given)) => given.as_array().unwrap().iter().map(text).collect::<String>().into(),
            Some(("$gzipBase64", given)) => to_base64(&gzip(text(given).as_bytes())).into(),
            Some(("$certificate", seed)) => {
                format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", noise(number(seed), 1040))
                    .into()
            }
            Some(("$items", given)) => (0..number(&given[1]))
                .map(|index| given[0].to_string().replace("$index", &index.to_string()))
                .map(|item| expand(&serde_json::from_str(&item).unwrap()))
                .collect(),
            _ => fields.iter().map(|(key, field)| (key, expand(field))).collect(),
        },
        scalar => scalar.clone(),
    }
}

/// Hexadecimal digits, which compress to about half.
fn noise(seed: usize, length: usize) -> String {
    let mut digits: String = (0..=length / 64).map(|block| sha256(format!("{seed}/{block}").as_bytes())).collect();
    digits.truncate(length);
    digits
}
