//! Keeps a patch from putting Amazon Linux 2, or CAPA's Secrets Manager stub, back.

use serde_json::{Value, json};

use super::left::NotRewritten;
use super::pointer::{at, is_within, items, set, text};
use crate::input::has_variable;
use crate::migrate::images::Accelerated;

pub const MACHINE_TEMPLATE: &str = "AWSMachineTemplate";
const LOOKUP: &str = "/ami/eksLookupType";
const CLOUD_INIT: &str = "/cloudInit";
pub(crate) const OWN_IMAGE: [&str; 4] = ["/ami/id", "/imageLookupFormat", "/imageLookupOrg", "/imageLookupBaseOS"];

/// Where a kind says how instances are launched.
pub(crate) fn settings_of(kind: &str) -> Option<&'static str> {
    match kind {
        MACHINE_TEMPLATE => Some("/spec/template/spec"),
        "AWSMachine" => Some("/spec"),
        "AWSMachinePool" | "AWSManagedMachinePool" => Some("/spec/awsLaunchTemplate"),
        "AWSMachinePoolTemplate" | "AWSManagedMachinePoolTemplate" => Some("/spec/template/spec/awsLaunchTemplate"),
        _ => None,
    }
}

/// Whether a write at this pointer can change what the migration set.
pub(crate) fn is_decided_at(kind: &str, pointer: &str) -> bool {
    let Some(settings) = settings_of(kind) else { return false };
    let mut decided = OWN_IMAGE.iter().chain(&[LOOKUP, CLOUD_INIT]).map(|field| format!("{settings}{field}"));
    decided.any(|field| is_within(&field, pointer) || is_within(pointer, &field))
}

/// The lookup of Amazon Linux 2023 that takes the place of the object's own. The error is an image that has none.
pub(crate) fn lookup_for(kind: &str, object: &Value) -> Result<&'static str, Accelerated> {
    let settings = settings_of(kind).unwrap_or_default();
    let spec = at(object, settings.trim_end_matches("/awsLaunchTemplate"));
    if ![text(at(object, settings), LOOKUP), text(spec, "/amiType")].iter().any(|image| image.ends_with("GPU")) {
        return Ok("AmazonLinux2023");
    }
    let overrides = items(spec, "/mixedInstancesPolicy/overrides").into_iter().map(|(_, item)| item);
    let holders = [at(object, settings), spec].into_iter().chain(overrides);
    let mut images = holders.filter_map(|holder| Accelerated::of(text(holder, "/instanceType")));
    images.find(|image| !image.has_lookup()).map_or(Ok("AmazonLinux2023GPU"), Err)
}

/// What a patched object must be, to launch Amazon Linux 2023.
pub(crate) fn corrected(kind: &str, before: &Value, mut patched: Value) -> Result<Value, NotRewritten> {
    let Some(pointer) = settings_of(kind) else { return Ok(patched) };
    let successor = lookup_for(kind, &patched);
    let Some(settings) = patched.pointer_mut(pointer) else { return Ok(patched) };
    let images = OWN_IMAGE.map(|field| text(settings, field).to_owned());
    let lookup = text(settings, LOOKUP).to_owned();
    if images != OWN_IMAGE.map(|field| text(at(before, pointer), field)) || has_variable(&lookup) {
        return Err(NotRewritten::Launch);
    }
    if images.iter().all(String::is_empty) {
        set(settings, LOOKUP, successor.map_err(|_| NotRewritten::Launch)?.into());
    }
    if !kind.contains("Pool") {
        set(settings, CLOUD_INIT, json!({"insecureSkipSecretsManager": true}));
    }
    Ok(patched)
}
