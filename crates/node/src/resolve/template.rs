//! Fills in a file that has `template: true`.

use std::time::Duration;

use serde_json::{Value, json};

use crate::budget::Budget;
use crate::isolation::file_template;
use crate::quoted;
use crate::{FaultKind, Faults, FieldPath, Inputs, limits};

/// The values that a template can name. None of them is a secret.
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

/// Fills in the templates of one render.
pub(super) struct Templates<'a> {
    inputs: Inputs<'a>,
    /// Built when the first template is filled in.
    variables: Option<Value>,
    /// What is left of the CPU time that all templates of a spec share. `None` once it is used up.
    parse_time_left: Option<Duration>,
    /// The value of each tag that names one, in order.
    pub(crate) facts_used: Vec<String>,
}

impl<'a> Templates<'a> {
    pub fn new(inputs: Inputs<'a>) -> Templates<'a> {
        Templates { inputs, variables: None, parse_time_left: Some(limits::PARSER_CPU_TIME), facts_used: Vec::new() }
    }

    pub fn fill(
        &mut self,
        content: &[u8],
        path: &FieldPath,
        budget: &mut Budget,
        faults: &mut Faults,
    ) -> Option<Vec<u8>> {
        let variables = &*self.variables.get_or_insert_with(|| variables(self.inputs));
        let Ok(text) = str::from_utf8(content) else {
            report("the content is not text".to_owned(), variables, path, faults);
            return None;
        };
        // The text is charged and not the result, because a large template can render to nothing.
        budget.charge(text.len() + text.matches("{{").count() * limits::TEMPLATE_TAG_WORK_BYTES, path, faults)?;
        let used = match vet(text, variables) {
            Ok(used) => used,
            Err(problem) => {
                report(problem, variables, path, faults);
                return None;
            }
        };
        budget.charge(used.iter().map(|value| value.len()).sum(), path, faults)?;
        let time_left = self.parse_time_left?;
        let finished = file_template::fill(text, variables).ok();
        self.parse_time_left = finished.as_ref().and_then(|finished| time_left.checked_sub(finished.cpu_time));
        if self.parse_time_left.is_none() {
            let problem = "with this the spec's templates take too much time or memory to fill in";
            faults.add(FaultKind::InputLimit, path, problem, "move the long text to a file without template: true");
            return None;
        }
        self.facts_used.extend(used.into_iter().map(str::to_owned));
        let Some(filled) = finished?.output else {
            report("a block or a tag is not closed".to_owned(), variables, path, faults);
            return None;
        };
        Some(filled.into_bytes())
    }
}

fn report(problem: String, variables: &Value, path: &FieldPath, faults: &mut Faults) {
    let mut names = Vec::new();
    for (group, members) in variables.as_object().into_iter().flatten() {
        names.extend(members.as_object().into_iter().flatten().map(|(name, _)| format!("{group}.{name}")));
    }
    let fix = format!("use {}, or write \\{{{{ for literal braces", names.join(", "));
    faults.add(FaultKind::FileTemplate, path, problem, fix);
}

/// Returns the values used. Runs before handlebars sees the text: strict mode misses a wrong name in
/// `#if`, and the parser and partials recurse without a limit.
fn vet<'v>(text: &str, variables: &'v Value) -> Result<Vec<&'v str>, String> {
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
            Some(value) => used.push(value),
        }
    }
    Err(format!("the template has over {} tags", limits::TEMPLATE_TAGS))
}
