//! Follows a CAPA identity to its source, checking `allowedNamespaces` at every hop.
//!
//! The objects come from watches, so a change to any of them wakes the task. While a watch is not running, the API
//! server is asked, because the cache could hide a revocation.

use nodeadm_api::views::{Identity, IdentityRef, IdentitySpec};

use crate::aws::{AwsError, Chain, IdentityName};
use crate::client::{Error, Key, Kind, SecretData};
use crate::state::{NamespaceLabels, Run, Store};

/// Also ends a cycle, which CAPA does not guard against.
const LONGEST_CHAIN: usize = 8;
const DEFAULT: &str = "default";
const KEY_NAMES: [&str; 3] = ["AccessKeyID", "SecretAccessKey", "SessionToken"];

pub async fn resolve(run: &Run<'_>, name: &IdentityName, namespace: &str) -> Result<Chain, AwsError> {
    let mut chain = Chain::default();
    let default = || IdentityRef { kind: Kind::CONTROLLER_IDENTITY.name.to_owned(), name: DEFAULT.to_owned() };
    let mut hop = name.0.clone().unwrap_or_else(default);
    while chain.roles.len() < LONGEST_CHAIN {
        let refuse = |why: &str| AwsError::Identity(format!("{} {} {why}", hop.kind, hop.name));
        let (kind, store) = run.cache.identities(&hop.kind).ok_or_else(|| refuse("is not a CAPA identity"))?;
        if kind == Kind::CONTROLLER_IDENTITY && hop.name != DEFAULT {
            return Err(refuse("is not allowed: a controller identity must be named default"));
        }
        let spec = match find(run, kind, store, &hop.name, name.0.is_some()).await? {
            Some(spec) => spec,
            // As in CAPA, a control plane that names no identity needs no identity object.
            None if name.0.is_none() => return Ok(chain),
            None => return Err(refuse("does not exist; create it, or correct identityRef")),
        };
        if !allows(run, &spec, namespace).await? {
            return Err(refuse(&format!(
                "may not be used from namespace {namespace}; add it to spec.allowedNamespaces"
            )));
        }
        if kind == Kind::STATIC_IDENTITY {
            chain.keys = Some(static_keys(run, &spec.secret_ref).await?);
        }
        if kind != Kind::ROLE_IDENTITY {
            return Ok(chain);
        }
        let source = spec.source_identity_ref.clone();
        chain.roles.push(spec);
        match source {
            Some(source) => hop = source,
            None => return Ok(chain),
        }
    }
    Err(AwsError::Identity(format!(
        "the sourceIdentityRef chain of {name} loops, or is over {LONGEST_CHAIN} roles long"
    )))
}

/// An identity that must exist is looked for past the cache too, since it can arrive after what names it.
async fn find(
    run: &Run<'_>,
    kind: Kind,
    store: &Store<Identity>,
    name: &str,
    must_exist: bool,
) -> Result<Option<IdentitySpec>, Error> {
    let cached = run.get_cluster_scoped(store, name);
    if store.is_watched() && (cached.is_some() || !must_exist) {
        return Ok(cached.map(|identity| identity.spec.clone()));
    }
    match run.api.get::<Identity>(kind, &Key::new("", name)).await {
        Err(Error::NotServed(_)) => Ok(None),
        found => Ok(found?.map(|identity| identity.spec)),
    }
}

async fn allows(run: &Run<'_>, identity: &IdentitySpec, namespace: &str) -> Result<bool, Error> {
    let Some(allowed) = &identity.allowed_namespaces else { return Ok(false) };
    if allowed.allows_by_name(namespace) {
        return Ok(true);
    }
    let store = &run.cache.namespaces;
    if let Some(cached) = run.get_cluster_scoped(store, namespace).filter(|_| store.is_watched()) {
        return Ok(allowed.allows_by_labels(cached.labels()));
    }
    let found: Option<NamespaceLabels> = run.api.get(Kind::NAMESPACE, &Key::new("", namespace)).await?;
    Ok(found.is_some_and(|found| allowed.allows_by_labels(found.labels())))
}

async fn static_keys(run: &Run<'_>, secret: &str) -> Result<[String; 3], AwsError> {
    let (store, key) = (&run.cache.capa_secrets, Key::new(&run.context.options.capa_namespace, secret));
    let text = |value: Option<&[u8]>| String::from_utf8_lossy(value.unwrap_or_default()).trim().to_owned();
    let keys = if let Some(cached) = run.get_anywhere(store, &key).filter(|_| store.is_watched()) {
        let data = run.cache.contents.get(run.api, Kind::SECRET, &key, cached.version).await?;
        KEY_NAMES.map(|name| text(data.get(name).map(AsRef::as_ref)))
    } else {
        let data: SecretData = run.api.get(Kind::SECRET, &key).await?.unwrap_or_default();
        KEY_NAMES.map(|name| text(data.value(name)))
    };
    if keys[..2].iter().any(String::is_empty) {
        let why =
            format!("Secret {key} is missing or lacks AccessKeyID or SecretAccessKey; mend it, or --capa-namespace");
        return Err(AwsError::Identity(why));
    }
    Ok(keys)
}
