//! Files that are neither plain userdata nor plain manifests: templates of either, CloudFormation, Terraform, and
//! scripts that write userdata or manifests.

use std::path::Path;
use std::sync::LazyLock;

use nodeadm_node::limits;
use regex::Regex;
use serde_json::Value;

use super::draft::{Draft, shown};
use super::here_documents::HereDocument;
use super::shell_variables::literal_variables;
use super::{
    Imported, dedented, here_documents, is_source, lenient_yaml, pattern, placeholders, spliced, text, userdata,
};
use crate::input::{self, Decoded};
use crate::migrate::file::YamlFile;
use crate::unpack::mime;

/// This bounds the output of one file.
const MOST_TEMPLATES: usize = 100;

static TERRAFORM_BLOCK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?m)^(?:(?:resource|data|module) +"|locals +\{)"#));
static SOURCE_KIND: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?m)^\s*kind: ["']?(?:EC2NodeClass|NodePool|ClusterConfig)\b"#));
static KIND: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^kind: (\w+)"));
/// What clusterctl or Flux can fill in.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\$\{\w+(?::?[-=][^{}]*)?\}$"));

#[derive(Default)]
pub(crate) struct Found {
    pub imported: Imported,
    /// Karpenter's and eksctl's documents, which are imported together with those of the other files.
    pub documents: Vec<Value>,
}

/// `None` for any other file, and for a manifest that can be edited as it stands.
pub(crate) fn read(path: &Path, stem: &str, bytes: &[u8]) -> Option<Found> {
    let text = Decoded::strict(bytes).ok()?.normalized();
    let is_about_nodes = mentions_bootstrap(&text) || SOURCE_KIND.is_match(&text);
    let written = written_sources(&text);
    if !is_about_nodes || (text.contains("cluster.x-k8s.io/v") && written.is_empty()) {
        return None;
    }
    let is_yaml = || YamlFile::read(path, bytes).is_some();
    let (mut found, mut file) = (Found::default(), Draft::default());
    let mut userdata = Vec::new();
    if !written.is_empty() || TERRAFORM_BLOCK.is_match(&text) {
        let is_terraform = written.is_empty();
        let in_terraform = here_documents::find(&text).into_iter().filter(|_| is_terraform);
        let named =
            in_terraform.map(|it| (it.command.split('=').next().unwrap_or_default().trim(), it.body.to_owned()));
        for (argument, body) in named.chain(written.into_iter().map(|body| ("the script", body))) {
            let body = dedented(&body);
            if SOURCE_KIND.is_match(&body) {
                found.documents.extend(lenient_yaml::read("a here-document", &body, &mut file));
            } else if userdata::is_marked(&body) || userdata::is_node_config(&body) {
                userdata.push((stem.to_owned(), body));
            } else {
                let why = "if the nodes ran it, add it to preNodeadmCommands";
                file.omit(&format!("the here-document of {}", shown(argument)), why);
            }
        }
        if is_terraform && userdata.is_empty() && found.documents.is_empty() {
            return None;
        }
        file.leave(if is_terraform {
            "only its here-documents are read, each by itself; join the templates that are of one node group"
        } else {
            "it is taken for a script that no node runs, and only the userdata and manifests that it writes are read"
        });
    } else if SOURCE_KIND.is_match(&text) {
        if !(placeholders::is_in(&text) || text.contains("%{")) || is_yaml() {
            return None;
        }
        found.documents = lenient_yaml::read("the file", &text, &mut file);
    } else if ["Fn::", "!Sub", "!Base64"].iter().any(|function| text.contains(function)) {
        let document = input::whole_documents(&text).ok()?.into_iter().next()?;
        collect_userdata(stem, &document.value, document.has_unknown_tag, &mut userdata, &mut file);
        if userdata.is_empty() && file.notes.is_empty() {
            return None;
        }
        file.leave("only its userdata is read; its other settings belong on the AWSMachineTemplate");
    } else if is_bare_userdata(path, &text, is_yaml) {
        userdata.push((stem.to_owned(), text));
    } else {
        return None;
    }

    for other in found.documents.extract_if(.., |document| !is_source(document)) {
        file.inform(format!(
            "its {} is no source of node settings, and is passed over",
            shown(super::text(&other["kind"]))
        ));
    }
    if userdata.len() > MOST_TEMPLATES {
        file.omit("the rest of the file", &format!("the limit is {MOST_TEMPLATES} templates"));
    }
    let has_several = userdata.len() > 1;
    for (index, (name, body)) in userdata.iter().take(MOST_TEMPLATES).enumerate() {
        let name = if has_several && name == stem { format!("{name}-{}", index + 1) } else { name.clone() };
        let mut draft = Draft::default();
        if let Err(error) = userdata::read(body, &mut draft) {
            file.omit(&format!("the userdata of {}", shown(&name)), &error.to_string());
            continue;
        }
        let Imported { templates, notes } = draft.finish(&name);
        found.imported.templates.extend(templates);
        for mut note in notes {
            note.text.insert_str(0, &if has_several { format!("for {}, ", shown(&name)) } else { String::new() });
            file.add(note);
        }
    }
    found.imported.notes = file.notes;
    Some(found)
}

/// What a script writes that is userdata with a NodeConfig, or a manifest of Karpenter's or eksctl's. Such a script runs
/// on its owner's machine, unless it also runs nodeadm.
pub(crate) fn written_sources(script: &str) -> Vec<String> {
    if !script.starts_with("#!") || script.len() > limits::CONTENT_BYTES / 4 {
        return Vec::new();
    }
    let mut documents = here_documents::find(script);
    let outside = spliced(script, documents.iter().map(|document| document.place.clone()).collect(), "");
    if outside.lines().any(|line| line.contains("nodeadm init") && !line.trim_start().starts_with('#')) {
        return Vec::new();
    }
    let variables = literal_variables(&outside);
    documents.retain(|HereDocument { body, .. }| {
        SOURCE_KIND.is_match(body) || (body.contains("node.eks.aws") && mime::has_content_type(&dedented(body)))
    });
    documents.iter().map(|document| document.text(&variables)).collect()
}

fn mentions_bootstrap(text: &str) -> bool {
    ["node.eks.aws", "nodeadm init", "/etc/eks/bootstrap.sh"].iter().any(|words| text.contains(words))
}

/// Whether it is a template of one NodeConfig, or a script that lacks its first line.
fn is_bare_userdata(path: &Path, text: &str, is_yaml: impl Fn() -> bool) -> bool {
    if text.contains("```") || KIND.captures_iter(text).any(|kind| &kind[1] != "NodeConfig") {
        return false;
    }
    let is_manifest = input::has_manifest_extension(path);
    if !userdata::is_node_config(text) {
        return !is_manifest && !here_documents::find(text).is_empty() && !is_yaml();
    }
    let settings = String::from_iter(text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with('#')));
    let mut all = placeholders::find(&settings).peekable();
    let is_templated = all.peek().is_some() || text.contains("%{");
    let has_only_variables = is_manifest && all.all(|place| VARIABLE.is_match(&settings[place]));
    let is_one_of_several = KIND.find_iter(text).count() > 1;
    is_templated && !((has_only_variables || is_one_of_several) && is_yaml())
}

/// Collects the userdata of EKS nodes in a CloudFormation template, each with the name of its resource.
fn collect_userdata(name: &str, value: &Value, has_tags: bool, found: &mut Vec<(String, String)>, file: &mut Draft) {
    for (key, inner) in value.as_object().into_iter().flatten() {
        if key != "UserData" && key != "Fn::Base64" {
            collect_userdata(if inner["Type"].is_string() { key } else { name }, inner, has_tags, found, file);
        } else if mentions_bootstrap(&inner.to_string()) {
            match joined(inner, has_tags) {
                Some(body) => found.push((name.to_owned(), body)),
                None => file.omit(&format!("the UserData of {}", shown(name)), "give migrate an instance's userdata"),
            }
        }
    }
}

/// The text that CloudFormation's functions make, with a placeholder for each reference.
///
/// The YAML reader passes over tags, so in a list that is joined, `!Ref Name` could not be told from the text `Name`.
fn joined(value: &Value, has_tags: bool) -> Option<String> {
    let substituted = |template: &Value| Some(template.as_str()?.replace("${!", "${"));
    match value {
        Value::String(_) if has_tags => substituted(value),
        Value::String(text) => Some(text.clone()),
        Value::Array(arguments) if arguments.get(1).is_some_and(Value::is_object) => substituted(&arguments[0]),
        Value::Object(call) => match call.iter().next()? {
            (function, inner) if function == "Fn::Base64" => joined(inner, has_tags),
            (function, inner) if function == "Fn::Sub" => joined(inner, true),
            (function, inner) if function == "Fn::Join" && !has_tags => {
                let reference = |piece: &Value| format!("${{{}}}", piece["Ref"].as_str().unwrap_or("reference"));
                let pieces = inner[1].as_array()?.iter().map(|piece| joined(piece, false).unwrap_or(reference(piece)));
                Some(Vec::from_iter(pieces).join(Some(text(&inner[0])).filter(|separator| separator.len() < 9)?))
            }
            _ => None,
        },
        _ => None,
    }
}
