//! Scripts that write a NodeConfig and run `nodeadm init` themselves.
//!
//! Our nodes run nodeadm after the commands. So the settings go into the spec, and `true` takes the place of the
//! commands that wrote and read them. If a NodeConfig is not spelt out, the script stays whole and a note names the file.

use std::ops::Range;
use std::sync::LazyLock;

use nodeadm_node::quoted;
use regex::Regex;

use super::draft::Draft;
use super::here_documents::{self, HereDocument};
use super::shell_variables::{Variables, expanded, is_literal_assignment, literal_variables};
use super::{dedented, node_config, pattern, script, spliced, userdata};

const DROP_IN_FOLDER: &str = "/etc/eks/nodeadm.d";
// These bound the work, as the script is searched again for each file.
const MOST_BYTES: usize = 128 << 10;
const MOST_FILES: usize = 20;

static INIT: LazyLock<Regex> = LazyLock::new(|| {
    command(r#"["$\{\w/.-]*(?i:nodeadm)(?:_\w+)?[}"]*(?:\ +-\S+)*(?:\ |\\\n)+init\b(?:\\\n|>&|&>|[^\n;&|()<\#`])*"#)
});
/// Where the script's own call is gone, this would leave nothing to start the node.
static STOP: LazyLock<Regex> = LazyLock::new(|| {
    command(r"[\w/]*systemctl(?:\ +--\w+)*\ +(?:stop|disable|mask)(?:\ +(?:--[\w-]+|nodeadm[\w.*-]*|\d?>\S+))+[\ \t]*")
});
static ANY_STOP: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^[^#\n]*systemctl.* (?:stop|disable|mask) .*nodeadm"));
static SOURCE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\s(?:-c|--config-source)[=\s]+["']?([^\s"']+)"#));
static TARGET: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?:>|\btee\s+(?:-\S+\s+)*)\s*["']?([^\s"'<>|;&]+)"#));
/// A line that starts a here-document, and does nothing else.
static ONLY_WRITES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^\s*(?:sudo )?(?:cat|tee|\S*nodeadm)\b[^;&(`|\\]*(?:\| *(?:sudo )?(?:tee|\S*nodeadm) [^;&(`|\\]*)?$")
});
static FACT: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\b(?:cluster|apiServerEndpoint)"?:"#));
/// A pattern for a command where a shell would run it. Its first group is the command, with a wrapper such as `sudo`.
fn command(words: &str) -> Regex {
    pattern(&format!(
        r"(?mx) (?: ^ | [;&|(\{{!] | \b(?:if|elif|then|else|do|until|while)\  ) [\ \t]*
        ( (?: (?:sudo|exec|env|time|timeout|retry|\w+=[^\s;(]*|-\w+|\d+\w?) \ + )* {words} (?: \|\|\ *true\b )? )"
    ))
}

/// A NodeConfig that here-documents write.
struct Written<'a> {
    /// Empty if it goes to no file.
    path: String,
    text: String,
    /// The first gives the start of the text, and the others append to it or replace it.
    documents: Vec<&'a HereDocument<'a>>,
    is_replaced: bool,
}

impl Written<'_> {
    fn name(&self) -> String {
        if self.path.is_empty() { "a here-document".to_owned() } else { quoted(&self.path) }
    }

    fn is_read_from(&self, source: &str) -> bool {
        if self.path.is_empty() {
            return source.ends_with("stdin") || source.ends_with('-');
        }
        file_name(source) == file_name(&self.path)
            || self.path.starts_with(&format!("{}/", source.trim_end_matches('/')))
    }
}

/// Returns the script that is left to run.
pub(crate) fn take_over(name: &str, script: &str, draft: &mut Draft) -> String {
    if !script.to_lowercase().contains("nodeadm") && !script.contains("node.eks.aws") {
        return script.to_owned();
    }
    if script.len() > MOST_BYTES {
        draft.omit(&format!("any NodeConfig in {name}"), &format!("the script passes {} KiB", MOST_BYTES >> 10));
        return script.to_owned();
    }
    let (documents, variables) = (here_documents::find(script), literal_variables(script));
    let written = written_configs(name, &documents, &variables, draft);
    let calls = commands(&INIT, script, &documents);
    let mut sources = Vec::new();
    for call in calls.iter().map(|call| expanded(&script[call.clone()], &variables)) {
        for list in SOURCE.captures_iter(&call) {
            let files = list[1].split(',').filter(|source| !source.starts_with("imds:"));
            sources.extend(files.map(|source| source.trim_start_matches("file://").to_owned()));
        }
    }
    sources.sort();
    sources.dedup();

    let in_files = |source: &str, draft: &Draft| {
        draft.spec.files.iter().position(|file| file.path == source && file.encoding.is_none() && !file.append)
    };
    let is_known = |source: &str| {
        source.starts_with(DROP_IN_FOLDER)
            || written.iter().any(|file| file.is_read_from(source))
            || in_files(source, draft).is_some()
    };
    let unknown = Vec::from_iter(sources.iter().filter(|source| !is_known(source)));
    for source in &unknown {
        let why = "this userdata does not spell it out; give migrate that file, and then remove the command";
        draft.omit(&format!("the NodeConfig {} that nodeadm init reads in {name}", quoted(source)), why);
    }
    let calls = if unknown.is_empty() { calls } else { Vec::new() };
    for source in sources.iter().filter(|_| !calls.is_empty()) {
        if let Some(index) = in_files(source, draft) {
            let file = draft.spec.files.remove(index);
            draft.inform(format!("the settings of {}, which nodeadm init read, are now in the spec", quoted(source)));
            node_config::merge(source, &file.content, draft);
        }
    }

    let mut cuts = calls.clone();
    for file in &written {
        let places = Vec::from_iter(file.documents.iter().map(|document| document.place.clone()));
        let rest = spliced(script, [places.clone(), calls.clone()].concat(), "true");
        let is_used = !file.path.is_empty() && names_file(&rest, &file.path, &variables);
        let stands_alone = |document: &&HereDocument| {
            ONLY_WRITES.is_match(document.command) && !script[..document.place.start].ends_with("\\\n")
        };
        let can_go = !is_used && file.documents.iter().all(stands_alone);
        let is_read = !calls.is_empty() && sources.iter().any(|source| file.is_read_from(source));
        let is_drop_in = file.path.starts_with(DROP_IN_FOLDER);
        // A drop-in works on our nodes as it did, even with values that only the node knows.
        let moves = if is_drop_in { can_go && FACT.is_match(&file.text) } else { is_read };
        if moves {
            carry_over(name, file, is_used, draft);
            cuts.extend(places.into_iter().filter(|_| can_go));
        } else {
            note_staying(name, file, is_drop_in, draft);
        }
    }
    let Some(last) = calls.last() else { return spliced(script, cuts, "true") };
    let end = cuts.iter().filter(|cut| cut.contains(&last.start)).map(|cut| cut.end).max().unwrap_or(last.end);
    if script::does_anything(&script[end..]) {
        draft.leave(format!(
            "{name} no longer runs nodeadm init, so what followed that now comes before kubelet starts; \
             move what needs kubelet to postNodeadmCommands"
        ));
    } else {
        draft.inform(format!("{name} no longer runs nodeadm init, since the node does that after the commands"));
    }
    let mut stops = commands(&STOP, script, &documents);
    stops.retain(|stop| {
        let names_other_unit = script[stop.end..].trim_start_matches(' ').starts_with(char::is_alphanumeric);
        script[stop.clone()].contains("nodeadm") && !names_other_unit
    });
    if !stops.is_empty() {
        draft.inform(format!("{name} no longer stops nodeadm's units, since they now start the node"));
    }
    let rest = spliced(script, [cuts, stops].concat(), "true");
    if ANY_STOP.is_match(&rest) {
        draft.leave(format!("{name} stops a unit of nodeadm, so nothing would start the node; remove that"));
    }
    rest
}

fn carry_over(name: &str, file: &Written, is_used: bool, draft: &mut Draft) {
    let what = file.name();
    draft.inform(format!("the settings that {name} wrote to {what} are now in the spec"));
    node_config::merge(if file.path.is_empty() { name } else { &file.path }, &dedented(&file.text), draft);
    if file.is_replaced {
        draft.omit(&format!("each later version of {what}"), "only the first is read; see that it is the right one");
    } else if file.documents.len() > 1 {
        draft.leave(format!("{what} is written in pieces, and all are taken; see that each holds for these nodes"));
    }
    if is_used {
        draft.leave(format!("other commands of {name} use {what}, and what they change in it is not carried over"));
    }
}

fn note_staying(name: &str, file: &Written, is_drop_in: bool, draft: &mut Draft) {
    let start = format!("{name} writes a NodeConfig to {}", file.name());
    if !is_drop_in {
        draft
            .leave(format!("{start}, whose settings are not carried over; if nodeadm read it, give migrate that text"));
    } else if FACT.is_match(&file.text) {
        draft.leave(format!("{start}, whose cluster section overrides the controller's facts; remove that section"));
    } else {
        draft.inform(format!("{start}, which nodeadm reads as before"));
    }
}

fn written_configs<'a>(
    name: &str,
    documents: &'a [HereDocument<'a>],
    variables: &Variables,
    draft: &mut Draft,
) -> Vec<Written<'a>> {
    let mut written: Vec<Written> = Vec::new();
    for document in documents {
        let command = expanded(document.command, variables);
        let path = TARGET.captures_iter(&command).map(|found| found[1].to_owned()).find(|path| path != "/dev/null");
        let text = || document.text(variables);
        let has_room = written.len() < MOST_FILES;
        if let Some(file) = written.iter_mut().find(|file| Some(&file.path) == path.as_ref()) {
            file.is_replaced |= ![">>", " -a ", " --append "].iter().any(|mark| command.contains(mark));
            if !file.is_replaced {
                file.text += &text();
            }
            file.documents.push(document);
        } else if has_room && userdata::is_node_config(document.body) {
            let path = path.unwrap_or_default();
            written.push(Written { path, text: text(), documents: vec![document], is_replaced: false });
        } else if document.body.contains("node.eks.aws") {
            let what =
                format!("the NodeConfig within {} in {name}", path.map_or("a here-document".into(), |it| quoted(&it)));
            draft.omit(&what, "if that text is the nodes' userdata, give migrate only that");
        }
    }
    written
}

/// Where the script runs such a command, outside comments, quotes and here-documents.
fn commands(pattern: &Regex, script: &str, documents: &[HereDocument]) -> Vec<Range<usize>> {
    let found = pattern.captures_iter(script).filter_map(|found| found.get(1)).take(MOST_FILES * 5);
    let is_run = |command: &regex::Match| {
        let (earlier, line) = script[..command.start()].rsplit_once('\n').unwrap_or_default();
        let in_body = |it: &HereDocument| (it.place.start + it.command.len()..it.place.end).contains(&command.start());
        let is_argument = line.trim().is_empty()
            && earlier.strip_suffix('\\').is_some_and(|above| !above.trim_end().ends_with(['&', '|', ';']));
        let has_inner_command = ["(", "<(", "`"].iter().any(|start| script[command.end()..].starts_with(start));
        !is_argument
            && !has_inner_command
            && !line.contains('#')
            && ['"', '\''].iter().all(|mark| line.matches(*mark).count().is_multiple_of(2))
            && !documents.iter().any(in_body)
    };
    found.filter(is_run).map(|command| command.start()..command.start() + command.as_str().trim_end().len()).collect()
}

fn names_file(script: &str, path: &str, variables: &Variables) -> bool {
    let is_command = |line: &&str| !line.trim_start().starts_with('#') && !is_literal_assignment(line);
    script.lines().filter(is_command).any(|line| expanded(line, variables).contains(file_name(path)))
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}
