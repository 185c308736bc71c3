//! Flux's `postBuild` variables, and the forms in which a manifest may use them.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use globset::Glob;
use nodeadm_node::Segment;

use crate::object::Object;

const DEFAULTS: [&str; 5] = [":=", ":-", ":?", ":+", "="];
/// A longer one comes before its own beginning.
const OPERATORS: [&str; 13] = [",,", ",", "^^", "^", "//", "/#", "/%", "/", "##", "#", "%%", "%", ":"];
const DEEPEST: usize = 32;
const LONGEST_RESULT: usize = 32 << 20;

pub(super) struct Variable {
    /// `None` if it is encrypted.
    pub value: Option<String>,
    /// The object that defines it, and where.
    pub holder: Rc<Object>,
    pub path: Vec<Segment>,
}

/// Which of the ConfigMaps and Secrets that define variables are not in the files.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Missing {
    #[default]
    None,
    Optional,
    Required,
}

#[derive(Default)]
pub(super) struct Variables {
    pub defined: BTreeMap<String, Variable>,
    pub missing: Missing,
}

#[derive(Debug, thiserror::Error)]
#[error("Flux cannot fill in its variables, because of a `${{` that it cannot read; write `$${{` for the shell's own")]
pub(super) struct BadSubstitution;

/// `None` if the value is not at hand.
type Expanded = Result<Option<String>, BadSubstitution>;

impl Variables {
    /// A variable whose value is not at hand stays as it is written. What comes from a Secret is added to `secrets`.
    pub fn fill(&self, text: &str, secrets: &mut BTreeSet<String>) -> Result<String, BadSubstitution> {
        let (mut filled, mut reader) = (String::new(), Reader { rest: text, variables: self, secrets });
        while let Some(dollar) = reader.rest.find('$') {
            filled += &reader.rest[..dollar];
            let start = &reader.rest[dollar..];
            reader.rest = &start[1..];
            if reader.skip("{") {
                let value = reader.expansion(0)?;
                filled += value.as_deref().unwrap_or(&start[..start.len() - reader.rest.len()]);
            } else {
                reader.skip("$");
                filled.push('$');
            }
            if filled.len() > LONGEST_RESULT {
                return Err(BadSubstitution);
            }
        }
        Ok(filled + reader.rest)
    }

    fn value(&self, name: &str, has_default: bool) -> Option<String> {
        match (self.defined.get(name), self.missing) {
            (Some(variable), _) => variable.value.clone(),
            (None, Missing::None) => Some(String::new()),
            (None, Missing::Optional) => has_default.then(String::new),
            (None, Missing::Required) => None,
        }
    }
}

struct Reader<'a> {
    rest: &'a str,
    variables: &'a Variables,
    secrets: &'a mut BTreeSet<String>,
}

impl Reader<'_> {
    fn skip(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    /// Reads from after `${` to after `}`.
    fn expansion(&mut self, depth: usize) -> Expanded {
        let is_length = self.skip("#");
        let end = self.rest.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(self.rest.len());
        let name;
        (name, self.rest) = self.rest.split_at(end);
        let operator = DEFAULTS.into_iter().chain(OPERATORS).find(|it| !is_length && self.skip(it)).unwrap_or_default();
        if name.is_empty() || depth > DEEPEST {
            return Err(BadSubstitution);
        }
        let arguments = self.arguments(operator, depth)?;
        if !self.skip("}") {
            return Err(BadSubstitution);
        }
        let has_default = DEFAULTS.contains(&operator);
        let Some(value) = self.variables.value(name, has_default) else { return Ok(None) };
        let is_secret = self.variables.defined.get(name).is_some_and(|it| it.holder.kind() == "Secret");
        let result = match arguments.into_iter().collect::<Option<Vec<_>>>() {
            _ if is_length => return Ok(Some(value.len().to_string())),
            _ if has_default && !value.is_empty() => value,
            Some(arguments) if has_default => arguments.concat(),
            Some(arguments) => apply(operator, &value, &arguments).ok_or(BadSubstitution)?,
            None => return Ok(None),
        };
        self.secrets.extend(is_secret.then(|| result.clone()));
        Ok(Some(result))
    }

    fn arguments(&mut self, operator: &str, depth: usize) -> Result<Vec<Option<String>>, BadSubstitution> {
        let mut arguments = Vec::new();
        match operator {
            "" | "," | ",," | "^" | "^^" => {}
            "#" | "##" | "%" | "%%" => arguments.push(self.argument("}", false, depth)?),
            ":" => {
                arguments.push(self.argument(":}", false, depth)?);
                if self.skip(":") {
                    arguments.push(self.argument("}", false, depth)?);
                }
            }
            "/" | "//" | "/#" | "/%" => {
                arguments.push(self.argument("/", true, depth)?);
                if !self.rest.starts_with('/') {
                    return Err(BadSubstitution);
                }
                self.rest = self.rest.trim_start_matches('/');
                if !self.rest.starts_with('}') {
                    arguments.push(self.argument("}", true, depth)?);
                }
            }
            _ => {
                while !self.rest.starts_with('}') {
                    arguments.push(self.argument("}", false, depth)?);
                }
            }
        }
        Ok(arguments)
    }

    /// Reads one expansion, or a text that ends before the next expansion or one of `ends`.
    fn argument(&mut self, ends: &str, has_escapes: bool, depth: usize) -> Expanded {
        if self.skip("${") {
            return self.expansion(depth + 1);
        }
        let mut argument = String::new();
        while let Some(next) = self.rest.chars().next().filter(|it| !ends.contains(*it) && !self.rest.starts_with("${"))
        {
            match ["$$", "\\/", "\\\\"].into_iter().find(|escape| has_escapes && self.skip(escape)) {
                Some(escape) => argument += &escape[1..],
                None => {
                    argument.push(next);
                    self.rest = &self.rest[next.len_utf8()..];
                }
            }
        }
        if argument.is_empty() { Err(BadSubstitution) } else { Ok(Some(argument)) }
    }
}

/// `None` where Flux fails, or the result would be far too long.
fn apply(operator: &str, value: &str, arguments: &[String]) -> Option<String> {
    let (initial, tail) = value.split_at(value.chars().next().map_or(0, char::len_utf8));
    Some(match (operator, arguments) {
        (",", _) => initial.to_lowercase() + tail,
        (",,", _) => value.to_lowercase(),
        ("^", _) => initial.to_uppercase() + tail,
        ("^^", _) => value.to_uppercase(),
        ("/", [old, new @ ..]) => value.replacen(old, &new.concat(), 1),
        ("//", [_, new]) if value.len().saturating_mul(new.len()) > LONGEST_RESULT => return None,
        ("//", [old, new @ ..]) => value.replace(old, &new.concat()),
        ("/#", [old, new]) => value.strip_prefix(old).map_or(value.to_owned(), |rest| format!("{new}{rest}")),
        ("/%", [old, new]) => value.strip_suffix(old).map_or(value.to_owned(), |rest| format!("{rest}{new}")),
        ("#" | "##" | "%" | "%%", [pattern]) => trimmed(operator, value, pattern).unwrap_or(value).to_owned(),
        (":", _) => match arguments.iter().map(|it| it.parse()).collect::<Result<Vec<isize>, _>>().as_deref() {
            Ok([start, length @ ..]) => {
                let start = usize::try_from(*start).unwrap_or(value.len().saturating_add_signed(*start));
                let rest = value.as_bytes().get(start..).unwrap_or_default();
                let length = length.first().map_or(Some(rest.len()), |length| usize::try_from(*length).ok())?;
                String::from_utf8_lossy(&rest[..length.min(rest.len())]).into_owned()
            }
            _ => value.to_owned(),
        },
        _ => value.to_owned(),
    })
}

/// Takes off the shortest or longest beginning or end that matches a pattern.
fn trimmed<'a>(operator: &str, value: &'a str, pattern: &str) -> Option<&'a str> {
    let pattern = Glob::new(pattern).ok()?.compile_matcher();
    let splits = (0..=value.len()).filter_map(|at| value.split_at_checked(at));
    let parts = splits.map(|(head, tail)| if operator.starts_with('#') { (head, tail) } else { (tail, head) });
    let kept = parts.filter(|(cut, _)| !cut.is_empty() && pattern.is_match(cut)).map(|(_, kept)| kept);
    if operator.len() == 1 { kept.max_by_key(|kept| kept.len()) } else { kept.min_by_key(|kept| kept.len()) }
}
