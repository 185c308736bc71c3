//! Fills in a file that has `template: true`.

use handlebars::Handlebars;
use serde_json::{Value, json};

use crate::finding::quoted;
use crate::{FieldPath, Findings, Inputs, limits, rules};

/// No secret is among them.
fn variables(inputs: Inputs) -> Value {
    let (cluster, group) = (inputs.cluster, inputs.node_group);
    json!({
        "cluster": {
            "name": cluster.name,
            "apiServerEndpoint": cluster.endpoint,
            "cidr": cluster.service_range,
            "region": cluster.region,
        },
        "nodeGroup": {
            "name": group.name,
            "kind": group.kind,
            "namespace": group.namespace,
            "clusterName": group.cluster_name,
            "kubernetesVersion": group.kubernetes_version,
        },
    })
}

pub(super) fn fill(
    content: &[u8],
    inputs: Inputs,
    facts_used: &mut Vec<String>,
    path: &FieldPath,
    findings: &mut Findings,
) -> Option<Vec<u8>> {
    let variables = variables(inputs);
    let filled = str::from_utf8(content).map_err(|_| "the content is not text".to_owned()).and_then(|text| {
        facts_used.extend(vet(text, &variables)?);
        let mut engine = Handlebars::new();
        engine.set_strict_mode(true);
        engine.register_escape_fn(handlebars::no_escape);
        engine.render_template(text, &variables).map_err(|_| "a block or a tag is not closed".to_owned())
    });
    let report = |problem: String| {
        let groups = variables.as_object().into_iter().flatten();
        let names = groups.flat_map(|(group, names)| {
            names.as_object().into_iter().flat_map(move |names| names.keys().map(move |name| format!("{group}.{name}")))
        });
        let names = names.collect::<Vec<_>>().join(", ");
        findings.add(&rules::FILE_TEMPLATE, path, problem, format!("use {names}, or write \\{{{{ for literal braces"));
    };
    filled.map(String::into_bytes).map_err(report).ok()
}

/// Returns the values used. Runs before handlebars sees the text: strict mode misses a wrong name in
/// `#if`, and the parser and partials recurse without a limit.
fn vet(text: &str, variables: &Value) -> Result<Vec<String>, String> {
    let (mut used, mut depth, mut rest) = (Vec::new(), 0usize, text);
    for _ in 0..=limits::TEMPLATE_TAGS {
        let Some((before, after)) = rest.split_once("{{") else { return Ok(used) };
        if before.ends_with('\\') && !before.ends_with("\\\\") {
            rest = after;
            continue;
        }
        let (tag, after) = after.split_once("}}").ok_or("a {{ is never closed")?;
        rest = after;
        let (name, is_test) = match tag.trim_matches('~').split_whitespace().take(3).collect::<Vec<_>>()[..] {
            ["else"] if depth > 0 => continue,
            ["/if" | "/unless"] => {
                depth = depth.saturating_sub(1);
                continue;
            }
            ["#if" | "#unless", name] if depth < limits::TEMPLATE_DEPTH => (name, true),
            [name] => (name, false),
            _ => return Err(format!("{} is not a name, #if or #unless, or is nested too deeply", quoted(tag))),
        };
        depth += usize::from(is_test);
        match name.split_once('.').and_then(|(group, name)| variables[group][name].as_str()) {
            None => return Err(format!("the template names {}, which is unknown", quoted(name))),
            Some("") if !is_test => return Err(format!("{name} is not known for this node group")),
            Some(value) if value.len() > limits::TEMPLATE_VALUE_BYTES => return Err(format!("{name} is too long")),
            Some(value) => used.push(value.to_owned()),
        }
    }
    Err(format!("the template has over {} tags", limits::TEMPLATE_TAGS))
}
