//! Makes a patch read a twin's name and class as those of the old group, so that labels and conditions stay the same.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::migrate::follow::left::NotRewritten;
use crate::migrate::follow::pointer::{set, text};
use crate::migrate::groups::SUFFIX;

/// The variable, and the end of what an earlier run made of it.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r#"(\$?\.builtin\.machine(?:Deployment|Pool)\.(?:topologyName|class)\b)( \| default "" \| trimSuffix)?"#;
    Regex::new(pattern).expect("a fixed pattern")
});
static OTHER_FORM: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"[."](topologyName|class)\b"#).expect("a fixed pattern"));

/// `default` is there because a control plane's templates have no such variable.
pub(crate) fn in_template(template: &str) -> Result<String, NotRewritten> {
    let rest = NAME.replace_all(template, "");
    if rest.contains("builtin") && OTHER_FORM.is_match(&rest) {
        return Err(NotRewritten::GroupName);
    }
    let trimmed = |found: &regex::Captures| match found.get(2) {
        Some(_) => found[0].to_owned(),
        None => format!("({} | default \"\" | trimSuffix \"{SUFFIX}\")", &found[1]),
    };
    Ok(NAME.replace_all(template, trimmed).into_owned())
}

pub(crate) fn in_operation(mut operation: Value) -> Result<Value, NotRewritten> {
    let variable = format!(".{}", text(&operation, "/valueFrom/variable"));
    let template = match operation["valueFrom"]["template"].as_str() {
        Some(template) => in_template(template)?,
        None if NAME.is_match(&variable) => in_template(&format!("{{{{ {variable} | toJson }}}}"))?,
        None => return Ok(operation),
    };
    set(&mut operation, "/valueFrom", serde_json::json!({"template": template}));
    Ok(operation)
}
