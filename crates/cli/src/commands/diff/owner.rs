//! What Cluster API does by itself when a MachineDeployment, a MachinePool or a machine template changes.

use std::rc::Rc;

use k8s_openapi::jiff::Timestamp;
use nodeadm_api::keys;
use nodeadm_api::views::{CORE_GROUP, NodeGroupKind, group_of};
use nodeadm_lifecycle::rollout_after;
use serde_json::{Value, json};

use super::applied::{self, differences, surely_differ};
use super::consequence::Consequence::{NewNodes, Refused, Replaced};
use super::consequence::Effect;
use super::side::Side;
use nodeadm_manifests::inventory::Object;
use nodeadm_manifests::live;

/// The parts of a Machine's spec that can roll a group, in one spelling for both of Cluster API's versions.
pub fn rolling_fields(spec: &Value) -> Value {
    let machine = &spec["template"]["spec"];
    let reference = |reference: &Value| {
        let group = reference["apiGroup"].as_str().or(reference["apiVersion"].as_str().map(group_of));
        json!([group, reference["kind"], reference["name"]])
    };
    json!({
        "version": machine["version"].as_str().map(|version| version.trim_start_matches('v')),
        "failureDomain": machine["failureDomain"],
        "infrastructureRef": reference(&machine["infrastructureRef"]),
        "configRef": reference(&machine["bootstrap"]["configRef"]),
    })
}

pub fn of_deployment(old: &Side, new: &Side) -> Result<Vec<Effect>, live::Error> {
    let [was, is] = applied::specs(&old.object, &new.object);
    let mut effects = Vec::new();
    for difference in differences(&rolling_fields(&was), &rolling_fields(&is)) {
        effects.push(difference.effect(
            Replaced,
            match difference.field.as_str() {
                "configRef" => "it refers to another config or template",
                "failureDomain" => "its failure domain changes",
                "version" => "its version changes",
                _ => "its machine template changes",
            },
        ));
    }
    let [was, is] = [was, is].map(|spec| json!({"spec": spec}));
    effects.extend(of_rollout_after(old, rollout_after::value(&was), rollout_after::value(&is))?);
    if has_on_delete(&was["spec"]) && !has_on_delete(&is["spec"]) {
        effects.push(Effect::possible(
            Replaced,
            "without OnDelete, Machines that an earlier change left behind are replaced",
        ));
    }
    if was["spec"]["paused"] == true && is["spec"]["paused"] != true {
        effects.push(Effect::possible(Replaced, "without spec.paused, any rollout that has waited starts"));
    }
    effects.extend(of_templates(old, new)?);
    Ok(effects)
}

pub fn has_on_delete(spec: &Value) -> bool {
    spec.get("strategy").unwrap_or(&spec["rollout"]["strategy"])["type"] == "OnDelete"
}

/// Cluster API rolls when that time has come, unless its newest MachineSet was made after it.
fn of_rollout_after(old: &Side, was: &str, is: &str) -> Result<Option<Effect>, live::Error> {
    if is.is_empty() || is == was {
        return Ok(None);
    }
    let Ok(after) = is.parse::<Timestamp>() else {
        return Ok(Some(Effect::possible(Replaced, "its rollout-after field is no time as it stands")));
    };
    if was.parse().is_ok_and(|was: Timestamp| after <= was && was <= Timestamp::now()) {
        return Ok(None);
    }
    let name = old.topology().and_then(|topology| topology.live_owner.as_ref()).unwrap_or(&old.object).name();
    let sets = old.inventory.live(CORE_GROUP, "MachineSet", &old.object.namespace, "")?;
    let mut own = sets.iter().map(|set| set.metadata()).filter(|set| set.labels.text(keys::DEPLOYMENT_NAME) == name);
    if own.any(|set| set.creation_timestamp.is_some_and(|created| created.0 >= after)) {
        return Ok(None);
    }
    let when = if after > Timestamp::now() { ", at the time that it gives" } else { "" };
    Ok(Some(Effect::certain(Replaced, format!("its rollout-after field changes{when}"))))
}

/// The effects of editing a template without renaming it.
fn of_templates(old: &Side, new: &Side) -> Result<Vec<Effect>, live::Error> {
    let mut effects = Vec::new();
    if let (Some(was), Some(is), Some(_)) = (&old.config, &new.config, new.topology()) {
        let [was, is] = [was, is].map(|config| &config.group.source.document.value["spec"]["template"]["spec"]);
        let is_empty = |spec: &Value| spec.as_object().is_none_or(|fields| fields.is_empty());
        if was != is && !(is_empty(was) && is_empty(is)) {
            let why = "under ClusterClass, Cluster API rolls on any edit of a template's spec";
            effects.push(Effect { consequence: Replaced, is_certain: surely_differ(was, is), why: why.to_owned() });
        }
    }
    let (Some(was), Some(is)) = (infrastructure(old)?, infrastructure(new)?) else { return Ok(effects) };
    if was.id() == is.id() {
        let [before, after] = applied::specs(&was, &is);
        let name = format!("{} {}", is.kind(), is.name());
        for difference in differences(&before["template"]["spec"], &after["template"]["spec"]) {
            effects.push(match (new.topology(), is.kind()) {
                (Some(_), _) => {
                    difference.effect(Replaced, "the machine template that its ClusterClass gives it changes")
                }
                // CAPA lets these be added, and only these.
                (None, "AWSMachineTemplate")
                    if difference.field == "instanceMetadataOptions"
                        && before["template"]["spec"][&difference.field].is_null() =>
                {
                    Effect::possible(
                        Refused,
                        format!("CAPA refuses a change to the instanceMetadataOptions of {name}, unless it had none"),
                    )
                }
                (None, "AWSMachineTemplate") => {
                    difference.effect(Refused, format!("CAPA lets nothing in {name} change; give it a new name"))
                }
                (None, _) => difference.effect(NewNodes, format!("{name} changes")),
            });
        }
    }
    Ok(effects)
}

/// The machine template or pool, if it is at hand.
pub fn infrastructure(side: &Side) -> Result<Option<Rc<Object>>, live::Error> {
    match side.topology() {
        Some(topology) => Ok(topology.infrastructure.clone()),
        None if side.is(NodeGroupKind::Machine) => Ok(None),
        None => side.referred("infrastructureRef"),
    }
}
