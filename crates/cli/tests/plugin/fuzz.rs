//! Seeded mutations of real inputs, through every parser that we wrote. None may panic. `CASES` and `SEED` vary the run.

use fastrand::Rng;
use nodeadm_e2e::{offline, strings};
use nodeadm_manifests::{input, unpack};
use nodeadm_node::facts::{endpoint, kubeconfig};
use nodeadm_node::kubelet::{flags, go};
use serde_json::{Value, json};

fn mutated(rng: &mut Rng, original: &[u8]) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..rng.u8(1..5) {
        let start = rng.usize(..=bytes.len());
        let span = start..(start + rng.usize(..12)).min(bytes.len());
        let replacement = match rng.u8(..4) {
            0 => Vec::new(),
            1 => vec![rng.u8(..)],
            2 => bytes[span.clone()].repeat(rng.usize(2..40)),
            _ => strings::any(rng).into_bytes(),
        };
        bytes.splice(span, replacement);
    }
    bytes
}

/// Mutates some of the strings, so that the spec still deserialises and reaches the rules.
fn mutate_strings(rng: &mut Rng, value: &mut Value) {
    match value {
        Value::String(text) if rng.bool() => {
            *text = String::from_utf8_lossy(&mutated(rng, text.as_bytes())).into_owned()
        }
        Value::Array(items) => items.iter_mut().for_each(|item| mutate_strings(rng, item)),
        Value::Object(fields) => fields.values_mut().for_each(|field| mutate_strings(rng, field)),
        _ => {}
    }
}

#[test]
fn no_parser_panics() {
    let rng = &mut strings::seeded();
    let table = offline::verdict_lines();
    let specs: Vec<&str> = table.iter().filter_map(|line| line.splitn(3, " | ").nth(2)).collect();
    let manifest = "a: &a {b: [1, 0x1F, 'c'], d: !!binary aGk=}\ne:\n  <<: *a\n  f: |\n    g\n---\nkind: List\nitems: [{h: [${I}]}]\n";
    let packed =
        json!({"files": [{"path": "/a", "content": "é".repeat(9000)}], "preNodeadmCommands": ["a\n".repeat(9000)]});
    let userdata = offline::render(&packed.to_string(), &offline::cluster(), b"").unwrap().userdata;
    let (mut rendered, mut parsed) = (0, 0);
    for _ in 0..strings::setting("CASES", 3000) {
        let written = format!("{{{}}}", rng.choice(&specs).unwrap());
        let mut spec: Value = serde_yaml::from_str(&written).unwrap();
        mutate_strings(rng, &mut spec);
        let may_stall = nodeadm_fuzz::may_stall_the_bash_parser(&spec.to_string());
        if let Some(spec) = serde_json::from_value(spec).ok().filter(|_| !may_stall) {
            let version = rng.choice(["v1.29.0", "v1.34.0", "", "v1.4294967295"]).unwrap();
            rendered += usize::from(
                offline::render_for(spec, version, &offline::cluster(), strings::any(rng).as_bytes()).is_ok(),
            );
        }
        let sample = if rng.bool() { manifest } else { &written };
        let bytes = mutated(rng, sample.as_bytes());
        parsed += usize::from(input::parse("", &bytes).documents.is_ok());
        let _ = kubeconfig::current_context(&bytes);
        let parts =
            unpack::wrapping::remove(&mutated(rng, userdata.as_bytes())).and_then(|text| unpack::mime::parts(&text));
        parts.iter().flatten().for_each(|part| drop(unpack::readable_script(&part.body)));
        let (one, other) = (strings::any(rng), strings::any(rng));
        let _ =
            (go::integer(&one), go::duration(&one), go::quantity(&one), go::is_cpu_set(&one), endpoint::url(&one, 1));
        let items = [one, other];
        flags::without(&items, &flags::split(&items).words.into_iter().map(|word| word.span).collect::<Vec<_>>());
    }
    assert!(rendered > 0 && parsed > 0, "the mutations reach nothing");
}

/// The quick part of `make fuzz`: its seeds, and mutations of them, through the same entry point.
#[test]
fn no_text_within_a_spec_panics() {
    let rng = &mut strings::seeded();
    let seeds = nodeadm_fuzz::seeds();
    for seed in &seeds {
        assert_eq!(nodeadm_fuzz::judge(seed), Some(true), "{}", String::from_utf8_lossy(seed));
    }
    for _ in 0..strings::setting("CASES", 3000) {
        let seed = rng.choice(&seeds).unwrap();
        nodeadm_fuzz::judge(&mutated(rng, seed));
    }
}
