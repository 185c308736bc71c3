//! How a new value is spelled, so that it looks like the text around it.

use nodeadm_node::yaml;
use serde_json::Value;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Block { indents_lists: bool },
    Flow,
    Json,
}

impl Style {
    pub fn of(text: &str, is_json: bool) -> Style {
        let indent = |line: &str| line.len() - line.trim_start_matches([' ', '-']).len();
        let mut pairs = text.lines().zip(text.lines().skip(1));
        let list = pairs.find(|(key, item)| key.ends_with(':') && item.trim_start().starts_with("- "));
        let indents_lists = list.is_none_or(|(key, item)| item.find('-') > Some(indent(key)));
        if is_json { Style::Json } else { Style::Block { indents_lists } }
    }

    pub(crate) fn within(self, is_flow: bool) -> Style {
        if is_flow && self != Style::Json { Style::Flow } else { self }
    }

    pub(crate) fn spell(self, value: &Value) -> String {
        let key = |key: &String| self.scalar(&key.as_str().into());
        match (self, value) {
            (Style::Block { indents_lists }, Value::Object(fields)) if !fields.is_empty() => {
                let entry = |(name, field): (&String, &Value)| match self.spell(field) {
                    _ if field.as_str().is_some_and(fits_literal_block) => {
                        format!("{}: |\n  {}", key(name), indented(field.as_str().unwrap_or_default().trim_end()))
                    }
                    text if !has_members(field) => format!("{}: {text}", key(name)),
                    text if field.is_array() && !indents_lists => format!("{}:\n{text}", key(name)),
                    text => format!("{}:\n  {}", key(name), indented(&text)),
                };
                Vec::from_iter(fields.iter().map(entry)).join("\n")
            }
            (Style::Block { .. }, Value::Array(items)) if !items.is_empty() => {
                Vec::from_iter(items.iter().map(|item| format!("- {}", indented(&self.spell(item))))).join("\n")
            }
            (_, Value::Object(fields)) => {
                let entries = fields.iter().map(|(name, field)| format!("{}: {}", key(name), self.spell(field)));
                format!("{{{}}}", Vec::from_iter(entries).join(", "))
            }
            (_, Value::Array(items)) => {
                format!("[{}]", Vec::from_iter(items.iter().map(|item| self.spell(item))).join(", "))
            }
            _ => self.scalar(value),
        }
    }

    fn scalar(self, value: &Value) -> String {
        let is_plain = |text: &str| {
            let fits = self != Style::Flow || !text.contains([',', '[', ']', '{', '}', ':', '?', '$']);
            fits && yaml::to_string(value).is_ok_and(|written| written.strip_suffix('\n') == Some(text))
        };
        value.as_str().filter(|text| self != Style::Json && is_plain(text)).map_or(value.to_string(), str::to_owned)
    }

    /// Spells a scalar that replaces the one spelled `was`, in the same quotes or block where it fits them.
    pub(crate) fn respell(self, was: &str, value: &Value) -> String {
        match (was.chars().next(), value.as_str()) {
            (Some('"'), _) => value.to_string(),
            (Some('\''), Some(text)) if !text.contains(char::is_control) => format!("'{}'", text.replace('\'', "''")),
            (Some('|'), Some(text)) => literal_block(was, text).unwrap_or_else(|| self.scalar(value)),
            _ => self.scalar(value),
        }
    }
}

fn literal_block(was: &str, text: &str) -> Option<String> {
    let (header, body) = was.split_once('\n')?;
    let indicators = header.split(' ').next()?;
    let text = if indicators.contains('-') { text } else { text.strip_suffix('\n')? };
    if text.starts_with(' ')
        || text.ends_with('\n')
        || indicators.contains(|indicator: char| indicator.is_ascii_digit())
    {
        return None;
    }
    let first = body.lines().find(|line| !line.trim().is_empty())?;
    let indent = &first[..first.len() - first.trim_start_matches(' ').len()];
    let lines =
        text.split('\n').map(|line| if line.is_empty() { "\n".to_owned() } else { format!("\n{indent}{line}") });
    Some(header.to_owned() + &String::from_iter(lines))
}

/// Whether a text of whole lines reads back the same from a plain `|` block.
fn fits_literal_block(text: &str) -> bool {
    let is_plain =
        |line: &str| !line.is_empty() && !line.ends_with(char::is_whitespace) && !line.contains(char::is_control);
    !text.starts_with(' ') && text.strip_suffix('\n').is_some_and(|lines| lines.split('\n').all(is_plain))
}

fn indented(text: &str) -> String {
    text.replace('\n', "\n  ")
}

pub(crate) fn has_members(value: &Value) -> bool {
    value.as_object().is_some_and(|fields| !fields.is_empty())
        || value.as_array().is_some_and(|items| !items.is_empty())
}
