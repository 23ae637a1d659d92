//! A small organization, and the questions that scenarios ask of it.

use std::{collections::BTreeSet, ops::Deref, time::Duration};

pub use jiff::SignedDuration;
pub use serde_json::{Value, json};
pub use stackmend_beds::{Bed, BedKind, Message};
pub use stackmend_sim::{At, Fault, ROOT, SetSpec, SetUpdate, Sim, Skip, templates};

pub const EU: &str = "eu-west-1";
pub const US: &str = "us-east-1";
/// In /Workloads/Prod, /Workloads and /Sandbox.
pub const PROD: &str = "222222222222";
pub const DEV: &str = "333333333333";
pub const PLAY: &str = "444444444444";
pub const IN_PROD: At = ("baseline", PROD, EU);
pub const IN_DEV: At = ("baseline", DEV, EU);
pub const WORKLOADS: &str = "targets: {ous: [/Workloads], regions: [eu-west-1]}";

pub fn organization() -> Sim {
    let mut sim = Sim::new(1, "2026-01-05T09:00:00Z".parse().unwrap());
    let workloads = sim.add_ou(ROOT, "Workloads");
    let (prod, sandbox) = (sim.add_ou(&workloads, "Prod"), sim.add_ou(ROOT, "Sandbox"));
    sim.add_account_with_id(&prod, "prod", PROD);
    sim.add_account_with_id(&workloads, "dev", DEV);
    sim.add_account_with_id(&sandbox, "play", PLAY);
    sim
}

pub fn ou(sim: &Sim, name: &str) -> String {
    sim.ous().find(|ou| ou.name == name).expect("the OU exists").id.clone()
}

pub fn deploy(sim: &mut Sim, set: &str, template: &str, ous: &[&str]) {
    sim.add_set(SetSpec::service_managed(set, template));
    let ous: Vec<_> = ous.iter().map(|name| ou(sim, name)).collect();
    sim.deploy(set, &ous.iter().map(String::as_str).collect::<Vec<_>>(), &[EU]);
}

/// The set `baseline` on /Workloads, in one region.
pub fn with_baseline(template: &str) -> Sim {
    let mut sim = organization();
    deploy(&mut sim, "baseline", template, &["Workloads"]);
    sim
}

/// The same, with more accounts in /Workloads.
pub fn with_crowd(accounts: usize) -> (Sim, Vec<String>) {
    let mut sim = organization();
    let workloads = ou(&sim, "Workloads");
    let crowd = (0..accounts).map(|n| sim.add_account(&workloads, &format!("team-{n}"))).collect();
    deploy(&mut sim, "baseline", templates::STATELESS, &["Workloads"]);
    (sim, crowd)
}

/// Auto mode and no grace, unless `top` has its own limits.
pub fn policy_of(top: &str, sets: &[(&str, &str)]) -> String {
    let limits = if top.contains("limits:") { "" } else { "limits: {grace: 0s}" };
    let sets: Vec<_> = sets.iter().map(|(name, rules)| format!("  {name}: {{{rules}}}\n")).collect();
    format!("version: 1\n{limits}\n{top}\ndefaults: {{mode: auto}}\nstack_sets:\n{}", sets.concat())
}

pub fn policy(baseline: &str) -> String {
    policy_of("", &[("baseline", baseline)])
}

/// The set `baseline` on /Workloads, with a policy that has these rules besides its targets.
pub async fn baseline(kind: BedKind, template: &str, more_rules: &str) -> Scene {
    Scene::start(kind, with_baseline(template), &policy(&format!("{WORKLOADS}, {more_rules}"))).await
}

pub struct Scene(pub Box<dyn Bed>);

impl Deref for Scene {
    type Target = dyn Bed;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl Scene {
    pub async fn start(kind: BedKind, sim: Sim, policy: &str) -> Self {
        let scene = Self(kind.start(sim).await);
        scene.push(policy).await;
        scene
    }

    pub fn ou(&self, name: &str) -> String {
        ou(&self.sim(), name)
    }

    pub fn move_to(&self, account: &str, name: &str) {
        let to = self.ou(name);
        self.sim().move_account(account, &to);
    }

    /// Someone else acts, and the pipeline does whatever the events lead it to.
    pub async fn after<T>(&self, act: impl FnOnce(&mut Sim) -> T) {
        act(&mut self.sim());
        self.settle().await;
    }

    /// Lets time pass until then, given as `01-05T10:00` in UTC.
    pub async fn wait_until(&self, time: &str) {
        let then: jiff::Timestamp = format!("2026-{time}Z").parse().unwrap();
        self.pass_time(then.duration_since(self.now()).try_into().expect("that time is still to come")).await;
    }

    pub async fn sweep(&self) -> Value {
        self.run(json!({"trigger": "sweep-instances"})).await
    }

    pub async fn run(&self, input: Value) -> Value {
        self.reconcile(input).await.expect("the execution succeeds")
    }

    /// The write requests so far, refused ones included.
    pub fn writes(&self) -> Vec<String> {
        self.sim().writes().iter().map(|call| call.api.clone()).collect()
    }

    pub fn requests(&self, api: &str) -> Vec<Value> {
        self.sim().calls().iter().filter(|call| call.api == api).map(|call| call.params.clone()).collect()
    }

    pub async fn until_it_sends(&self, api: &str) {
        while self.requests(api).is_empty() {
            self.pass_time(Duration::from_secs(1)).await;
        }
    }

    pub fn stack_id(&self, at: At) -> Option<String> {
        self.sim().stack(at).map(|stack| stack.id.clone())
    }

    pub fn release(&self, at: At) -> String {
        self.sim().stack(at).expect("it has a stack").parameters["Release"].clone()
    }

    pub fn status(&self, at: At) -> &'static str {
        self.sim().stack(at).expect("it has a stack").status
    }

    /// Null if the resource is gone.
    pub fn property(&self, at: At, logical_id: &str, name: &str) -> Value {
        self.sim().resource(at, logical_id).map_or(Value::Null, |live| live.properties[name].clone())
    }

    pub fn overrides(&self, at: At) -> Value {
        json!(self.sim().instance(at).expect("it has an instance").overrides)
    }

    pub fn accounts_of(&self, set: &str) -> Vec<String> {
        let accounts: BTreeSet<_> =
            self.sim().set(set).instances().map(|instance| instance.account.clone()).collect();
        accounts.into_iter().collect()
    }

    /// Each open finding as `kind account hold`, without the parts that it lacks.
    pub async fn open(&self) -> Vec<String> {
        let open = self.engine().store.open_findings().await.unwrap();
        let line = |finding: &stackmend_core::finding::Finding| {
            let hold = finding.holds.first().map(|hold| hold.code().to_string());
            let parts =
                [Some(finding.key.kind.to_string()), finding.key.account().map(ToString::to_string), hold];
            parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
        };
        open.iter().map(|open| line(&open.finding)).collect()
    }

    pub async fn only_message(&self) -> Message {
        let mut messages = self.messages().await;
        assert_eq!(messages.len(), 1, "{messages:#?}");
        messages.remove(0)
    }

    pub async fn last_message(&self) -> Message {
        self.messages().await.pop().expect("there is a message")
    }

    /// Approves with the execution input that the last message gives.
    pub async fn approve_last(&self) -> Value {
        let body = self.last_message().await.body;
        let input = body.split("--input '").nth(1).and_then(|rest| rest.split('\'').next()).expect(&body);
        self.approve(serde_json::from_str(input).unwrap()).await.expect("the approval runs")
    }

    /// A further run at this depth writes nothing, and says at most that findings have ended. Returns its output.
    pub async fn stays_quiet(&self, depth: &str) -> Value {
        let before = (self.writes(), self.messages().await);
        let output = self.run(json!({ "depth": depth })).await;
        let mut messages = self.messages().await;
        let only_ends = |it: &mut Message| it.subject.contains(" ended") && !it.body.contains("Wrong:");
        messages.extract_if(before.1.len().., only_ends).for_each(drop);
        assert_eq!((self.writes(), messages), before);
        output
    }

    pub async fn assert_healthy(&self, depth: &str) {
        let output = self.stays_quiet(depth).await;
        assert_eq!((&output["findings"], &output["complete"]), (&json!(0), &json!(true)), "{output:#}");
        assert_eq!(self.open().await, [""; 0]);
    }
}

#[track_caller]
pub fn assert_says(message: &Message, parts: &[&str]) {
    for part in parts {
        assert!(message.body.contains(part), "{part:?} is not in:\n{}", message.body);
    }
}

/// Makes the instance's stack miss the set's next release.
pub fn miss_update(sim: &mut Sim, at: At, skip: Skip, release: &str) {
    sim.skip_updates(at, skip);
    sim.update_set(at.0, SetUpdate::new().parameter("Release", release));
}

/// For reading the set's history.
pub fn baseline_id() -> stackmend_core::model::Owner {
    "baseline".parse::<stackmend_core::model::SetName>().unwrap().as_any_id()
}
