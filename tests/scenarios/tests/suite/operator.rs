//! Runs the `stackmend` binary against the deployed hub, each verb with no more rights than the docs name.

use std::{
    collections::BTreeMap,
    env, fs,
    path::PathBuf,
    process::{Command, Stdio},
};

use serde_json::Value;
use stackmend_beds::{
    Bed,
    deployed::{DeployedBed, Variables},
    infra::permissions::{GRANTS, Person},
};
use tempfile::TempDir;

/// Someone with a folder and a home of their own.
pub struct Operator<'a> {
    pub variables: Vec<(&'static str, String)>,
    /// In place of the rights that the verb calls for.
    pub only_as: Option<Person>,
    bed: &'a DeployedBed,
    people: &'a BTreeMap<Person, Variables>,
    folder: TempDir,
}

/// Test binaries are in `deps`, one level below the build's own.
pub fn binary() -> PathBuf {
    env::current_exe().unwrap().ancestors().nth(2).unwrap().join("stackmend")
}

fn person_for(arguments: &str) -> Person {
    let is_among = |verbs: &[&str]| verbs.iter().any(|verb| arguments.starts_with(verb));
    if arguments.starts_with("approve") && arguments.contains("--dry-run") {
        Person::Viewer
    } else if is_among(&["policy push", "policy rollback", "run", "pause", "resume", "forget", "redrive"]) {
        Person::Operator
    } else if is_among(&["approve", "reject"]) {
        Person::Approver
    } else {
        Person::Viewer
    }
}

impl<'a> Operator<'a> {
    pub async fn new(bed: &'a DeployedBed) -> Self {
        let (people, folder) = (bed.people().await, TempDir::new().unwrap());
        Self { bed, people, variables: Vec::new(), only_as: None, folder }
    }

    pub fn become_administrator(&mut self) {
        self.variables.extend(self.bed.cloud.variables().clone());
        self.variables.push(("AWS_SESSION_TOKEN", String::new()));
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.folder.path().join(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    /// Gives stdout and stderr. The arguments are split at spaces.
    #[track_caller]
    pub fn run(&self, arguments: &str, code: i32) -> (String, String) {
        self.run_expecting(arguments, &[code])
    }

    #[track_caller]
    pub fn run_expecting(&self, arguments: &str, codes: &[i32]) -> (String, String) {
        let person = self.only_as.unwrap_or(person_for(arguments));
        let output = Command::new(binary())
            .args(arguments.split_whitespace())
            .current_dir(self.folder.path())
            .env_clear()
            .envs(self.bed.cloud.variables())
            .envs(&self.people[&person])
            .envs(self.variables.clone())
            .env("HOME", self.folder.path())
            .stdin(Stdio::null())
            .output()
            .expect("`cargo xtask test` builds the binary");
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        let code = output.status.code();
        assert!(
            code.is_some_and(|it| codes.contains(&it)),
            "stackmend {arguments}: {code:?}\n{stdout}\n{stderr}"
        );
        self.check_calls_to_the_simulator(person);
        (stdout, stderr)
    }

    /// ministack enforces IAM on its own services, and the simulator does not.
    fn check_calls_to_the_simulator(&self, person: Person) {
        let (sim, key) = (self.bed.sim(), &self.people[&person]["AWS_ACCESS_KEY_ID"]);
        let needs_a_grant = |api: &str| api != "GetCallerIdentity";
        for call in
            sim.calls().iter().filter(|call| call.caller.access_key == *key && needs_a_grant(&call.api))
        {
            let holder =
                if call.caller.role.is_some() { "member ReadRole".into() } else { format!("{person:?}") };
            let action = format!("{}:{}", call.service, call.api);
            assert!(GRANTS[&holder].contains(&action), "{holder} is not granted {action}");
        }
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{arguments} --output json"), 0).0).unwrap()
    }

    #[track_caller]
    pub fn is_refused(&self, arguments: &str, reason: &str) -> String {
        let (_, stderr) = self.run(arguments, 1);
        assert!(stderr.lines().last().unwrap().contains(reason), "stackmend {arguments}\n{stderr}");
        stderr
    }
}
