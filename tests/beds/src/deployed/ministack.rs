//! A ministack process on a free loopback port.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_sigv4::http_request::{PayloadChecksumKind, SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use aws_types::service_config::{LoadServiceConfig, ServiceConfigKey};
use serde_json::Value;
use tempfile::TempDir;

use crate::Hub;

/// Wait states and retries run this much shorter. The functions' own clocks are not scaled.
const WAIT_SCALE: &str = "0.05";
const STARTUP: Duration = Duration::from_secs(60);
/// ministack's root key.
const KEY: &str = "test";

pub type Variables = BTreeMap<&'static str, String>;

pub struct Ministack {
    process: Child,
    folder: TempDir,
    url: String,
    hub: Hub,
    variables: Variables,
    http: ureq::Agent,
}

impl Ministack {
    /// `endpoints` are the `AWS_ENDPOINT_URL_*` variables of the services that it is not to serve.
    pub async fn start(hub: &Hub, endpoints: Variables) -> Result<Self> {
        // Another process can take the port between our look and ministack's bind.
        for _ in 0..2 {
            let mut ministack = Self::spawn(hub, endpoints.clone())?;
            if ministack.becomes_ready().await? {
                return Ok(ministack);
            }
        }
        let mut ministack = Self::spawn(hub, endpoints)?;
        let log = ministack.folder().join("ministack.log");
        ensure!(ministack.becomes_ready().await?, "ministack exited:\n{}", fs::read_to_string(log)?);
        Ok(ministack)
    }

    fn spawn(hub: &Hub, mut variables: Variables) -> Result<Self> {
        let local = target_dir()?.join("local");
        fs::create_dir_all(&local)?;
        let folder = TempDir::with_prefix_in("cloud-", local)?;
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port().to_string();
        let url = format!("http://127.0.0.1:{port}");
        let for_clients = [
            ("AWS_ENDPOINT_URL", url.as_str()),
            ("AWS_REGION", &hub.region),
            ("AWS_DEFAULT_REGION", &hub.region),
            ("AWS_ACCESS_KEY_ID", KEY),
            ("AWS_SECRET_ACCESS_KEY", KEY),
            ("AWS_CONFIG_FILE", "/dev/null"),
            ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("SAM_CLI_TELEMETRY", "0"),
        ];
        variables.extend(for_clients.map(|(name, value)| (name, value.to_owned())));

        // With IAM enforced, ministack's STS would refuse the member roles, which it does not hold.
        let enforces_iam = variables.contains_key("AWS_ENDPOINT_URL_STS");
        let python = target_dir()?.join("tools/venv/bin/python");
        let log = File::create(folder.path().join("ministack.log"))?;
        let process = Command::new(&python)
            .args(["-c", include_str!("launch.py")])
            // The functions inherit this environment, and must not see real credentials.
            .env_clear()
            .envs(&variables)
            .envs([("PATH", "/usr/bin:/bin"), ("BIND_HOST", "127.0.0.1"), ("MINISTACK_HOST", "127.0.0.1")])
            .envs([("SFTP_ENABLED", "0"), ("IOT_MTLS_ENABLED", "0"), ("LAMBDA_EXECUTOR", "local")])
            .env("AUTH", enforces_iam.to_string())
            .envs([("SFN_WAIT_SCALE", WAIT_SCALE), ("GATEWAY_PORT", &port)])
            .envs([("MINISTACK_ACCOUNT_ID", &hub.account), ("MINISTACK_REGION", &hub.region)])
            .env("DOCKER_HOST", format!("unix://{}/no-docker", folder.path().display()))
            .env("TMPDIR", folder.path())
            .stdin(Stdio::piped())
            .stdout(log.try_clone()?)
            .stderr(log)
            .process_group(0)
            .spawn()
            .with_context(|| format!("cannot start {}; `cargo xtask test` installs it", python.display()))?;
        let http = ureq::Agent::config_builder().proxy(None).timeout_global(Some(STARTUP)).build().into();
        Ok(Self { process, folder, url, hub: hub.clone(), variables, http })
    }

    async fn becomes_ready(&mut self) -> Result<bool> {
        let deadline = Instant::now() + STARTUP;
        while Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(100)).await;
            if self.process.try_wait()?.is_some() {
                return Ok(false);
            }
            // Only the process that found the port free writes this file.
            let port = self.url.rsplit(':').next().unwrap_or_default();
            let owns_port = self.folder().join(format!("ministack-{port}.pid")).exists();
            if owns_port && self.http.get(format!("{}/_ministack/health", self.url)).call().is_ok() {
                return Ok(true);
            }
        }
        bail!("ministack did not answer within {STARTUP:?}")
    }

    /// Holds the logs, and goes with the process unless a test fails.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The environment that points a client at this cloud.
    pub fn variables(&self) -> &Variables {
        &self.variables
    }

    /// For ministack's own services only, CloudFormation among them.
    pub fn sdk_config(&self) -> SdkConfig {
        SdkConfig::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::new(self.hub.region.clone()))
            .endpoint_url(&self.url)
            .credentials_provider(SharedCredentialsProvider::new(credentials()))
            .http_client(aws_smithy_http_client::Builder::new().build_http())
            .build()
    }

    /// What a client makes of [`Self::variables`], without changing this process's environment.
    pub fn client_config(&self) -> SdkConfig {
        self.sdk_config().into_builder().service_config(Endpoints(self.variables.clone())).build()
    }

    /// Creates an S3 bucket or object. This one call is not worth building S3's SDK for.
    pub fn put_to_s3(&self, path: &str, body: &[u8]) -> Result<()> {
        let url = format!("{}/{path}", self.url);
        let identity = credentials().into();
        let mut settings = SigningSettings::default();
        settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        let parameters = SigningParams::builder().identity(&identity).region(&self.hub.region).name("s3");
        let parameters = parameters.time(SystemTime::now()).settings(settings).build()?.into();
        let signable = SignableRequest::new("PUT", &url, std::iter::empty(), SignableBody::Bytes(body))?;
        let signed = sign(signable, &parameters)?;
        let request =
            signed.output().headers().fold(self.http.put(&url), |r, (name, value)| r.header(name, value));
        request.send(body).with_context(|| format!("cannot upload {path}"))?;
        Ok(())
    }

    pub fn queue_url(&self, name: &str) -> String {
        format!("{}/{}/{name}", self.url, self.hub.account)
    }

    /// The bodies in a queue, those in flight too, without receiving them.
    pub fn peek(&self, queue: &str) -> Result<Vec<String>> {
        let url = self.queue_url(queue);
        let request = self.http.get(format!("{}/_ministack/sqs/messages", self.url)).query("QueueUrl", &url);
        let reply: Value = request.call()?.body_mut().with_config().limit(u64::MAX).read_json()?;
        let messages = reply["messages"][&self.hub.account][&self.hub.region][&url].as_array();
        let messages = messages.with_context(|| format!("there is no queue {queue}"))?;
        Ok(messages.iter().filter_map(|message| message["Body"].as_str().map(Into::into)).collect())
    }
}

#[derive(Debug)]
struct Endpoints(Variables);

impl LoadServiceConfig for Endpoints {
    fn load_config(&self, key: ServiceConfigKey<'_>) -> Option<String> {
        self.0.get(format!("{}_{}", key.env(), key.service_id().to_uppercase()).as_str()).cloned()
    }
}

fn credentials() -> Credentials {
    Credentials::new(KEY, KEY, None, None, "bed")
}

impl Drop for Ministack {
    fn drop(&mut self) {
        // Waiting closes its standard input first, which is its cue to end.
        let _ = self.process.wait();
        if std::thread::panicking() {
            self.folder.disable_cleanup(true);
            eprintln!("The logs of ministack and the functions are in {}", self.folder().display());
        }
    }
}

/// The folder of this build's binaries. Test binaries sit one level below it.
pub fn binaries_dir() -> Result<PathBuf> {
    let binary = std::env::current_exe()?;
    let folder = binary.ancestors().skip(1).find(|folder| !folder.ends_with("deps"));
    Ok(folder.context("this binary has no folder")?.to_owned())
}

pub fn target_dir() -> Result<PathBuf> {
    Ok(binaries_dir()?.parent().context("this binary is not under a target folder")?.to_owned())
}
