//! Removes whatever bears the run's prefix. It goes by listings and not by memory, so it also finds
//! what a lost reply or a killed run left.

use anyhow::{Result, ensure};
use aws_sdk_cloudformation::types::{AccountFilterType, DeploymentTargets, StackSetStatus};

use super::{Lab, Set, Stack, refusal, word};

/// A later pass takes a stack whose export was still in use, or a set that was still busy.
const PASSES: usize = 3;

impl Lab {
    pub async fn clean_up(&self) -> Result<()> {
        let mut problems = Vec::new();
        for _ in 0..PASSES {
            problems = self.clean_up_once().await;
            if problems.is_empty() {
                break;
            }
        }
        ensure!(problems.is_empty(), "{}", problems.join("; "));
        Ok(())
    }

    /// No step's failure keeps the next from being tried.
    async fn clean_up_once(&self) -> Vec<String> {
        let mut results = Vec::new();
        if self.membership.is_some() {
            let sets = self.remove_sets().await;
            // An instance may be removable only while its OU exists.
            let keeps_ous = sets.is_err();
            results.extend([sets, self.put_account_back().await]);
            if !keeps_ous {
                results.push(self.remove_ous().await);
            }
        }
        results.push(self.remove_stacks().await);
        results.into_iter().filter_map(Result::err).map(|error| format!("{error:#}")).collect()
    }

    async fn remove_sets(&self) -> Result<()> {
        let request = self.hub.list_stack_sets().status(StackSetStatus::Active);
        let listed = request.into_paginator().items().send().try_collect().await?;
        for name in listed.into_iter().filter_map(|set| set.stack_set_name).filter(|name| self.owns(name)) {
            let set = Set { lab: self, name, ou: String::new(), account: self.account()? };
            set.becomes_idle().await?;
            if let Some(instance) = set.instance().await? {
                self.detach(&set.under(instance.organizational_unit_id().unwrap_or_default())).await?;
            }
            self.hub.delete_stack_set().stack_set_name(&set.name).send().await?;
        }
        Ok(())
    }

    /// Retaining the stack works in any state of it, and the stacks are removed afterwards.
    async fn detach(&self, set: &Set<'_>) -> Result<()> {
        let ous = self.own_ous().await?;
        let mut request = set.delete(true);
        if ous.contains(&set.ou) {
            self.move_account(&set.ou).await?;
        } else {
            // The recorded OU is gone. The set is the run's own, so a wide request harms nothing.
            let mut targets = set.describe().await?.organizational_unit_ids.unwrap_or_default();
            targets.retain(|ou| ous.contains(ou));
            let targets = DeploymentTargets::builder().set_organizational_unit_ids(Some(targets));
            let targets = targets.accounts(set.account).account_filter_type(AccountFilterType::Union);
            request = request.deployment_targets(targets.build());
        }
        set.succeeds(request.send().await?.operation_id).await
    }

    async fn put_account_back(&self) -> Result<()> {
        self.move_account(&self.home().await?).await
    }

    async fn remove_ous(&self) -> Result<()> {
        for ou in self.own_ous().await?.iter().rev() {
            self.delete_ou(ou).await?;
        }
        Ok(())
    }

    async fn remove_stacks(&self) -> Result<()> {
        let mut listed = self.member.describe_stacks().into_paginator().items().send().try_collect().await?;
        listed.retain(|stack| {
            self.owns(stack.stack_name().unwrap_or_default())
                && word(stack.stack_status()) != "DELETE_COMPLETE"
        });
        // Importers are younger than their exporters.
        listed.sort_by_key(|stack| std::cmp::Reverse(stack.creation_time));
        let mut result = Ok(());
        for id in listed.into_iter().filter_map(|stack| stack.stack_id) {
            result = result.and(remove(&Stack { lab: self, id }).await);
        }
        result
    }
}

async fn remove(stack: &Stack<'_>) -> Result<()> {
    if stack.settled_status().await? == "DELETE_COMPLETE" {
        return Ok(());
    }
    // Whether a reply shows termination protection is itself in question, so a refusal is the cue.
    if refusal(stack.lab.member.delete_stack().stack_name(&stack.id).send().await)?.is_some() {
        stack.protect(false).await?;
        return stack.delete().await;
    }
    stack.reaches("DELETE_COMPLETE").await
}
