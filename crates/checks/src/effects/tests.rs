//! The text that we say a command writes, against what bash writes. `SEED` and `CASES` give other runs.
#![allow(clippy::disallowed_methods, reason = "this test runs bash, and reads what it wrote")]

use std::process::Command;
use std::{env, fs};

use fastrand::Rng;
use nodeadm_api::spec::Spec;
use nodeadm_node::{Inputs, resolve};

use super::Boot;

#[rustfmt::skip]
const PIECES: [&str; 40] = [
    "a", "b: c", " ", "  ", "\t", "\n", "é", "#", "%", "%%", "%s", "%d", "-n", "-e", r"\n", r"\t", r"\\", r"\$", r#"\""#,
    r"\x41", r"\.", "\\\n", "'", "\"", "$", "$ ", "$v", "${v}", "$spaced", "$empty", "${empty:-d}", "${v:-d}", "$1", "$(echo x)",
    "{a,b}", "[", "=", "!", "- ", "$'a\\tb'",
];

/// `@` stands for text, and `FILE` for the file.
const WAYS: [&str; 22] = [
    "echo @ >FILE",
    "echo '@' >FILE",
    "echo \"@\" @ >FILE",
    "echo -e \"@\" >FILE",
    "echo -n '@' >>FILE",
    "echo $'@' >FILE",
    "printf '@' >FILE",
    "printf \"@\" '@' b >>FILE",
    "printf '%s\\n' '@' \"@\" >FILE",
    "cat >FILE <<END\n@\nEND",
    "cat <<'END' >>FILE\n@\nEND",
    "cat >FILE <<-END\n\t@\n\t\t@\n\tEND",
    "cat <<END | tee -a FILE >/dev/null\n@\nEND",
    "tee FILE <<<\"@\"",
    "{ echo '@'; echo no >&2; printf '@'; } >FILE",
    "(echo \"@\"; if false; then echo no; fi) | tee FILE",
    "t='@'; echo \"$t\" >FILE.new; mv FILE.new FILE",
    "cd FOLDER\necho '@' >other; cp other file",
    "w() { echo \"$2\" >\"$1\"; }; w FILE '@'",
    "for f in FILE.other FILE; do echo \"@\" >$f; done",
    "bash -c 'echo \"@\" >FILE'",
    "echo '@' | dd of=FILE status=none",
];

fn script(rng: &mut Rng, folder: &str) -> String {
    let mut script = String::from("v=value spaced='x  y' empty=\n");
    for _ in 0..rng.usize(1..=2) {
        for (index, part) in rng.choice(WAYS).unwrap().split('@').enumerate() {
            script.extend((0..rng.usize(1..4)).filter(|_| index > 0).map(|_| rng.choice(PIECES).unwrap()));
            script += &part.replace("FILE", "FOLDER/file").replace("FOLDER", folder);
        }
        script.push('\n');
    }
    script
}

/// `None` if we say that the text is not known.
fn our_text(script: &str, path: &str) -> Option<Vec<u8>> {
    let spec = &Spec { pre_nodeadm_commands: vec![script.to_owned()], ..Spec::default() };
    let (cluster, node_group) = (&Default::default(), &Default::default());
    let inputs =
        Inputs { spec, cluster, node_group, references: &Default::default(), payload_store: &Default::default() };
    let boot = Boot::of(spec, &resolve::resolve(inputs).0?);
    let file = boot.files.get(path).filter(|file| file.gap.is_none() && !file.has_unknown_values)?;
    Some(file.content.clone())
}

#[test]
fn a_file_that_we_know_holds_what_bash_writes() {
    let setting = |name: &str, default: u64| env::var(name).map_or(default, |text| text.parse().unwrap());
    let (rng, cases) = (&mut Rng::with_seed(setting("SEED", 1)), setting("CASES", 400));
    let (mut compared, mut wrong) = (0, Vec::new());
    for _ in 0..cases {
        let scratch = tempfile::tempdir().unwrap();
        let folder = scratch.path().to_str().unwrap();
        let (script, path) = (script(rng, folder), format!("{folder}/file"));
        let Some(ours) = our_text(&script, &path) else { continue };
        let mut bash = Command::new("bash");
        if bash.args(["-euo", "pipefail", "-c", &script]).current_dir(folder).output().unwrap().status.success() {
            compared += 1;
            let [ours, theirs] = [ours, fs::read(path).unwrap_or_default()].map(|it| it.escape_ascii().to_string());
            wrong.extend((ours != theirs).then(|| format!("{script}we say \"{ours}\", and bash writes \"{theirs}\"")));
        }
    }
    println!("compared {compared} of {cases}");
    assert!(wrong.is_empty(), "{} differ:\n{}", wrong.len(), wrong.join("\n\n"));
    assert!(compared > cases / 3);
}
