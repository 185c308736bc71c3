//! What `check` finds in a node group, as links of its chain.

use std::rc::Rc;

use nodeadm_api::spec::Spec;
use nodeadm_api::stored::DEFAULT_PREFIX;
use nodeadm_api::views::{CONTROL_PLANE_GROUP, CORE_GROUP, Cluster, ControlPlane, INFRASTRUCTURE_GROUP};
use nodeadm_checks::{Finding, rules};
use nodeadm_manifests::evaluate::evaluate;
use nodeadm_manifests::flags::FactFlags;
use nodeadm_manifests::inventory::{Inventory, Object};
use nodeadm_manifests::node_group::NodeGroup;
use nodeadm_manifests::{input, live};
use nodeadm_node::references_of;

use super::{Link, Stage};

#[derive(Default)]
pub struct Findings {
    /// Each with the kind and name of the config or template that it was found in.
    found: Vec<(String, Finding)>,
    /// An object that the checks need, and that the user may not read.
    forbidden: Option<live::Error>,
}

impl Findings {
    /// Checks a config or template. A Machine's config repeats what its template has, and such a finding is kept once.
    pub fn add(&mut self, group: &NodeGroup, inventory: &Inventory) -> Result<(), live::Error> {
        let facts = FactFlags { secrets_manager_prefix: DEFAULT_PREFIX.to_owned(), ..Default::default() };
        let evaluation = match evaluate(group, inventory, &facts) {
            Err(error) if error.is_forbidden() => {
                self.forbidden.get_or_insert(error);
                let spec = evaluate(group, &Inventory::default(), &facts)?.spec;
                evaluate(group, &readable_objects(group, &spec, inventory), &facts)?
            }
            evaluation => evaluation?,
        };
        let object = format!("{} {}", group.source.kind(), group.source.name());
        let mut new = evaluation.findings;
        new.retain(|finding| self.found.iter().all(|(_, held)| held.problem != finding.problem));
        self.found.extend(new.into_iter().map(|finding| (object.clone(), finding)));
        Ok(())
    }

    pub fn has_errors(&self) -> bool {
        self.found.iter().any(|(_, finding)| finding.is_error())
    }

    /// An error is a broken link, and so is a setting of the infrastructure with which no node joins.
    pub fn links(&self) -> impl Iterator<Item = Link> {
        let found = self.found.iter().map(|(object, finding)| {
            let message = format!("{object}: {finding}");
            if rules::stops_joining(finding) && !finding.is_ignored {
                Link::broken(Stage::Instance, message, &finding.fix)
            } else if finding.is_error() {
                Link::broken(Stage::Config, message, &finding.fix)
            } else {
                Link::note(Stage::Config, message)
            }
        });
        found.chain(self.forbidden.iter().map(|error| Link::forbidden(Stage::Config, error)))
    }

    /// A message from a status, less the lines that repeat one of these findings.
    pub fn without_repeats(&self, message: &str) -> String {
        let is_new = |line: &&str| self.found.iter().all(|(_, finding)| !line.contains(&finding.problem));
        message.lines().filter(is_new).collect::<Vec<_>>().join("\n")
    }
}

/// Copies what the user may read of a group's objects. The checks take the rest as they take an object that is not in
/// the files.
fn readable_objects(group: &NodeGroup, spec: &Spec, inventory: &Inventory) -> Inventory {
    let get = |api_group: &str, kind: &str, name: &str| inventory.get(api_group, kind, name, &group.source).ok()?;
    let mut objects: Vec<Rc<Object>> =
        references_of(spec).iter().filter_map(|it| get("", it.kind.name(), &it.name)).collect();
    if let Some(owner) = group.owner.as_ref().map(|owner| owner.view()) {
        let cluster = get(CORE_GROUP, "Cluster", owner.cluster_name());
        let view: Cluster = cluster.as_ref().map(|cluster| cluster.view()).unwrap_or_default();
        let launcher = &owner.machine().infrastructure_ref;
        objects.extend(cluster);
        objects.extend(get(CONTROL_PLANE_GROUP, ControlPlane::KIND, view.managed_control_plane().unwrap_or_default()));
        objects.extend(get(INFRASTRUCTURE_GROUP, &launcher.kind, &launcher.name));
    }
    let files = objects.iter().map(|object| input::parse("<cluster>", object.document.value.to_string().as_bytes()));
    Inventory::new(files.collect(), &Default::default(), None)
}
