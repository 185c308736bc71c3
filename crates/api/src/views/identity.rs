use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct IdentityRef {
    pub kind: String,
    pub name: String,
}

/// Any of CAPA's three identity kinds.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Identity {
    pub spec: IdentitySpec,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct IdentitySpec {
    pub allowed_namespaces: Option<AllowedNamespaces>,
    pub secret_ref: String,
    #[serde(rename = "roleARN")]
    pub role_arn: String,
    pub session_name: String,
    pub duration_seconds: u64,
    #[serde(rename = "externalID")]
    pub external_id: String,
    pub inline_policy: String,
    #[serde(rename = "policyARNs")]
    pub policy_arns: Vec<String>,
    pub source_identity_ref: Option<IdentityRef>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AllowedNamespaces {
    list: Option<Vec<String>>,
    selector: LabelSelector,
}

impl AllowedNamespaces {
    /// CAPA's rule: `{}` allows every namespace, but `list: []` allows none.
    pub fn allows_by_name(&self, namespace: &str) -> bool {
        match &self.list {
            Some(list) => list.iter().any(|name| name == namespace),
            None => self.selector == LabelSelector::default(),
        }
    }

    /// An empty or malformed selector matches nothing.
    pub fn allows_by_labels(&self, labels: &BTreeMap<String, String>) -> bool {
        Selector::try_from(self.selector.clone())
            .is_ok_and(|selector| !selector.selects_all() && selector.matches(labels))
    }
}
