//! moto, behind the layer in `python/aws.py`.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::api::{items, text};
use crate::process::{Process, free_port};
use crate::{http, tools};

pub const REGION: &str = "us-west-2";
/// moto's own, which the controller's pod credentials belong to.
pub const ACCOUNT: &str = "123456789012";

pub struct Aws {
    pub port: u16,
    _process: Process,
}

impl Aws {
    pub fn start(log: &Path) -> Aws {
        Aws::start_script("aws.py", log)
    }

    /// Another server in `python/` that builds on `aws.py`.
    pub fn start_script(script: &str, log: &Path) -> Aws {
        let port = free_port();
        let mut command = Command::new(tools::python());
        command
            .arg(tools::repository("e2e/python").join(script))
            .arg(port.to_string())
            .env("PYTHONDONTWRITEBYTECODE", "1")
            .env("AWS_EC2_METADATA_DISABLED", "true");
        let mut process = Process::start(&mut command, log);
        process.wait_until("moto answers", || http::request(port, "POST /_calls", &[], r#"{"scope": ""}"#).is_some());
        Aws { port, _process: process }
    }

    /// All that a client needs to reach this server and nothing else.
    pub fn environment(&self) -> Vec<(&'static str, String)> {
        let fixed = [
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_ACCESS_KEY_ID", "POD"),
            ("AWS_SECRET_ACCESS_KEY", "unused"),
            ("AWS_CONFIG_FILE", "/dev/null"),
            ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
        ];
        let endpoint = ("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", self.port));
        fixed.into_iter().map(|(name, value)| (name, value.to_owned())).chain([endpoint]).collect()
    }

    /// A call to Secrets Manager that is neither counted nor failed. Null if it is refused.
    pub fn call_in(&self, account: &str, operation: &str, body: Value) -> Value {
        let headers = [
            ("X-Amz-Target", &*format!("secretsmanager.{operation}")),
            ("Authorization", &signature("secretsmanager")),
            ("Content-Type", "application/x-amz-json-1.1"),
            ("X-Moto-Account-Id", account),
        ];
        let (status, answer) = http::request(self.port, "POST /", &headers, &body.to_string()).unwrap();
        if status == 200 { serde_json::from_str(&answer).unwrap_or_default() } else { Value::Null }
    }

    pub fn describe(&self, name: &str) -> Value {
        self.call_in(ACCOUNT, "DescribeSecret", json!({"SecretId": name}))
    }

    pub fn value(&self, name: &str) -> Option<String> {
        self.call_in(ACCOUNT, "GetSecretValue", json!({"SecretId": name}))["SecretString"].as_str().map(str::to_owned)
    }

    /// Creates the bucket too.
    pub fn put_object(&self, bucket: &str, key: &str, content: &str) {
        let signature = signature("s3");
        let region = format!(
            "<CreateBucketConfiguration><LocationConstraint>{REGION}</LocationConstraint></CreateBucketConfiguration>"
        );
        let headers = [("Authorization", signature.as_str()), ("Content-Type", "application/octet-stream")];
        http::request(self.port, &format!("PUT /{bucket}"), &headers, &region).unwrap();
        assert_eq!(http::request(self.port, &format!("PUT /{bucket}/{key}"), &headers, content).unwrap().0, 200);
    }

    /// A call to EC2. Returns its XML.
    pub fn ec2(&self, action: &str, parameters: &str) -> String {
        let signature = signature("ec2");
        let headers = [("Authorization", signature.as_str()), ("Content-Type", "application/x-www-form-urlencoded")];
        http::request(self.port, "POST /", &headers, &format!("Action={action}&Version=2016-11-15&{parameters}"))
            .unwrap()
            .1
    }

    /// Starts an instance that is tagged as a node of this EKS cluster, and returns its provider ID.
    pub fn run_instance(&self, cluster: &str) -> String {
        let tag = format!(
            "TagSpecification.1.ResourceType=instance&TagSpecification.1.Tag.1.Key=kubernetes.io/cluster/{cluster}&\
             TagSpecification.1.Tag.1.Value=owned"
        );
        let answer = self
            .ec2("RunInstances", &format!("MinCount=1&MaxCount=1&ImageId=ami-12c6146b&InstanceType=m5.large&{tag}"));
        format!("aws:///{REGION}a/{}", element(&answer, "instanceId"))
    }

    pub fn set_console(&self, instance: &str, text: &str) {
        self.steer("POST /_console", json!({"scope": instance, "text": text}));
    }

    /// Makes requests whose secret name or role ARN holds `scope` fail in this way, or with `None` work again.
    pub fn fault(&self, scope: &str, fault: Option<&str>) {
        self.steer("POST /_faults", json!({"scope": scope, "fault": fault}));
    }

    /// Lets a day pass, after which the old versions of these secrets no longer count towards the limit.
    pub fn age_versions(&self, scope: &str) {
        self.steer("POST /_age", json!({"scope": scope}));
    }

    /// Each has `operation`, `name`, the access `key`, and the `parameters` other than a secret's value.
    pub fn calls(&self, scope: &str) -> Vec<Value> {
        items(&self.steer("POST /_calls", json!({"scope": scope}))).to_vec()
    }

    /// How many of [`Aws::calls`] are of this operation.
    pub fn count(&self, scope: &str, operation: &str) -> usize {
        self.calls(scope).iter().filter(|call| call["operation"] == operation).count()
    }

    /// The operations that would change something.
    pub fn writes(&self, scope: &str) -> Vec<String> {
        let operations = self.calls(scope).into_iter().map(|call| text(&call["operation"]).to_owned());
        let reads = ["DescribeSecret", "GetSecretValue", "AssumeRole"];
        operations.filter(|operation| !reads.contains(&operation.as_str())).collect()
    }

    pub(crate) fn steer(&self, request: &str, order: Value) -> Value {
        serde_json::from_str(&http::request(self.port, request, &[], &order.to_string()).unwrap().1).unwrap()
    }
}

/// The text of the first element of this name.
pub fn element<'a>(xml: &'a str, name: &str) -> &'a str {
    let (_, rest) = xml.split_once(&format!("<{name}>")).unwrap_or_else(|| panic!("no {name} in {xml}"));
    rest.split('<').next().unwrap()
}

/// moto reads the region and service from it, and checks nothing.
fn signature(service: &str) -> String {
    format!(
        "AWS4-HMAC-SHA256 Credential=TESTER/20260101/{REGION}/{service}/aws4_request, SignedHeaders=host, Signature=0"
    )
}
