//! Runs handlebars on a file that has `template: true`. It takes quadratic time on some plain text, such as a long run
//! of backslashes.
//!
//! The worker is given markers in the place of the variables' values, and they are replaced afterwards. So a template is
//! parsed once, however many node groups and Kubernetes versions it is filled in for.

use handlebars::Handlebars;
use serde_json::Value;

use super::{Finished, Job, Stopped};
use crate::encoding::{digest_fields, from_base64, gunzip, gzip, to_base64};
use crate::limits;

/// The output is compressed, because a file that fits in the userdata may be larger than a job's output can be.
pub const JOB: Job<(String, Value), Option<String>> = Job { name: "handlebars", work: render_compressed };

/// `variables` holds groups of strings. The output is `None` if the template is malformed.
pub(crate) fn fill(template: &str, variables: &Value) -> Result<Finished<Option<String>>, Stopped> {
    // No text can hold its own digest.
    let delimiter = digest_fields([template]);
    let mut markers = Value::Null;
    for (group, members) in variables.as_object().into_iter().flatten() {
        for (name, value) in members.as_object().into_iter().flatten() {
            // An empty value stays empty, since `#if` takes it for false.
            let marker = if value == "" { String::new() } else { format!("{delimiter}/{group}/{name}{delimiter}") };
            markers[group][name] = marker.into();
        }
    }
    let Finished { output, cpu_time } = JOB.run(&(template.to_owned(), markers))?;
    let output = output.and_then(|packed| {
        let marked = gunzip(&from_base64(packed.as_bytes())?, limits::WORK_BYTES).ok()?;
        let pieces = str::from_utf8(&marked).ok()?.split(&delimiter).enumerate();
        pieces
            .map(|(index, piece)| if index % 2 == 0 { Some(piece) } else { variables.pointer(piece)?.as_str() })
            .collect()
    });
    Ok(Finished { output, cpu_time })
}

fn render_compressed((template, variables): (String, Value)) -> Option<String> {
    render(&template, &variables).map(|text| to_base64(&gzip(text.as_bytes())))
}

fn render(template: &str, variables: &Value) -> Option<String> {
    let mut engine = Handlebars::new();
    engine.set_strict_mode(true);
    engine.register_escape_fn(handlebars::no_escape);
    engine.render_template(template, variables).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markers_give_what_the_values_themselves_give() {
        for template in [
            "",
            "{{a.b}}{{a.b}} é \\{{a.b}} \\\\{{a.b}}",
            "  {{#if a.b}}\n  x {{~a.b~}} y\n  {{else}}\n z\n  {{/if}}\n",
            "{{#if a.empty}}x{{/if}}{{#unless a.empty}}\n  {{a.b}}\n{{/unless}}",
            "{{#if a.b}}",
        ] {
            let value = format!(" <b>\n{0}/a/b{0}\n", digest_fields([template]));
            let variables = serde_json::json!({"a": {"b": value, "empty": ""}});
            assert_eq!(fill(template, &variables).unwrap().output, render(template, &variables), "{template}");
        }
    }
}
