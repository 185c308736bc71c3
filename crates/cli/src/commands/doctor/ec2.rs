//! Asks EC2 through the user's own AWS CLI, and so with the user's own credentials.

use std::process::{Command, Stdio};

use nodeadm_userdata::encoding::from_base64;
use serde_json::Value;

pub struct Ec2<'a> {
    pub region: &'a str,
    pub instance_id: &'a str,
}

impl Ec2<'_> {
    pub fn describe(&self) -> Result<Option<Value>, String> {
        match self.call(&["describe-instances", "--instance-ids"]) {
            Err(error) if error.contains("InvalidInstanceID.NotFound") => Ok(None),
            answer => Ok(answer?.pointer("/Reservations/0/Instances/0").cloned()),
        }
    }

    pub fn userdata(&self) -> Result<Option<Vec<u8>>, String> {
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

    fn call(&self, arguments: &[&str]) -> Result<Value, String> {
        let mut command = Command::new("aws");
        command
            .arg("ec2")
            .args(arguments)
            .args([self.instance_id, "--output", "json"])
            .env("AWS_PAGER", "")
            .stdin(Stdio::null());
        command.args((!self.region.is_empty()).then(|| format!("--region={}", self.region)));
        let output = command.output().map_err(|error| format!("--aws needs the AWS CLI on PATH: {error}"))?;
        let failed = || format!("aws ec2 {} failed: {}", arguments[0], String::from_utf8_lossy(&output.stderr).trim());
        serde_json::from_slice(&output.stdout).ok().filter(|_| output.status.success()).ok_or_else(failed)
    }
}
