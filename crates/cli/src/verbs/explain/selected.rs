//! The entries of `ignore`, `windows`, `freezes` and `teams` that apply to a set in an account.

use jiff::Timestamp;
use serde::Serialize;
use stackmend_core::{
    model::{Account, AccountRegion, Kind, Owner, Region, TeamName},
    policy::{Candidate, Policy, Selector},
};
use strum::IntoEnumIterator;

use crate::{
    verbs::policy::changes::{entry, ignore_entry},
    view::output::Page,
};

/// Each selects some kind of finding in one of the regions.
#[derive(Default, Serialize)]
pub struct Selected {
    teams: Vec<TeamName>,
    windows: Vec<String>,
    freezes: Vec<String>,
    ignore: Vec<String>,
}

impl Selected {
    pub fn by<'a>(
        policy: Option<&Policy>,
        (owner, account): (&Owner, &Account),
        regions: impl Iterator<Item = &'a Region>,
        now: Timestamp,
    ) -> Self {
        let Some(policy @ Policy { tree, .. }) = policy else { return Self::default() };
        let places = Vec::from_iter(
            regions.map(|it| AccountRegion { account: account.id.clone(), region: it.clone() }),
        );
        let at = |place| {
            Kind::iter().map(move |kind| Candidate { owner, kind, place: Some((place, &account.ancestry)) })
        };
        let candidates = Vec::from_iter(places.iter().flat_map(at));
        let applies = |selector: &Selector| candidates.iter().any(|it| selector.selects(*it));
        let teams = policy.teams.iter().map(|team| &team.name);
        let calendar = policy.calendar(&candidates);
        let freezes = calendar.freezes.iter().filter(|freeze| now < freeze.during.end);
        let ignore = policy.ignore.iter().filter(|it| it.is_in_force(now) && applies(&it.selector));
        Self {
            teams: teams
                .filter(|name| candidates.iter().any(|it| policy.team_of(*it, *it) == Some(name)))
                .cloned()
                .collect(),
            windows: calendar.windows().map(|it| entry(&it.selector, [it.times.to_string()], tree)).collect(),
            freezes: freezes.map(|it| entry(&it.selector, [it.to_string()], tree)).collect(),
            ignore: ignore.map(|it| ignore_entry(it, tree)).collect(),
        }
    }

    pub fn write(&self, page: &mut Page) {
        self.teams.iter().for_each(|team| page.line(format!("Team:    {team}")));
        for (label, entries) in
            [("Window:", &self.windows), ("Freeze:", &self.freezes), ("Ignored:", &self.ignore)]
        {
            entries.iter().for_each(|entry| page.line(format!("{label:<9}{entry}")));
        }
    }
}
