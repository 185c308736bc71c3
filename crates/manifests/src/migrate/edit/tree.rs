//! Turns the difference between two values into edits of a lossless syntax tree.

use std::str::FromStr;

use serde_json::{Map, Value, json};
use similar::{Algorithm, capture_diff_slices};
use yaml_edit::{AsYaml, Mapping, Sequence, SyntaxKind, YamlFile, YamlNode};

use super::spelling::{Style, has_members};

/// Makes one pass of edits over one document. The caller reads the result back.
pub(crate) fn edited(text: &str, old: &Value, new: &Value, is_json: bool) -> Option<String> {
    let file = YamlFile::from_str(text).ok()?;
    update(&root(&file)?, old, new, Style::of(text, is_json))?;
    Some(file.to_string())
}

fn root(file: &YamlFile) -> Option<YamlNode> {
    let document = file.document()?;
    let collection = document.as_mapping().map(YamlNode::Mapping).or(document.as_sequence().map(YamlNode::Sequence));
    collection.or(document.as_scalar().map(YamlNode::Scalar))
}

fn node_of(value: &Value, style: Style) -> Option<YamlNode> {
    root(&YamlFile::from_str(&style.spell(value)).ok()?)
}

/// `None` if the node cannot become the new value, and must be replaced.
fn update(node: &YamlNode, old: &Value, new: &Value, style: Style) -> Option<()> {
    match (node, old, new) {
        _ if old == new => Some(()),
        (YamlNode::Mapping(mapping), Value::Object(old), Value::Object(new)) if !new.is_empty() => {
            let closing = space_before_brace(mapping);
            update_mapping(mapping, old, new, style.within(mapping.is_flow_style()))?;
            if space_before_brace(mapping).is_empty() { put_before_brace(mapping, &closing) } else { Some(()) }
        }
        (YamlNode::Sequence(sequence), Value::Array(old), Value::Array(new)) if !new.is_empty() => {
            update_sequence(sequence, old, new, style.within(sequence.is_flow_style()))
        }
        (YamlNode::Scalar(scalar), ..) if !old.is_null() && !has_members(new) => {
            scalar.set_value(&style.respell(&scalar.value(), new));
            Some(())
        }
        _ => None,
    }
}

/// What stands between a flow mapping's last entry and its brace, and goes when that entry is removed.
fn space_before_brace(mapping: &Mapping) -> String {
    let text = if mapping.is_flow_style() { mapping.to_string() } else { String::new() };
    let inside = text.trim_end().strip_suffix('}').unwrap_or_default();
    inside[inside.trim_end().len()..].to_owned()
}

fn put_before_brace(mapping: &Mapping, space: &str) -> Option<()> {
    if space.is_empty() {
        return Some(());
    }
    let sample = root(&YamlFile::from_str(&format!("{{{space}}}")).ok()?)?;
    let parts = sample.as_node()?.descendants_with_tokens();
    let tokens =
        Vec::from_iter(parts.filter(|part| part.as_token().is_some_and(|token| token.text().trim().is_empty())));
    let node = mapping.as_node()?;
    let brace = node.children_with_tokens().position(|part| part.kind() == SyntaxKind::RIGHT_BRACE)?;
    node.splice_children(brace..brace, tokens);
    Some(())
}

fn update_mapping(mapping: &Mapping, old: &Map<String, Value>, new: &Map<String, Value>, style: Style) -> Option<()> {
    let key_of = |name: &str| node_of(&name.into(), style);
    let mut removed = Vec::from_iter(old.keys().filter(|name| !new.contains_key(*name)));
    for (name, value) in new.iter().filter(|(name, value)| old.get(*name) != Some(value)) {
        if let Some(was) = old.get(name) {
            update_entry(mapping, name, was, value, style)?;
        } else if let Some(index) = forerunner(name, value, &removed, old) {
            let former = removed.remove(index);
            if mapping.rename_key(former.as_str(), key_of(name)?) && old[former] != *value {
                mapping.set(key_of(name)?, node_of(value, style.within(is_flow_mapping(mapping.get(name))))?);
            }
        } else if name == "metadata" && mapping.contains_key("kind") {
            mapping.insert_after("kind", key_of(name)?, node_of(value, style)?);
        } else {
            mapping.set(key_of(name)?, node_of(value, style)?);
        }
    }
    for name in removed {
        // A key that is not there was merged in. The next pass adds the others that came with it.
        if mapping.remove(name.as_str()).is_none() {
            mapping.remove("<<");
        }
    }
    Some(())
}

/// The removed key whose place a new one takes: one with the same value, or one whose name starts with the new name.
fn forerunner(name: &str, value: &Value, removed: &[&String], old: &Map<String, Value>) -> Option<usize> {
    let same_value = removed.iter().position(|former| old[*former] == *value);
    same_value.or_else(|| removed.iter().position(|former| former.starts_with(name)))
}

fn update_entry(mapping: &Mapping, name: &str, old: &Value, new: &Value, style: Style) -> Option<()> {
    let key = node_of(&name.into(), style)?;
    let Some(node) = mapping.get(name) else {
        mapping.set(key, node_of(new, style)?);
        return Some(());
    };
    let becomes_template = new.pointer("/template/spec").filter(|_| has_members(old) && old["template"].is_null());
    if becomes_template.is_some_and(|spec| update(&node, old, spec, style).is_some()) {
        let is_flow = is_flow_mapping(mapping.get(name));
        let wrapper = node_of(&json!({"template": {"spec": 0}}), style.within(is_flow))?;
        wrapper.get("template")?.as_mapping()?.set("spec", node);
        mapping.set(key, wrapper);
    } else if update(&node, old, new, style).is_none() {
        mapping.set(key, node_of(new, style)?);
    }
    Some(())
}

fn is_flow_mapping(node: Option<YamlNode>) -> bool {
    node.is_some_and(|node| node.as_mapping().is_some_and(Mapping::is_flow_style))
}

fn update_sequence(sequence: &Sequence, old: &[Value], new: &[Value], style: Style) -> Option<()> {
    let [old_texts, new_texts] = [old, new].map(|items| Vec::from_iter(items.iter().map(Value::to_string)));
    let nodes = Vec::from_iter(sequence.values());
    // From the end, so that the indexes before each edit stay true.
    for change in capture_diff_slices(Algorithm::Patience, &old_texts, &new_texts).iter().rev() {
        let (was, is) = (change.old_range(), change.new_range());
        let paired = was.len().min(is.len());
        for added in new[is.start + paired..is.end].iter().rev() {
            sequence.insert(was.end, node_of(added, style)?);
        }
        for index in (was.start + paired..was.end).rev() {
            sequence.remove(index);
        }
        for (index, item) in was.zip(&new[is]) {
            if update(nodes.get(index)?, &old[index], item, style).is_none() {
                sequence.set(index, node_of(item, style)?);
            }
        }
    }
    Some(())
}
