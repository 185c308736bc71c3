//! Userdata, part by part, in the order in which nodeadm and cloud-init act on it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use nodeadm_node::encoding::from_base64;
use nodeadm_node::{limits, quoted};
use regex::Regex;

use super::cloud_config::CloudConfig;
use super::directives::{self, Scope};
use super::draft::Draft;
use super::{dedented, here_documents, node_config, pattern, placeholders, script};
use crate::unpack::{Error, Part, gzip, mime};

const NODE_CONFIG: &str = "application/node.eks.aws";
const SCRIPT: &str = "text/x-shellscript";
const CLOUD_CONFIG: &str = "text/cloud-config";
const JINJA: &str = "text/jinja2";
const BOOTHOOK: &str = "text/cloud-boothook";
/// The first lines by which cloud-init knows a type. The first that fits counts.
const MARKS: [(&str, &str); 9] = [
    ("#!/", SCRIPT),
    ("#! /", SCRIPT),
    ("#cloud-config-archive", "text/cloud-config-archive"),
    ("#cloud-config-jsonp", "text/cloud-config-jsonp"),
    ("#cloud-config", CLOUD_CONFIG),
    ("#cloud-boothook", BOOTHOOK),
    ("#include\n", "text/x-include-url"),
    ("#include-once\n", "text/x-include-once-url"),
    ("## template: jinja", JINJA),
];

/// Comments, and the tags of a template, which may come before the line that marks userdata.
static PREAMBLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\A(?:\s*(?:#+\r?\n|# .*\n|\{\{-? */\*[^{}]*\}\}|(?:%\{|\{[{%#]|\$\{).*\n))*"));
/// A part's headers, and a body that follows with no empty line. cloud-init reads that body, and our parser would not.
static UNSEPARATED_BODY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?mix) ^( Content-Type:\ *(?:text/x-shell|text/cloud-|application/node|multipart/).*\n
        (?: (?:[\ \t]+\S|Content-[\w-]+:|MIME-Version:|(?:X-)?Merge-Type:).*\n )* ) ( [\#$\{] | -- | apiVersion: | \w+\  )",
    )
});
static NODE_CONFIG_HEADER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?m)^(?:[\s{]*"|\{ *)?(?:apiVersion"?: *["']?node\.eks\.aws|kind"?: *["']?NodeConfig\b)"#)
});

/// In the order in which cloud-init runs them. Within a stage, scripts run by file name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Once,
    EveryBoot,
    EachInstance,
    User,
}

/// The name and text of each script, by its stage and file name.
type Scripts = BTreeMap<(Stage, String), (String, String)>;

/// Whether its first lines say that it is userdata.
pub(crate) fn is_marked(userdata: &str) -> bool {
    let start = userdata[PREAMBLE.find(userdata).map_or(0, |preamble| preamble.end())..].trim_start();
    mime::has_content_type(start) || marked_type(start).is_some()
}

/// Whether it is a NodeConfig or a template of one, and not something that has one inside.
pub(crate) fn is_node_config(text: &str) -> bool {
    let is_json = text.trim_start().starts_with("{\"") && text.contains("node.eks.aws/");
    (is_json || NODE_CONFIG_HEADER.is_match(&dedented(text)))
        && !is_marked(text)
        && here_documents::find(text).is_empty()
}

fn marked_type(body: &str) -> Option<&'static str> {
    MARKS.iter().find(|(mark, _)| body.trim_start().starts_with(mark)).map(|(_, content_type)| *content_type)
}

/// On an error, the draft's spec is as it was.
pub fn read(userdata: &str, draft: &mut Draft) -> Result<(), Error> {
    if userdata.len() > limits::CONTENT_BYTES {
        return Err(Error::ContentTooLarge(limits::CONTENT_BYTES));
    }
    let mut whole = split(&untemplated(userdata, draft))?;
    for (index, (part, _)) in whole.parts.iter_mut().enumerate() {
        // cloud-init fills in such a part, and then goes by its second line.
        if type_of(part) == JINJA {
            let template = part.body.trim_start().split_once('\n').unwrap_or_default().1;
            part.body = directives::resolve(&format!("part {}", index + 1), template, Scope::Everything, draft);
            part.content_type = marked_type(&part.body).unwrap_or(JINJA).to_owned();
        }
    }
    if whole.has_epilogue {
        draft.omit("the text after the closing MIME boundary", "nothing reads it there");
    }
    let (mut cloud_config, mut scripts) = (CloudConfig::default(), Scripts::new());
    for (index, (part, merge_type)) in whole.parts.iter().enumerate() {
        let name = if whole.parts.len() == 1 { "the userdata".to_owned() } else { format!("part {}", index + 1) };
        let mut add_script = |stage: Stage, draft: &mut Draft| {
            let file = if part.filename.is_empty() { format!("part-{:03}", index + 1) } else { part.filename.clone() };
            if let Some((earlier, _)) = scripts.insert((stage, file), (name.clone(), part.body.clone())) {
                draft.omit(&earlier, &format!("{name} has the same file name, and cloud-init ran only that"));
            }
        };
        match type_of(part) {
            _ if part.body.trim().is_empty() => {}
            _ if part.body.contains([char::REPLACEMENT_CHARACTER, '\0']) => draft.omit(&name, "it is not UTF-8 text"),
            _ if placeholders::is_only_masks(&placeholders::masked(&part.body)) => {
                draft.omit(&name, "it is only a placeholder; give migrate the text that it stands for");
            }
            NODE_CONFIG => node_config::merge(&name, &decoded(&part.body), draft),
            CLOUD_CONFIG => cloud_config.add(&name, &part.body, merge_type.as_deref(), draft),
            BOOTHOOK => {
                let body = part.body.trim_start().trim_start_matches("#cloud-boothook").trim_start();
                let first_line = if body.starts_with("#!") { "" } else { "#!/bin/sh\n" };
                script::run_first(&format!("the boothook in {name}"), &format!("{first_line}{body}"), draft);
            }
            SCRIPT => add_script(Stage::User, draft),
            "text/x-shellscript-per-once" => add_script(Stage::Once, draft),
            "text/x-shellscript-per-boot" => add_script(Stage::EveryBoot, draft),
            "text/x-shellscript-per-instance" => add_script(Stage::EachInstance, draft),
            other => draft.omit(&name, &format!("its type is {}; rewrite it as files or commands", quoted(other))),
        }
    }
    if let Some(runcmd) = cloud_config.apply(draft)
        && let Some((earlier, _)) = scripts.insert((Stage::User, "runcmd".to_owned()), ("runcmd".to_owned(), runcmd))
    {
        draft.omit(&earlier, "cloud-init wrote runcmd over it");
    }
    for ((stage, _), (name, body)) in scripts {
        if stage == Stage::EveryBoot {
            script::run_on_every_boot(&name, &body, draft);
        } else {
            script::run_once(&name, &body, draft);
        }
    }
    Ok(())
}

/// The userdata as a template's engine would have left it, except for its placeholders.
fn untemplated(userdata: &str, draft: &mut Draft) -> String {
    let mut text = directives::resolve("the userdata", &dedented(userdata), Scope::Userdata, draft);
    if text.contains("$${") {
        draft.inform("$${ is a template's way to write ${, and is now ${; write it back if Flux fills in the result");
        text = text.replace("$${", "${").replace("%%{", "%{");
    }
    if text.contains("${AWS::") {
        text = text.replace("${!", "${");
    }
    if is_marked(&text) {
        let preamble = PREAMBLE.find(&text).map_or(0, |preamble| preamble.end());
        let first_part = if marked_type(&text[preamble..]).is_none() { text.find("\n--") } else { None };
        let is_insert = |line: &str| placeholders::is_only_masks(&placeholders::masked(line));
        if text[..first_part.unwrap_or(preamble)].lines().any(is_insert) {
            draft.omit("what a placeholder adds before the first part", "give migrate the text that it stands for");
        }
        text.drain(..preamble);
    }
    text.trim_start().to_owned()
}

fn split(userdata: &str) -> Result<mime::Whole, Error> {
    if marked_type(userdata).is_none() && mime::has_content_type(userdata) {
        return mime::whole(&UNSEPARATED_BODY.replace_all(userdata, "$1\n$2"), limits::CONTENT_BYTES);
    }
    let part = Part {
        content_type: if is_node_config(userdata) { NODE_CONFIG } else { SCRIPT }.to_owned(),
        filename: String::new(),
        bytes: userdata.len(),
        is_compressed: false,
        body: userdata.to_owned(),
    };
    Ok(mime::Whole { parts: vec![(part, None)], has_epilogue: false })
}

/// For some types, cloud-init goes by the first line instead.
fn type_of(part: &Part) -> &str {
    let given = part.content_type.as_str();
    let is_open = part.is_compressed && given != NODE_CONFIG || [SCRIPT, "text/plain"].contains(&given);
    marked_type(&part.body).filter(|_| is_open).unwrap_or(given)
}

/// nodeadm undoes base64 and gzip whatever the headers say.
fn decoded(node_config: &str) -> String {
    let bytes = from_base64(node_config.as_bytes()).and_then(|bytes| gzip::decompress(bytes).ok());
    bytes.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_else(|| node_config.to_owned())
}
