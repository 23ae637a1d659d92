//! Finds the stacks whose templates use `Fn::GetStackOutput`.

use std::collections::BTreeSet;

use jiff::Timestamp;
use stackmend_core::{
    facts::{ConsumerSearch, OutputConsumer},
    model::{AccountRegion, Stack, StackSet},
    template::{GET_STACK_OUTPUT, TemplateOutline},
};

use super::{Aws, CallError, members::outline_of, role_users::LIST_REUSED_FOR};

#[derive(Default)]
pub(super) struct ConsumingSets(pub tokio::sync::Mutex<Option<(Timestamp, Vec<StackSet>)>>);

/// In the long form or as a short tag.
fn has_the_function(template: &str) -> bool {
    template.contains(GET_STACK_OUTPUT.trim_start_matches("Fn::"))
}

impl Aws {
    /// Those that can refer to a stack in the account. A stack there is judged by its own template, which may be behind
    /// its set's. An instance in another account is taken to have its set's template and values.
    pub async fn output_consumers(&self, search: &ConsumerSearch) -> Result<Vec<OutputConsumer>, CallError> {
        let ConsumerSearch { account, regions, imported, listed } = search;
        let (mut consumers, mut imported) = (Vec::new(), imported.clone());
        let mut with_readers = BTreeSet::from_iter(listed.keys().cloned());
        for set in self.consuming_sets().await? {
            let only = Some(account).filter(|_| !set.template_body.text().contains("RoleArn"));
            let (mut stacks, mut token) = (Vec::new(), None);
            loop {
                let (instances, next) = self.instances_page(&set.set, only, token.as_deref()).await?;
                for (place, id) in instances.into_iter().filter_map(|it| Some((it.place(), it.stack?))) {
                    if place.account == *account {
                        with_readers.insert(place.region);
                        imported.insert(id);
                    } else {
                        stacks.push((place, id, set.parameters.clone()));
                    }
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
            consumers.push(OutputConsumer { label: set.set.id.label(), template, stacks });
        }
        for region in regions | &with_readers {
            let place = AccountRegion { account: account.clone(), region: region.clone() };
            let stacks = match self.stacks(&place).await {
                // The account may have had its last instance in that region long ago.
                Err(error) if error.says("service control policy") && !with_readers.contains(&region) => {
                    continue;
                }
                Err(_) if self.enabled_regions(account).await.is_ok_and(|it| !it.contains(&region)) => {
                    continue;
                }
                stacks => stacks?,
            };
            for Stack { id, parameters, .. } in stacks {
                let is_listed =
                    listed.get(&region).into_iter().flatten().any(|it| it.matches(id.stack_name()));
                if !(is_listed || id.is_named_by_stack_sets() || imported.contains(&id)) {
                    continue;
                }
                let body = self.template_body(&place, &id).await?;
                if has_the_function(&body) {
                    let (label, template) = (format!("stack {}", id.stack_name()), outline_of(&body)?);
                    consumers.push(OutputConsumer {
                        label,
                        template,
                        stacks: vec![(place.clone(), id, parameters)],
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
