//! The policy that a reading verb goes by: a file, else the pushed one, else none.

use std::{fmt, path::PathBuf};

use anyhow::Result;
use serde::Serialize;
use stackmend_engine::observe::Context;

use crate::{
    hub::{Hub, HubArgs},
    policy::{file::PolicyFile, pushed::Pushed},
    terraform,
};

#[derive(Serialize)]
#[serde(tag = "source", rename_all = "kebab-case")]
pub enum PolicyUsed {
    File { path: String },
    Pushed { version: u64 },
    None,
}

impl fmt::Display for PolicyUsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File { path } => write!(f, "the policy in {path}"),
            Self::Pushed { version } => write!(f, "policy version {version}"),
            Self::None => write!(f, "no policy"),
        }
    }
}

pub struct PolicyInUse {
    pub hub: Hub,
    pub context: Context,
    pub policy: PolicyUsed,
    pub notices: Vec<String>,
}

impl PolicyInUse {
    pub async fn load(hub: &HubArgs, file: Option<PathBuf>) -> Result<Self> {
        let file = file.as_deref().map(PolicyFile::read).transpose()?;
        let hub = hub.deployed_or_not().await?;
        let Some(mut file) = file else {
            let context = Context::load(&hub.engine).await?;
            let version = context.policy.as_ref().map(|current| current.version);
            let policy = version.map_or(PolicyUsed::None, |version| PolicyUsed::Pushed { version });
            return Ok(Self { hub, context, policy, notices: Vec::new() });
        };
        let stored = Pushed::current(&hub.engine).await?;
        let mut notices = terraform::overlay(&hub.engine, &mut file, stored.as_ref(), None).await?;
        let proposal = file.propose(&hub.engine).await?;
        notices.extend(file.locate(&file.warnings(&proposal)));
        let context = proposal.what_if(&hub.engine).await?;
        Ok(Self { hub, context, policy: PolicyUsed::File { path: file.name }, notices })
    }
}
