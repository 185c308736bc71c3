//! Gathers a node group's inputs as the controller would, with placeholders for what is not at hand.

use std::rc::Rc;

use nodeadm_api::VERSION;
use nodeadm_api::spec::{ClusterOverrides, Encoding, Spec};
use nodeadm_api::views::{CONTROL_PLANE_GROUP, CORE_GROUP, Cluster, ControlPlane, INFRASTRUCTURE_GROUP, NodeGroupKind};
use nodeadm_userdata::encoding::{gzip, to_base64};
use nodeadm_userdata::facts::{self, ClusterFacts, NodeGroupFacts, PLACEHOLDER_CERTIFICATE, Sources, kubeconfig};
use nodeadm_userdata::stored::{SALT, SERVICE_RANGE, VALUE, cluster_secret_name};
use nodeadm_userdata::{
    Enforcement, FieldPath, Finding, Findings, Inputs, PayloadStore, Reference, References, Rendered, Segment,
    Severity, Unresolved, checks, references_of, rules,
};
use serde_json::Value;

use crate::arguments::Facts;
use crate::input::has_variable;
use crate::inventory::{Inventory, Object};
use crate::node_group::NodeGroup;
use crate::schema;

pub struct Evaluation {
    pub spec: Spec,
    cluster: ClusterFacts,
    node_group: NodeGroupFacts,
    references: References,
    payload_store: PayloadStore,
    /// `None` if it is refused.
    pub rendered: Option<Rendered>,
    /// Paths start at the object's own `spec`, so a template's go through `template.spec`.
    pub findings: Vec<Finding>,
    /// What had to be made up.
    pub placeholders: Vec<String>,
}

impl Evaluation {
    pub fn inputs(&self) -> Inputs<'_> {
        let Evaluation { spec, cluster, node_group, references, payload_store, .. } = self;
        Inputs { spec, cluster, node_group, references, payload_store, enforcement: Enforcement::AllRules }
    }
}

pub fn evaluate(group: &NodeGroup, inventory: &Inventory, flags: &Facts) -> Result<Evaluation, String> {
    let (spec, written, mut findings) = read_spec(group);
    let surroundings = Surroundings::find(group, inventory)?;
    let mut placeholders = Vec::new();
    let mut cluster = surroundings.facts(&spec, flags)?;
    let uses_region = spec.is_fetched()
        || spec
            .files
            .iter()
            .any(|file| file.template || file.content_from.as_ref().is_some_and(|from| from.s3.is_some()));
    let filled = cluster.fill_placeholders().into_iter().filter(|fact| uses_region || *fact != "region");
    placeholders.extend(filled.map(|fact| format!("the cluster's {fact}")));
    let mut evaluation = Evaluation {
        node_group: surroundings.node_group(&spec, flags, &mut placeholders),
        references: references(&spec, group, inventory, &mut placeholders)?,
        payload_store: surroundings.payload_store(&spec, flags, &mut placeholders)?,
        spec,
        cluster,
        rendered: None,
        findings: Vec::new(),
        placeholders,
    };
    // What the schema refused is missing from the spec, and would mislead every other rule.
    if !findings.iter().any(Finding::is_error) {
        let mut found = checks::pruned_by_capa(group.api_group, &evaluation.spec);
        found.extend(
            surroundings
                .infrastructure
                .iter()
                .flat_map(|object| checks::infrastructure(object.kind(), &object.view(), &evaluation.spec)),
        );
        match nodeadm_userdata::render(evaluation.inputs()) {
            Ok(rendered) => found.extend(evaluation.rendered.insert(rendered).warnings.iter().cloned()),
            Err(refusal) => found.extend(refusal.findings),
        }
        let prefix = if group.is_template() { FieldPath::of("template.spec") } else { FieldPath::default() };
        findings.extend(
            found
                .into_iter()
                .map(|finding| softened(finding, &written))
                .map(|finding| Finding { path: FieldPath([&prefix.0[..], &finding.path.0].concat()), ..finding }),
        );
    }
    Ok(Evaluation { findings, ..evaluation })
}

/// The spec, the same as it was written, and what the API server would refuse.
fn read_spec(group: &NodeGroup) -> (Spec, Value, Vec<Finding>) {
    let (mut findings, object) = (Findings::default(), &group.source.document.value);
    let inner = |spec: &Value| if group.is_template() { spec["template"]["spec"].clone() } else { spec.clone() };
    if !group.source.text("/apiVersion").ends_with(&format!("/{VERSION}")) {
        findings.add(
            &rules::SCHEMA,
            &FieldPath::default(),
            "this object's apiVersion is not served",
            format!("give {}", group.api_group.api_version()),
        );
    }
    let known = ["apiVersion", "kind", "metadata", "spec", "status", "sops"];
    for key in
        object.as_object().into_iter().flat_map(|fields| fields.keys()).filter(|key| !known.contains(&key.as_str()))
    {
        findings.add(
            &rules::SCHEMA,
            &FieldPath::default(),
            format!("the object has a field {key:.80} beside its spec"),
            "check its indentation",
        );
    }
    let mut spec = object["spec"].clone();
    schema::validate(&mut spec, group.is_template(), &mut findings);
    (serde_json::from_value(inner(&spec)).unwrap_or_default(), inner(&object["spec"]), findings.into_vec())
}

/// A value that clusterctl or Flux has yet to fill in cannot be judged. In a command, it is the shell's.
fn softened(mut finding: Finding, written: &Value) -> Finding {
    let value = finding.path.0.iter().fold(written, |inner, segment| match segment {
        Segment::Key(key) => &inner[key],
        Segment::Index(index) => &inner[index],
    });
    let path = finding.path.to_string();
    let is_about_name = finding.rule.id.ends_with("-unknown") && !finding.problem.contains("${");
    let is_exempt = is_about_name || path.contains("Commands") || finding.rule.id.ends_with("-size");
    if finding.is_error() && !is_exempt && (has_variable(&path) || has_variable(&value.to_string())) {
        finding.severity = Severity::Warning;
        finding.problem = format!("unless its variable is filled in, {}", finding.problem);
    }
    finding
}

/// The objects around a node group that are at hand.
struct Surroundings<'a> {
    group: &'a NodeGroup,
    inventory: &'a Inventory,
    cluster: Cluster,
    control_plane: Option<ControlPlane>,
    infrastructure: Option<Rc<Object>>,
}

impl<'a> Surroundings<'a> {
    fn find(group: &'a NodeGroup, inventory: &'a Inventory) -> Result<Surroundings<'a>, String> {
        let (near, machine) = (&group.source, group.owner.as_ref().map(|owner| &owner.machine));
        let label = near.text("/metadata/labels/cluster.x-k8s.io~1cluster-name");
        let name = machine.map_or(label, |machine| &machine.cluster_name);
        let mut cluster: Cluster = inventory
            .get_preferring_live(CORE_GROUP, "Cluster", name, near)?
            .map(|object| object.view())
            .unwrap_or_default();
        (cluster.metadata.name, cluster.metadata.namespace) = (name.to_owned(), near.namespace.clone());
        let control_plane = inventory.get_preferring_live(
            CONTROL_PLANE_GROUP,
            ControlPlane::KIND,
            cluster.managed_control_plane().unwrap_or_default(),
            near,
        )?;
        let infrastructure = match machine
            .map(|machine| &machine.infrastructure_ref)
            .filter(|reference| reference.kind.starts_with("AWS"))
        {
            Some(reference) => inventory.get(INFRASTRUCTURE_GROUP, &reference.kind, &reference.name, near)?,
            None => None,
        };
        Ok(Surroundings {
            group,
            inventory,
            cluster,
            control_plane: control_plane.map(|object| object.view()),
            infrastructure,
        })
    }

    fn secret_value(&self, name: &str, key: &str) -> Result<Option<String>, String> {
        if self.cluster.metadata.name.is_empty() {
            return Ok(None);
        }
        let secret = self.inventory.get("", "Secret", name, &self.group.source)?;
        Ok(secret.and_then(|secret| String::from_utf8(secret.data(key)??).ok()))
    }

    fn facts(&self, spec: &Spec, flags: &Facts) -> Result<ClusterFacts, String> {
        let given = |own: &String, flag: &Option<String>| {
            Some(own.clone()).filter(|own| !own.is_empty() && !has_variable(own)).or(flag.clone()).unwrap_or_default()
        };
        let certificate = flags
            .certificate_authority
            .as_ref()
            .map(|given| std::fs::read_to_string(given).unwrap_or_else(|_| given.clone()));
        let overrides = ClusterOverrides {
            name: given(&spec.cluster.name, &flags.cluster_name),
            api_server_endpoint: given(&spec.cluster.api_server_endpoint, &flags.api_server_endpoint),
            certificate_authority: given(&spec.cluster.certificate_authority, &certificate),
            cidr: given(&spec.cluster.cidr, &flags.service_cidr),
            ..Default::default()
        };
        let access = self
            .secret_value(&self.cluster.kubeconfig_secret(), VALUE)?
            .and_then(|text| kubeconfig::current_context(text.as_bytes()).ok());
        let asked = self.secret_value(&cluster_secret_name(&self.cluster.metadata.name), SERVICE_RANGE)?;
        let sources = Sources {
            cluster: &self.cluster,
            control_plane: self.control_plane.as_ref(),
            certificate_authority: access
                .as_ref()
                .map(|access| access.cluster.certificate_authority_data.as_str())
                .ok_or(""),
            asked_service_range: asked.as_deref(),
        };
        let known = facts::known(&overrides, sources);
        Ok(ClusterFacts { region: flags.region.clone().unwrap_or(known.region.clone()), ..known })
    }

    fn node_group(&self, spec: &Spec, flags: &Facts, placeholders: &mut Vec<String>) -> NodeGroupFacts {
        let mut facts = match &self.group.owner {
            Some(owner) => NodeGroupFacts::new(owner.kind, &owner.name, &self.cluster, &owner.machine),
            None => NodeGroupFacts::new(NodeGroupKind::MachineDeployment, "", &self.cluster, &Default::default()),
        };
        facts.kubernetes_version = flags.kubernetes_version.clone().unwrap_or(facts.kubernetes_version);
        let is_used = spec.files.iter().any(|file| file.template);
        for fact in [&mut facts.name, &mut facts.cluster_name, &mut facts.kubernetes_version] {
            if is_used && fact.is_empty() {
                placeholders.push("the node group's names or version".to_owned());
                *fact = "PLACEHOLDER".to_owned();
            }
        }
        facts
    }

    fn payload_store(
        &self,
        spec: &Spec,
        flags: &Facts,
        placeholders: &mut Vec<String>,
    ) -> Result<PayloadStore, String> {
        let cluster = &self.cluster.metadata;
        let salt = if spec.is_fetched() {
            self.secret_value(&cluster_secret_name(&cluster.name), SALT)?
        } else {
            Some(String::new())
        };
        placeholders.extend(salt.is_none().then(|| "the cluster's salt".to_owned()));
        let name = if cluster.name.is_empty() { "PLACEHOLDER" } else { &cluster.name };
        let folder = format!("{}/{}/{name}", flags.secrets_manager_prefix.trim_end_matches('/'), cluster.namespace);
        Ok(PayloadStore::new(folder, salt.as_deref().unwrap_or("PLACEHOLDER"), self.group.api_group))
    }
}

fn references(
    spec: &Spec,
    group: &NodeGroup,
    inventory: &Inventory,
    placeholders: &mut Vec<String>,
) -> Result<References, String> {
    let mut references = References::new();
    for reference in references_of(spec) {
        let object = inventory.get("", reference.kind.name(), &reference.name, &group.source)?;
        let value = match object.map(|object| object.data(&reference.key)) {
            Some(Some(Some(value))) => Ok(value.into()),
            Some(None) => Err(Unresolved::NoKey),
            None if inventory.has_cluster() => Err(Unresolved::NoObject),
            None | Some(Some(None)) => {
                placeholders.push(format!("{} {}", reference.kind.name(), reference.name));
                Ok(placeholder(spec, &reference).into())
            }
        };
        references.insert(reference, value);
    }
    placeholders.dedup();
    Ok(references)
}

/// One that passes the checks on whatever it is used for.
fn placeholder(spec: &Spec, reference: &Reference) -> Vec<u8> {
    let names_it = |keys: [&Option<nodeadm_api::spec::KeyRef>; 2]| {
        keys.into_iter().flatten().any(|key| key.name == reference.name && key.key == reference.key)
    };
    let mirrors = spec.containerd.registries.iter().flat_map(|registry| &registry.mirrors);
    let mut certificates = spec
        .trusted_cas
        .iter()
        .chain(mirrors.filter_map(|mirror| mirror.ca.as_ref()))
        .filter_map(|source| source.content_from.as_ref());
    if certificates.any(|from| names_it([&from.secret, &from.config_map])) {
        return PLACEHOLDER_CERTIFICATE.into();
    }
    let text = format!("PLACEHOLDER-{}-{}", reference.name, reference.key).into_bytes();
    let file = spec
        .files
        .iter()
        .find(|file| file.content_from.as_ref().is_some_and(|from| names_it([&from.secret, &from.config_map])));
    match file.and_then(|file| file.encoding) {
        None => text,
        Some(Encoding::Base64) => to_base64(&text).into(),
        Some(Encoding::Gzip) => gzip(&text),
        Some(Encoding::GzipBase64) => to_base64(&gzip(&text)).into(),
    }
}
