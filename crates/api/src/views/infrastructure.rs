use std::collections::BTreeSet;

use serde::Deserialize;

use super::Meta;

/// CAPA's AWSMachine, AWSMachineTemplate, AWSMachinePool or AWSManagedMachinePool.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Infrastructure {
    pub metadata: Meta,
    spec: InfrastructureSpec,
    status: InfrastructureStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct InfrastructureStatus {
    launch_template_version: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct InfrastructureSpec {
    #[serde(flatten)]
    own: InstanceSpec,
    template: InstanceTemplate,
    aws_launch_template: Option<InstanceSpec>,
    ami_type: String,
    refresh_preferences: RefreshPreferences,
    mixed_instances_policy: Option<MixedInstancesPolicy>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct MixedInstancesPolicy {
    overrides: Option<Box<[Override]>>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Override {
    instance_type: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct RefreshPreferences {
    disable: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct InstanceTemplate {
    spec: InstanceSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct InstanceSpec {
    pub ami: Ami,
    pub image_lookup_format: String,
    pub image_lookup_org: String,
    #[serde(rename = "imageLookupBaseOS")]
    pub image_lookup_base_os: String,
    pub cloud_init: CloudInit,
    pub ignition: Option<Ignition>,
    pub instance_type: String,
    pub iam_instance_profile: Option<String>,
    pub instance_metadata_options: Option<MetadataOptions>,
    pub root_volume: Option<Volume>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ignition {
    pub storage_type: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Volume {
    /// In GiB.
    pub size: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MetadataOptions {
    pub http_endpoint: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ami {
    /// CAPA looks no image up once this is given, even if it is empty.
    pub id: Option<String>,
    pub eks_lookup_type: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CloudInit {
    pub insecure_skip_secrets_manager: bool,
}

impl Infrastructure {
    /// The latest version that CAPA has made of a pool's launch template.
    pub fn launch_template_version(&self) -> Option<&str> {
        self.status.launch_template_version.as_deref()
    }

    /// An AWSManagedMachinePool's `amiType`, with the default that its CRD gives.
    pub fn ami_type(&self) -> &str {
        if self.spec.ami_type.is_empty() { "AL2_x86_64" } else { &self.spec.ami_type }
    }

    /// Whether an AWSManagedMachinePool says its `amiType`, as every one that the API server holds does.
    pub fn has_ami_type(&self) -> bool {
        !self.spec.ami_type.is_empty()
    }

    /// The types that an object of this kind launches, in its own order and each once.
    pub fn instance_types(&self, kind: &str) -> Vec<&str> {
        let overrides = self.spec.mixed_instances_policy.iter().flat_map(|policy| policy.overrides.iter().flatten());
        let mut types: Vec<&str> = overrides.map(|item| item.instance_type.as_str()).collect();
        if types.is_empty() {
            types.extend(self.instance(kind).map(|instance| instance.instance_type.as_str()));
            // A managed node group may give its type outside the launch template.
            types.push(&self.spec.own.instance_type);
        }
        let mut seen = BTreeSet::new();
        types.retain(|name| !name.is_empty() && seen.insert(*name));
        types
    }

    /// Only an AWSMachinePool has this setting.
    pub fn is_refresh_disabled(&self) -> bool {
        self.spec.refresh_preferences.disable
    }

    /// How an object of this kind launches its instances.
    pub fn instance(&self, kind: &str) -> Option<&InstanceSpec> {
        match kind {
            "AWSMachine" => Some(&self.spec.own),
            "AWSMachineTemplate" => Some(&self.spec.template.spec),
            _ => self.spec.aws_launch_template.as_ref(),
        }
    }
}
