//! Findings for people and programs: grouped to fit a screen, in full, or as JSON.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use serde::{Serialize, Serializer};
use stackmend_core::{
    finding::{Finding, Hold, HoldCode, Impact, StackEffect},
    model::{Kind, Owner},
    report::FindingView,
    template::Effect,
    text::{clip, count, list},
};

use crate::view::{names::Names, output::Page};

/// What the groups may take of a screen of 50 lines.
const ROOM: usize = 40;
const WIDTH: usize = 160;

pub struct Findings {
    pub all: Vec<Finding>,
    pub names: Names,
}

impl Serialize for Findings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Named<'a> {
            #[serde(flatten)]
            finding: FindingView<'a>,
            ou_path: Option<String>,
        }
        serializer.collect_seq(self.all.iter().map(|finding| {
            let (mut view, account) = (FindingView::from(finding), finding.key.account());
            view.account_name = account.and_then(|id| self.names.name(id)).or(view.account_name);
            Named { finding: view, ou_path: account.and_then(|id| self.names.ou_path(id)) }
        }))
    }
}

/// The holds worth telling. Waiting for its turn within a run is not one.
pub fn holds(finding: &Finding) -> impl Iterator<Item = &Hold> {
    finding.holds.iter().filter(|hold| hold.code() != HoldCode::Queued)
}

/// `delete-instance, held (protected, cap)`.
pub fn verdict(finding: &Finding) -> String {
    match finding.repair() {
        _ if finding.is_ignored() => "ignored".into(),
        None => "reported only".into(),
        Some(repair) if holds(finding).next().is_none() => format!("{repair} would run"),
        Some(repair) => format!("{repair}, held ({})", list(holds(finding).map(Hold::code))),
    }
}

/// Everything about one finding, with nothing cut short.
pub fn details(finding: &Finding) -> Vec<(&'static str, String)> {
    let mut details = vec![("Wrong", finding.summary.clone())];
    details.extend(finding.cause.iter().map(|cause| ("Cause", cause.clone())));
    if let Some(action) = &finding.action {
        let then =
            finding.final_repair().filter(|it| *it != action.repair()).map(|it| format!(", then {it}"));
        details.push(("Repair", format!("{}{}", action.repair(), then.unwrap_or_default())));
        let stack = action.stack().filter(|_| action.deletes_stack());
        details.extend(stack.map(|stack| ("Deletes", format!("the stack {}", stack.stack_name()))));
        let released = action.stack().filter(|_| finding.impact.stack == Some(StackEffect::Release));
        details.extend(
            released.map(|stack| ("Releases", format!("the stack {} from the set", stack.stack_name()))),
        );
        details.extend(effects(finding));
        details.extend(finding.side_effects.iter().map(|effect| ("Also", effect.to_string())));
        details.extend(next_repairs(finding).map(|line| ("Then", line)));
    }
    let waiting = finding.waiting_approval.as_ref().filter(|_| finding.approver.is_some());
    details.extend(
        waiting.map(|it| ("Approved", format!("by {}, until {:.0} at the latest", it.approver, it.lapses))),
    );
    details.extend(finding.team.iter().map(|team| ("Team", team.to_string())));
    details.extend(holds(finding).map(|hold| ("Held", format!("{hold} ({})", hold.code()))));
    details
}

/// `delete the stack; delete Porter (AWS::IAM::Role)`. Empty if nothing is lost.
pub fn losses(impact: &Impact) -> String {
    let stack = impact.stack.map(|effect| format!("{effect:?} the stack").to_lowercase());
    let resources = impact.groups().filter(|(_, effect, _)| effect.is_loss());
    let resources = resources.map(|(_, effect, resources)| format!("{effect} {}", list(resources)));
    Vec::from_iter(stack.into_iter().chain(resources)).join("; ")
}

pub fn next_repairs(finding: &Finding) -> impl Iterator<Item = String> {
    finding.may_follow.iter().filter_map(|next| {
        let losses = Some(losses(&next.impact)).filter(|it| !it.is_empty()).map(|it| format!(" ({it})"));
        Some(format!("if that fails, {} runs unasked{}", next.repair()?, losses.unwrap_or_default()))
    })
}

/// A line for each resource that the action touches.
pub fn effects(finding: &Finding) -> Vec<(&'static str, String)> {
    let restores = finding.action.as_ref().is_some_and(|action| !action.restores().is_empty());
    let groups = finding.impact.groups().map(|([word, _], effect, resources)| {
        (if restores && effect == Effect::Create { "Restores" } else { word }, resources)
    });
    groups.flat_map(|(word, resources)| resources.into_iter().map(move |it| (word, it.to_string()))).collect()
}

pub fn write_details(page: &mut Page, finding: &Finding) {
    for (label, text) in details(finding) {
        page.line(format!("    {:<10}{text}", format!("{label}:")));
    }
}

/// The findings of one set that share a kind, a cause, a verdict and what they would lose.
pub struct Group<'a>(pub Vec<&'a Finding>);

impl<'a> Group<'a> {
    /// `findings` are of one set.
    pub fn all_of(findings: &[&'a Finding]) -> Vec<Self> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for finding in findings {
            let lost = Vec::from_iter(finding.impact.lost().map(ToString::to_string));
            let shared =
                (finding.key.kind, verdict(finding), likeness(finding), lost, finding.next_opening());
            groups.entry(shared).or_default().push(*finding);
        }
        groups.into_values().map(Group).collect()
    }

    fn headline(&self) -> String {
        format!("{} {}: {}", self.0.len(), self.0[0].key.kind, verdict(self.0[0]))
    }

    /// Accounts by name while they are few, else their OUs.
    pub fn places(&self, names: &Names) -> Option<String> {
        let places = || self.0.iter().filter_map(|finding| finding.key.place.as_ref());
        let accounts: BTreeSet<_> = places().map(|place| &place.account).collect();
        let regions: BTreeSet<_> = places().map(|place| &place.region).collect();
        let regions = if regions.len() > 2 { count(regions.len(), "region") } else { list(regions) };
        let mut ous = BTreeMap::<_, usize>::new();
        for id in &accounts {
            *ous.entry(names.ou_path(id).unwrap_or_else(|| "no known OU".into())).or_default() += 1;
        }
        let mut ous = Vec::from_iter(ous);
        ous.sort_by_key(|(_, accounts)| Reverse(*accounts));
        Some(match accounts.len() {
            0 => return None,
            1..=3 => format!(
                "{} in {regions}",
                list(BTreeSet::from_iter(self.0.iter().map(|it| names.account_of(it))))
            ),
            many => {
                let ous = list(ous.iter().map(|(path, accounts)| format!("{path} ({accounts})")));
                format!("{many} accounts in {regions}: {ous}")
            }
        })
    }

    fn body(&self, names: &Names) -> Vec<String> {
        let first = self.0[0];
        let mut lines = vec![first.summary.clone()];
        lines.extend(first.cause.iter().map(|cause| format!("Cause: {cause}")));
        lines.extend(self.places(names).map(|places| format!("Where: {places}")));
        lines.extend(first.approver.iter().map(|approver| format!("Approved: by {approver}")));
        let needs_words = |hold: &&Hold| !matches!(hold, Hold::ReportMode | Hold::ApproveMode);
        let losses = first
            .impact
            .groups()
            .filter(|(_, effect, _)| effect.is_loss() || *effect == Effect::Keep && first.keeps_data);
        lines.extend(losses.map(|([word, _], _, resources)| format!("{word}: {}", list(resources))));
        lines.extend(next_repairs(first).map(|line| format!("Then: {line}")));
        lines.extend(
            holds(first)
                .filter(needs_words)
                .map(|hold| format!("Held: {}", hold.describe(|id| names.describe(id)))),
        );
        lines
    }
}

/// Status reasons name their account, region and request, which would make a group of each finding.
fn likeness(finding: &Finding) -> String {
    let text = format!("{} {}", finding.summary, finding.cause.as_deref().unwrap_or_default());
    let words = text.split(' ').filter(|word| word.chars().filter(char::is_ascii_digit).count() < 6);
    let region = finding.key.place.as_ref().map(|place| place.region.as_str());
    words.filter(|word| region.is_none_or(|region| !word.contains(region))).collect()
}

impl Findings {
    /// Those that are not ignored.
    pub fn alarms(&self) -> usize {
        self.all.iter().filter(|finding| !finding.is_ignored()).count()
    }

    pub fn headline(&self) -> String {
        let runs = self.all.iter().filter(|f| f.action.is_some() && holds(f).next().is_none()).count();
        let held = self.all.iter().filter(|f| f.action.is_some() && !f.is_ignored()).count() - runs;
        let parts = [
            (runs, "to repair"),
            (held, "held"),
            (self.alarms() - runs - held, "reported only"),
            (self.all.len() - self.alarms(), "ignored"),
        ];
        let parts =
            parts.iter().filter(|(number, _)| *number > 0).map(|(number, what)| format!("{number} {what}"));
        match self.all.len() {
            0 => "No findings".into(),
            all => format!("{}: {}", count(all, "finding"), list(parts)),
        }
    }

    pub fn place_of(&self, finding: &Finding) -> String {
        match &finding.key.place {
            Some(place) => format!("{} in {}", self.names.account_of(finding), place.region),
            None => "the set itself".into(),
        }
    }

    pub fn write_in_full(&self, page: &mut Page) {
        for finding in &self.all {
            page.heading(format!(
                "{}: {}, {}",
                finding.key.owner.label(),
                finding.key.kind,
                self.place_of(finding)
            ));
            write_details(page, finding);
        }
    }

    /// Every repair, however many screens that takes.
    pub fn write_every_group(&self, page: &mut Page) {
        self.write_groups(page, &self.groups(), true);
    }

    /// With as much detail as fits a screen.
    pub fn write_grouped(&self, page: &mut Page) {
        let sets = self.groups();
        let groups = || sets.iter().flat_map(|(_, groups)| groups);
        let detailed: usize = groups().map(|group| 1 + group.body(&self.names).len()).sum();
        let roomy = 2 * sets.len() + detailed <= ROOM;
        if !roomy && 2 * (sets.len() + groups().count()) > ROOM {
            return self.write_by_set(page, &sets);
        }
        self.write_groups(page, &sets, roomy);
    }

    fn write_groups(&self, page: &mut Page, sets: &[(&Owner, Vec<Group>)], roomy: bool) {
        for (set, groups) in sets {
            page.heading(set.label());
            for group in groups {
                page.warning(format!("  {}", group.headline()));
                if roomy {
                    group.body(&self.names).iter().for_each(|line| page.line(format!("    {line}")));
                } else {
                    let brief = group.places(&self.names).unwrap_or_else(|| group.0[0].summary.clone());
                    page.line(clip(&format!("    {brief}"), WIDTH));
                }
            }
        }
    }

    /// What is wrong and where, without the holds, which may depend on sets that are still to be read.
    pub fn write_so_far(&self, page: &mut Page, set: &Owner) {
        if self.all.is_empty() {
            page.line(format!("Read {}: no findings.", set.label()));
        }
        let mut kinds = BTreeMap::<Kind, Vec<_>>::new();
        self.all.iter().for_each(|finding| kinds.entry(finding.key.kind).or_default().push(finding));
        for (kind, group) in kinds.into_iter().map(|(kind, findings)| (kind, Group(findings))) {
            let detail = group.places(&self.names).unwrap_or_else(|| group.0[0].summary.clone());
            page.warning(clip(&format!("Read {}: {} {kind}. {detail}", set.label(), group.0.len()), WIDTH));
        }
    }

    fn write_by_set(&self, page: &mut Page, sets: &[(&Owner, Vec<Group>)]) {
        page.blank_line();
        let row = |(set, groups): &(&Owner, Vec<Group>)| {
            let all = Group(groups.iter().flat_map(|group| group.0.iter().copied()).collect());
            let mut kinds = BTreeMap::<Kind, usize>::new();
            all.0.iter().for_each(|finding| *kinds.entry(finding.key.kind).or_default() += 1);
            let kinds = list(kinds.iter().map(|(kind, number)| format!("{number} {kind}")));
            [clip(&set.label(), 48), clip(&kinds, 60), clip(&all.places(&self.names).unwrap_or_default(), 90)]
        };
        page.table(["set", "findings", "where"], sets.iter().take(ROOM - 4).map(row));
        if let Some(rest) = sets.get(ROOM - 4..).filter(|rest| !rest.is_empty()) {
            page.line(format!("  and {} with fewer findings", count(rest.len(), "set")));
        }
        page.line("  For causes and holds: stackmend plan --set NAME, or --stack NAME");
    }

    /// The sets with the most findings come first.
    pub fn groups(&self) -> Vec<(&Owner, Vec<Group<'_>>)> {
        let mut sets = BTreeMap::<_, Vec<_>>::new();
        self.all.iter().for_each(|finding| sets.entry(&finding.key.owner).or_default().push(finding));
        let mut sets = Vec::from_iter(sets.into_iter().map(|(set, all)| (set, Group::all_of(&all))));
        sets.sort_by_key(|(_, groups)| Reverse(groups.iter().map(|group| group.0.len()).sum::<usize>()));
        sets
    }
}
