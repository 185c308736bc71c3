//! `iam-policy`. An end-to-end test holds it against the calls that the controller makes.

use nodeadm_e2e::api::{items, text};
use nodeadm_e2e::cli::{self, Outcome};
use serde_json::json;

fn policy(arguments: &str, variables: &[(&str, &str)]) -> Outcome {
    cli::finish(cli::command().arg("iam-policy").args(arguments.split(' ')).envs(variables.iter().copied()), "")
}

#[test]
fn every_arn_is_in_the_partition_that_was_named() {
    let china = [("AWS_REGION", "cn-north-1"), ("AWS_DEFAULT_REGION", "us-gov-west-1")];
    for (arguments, variables, partition) in [
        ("controller", &[][..], "aws"),
        ("controller --region us-east-1", &china, "aws"),
        ("controller --region cn-northwest-1 --kms-key 1234", &[], "aws-cn"),
        ("node --all-clusters --region us-gov-east-1 --s3 s3://bucket/key", &[], "aws-us-gov"),
        ("node --all-clusters --region us-iso-east-1", &[], "aws-iso"),
        ("node --all-clusters --region us-isob-east-1", &[], "aws-iso-b"),
        ("node --all-clusters --region eusc-de-east-1", &[], "aws-eusc"),
        ("node --all-clusters --partition aws-iso-f", &china, "aws-iso-f"),
        ("node --all-clusters --kms-key arn:aws-us-gov:kms:us-gov-west-1:1:key/1234", &china, "aws-us-gov"),
        ("controller --assume-role arn:aws-cn:iam::1:role/a", &[], "aws-cn"),
        ("node --all-clusters", &china, "aws-cn"),
        ("node --all-clusters", &china[1..], "aws-us-gov"),
    ] {
        let outcome = policy(arguments, variables);
        let policy = outcome.json();
        let arns: Vec<_> = items(&policy["Statement"]).iter().flat_map(|one| items(&one["Resource"])).collect();
        assert!(!arns.is_empty() && outcome.stderr.is_empty(), "{outcome:#?}");
        for arn in arns {
            assert_eq!(text(arn).split(':').nth(1), Some(partition), "{arguments}");
        }
    }
    assert!(policy("node --all-clusters", &china).stdout.contains("arn:aws-cn:secretsmanager:*:"));
    assert!(policy("node --all-clusters --partition aws --region cn-north-1", &[]).stderr.contains("aws and aws-cn"));
}

#[test]
fn the_controller_can_tag_a_session_and_take_a_mirror_off_its_key() {
    let statements =
        policy("controller --mode Mirror --assume-role arn:aws:iam::1:role/a", &[]).json()["Statement"].take();
    for action in ["secretsmanager:UpdateSecret", "secretsmanager:TagResource"] {
        assert!(items(&statements[0]["Action"]).contains(&json!(action)), "{statements}");
    }
    // Any tag may be set, and any recovery window.
    assert!(statements[0]["Condition"].is_null());
    assert_eq!(statements[1]["Action"], json!(["sts:AssumeRole", "sts:TagSession"]));
    assert!(!policy("controller --mode Fetch", &[]).stdout.contains("UpdateSecret"));
}

#[test]
fn nodes_get_every_clusters_payloads_only_when_that_is_asked_for() {
    for arguments in ["node", "node --mode Fetch", "node --mode Fetch -n team", "node --s3 s3://bucket/key"] {
        let outcome = policy(arguments, &[]);
        assert!(outcome.code == 2 && outcome.stdout.is_empty(), "{outcome:#?}");
        assert!(outcome.stderr.contains("--cluster") && outcome.stderr.contains("--all-clusters"), "{outcome:#?}");
    }
    for (arguments, folder, warns) in [
        ("node -n team --cluster prod", "team/prod", false),
        ("node --cluster prod", "*/prod", true),
        ("node -n team --all-clusters", "team/*", false),
        ("node --all-clusters", "*/*", false),
    ] {
        let outcome = policy(arguments, &[]);
        let arn = format!("arn:aws:secretsmanager:*:*:secret:cluster-api-nodeadm/{folder}/payload/*");
        assert_eq!(outcome.json()["Statement"][0]["Resource"], json!([arn]));
        assert_eq!(outcome.stderr.contains("any namespace"), warns, "{outcome:#?}");
    }
    assert_eq!(policy("node --mode Mirror", &[]).json()["Statement"], json!([]));
}

#[test]
fn a_node_decrypts_an_object_only_through_s3() {
    let statements =
        |keys: &str| policy(&format!("node --mode Disabled --s3 s3://b/k{keys}"), &[]).json()["Statement"].take();
    let decrypt = json!({
        "Effect": "Allow",
        "Action": ["kms:Decrypt"],
        "Resource": ["arn:aws:kms:*:*:key/1234"],
        "Condition": {"StringLike": {"kms:ViaService": "s3.*"}},
    });
    for keys in [" --s3-kms-key 1234", " --kms-key 1234", " --kms-key other --s3-kms-key 1234"] {
        assert_eq!(&items(&statements(keys))[1..], std::slice::from_ref(&decrypt), "{keys}");
    }
    assert_eq!(items(&statements("")).len(), 1);
    assert_eq!(policy("node --mode Disabled --s3 s3://b/k --s3-kms-key alias/a", &[]).code, 2);
}

#[test]
fn the_controller_may_ask_about_a_mirror_whose_arn_has_no_random_end_yet() {
    let arns = policy("controller --mode Mirror -n team --cluster prod", &[]).json()["Statement"][0]["Resource"].take();
    assert_eq!(arns, json!(["arn:aws:secretsmanager:*:*:secret:cluster-api-nodeadm/team/prod/*/userdata*"]));
}
