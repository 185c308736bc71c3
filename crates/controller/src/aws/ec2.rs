//! Reads an instance's console from EC2. The requests are signed here, because EC2's SDK is very large for two calls.

use std::sync::LazyLock;
use std::time::SystemTime;

use aws_config::SdkConfig;
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_sdk_sts::config::endpoint::{DefaultResolver, Params, ResolveEndpoint};
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4;
use aws_smithy_http_client::Connector;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::Provider;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_runtime_api::client::http::HttpConnector;
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_xml::decode::{Document, ScopedDecoder, try_data};
use http_body_util::{BodyExt, Limited};
use nodeadm_node::encoding::from_base64;

use super::CALL_TIMEOUT;
use super::error::{AwsError, Operation};
use super::signer::Signer;
use crate::metrics::Metrics;

/// A console is 64 KB before base64.
const LONGEST_ANSWER: usize = 256 << 10;

/// It is set up as the SDK's own is.
static CONNECTOR: LazyLock<Connector> = LazyLock::new(|| {
    Connector::builder().tls_provider(Provider::Rustls(CryptoMode::AwsLc)).proxy_config(ProxyConfig::from_env()).build()
});

type Failure = Box<dyn std::error::Error + Send + Sync>;

pub struct Ec2<'a> {
    config: &'a SdkConfig,
    region: String,
    credentials: Credentials,
    metrics: &'a Metrics,
}

impl<'a> Ec2<'a> {
    pub(super) async fn new(config: &'a SdkConfig, signer: Signer, metrics: &'a Metrics) -> Result<Ec2<'a>, AwsError> {
        let failed = |cause: &str| AwsError::Call { operation: Operation::DescribeInstances, cause: cause.to_owned() };
        let provider =
            signer.credentials.or_else(|| config.credentials_provider()).ok_or_else(|| failed("no credentials"))?;
        let credentials = tokio::time::timeout(CALL_TIMEOUT, provider.provide_credentials()).await;
        let credentials = credentials
            .map_err(|_| failed("no credentials in time"))?
            .map_err(|error| AwsError::of_credentials(Operation::DescribeInstances, &error))?;
        Ok(Ec2 { config, region: signer.region.to_string(), credentials, metrics })
    }

    /// Whether the instance exists, and has the tag that CAPA and EKS give the nodes of this EKS cluster.
    pub async fn is_of_cluster(&self, instance: &str, cluster: &str) -> Result<bool, AwsError> {
        // In a filter, `*` and `?` would match other clusters.
        if !cluster.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
            return Ok(false);
        }
        let filters = format!(
            "Filter.1.Name=instance-id&Filter.1.Value.1={instance}&\
             Filter.2.Name=tag-key&Filter.2.Value.1=kubernetes.io%2Fcluster%2F{cluster}"
        );
        let answer = self.call(Operation::DescribeInstances, &filters).await?;
        Ok(text_at(&answer, &["reservationSet", "item", "instancesSet", "item", "instanceId"]).as_deref()
            == Some(instance))
    }

    /// Only Nitro instances have the latest output. That of others can be twenty minutes old.
    pub async fn console(&self, instance: &str) -> Result<String, AwsError> {
        let answer = match self.call(Operation::GetConsoleOutput, &format!("InstanceId={instance}&Latest=true")).await {
            Err(AwsError::Call { cause, .. }) if cause == "UnsupportedOperation" => {
                self.call(Operation::GetConsoleOutput, &format!("InstanceId={instance}")).await
            }
            answer => answer,
        }?;
        let output = text_at(&answer, &["output"]).and_then(|encoded| from_base64(encoded.as_bytes()));
        Ok(String::from_utf8_lossy(&output.unwrap_or_default()).into_owned())
    }

    async fn call(&self, operation: Operation, parameters: &str) -> Result<String, AwsError> {
        let form = format!("Action={}&Version=2016-11-15&{parameters}", operation.name());
        let answer = match tokio::time::timeout(CALL_TIMEOUT, self.post(form)).await {
            Ok(Ok((200, answer))) => Ok(answer),
            Ok(Ok((status, answer))) => Err(text_at(&answer, &["Errors", "Error", "Code"])
                .map_or_else(|| format!("HTTP {status}"), |code| format!("{code:.100}"))),
            Ok(Err(_)) => Err("EC2 cannot be reached".to_owned()),
            Err(_) => Err("no answer in time".to_owned()),
        };
        self.metrics.called_aws(operation.name(), answer.is_ok());
        answer.map_err(|cause| AwsError::Call { operation, cause })
    }

    async fn post(&self, form: String) -> Result<(u16, String), Failure> {
        let (url, identity) = (self.endpoint().await?, self.credentials.clone().into());
        let signing = v4::SigningParams::builder()
            .identity(&identity)
            .region(&self.region)
            .name("ec2")
            .time(SystemTime::now())
            .settings(SigningSettings::default());
        let content_type = ("content-type", "application/x-www-form-urlencoded");
        let signable =
            SignableRequest::new("POST", &url, [content_type].into_iter(), SignableBody::Bytes(form.as_bytes()))?;
        let (signature, _) = sign(signable, &signing.build()?.into())?.into_parts();

        let mut request = HttpRequest::new(form.into());
        request.set_method("POST")?;
        request.set_uri(url)?;
        for (name, value) in signature.headers().chain([content_type]) {
            request.headers_mut().try_insert(name.to_owned(), value.to_owned())?;
        }
        let response = CONNECTOR.call(request).await?;
        let status = response.status().as_u16();
        let body = Limited::new(response.into_body(), LONGEST_ANSWER).collect().await?.to_bytes();
        Ok((status, String::from_utf8_lossy(&body).into_owned()))
    }

    /// STS's resolver knows each partition's domain, which is EC2's too.
    async fn endpoint(&self) -> Result<String, Failure> {
        if let Some(url) = std::env::var("AWS_ENDPOINT_URL_EC2").ok().or(self.config.endpoint_url().map(str::to_owned))
        {
            return Ok(url);
        }
        let sts = Params::builder().region(&self.region).set_use_fips(self.config.use_fips()).build()?;
        Ok(DefaultResolver::new().resolve_endpoint(&sts).await?.url().replacen("//sts", "//ec2", 1))
    }
}

/// The text of the first element at this path below the root.
fn text_at(xml: &str, path: &[&str]) -> Option<String> {
    fn within(parent: &mut ScopedDecoder, path: &[&str]) -> Option<String> {
        let Some((name, rest)) = path.split_first() else { return try_data(parent).ok().map(String::from) };
        while let Some(mut child) = parent.next_tag() {
            if child.start_el().matches(name) {
                return within(&mut child, rest);
            }
        }
        None
    }
    within(&mut Document::new(xml).root_element().ok()?, path)
}
