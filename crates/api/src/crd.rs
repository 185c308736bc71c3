//! Builds the CustomResourceDefinitions from the types.

use kube::core::schema::{OptionalEnum, StructuralSchemaRewriter};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use schemars::transform::{AddNullable, RecursiveTransform};
use serde_json::{Value, json};

use crate::spec::{Spec, TemplateSpec};
use crate::status::{ConfigStatus, TemplateStatus};
use crate::{CONFIG_KIND, Group, TEMPLATE_KIND, VERSION, keys};

pub const CONFIG_PLURAL: &str = "nodeadmconfigs";
pub const TEMPLATE_PLURAL: &str = "nodeadmconfigtemplates";

/// A spec field that only our schema has, which tells our CRD from CAPA's.
pub const TELLTALE_FIELD: &str = "secretsManager";

/// The CRDs of both kinds in one group.
pub fn definitions(group: Group) -> [Value; 2] {
    [config_definition(group), template_definition(group)]
}

/// The OpenAPI schema of a NodeadmConfig's spec.
pub fn spec_schema() -> Value {
    let mut schema = schema_of::<Spec>();
    allow_null_maps(&mut schema);
    // The API server evaluates rules on every write, so only what types cannot say goes here.
    schema["x-kubernetes-validations"] = json!([{
        "rule": "!has(self.preBootstrapCommands) || !has(self.preNodeadmCommands) || size(self.preBootstrapCommands) == 0 || size(self.preNodeadmCommands) == 0",
        "message": "preBootstrapCommands is the earlier name of preNodeadmCommands: give only one of them",
    }]);
    schema
}

/// The OpenAPI schema of a NodeadmConfigTemplate's spec.
pub fn template_spec_schema() -> Value {
    let mut schema = schema_of::<TemplateSpec>();
    schema["nullable"] = true.into();
    let template = &mut schema["properties"]["template"];
    // Cluster API cannot copy a template that is null, or whose metadata is. A default replaces a null.
    template["default"] = json!({});
    for map in ["labels", "annotations"] {
        allow_null_maps(&mut template["properties"]["metadata"]["properties"][map]);
    }
    template["properties"]["spec"] = spec_schema();
    schema
}

/// Server-side apply leaves null where it has removed a map's last key, and then validates the result. Lists are
/// replaced whole, so the maps in them never become null.
fn allow_null_maps(schema: &mut Value) {
    if schema["type"] != "object" {
        return;
    }
    schema["nullable"] = true.into();
    let fields = schema.get_mut("properties").and_then(Value::as_object_mut);
    fields.into_iter().flat_map(|fields| fields.values_mut()).for_each(allow_null_maps);
    schema.get_mut("additionalProperties").into_iter().for_each(allow_null_maps);
}

fn config_definition(group: Group) -> Value {
    definition(Definition {
        group,
        kind: CONFIG_KIND,
        plural: CONFIG_PLURAL,
        short_name: if group == Group::Own { "nac" } else { "nodeadmc" },
        description: "NodeadmConfig becomes the EC2 userdata of one Machine or MachinePool: an EKS node on Amazon Linux 2023.",
        spec: spec_schema(),
        status: schema_of::<ConfigStatus>(),
        columns: vec![
            column("Cluster", "string", r".metadata.labels.cluster\.x-k8s\.io/cluster-name", 0),
            column("Ready", "string", &condition("Ready", "status"), 0),
            column("Reason", "string", &condition("Ready", "reason"), 0),
            column("Up-to-date", "string", &condition("UpToDate", "status"), 0),
            column("Bytes", "integer", ".status.userdataBytes", 0),
            column("Can-join", "string", &condition("NodesCanJoin", "status"), 0),
            column("Joined", "string", &condition("Joined", "status"), 0),
            column("Mirrored", "string", &condition("Mirrored", "status"), 1),
            column("Paused", "string", &condition("Paused", "status"), 1),
            column("Secret", "string", ".status.dataSecretName", 1),
        ],
    })
}

fn template_definition(group: Group) -> Value {
    let mut status = schema_of::<TemplateStatus>();
    // kstatus, and so Flux, takes an object that has no status yet for healthy.
    status["default"] = json!({"observedGeneration": -1});
    definition(Definition {
        group,
        kind: TEMPLATE_KIND,
        plural: TEMPLATE_PLURAL,
        short_name: if group == Group::Own { "nact" } else { "nodeadmct" },
        description: "NodeadmConfigTemplate is copied into a NodeadmConfig for each new Machine of a MachineDeployment.",
        spec: template_spec_schema(),
        status,
        columns: vec![
            column("First group", "string", ".status.nodeGroups[0].name", 0),
            column("Valid", "boolean", ".status.nodeGroups[0].valid", 0),
            column("Out-of-date", "integer", ".status.nodeGroups[0].machinesOutOfDate", 0),
            column("Stuck", "integer", ".status.nodeGroups[0].machinesStuck", 0),
            column("Mirror", "string", ".status.nodeGroups[0].mirror.state", 0),
            column("Ready", "string", &condition("Ready", "status"), 0),
            column("Reason", "string", &condition("Ready", "reason"), 0),
            column("Can-join", "string", &condition("NodesCanJoin", "status"), 0),
            column("Joined", "string", &condition("Joined", "status"), 0),
        ],
    })
}

struct Definition {
    group: Group,
    kind: &'static str,
    plural: &'static str,
    short_name: &'static str,
    description: &'static str,
    spec: Value,
    status: Value,
    columns: Vec<Value>,
}

fn definition(mut parts: Definition) -> Value {
    parts.columns.push(column("Age", "date", ".metadata.creationTimestamp", 0));
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": format!("{}.{}", parts.plural, parts.group.name()),
            "labels": {
                "cluster.x-k8s.io/v1beta1": VERSION,
                "cluster.x-k8s.io/v1beta2": VERSION,
                keys::PROVIDER: keys::PROVIDER_NAME,
                keys::CLUSTERCTL: "",
            },
        },
        "spec": {
            "group": parts.group.name(),
            "scope": "Namespaced",
            "names": {
                "kind": parts.kind,
                "listKind": format!("{}List", parts.kind),
                "plural": parts.plural,
                "singular": parts.kind.to_lowercase(),
                "shortNames": [parts.short_name],
                "categories": ["cluster-api"],
            },
            "versions": [{
                "name": VERSION,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": parts.columns,
                "schema": {"openAPIV3Schema": {
                    "type": "object",
                    "description": parts.description,
                    "properties": {
                        "apiVersion": {"type": "string", "description": "The API group and version."},
                        "kind": {"type": "string", "description": "The kind of object."},
                        "metadata": {"type": "object"},
                        "spec": parts.spec,
                        "status": parts.status,
                    },
                }},
            }],
        },
    })
}

fn condition(kind: &str, field: &str) -> String {
    format!(".status.conditions[?(@.type==\"{kind}\")].{field}")
}

fn column(name: &str, kind: &str, path: &str, priority: u8) -> Value {
    json!({"name": name, "type": kind, "jsonPath": path, "priority": priority})
}

fn schema_of<T: JsonSchema>() -> Value {
    SchemaSettings::openapi3()
        .with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        })
        .with_transform(AddNullable::default())
        .with_transform(StructuralSchemaRewriter)
        .with_transform(OptionalEnum)
        .with_transform(RecursiveTransform(tidy))
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

/// Without `nullable` the API server drops a null, as it does for CAPA's schema.
fn tidy(schema: &mut schemars::Schema) {
    for key in ["nullable", "default", "title"] {
        schema.remove(key);
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}
