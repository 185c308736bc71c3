//! Walks from the cluster to the Node. It stops where a broken link leaves nothing further to look at.

use std::rc::Rc;

use nodeadm_api::TEMPLATE_KIND;
use nodeadm_api::conditions::{ConditionType, Reason};
use nodeadm_api::keys;
use nodeadm_api::spec::Spec;
use nodeadm_api::status::{ConfigStatus, MirrorState, NodeGroupStatus, TemplateStatus};
use nodeadm_api::stored::{VALUE, is_synced, payload_ledgers};
use nodeadm_api::views::{
    CONTROL_PLANE_GROUP, CORE_GROUP, Cluster, ControlPlane, INFRASTRUCTURE_GROUP, MachineSpec, Meta, NodeGroupKind,
    instance_id,
};
use nodeadm_lifecycle::console::{self as boot_log, Boot};
use nodeadm_manifests::inventory::{Inventory, Object};
use nodeadm_manifests::live;
use nodeadm_manifests::node_group::{NodeGroup, Owner};

use super::findings::Findings;
use super::instance::{self, Instance};
use super::target::Subject;
use super::workload::LazyWorkload;
use super::{Conclusion, DoctorError, Link, Stage, State, console, ec2, topology};

const CHECK_CONTROLLER: &str = "see that nodeadm-controller is running, and serves this namespace and API group";

pub fn walk(
    subject: &Subject,
    inventory: &Inventory,
    workload: &LazyWorkload,
    asks_aws: bool,
    boot: Option<&Boot>,
) -> Result<Vec<Link>, DoctorError> {
    let mut walk = Walk::new(subject, inventory, workload);
    (walk.runs_checks, walk.asks_aws, walk.wants_console) = (true, asks_aws, boot.is_none());
    if !topology::is_generated(&subject.object) {
        walk.all()?;
    }
    // Each finding goes before the first link of a later stage.
    for link in walk.findings.links() {
        let place = walk.links.iter().position(|held| held.stage > link.stage).unwrap_or(walk.links.len());
        walk.links.insert(place, link);
    }
    topology::explain(&subject.object, inventory, &mut walk.links);
    // The console goes before the Node, since it says why there is none.
    let place = walk.links.iter().position(|link| link.stage == Stage::Node).unwrap_or(walk.links.len());
    walk.links.splice(place..place, boot.or(walk.boot.as_ref()).into_iter().flat_map(console::explain));
    Ok(walk.links)
}

/// Whether the chain ends in a Node. This runs no checks, and does not ask AWS.
pub fn has_joined(subject: &Subject, inventory: &Inventory, workload: &LazyWorkload) -> bool {
    let mut walk = Walk::new(subject, inventory, workload);
    walk.all().is_ok() && matches!(Conclusion::of(&walk.links), Conclusion::Joined)
}

struct Walk<'a> {
    subject: &'a Subject,
    inventory: &'a Inventory,
    workload: &'a LazyWorkload,
    runs_checks: bool,
    asks_aws: bool,
    wants_console: bool,
    links: Vec<Link>,
    findings: Findings,
    /// What the console shows, if EC2 was asked for it.
    boot: Option<Boot>,
}

enum Lookup {
    Found(Rc<Object>),
    Missing,
    /// The chain has been given a link that says so.
    Forbidden,
}

impl Lookup {
    fn found(self) -> Option<Rc<Object>> {
        if let Lookup::Found(object) = self { Some(object) } else { None }
    }
}

impl<'a> Walk<'a> {
    fn new(subject: &'a Subject, inventory: &'a Inventory, workload: &'a LazyWorkload) -> Walk<'a> {
        let (links, findings) = Default::default();
        let (runs_checks, asks_aws, wants_console, boot) = Default::default();
        Walk { subject, inventory, workload, runs_checks, asks_aws, wants_console, links, findings, boot }
    }

    /// `None` if the user may not read it, which becomes a link of this stage.
    fn if_allowed<T>(&mut self, stage: Stage, read: Result<T, live::Error>) -> Result<Option<T>, DoctorError> {
        match read {
            Err(error) if error.is_forbidden() => {
                self.links.push(Link::forbidden(stage, &error));
                Ok(None)
            }
            read => Ok(Some(read?)),
        }
    }

    fn get(&mut self, stage: Stage, group: &str, kind: &str, name: &str) -> Result<Lookup, DoctorError> {
        let read = self.inventory.get(group, kind, name, &self.subject.object);
        Ok(self
            .if_allowed(stage, read)?
            .map_or(Lookup::Forbidden, |found| found.map_or(Lookup::Missing, Lookup::Found)))
    }

    fn all(&mut self) -> Result<(), DoctorError> {
        let owner = Owner::of(&self.subject.object).ok_or(DoctorError::NotNodeGroup)?;
        let machine = owner.view().machine().clone();
        let Some((cluster, region)) = self.cluster(owner.view().cluster_name())? else { return Ok(()) };
        let entry = match owner.view().node_group() {
            (NodeGroupKind::MachineDeployment, name) => self.template(name)?,
            _ => None,
        };
        let Some(group) = self.if_allowed(Stage::Config, owner.into_node_group(self.inventory))? else {
            return self.instance(&machine, &cluster, &region, None, None);
        };
        let Some(group) = group else {
            let reference = &machine.bootstrap.config_ref;
            let message = if reference.name.is_empty() {
                "it refers to no config, and belongs to no MachinePool that exists".to_owned()
            } else {
                format!("{} {} does not exist, or is not this provider's", reference.kind, reference.name)
            };
            self.links.push(Link::broken(Stage::Config, message, "correct bootstrap.configRef"));
            return Ok(());
        };
        if group.is_template() {
            self.no_machine(&group.source, entry.as_ref());
            return Ok(());
        }
        self.check(&group)?;
        let status: ConfigStatus = group.source.status();
        if !self.config(&group.source, &status) {
            return Ok(());
        }
        let (name, mut userdata) = (&status.data_secret_name, None);
        match self.get(Stage::Secret, "", "Secret", name)? {
            Lookup::Forbidden => {}
            lookup => {
                let secret = lookup.found().and_then(|secret| Some((secret.metadata(), secret.data(VALUE)??)));
                let Some((secret, bytes)) = secret else {
                    let fix = format!("delete it if it is there, and {CHECK_CONTROLLER}");
                    self.links.push(Link::broken(Stage::Secret, format!("Secret {name} is missing or empty"), fix));
                    return Ok(());
                };
                self.links.push(secret_link(name, bytes.len(), &machine.bootstrap.data_secret_name));
                match secret.annotations.get(keys::PAYLOAD_NAME) {
                    Some(aws_name) => self.payload(&secret, aws_name)?,
                    None => self.links.extend(mirror_link(&status, entry.as_ref())),
                }
                userdata = Some(bytes);
            }
        }
        let spec = self.launched_spec(&group.source, &status);
        self.instance(&machine, &cluster, &region, userdata.as_deref(), spec.as_ref())?;
        self.links.extend(joining_link(&status, &self.links, self.subject.is_pool()));
        Ok(())
    }

    /// The config's spec, unless the instance may have launched with another.
    fn launched_spec(&self, config: &Object, status: &ConfigStatus) -> Option<Spec> {
        let up_to_date = status.condition(ConditionType::UpToDate).filter(|_| self.runs_checks)?;
        let is_edited = status.changed_inputs.iter().any(|name| name.starts_with("spec."));
        let is_launched = up_to_date.is_true()
            || up_to_date.has_reason(Reason::TemplateChanged)
            || !(is_edited || self.subject.is_pool());
        is_launched.then(|| serde_json::from_value(config.document.value["spec"].clone()).ok()).flatten()
    }

    fn check(&mut self, group: &NodeGroup) -> Result<(), DoctorError> {
        if self.runs_checks {
            self.findings.add(group, self.inventory)?;
        }
        Ok(())
    }

    /// Returns the Cluster and its region. `None` if there is no such Cluster, or the user may not read it.
    fn cluster(&mut self, name: &str) -> Result<Option<(Cluster, String)>, DoctorError> {
        let cluster: Cluster = match self.get(Stage::Cluster, CORE_GROUP, "Cluster", name)? {
            Lookup::Found(cluster) => cluster.view(),
            Lookup::Forbidden => return Ok(None),
            Lookup::Missing => {
                let fix = "create it, or correct spec.clusterName";
                self.links.push(Link::broken(Stage::Cluster, format!("Cluster {name} does not exist"), fix));
                return Ok(None);
            }
        };
        let managed = cluster.managed_control_plane();
        let lookup = self.get(Stage::Cluster, CONTROL_PLANE_GROUP, ControlPlane::KIND, managed.unwrap_or_default())?;
        let is_readable = !matches!(lookup, Lookup::Forbidden);
        let control_plane = lookup.found();
        let view: Option<ControlPlane> = control_plane.as_ref().map(|object| object.view());
        self.links.push(if cluster.is_paused() {
            let fix = "set its spec.paused to false, and remove any paused annotation";
            Link::broken(Stage::Cluster, format!("Cluster {name} is paused"), fix)
        } else if managed.is_some() && is_readable && !view.as_ref().is_some_and(ControlPlane::is_initialized) {
            let why = control_plane.map(|object| failed_conditions(&object)).unwrap_or_default();
            let message = format!("the control plane of Cluster {name} is not up{why}");
            Link::broken(Stage::Cluster, message, "wait for it, or read the AWSManagedControlPlane's conditions")
        } else {
            Link::ok(Stage::Cluster, format!("Cluster {name}"))
        });
        Ok(Some((cluster, view.map(|view| view.spec.region).unwrap_or_default())))
    }

    /// Checks what the MachineDeployment's next Machine would get, and returns its entry in the template's status.
    fn template(&mut self, deployment: &str) -> Result<Option<NodeGroupStatus>, DoctorError> {
        let object = if self.subject.is_empty_deployment() {
            Some(self.subject.object.clone())
        } else {
            self.get(Stage::Config, CORE_GROUP, NodeGroupKind::MachineDeployment.name(), deployment)?.found()
        };
        let Some(owner) = object.as_ref().and_then(Owner::of) else { return Ok(None) };
        let Some(Some(group)) = self.if_allowed(Stage::Config, owner.into_node_group(self.inventory))? else {
            return Ok(None);
        };
        self.check(&group)?;
        let entries = group.source.status::<TemplateStatus>().node_groups;
        let entry = entries.into_iter().find(|entry| entry.name == deployment);
        if let Some(entry) = entry.as_ref().filter(|entry| !entry.valid) {
            self.refusal(&group.source, entry.reason, &entry.message);
        }
        Ok(entry)
    }

    fn no_machine(&mut self, template: &Object, entry: Option<&NodeGroupStatus>) {
        if entry.is_none() {
            let message = "the template has no status for this MachineDeployment";
            self.links.push(Link::broken(Stage::Config, message, CHECK_CONTROLLER));
        } else if entry.is_some_and(|entry| entry.valid) {
            self.links.push(Link::ok(Stage::Config, format!("{TEMPLATE_KIND} {}", template.name())));
        }
        let fix = "scale it up, or read its conditions if it should have a Machine";
        self.links.push(Link::unknown(Stage::Instance, "the MachineDeployment has no Machine", fix));
    }

    /// Adds the controller's reason for refusing a config or template, unless the findings say it all.
    fn refusal(&mut self, object: &Object, reason: Option<Reason>, message: &str) {
        let (reason, rest) = (reason.unwrap_or(Reason::Other), self.findings.without_repeats(message));
        if !rest.is_empty() || !self.findings.has_errors() {
            let (stage, fix) = advice_for(reason);
            let said = if rest.is_empty() { message } else { &rest };
            self.links.push(Link::broken(stage, format!("{} {}: {reason}: {said}", object.kind(), object.name()), fix));
        }
    }

    /// Returns whether the config is ready.
    fn config(&mut self, config: &Object, status: &ConfigStatus) -> bool {
        let title = format!("NodeadmConfig {}", config.name());
        match status.condition(ConditionType::Ready) {
            None if config.metadata().is_paused() => {
                self.links.push(Link::broken(Stage::Config, "it is paused", "remove its paused annotation"));
            }
            None => self.links.push(Link::broken(Stage::Config, format!("{title} has no status"), CHECK_CONTROLLER)),
            // What it says of joining comes at the chain's end.
            Some(ready)
                if !ready.is_true()
                    && status.condition(ConditionType::Joined).is_none_or(|it| it.reason != ready.reason) =>
            {
                self.refusal(config, ready.reason, &ready.message)
            }
            Some(_) => {
                self.links.push(Link::ok(Stage::Config, title));
                // The controller may see more than this user does, so its own warnings are shown too.
                let behind = status.condition(ConditionType::UpToDate).filter(|condition| !condition.is_true());
                let notes = behind.map(|condition| &condition.message).into_iter().chain(&status.warnings);
                let notes = notes.map(|note| self.findings.without_repeats(note)).filter(|note| !note.is_empty());
                self.links.extend(notes.map(|note| Link::note(Stage::Config, note)));
                return true;
            }
        }
        false
    }

    fn payload(&mut self, secret: &Meta, aws_name: &str) -> Result<(), DoctorError> {
        let ledger = match self.get(Stage::Payload, "", "Secret", payload_ledgers(secret).next().unwrap_or_default())? {
            Lookup::Forbidden => return Ok(()),
            lookup => lookup.found().map(|ledger| ledger.metadata()),
        };
        self.links.push(if ledger.as_ref().is_some_and(is_synced) {
            Link::ok(Stage::Payload, aws_name)
        } else {
            let error = ledger.as_ref().map_or("its ledger is gone", |ledger| ledger.annotations.text(keys::AWS_ERROR));
            let fix = "give the controller the policy from `kubectl nodeadm iam-policy controller`";
            Link::broken(Stage::Payload, format!("{aws_name} may not be in AWS: {error}"), fix)
        });
        Ok(())
    }

    /// Follows the instance to its Node. `userdata` is what is published, if that could be read.
    fn instance(
        &mut self,
        machine: &MachineSpec,
        cluster: &Cluster,
        region: &str,
        userdata: Option<&[u8]>,
        spec: Option<&Spec>,
    ) -> Result<(), DoctorError> {
        let (subject, launcher) = (self.subject, &machine.infrastructure_ref);
        // An instance of a pool may have an AWSMachine of its own, which says more than the pool does.
        let own = subject
            .machine
            .as_ref()
            .filter(|_| subject.is_pool())
            .map(|machine| ["kind", "name"].map(|key| machine.text(&format!("/spec/infrastructureRef/{key}"))));
        let (mut infrastructure, mut is_readable) = (None, true);
        for [kind, name] in own.into_iter().chain([[launcher.kind.as_str(), &launcher.name]]) {
            match self.get(Stage::Instance, INFRASTRUCTURE_GROUP, kind, name)? {
                Lookup::Forbidden => is_readable = false,
                lookup => infrastructure = infrastructure.or(lookup.found()),
            }
        }
        // The Machine learns of its instance only once that is running.
        let pending = infrastructure.as_ref().and_then(|object| instance_id(object.text("/spec/instanceID")));
        let Some(id) = subject.instance_id.as_deref().or(pending) else {
            let why = infrastructure.map(|object| failed_conditions(&object)).unwrap_or_default();
            let fix = format!("read the conditions and events of {} {}, and CAPA's log", launcher.kind, launcher.name);
            self.links.extend(
                is_readable.then(|| Link::broken(Stage::Instance, format!("none has been launched{why}"), fix)),
            );
            return Ok(());
        };
        let mut instance = Instance::from_capa(id, infrastructure.as_deref());
        if self.asks_aws {
            let ec2 = ec2::Ec2 { region, instance_id: id };
            let Some(described) = ec2.describe()? else {
                let fix = "delete the Machine, or check which account your AWS CLI uses";
                self.links.push(Link::broken(Stage::Instance, format!("EC2 has no {id} in {region}"), fix));
                return Ok(());
            };
            instance = Instance::from_ec2(id, &described);
            if let Some(published) = userdata {
                self.links.push(instance::compare_userdata(ec2.userdata()?.as_deref(), published));
            }
            if self.wants_console {
                self.boot = ec2.console_log().map(|log| boot_log::read(&log));
            }
        }
        self.links.push(instance.link());
        let kubeconfig = match self.inventory.get("", "Secret", &cluster.kubeconfig_secret(), &subject.object) {
            Err(error) if !error.is_forbidden() => return Err(error.into()),
            read => read.map(|secret| secret?.data(VALUE)?),
        };
        self.links.extend(instance.node_links(self.workload.get(kubeconfig), subject.node_ref(), spec));
        Ok(())
    }
}

/// What the controller knows of joining, where the chain so far would give an all-clear.
fn joining_link(status: &ConfigStatus, links: &[Link], is_pool: bool) -> Option<Link> {
    let joined = status.condition(ConditionType::Joined)?;
    let message = format!("the controller says: {}", joined.message);
    match joined.reason? {
        // That may be of another instance.
        _ if is_pool => joined.is_false().then(|| Link::note(Stage::Node, message)),
        Reason::WaitingForPostCommands if links.iter().all(|link| link.state != State::Broken) => {
            Some(Link::unknown(Stage::Node, message, "wait, or read the console log with --aws"))
        }
        Reason::JoinTimeout => None,
        _ => joined.is_false().then(|| Link::broken(Stage::Node, message, "do as that message says")),
    }
}

/// `requested` is the name that Cluster API has handed to CAPA.
fn secret_link(name: &str, bytes: usize, requested: &str) -> Link {
    if requested == name {
        return Link::ok(Stage::Secret, format!("Secret {name}, {bytes} bytes"));
    }
    let fix = "see that Cluster API's manager is running and may read this API group, and that \
               bootstrap.dataSecretName is not set by hand";
    Link::broken(Stage::Secret, format!("Secret {name} is ready, but bootstrap.dataSecretName is {requested:?}"), fix)
}

/// No node reads a mirror, so a failing one is only a note.
fn mirror_link(status: &ConfigStatus, entry: Option<&NodeGroupStatus>) -> Option<Link> {
    let (is_synced, name, message) = match status.condition(ConditionType::Mirrored) {
        Some(mirrored) => (mirrored.is_true(), &status.secrets_manager_name, &mirrored.message),
        None => entry?.mirror.as_ref().map(|it| (it.state == MirrorState::Synced, &it.name, &it.message))?,
    };
    Some(if is_synced {
        Link::ok(Stage::Mirror, name)
    } else {
        Link::note(Stage::Mirror, format!("{name}: {message}"))
    })
}

/// The link that a reason of the `Ready` condition breaks, and the way out.
fn advice_for(reason: Reason) -> (Stage, &'static str) {
    match reason {
        Reason::WaitingForRestore => (
            Stage::Secret,
            "let the restore bring the Secret; if it is not in the backup, wait out the controller's --restore-timeout",
        ),
        Reason::SecretModified => (
            Stage::Secret,
            "undo the edit, since a new node would boot with it; deleting the Secret also mends it, but can replace a \
             managed node group's nodes",
        ),
        Reason::PayloadLost => (
            Stage::Payload,
            "restore the payload's Secret or the inputs that it was made from, or mend the error from AWS; until then a \
             new node may wait at step fetch",
        ),
        Reason::PayloadNotStored => {
            (Stage::Payload, "mend what AWS objects to: the controller's IAM policy, or secretsManager.kmsKeyID")
        }
        _ => (Stage::Config, "do as that message says"),
    }
}

/// The messages of an object's false conditions, each on a line.
fn failed_conditions(object: &Object) -> String {
    let conditions = object.document.value["status"]["conditions"].as_array().into_iter().flatten();
    conditions
        .filter(|condition| condition["status"] == "False")
        .filter_map(|condition| condition["message"].as_str())
        .map(|message| format!("\n{message}"))
        .collect()
}
