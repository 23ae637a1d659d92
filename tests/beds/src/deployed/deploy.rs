//! Packages the hub template as `sam package` would, and creates its stack on ministack.

use std::io::{Cursor, Write};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use aws_sdk_cloudformation::Client;
use aws_sdk_cloudformation::types::{Capability, Parameter, StackStatus};
use serde_json::{Value, json};
use zip::write::SimpleFileOptions;

use super::ministack::{Ministack, binaries_dir};
use crate::NAME;
use crate::infra::{Template, repository_root};

const BUCKET: &str = "artifacts";

pub async fn deploy_hub(ministack: &Ministack, parameters: &[(&str, String)]) -> Result<()> {
    create_stack(ministack, NAME, &package(ministack, Template::hub())?.to_string(), parameters).await
}

pub fn deploy_with_sam(ministack: &Ministack, parameters: &[(&str, String)]) -> Result<()> {
    let status = std::process::Command::new("sam")
        .args(["deploy", "--no-confirm-changeset", "--parameter-overrides"])
        .args(parameters.iter().map(|(name, value)| format!("{name}={value}")))
        .current_dir(repository_root())
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .env("HOME", ministack.folder())
        // Without the simulator's endpoints, since ministack's CloudFormation makes this stack.
        .envs(ministack.variables().iter().filter(|(name, _)| !name.starts_with("AWS_ENDPOINT_URL_")))
        .status()
        .context("cannot start sam; `cargo xtask release-check` installs it")?;
    ensure!(status.success(), "sam deploy ended with {status}");
    Ok(())
}

pub async fn create_stack(
    ministack: &Ministack,
    name: &str,
    template: &str,
    parameters: &[(&str, String)],
) -> Result<()> {
    let client = Client::new(&ministack.sdk_config());
    let parameters =
        parameters.iter().map(|(k, v)| Parameter::builder().parameter_key(*k).parameter_value(v));
    client
        .create_stack()
        .stack_name(name)
        .template_body(template)
        .set_parameters(Some(parameters.map(|parameter| parameter.build()).collect()))
        .capabilities(Capability::CapabilityNamedIam)
        .capabilities(Capability::CapabilityAutoExpand)
        .send()
        .await?;
    loop {
        let described = client.describe_stacks().stack_name(name).send().await?;
        match described.stacks().first().and_then(|stack| stack.stack_status()) {
            Some(StackStatus::CreateComplete) => return Ok(()),
            Some(StackStatus::CreateInProgress) => tokio::time::sleep(Duration::from_millis(100)).await,
            status => {
                let events = client.describe_stack_events().stack_name(name).send().await?;
                let reasons: Vec<_> =
                    events.stack_events().iter().flat_map(|e| e.resource_status_reason()).collect();
                bail!("the stack {name} ended as {status:?}: {reasons:?}");
            }
        }
    }
}

fn package(ministack: &Ministack, Template(mut template): Template) -> Result<Value> {
    ministack.put_to_s3(BUCKET, &[])?;
    for (id, resource) in template["Resources"].as_object_mut().context("the template has no resources")? {
        let path =
            |property: &str| resource["Properties"][property].as_str().context("a local path is expected");
        let (property, artifact) = match resource["Type"].as_str() {
            Some("AWS::Serverless::Function") => {
                let binary = resource["Metadata"]["BuildProperties"]["Binary"].as_str();
                ("CodeUri", bootstrap(ministack, binary.context("a function names its binary")?)?)
            }
            Some("AWS::Serverless::StateMachine") => {
                ("DefinitionUri", Template::text(path("DefinitionUri")?).into_bytes())
            }
            _ => continue,
        };
        ministack.put_to_s3(&format!("{BUCKET}/{id}"), &artifact)?;
        resource["Properties"][property] = json!(format!("s3://{BUCKET}/{id}"));
    }
    Ok(template)
}

/// A package that runs the built binary where it lies, since debug binaries are slow to upload.
fn bootstrap(ministack: &Ministack, name: &str) -> Result<Vec<u8>> {
    let binary = binaries_dir()?.join(name);
    ensure!(binary.exists(), "{} is missing; `cargo xtask test` builds it", binary.display());
    let log = ministack.folder().join(format!("{name}.log"));
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file("bootstrap", SimpleFileOptions::default().unix_permissions(0o755))?;
    write!(zip, "#!/bin/sh\nexec {} >>{} 2>&1\n", quoted(&binary), quoted(&log))?;
    Ok(zip.finish()?.into_inner())
}

fn quoted(path: &std::path::Path) -> String {
    format!("'{}'", path.display().to_string().replace('\'', r"'\''"))
}
