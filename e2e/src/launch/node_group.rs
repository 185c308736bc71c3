//! A node group's objects, and what AWS was asked to do for it.

use nodeadm_api::{CONFIG_KIND, TEMPLATE_KIND};
use nodeadm_node::encoding::from_base64;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api::{Id, items, merged, text};
use crate::scenario::Scenario;
use crate::wait;

/// One minor version behind the control plane.
const FIRST_VERSION: &str = "v1.33.0";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// A Machine of no MachineDeployment.
    Machine,
    Deployment,
    /// An Auto Scaling group.
    Pool,
    /// An EKS managed node group.
    Managed,
}

impl Kind {
    pub fn owner(self) -> &'static str {
        match self {
            Kind::Machine => "Machine",
            Kind::Deployment => "MachineDeployment",
            Kind::Pool | Kind::Managed => "MachinePool",
        }
    }

    pub fn infrastructure(self) -> &'static str {
        match self {
            Kind::Machine => "AWSMachine",
            Kind::Deployment => "AWSMachineTemplate",
            Kind::Pool => "AWSMachinePool",
            Kind::Managed => "AWSManagedMachinePool",
        }
    }
}

/// Totals since the group was made, so a new group has one MachineSet or one launch template version.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Counts {
    pub machine_sets: usize,
    pub launch_template_versions: usize,
    pub instance_refreshes: usize,
    pub node_group_updates: usize,
}

impl Counts {
    pub const NONE: Counts =
        Counts { machine_sets: 0, launch_template_versions: 0, instance_refreshes: 0, node_group_updates: 0 };

    /// How often the group's nodes were replaced, whatever its kind.
    pub fn replacements(self) -> usize {
        self.machine_sets.saturating_sub(1) + self.instance_refreshes + self.node_group_updates
    }
}

pub struct NodeGroup<'a> {
    s: &'a Scenario<'a>,
    pub kind: Kind,
    pub name: String,
}

impl<'a> NodeGroup<'a> {
    /// The group belongs to the Cluster that is named after the scenario's namespace.
    pub fn new(s: &'a Scenario<'a>, kind: Kind, name: &str) -> NodeGroup<'a> {
        NodeGroup { s, kind, name: name.to_owned() }
    }

    /// Its config or template with this spec, its infrastructure, and its owner with one replica, ready to apply.
    pub fn manifest(&self, spec: &Value) -> [Value; 3] {
        [self.bootstrap_manifest(spec), self.infrastructure_manifest(), self.owner_manifest(FIRST_VERSION)]
    }

    pub fn bootstrap_manifest(&self, spec: &Value) -> Value {
        let kind = if self.kind == Kind::Deployment { TEMPLATE_KIND } else { CONFIG_KIND };
        let id = Id::new(&self.s.group.api_version(), kind, &self.s.namespace, &self.name);
        let body = json!({"spec": spec});
        id.with(if self.kind == Kind::Deployment { json!({"spec": {"template": body}}) } else { body })
    }

    pub fn infrastructure_manifest(&self) -> Value {
        let image = json!({"ami": {"eksLookupType": "AmazonLinux2023"}, "instanceType": "m7i.large"});
        let instance =
            merged(image.clone(), &json!({"iamInstanceProfile": "nodes.cluster-api-provider-aws.sigs.k8s.io"}));
        let machine = merged(instance.clone(), &json!({"cloudInit": {"insecureSkipSecretsManager": true}}));
        let spec = match self.kind {
            Kind::Machine => machine,
            Kind::Deployment => json!({"template": {"spec": machine}}),
            Kind::Pool => json!({"minSize": 1, "maxSize": 10, "awsLaunchTemplate": instance}),
            Kind::Managed => json!({"amiType": "CUSTOM", "awsLaunchTemplate": image}),
        };
        self.s.infrastructure(self.kind.infrastructure(), &self.name).with(json!({"spec": spec}))
    }

    pub fn owner_manifest(&self, version: &str) -> Value {
        let (s, cluster) = (self.s, &self.s.namespace);
        let machine = json!({
            "clusterName": cluster,
            "version": version,
            "bootstrap": {"configRef": s.reference(&Id::of(&self.bootstrap_manifest(&json!({}))))},
            "infrastructureRef": s.reference(&s.infrastructure(self.kind.infrastructure(), &self.name)),
        });
        let spec = match self.kind {
            Kind::Machine => machine,
            _ => json!({"clusterName": cluster, "replicas": 1, "template": {"spec": machine}}),
        };
        self.owner().with(json!({"spec": spec}))
    }

    pub fn owner(&self) -> Id {
        self.s.core(self.kind.owner(), &self.name)
    }

    /// The object that its owner now refers to.
    pub fn infrastructure(&self) -> Value {
        let name = self.machine_spec()["infrastructureRef"]["name"].take();
        self.s.api.get(&self.s.infrastructure(self.kind.infrastructure(), text(&name)))
    }

    /// The name of the config or template that its owner now refers to.
    pub fn bootstrap_name(&self) -> String {
        text(&self.machine_spec()["bootstrap"]["configRef"]["name"]).to_owned()
    }

    /// The group's Machines, oldest first. A pool has none.
    pub fn machines(&self) -> Vec<Value> {
        if self.kind == Kind::Machine {
            return vec![self.s.api.get(&self.owner())];
        }
        let mut machines = self.of_deployment("Machine");
        machines.sort_by_key(|machine| text(&machine["metadata"]["creationTimestamp"]).to_owned());
        machines
    }

    pub fn counts(&self) -> Counts {
        let infrastructure = self.infrastructure();
        Counts {
            machine_sets: self.of_deployment("MachineSet").len(),
            launch_template_versions: self.template_versions(&infrastructure).len(),
            instance_refreshes: self.refreshes(&infrastructure).len(),
            node_group_updates: self.updates(&infrastructure).len(),
        }
    }

    /// What EC2 got for each of its Machines that has an instance, oldest first.
    pub fn instance_userdata(&self) -> Vec<String> {
        let instance = |machine: &Value| {
            let id = text(&machine["spec"]["providerID"]).rsplit('/').next()?;
            self.recorded("instances", &id.into()).as_str().map(decode)
        };
        self.machines().iter().filter_map(instance).collect()
    }

    /// What each instance refresh or node group update rolled out, in order.
    pub fn rolled_out_userdata(&self) -> Vec<String> {
        let infrastructure = self.infrastructure();
        [self.refreshes(&infrastructure), self.updates(&infrastructure)].concat()
    }

    /// What AWS has for its newest instance, or for a pool's next. Empty for a node group with no launch template.
    pub fn userdata(&self) -> Option<String> {
        match self.kind {
            Kind::Machine | Kind::Deployment => self.instance_userdata().pop(),
            Kind::Pool => self.template_versions(&self.infrastructure()).pop(),
            Kind::Managed => {
                self.recorded("nodeGroups", &self.infrastructure()["spec"]["eksNodegroupName"]).as_str().map(decode)
            }
        }
    }

    /// Waits until CAPA has launched it. Returns [`Self::userdata`].
    #[track_caller]
    pub fn await_launch(&self) -> String {
        wait::until_ok(&format!("{} to launch", self.name), || {
            let status = self.infrastructure()["status"].take();
            let is_ready = matches!(self.kind, Kind::Machine | Kind::Deployment) || status["ready"] == true;
            let launched = if is_ready { self.userdata() } else { None };
            launched.ok_or_else(|| {
                std::thread::sleep(std::time::Duration::from_millis(400));
                format!("{status} {}", self.s.api.get(&self.owner())["status"])
            })
        })
    }

    fn machine_spec(&self) -> Value {
        let mut spec = self.s.api.get(&self.owner())["spec"].take();
        if self.kind == Kind::Machine { spec } else { spec["template"]["spec"].take() }
    }

    /// A MachineDeployment's MachineSets or Machines.
    pub fn of_deployment(&self, kind: &str) -> Vec<Value> {
        self.s.api.list(&self.s.core(kind, ""), &format!("{}={}", nodeadm_api::keys::DEPLOYMENT_NAME, self.name))
    }

    fn template_versions(&self, infrastructure: &Value) -> Vec<String> {
        decode_each(&self.recorded("templateVersions", &infrastructure["status"]["launchTemplateID"]))
    }

    fn refreshes(&self, infrastructure: &Value) -> Vec<String> {
        decode_each(&self.recorded("refreshes", &infrastructure["metadata"]["name"]))
    }

    fn updates(&self, infrastructure: &Value) -> Vec<String> {
        decode_each(&self.recorded("updates", &infrastructure["spec"]["eksNodegroupName"]))
    }

    /// An entry from one of the tables of `python/capa.py`. Null if there is no such entry.
    fn recorded(&self, table: &str, key: &Value) -> Value {
        self.s.site.aws.steer("POST /_record", json!({"table": table, "key": key}))
    }
}

fn decode(userdata: &str) -> String {
    String::from_utf8(from_base64(userdata.as_bytes()).unwrap()).unwrap()
}

fn decode_each(list: &Value) -> Vec<String> {
    items(list).iter().map(text).map(decode).collect()
}
