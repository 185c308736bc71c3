//! Asks the programs that read userdata on a node what they make of it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use nodeadm_node::encoding::from_base64;
use serde_json::{Value, json};

use crate::api::{items, text, yaml_documents};
use crate::process::succeed;
use crate::tools;

/// What cloud-init would do with each userdata: see `python/judge.py`.
pub fn cloud_init(userdata: &[String]) -> Vec<Value> {
    let mut command = Command::new(tools::python());
    command.arg(tools::repository("e2e/python/judge.py")).env("PYTHONPATH", tools::cloud_init());
    serde_json::from_str(&succeed(&mut command, json!(userdata).to_string().as_bytes())).unwrap()
}

/// The content that cloud-init writes last to this path.
pub fn file_content(verdict: &Value, path: &str) -> Option<Vec<u8>> {
    let file = items(&verdict["files"]).iter().rfind(|file| file["path"] == path)?;
    from_base64(text(&file["base64"]).as_bytes())
}

/// The `spec` that `nodeadm config dump` reads.
pub fn nodeadm(userdata: &str) -> Value {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, userdata).unwrap();
    let mut command = Command::new(tools::program("nodeadm"));
    command.env("AWS_EC2_METADATA_DISABLED", "true").args([
        "config",
        "dump",
        "-c",
        &format!("file://{}", file.path().display()),
    ]);
    let dump = succeed(&mut command, b"");
    serde_json::from_str(&dump).unwrap_or_else(|_| yaml_documents(&dump).remove(0))["spec"].take()
}

/// The MIME parts that nodeadm reads, with their headers. Its answer depends on no other part, so this is the input
/// under which the answer is recorded.
pub fn node_config_parts(userdata: &str) -> Value {
    let message = mailparse::parse_mail(userdata.as_bytes()).unwrap();
    let parts = message.subparts.iter().filter(|part| part.ctype.mimetype == "application/node.eks.aws");
    parts.map(|part| String::from_utf8_lossy(part.raw_bytes)).collect()
}

/// The script of this name that the wrapper unpacks, found by running the wrapper with real bash in
/// a scratch folder, where the programs that would act, or confirm cloud-init's work, do nothing.
pub fn unpacked_script(wrapper: &str, name: &str) -> Option<String> {
    let root = tempfile::tempdir().unwrap();
    let root = root.path();
    for program in ["bash", "systemctl", "update-ca-trust", "rm", "id", "mountpoint"] {
        fs::write(root.join(program), "#!/bin/sh\n").unwrap();
        fs::set_permissions(root.join(program), fs::Permissions::from_mode(0o755)).unwrap();
    }
    fs::write(root.join("wrapper"), confined(wrapper, root)).unwrap();
    let mut command = Command::new(tools::program("bash"));
    command.current_dir(root).arg("wrapper").env("PATH", format!("{}:/usr/bin:/bin", root.display()));
    succeed(&mut command, b"");
    fs::read_to_string(root.join("var/lib/nodeadm-bootstrap").join(name)).ok()
}

/// The script, with its own folders moved below `root` and nothing sent to the console.
pub fn confined(script: &str, root: &Path) -> String {
    // Our own mention of each comes before any of the user's text.
    let moved =
        |script: String, path: &str| script.replacen(&format!("={path}"), &format!("={}{path}", root.display()), 1);
    ["/var/lib/nodeadm-bootstrap", "/etc/systemd/system"]
        .into_iter()
        .fold(script.replacen("| tee /dev/console", "", 1), moved)
}
