//! `show` of a file.

use nodeadm_e2e::cli::run;

const HEAD: &str = "MIME-Version: 1.0\nContent-Type: multipart/mixed;\n boundary=\"a;b\"\n\n";
const SCRIPT: &str = "Content-Type: text/x-shellscript\nContent-Disposition: attachment; filename=\"one.sh\"\n\necho é";

#[test]
fn userdata_is_read_however_it_was_saved() {
    let plain = format!("{HEAD}--a;b\n{SCRIPT}\n--a;b--\n");
    let wanted = run(&["show", "-"], &plain).stdout;
    let part = format!("in 1 part\n\n=== one.sh (text/x-shellscript): {} bytes\necho é\n", SCRIPT.len() + 1);
    assert!(wanted.ends_with(&part), "{wanted}");
    let windows = plain.replace('\n', "\r\n");
    let wide: Vec<u8> = format!("\u{feff}{windows}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(run(&["show", "-"], wide).stdout, wanted);
    assert_eq!(run(&["show", "-"], format!("\u{feff}{plain}")).stdout, wanted);
    assert!(run(&["show", "-"], windows).stdout.ends_with(" bytes\necho é\n"));
}

#[test]
fn a_file_in_a_nested_part_is_hidden_too() {
    let inner = "Content-Type: text/cloud-config\n\nwrite_files: [{path: /token, content: hunter2}]";
    let nested = format!("{HEAD}--a;b\nContent-Type: multipart/mixed; boundary=c\n\n--c\n{inner}\n--c--\n--a;b--\n");
    let shown = run(&["show", "-"], nested).stdout;
    assert!(shown.contains("--- /token: 7 bytes") && !shown.contains("hunter2"), "{shown}");
}

#[test]
fn broken_userdata_is_refused_by_name() {
    for (userdata, cause) in [
        ("Content-Type: text/plain\n\na".to_owned(), "no MIME boundary"),
        (format!("{HEAD}--a;b\nContent-Transfer-Encoding: base64\n\n!\n--a;b--\n"), "not the base64"),
        (format!("{HEAD}{}", "--a;b\n".repeat(1 << 20)), "limit of 4 MiB"),
        (format!("{HEAD}--a;b\nContent-Type: a{}\n\n", " =?".repeat(300_000)), "limit of 100 of the marks"),
    ] {
        let outcome = run(&["show", "-"], userdata);
        assert!(outcome.code == 2 && outcome.stderr.contains(cause), "{outcome:#?}");
    }
}
