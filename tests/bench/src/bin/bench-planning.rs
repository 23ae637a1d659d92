//! Times diagnosis and planning with no I/O. A package of its own, so that a release build of it leaves
//! out the SDK. `docs/performance.md` has the method.

use std::{
    collections::BTreeMap,
    fmt::{Debug, Write},
    str::FromStr,
    sync::Arc,
    time::Instant,
};

use jiff::Timestamp;
use stackmend_core::{
    diagnose::InstanceCase,
    facts::{Facts, Occasion, Probe, SetView},
    finding::{AccountRecord, Finding, InstanceRecord},
    model::{
        Account, AccountRegion, AccountState, Depth, Instance, InstanceState, Ou, OuId, Read, SetRef,
        StackSet, Subject, Tree,
    },
    policy::{self, Directory, Policy, SetFacts},
    round::{Records, decide},
};

const SETS: usize = 20;
const REGIONS: [&str; 4] = ["us-east-1", "us-west-2", "eu-west-1", "eu-central-1"];
const MISSING_ONE_IN: usize = 100;
const PASSES: usize = 5;
const TEMPLATE: &str = "Resources: {Role: {Type: 'AWS::IAM::Role'}}";

fn id<T: FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().expect("a valid id")
}

/// Where one set should have an instance.
struct Slot {
    set: usize,
    place: AccountRegion,
    instance: Option<Instance>,
    record: InstanceRecord,
}

struct Organization {
    policy: Arc<Policy>,
    views: Vec<SetView>,
    accounts: Vec<(Read<Account>, AccountRecord, Vec<Slot>)>,
}

fn directory(accounts: usize, ous: &[OuId]) -> Directory {
    let root: OuId = id("r-ab12");
    let mut tree = Tree([(root.clone(), Ou { name: "Root".into(), parent: None })].into());
    tree.0.extend(ous.iter().map(|ou| (ou.clone(), Ou { name: ou.to_string(), parent: Some(root.clone()) })));
    let account = |number: usize| Account {
        id: id(&format!("2{number:011}")),
        name: format!("account-{number}"),
        state: AccountState::Active,
        ancestry: vec![root.clone(), ous[number % ous.len()].clone()],
    };
    let set = |number| SetFacts {
        auto_deleting: None,
        set: SetRef { id: id(&format!("shared-{number:02}:1")), delegated: false },
        service_managed: true,
        template: None,
    };
    Directory {
        management_account: id("111111111111"),
        tree,
        accounts: (0..accounts).map(account).map(|account| (account.id.clone(), account)).collect(),
        sets: (0..SETS).map(set).collect(),
    }
}

fn stack_set(set: &SetRef, ous: &[OuId]) -> StackSet {
    StackSet {
        set: set.clone(),
        service_managed: true,
        auto_deployment: false,
        retains_stacks: false,
        regions: Default::default(),
        depends_on: Default::default(),
        managed_execution: false,
        description: None,
        template_body: TEMPLATE.into(),
        parameters: BTreeMap::new(),
        tags: BTreeMap::new(),
        capabilities: Vec::new(),
        administration_role: None,
        execution_role: None,
        targets: ous.iter().map(|ou| (ou.clone(), REGIONS.map(id).into())).collect(),
    }
}

fn slots(number: usize, account: &Account) -> Vec<Slot> {
    let slot = |set: usize, region: &str| {
        let instance = Instance {
            drifted: None,
            failed_import: false,
            account: account.id.clone(),
            region: id(region),
            ou: account.ancestry.last().cloned(),
            stack: Some(id(&format!(
                "arn:aws:cloudformation:{region}:{}:stack/StackSet-shared-{set:02}-{number:036}/{number:036}",
                account.id
            ))),
            state: InstanceState::Current,
            reason: None,
            last_operation: None,
        };
        Slot {
            set,
            place: AccountRegion { account: account.id.clone(), region: id(region) },
            instance: Some(instance).filter(|_| !(number + set).is_multiple_of(MISSING_ONE_IN)),
            record: InstanceRecord::default(),
        }
    };
    (0..SETS).flat_map(|set| REGIONS.map(|region| slot(set, region))).collect()
}

impl Organization {
    fn new(accounts: usize) -> Self {
        let ous: Vec<OuId> = (0..10).map(|number| id(&format!("ou-ab12-{number:08}"))).collect();
        let directory = directory(accounts, &ous);
        let (names, regions) = (ous.iter().map(OuId::as_str).collect::<Vec<_>>(), REGIONS);
        let mut source = format!(
            "version: 1\ndefaults: {{mode: auto, targets: {{ous: {names:?}, regions: {regions:?}}}}}\nstack_sets:\n"
        );
        directory.sets.iter().for_each(|facts| writeln!(source, "  {}:", facts.set.id.name()).unwrap());
        let policy =
            Arc::new(policy::read(&source).expect("it is valid").pin(&directory).expect("it fits").policy);
        let view = |facts: &SetFacts| {
            let (set, management) = (stack_set(&facts.set, &ous), directory.management_account.clone());
            SetView::new(set, Some((policy.clone(), 1)), management, Timestamp::UNIX_EPOCH)
        };
        let views = directory.sets.iter().map(view).collect();
        let accounts = directory.accounts.values().enumerate().map(|(number, account)| {
            let record = AccountRecord { ancestry: Some(account.ancestry.clone()), ..Default::default() };
            (Ok(account.clone()), record, slots(number, account))
        });
        Self { accounts: accounts.collect(), policy, views }
    }

    fn plan(&mut self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (account, account_record, slots) in &mut self.accounts {
            let mut facts = Facts::default();
            for Slot { set, place, instance, record } in slots {
                let (view, instance) = (&self.views[*set], instance.as_ref());
                let case = InstanceCase {
                    view,
                    place,
                    account,
                    account_record,
                    instance,
                    neighbours: &[],
                    record,
                    depth: Depth::Instances,
                    occasion: Occasion::Plan,
                };
                let assessment = loop {
                    match case.assess(&facts) {
                        Ok(assessment) => break assessment,
                        Err(Probe::AuditEvents(subject @ Subject::Account(_))) => {
                            facts.audit_events.insert(subject, Vec::new())
                        }
                        Err(probe) => panic!("diagnosis asks for {probe:?}"),
                    };
                };
                *record = assessment.record;
                findings.extend(assessment.findings);
            }
        }
        decide(findings, Some(&self.policy), &Records::default(), None, Timestamp::UNIX_EPOCH).findings
    }
}

/// The high-water mark of this process. Sizes ascend, so it belongs to the latest.
fn peak_megabytes() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))?;
    Some(kilobytes.trim().parse::<usize>().ok()? / 1024)
}

fn main() {
    println!("{:>10}{:>10}{:>14}{:>11}", "instances", "repairs", "milliseconds", "megabytes");
    for accounts in [500, 2_500, 5_000, 10_000] {
        let (mut organization, instances) = (Organization::new(accounts), accounts * SETS * REGIONS.len());
        let mut times = [(); PASSES].map(|()| {
            let started = Instant::now();
            let repairs = organization.plan().iter().filter(|finding| finding.is_runnable()).count();
            assert_eq!(repairs, instances / MISSING_ONE_IN, "each missing instance gets its repair");
            started.elapsed().as_millis()
        });
        times.sort();
        let megabytes = peak_megabytes().map_or("-".into(), |megabytes| megabytes.to_string());
        println!("{instances:>10}{:>10}{:>14}{megabytes:>11}", instances / MISSING_ONE_IN, times[PASSES / 2]);
    }
}
