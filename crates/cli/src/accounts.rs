//! An account in an argument: its id, or a name that only it has.

use std::{collections::BTreeSet, str::FromStr};

use anyhow::{Context, Result, anyhow};
use stackmend_core::{events::filters::find_account, model::AccountId};
use stackmend_engine::Engine;

/// One account, or several with commas between.
#[derive(Clone)]
pub enum AccountArg {
    Ids(Vec<AccountId>),
    Names(String),
}

impl FromStr for AccountArg {
    type Err = anyhow::Error;

    /// Digits alone are taken for an id, so that a slip in one is told before any call to AWS.
    fn from_str(text: &str) -> Result<Self> {
        if text.chars().all(|c| c.is_ascii_digit() || "-, ".contains(c)) {
            return Ok(Self::Ids(text.split(',').map(AccountId::from_typed).collect::<Result<_, _>>()?));
        }
        Ok(Self::Names(text.into()))
    }
}

/// Organizations is asked only if there is a name. Each account comes once, in the order given.
pub async fn resolve(engine: &Engine, given: &[AccountArg]) -> Result<Vec<AccountId>> {
    let members = match given.iter().any(|it| matches!(it, AccountArg::Names(_))) {
        true => engine.aws.members().await.context("account names cannot be looked up, so give the id")?,
        false => Vec::new(),
    };
    let mut ids = Vec::new();
    for argument in given {
        match argument {
            AccountArg::Ids(given) => ids.extend(given.iter().cloned()),
            AccountArg::Names(text) => {
                // A name may have a comma in it.
                let is_one_name =
                    members.iter().any(|it| it.name.to_lowercase() == text.trim().to_lowercase());
                for part in if is_one_name { vec![&**text] } else { text.split(',').collect() } {
                    ids.push(find_account(part, &members).map_err(|bad| anyhow!(bad.problem))?);
                }
            }
        }
    }
    let mut seen = BTreeSet::new();
    ids.retain(|id| seen.insert(id.clone()));
    Ok(ids)
}

pub async fn resolve_one(engine: &Engine, given: AccountArg) -> Result<AccountId> {
    let [id] = resolve(engine, &[given]).await?.try_into().map_err(|_| anyhow!("give only one account"))?;
    Ok(id)
}
