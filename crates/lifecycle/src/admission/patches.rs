//! What the ClusterClasses that use a template may change in it.

use nodeadm_api::views::{ObjectRef, group_of};
use nodeadm_api::{Group, TEMPLATE_KIND};
use nodeadm_checks::Finding;
use nodeadm_checks::rules::{self, Level, Rule};
use nodeadm_node::{FieldPath, Segment};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

/// Errors that a patch of another field mends: the rule, that field, and a word that the patch's value must hold.
const MENDED_ELSEWHERE: [(&Rule, &str, &str); 7] = [
    (&rules::USERDATA_SIZE, "secretsManager.mode", "Fetch"),
    (&rules::SECRET_IN_USERDATA, "secretsManager.mode", "Fetch"),
    (&rules::SWAP, "kubelet.config.failSwapOn", "false"),
    (&rules::SWAP, "kubelet.flags", "fail-swap-on"),
    (&rules::KUBELET_CONFLICT, "kubelet", ""),
    (&rules::KUBELET_LATE_FAILURE, "kubelet", ""),
    (&rules::KUBELET_IGNORED, "kubelet", ""),
];

#[derive(Default)]
pub struct ClassPatches {
    operations: Vec<Operation>,
    /// Set if a class has a runtime extension, or could not be read.
    pub may_change_anything: bool,
}

/// The few fields that are read of a ClusterClass's spec, in either version of Cluster API. The rest is skipped.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ClassSpec {
    workers: Workers,
    patches: Vec<Patch>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Workers {
    machine_deployments: Vec<Worker>,
    machine_pools: Vec<Worker>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Worker {
    bootstrap: Bootstrap,
    /// v1beta1 has `bootstrap` in here.
    template: Option<Box<Worker>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Bootstrap {
    #[serde(alias = "ref")]
    template_ref: ObjectRef,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Patch {
    external: Option<IgnoredAny>,
    definitions: Vec<Definition>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Definition {
    selector: Selector,
    json_patches: Vec<Operation>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Selector {
    api_version: String,
    kind: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Operation {
    op: String,
    path: String,
    /// `None` if the value comes from a variable or a template, or is removed.
    value: Option<Box<RawValue>>,
}

impl ClassPatches {
    /// Takes the patches of a class, if it uses this template.
    pub fn add(&mut self, class: ClassSpec, group: Group, template: &str) {
        let workers = class.workers.machine_deployments.iter().chain(&class.workers.machine_pools);
        let mut used = workers.map(|worker| &worker.template.as_deref().unwrap_or(worker).bootstrap.template_ref);
        if !used.any(|used| used.nodeadm_group(TEMPLATE_KIND) == Some(group) && used.name == template) {
            return;
        }
        for patch in class.patches {
            self.may_change_anything |= patch.external.is_some();
            for Definition { selector, json_patches } in patch.definitions {
                if selector.kind == TEMPLATE_KIND && group_of(&selector.api_version) == group.name() {
                    self.operations.extend(json_patches);
                }
            }
        }
    }

    pub(super) fn may_mend(&self, error: &Finding) -> bool {
        let mut elsewhere = MENDED_ELSEWHERE.iter().filter(|(rule, ..)| *rule == error.rule);
        self.may_change_anything
            || self.may_write(&error.path, "")
            || elsewhere.any(|(_, field, word)| self.may_write(&FieldPath::of(field), word))
            || (error.rule.level != Level::Fatal && self.may_write(&FieldPath::of("ignoreChecks"), error.rule.id))
    }

    /// Whether a patch at, above or below this path may have `word` in its value.
    fn may_write(&self, path: &FieldPath, word: &str) -> bool {
        let mut place = Vec::from(["", "spec", "template", "spec"].map(str::to_owned));
        place.extend(path.0.iter().map(|segment| match segment {
            Segment::Key(key) => key.replace('~', "~0").replace('/', "~1"),
            Segment::Index(index) => index.to_string(),
        }));
        self.operations.iter().any(|Operation { op, path, value }| {
            // Like appending, prepending changes none of the items that are there.
            let prepending = path.strip_suffix("/0").filter(|_| op == "add").map(|list| format!("{list}/-"));
            prepending.as_ref().unwrap_or(path).split('/').zip(&place).all(|(patched, found)| patched == found)
                && value.as_ref().is_none_or(|value| value.get().contains(word))
        })
    }
}
