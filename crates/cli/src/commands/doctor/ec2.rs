//! Asks EC2 through the user's own AWS CLI, and so with the user's own credentials.

use std::process::{Command, Stdio};

use nodeadm_node::encoding::from_base64;
use serde_json::Value;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("--aws needs the AWS CLI on PATH: {0}")]
    NoCli(std::io::Error),
    /// `code` is EC2's, if EC2 answered.
    #[error("aws ec2 {operation} failed: {stderr}")]
    Failed { operation: &'static str, code: Option<String>, stderr: String },
}

pub struct Ec2<'a> {
    pub region: &'a str,
    pub instance_id: &'a str,
}

impl Ec2<'_> {
    pub fn describe(&self) -> Result<Option<Value>, Error> {
        match self.call(&["describe-instances", "--instance-ids"]) {
            Err(Error::Failed { code: Some(code), .. }) if code == "InvalidInstanceID.NotFound" => Ok(None),
            answer => Ok(answer?.pointer("/Reservations/0/Instances/0").cloned()),
        }
    }

    pub fn userdata(&self) -> Result<Option<Vec<u8>>, Error> {
        let answer = self.call(&["describe-instance-attribute", "--attribute", "userData", "--instance-id"])?;
        Ok(answer["UserData"]["Value"].as_str().and_then(|encoded| from_base64(encoded.as_bytes())))
    }

    /// Only Nitro instances have the latest output.
    pub fn console_log(&self) -> Option<String> {
        let answer = self
            .call(&["get-console-output", "--latest", "--instance-id"])
            .or_else(|_| self.call(&["get-console-output", "--instance-id"]));
        answer.ok()?["Output"].as_str().map(str::to_owned)
    }

    fn call(&self, arguments: &[&'static str]) -> Result<Value, Error> {
        let mut command = Command::new("aws");
        command
            .arg("ec2")
            .args(arguments)
            .args([self.instance_id, "--output", "json"])
            .env("AWS_PAGER", "")
            .stdin(Stdio::null());
        if !self.region.is_empty() {
            command.arg(format!("--region={}", self.region));
        }
        let output = command.output().map_err(Error::NoCli)?;
        if output.status.success()
            && let Ok(answer) = serde_json::from_slice(&output.stdout)
        {
            return Ok(answer);
        }
        let stderr = String::from_utf8_lossy(&output.stderr).trim().to_owned();
        Err(Error::Failed { operation: arguments[0], code: error_code(&stderr), stderr })
    }
}

/// The AWS CLI reports it only as `An error occurred (CODE) when calling …`.
fn error_code(stderr: &str) -> Option<String> {
    let (_, rest) = stderr.split_once("An error occurred (")?;
    rest.split_once(')').map(|(code, _)| code.to_owned())
}
