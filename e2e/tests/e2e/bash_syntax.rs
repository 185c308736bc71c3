//! Our verdict on commands against `bash -n`, over this machine's scripts and mutations of them.
//! `CASES` and `SEED` give other runs.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use fastrand::Rng;
use nodeadm_checks::{Finding, rules};
use nodeadm_e2e::strings;
use nodeadm_node::Inputs;
use nodeadm_node::facts::{ClusterFacts, NodeGroupFacts};
use serde_json::json;

use crate::{NOTHING, Sites, Test, tests};

pub fn tests() -> Vec<Test> {
    tests![NOTHING; nothing_that_bash_reads_is_refused, rare_forms_that_bash_reads_are_not_refused, deep_nesting_is_still_checked, a_fault_is_reported_at_its_item]
}

const FOLDERS: [&str; 5] = ["/usr/bin", "/usr/sbin", "/usr/lib", "/usr/share", "/etc"];
const SCRIPT_BYTES: u64 = 24 << 10;
const INSERTIONS: [&str; 36] = [
    "'", "\"", "`", "(", ")", "{ ", " }", "$(", "${", "$((", "))", "\\", "\n", ";", ";;", "&", "|", "&&", "<", ">",
    " <<END ", "#", " ", "$", " if ", "\nfi\n", "\nthen\n", "\ndo\n", "\ndone\n", "\nesac\n", " [[ ", " ]] ", "!", "=",
    "[", "é",
];

fn collect_scripts(folder: &Path, depth: usize, scripts: &mut BTreeSet<String>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let Ok(metadata) = entry.metadata() else { continue };
        let path = entry.path();
        let may_be_script = path.extension().is_none_or(|extension| extension == "sh" || extension == "bash");
        if metadata.is_dir() && depth > 0 {
            collect_scripts(&path, depth - 1, scripts);
        } else if metadata.is_file() && may_be_script && metadata.len() <= SCRIPT_BYTES {
            let text = fs::read_to_string(&path).unwrap_or_default();
            let first = text.lines().next().unwrap_or_default();
            let is_shell =
                first.starts_with("#!") && first.split([' ', '/']).any(|word| word == "sh" || word == "bash");
            let is_completion = folder.ends_with("completions") && first.contains("shell-script");
            if (is_shell || is_completion) && !text.contains(['\0', '\r']) {
                scripts.insert(text);
            }
        }
    }
}

/// One slip of the kind that editing or pasting makes. The first line stays, as it names the language.
fn mutate(script: &str, rng: &mut Rng) -> String {
    let mut lines: Vec<String> = script.lines().map(String::from).collect();
    let code: Vec<usize> =
        (1..lines.len()).filter(|at| !lines[*at].is_empty() && !lines[*at].starts_with('#')).collect();
    let Some(at) = rng.choice(code) else { return script.to_owned() };
    let column = rng.choice(lines[at].char_indices().map(|(column, _)| column).collect::<Vec<_>>()).unwrap();
    match rng.usize(..8) {
        0 => drop(lines.remove(at)),
        1 => lines.truncate(at),
        2 => lines[at].insert_str(0, "  "),
        3 => lines[at].truncate(column),
        4 => drop(lines[at].remove(column)),
        _ => lines[at].insert_str(column, rng.choice(INSERTIONS).unwrap()),
    }
    lines.join("\n")
}

/// bash only warns of an unclosed here-document, and exits with 0 after some faults in `[[`.
fn bash_reads(script: &str) -> bool {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, format!("{script}\n")).unwrap();
    let output = Command::new("bash").args(["-O", "extglob", "-n"]).arg(file.path()).output().unwrap();
    output.status.success() && output.stderr.is_empty()
}

fn our_refusal(script: &str) -> Option<String> {
    syntax_finding(&[script]).map(|finding| finding.problem)
}

fn syntax_finding(items: &[&str]) -> Option<Finding> {
    let mut cluster = ClusterFacts::default();
    cluster.fill_placeholders();
    let outcome = nodeadm_checks::judge(
        Inputs {
            spec: &serde_json::from_value(json!({"preNodeadmCommands": items})).unwrap(),
            cluster: &cluster,
            node_group: &NodeGroupFacts { kubernetes_version: "v1.34.0".into(), ..Default::default() },
            references: &Default::default(),
            payload_store: &Default::default(),
        }
        .into(),
    );
    let findings = outcome.map_or_else(|refusal| refusal.findings, |rendered| rendered.warnings);
    findings.into_iter().find(|finding| *finding.rule == rules::COMMAND_SYNTAX && finding.is_error())
}

fn nothing_that_bash_reads_is_refused(_: &Sites) {
    let mut scripts = BTreeSet::new();
    for folder in FOLDERS {
        collect_scripts(Path::new(folder), 3, &mut scripts);
    }
    let (mut scripts, mut rng) = (Vec::from_iter(scripts), strings::seeded());
    rng.shuffle(&mut scripts);
    let cases = strings::setting("CASES", 200) as usize;
    let originals = scripts.len().min(cases / 4);
    let (mut broken, mut caught, mut wrongly_refused) = (0, 0, Vec::new());
    for (case, original) in scripts.iter().cycle().take(cases).enumerate() {
        let script = if case < originals { original.clone() } else { mutate(original, &mut rng) };
        match (bash_reads(&script), our_refusal(&script)) {
            (true, None) => {}
            (true, Some(problem)) => {
                let (_, kept) = tempfile::NamedTempFile::with_prefix("wrongly-refused-").unwrap().keep().unwrap();
                fs::write(&kept, script).unwrap();
                wrongly_refused.push(format!("{}: {problem}", kept.display()));
            }
            (false, refusal) => {
                broken += 1;
                caught += usize::from(refusal.is_some());
            }
        }
    }
    println!(
        "{originals} scripts and {} mutations: bash reads {}, of which we refuse {}; it rejects {broken}, of which we refuse {caught}",
        cases - originals,
        cases - broken,
        wrongly_refused.len()
    );
    assert_eq!(wrongly_refused, [""; 0]);
    assert!(caught > 0 && caught * 3 >= broken, "only {caught} of {broken} broken scripts were refused");
}

fn rare_forms_that_bash_reads_are_not_refused(_: &Sites) {
    let forms = [
        "select a in b c; do break; done",
        "for ((;;)); do break; done",
        "for ((i = 0;; i++)) { break; }",
        "for a in b c; { echo; }",
        "for a in <(b); do :; done",
        "a=$(case b in b) echo c;; esac)",
        "(case b in b) echo c;; esac)",
        "(case b in b) echo c;; esac | sort)",
        "a=$( # it's\n b)",
        "a=$(cat <<END\nit's )\nEND\n)",
        "a=$(echo ')' # it's\n)",
        "cat <<END >$(a || b)\nEND",
        "cat <<END >${a}/b\nit's\nEND",
        "cat <<A <<B\nit's\nA\nB",
        "cat <<''\nit's\n",
        "cat <<END\na\\\nEND\nit's\nEND",
        "cat <<\"it's\"\na\nit's",
        "((a = 1 << 2)); echo $(($((1)) << 2))",
        "((a) && b)\ncat <<END\nit's\nEND",
        "a[1<<2]=b",
        "a[b c]=(d)",
        "a[ 1<<2]=b",
        "a=$(sed 's/)//'  # it's\n)",
        "cat <<END\nEND\\\n",
        "echo ${a//<</b} ${a%%*(}",
        "echo \\$'a\\' $$'a\\'",
        "exec {fd}>a; { b; } {fd}>c",
        "declare -A a=([b c]=d [(e)]=f)",
        "a=(<(b))",
        "a=(b)c",
        "a=1 if",
        ">a fi",
        "a() [[ b ]]",
        "function a [[ b ]]",
        "[[ a ]] |& b",
        "[[ a =~ ^(b|c d)+;?$ ]] || :",
        "[[ !\n a ]]",
        "[[ (\n a\n) ]]",
        "[[ a == b<(c) ]]",
        "!(echo ')')",
        "! time a; time ! b; time -p -- { c; }",
        "coproc a while b; do c; done",
        "<(a) b",
        "echo a<(b) 99999999999>c",
        "if a; then (b) fi; while a; do { b; } done",
        "case a in (esac) ;; in) ;; esac",
        "case a in esac",
        "a &\\\n& b",
        "echo \"$(echo \"it's\")\" \"${a:-\"it's\"}\" `echo \\`a\\``",
        "echo $(a)#'\n'",
    ];
    let read: Vec<&str> = forms.into_iter().filter(|form| bash_reads(form)).collect();
    assert!(read.len() > forms.len() - 5, "bash reads only {read:?}");
    assert_eq!(read.into_iter().filter(|form| our_refusal(form).is_some()).collect::<Vec<_>>(), [""; 0]);
}

fn a_fault_is_reported_at_its_item(_: &Sites) {
    let lists: [&[&str]; 7] = [
        &["a\nb\n", "echo it's", "echo 'c'", "echo 'd'"],
        &["a", "if b; then", "for c in d; do e; done"],
        &["a", "cat <<END\n END", "b"],
        &["a", "b=$(c", "d"],
        &["a", "fi", "b"],
        &["if a; then\nexit 1\nfi", "echo (b)", "c"],
        &["a", "\n#!/usr/bin/perl\nprint 1;", "c"],
    ];
    for items in lists {
        let path = syntax_finding(items).map(|finding| finding.path.to_string());
        assert_eq!(path.as_deref(), Some("spec.preNodeadmCommands[1]"), "{items:?}");
    }
}

fn deep_nesting_is_still_checked(_: &Sites) {
    for (open, close) in [("if a; then ", "; fi"), ("{ ", "; }"), ("while a; do ", "; done")] {
        let nested = |closed: usize| format!("{}b{}", open.repeat(450), close.repeat(closed));
        assert!(bash_reads(&nested(450)) && our_refusal(&nested(450)).is_none(), "{open}");
        assert!(!bash_reads(&nested(451)) && our_refusal(&nested(451)).is_some(), "{open}");
    }
}
