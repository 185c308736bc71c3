//! The digests that are stored with published userdata must stay the same for the same inputs.
//!
//! Release 0.1 (commit c16b3db) wrote the results in `cases.jsonl`. Never edit that file or write it again: a failure
//! here means that an upgrade would republish userdata, and replace nodes.
//!
//! | Key | Meaning |
//! |---|---|
//! | `spec` | The spec. `case.rs` expands an object with a `$` key into bulk |
//! | `values` | The referenced values, by `<kind>/<name>/<key>` |
//! | `cluster`, `version`, `owner` | The facts that differ from those in `case.rs` |
//! | `fingerprint` | The stored digests |

mod case;

use nodeadm_node::encoding::sha256;
use serde_json::Value;

const CORPUS: &str = include_str!("cases.jsonl");

fn fault(case: &Value) -> Option<String> {
    let (name, stored) = (&case["name"], &case["fingerprint"]);
    let Some(fingerprint) = case::fingerprint(case) else { return Some(format!("{name} cannot be resolved")) };
    if stored["spec"] != fingerprint.spec {
        Some(format!("{name} has another spec digest"))
    } else if stored["references"] != fingerprint.references {
        Some(format!("{name} has another references digest"))
    } else {
        None
    }
}

#[test]
fn each_spec_keeps_the_digests_of_its_inputs() {
    let faults: Vec<String> = CORPUS.lines().filter_map(|line| fault(&serde_json::from_str(line).unwrap())).collect();
    assert_eq!(faults, [""; 0]);
}

/// If this fails, the same inputs now resolve to another node. Raise the version in `node_digest.rs`, and then this.
#[test]
fn the_digests_of_nodes_change_only_with_their_version() {
    let digest = |line| case::fingerprint(&serde_json::from_str(line).unwrap()).unwrap().node.unwrap().to_string();
    let all: Vec<String> = CORPUS.lines().map(digest).collect();
    assert_eq!((&all[0][..3], &sha256(all.concat().as_bytes())[..16]), ("v1:", "abc9d6b4eaf32d14"));
}

#[test]
fn the_corpus_is_as_release_0_1_wrote_it() {
    assert_eq!(sha256(CORPUS.as_bytes()), "c578cfda15d91f6ff62d4958bf610e8113b7ef2a204f47798a091ddcc3b79dbe");
}
