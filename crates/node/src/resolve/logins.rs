//! The `Authorization` header of a registry mirror, from a Secret.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::budget::Budget;
use crate::encoding::{from_base64, to_base64};
use crate::quoted;
use crate::references::{AUTH_KEYS, Unresolved};
use crate::{FaultKind, Faults, FieldPath, Reference, References};

/// The headers that one Secret holds.
enum Headers {
    ForAnyHost(String),
    /// `None` for a host whose entry is malformed.
    ByHost(BTreeMap<String, Option<String>>),
}

/// Parses each Secret once, however many mirrors name it.
pub(super) struct LoginReader<'a> {
    references: &'a References,
    parsed: BTreeMap<String, Headers>,
}

impl<'a> LoginReader<'a> {
    pub fn new(references: &'a References) -> LoginReader<'a> {
        LoginReader { references, parsed: BTreeMap::new() }
    }

    pub fn header(
        &mut self,
        secret: &str,
        host: &str,
        path: &FieldPath,
        budget: &mut Budget,
        faults: &mut Faults,
    ) -> Option<&str> {
        let lookups = AUTH_KEYS.map(|key| self.references.get(&Reference::secret(secret, key)));
        if !self.parsed.contains_key(secret) {
            let values = lookups.map(|found| found?.as_deref().ok());
            budget.charge(values.iter().flatten().map(|value| value.len()).sum(), path, faults)?;
            self.parsed.insert(secret.to_owned(), parse(values));
        }
        let header = match &self.parsed[secret] {
            Headers::ForAnyHost(header) => Some(header),
            Headers::ByHost(headers) => headers.get(host).and_then(Option::as_ref),
        };
        if let Some(header) = header {
            budget.charge(header.len(), path, faults)?;
            return Some(header);
        }
        let secret = format!("Secret {}", quoted(secret));
        let problem = match lookups {
            [None | Some(Err(Unresolved::NoObject)), ..] => format!("{secret} does not exist in this namespace"),
            [_, _, Some(Ok(_token)), _] => {
                format!("the token in {secret} has a space or a character that no HTTP header can hold")
            }
            _ => format!("{secret} holds no credentials for {host}"),
        };
        let fix = "give it the keys username and password, or token, or .dockerconfigjson";
        faults.add(FaultKind::ReferenceMissing, path, problem, fix);
        None
    }
}

/// `values` are those of [`AUTH_KEYS`].
fn parse(values: [Option<&[u8]>; 4]) -> Headers {
    match values.map(|value| value.map(<[u8]>::trim_ascii_end)) {
        [Some(username), Some(password), ..] => Headers::ForAnyHost(basic(&[username, password].join(&b':'))),
        [_, _, Some(token), _] if token.iter().all(u8::is_ascii_graphic) => {
            Headers::ForAnyHost(format!("Bearer {}", String::from_utf8_lossy(token)))
        }
        [.., Some(docker_config)] => Headers::ByHost(from_docker_config(docker_config)),
        _ => Headers::ByHost(BTreeMap::new()),
    }
}

/// Of several entries for one host, the first counts.
fn from_docker_config(document: &[u8]) -> BTreeMap<String, Option<String>> {
    let config: Value = serde_json::from_slice(document).unwrap_or_default();
    let mut headers = BTreeMap::new();
    for (server, entry) in config["auths"].as_object().into_iter().flatten() {
        let host = server.rsplit("://").next().and_then(|rest| rest.split('/').next()).unwrap_or_default();
        headers.entry(host.to_owned()).or_insert_with(|| from_docker_entry(entry));
    }
    headers
}

fn from_docker_entry(entry: &Value) -> Option<String> {
    let pair = match entry["auth"].as_str().filter(|auth| !auth.is_empty()) {
        Some(encoded) => from_base64(encoded.as_bytes())?,
        None => format!("{}:{}", entry["username"].as_str()?, entry["password"].as_str()?).into_bytes(),
    };
    Some(basic(&pair))
}

fn basic(pair: &[u8]) -> String {
    format!("Basic {}", to_base64(pair))
}
