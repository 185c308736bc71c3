//! The NodeConfigs in nodeadm's drop-in folder, which it merges over the one in the userdata.

use nodeadm_api::spec::{JsonObject, Spec};
use serde_json::{Value, json};

use super::file::{DropIn, DropInParser, merge};
use super::{Layer, MergedSpec};
use crate::effects::{Files, Gap, Phase, UNKNOWN};
use crate::{Findings, rules};
use nodeadm_node::encoding::from_base64;
use nodeadm_node::{FieldPath, Inputs, stack, suggest};

const FOLDER: &str = "/etc/eks/nodeadm.d";
const HEADER: [(&str, &str); 2] = [("apiVersion", "node.eks.aws/v1alpha1"), ("kind", "NodeConfig")];

enum Shape {
    Text,
    Base64,
    Switch,
    /// Any other word stops nodeadm.
    OneOf(&'static [&'static str]),
    /// A map of anything.
    Free,
    List(&'static Shape),
    Map(&'static Shape),
    Fields(&'static [(&'static str, Shape)]),
}

use Shape::{Base64, Fields, Free, List, Map, OneOf, Switch, Text};

/// nodeadm's own types, which lack the fields that we add.
const SPEC: Shape = Fields(&[
    (
        "cluster",
        Fields(&[
            ("name", Text),
            ("apiServerEndpoint", Text),
            ("certificateAuthority", Base64),
            ("cidr", Text),
            ("enableOutpost", Switch),
            ("id", Text),
        ]),
    ),
    ("containerd", Fields(&[("config", Text), ("baseRuntimeSpec", Free)])),
    ("featureGates", Map(&Switch)),
    (
        "instance",
        Fields(&[
            ("environment", Map(&Map(&Text))),
            (
                "localStorage",
                Fields(&[
                    ("strategy", OneOf(&["", "RAID0", "RAID10", "Mount"])),
                    ("mountPath", Text),
                    ("disabledMounts", List(&Text)),
                ]),
            ),
            ("network", Fields(&[("nameservers", List(&Text)), ("domains", List(&Text))])),
        ]),
    ),
    ("kubelet", Fields(&[("config", Free), ("flags", List(&Text)), ("maxPodsExpression", Text)])),
]);
const DOCUMENT: Shape = Fields(&[("apiVersion", Text), ("kind", Text), ("metadata", Free), ("spec", SPEC)]);

/// Returns whether all that nodeadm will find in the folder is known.
pub(crate) fn merge_into<'a>(
    merged: &mut MergedSpec<'a>,
    inputs: Inputs,
    files: &'a Files,
    parser: &mut DropInParser,
    findings: &mut Findings,
) -> bool {
    let may_rename = files.may_change(FOLDER);
    let mut is_all_known = !may_rename;
    for (path, written) in files.below(FOLDER) {
        let (file, name) = (DropIn { path, written }, &path[FOLDER.len() + 1..]);
        if name.contains('/') || ![".yaml", ".yml", ".json"].iter().any(|end| name.to_lowercase().ends_with(end)) {
            if !may_rename && written.gap.is_none_or(|gap| gap != Gap::Edited) && !name.contains(UNKNOWN) {
                let why = "nodeadm takes only .yaml, .yml and .json files, and none from a subfolder";
                file.report_never_read(why, "rename it", findings);
            }
            continue;
        } else if written.source.phase > Phase::Daemons {
            let why = "nodeadm has read the folder by then, and reads it again only after a reboot";
            file.report_never_read(why, "write it in files or preNodeadmCommands", findings);
            continue;
        }
        let settings = parser.parse(file, "nodeadm", findings).and_then(|found| decode(found.fields, file, findings));
        is_all_known &= settings.and_then(|settings| apply(merged, settings, inputs, file, findings)).is_some();
    }
    is_all_known
}

/// Returns the fields of the document's `spec` that nodeadm reads, or `None` if nodeadm would stop.
pub(super) fn decode(mut document: JsonObject, file: DropIn, findings: &mut Findings) -> Option<JsonObject> {
    for (key, wanted) in HEADER {
        // nodeadm matches these two keys, and no others, in upper or lower case.
        let spelling = document.keys().find(|given| given.eq_ignore_ascii_case(key)).cloned();
        if spelling.and_then(|spelling| document.remove(&spelling)).is_none_or(|given| given != wanted) {
            file.refuse("nodeadm", &format!("does not have the {key} {wanted}"), "give that", findings);
            return None;
        }
    }
    let mut decoded = conform(document.into(), &DOCUMENT, &FieldPath::default(), file, findings)?;
    Some(decoded["spec"].as_object_mut().map(std::mem::take).unwrap_or_default())
}

/// Leaves out unknown fields, and empty ones, which override nothing. `None` if nodeadm would stop.
fn conform(value: Value, shape: &Shape, place: &FieldPath, file: DropIn, findings: &mut Findings) -> Option<Value> {
    let wanted = match (shape, value) {
        (Text | Base64 | OneOf(_), Value::Null) => return Some(json!("")),
        (Switch, Value::Null) => return Some(json!(false)),
        (List(_), Value::Null) => return Some(json!([])),
        (Free | Map(_) | Fields(_), Value::Null) => return Some(json!({})),
        (Text, value @ Value::String(_)) | (Switch, value @ Value::Bool(_)) | (Free, value @ Value::Object(_)) => {
            return Some(value);
        }
        (Base64, Value::String(text)) if from_base64(text.as_bytes()).is_some() => return Some(text.into()),
        (OneOf(words), Value::String(word)) if words.contains(&word.as_str()) => return Some(word.into()),
        (List(shape), Value::Array(items)) => {
            let item = |(index, item)| conform(item, shape, &place.index(index), file, findings);
            return items.into_iter().enumerate().map(item).collect();
        }
        (Map(shape), Value::Object(entries)) => {
            let entry = |(key, entry): (String, Value)| {
                let entry = conform(entry, shape, &place.key(&key), file, findings)?;
                Some((key, entry))
            };
            return entries.into_iter().map(entry).collect();
        }
        (Fields(known), Value::Object(given)) => return conform_fields(given, known, place, file, findings),
        (Text, _) => "a string, in quotes".to_owned(),
        (Base64, _) => "text in base64".to_owned(),
        (Switch, _) => "true or false, without quotes".to_owned(),
        (OneOf(words), _) => format!("one of {}", words[1..].join(", ")),
        (List(_), _) => "a list".to_owned(),
        (Free | Map(_) | Fields(_), _) => "a map".to_owned(),
    };
    let problem = format!("nodeadm cannot take {}, so the node would not join", file.describe(&place.0));
    file.report(&rules::DROP_IN, problem, &format!("give {wanted}"), findings);
    None
}

fn conform_fields(
    given: JsonObject,
    known: &[(&'static str, Shape)],
    place: &FieldPath,
    file: DropIn,
    findings: &mut Findings,
) -> Option<Value> {
    let mut taken = JsonObject::new();
    for (key, value) in given {
        let place = place.key(&key);
        let Some((_, shape)) = known.iter().find(|(name, _)| *name == key) else {
            let names: Vec<&str> = known.iter().map(|(name, _)| *name).collect();
            let (what, fix) = if file.written.is_secret {
                ("a field of ", "keep to the fields of nodeadm's NodeConfig".to_owned())
            } else {
                ("", suggest::fix(&key, names.iter().copied(), &format!("use only {} there", names.join(", "))))
            };
            let problem = format!("nodeadm does not know {what}{}, and ignores it", file.describe(&place.0));
            file.report(&rules::DROP_IN_IGNORED, problem, &fix, findings);
            continue;
        };
        let value = conform(value, shape, &place, file, findings)?;
        if ![json!(""), json!(false), json!([]), json!({})].contains(&value) {
            taken.insert(key, value);
        }
    }
    Some(taken.into())
}

pub(super) fn apply<'a>(
    merged: &mut MergedSpec<'a>,
    settings: JsonObject,
    inputs: Inputs,
    file: DropIn<'a>,
    findings: &mut Findings,
) -> Option<()> {
    let mut settings = Value::from(settings);
    if let Some(Value::Array(mounts)) = settings.pointer_mut("/instance/localStorage/disabledMounts") {
        // nodeadm skips a mount whose name it does not know.
        mounts.retain(|mount| serde_json::from_value::<nodeadm_api::spec::DisabledMount>(mount.clone()).is_ok());
    }
    let own: Spec = serde_json::from_value(settings.clone()).ok()?;
    if !super::is_within_limits(Inputs { spec: &own, ..inputs }) {
        file.report_unchecked("it exceeds the limits on a spec", findings);
        return None;
    }
    let spec = merged.spec.to_mut();
    let Some(containerd) = merged_toml(&spec.containerd.config, &own.containerd.config) else {
        file.refuse("nodeadm", "has a containerd.config that cannot be merged as TOML", "correct it", findings);
        return None;
    };
    let first_flag = spec.kubelet.flags.len();
    let mut flags = [spec.kubelet.flags.as_slice(), &own.kubelet.flags].concat();
    // Our own flags come before these, so a line break at the very end loses nothing.
    if let Some(last) = flags[first_flag..].last_mut() {
        last.truncate(last.trim_end().len());
    }
    let mut sections = json!({"cluster": spec.cluster, "kubelet": spec.kubelet, "instance": spec.instance});
    merge(sections.as_object_mut()?, settings.as_object()?);
    let sections: Spec = serde_json::from_value(sections).ok()?;
    (spec.cluster, spec.kubelet, spec.instance) = (sections.cluster, sections.kubelet, sections.instance);
    (spec.kubelet.flags, spec.containerd.config) = (flags, containerd);
    merge(&mut spec.containerd.base_runtime_spec, &own.containerd.base_runtime_spec);
    spec.feature_gates.extend(own.feature_gates);

    let cluster = merged.cluster.to_mut();
    cluster.is_range_declared |= !own.cluster.cidr.is_empty();
    for (fact, given) in [
        (&mut cluster.name, own.cluster.name),
        (&mut cluster.endpoint, own.cluster.api_server_endpoint),
        (&mut cluster.certificate_authority, own.cluster.certificate_authority),
        (&mut cluster.service_range, own.cluster.cidr),
    ] {
        if !given.is_empty() {
            *fact = given;
        }
    }
    merged.layers.push(Layer { file, settings, first_flag, is_kubelet_config: false });
    Some(())
}

/// Merges two containerd configs. Like nodeadm, it parses them only if both are given.
fn merged_toml(base: &str, patch: &str) -> Option<String> {
    fn merge_tables(base: &mut toml::Table, patch: toml::Table) {
        for (key, value) in patch {
            match (base.get_mut(&key), value) {
                (Some(toml::Value::Table(inner)), toml::Value::Table(more)) => merge_tables(inner, more),
                (_, value) => _ = base.insert(key, value),
            }
        }
    }
    if base.is_empty() || patch.is_empty() {
        return Some([base, patch].concat());
    }
    let work = || {
        let mut table = base.parse().ok()?;
        merge_tables(&mut table, patch.parse().ok()?);
        toml::to_string(&table).ok()
    };
    stack::on_large(work).ok()?.ok()?
}
