//! What makes nodes from a config: a MachineDeployment, a MachinePool or a Machine.

use std::rc::Rc;

use nodeadm_api::owner;
use nodeadm_api::views::{CORE_GROUP, Machine, MachineGroup, NodeGroupKind};

use crate::object::Object;

pub struct Owner {
    pub object: Rc<Object>,
    view: View,
}

enum View {
    Machine(Machine),
    Pool(MachineGroup),
    Deployment(MachineGroup),
}

impl Owner {
    pub fn of(object: &Rc<Object>) -> Option<Owner> {
        let kind =
            NodeGroupKind::ALL.into_iter().find(|kind| kind.name() == object.kind() && object.group() == CORE_GROUP)?;
        let view = match kind {
            NodeGroupKind::Machine => View::Machine(object.view()),
            NodeGroupKind::MachinePool => View::Pool(object.view()),
            NodeGroupKind::MachineDeployment => View::Deployment(object.view()),
        };
        Some(Owner { object: object.clone(), view })
    }

    /// The view of it that the checks take.
    pub fn view(&self) -> owner::Owner<'_> {
        match &self.view {
            View::Machine(machine) => owner::Owner::Machine(machine),
            View::Pool(pool) => owner::Owner::Pool(pool),
            View::Deployment(deployment) => owner::Owner::Deployment(deployment),
        }
    }
}
