//! Where the ClusterClasses that use a template may change it.

use nodeadm_api::views::{ObjectRef, group_of};
use nodeadm_api::{Group, TEMPLATE_KIND};
use serde::Deserialize;
use serde_json::Value;

use nodeadm_node::{FieldPath, Segment};

pub enum Patches {
    /// JSON pointers into the template.
    At(Vec<String>),
    /// A runtime extension may change anything.
    Unknown,
}

impl Default for Patches {
    fn default() -> Patches {
        Patches::At(Vec::new())
    }
}

impl Patches {
    /// `classes` are the specs of those in the template's namespace, in either version of Cluster API.
    pub fn of(classes: &[Value], group: Group, template: &str) -> Patches {
        let mut pointers = Vec::new();
        let using = classes.iter().filter(|class| uses(class, group, template));
        for patch in using.flat_map(|class| items(&class["patches"])) {
            if patch["external"].is_object() {
                return Patches::Unknown;
            }
            for definition in items(&patch["definitions"]).filter(|definition| selects(definition, group)) {
                pointers.extend(items(&definition["jsonPatches"]).filter_map(pointer));
            }
        }
        Patches::At(pointers)
    }

    /// Whether one is at, above or below this place.
    pub(super) fn may_change(&self, path: &FieldPath) -> bool {
        let Patches::At(pointers) = self else { return true };
        let mut place = Vec::from(["", "spec", "template", "spec"].map(str::to_owned));
        place.extend(path.0.iter().map(|segment| match segment {
            Segment::Key(key) => key.replace('~', "~0").replace('/', "~1"),
            Segment::Index(index) => index.to_string(),
        }));
        pointers.iter().any(|pointer| pointer.split('/').zip(&place).all(|(patched, found)| patched == found))
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn uses(class: &Value, group: Group, template: &str) -> bool {
    let workers = ["machineDeployments", "machinePools"].into_iter().flat_map(|kind| items(&class["workers"][kind]));
    workers
        .flat_map(|worker| [&worker["bootstrap"]["templateRef"], &worker["template"]["bootstrap"]["ref"]])
        .flat_map(ObjectRef::deserialize)
        .any(|reference| reference.nodeadm_group(TEMPLATE_KIND) == Some(group) && reference.name == template)
}

fn selects(definition: &Value, group: Group) -> bool {
    let selector = &definition["selector"];
    selector["kind"] == TEMPLATE_KIND && selector["apiVersion"].as_str().map(group_of) == Some(group.name())
}

fn pointer(operation: &Value) -> Option<String> {
    let path = operation["path"].as_str()?;
    // Like appending, prepending changes none of the items that are there.
    Some(match path.strip_suffix("/0") {
        Some(list) if operation["op"] == "add" => format!("{list}/-"),
        _ => path.to_owned(),
    })
}
