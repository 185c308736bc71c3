//! The AdmissionReview, in and out. Specs stay JSON text until they have a lane.

use nodeadm_api::{CONFIG_KIND, Group, TEMPLATE_KIND};
use nodeadm_lifecycle::admission::{Answer, Object, Write};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

#[derive(Deserialize)]
pub struct Review<'a> {
    #[serde(borrow)]
    pub request: Request<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Request<'a> {
    pub uid: String,
    pub namespace: String,
    pub name: String,
    kind: GroupKind,
    sub_resource: String,
    #[serde(borrow)]
    object: Option<&'a RawValue>,
    #[serde(borrow)]
    old_object: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct GroupKind {
    group: String,
    kind: String,
}

impl Request<'_> {
    /// `None` unless it creates or updates a config or a template.
    pub fn write(&self) -> Option<Write<'_>> {
        if ![CONFIG_KIND, TEMPLATE_KIND].contains(&self.kind.kind.as_str()) || !self.sub_resource.is_empty() {
            return None;
        }
        let mut new = Object::parse(self.object?.get()).ok()?;
        new.metadata.namespace.clone_from(&self.namespace);
        Some(Write {
            group: Group::from_name(&self.kind.group)?,
            is_template: self.kind.kind == TEMPLATE_KIND,
            new,
            old: self.old_object.map(|old| Object::parse(old.get())).transpose().ok()?,
        })
    }
}

pub fn response(uid: &str, answer: &Answer) -> String {
    let mut response = json!({"uid": uid, "allowed": answer.denial.is_none(), "warnings": answer.warnings});
    if let Some(message) = &answer.denial {
        // With the reason `Invalid`, kubectl would show a list of causes in place of the message.
        response["status"] = json!({"code": 403, "reason": "Forbidden", "message": message});
    }
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}).to_string()
}
