//! Instances and findings, counted by set and OU. The plain stacks of one name are a column too.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use stackmend_core::{
    finding::Finding,
    model::{AccountId, Owner},
};
use stackmend_engine::observe::Survey;

use crate::{examination::instances_in_scope, view::findings::Findings};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Row {
    /// A set's own findings.
    Set,
    /// The accounts directly in the OU with this path.
    Ou(String),
    /// Accounts that have left, or could not be read.
    Unplaced,
}

#[derive(Default)]
pub struct Cell<'a> {
    pub instances: usize,
    pub findings: Vec<&'a Finding>,
}

pub struct Grid<'a> {
    pub sets: BTreeSet<&'a Owner>,
    pub rows: BTreeMap<Row, BTreeMap<&'a Owner, Cell<'a>>>,
}

impl<'a> Grid<'a> {
    pub fn of(survey: &'a Survey, findings: &'a Findings) -> Result<Self> {
        let row_of = |id: &AccountId| findings.names.ou_path(id).map_or(Row::Unplaced, Row::Ou);
        let mut rows = BTreeMap::<_, BTreeMap<_, Cell>>::new();
        for observed in &survey.observed {
            for instance in instances_in_scope(survey, observed)? {
                let row = rows.entry(row_of(&instance.account)).or_default();
                row.entry(&observed.read.set.set.id).or_default().instances += 1;
            }
        }
        for (id, stack) in &survey.plain_stacks {
            rows.entry(row_of(&stack.account)).or_default().entry(id).or_default().instances += 1;
        }
        for finding in &findings.all {
            let row = rows.entry(finding.key.account().map_or(Row::Set, row_of)).or_default();
            row.entry(&finding.key.owner).or_default().findings.push(finding);
        }
        // Any of the set's instances may be among those that are only counted.
        for finding in findings.all.iter().filter(|finding| finding.unread_instances.is_some()) {
            let of_accounts = rows.iter_mut().filter(|(row, _)| **row != Row::Set);
            let cells = of_accounts.filter_map(|(_, cells)| cells.get_mut(&finding.key.owner));
            cells.for_each(|cell| cell.findings.push(finding));
        }
        let with_cells = rows.values().flat_map(|cells| cells.keys().copied());
        Ok(Self { sets: survey.sets.iter().map(|set| &set.id).chain(with_cells).collect(), rows })
    }
}
