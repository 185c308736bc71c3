//! `iam-policy`: the least IAM policy for the controller or for nodes.

use clap::{Args, ValueEnum};
use nodeadm_api::aws_names;
use nodeadm_api::stored::DEFAULT_PREFIX;
use nodeadm_api::views::NodeGroupKind;
use serde_json::{Value, json};

use super::{Error, ExitStatus};
use crate::output;

/// How the regions outside the partition `aws` begin.
const PARTITIONS: [(&str, &str); 7] = [
    ("cn-", "aws-cn"),
    ("us-gov-", "aws-us-gov"),
    ("us-iso-", "aws-iso"),
    ("us-isob-", "aws-iso-b"),
    ("eu-isoe-", "aws-iso-e"),
    ("us-isof-", "aws-iso-f"),
    ("eusc-", "aws-eusc"),
];

#[derive(Args)]
pub struct Options {
    #[arg(value_enum)]
    role: Role,
    /// The secretsManager.mode in use [default: both Mirror and Fetch]
    #[arg(long, value_enum, ignore_case = true)]
    mode: Option<Mode>,
    /// The controller's --secrets-manager-prefix
    #[arg(long, alias = "secrets-manager-prefix", default_value = DEFAULT_PREFIX)]
    prefix: String,
    /// Such as aws-cn [default: that of --region, of an ARN given here, or of AWS_REGION]
    #[arg(long)]
    partition: Option<String>,
    /// Only this region's secrets
    #[arg(long, default_value = "*")]
    region: String,
    /// Only this account's secrets
    #[arg(long, default_value = "*")]
    account: String,
    /// Only this namespace's secrets
    #[arg(long, short, default_value = "*")]
    namespace: String,
    /// Only this Cluster's secrets. Nodes in Fetch mode need this or --all-clusters
    #[arg(long)]
    cluster: Option<String>,
    /// For nodes: let them read every Cluster's payloads, with the secrets in them
    #[arg(long, conflicts_with = "cluster")]
    all_clusters: bool,
    /// The key in secretsManager.kmsKeyID, by ARN or ID
    #[arg(long, alias = "kms-key-id", value_name = "KEY")]
    kms_key: Option<String>,
    /// For the controller: the role of an AWSClusterRoleIdentity
    #[arg(long, value_name = "ARN")]
    assume_role: Vec<String>,
    /// For the controller: it runs with --read-console
    #[arg(long)]
    read_console: bool,
    /// For nodes: an object in contentFrom.s3
    #[arg(long, value_name = "URI")]
    s3: Vec<String>,
    /// For nodes: a customer's key that encrypts those objects, by ARN or ID [default: --kms-key]
    #[arg(long, value_name = "KEY", requires = "s3")]
    s3_kms_key: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Role {
    Controller,
    Node,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Mode {
    Disabled,
    Mirror,
    Fetch,
}

#[derive(Debug, thiserror::Error)]
pub enum PolicyError {
    #[error("IAM does not match a key by its alias; give the key's ARN")]
    KeyAlias,
    #[error(
        "this would let the nodes read every Cluster's payloads; give --namespace and --cluster, \
         or --all-clusters if you mean that, or --mode Disabled if they do not use Fetch mode"
    )]
    EveryCluster,
}

pub fn run(options: &Options) -> Result<ExitStatus, Error> {
    let Options { region, account, namespace, .. } = options;
    let partition = partition(options);
    let uses = |mode: Mode| options.mode.is_none_or(|chosen| chosen == mode);
    let is_controller = options.role == Role::Controller;
    if !is_controller && uses(Mode::Fetch) && !options.all_clusters {
        let cluster = options.cluster.as_ref().ok_or(PolicyError::EveryCluster)?;
        if namespace == "*" {
            output::note(format_args!(
                "warning: this covers a Cluster named {cluster} in any namespace; give --namespace to narrow it"
            ));
        }
    }
    let folder = aws_names::folder(&options.prefix, namespace, options.cluster.as_deref().unwrap_or("*"));
    let arn = |path: &str| format!("arn:{partition}:secretsmanager:{region}:{account}:secret:{folder}/{path}");
    let mut secrets = Vec::new();
    if is_controller && uses(Mode::Mirror) {
        // One wildcard covers the kind and the name. The last covers the random end of the ARN, which a
        // secret that does not exist yet lacks: asking about that one must give "not found", and not a refusal.
        let path = aws_names::mirror_path(NodeGroupKind::Machine, "*");
        let any_kind = path.split_once('/').map_or(path.as_str(), |(_, rest)| rest);
        secrets.push(arn(&format!("{any_kind}*")));
    }
    if uses(Mode::Fetch) {
        secrets.push(arn(&aws_names::payload_path("*")));
    }
    let mut operations = if is_controller {
        vec!["CreateSecret", "DeleteSecret", "DescribeSecret", "PutSecretValue", "RestoreSecret", "TagResource"]
    } else {
        vec!["GetSecretValue"]
    };
    // A mirror follows a change of key, also back to the default one. A payload gets a new name instead.
    if is_controller && uses(Mode::Mirror) {
        operations.push("UpdateSecret");
    }

    let allow = |service: &str, operations: &[&str], resources: &[String]| {
        let actions: Value = operations.iter().map(|operation| format!("{service}:{operation}")).collect();
        (!resources.is_empty()).then(|| json!({"Effect": "Allow", "Action": actions, "Resource": resources}))
    };
    let mut statements = Vec::from_iter(allow("secretsmanager", &operations, &secrets));
    let allow_keys = |operations: &[&str], keys: &[String], service: &str| -> Result<Option<Value>, PolicyError> {
        let keys = keys.iter().map(|key| key_arn(key, partition, options)).collect::<Result<Vec<_>, _>>()?;
        Ok(allow("kms", operations, &keys).map(|mut statement| {
            statement["Condition"] = json!({"StringLike": {"kms:ViaService": service}});
            statement
        }))
    };
    if !secrets.is_empty() {
        let operations: &[&str] = if is_controller { &["Decrypt", "Encrypt", "GenerateDataKey"] } else { &["Decrypt"] };
        statements.extend(allow_keys(operations, options.kms_key.as_slice(), &format!("secretsmanager.{region}.*"))?);
    }
    if is_controller && options.read_console {
        // IAM cannot narrow DescribeInstances to some instances.
        statements.extend(allow("ec2", &["DescribeInstances"], &["*".to_owned()]));
        let instances = format!("arn:{partition}:ec2:{region}:{account}:instance/*");
        statements.extend(allow("ec2", &["GetConsoleOutput"], &[instances]));
    }
    let objects: Vec<String> =
        options.s3.iter().map(|uri| format!("arn:{partition}:s3:::{}", uri.trim_start_matches("s3://"))).collect();
    statements.extend(if is_controller {
        // Pod Identity's session tags pass on to every role that the pod assumes.
        allow("sts", &["AssumeRole", "TagSession"], &options.assume_role)
    } else {
        allow("s3", &["GetObject"], &objects)
    });
    if !is_controller && !objects.is_empty() {
        let keys = if options.s3_kms_key.is_empty() { options.kms_key.as_slice() } else { &options.s3_kms_key };
        // A bucket may be in another region than the secrets.
        statements.extend(allow_keys(&["Decrypt"], keys, "s3.*")?);
    }
    if statements.is_empty() {
        output::note("note: this needs no permissions, so attach no policy");
    }
    output::stdout().json(json!({"Version": "2012-10-17", "Statement": statements}))?;
    Ok(ExitStatus::Clean)
}

fn key_arn(key: &str, partition: &str, options: &Options) -> Result<String, PolicyError> {
    if key.contains("alias/") {
        Err(PolicyError::KeyAlias)
    } else if key.starts_with("arn:") {
        Ok(key.to_owned())
    } else {
        Ok(format!("arn:{partition}:kms:{}:{}:key/{key}", options.region, options.account))
    }
}

/// The first partition that a flag names, or else the partition of the region in the AWS CLI's variables.
fn partition(options: &Options) -> &str {
    let arns = options.kms_key.iter().chain(&options.s3_kms_key).chain(&options.assume_role);
    let of_arns = arns.filter_map(|arn| partition_of_arn(arn));
    let mut named = options.partition.as_deref().into_iter().chain(partition_of_region(&options.region)).chain(of_arns);
    let Some(first) = named.next() else {
        let mut regions = ["AWS_REGION", "AWS_DEFAULT_REGION"].into_iter().filter_map(|name| std::env::var(name).ok());
        return regions.find_map(|region| partition_of_region(&region)).unwrap_or("aws");
    };
    if let Some(other) = named.find(|other| *other != first) {
        output::note(format_args!(
            "warning: the flags name the partitions {first} and {other}, and a policy works in only one"
        ));
    }
    first
}

fn partition_of_region(region: &str) -> Option<&'static str> {
    if region.is_empty() || region == "*" {
        return None;
    }
    Some(PARTITIONS.iter().find(|(start, _)| region.starts_with(start)).map_or("aws", |(_, partition)| partition))
}

fn partition_of_arn(arn: &str) -> Option<&str> {
    let (partition, _) = arn.strip_prefix("arn:")?.split_once(':')?;
    Some(partition)
}
