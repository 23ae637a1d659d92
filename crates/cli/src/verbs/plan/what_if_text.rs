//! The result of `stackmend plan --move`, for people.

use stackmend_core::{
    diagnose::StackFate,
    finding::Finding,
    template::Effect,
    text::{count, list},
};

use super::what_if::{Affected, Cap, Move, StackChange};
use crate::view::{
    findings::{effects, holds, next_repairs, verdict},
    output::{Output, Page},
};

impl StackChange {
    fn concerns(&self, finding: &Finding) -> bool {
        finding.key.owner.name() == self.stack_set
            && finding
                .key
                .place
                .as_ref()
                .is_some_and(|at| at.account == self.account && at.region == self.region)
    }

    fn write(&self, page: &mut Page, account: &str) {
        let fate = match self.change {
            StackFate::Create => "a stack is created",
            StackFate::Delete => "the stack is deleted",
            StackFate::Detach => "the stack is kept, outside the set",
        };
        page.heading(format!("{} in {account}{}: {fate}", self.stack_set, self.region));
        for Affected { logical_id, r#type, may_hold_data, effect } in &self.resources {
            match self.change {
                StackFate::Create => page.line(format!("  + {logical_id} ({type})")),
                StackFate::Delete if *effect == Some(Effect::Keep) => {
                    page.line(format!("    {logical_id} ({type}) is retained"))
                }
                StackFate::Delete if *may_hold_data => {
                    page.warning(format!("  - {logical_id} ({type}), with any DATA in it"))
                }
                StackFate::Delete => page.line(format!("  - {logical_id} ({type})")),
                StackFate::Detach => page.line(format!("    {logical_id} ({type})")),
            }
        }
        if self.change != StackFate::Create {
            page.line(match self.resources_from {
                "stack" => "  Read from the stack.",
                _ => "  Taken from the set's template: the stack could not be read. --member-role names a role for that.",
            });
        }
        if self.auto_deployment {
            page.warning("  Auto-deployment is on: AWS does this itself. No hold stops it.");
        }
    }
}

fn write_verdict(page: &mut Page, finding: &Finding) {
    page.line(format!("  stackmend: {}", verdict(finding)));
    holds(finding).for_each(|hold| page.line(format!("    {hold}")));
    next_repairs(finding).for_each(|line| page.line(format!("    Then: {line}")));
}

impl Output for Move {
    fn write(&self, page: &mut Page) {
        let Self { accounts, to, policy, findings, stacks, .. } = self;
        let (moved, verb) = (
            list(accounts.iter().map(|it| findings.names.describe(&it.account))),
            if accounts.len() == 1 { "moves" } else { "move" },
        );
        page.line(format!("If {moved} {verb} to {to}, under {policy}:"));
        let which = |id| {
            if accounts.len() == 1 { String::new() } else { format!("{} ", findings.names.describe(id)) }
        };
        for stack in stacks {
            stack.write(page, &which(&stack.account));
            findings
                .all
                .iter()
                .filter(|f| stack.concerns(f))
                .for_each(|finding| write_verdict(page, finding));
        }
        for finding in
            findings.all.iter().filter(|finding| !stacks.iter().any(|stack| stack.concerns(finding)))
        {
            let region = finding
                .key
                .place
                .as_ref()
                .map_or(String::new(), |place| format!(" in {}{}", which(&place.account), place.region));
            page.heading(format!("{}{region}: {}", finding.key.owner.name(), finding.key.kind));
            page.line(format!("  {}", finding.summary));
            effects(finding).iter().for_each(|(word, resource)| page.line(format!("  {word}: {resource}")));
            write_verdict(page, finding);
        }
        let with = |change| stacks.iter().filter(move |stack| stack.change == change);
        let deleted = with(StackFate::Delete).flat_map(|stack| &stack.resources);
        let data = deleted.filter(|it| it.may_hold_data && it.effect != Some(Effect::Keep)).count();
        let updates = findings.all.iter().filter(|finding| finding.impact.stack.is_none());
        let lost = updates.flat_map(|finding| finding.impact.lost()).count();
        let in_updates = if lost == 0 {
            String::new()
        } else {
            format!(" Updates may delete, replace or shrink {}.", count(lost, "resource"))
        };
        page.heading(format!(
            "{} to create, {} to detach and {} to delete, with {} that may hold data.{in_updates} Nothing was moved.",
            count(with(StackFate::Create).count(), "stack"),
            with(StackFate::Detach).count(),
            with(StackFate::Delete).count(),
            count(data, "resource"),
        ));
        if let Some(Cap { limit, accounts, holds }) = self.cap {
            let verdict =
                if holds { "so it holds these removals for approval" } else { "and holds none of this" };
            page.line(format!(
                "{} would lose something unasked within a day, with any that have or are about to. The cap is {limit}, {verdict}.",
                count(accounts, "account")
            ));
        }
        self.notices.iter().for_each(|notice| page.warning(notice));
        if !self.complete {
            page.warning("Incomplete: not every set could be judged, so there may be more.");
        }
    }

    fn exit_code(&self) -> u8 {
        if self.detailed_exitcode && (self.findings.alarms() > 0 || !self.stacks.is_empty()) { 2 } else { 0 }
    }
}
