//! Reading the organization.

use anyhow::{Context, Result};
use aws_sdk_cloudformation::types::CallAs;
use aws_sdk_organizations::types::Account;

use super::{code, either, probes};
use crate::lab::{Lab, word};

probes! {
    account_state: "An account carries its State." => ["ACTIVE", "absent"];
    account_path: "An account's path, where there is one, runs from the root to its present OU."
        => ["root to OU", "absent"];
    account_not_found: "An account outside the organization is told by its error code."
        => ["AccountNotFoundException"];
    not_a_delegate: "A member that is no delegated administrator is told so by its error code."
        => ["ValidationError"];
}

async fn spare_account(lab: &Lab) -> Result<Account> {
    let reply = lab.organizations.describe_account().account_id(lab.account()?).send().await?;
    reply.account.context("the reply has no account")
}

async fn account_state(lab: &Lab) -> Result<String> {
    Ok(word(spare_account(lab).await?.state()).into())
}

async fn account_path(lab: &Lab) -> Result<String> {
    let ou = lab.ou_with_account().await?;
    let account = spare_account(lab).await?;
    let Some(path) = account.paths().first() else { return Ok("absent".into()) };
    let is_whole =
        path.contains("/r-") && path.trim_end_matches('/').ends_with(&format!("{ou}/{}", lab.account()?));
    Ok(either(is_whole, "root to OU", path))
}

async fn account_not_found(lab: &Lab) -> Result<String> {
    code(lab.organizations.describe_account().account_id("123456789012").send().await)
}

async fn not_a_delegate(lab: &Lab) -> Result<String> {
    code(lab.member.list_stack_sets().call_as(CallAs::DelegatedAdmin).send().await)
}
