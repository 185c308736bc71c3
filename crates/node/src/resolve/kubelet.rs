//! Folds `kubelet.labels` and `kubelet.taints` into the flags, and turns `kubelet.podCapacity` into an expression.
//!
//! Label flags add up. Taints do not: the last flag replaces all others and those in the config.

use nodeadm_api::spec::Kubelet;
use serde_json::json;

use crate::capacity::pod_capacity;
use crate::capacity::settings::{MAX_PODS, Settings};
use crate::kubelet::flags::{self, Word};
use crate::kubelet::names::{KEY_SYNTAX, VALUE_SYNTAX, is_key, is_value};
use crate::kubelet::taints::{self, Taint};
use crate::quoted;
use crate::{FaultKind, Faults, FieldPath};

/// Returns the `kubelet` section with only the fields that nodeadm knows.
pub fn resolve(kubelet: &Kubelet, faults: &mut Faults) -> Kubelet {
    let mut flags = with_taints(kubelet, faults);
    for (key, value) in &kubelet.labels {
        let path = FieldPath::of("kubelet.labels").key(key);
        let stops = "so kubelet would not start";
        if !is_key(key) {
            faults.add(
                FaultKind::LabelField,
                &path,
                format!("this is not a label's key, {stops}"),
                format!("use {KEY_SYNTAX}"),
            );
        } else if !is_value(value) {
            let problem = format!("{} is not a label's value, {stops}", quoted(value));
            faults.add(FaultKind::LabelField, &path, problem, format!("use {VALUE_SYNTAX}"));
        }
    }
    if !kubelet.labels.is_empty() {
        let labels: Vec<String> = kubelet.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        flags.push(format!("--node-labels={}", labels.join(",")));
    }
    Kubelet {
        flags,
        labels: Default::default(),
        labels_from_metadata: Default::default(),
        taints: Vec::new(),
        max_pods_expression: max_pods_expression(kubelet, faults),
        pod_capacity: Default::default(),
        config: kubelet.config.clone(),
    }
}

fn max_pods_expression(kubelet: &Kubelet, faults: &mut Faults) -> String {
    let wanted = &kubelet.pod_capacity;
    if !wanted.is_set() {
        return kubelet.max_pods_expression.clone();
    }
    let mut refuse = |problem: String, fix: &str| {
        faults.add(FaultKind::PodCapacity, &FieldPath::of("kubelet.podCapacity"), problem, fix);
    };
    if !pod_capacity::is_in_range(wanted) {
        refuse("this gives no pod count".to_owned(), "make limit 1 or more, and reservedENIs 0 or more");
    }
    if !kubelet.max_pods_expression.is_empty() {
        refuse("this becomes a maxPodsExpression, and the spec has one already".to_owned(), "give only one of them");
    }
    if let Some(path) = Settings::new(kubelet).origin(MAX_PODS) {
        refuse(
            format!("the maxPods in {path} would replace the limit that this gives"),
            "move it to podCapacity.limit",
        );
    }
    pod_capacity::expression(wanted)
}

fn with_taints(kubelet: &Kubelet, faults: &mut Faults) -> Vec<String> {
    let words = flags::split(&kubelet.flags).words;
    let in_flags = taint_flags(&words);
    let in_config =
        kubelet.config.get(taints::CONFIG_KEY).and_then(|list| list.as_array()).map_or(&[][..], Vec::as_slice);
    let loses_none = in_flags.len() + usize::from(!in_config.is_empty()) <= 1;
    if kubelet.taints.is_empty() && loses_none {
        return kubelet.flags.clone();
    }

    let from_config = in_config
        .iter()
        .map(|taint| (Taint::from_json(taint), FieldPath::of("kubelet.config").key(taints::CONFIG_KEY)));
    let from_flags = in_flags.iter().flat_map(|(flag, list, _)| {
        let path = FieldPath::of("kubelet.flags").index(flag.item);
        list.split(',').filter(|taint| !taint.is_empty()).map(move |taint| (Taint::parse(taint), path.clone()))
    });
    let from_field = (kubelet.taints.iter().enumerate())
        .map(|(index, taint)| (Taint::from_json(&json!(taint)), FieldPath::of("kubelet.taints").index(index)));
    let mut folded: Vec<Taint> = Vec::new();
    for (taint, path) in from_config.chain(from_flags).chain(from_field) {
        if let Some((problem, fix)) = taint.fault() {
            faults.add(FaultKind::TaintFolded, &path, format!("{problem}, so the node would not register"), fix);
        } else if let Some(earlier) = folded.iter_mut().find(|earlier| earlier.collides_with(&taint)) {
            if *earlier != taint {
                faults.add(FaultKind::Overridden, &path, format!("this replaces the taint {earlier}"), "keep only one");
            }
            *earlier = taint;
        } else {
            folded.push(taint);
        }
    }
    let cut: Vec<_> = in_flags.iter().map(|(flag, _, last)| flag.span.start..last.span.end).collect();
    let mut flags = flags::without(&kubelet.flags, &cut);
    let folded: Vec<String> = folded.iter().map(ToString::to_string).collect();
    flags.extend((!folded.is_empty()).then(|| format!("--{}={}", taints::FLAG, folded.join(","))));
    flags
}

/// Each taint flag, its value, and the word that holds the value.
fn taint_flags(words: &[Word]) -> Vec<(&Word, &str, &Word)> {
    let found = words.iter().enumerate().filter_map(|(index, word)| match flags::name_and_value(&word.text)? {
        (name, _) if name != taints::FLAG => None,
        (_, Some(value)) => Some((word, value, word)),
        (_, None) => words.get(index + 1).map(|next| (word, next.text.as_str(), next)),
    });
    found.collect()
}
