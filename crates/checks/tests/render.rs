//! Sizes, encodings and the order in which files are written.

mod common;

use common::cloud_config;
use nodeadm_checks::Refusal;
use nodeadm_node::encoding::{gzip, sha256, to_base64};
use serde_json::{Value, json};

fn render(spec: Value) -> Result<String, Refusal> {
    common::render(spec).map(|rendered| rendered.userdata)
}

fn noise(characters: usize) -> String {
    (0..characters / 64).map(|number| sha256(&number.to_be_bytes())).collect()
}

#[test]
fn a_refusal_for_size_names_the_largest_parts_in_order() {
    let refusal = render(json!({
        "files": [{"path": "/small", "content": "a"}, {"path": "/large", "content": noise(30_000)}],
        "preNodeadmCommands": [noise(5_000)],
    }));
    let finding = &refusal.unwrap_err().findings[0];
    assert_eq!((finding.rule.id, finding.path.to_string().as_str()), ("userdata-size", "spec.files[1]"));
    let place = |name| finding.problem.find(name);
    assert!(place("/large").is_some() && place("/large") < place("preNodeadmCommands"), "{finding}");
    assert_eq!(place("/small"), None);
}

#[test]
fn compression_starts_exactly_where_plain_stops_fitting() {
    let sized = |bytes: usize| render(json!({"files": [{"path": "/a", "content": "x".repeat(bytes)}]})).unwrap();
    let room = 16_384 - sized(1).len() + 1;
    assert_eq!(sized(room).len(), 16_384);
    assert!(sized(room + 1).len() < sized(1).len() + 500);
}

#[test]
fn encoded_content_is_decoded_and_a_bomb_is_refused() {
    let packed = |bytes: &[u8]| json!({"files": [{"path": "/a", "encoding": "gzip+base64", "content": to_base64(&gzip(bytes))}]});
    assert_eq!(cloud_config(packed(b"plain\n"))["write_files"][0], json!({"path": "/a", "content": "plain\n"}));
    assert_eq!(render(packed(&vec![0; 8 << 20])).unwrap_err().findings[0].rule.id, "input-limit");
}

#[test]
fn carriage_returns_at_line_ends_leave_commands() {
    let commands = |end: &str| render(json!({"preNodeadmCommands": [format!("echo a{end}\necho b{end}")]})).unwrap();
    assert_eq!(commands("\r"), commands(""));
}

#[test]
fn a_file_waits_for_the_user_or_mount_that_it_needs() {
    let files = json!([
        {"path": "/etc/a", "owner": "ops:ops"},
        {"path": "/etc/a", "append": true},
        {"path": "/etc/b", "owner": "root:staff"},
        {"path": "/etc/c", "owner": "ec2-user"},
        {"path": "/home/ops/.profile"},
        {"path": "/data/d"},
        {"path": "/database/e", "owner": "root:root"},
    ]);
    let spec = json!({"files": files, "users": [{"name": "ops", "groups": "wheel, staff"}], "mounts": [["LABEL=d", "/data/"]]});
    let config = cloud_config(spec);
    let deferred: Vec<bool> = (0..7).map(|index| config["write_files"][index]["defer"] == true).collect();
    assert_eq!(deferred, [true, true, true, true, true, true, false]);
}

/// What gives way as the filler grows, and then the rule that refuses it.
fn tiers(spec: impl Fn(String) -> Value, sizes: impl Iterator<Item = usize>) -> Vec<Vec<&'static str>> {
    let mut tiers: Vec<Vec<&str>> = sizes
        .map(|size| match common::render(spec("x".repeat(size))) {
            Err(refusal) => vec![refusal.findings[0].rule.id],
            Ok(rendered) => (rendered.warnings.iter().filter(|warning| warning.rule.id == "size-fallback"))
                .map(|_| "quiet")
                .collect(),
        })
        .collect();
    tiers.dedup();
    tiers
}

#[test]
fn reporting_gives_way_first_with_a_warning_and_a_label_never_does() {
    let sizes = || (9_000..16_000).step_by(100);
    let plain = |filler| json!({"containerd": {"config": format!("# {filler}")}});
    assert_eq!(tiers(plain, sizes()), [&[][..], &["quiet"], &["userdata-size"]]);
    let labelled =
        |filler| json!({"containerd": plain(filler)["containerd"], "kubelet": {"labelsFromMetadata": {"a": "ami-id"}}});
    assert_eq!(tiers(labelled, sizes()), [&[][..], &["quiet"], &["userdata-size"]]);
}
