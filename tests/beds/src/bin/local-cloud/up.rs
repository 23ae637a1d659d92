//! Leaves the local cloud running for other programs.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use stackmend_beds::deployed::{DeployedBed, LocalCloud, target_dir};
use stackmend_beds::{Bed, Hub, Options};
use stackmend_sim::Sim;

pub async fn run(org_endpoint: Option<String>) -> Result<()> {
    let sim = Sim::new(fastrand::u64(..), Timestamp::now());
    match org_endpoint {
        Some(url) => with_other_server(&sim, url).await,
        None => with_simulator(sim).await,
    }
}

async fn with_simulator(sim: Sim) -> Result<()> {
    let bed = DeployedBed::start(sim, &Options::default()).await?;
    let _variables = announce(&bed.cloud)?;
    let simulator = &bed.cloud.variables()["AWS_ENDPOINT_URL_ORGANIZATIONS"];
    println!("The organization is empty. Fill it with any AWS client, or generate one:");
    println!("    curl -d '{{\"accounts\": 20}}' {simulator}/_sim/generate");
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

fn announce(cloud: &LocalCloud) -> Result<VariablesFile> {
    let text: String =
        cloud.variables().iter().map(|(name, value)| format!("export {name}={value}\n")).collect();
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
