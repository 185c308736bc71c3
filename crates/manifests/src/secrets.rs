//! Where YAML or JSON holds secrets. It reads the parser's events, which also tell of values that a later key replaces.

use std::collections::HashMap;
use std::ops::Range;

use granit_parser::{Event, ScalarStyle};
use nodeadm_node::credentials::{self, is_secret, is_secret_name};
use nodeadm_node::yaml;

/// Everything below one of these keys is secret.
const SECRET_TREES: [&str; 6] = [
    "data",
    "stringData",
    "kubectl.kubernetes.io/last-applied-configuration",
    "staticPodURLHeader",
    "chpasswd",
    "ssh_keys",
];
const ENVIRONMENT: &str = "environment";

/// Whether to hide the values of all environment and ClusterClass variables, or only those that look like credentials.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Variables {
    All,
    Credentials,
}

/// Whether the value at this path, such as `spec.users[0].passwd`, is secret whatever it is.
pub fn is_secret_path(path: &str, variables: Variables) -> bool {
    let mut keys = path.rsplit(['.', '[', ']', '"']).filter(|key| !key.is_empty());
    keys.clone().next().is_some_and(is_secret_name)
        || keys.any(|key| SECRET_TREES.contains(&key) || (key == ENVIRONMENT && variables == Variables::All))
}

/// The byte ranges to hide, in order.
pub fn in_yaml(text: &str, variables: Variables) -> Vec<Range<usize>> {
    walk(text, variables).unwrap_or_else(|| in_unreadable(text))
}

/// With no structure to go by, one word that hints at a secret hides everything.
pub fn in_unreadable(text: &str) -> Vec<Range<usize>> {
    let mut words = text.split(|character: char| !character.is_ascii_alphanumeric() && !"_-".contains(character));
    let has_hint = text.contains('@')
        || words.any(|word| {
            [ENVIRONMENT, "variables"].contains(&word) || SECRET_TREES.contains(&word) || is_secret_name(word)
        });
    has_hint.then_some(0..text.len()).into_iter().collect()
}

/// What is known of a value from the keys above it.
#[derive(Clone, Default)]
struct Context {
    name: String,
    is_in_secret_tree: bool,
    /// Below the `variables` of a Cluster or a class.
    is_in_variables: bool,
    is_variable_value: bool,
}

/// A collection whose end has not come yet.
#[derive(Default)]
struct Open {
    context: Context,
    is_map: bool,
    /// The key whose value comes next.
    key: Option<String>,
    /// A variable's `name` or a patch's `path`, which says what its `value` is.
    subject: String,
    anchor: usize,
    start: usize,
}

impl Open {
    fn wants_key(&self) -> bool {
        self.is_map && self.key.is_none()
    }

    fn context_of_next(&self) -> Context {
        let Some(key) = &self.key else { return self.context.clone() };
        Context {
            name: if key == "value" { self.subject.clone() } else { key.clone() },
            is_in_secret_tree: self.context.is_in_secret_tree || SECRET_TREES.contains(&key.as_str()),
            is_in_variables: self.context.is_in_variables || key == "variables",
            is_variable_value: self.context.is_variable_value
                || key == ENVIRONMENT
                || (key == "value" && self.subject.contains(ENVIRONMENT))
                || (self.context.is_in_variables && ["value", "default"].contains(&key.as_str())),
        }
    }

    /// Moves past a key or a value. `text` is empty unless that is a scalar. Only the last 100 bytes of a name are kept,
    /// which are enough to tell whether it names a secret.
    fn advance(&mut self, text: &str) {
        let name = || text[text.ceil_char_boundary(text.len().saturating_sub(100))..].to_owned();
        match self.key.take().as_deref() {
            Some("name" | "path") => self.subject = name(),
            None if self.is_map => self.key = Some(name()),
            _ => {}
        }
    }
}

/// `None` if it is not YAML.
fn walk(text: &str, variables: Variables) -> Option<Vec<Range<usize>>> {
    let (mut found, mut open, mut anchors) = (Vec::new(), Vec::<Open>::new(), HashMap::new());
    let within = |range: Range<usize>| {
        let inner = credentials::find(text.get(range.clone()).unwrap_or_default());
        inner.into_iter().map(move |inner| range.start + inner.start..range.start + inner.end)
    };
    let mut scalar_end = 0;
    for event in yaml::events(text) {
        let (event, span) = event.ok()?;
        let range = span.byte_range().unwrap_or_default();
        let context = open.last().map(Open::context_of_next).unwrap_or_default();
        let is_key = open.last().is_some_and(Open::wants_key);
        let hides = |value: &str| {
            let is_variable = context.is_variable_value && variables == Variables::All;
            context.is_in_secret_tree || (!is_key && (is_variable || is_secret(&context.name, value)))
        };
        let mut finished = "";
        match &event {
            Event::Scalar(value, style, anchor, _) => {
                // Comments stand between scalars.
                found.extend(within(scalar_end..range.start));
                scalar_end = range.end;
                if hides(value) && !["true", "false", ""].contains(&&**value) {
                    found.push(range.clone());
                } else if !credentials::find(value).is_empty() {
                    let is_as_written = *style == ScalarStyle::Literal || text.get(range.clone())?.contains(&**value);
                    if is_as_written { found.extend(within(range.clone())) } else { found.push(range.clone()) }
                }
                anchors.insert(*anchor, range);
                finished = value;
            }
            Event::Alias(anchor) => found.extend(anchors.get(anchor).filter(|_| hides("@")).cloned()),
            Event::SequenceStart(_, anchor, _) | Event::MappingStart(_, anchor, _) => {
                let is_map = matches!(event, Event::MappingStart(..));
                open.push(Open { context, is_map, anchor: *anchor, start: range.start, ..Default::default() });
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let closed = open.pop()?;
                anchors.insert(closed.anchor, closed.start..range.end);
            }
            _ => continue,
        }
        if let Some(parent) = open.last_mut() {
            parent.advance(finished);
        }
    }
    found.extend(within(scalar_end..text.len()));
    // A block's range ends with the line break and the indentation after it.
    let trimmed = |range: Range<usize>| Some(range.start..range.start + text.get(range)?.trim_end().len());
    Some(credentials::merged(credentials::merged(found).into_iter().map(trimmed).collect::<Option<_>>()?))
}
