//! An operator's empty folder, and an organization to point the binary at.

use std::{
    fs,
    process::{Command, Stdio},
    sync::{Arc, Mutex, MutexGuard},
};

use serde_json::Value;
use stackmend_sim::{Call, ROOT, Server, SetSpec, Sim, templates};
use tempfile::TempDir;

use crate::stand_in::StandIn;

pub const IRELAND: &str = "eu-west-1";
pub const PAYMENTS: &str = "022222222222";
pub const SEARCH: &str = "333333333333";
pub const PLAYGROUND: &str = "444444444444";

pub const ON_AUTO: &str = "\
version: 1
stack_sets:
  baseline:
    mode: auto
    targets: {ous: [/Workloads], regions: [eu-west-1]}
";

pub struct Org {
    pub sim: Sim,
    pub workloads: String,
    pub sandbox: String,
}

pub fn empty_sim() -> Sim {
    Sim::new(1, "2025-01-06T09:00:00Z".parse().unwrap())
}

/// The set `baseline` on /Workloads, which holds payments and search. playground is in /Sandbox.
pub fn org_with(baseline: SetSpec) -> Org {
    let mut sim = empty_sim();
    let (workloads, sandbox) = (sim.add_ou(ROOT, "Workloads"), sim.add_ou(ROOT, "Sandbox"));
    sim.add_account_with_id(&workloads, "payments", PAYMENTS);
    sim.add_account_with_id(&workloads, "search", SEARCH);
    sim.add_account_with_id(&sandbox, "playground", PLAYGROUND);
    sim.add_set(baseline);
    sim.deploy("baseline", &[&workloads], &[IRELAND]);
    Org { sim, workloads, sandbox }
}

pub fn healthy() -> Org {
    org_with(SetSpec::service_managed("baseline", templates::STATELESS))
}

/// search and playground have changed places, and no instance has followed.
pub fn swapped() -> Org {
    let mut org = healthy();
    org.sim.move_account(SEARCH, &org.sandbox);
    org.sim.move_account(PLAYGROUND, &org.workloads);
    org
}

pub struct Workstation {
    sim: Arc<Mutex<Sim>>,
    server: Server,
    stand_in: Option<StandIn>,
    folder: TempDir,
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Workstation {
    pub fn new(sim: Sim) -> Self {
        let sim = Arc::new(Mutex::new(sim));
        Self {
            server: Server::start(sim.clone()).unwrap(),
            stand_in: None,
            sim,
            folder: TempDir::new().unwrap(),
        }
    }

    /// See [`StandIn::start`].
    pub fn answering(mut self, answer: impl Fn(&str) -> Option<(u16, String)> + Send + 'static) -> Self {
        self.stand_in = Some(StandIn::start(self.sim.clone(), answer));
        self
    }

    pub fn sim(&self) -> MutexGuard<'_, Sim> {
        self.sim.lock().unwrap()
    }

    /// Without the look for the hub's table, which the simulator takes for a call that it does not know.
    pub fn calls(&self) -> Vec<Call> {
        self.sim().calls().iter().filter(|call| !call.api.ends_with(".GetItem")).cloned().collect()
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.folder.path().join(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    pub fn cache_files(&self) -> Vec<std::path::PathBuf> {
        let files = fs::read_dir(self.folder.path().join(".cache/stackmend")).into_iter().flatten();
        files.map(|file| file.unwrap().path()).collect()
    }

    /// The arguments are split at spaces.
    pub fn run(&self, arguments: &str) -> Ran {
        self.run_with(arguments, &[])
    }

    pub fn run_with(&self, arguments: &str, variables: &[(&str, &str)]) -> Ran {
        let url = self.stand_in.as_ref().map_or(self.server.url().into(), StandIn::url);
        let output = Command::new(env!("CARGO_BIN_EXE_stackmend"))
            .args(arguments.split_whitespace())
            .current_dir(self.folder.path())
            .env_clear()
            .env("HOME", self.folder.path())
            .envs([("AWS_ENDPOINT_URL", url.as_str()), ("AWS_EC2_METADATA_DISABLED", "true")])
            .envs([
                ("AWS_ACCESS_KEY_ID", "test"),
                ("AWS_SECRET_ACCESS_KEY", "test"),
                ("AWS_REGION", "us-east-1"),
            ])
            .envs(variables.iter().copied())
            .stdin(Stdio::null())
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        assert!(self.calls().iter().all(|call| !call.write), "`{arguments}` wrote to AWS");
        Ran { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn text(&self, arguments: &str) -> String {
        let ran = self.run(arguments);
        assert_eq!(ran.code, 0, "{ran:#?}");
        ran.stdout
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{arguments} --output json"))).unwrap()
    }

    /// The one line of error, after any note and any set's findings.
    #[track_caller]
    pub fn error(&self, arguments: &str) -> String {
        let ran = self.run(arguments);
        let is_progress = |line: &str| line.starts_with("Read ");
        let lines: Vec<_> =
            ran.stderr.lines().filter(|line| !line.starts_with("note: ") && !is_progress(line)).collect();
        assert_eq!((ran.code, ran.stdout.as_str(), lines.len()), (1, "", 1), "{ran:#?}");
        lines[0].into()
    }
}

/// Each item's values of these fields, with spaces between and `-` for null.
pub fn column(items: &Value, fields: &[&str]) -> Vec<String> {
    let text = |value: &Value| match value {
        Value::Null => "-".into(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let row = |item: &Value| fields.iter().map(|field| text(&item[field])).collect::<Vec<_>>().join(" ");
    items.as_array().unwrap().iter().map(row).collect()
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
