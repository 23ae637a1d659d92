//! `Fn::GetStackOutput`, a reference to another stack that CloudFormation keeps no record of.

use super::{Deployment, Template, evaluate::Evaluator, value::Value};
use crate::model::{AccountRegion, StackId};

pub const GET_STACK_OUTPUT: &str = "Fn::GetStackOutput";

impl Template {
    pub fn outputs(&self) -> impl Iterator<Item = &str> {
        self.root["Outputs"].entries().map(|(name, _)| name)
    }
}

impl Deployment<'_> {
    /// The first output that this deployment at `place` may read from `producer`. What cannot be worked out may match,
    /// but the stack's name must be known to, or the output's must be one of `outputs`. `Fn::ForEach` can make others.
    pub fn output_read_from(
        self,
        place: &AccountRegion,
        producer: &StackId,
        outputs: &[&str],
    ) -> Option<String> {
        let (mut evaluator, mut calls) = (Evaluator::new(place, self), Vec::new());
        for (_, body) in
            self.template.root["Resources"].entries().chain(self.template.root["Outputs"].entries())
        {
            if evaluator.condition_of(body).flag() != Some(false) {
                calls.extend(body.calls_of(GET_STACK_OUTPUT));
            }
        }
        calls.into_iter().find_map(|call| {
            let [stack, output, region, role] =
                ["StackName", "OutputName", "Region", "RoleArn"].map(|key| evaluator.value(&call[key]));
            let or_own = |value: &Value, own: &str| {
                if value.is_absent() { Some(own.to_owned()) } else { value.text().map(String::from) }
            };
            let account = or_own(&role, &format!("::::{}", place.account))
                .and_then(|arn| arn.split(':').nth(4)?.parse().ok());
            let region = or_own(&region, place.region.as_str()).and_then(|region| region.parse().ok());
            let may_be_there = account.is_none_or(|it| Some(it) == producer.account())
                && region.is_none_or(|it| Some(it) == producer.region());
            let is_named =
                stack.text().map(|name| [producer.stack_name(), producer.as_str()].contains(&name));
            let is_read =
                is_named.unwrap_or_else(|| output.text().is_some_and(|name| outputs.contains(&name)));
            (may_be_there && is_read).then(|| output.text().unwrap_or("any output").to_owned())
        })
    }
}
