//! Sizes, encodings and the order in which files are written.

mod common;

use common::cloud_config;
use nodeadm_checks::Refusal;
use nodeadm_node::encoding::{from_base64, gunzip, gzip, sha256, to_base64};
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

/// Lists the outcomes as the filler grows: no warning, `quiet` for scripts without reports, or the rule that refuses.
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

#[test]
fn a_small_spec_leaves_most_of_the_userdata_free() {
    // A real cluster's CA has about 1,480 bytes in base64.
    let mut cluster = common::cluster();
    cluster.certificate_authority = to_base64(common::CERTIFICATE.repeat(2).as_bytes());
    let size =
        |spec| common::render_for(spec, &cluster, &common::node_group("v1.34.0"), &Value::Null).unwrap().userdata.len();
    let small = json!({
        "kubelet": {"labels": {"team": "data"}},
        "files": [{"path": "/etc/motd", "content": "Welcome\n"}],
        "preNodeadmCommands": ["dnf install -y nfs-utils"],
    });
    let sizes = [size(json!({})), size(small)];
    assert!(sizes[0] <= 4_300 && sizes[1] <= 5_300, "{sizes:?}");
}

#[test]
fn only_post_commands_bring_the_report_and_it_takes_at_most_400_bytes() {
    // What running one post-command takes without the report: its here-document, and the lines that run it.
    const RUNNING: usize = 499;
    for on_failure in ["Block", "Continue"] {
        let spec = json!({"onFailure": on_failure, "preNodeadmCommands": ["true"], "kubelet": {"labelsFromMetadata": {"a": "instance-id"}}});
        let mut tested = spec.clone();
        tested["postNodeadmCommands"] = json!(["true"]);
        let (without, with) = (render(spec).unwrap(), render(tested).unwrap());
        assert!(with.contains(nodeadm_api::keys::RESULT) && !without.contains(nodeadm_api::keys::RESULT));
        assert!(with.len() - without.len() <= RUNNING + 400, "{} {}", with.len(), without.len());
    }
}

/// Returns the text of the part `30-bootstrap.sh`, however it is encoded.
fn wrapper(userdata: &str) -> String {
    let part = userdata.split_once("filename=30-bootstrap.sh\n").unwrap().1.rsplit_once("\n--").unwrap().0;
    let Some(encoded) = part.strip_prefix("Content-Transfer-Encoding: base64\n") else { return part.to_owned() };
    let bytes = from_base64(encoded.as_bytes()).unwrap();
    String::from_utf8(gunzip(&bytes, 1 << 20).unwrap_or(bytes)).unwrap()
}

#[test]
fn every_size_has_the_gate_and_the_wait_for_the_node_until_fetch_is_the_fix() {
    let specs: [fn(String) -> Value; 3] = [
        |filler| json!({"files": [{"path": "/a", "content": filler}]}),
        |filler| json!({"preNodeadmCommands": [format!("echo {filler}")]}),
        |filler| json!({"postNodeadmCommands": [format!("echo é{filler}")]}),
    ];
    let (filler, safeguards) = (
        noise(30_000),
        [
            "ExecStartPre=sh -c 'test -e $dir/open || ! echo",
            "drop_in kubelet <<END\nExecCondition=",
            "'Successfully registered node'",
            "[[ -e $run/finished && -e $run/registered ]] &&\nmkdir -p /run/cluster-api && echo success",
        ],
    );
    for spec in specs {
        let mut has_reports = Vec::new();
        let mut sizes = (0..filler.len()).step_by(250);
        let (mut too_large, refusal) = loop {
            let spec = spec(filler[..sizes.next().unwrap()].to_owned());
            let script = match render(spec.clone()) {
                Ok(userdata) => wrapper(&userdata),
                Err(refusal) => break (spec, refusal),
            };
            assert_eq!(safeguards.map(|line| script.contains(line)), [true; 4], "{script}");
            assert_eq!(script.matches("bootstrap-success.complete").count(), 1);
            has_reports.push(script.contains("node not registered"));
        };
        has_reports.dedup();
        assert_eq!(has_reports, [true, false]);
        let finding = &refusal.findings[0];
        assert!(finding.rule.id == "userdata-size" && finding.to_string().contains("Fetch"), "{finding}");
        too_large["secretsManager"] = json!({"mode": "Fetch"});
        render(too_large).unwrap();
    }
}

#[test]
fn commands_keep_their_layout_and_cannot_end_their_here_document_or_part() {
    let commands = "cat <<'END'\n  # indented \\\n\n--MIME--\nEND\n";
    let userdata = render(json!({"preNodeadmCommands": [commands.trim_end()]})).unwrap();
    let (before, after) = userdata.split_once(commands).unwrap();
    let end = after.lines().next().unwrap();
    assert!(before.contains(&format!("<<'{end}'")) && !commands.contains(end), "{userdata}");
    assert!(!commands.contains(userdata.split('"').nth(1).unwrap()), "{userdata}");
}
