//! Our verdict on kubelet's settings, against the real kubelets'. `CASES` and `SEED` give other runs.

use std::collections::BTreeMap;

use nodeadm_api::spec::Spec;
use nodeadm_e2e::tools::Need;
use nodeadm_e2e::{kubelet, kubelet_inputs, offline, strings};
use nodeadm_node::kubelet::flags;
use serde_json::json;

use crate::{Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![
        [Need::Root, Need::Kubelets];
        we_refuse_what_kubelet_refuses_and_otherwise_only_by_listed_rules,
        every_field_takes_the_json_types_that_kubelet_takes
    ]
}

/// The rules that refuse what passes kubelet's own validation, because it is ignored or fails later.
const BEYOND_VALIDATION: [&str; 5] =
    ["kubelet-config-unknown", "kubelet-ignored", "kubelet-late-failure", "kubelet-taint", "taint-folded"];

fn we_refuse_what_kubelet_refuses_and_otherwise_only_by_listed_rules(_: &Sites) {
    let rng = &mut strings::seeded();
    let generate = |_| {
        let minor = rng.u32(kubelet::MINORS);
        (minor, kubelet_inputs::section(rng, minor))
    };
    let cases: Vec<_> = (0..strings::setting("CASES", 150)).map(generate).collect();
    assert_eq!(agreed_verdicts(&cases).len(), 3);
}

fn every_field_takes_the_json_types_that_kubelet_takes(_: &Sites) {
    let minor = *kubelet::MINORS.end();
    let cases: Vec<_> = kubelet_inputs::every_shape(minor).map(|section| (minor, section)).collect();
    let verdicts = agreed_verdicts(&cases);
    assert!(verdicts["both accept"] > 0 && verdicts["both refuse"] > 0);
}

/// Counts each verdict, and panics on any disagreement.
fn agreed_verdicts(cases: &[(u32, serde_json::Value)]) -> BTreeMap<&'static str, usize> {
    let judge = |(minor, section): &(u32, serde_json::Value)| {
        let spec: Spec = serde_json::from_value(json!({"kubelet": section})).unwrap();
        let arguments: Vec<String> =
            flags::split(&spec.kubelet.flags).words.into_iter().map(|word| word.text).collect();
        let theirs = kubelet::complaint(*minor, &section["config"], &arguments);
        let ours = offline::render_for(spec, &format!("v1.{minor}.0"), &offline::cluster(), b"").err();
        let errors = || ours.iter().flat_map(|refusal| &refusal.findings).filter(|finding| finding.is_error());
        // A flag that takes the next flag for its value parses, and loses that one.
        let is_listed = |finding: &nodeadm_checks::Finding| {
            BEYOND_VALIDATION.contains(&finding.rule.id) || finding.problem.contains("take the next flag")
        };
        match (&theirs, &ours) {
            (None, None) => Ok("both accept"),
            (Some(_), Some(_)) => Ok("both refuse"),
            (None, Some(_)) if errors().all(is_listed) => Ok("we refuse by a listed rule"),
            (None, Some(refusal)) => Err(format!("1.{minor} takes {section}, and we say: {refusal}")),
            (Some(said), None) => {
                let complaint = said
                    .lines()
                    .rfind(|line| line.contains("rror") || line.contains("err=") || line.starts_with("panic"));
                Err(format!("1.{minor} refuses {section}: {:.400}", complaint.unwrap_or(said)))
            }
        }
    };
    let verdicts: Vec<_> = std::thread::scope(|scope| {
        let halves: Vec<_> = cases
            .chunks(cases.len().div_ceil(2))
            .map(|half| scope.spawn(|| half.iter().map(judge).collect::<Vec<_>>()))
            .collect();
        halves.into_iter().flat_map(|half| half.join().unwrap()).collect()
    });
    let mut tally = BTreeMap::new();
    verdicts.iter().flatten().for_each(|verdict| *tally.entry(*verdict).or_insert(0) += 1);
    println!("{tally:?}");
    let disagreements: Vec<String> = verdicts.iter().filter_map(|verdict| verdict.clone().err()).collect();
    assert!(disagreements.is_empty(), "\n{}", disagreements.join("\n"));
    tally
}
