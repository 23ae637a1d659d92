//! Finds the stacks whose templates use `Fn::GetStackOutput`.

use jiff::Timestamp;
use stackmend_core::{
    facts::OutputConsumer,
    model::{AccountId, AccountRegion, Owner, StackSet},
    policy::ListedStacks,
    template::{GET_STACK_OUTPUT, TemplateOutline},
};

use super::{Aws, CallError, role_users::LIST_REUSED_FOR};

#[derive(Default)]
pub(super) struct ConsumingSets(pub tokio::sync::Mutex<Option<(Timestamp, Vec<StackSet>)>>);

/// In the long form or as a short tag.
fn has_the_function(template: &str) -> bool {
    template.contains(GET_STACK_OUTPUT.trim_start_matches("Fn::"))
}

impl Aws {
    /// Those that can refer to a stack in `account`. An instance in another account is taken to have its set's values.
    pub async fn output_consumers(
        &self,
        account: &AccountId,
        listed: &ListedStacks,
    ) -> Result<Vec<OutputConsumer>, CallError> {
        let mut consumers = Vec::new();
        for set in self.consuming_sets().await? {
            let only = Some(account).filter(|_| !set.template_body.text().contains("RoleArn"));
            let (mut stacks, mut token) = (Vec::new(), None);
            loop {
                let (instances, next) = self.instances_page(&set.set, only, token.as_deref()).await?;
                for (place, id) in instances.into_iter().filter_map(|it| Some((it.place(), it.stack?))) {
                    let mut values = set.parameters.clone();
                    if place.account == *account {
                        values.extend(self.overrides(&set.set, &place).await?);
                    }
                    stacks.push((place, id, values));
                }
                token = next;
                if token.is_none() {
                    break;
                }
            }
            if stacks.is_empty() {
                continue;
            }
            let template = TemplateOutline::of(set.template_body).map_err(|error| {
                let why = format!("{} may read this stack's outputs, but {error}", set.set.id.name());
                CallError::unusable_reply("cloudformation:DescribeStackSet", why)
            })?;
            consumers.push(OutputConsumer { owner: set.set.id, template, stacks });
        }
        for (region, names) in listed {
            let place = AccountRegion { account: account.clone(), region: region.clone() };
            let stacks = match self.stacks(&place).await {
                Err(_) if self.enabled_regions(account).await.is_ok_and(|it| !it.contains(region)) => {
                    continue;
                }
                stacks => stacks?,
            };
            for stack in stacks {
                let name = stack.id.stack_name();
                let Some(owner) =
                    Owner::of_plain_stack(name).ok().filter(|_| names.iter().any(|it| it.matches(name)))
                else {
                    continue;
                };
                let template = self.template(&place, &stack.id).await?;
                if has_the_function(&template.text()) {
                    consumers.push(OutputConsumer {
                        owner,
                        template,
                        stacks: vec![(place.clone(), stack.id, stack.parameters)],
                    });
                }
            }
        }
        Ok(consumers)
    }

    async fn consuming_sets(&self) -> Result<Vec<StackSet>, CallError> {
        let (mut known, now) = (self.consuming_sets.0.lock().await, self.host.now());
        if let Some((_, sets)) = known.as_ref().filter(|(at, _)| now.duration_since(*at) < LIST_REUSED_FOR) {
            return Ok(sets.clone());
        }
        let mut sets = Vec::new();
        for set in self.sets(&self.management_account().await?).await? {
            sets.extend(self.set(&set).await?.filter(|it| has_the_function(&it.template_body.text())));
        }
        *known = Some((now, sets.clone()));
        Ok(sets)
    }
}
