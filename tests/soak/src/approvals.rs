//! What people say to the pipeline's plans.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use stackmend_beds::{Bed, Machine};

use crate::trial::Trial;

pub struct Approval {
    pub at: Timestamp,
    pub plan: String,
    /// The execution that carries it out.
    pub execution: String,
    /// The id of that execution's run, if it came to its end.
    pub run: Value,
    /// As the plan's run showed them.
    pub findings: Vec<Value>,
}

pub struct Rejection {
    /// None if its execution failed, so that it may or may not have been recorded.
    pub confirmed: Option<Timestamp>,
    /// The one that was rejected, and all before it.
    pub plans_so_far: Vec<String>,
    /// As the plan's run showed them.
    pub findings: Vec<Value>,
}

impl Trial {
    /// The outputs of the runs that made a plan, oldest first.
    async fn plans(&self) -> Vec<Value> {
        let outputs = self.bed.executions().await.into_iter().filter_map(|run| run.outcome?.ok());
        outputs.filter(|output| output["plan"].is_string()).collect()
    }

    async fn findings_of(&self, output: &Value) -> Vec<Value> {
        self.with_all_findings(output.clone()).await["open"].as_array().cloned().unwrap_or_default()
    }

    /// Approves a plan, which may be out of date, for all its accounts or for the first. The newest has `age` 0.
    pub async fn approve(&mut self, age: usize, only_one_account: bool) {
        self.approve_with(age, only_one_account, false).await;
    }

    pub async fn approve_with(&mut self, age: usize, only_one_account: bool, keeps_data: bool) {
        let plans = self.plans().await;
        let Some(output) = plans.get(plans.len().saturating_sub(age + 1)) else { return };
        let mut findings = self.findings_of(output).await;
        let mut input = json!({"plan": output["plan"], "approver": "sam"});
        let first = findings.iter().find_map(|finding| finding["account"].as_str()).map(String::from);
        if let Some(account) = first.filter(|_| only_one_account) {
            findings.retain(|finding| finding["account"] == account.as_str());
            input["accounts"] = json!([account]);
        }
        if keeps_data {
            input["keep_data"] = true.into();
            findings.iter_mut().for_each(|finding| finding["keep_data"] = true.into());
        }
        let is_urgent = self.policy().calendar.is_some() && self.approvals.len() % 3 == 1;
        if is_urgent {
            (input["now"], input["reason"]) = (true.into(), "incident".into());
            findings.iter_mut().for_each(|finding| finding["now"] = true.into());
        }
        self.note(format!("approve: {input}"));
        let (at, execution) = (self.bed.now(), self.bed.start(Machine::Approve, input).await);
        self.approvals.push(Approval { at, plan: id_of(output), execution, run: Value::Null, findings });
    }

    /// Rejects the newest plan, and waits for the answer.
    pub async fn reject(&mut self) {
        let plans = self.plans().await;
        let Some(output) = plans.last() else { return };
        let findings = self.findings_of(output).await;
        let input = json!({"plan": output["plan"], "approver": "kim", "reject": true});
        self.note(format!("reject: {input}"));
        let execution = self.bed.start(Machine::Approve, input).await;
        let outcome = loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            let run = self.bed.executions().await.into_iter().find(|run| run.arn == execution);
            if let Some(outcome) = run.and_then(|run| run.outcome) {
                break outcome;
            }
        };
        let confirmed = outcome.is_ok().then(|| self.bed.now());
        self.rejections.push(Rejection {
            confirmed,
            plans_so_far: plans.iter().map(id_of).collect(),
            findings,
        });
    }
}

fn id_of(output: &Value) -> String {
    output["plan"].as_str().unwrap_or_default().into()
}
