//! A preview on a quiet organization, and the run that follows it.

use serde_json::{Value, json};
use stackmend_beds::Bed;
use stackmend_core::model::Scope;
use stackmend_engine::{
    observe::Context,
    push::{Proposal, TRIGGER},
};

use crate::{policy::Policy, trial::Trial};

pub struct Preview {
    /// It claimed to have judged everything.
    pub is_complete: bool,
    pub shown: Vec<Value>,
    /// The findings that the run tried to repair, each with its outcome.
    pub tried: Vec<Value>,
    pub left_open: Vec<Value>,
}

impl Trial {
    /// As `policy diff` and `policy push`, or with no policy as `plan` and `run`.
    pub async fn preview_and_run(&mut self, policy: Option<Policy>, depth: &str) {
        self.stop_faults().await;
        self.note(format!("preview: {}", if policy.is_some() { "push" } else { depth }));
        let sent_before =
            String::from_iter(self.bed.sim().writes().iter().map(|call| call.params.to_string()));
        let engine = &self.bed.engine();
        let (context, depth, input) = match &policy {
            Some(policy) => {
                let proposal = Proposal::prepare(engine, &policy.text()).await.expect("the policy is valid");
                (proposal.what_if(engine).await, "instances", json!({"trigger": TRIGGER}))
            }
            None => (Context::load(engine).await, depth, json!({"depth": depth})),
        };
        let depth = depth.parse().expect("a depth");
        let scope = Scope { reuse_listings: policy.is_some(), ..Scope::everything(depth) };
        let (shown, is_complete) =
            Box::pin(self.bed.preview(&context.expect("nothing fails now"), scope)).await;
        if let Some(policy) = policy {
            self.push(policy).await;
        }
        let output = self.run_to_rest(input).await;
        let events = self.bed.outcome_events().await.into_iter().map(|event| event.detail);
        // The run also reports on the requests of earlier runs that broke off.
        let is_new = |it: &Value| !it["operation_id"].as_str().is_some_and(|id| sent_before.contains(id));
        let tried = events.filter(|it| it["run_id"] == output["run_id"] && it["outcome"].is_string());
        let tried = tried.filter(is_new).collect();
        let left_open = output["open"].as_array().cloned().unwrap_or_default();
        self.previews.push(Preview { is_complete, shown, tried, left_open });
    }
}
