//! Leaves the local cloud running for other programs.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use stackmend_beds::deployed::{DeployedBed, LocalCloud, Variables, target_dir};
use stackmend_beds::{Bed, Hub, Options};
use stackmend_sim::Sim;

pub async fn run(org_endpoint: Option<String>, has_example: bool) -> Result<()> {
    // Building the example takes simulated time, which must not pass the real time.
    let mut sim = Sim::new(fastrand::u64(..), Timestamp::now() - Duration::from_hours(has_example.into()));
    if has_example {
        stackmend_beds::example::fill(&mut sim);
    }
    match org_endpoint {
        Some(url) => with_other_server(&sim, url).await,
        None => with_simulator(sim, has_example).await,
    }
}

async fn with_simulator(sim: Sim, has_example: bool) -> Result<()> {
    let bed = DeployedBed::start(sim, &Options::default()).await?;
    let _variables = announce(&bed.cloud)?;
    let simulator = &bed.cloud.variables()["AWS_ENDPOINT_URL_ORGANIZATIONS"];
    if !has_example {
        println!("The organization is empty. Fill it with any AWS client, or generate one:");
        println!("    curl -d '{{\"accounts\": 20}}' {simulator}/_sim/generate");
    }
    loop {
        bed.pass_time(Duration::from_hours(1)).await;
    }
}

/// The hub keeps the simulator's account and region.
async fn with_other_server(sim: &Sim, url: String) -> Result<()> {
    // The URL goes into a file that shells read.
    let is_plain = url.chars().all(|c| c.is_ascii_alphanumeric() || ":/.-_".contains(c));
    let has_scheme = url.starts_with("http://") || url.starts_with("https://");
    ensure!(is_plain && has_scheme, "--org-endpoint takes a URL such as http://127.0.0.1:5000, not {url:?}");
    let endpoints =
        ["AWS_ENDPOINT_URL_CLOUDFORMATION", "AWS_ENDPOINT_URL_ORGANIZATIONS"].map(|n| (n, url.clone()));
    let cloud =
        LocalCloud::start(Hub::of(sim), sim.organization_id(), endpoints.into(), &Options::default()).await?;
    let _variables = announce(&cloud)?;
    println!("Events of {url} do not arrive by themselves. Send them to {}", cloud.queue_url());
    std::future::pending().await
}

/// `target/local/env`, for as long as the cloud runs.
struct VariablesFile {
    path: PathBuf,
    text: String,
}

impl Drop for VariablesFile {
    fn drop(&mut self) {
        // A cloud started later may have taken the file over.
        if fs::read_to_string(&self.path).is_ok_and(|text| text == self.text) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// As the AWS CLI names each service, and as its endpoint variable does.
const SERVICES: [(&str, &str); 17] = [
    ("account", "AWS_ENDPOINT_URL_ACCOUNT"),
    ("cloudformation", "AWS_ENDPOINT_URL_CLOUDFORMATION"),
    ("cloudtrail", "AWS_ENDPOINT_URL_CLOUDTRAIL"),
    ("cloudwatch", "AWS_ENDPOINT_URL_CLOUDWATCH"),
    ("dynamodb", "AWS_ENDPOINT_URL_DYNAMODB"),
    ("events", "AWS_ENDPOINT_URL_EVENTBRIDGE"),
    ("iam", "AWS_ENDPOINT_URL_IAM"),
    ("kms", "AWS_ENDPOINT_URL_KMS"),
    ("lambda", "AWS_ENDPOINT_URL_LAMBDA"),
    ("logs", "AWS_ENDPOINT_URL_CLOUDWATCH_LOGS"),
    ("organizations", "AWS_ENDPOINT_URL_ORGANIZATIONS"),
    ("s3", "AWS_ENDPOINT_URL_S3"),
    ("secretsmanager", "AWS_ENDPOINT_URL_SECRETS_MANAGER"),
    ("sns", "AWS_ENDPOINT_URL_SNS"),
    ("sqs", "AWS_ENDPOINT_URL_SQS"),
    ("stepfunctions", "AWS_ENDPOINT_URL_SFN"),
    ("sts", "AWS_ENDPOINT_URL_STS"),
];

/// A service's own variable wins over `AWS_ENDPOINT_URL`, so one that the shell has already must be replaced.
fn shell_lines(variables: &Variables) -> String {
    let mut all: Variables = SERVICES.map(|(_, name)| (name, variables["AWS_ENDPOINT_URL"].clone())).into();
    all.insert("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "false".into());
    all.extend(variables.clone());
    let exports: String = all.iter().map(|(name, value)| format!("export {name}={value}\n")).collect();
    format!(
        "unset AWS_PROFILE AWS_DEFAULT_PROFILE AWS_SESSION_TOKEN AWS_USE_FIPS_ENDPOINT AWS_USE_DUALSTACK_ENDPOINT\n{exports}"
    )
}

fn announce(cloud: &LocalCloud) -> Result<VariablesFile> {
    let text = shell_lines(cloud.variables());
    let (path, draft) = (target_dir()?.join("local/env"), cloud.logs().join("env.new"));
    fs::write(cloud.logs().join("env"), &text)?;
    // Renamed into place, so that nobody reads half of it.
    fs::write(&draft, &text)?;
    fs::rename(draft, &path)?;
    println!("The local cloud is ready, and Ctrl-C stops it. In another shell:");
    println!("    . {}", path.display());
    println!("Its logs, and a copy of that file, are in {}", cloud.logs().display());
    Ok(VariablesFile { path, text })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_aws_command_in_the_docs_has_its_endpoint_on_loopback() {
        let (ministack, simulator) = ("http://127.0.0.1:1", "http://127.0.0.1:2");
        let given =
            [("AWS_ENDPOINT_URL", ministack.into()), ("AWS_ENDPOINT_URL_ORGANIZATIONS", simulator.into())];
        let lines = shell_lines(&given.into());

        let root = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../..");
        let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
        let pages = pages
            .chain([root.join("README.md")])
            .filter(|path| path.extension().is_some_and(|it| it == "md"));
        let text: String = pages.map(|path| fs::read_to_string(path).unwrap()).collect();
        let words: Vec<_> = text.split([' ', '\n', '`', '(']).collect();
        let named =
            words.windows(2).filter(|pair| pair[0] == "aws" && pair[1].starts_with(char::is_alphabetic));
        let named: Vec<_> = named.map(|pair| pair[1]).collect();
        assert!(named.contains(&"dynamodb"), "{named:?}");
        for service in named {
            let (_, variable) = SERVICES.iter().find(|(name, _)| *name == service).expect(service);
            let url = if service == "organizations" { simulator } else { ministack };
            assert!(lines.contains(&format!("export {variable}={url}\n")), "{service}");
        }
    }
}
