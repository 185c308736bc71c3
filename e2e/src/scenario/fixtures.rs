//! Creates and changes objects as a user, Cluster API's manager or CAPA would.

use nodeadm_api::{CONFIG_KIND, TEMPLATE_KIND, keys};
use nodeadm_node::encoding::to_base64;
use serde_json::{Value, json};

use super::Scenario;
use crate::api::{Id, merged, text};
use crate::aws::REGION;
use crate::server::kubeconfig;
use crate::site::INFRASTRUCTURE;

pub const CLUSTER: &str = "one";
pub const EKS_NAME: &str = "eks-one";
pub const ENDPOINT: &str = "https://ABC123.gr7.us-west-2.eks.amazonaws.com";
const VERSION: &str = "v1.34.0";

pub fn owner_reference(owner: &Value) -> Value {
    let metadata = &owner["metadata"];
    json!([{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"], "controller": true}])
}

impl Scenario<'_> {
    /// In the spelling of the site's Cluster API version.
    pub fn reference(&self, id: &Id) -> Value {
        match self.site.core_version {
            "v1beta1" => json!({"apiVersion": id.api_version, "kind": id.kind, "name": id.name}),
            _ => json!({"apiGroup": id.api_version.split('/').next(), "kind": id.kind, "name": id.name}),
        }
    }

    pub fn infrastructure(&self, kind: &str, name: &str) -> Id {
        Id::new(INFRASTRUCTURE, kind, &self.namespace, name)
    }

    /// A cluster that nodes can join, unless the patches say otherwise.
    pub fn add_cluster(&self, cluster_patch: &Value, control_plane_patch: &Value) {
        let control_plane = self.control_plane(CLUSTER);
        let spec = json!({"spec": {"region": REGION, "version": VERSION}});
        self.api.create(&merged(control_plane.with(merged(spec, &provisioned())), control_plane_patch));
        let status = match self.site.core_version {
            "v1beta1" => json!({"infrastructureReady": true, "controlPlaneReady": true}),
            _ => json!({"initialization": {"infrastructureProvisioned": true, "controlPlaneInitialized": true}}),
        };
        let cluster = self.cluster().with(json!({
            "spec": {
                "clusterNetwork": {"services": {"cidrBlocks": ["10.96.0.0/12"]}},
                "controlPlaneRef": self.reference(&control_plane),
            },
            "status": status,
        }));
        self.api.create(&merged(cluster, cluster_patch));
        self.put_kubeconfig(CLUSTER, 1, "token");
    }

    /// What CAPA does once EKS has made the cluster.
    pub fn provision(&self, cluster: &str, control_plane: &str) {
        self.put_kubeconfig(cluster, 1, "token");
        self.api.patch(&self.control_plane(control_plane), json!({"spec": provisioned()["spec"]}));
        let version = self.api.get(&self.control_plane(control_plane))["spec"]["version"].take();
        self.api.patch_status(
            &self.control_plane(control_plane),
            merged(provisioned()["status"].take(), &json!({"version": version})),
        );
    }

    /// Nothing listens on port 1.
    pub fn put_kubeconfig(&self, cluster: &str, port: u16, token: &str) {
        let name = format!("{cluster}-kubeconfig");
        self.put_secret(&name, "value", kubeconfig(port, &self.site.server.certificate, token));
        self.api.patch(&self.secret(&name), json!({"metadata": {"labels": {keys::CLUSTER_NAME: cluster}}}));
    }

    /// Creates the Secret if need be.
    pub fn put_secret(&self, name: &str, key: &str, value: impl AsRef<[u8]>) {
        let data = json!({"data": {key: to_base64(value.as_ref())}});
        if self.api.try_create(&self.secret(name).with(data.clone())).is_err() {
            self.api.patch(&self.secret(name), data);
        }
    }

    pub fn machine_spec(&self, bootstrap: &Id, infrastructure_kind: &str) -> Value {
        json!({
            "clusterName": CLUSTER,
            "version": VERSION,
            "bootstrap": {"configRef": self.reference(bootstrap)},
            "infrastructureRef": self.reference(&self.infrastructure(infrastructure_kind, &bootstrap.name)),
        })
    }

    /// A Machine of no MachineDeployment, and its config of the same name.
    pub fn add_machine(&self, name: &str, spec: Value) {
        self.adopt(&self.add_owner("Machine", name, "AWSMachine"), json!({"spec": spec})).unwrap();
    }

    /// A MachinePool, and its config of the same name.
    pub fn add_pool(&self, name: &str, infrastructure_kind: &str, spec: Value) {
        self.adopt(&self.add_owner("MachinePool", name, infrastructure_kind), json!({"spec": spec})).unwrap();
    }

    pub fn add_owner(&self, kind: &str, name: &str, infrastructure_kind: &str) -> Value {
        let machine = self.machine_spec(&self.config(name), infrastructure_kind);
        let spec =
            if kind == "Machine" { machine } else { json!({"clusterName": CLUSTER, "template": {"spec": machine}}) };
        self.api.create(&self.core(kind, name).with(json!({"spec": spec})))
    }

    /// Creates the config of the owner's name, with these fields as they are.
    pub fn adopt(&self, owner: &Value, fields: Value) -> Result<Value, crate::api::Failure> {
        let metadata = json!({"metadata": {
            "labels": {keys::CLUSTER_NAME: owner["spec"]["clusterName"]},
            "ownerReferences": owner_reference(owner),
        }});
        let mut config = merged(
            self.config(text(&owner["metadata"]["name"])).with(metadata),
            &json!({"metadata": fields.get("metadata").unwrap_or(&json!({}))}),
        );
        if let Some(spec) = fields.get("spec") {
            config["spec"] = spec.clone();
        }
        self.api.try_create(&config)
    }

    pub fn add_template(&self, name: &str, spec: Value) {
        self.api.create(&self.template(name).with(json!({"spec": {"template": {"spec": spec}}})));
    }

    pub fn edit_template(&self, name: &str, patch: Value) {
        self.api.patch(&self.template(name), json!({"spec": {"template": {"spec": patch}}}));
    }

    pub fn edit_config(&self, name: &str, patch: Value) {
        self.api.patch(&self.config(name), json!({"spec": patch}));
    }

    pub fn add_deployment(&self, name: &str, template: &str, replicas: u32) {
        let labels = json!({"group": name});
        self.api.create(&self.core("MachineDeployment", name).with(json!({"spec": {
            "clusterName": CLUSTER,
            "replicas": replicas,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": self.machine_spec(&self.template(template), "AWSMachineTemplate")},
        }})));
    }

    /// What Cluster API's manager does for each new replica: a Machine, and a copy of the template.
    pub fn clone_machine(&self, deployment: &str, name: &str) {
        let mut spec = self.api.get(&self.core("MachineDeployment", deployment))["spec"]["template"]["spec"].take();
        assert_eq!(spec["bootstrap"]["configRef"]["kind"], TEMPLATE_KIND);
        let template = text(&spec["bootstrap"]["configRef"]["name"]).to_owned();
        spec["bootstrap"]["configRef"]["kind"] = CONFIG_KIND.into();
        spec["bootstrap"]["configRef"]["name"] = name.into();
        let labels = json!({keys::DEPLOYMENT_NAME: deployment});
        let machine =
            self.api.create(&self.core("Machine", name).with(json!({"metadata": {"labels": labels}, "spec": spec})));
        let mut copy = self.api.get(&self.template(&template))["spec"]["template"].take();
        copy["metadata"] = json!({"labels": labels, "annotations": {keys::CLONED_FROM_NAME: template}});
        self.adopt(&machine, copy).unwrap();
    }

    /// What Cluster API's manager does once a config is ready: its owner, of the same name, takes the Secret's name.
    pub fn hand_over(&self, kind: &str, name: &str) {
        let machine = json!({"spec": {"bootstrap": {"dataSecretName": self.published(name)["metadata"]["name"]}}});
        let patch = if kind == "Machine" { machine } else { json!({"spec": {"template": machine}}) };
        self.api.patch(&self.core(kind, name), patch);
    }

    /// What CAPA reports once the instance exists.
    pub fn launch(&self, machine: &str) {
        self.api.patch(
            &self.core("Machine", machine),
            json!({"spec": {"providerID": "aws:///us-west-2a/i-0123456789abcdef0"}}),
        );
    }

    /// What Cluster API reports once the instance has a Node.
    pub fn join(&self, machine: &str) {
        self.api.patch_status(&self.core("Machine", machine), json!({"nodeRef": {"name": machine}}));
    }

    pub fn pause(&self, paused: bool) {
        self.api.patch(&self.cluster(), json!({"spec": {"paused": paused}}));
    }
}

fn provisioned() -> Value {
    json!({
        "spec": {"eksClusterName": EKS_NAME, "controlPlaneEndpoint": {"host": ENDPOINT, "port": 443}},
        "status": {"ready": true, "initialized": true, "externalManagedControlPlane": true},
    })
}
