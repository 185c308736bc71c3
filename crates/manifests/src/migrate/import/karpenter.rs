//! Karpenter's nodes: one template for each NodePool, and one for an EC2NodeClass that no NodePool names.

use nodeadm_api::spec::StorageStrategy;
use nodeadm_node::kubelet::{go, taints};
use nodeadm_node::quoted;
use serde_json::{Value, json};

use super::draft::{Draft, NO_FIELD, ON_MACHINE_TEMPLATE, ON_NODE_GROUP, shown};
use super::{Imported, Note, kind_of, listed, node_config, placeholders, text, userdata};
use crate::migrate::images::Accelerated;
use crate::migrate::node_config::OWN_POD_LIMIT;

pub(crate) const NODE_CLASS: (&str, &str) = ("karpenter.k8s.aws", "EC2NodeClass");
pub(crate) const NODE_POOL: (&str, &str) = ("karpenter.sh", "NodePool");

/// This bounds the output, since each NodePool gets a copy of its class's userdata.
const MOST_POOLS_OF_A_CLASS: usize = 100;
const MACHINE_SETTINGS: &str = "amiSelectorTerms associatePublicIPAddress blockDeviceMappings \
    capacityReservationSelectorTerms detailedMonitoring enclaveOptions instanceProfile metadataOptions role \
    securityGroupSelectorTerms subnetSelectorTerms tags";
/// How the keys of the requirements that choose an instance start. Any other key is a label of the user's.
const INSTANCE_KEYS: &str = "karpenter.sh/ karpenter.k8s.aws/ eks.amazonaws.com/ topology. failure-domain.beta. \
    beta.kubernetes.io/ kubernetes.io/arch kubernetes.io/os node.kubernetes.io/instance-type \
    node.kubernetes.io/windows-build";

pub(crate) fn node_class(class: &Value, all: &[&Value]) -> Imported {
    let Some(mut draft) = class_draft(class) else {
        let why = "only the AMI families AL2023 and AL2, and Custom with a NodeConfig, are imported; \
                   if its nodes run nodeadm all the same, give migrate its userData as a file";
        return not_imported("/spec/amiFamily", why);
    };
    omit_metadata(class, &mut draft);
    draft.pointer = "/spec".to_owned();
    let taken = ["amiFamily", "userData", "kubelet", "instanceStorePolicy"];
    let why =
        |key: &str| if MACHINE_SETTINGS.split(' ').any(|name| name == key) { ON_MACHINE_TEMPLATE } else { NO_FIELD };
    draft.omit_rest("spec", &class["spec"], &taken, why);
    let name = name_of(class);
    if pools_of(name, all) == 0 {
        draft.inform("no NodePool in these files names it, so the template has no NodePool's labels or taints");
        return draft.finish(name);
    }
    draft.inform("it became part of the template of each NodePool that names it");
    Imported { templates: Vec::new(), notes: draft.notes }
}

pub(crate) fn node_pool(pool: &Value, all: &[&Value]) -> Imported {
    let (wanted, reference) = (class_name(pool), "/spec/template/spec/nodeClassRef");
    let mut classes = all.iter().filter(|other| kind_of(other) == NODE_CLASS && name_of(other) == wanted);
    let Some(class) = classes.next() else {
        return not_imported(reference, &format!("the EC2NodeClass {} is not in these files", quoted(wanted)));
    };
    if classes.any(|other| other["spec"] != class["spec"]) {
        return not_imported(reference, "several EC2NodeClasses have that name; migrate one cluster's files at a time");
    }
    if pools_of(wanted, all) > MOST_POOLS_OF_A_CLASS {
        return not_imported(reference, &format!("the limit is {MOST_POOLS_OF_A_CLASS} NodePools of one class"));
    }
    let Some(mut draft) = class_draft(class) else {
        return not_imported(reference, "its EC2NodeClass is of another AMI family");
    };
    // The notes are given once, at the class.
    draft.notes.clear();
    omit_metadata(pool, &mut draft);

    let template = &pool["spec"]["template"];
    draft.pointer = "/spec".to_owned();
    draft.omit_rest("spec", &pool["spec"], &["template"], |_| "that is for an autoscaler to decide");
    draft.pointer = "/spec/template".to_owned();
    draft.omit_rest("spec.template", template, &["metadata", "spec"], |_| NO_FIELD);
    draft.omit_rest("spec.template.metadata", &template["metadata"], &["labels"], |_| NO_FIELD);
    draft.add_labels(&template["metadata"]["labels"]);
    draft.inform("the nodes will lack the labels that Karpenter adds, such as karpenter.sh/nodepool");

    let node = &template["spec"];
    draft.pointer = "/spec/template/spec".to_owned();
    let taken = ["nodeClassRef", "requirements", "taints", "startupTaints", "kubelet"];
    draft.omit_rest("spec.template.spec", node, &taken, |_| ON_NODE_GROUP);
    requirements(&node["requirements"], &mut draft);
    draft.add_taints("taints", &node["taints"]);
    draft.add_taints("startupTaints", &node["startupTaints"]);
    // v1beta1 has it here.
    kubelet(&node["kubelet"], &mut draft);
    draft.finish(name_of(pool))
}

/// A requirement with a key of the user's own chooses nothing: Karpenter labels the node with a value that meets it.
fn requirements(list: &Value, draft: &mut Draft) {
    let (mut of_instance, mut images) = (Vec::new(), Vec::new());
    for (what, requirement) in draft.items("requirements", list) {
        let (key, operator) = (text(&requirement["key"]), text(&requirement["operator"]));
        let values = requirement["values"].as_array().map_or(&[][..], Vec::as_slice);
        if key.is_empty() {
            draft.omit(&what, "it has no key");
        } else if INSTANCE_KEYS.split(' ').any(|start| key.starts_with(start)) {
            of_instance.push(shown(key));
            images.extend(values.iter().filter(|_| operator == "In").filter_map(|value| image_for(key, text(value))));
        } else if let ("In", [value]) = (operator, values) {
            draft.add_labels(&json!({key: value}));
        } else if operator != "DoesNotExist" && !draft.spec.kubelet.labels.contains_key(key) {
            let why = "Karpenter chose its value for each node; make a template for each value that pods select";
            draft.omit(&format!("the label {} in requirements", shown(key)), why);
        }
    }
    if !of_instance.is_empty() {
        draft.omit(&format!("what requirements says of {}", listed(of_instance.into_iter())), ON_MACHINE_TEMPLATE);
    }
    draft.note_images(images.into_iter());
}

fn image_for(key: &str, value: &str) -> Option<Accelerated> {
    match (key.split_once("/instance-")?.1, value) {
        ("type" | "family" | "category", _) => Accelerated::of(value),
        ("gpu-name", "t4g") => Some(Accelerated::NvidiaOnArm),
        ("gpu-manufacturer", "nvidia") => Some(Accelerated::Nvidia),
        ("gpu-name", _) if !value.starts_with("radeon") && !value.starts_with("gaudi") => Some(Accelerated::Nvidia),
        ("accelerator-manufacturer", "aws") => Some(Accelerated::Neuron),
        ("accelerator-name", _) if value.starts_with("inferentia") || value.starts_with("trainium") => {
            Some(Accelerated::Neuron)
        }
        _ => None,
    }
}

/// `None` for another operating system. Karpenter's own NodeConfig comes after the user's, and so wins.
fn class_draft(class: &Value) -> Option<Draft> {
    let (spec, mut draft) = (&class["spec"], Draft::default());
    let terms = &spec["amiSelectorTerms"];
    let family = spec["amiFamily"].as_str().or(terms[0]["alias"].as_str()).unwrap_or(text(terms));
    // With the family Custom, Karpenter adds nothing to the userdata, and only an alias says what the image is.
    let is_custom = family.eq_ignore_ascii_case("custom");
    let image = terms[0]["alias"].as_str().filter(|_| is_custom).unwrap_or(family);
    let name = image.split('@').next().unwrap_or_default();
    match name.to_lowercase().as_str() {
        "al2023" => {}
        "al2" => draft.leave("its nodes ran Amazon Linux 2, and the template needs an AMI of Amazon Linux 2023"),
        "custom" | "" if text(&spec["userData"]).contains("node.eks.aws") => {}
        _ if placeholders::is_in(name) => draft.leave("its AMI family is a placeholder, and is taken to be AL2023"),
        _ => return None,
    }
    draft.pointer = "/spec/userData".to_owned();
    if let Some(Some(userdata)) = draft.typed::<Option<String>>("userData", spec["userData"].clone())
        && let Err(error) = userdata::read(&userdata, &mut draft)
    {
        draft.omit("userData", &error.to_string());
    }
    draft.notes.retain(|note| note.text != OWN_POD_LIMIT);
    if is_custom {
        draft.pointer = "/spec".to_owned();
        for key in ["kubelet", "instanceStorePolicy"].into_iter().filter(|key| !spec[key].is_null()) {
            draft.inform(format!("{key} is not carried over: with the family Custom, it never reached the nodes"));
        }
        return Some(draft);
    }
    if draft.spec.kubelet.config.remove(taints::CONFIG_KEY).is_some() {
        draft.omit("registerWithTaints in userData", "Karpenter replaced it with the NodePool's taints");
    }
    let why = "Karpenter always replaced it with its own pod limit";
    if draft.spec.kubelet.config.remove("maxPods").is_some() {
        draft.omit("maxPods in userData", why);
    }
    if !std::mem::take(&mut draft.spec.kubelet.max_pods_expression).is_empty() {
        draft.omit("maxPodsExpression in userData", why);
    }
    draft.pointer = "/spec/instanceStorePolicy".to_owned();
    match &spec["instanceStorePolicy"] {
        Value::Null => {}
        policy if policy == "RAID0" => draft.spec.instance.local_storage.strategy = Some(StorageStrategy::Raid0),
        _ => draft.omit("instanceStorePolicy", "RAID0 is the only policy"),
    }
    draft.pointer = "/spec/kubelet".to_owned();
    kubelet(&spec["kubelet"], &mut draft);
    Some(draft)
}

/// Karpenter's settings have the names of kubelet's own.
fn kubelet(settings: &Value, draft: &mut Draft) {
    let mut settings = settings.clone();
    if let Value::Object(fields) = &mut settings
        && fields.get("maxPods").and_then(Value::as_str).is_some_and(|pods| !placeholders::is_in(pods))
    {
        fields.remove("maxPods");
        draft.omit("kubelet.maxPods", "it is not a number; write an expression anew as kubelet.maxPodsExpression");
    }
    for field in ["kubeReserved", "systemReserved"] {
        let Some(Value::Object(amounts)) = settings.get_mut(field) else { continue };
        amounts.retain(|resource, amount| {
            let is_expression =
                amount.as_str().is_some_and(|amount| go::quantity(amount).is_none() && !placeholders::is_in(amount));
            if is_expression {
                let why = "it is not a quantity, and only Karpenter works out an expression there";
                draft.omit(&format!("kubelet.{field}.{}", shown(resource)), why);
            }
            !is_expression
        });
    }
    node_config::merge_kubelet_config("kubelet", &settings, draft);
}

fn omit_metadata(object: &Value, draft: &mut Draft) {
    draft.pointer = "/metadata".to_owned();
    for key in ["labels", "annotations"].into_iter().filter(|key| !object["metadata"][key].is_null()) {
        draft.inform(format!("metadata.{key} is not carried over: it never reached the nodes"));
    }
    draft.omit_rest("the object", object, &["apiVersion", "kind", "metadata", "spec", "status"], |_| NO_FIELD);
}

fn not_imported(pointer: &str, why: &str) -> Imported {
    Imported { templates: Vec::new(), notes: vec![Note::left(pointer, format!("it is not imported: {why}"))] }
}

fn pools_of(class: &str, all: &[&Value]) -> usize {
    all.iter().filter(|other| kind_of(other) == NODE_POOL && class_name(other) == class).count()
}

fn name_of(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

fn class_name(pool: &Value) -> &str {
    text(&pool["spec"]["template"]["spec"]["nodeClassRef"]["name"])
}
