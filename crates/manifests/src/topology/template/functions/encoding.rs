//! Sprig's functions for JSON, base64 and digests.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};

use super::wrong_count;
use crate::topology::template::format::{Json, json};
use crate::topology::template::value::Value;
use crate::topology::template::{Outcome, budget, unsupported};

pub const NAMES: &str = "toJson toPrettyJson toRawJson fromJson mustToJson mustToPrettyJson mustToRawJson \
    mustFromJson b64enc b64dec sha256sum";

pub fn call(name: &str, arguments: &[Value]) -> Outcome<Value> {
    Ok(match (name, arguments) {
        ("toJson" | "mustToJson", [value]) => json(value, Json::Compact)?.into(),
        ("toPrettyJson" | "mustToPrettyJson", [value]) => json(value, Json::Pretty)?.into(),
        ("toRawJson" | "mustToRawJson", [value]) => json(value, Json::Raw)?.into(),
        ("fromJson" | "mustFromJson", [text]) => {
            budget::allow_text(text.string()?.len())?;
            match serde_json::from_str(text.string()?) {
                Ok(json) => Value::from_json(&json)?,
                Err(_) => return unsupported("`fromJson` of text that is not JSON"),
            }
        }
        ("b64enc", [text]) => STANDARD.encode(text.string()?).into(),
        ("b64dec", [text]) => match STANDARD.decode(text.string()?).map(String::from_utf8) {
            Ok(Ok(text)) => text.into(),
            _ => return unsupported("`b64dec` of anything but the base64 of UTF-8"),
        },
        ("sha256sum", [text]) => hex::encode(Sha256::digest(text.string()?)).into(),
        _ => return wrong_count(),
    })
}
