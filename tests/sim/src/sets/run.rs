//! The life of an operation: queued, started, one instance after another, finished.

use std::collections::BTreeMap;

use jiff::SignedDuration;

use super::{Action, Filter, Instance, InstanceResult, Operation, Place, Reach};
use crate::{Change, CreateOnExisting, ROOT, Sim};

const OVER_TOLERANCE: &str = "Cancelled since failure tolerance has exceeded";
const STOPPED: &str = "Cancelled since the operation was stopped";

impl Sim {
    /// Starts the operation, or queues it behind those that are active.
    pub(crate) fn enqueue(&mut self, set: usize, operation: Operation) {
        let stack_set = &mut self.sets[set];
        let index = stack_set.operations.len();
        stack_set.operation_ids.insert(operation.id.clone(), index);
        stack_set.operations.push(operation);
        stack_set.active.push_back(index);
        if stack_set.active.len() > 1 {
            return self.emit_operation_status(set, index);
        }
        self.start(set, index);
        while self.setting_up && self.sets[set].operations[index].ended.is_none() {
            self.step(set, index);
        }
    }

    fn start(&mut self, set: usize, index: usize) {
        self.adopt_definition(set, index);
        self.adopt_targets(set, index);
        let work = &self.sets[set].operations[index].work;
        let mut places: Vec<(Place, String)> = self.reached(&self.sets[set], work).into_iter().collect();
        let asked = work.preferences.region_order.iter().filter(|_| !work.preferences.parallel_regions);
        let region_order: Vec<&String> = asked.chain(&work.regions).collect();
        places.sort_by_cached_key(|((_, region), _)| {
            (region_order.iter().position(|listed| *listed == region).unwrap_or(usize::MAX), region.clone())
        });
        let results: Vec<InstanceResult> =
            places.into_iter().map(|(place, ou)| self.claim(set, index, place, ou)).collect();

        let mut accounts: BTreeMap<&String, usize> = BTreeMap::new();
        for result in &results {
            *accounts.entry(&result.region).or_default() += 1;
        }
        let operation = &mut self.sets[set].operations[index];
        for (region, count) in accounts {
            operation.runs.insert(region.clone(), operation.work.preferences.region_run(count));
        }
        operation.results = results;
        operation.status = "RUNNING";
        operation.started = Some(self.now);
        self.emit_operation_status(set, index);
        self.schedule_step(set, index);
    }

    /// The set keeps its new definition whatever becomes of the rollout.
    fn adopt_definition(&mut self, set: usize, index: usize) {
        let stack_set = &mut self.sets[set];
        let operation = &stack_set.operations[index];
        let Some(after) = operation.work.definition.clone() else { return };
        if operation.work.outdates_every_instance {
            for instance in
                stack_set.instances.values_mut().filter(|instance| instance.status != "INOPERABLE")
            {
                instance.mark("OUTDATED", "PENDING", Some("User Initiated".into()));
            }
        }
        let before = std::mem::replace(&mut stack_set.definition, after.clone());
        let (cause, subject) = (operation.cause(), stack_set.subject(None));
        self.record(&cause, subject, Change::SetUpdated { before, after });
    }

    /// A create makes its OUs targets, even when a filter leaves it no account.
    fn adopt_targets(&mut self, set: usize, index: usize) {
        let operation = &self.sets[set].operations[index];
        let (Action::Create, Reach::Ous { ous, .. }) = (operation.work.action, &operation.work.reach) else {
            return;
        };
        let (cause, regions) = (operation.cause(), operation.work.regions.clone());
        for ou in ous.clone() {
            let is_new = !self.sets[set].targets.contains_key(&ou);
            self.sets[set].targets.entry(ou.clone()).or_default().extend(regions.iter().cloned());
            if is_new {
                self.record(&cause, self.sets[set].subject(None), Change::TargetAdded { ou });
            }
        }
    }

    /// Marks an instance as waiting for this operation, creating its record if need be.
    fn claim(&mut self, set: usize, index: usize, place: Place, ou: String) -> InstanceResult {
        let operation = &self.sets[set].operations[index];
        let (cause, id, overrides) =
            (operation.cause(), operation.id.clone(), operation.work.overrides.clone());
        let (account, region) = place.clone();
        let result = InstanceResult { account, region, ou: ou.clone(), status: "PENDING", reason: None };
        if operation.work.action == Action::DetectDrift {
            self.sets[set].instances.entry(place).and_modify(|instance| instance.last_operation_id = id);
            return result;
        }
        let creating = operation.work.action == Action::Create;
        let status = self.sets[set].instances.get(&place).map(|instance| instance.status);
        match (creating, status, self.switches.create_on_existing) {
            (true, Some("CURRENT"), CreateOnExisting::Skips) => {
                return InstanceResult { status: "SUCCEEDED", ..result };
            }
            (true, Some("CURRENT"), CreateOnExisting::Fails) | (true, Some("INOPERABLE"), _) => {
                return InstanceResult {
                    status: "FAILED",
                    reason: Some("Stack instance already exists".into()),
                    ..result
                };
            }
            _ => {}
        }
        let existing = self.sets[set].remove(&place);
        let mut instance = existing.unwrap_or_else(|| Instance::pending(&place.0, &place.1, &ou));
        let before = instance.overrides.clone();
        if let Some(overrides) = overrides {
            let kept = |(key, value): (String, Option<String>)| {
                Some((key.clone(), value.or(before.get(&key).cloned())?))
            };
            instance.overrides = overrides.into_iter().filter_map(kept).collect();
        }
        let after = instance.overrides.clone();
        if instance.status != "INOPERABLE" {
            instance.mark("OUTDATED", "PENDING", Some("User Initiated".into()));
        }
        (instance.ou, instance.last_operation_id) = (ou.clone(), id);
        self.sets[set].insert(instance);
        let subject = self.sets[set].subject(Some(&place));
        if status.is_none() {
            self.record(&cause, subject.clone(), Change::InstanceCreated { ou });
        }
        if before != after {
            self.record(&cause, subject, Change::OverridesChanged { before, after });
        }
        result
    }

    /// Spreads the instances evenly, leaving the last share of the duration before the end.
    fn schedule_step(&mut self, set: usize, index: usize) {
        if self.setting_up {
            return;
        }
        let stack_set = &mut self.sets[set];
        let operation = &mut stack_set.operations[index];
        let duration = (self.settings.account_duration.map(|each| each * operation.batches()))
            .filter(SignedDuration::is_positive);
        let duration = operation.work.duration.or(duration).unwrap_or(self.settings.operation_duration);
        let millis =
            duration.as_millis() * (operation.next as i128 + 1) / (operation.results.len() as i128 + 1);
        let due = operation.started.unwrap_or(self.now) + SignedDuration::from_millis(millis as i64);
        if let Some(next) = operation.results.get_mut(operation.next).filter(|next| next.status == "PENDING")
        {
            next.status = "RUNNING";
            if let Some(instance) = stack_set.instances.get_mut(&(next.account.clone(), next.region.clone()))
                && operation.work.action != Action::DetectDrift
            {
                instance.detailed_status = "RUNNING";
            }
        }
        self.at(due, move |sim| sim.step(set, index));
    }

    fn step(&mut self, set: usize, index: usize) {
        let operation = &self.sets[set].operations[index];
        if operation.status != "RUNNING" {
            return;
        }
        if operation.next == operation.results.len() {
            let failed = operation.runs.values().any(|run| run.is_over_tolerance());
            return self.finish(set, index, if failed { "FAILED" } else { "SUCCEEDED" });
        }
        self.work_on_next(set, index);
        self.schedule_step(set, index);
    }

    fn work_on_next(&mut self, set: usize, index: usize) {
        let operation = &self.sets[set].operations[index];
        let position = operation.next;
        let Some(result) = operation.results.get(position) else { return };
        let place = (result.account.clone(), result.region.clone());
        let (status, reason) = match is_open(result) {
            true => self.work_on(set, index, &place),
            false => (result.status, result.reason.clone()),
        };
        let operation = &mut self.sets[set].operations[index];
        let was_cancelled = operation.results[position].status == "CANCELLED";
        (operation.results[position].status, operation.results[position].reason) = (status, reason);
        operation.next += 1;
        let ends_region = operation.results.get(operation.next).is_none_or(|next| next.region != place.1);
        let run = operation.runs.get_mut(&place.1).expect("every region has a run");
        run.started += 1;
        run.failed += usize::from(status == "FAILED");
        if !was_cancelled && run.is_over_tolerance() && (ends_region || run.is_between_batches()) {
            let only_region = operation.work.preferences.parallel_regions.then_some(place.1.as_str());
            self.cancel_rest(set, index, only_region, OVER_TOLERANCE);
        }
    }

    fn cancel_rest(&mut self, set: usize, index: usize, only_region: Option<&str>, reason: &str) {
        let stack_set = &mut self.sets[set];
        let only_reads = stack_set.operations[index].work.action == Action::DetectDrift;
        let open = stack_set.operations[index].results.iter_mut().filter(|result| is_open(result));
        for result in open.filter(|result| only_region.is_none_or(|region| region == result.region)) {
            (result.status, result.reason) = ("CANCELLED", Some(reason.into()));
            match stack_set.instances.get_mut(&(result.account.clone(), result.region.clone())) {
                _ if only_reads => {}
                Some(instance) if instance.status == "INOPERABLE" => instance.detailed_status = "INOPERABLE",
                Some(instance) => instance.mark("OUTDATED", "CANCELLED", Some(reason.into())),
                None => {}
            }
        }
    }

    /// The instance in hand is finished first; the rest are cancelled.
    pub(crate) fn stop(&mut self, set: usize, index: usize) {
        if self.sets[set].operations[index].status == "QUEUED" {
            return self.finish(set, index, "STOPPED");
        }
        self.sets[set].operations[index].status = "STOPPING";
        self.emit_operation_status(set, index);
        self.after(self.settings.operation_duration / 10, move |sim| {
            sim.work_on_next(set, index);
            sim.cancel_rest(set, index, None, STOPPED);
            sim.finish(set, index, "STOPPED");
        });
    }

    fn finish(&mut self, set: usize, index: usize, status: &'static str) {
        let stack_set = &mut self.sets[set];
        (stack_set.operations[index].status, stack_set.operations[index].ended) = (status, Some(self.now));
        let was_running = stack_set.active.front() == Some(&index);
        stack_set.active.retain(|active| *active != index);
        if status == "SUCCEEDED" {
            self.drop_targets(set, index);
        }
        self.emit_operation_status(set, index);
        if let Some(next) = self.sets[set].active.front().filter(|_| was_running) {
            self.start(set, *next);
        }
    }

    /// An unfiltered delete drops the regions of its OUs in which no instance is left recorded.
    fn drop_targets(&mut self, set: usize, index: usize) {
        let stack_set = &mut self.sets[set];
        let operation = &stack_set.operations[index];
        let (Action::Delete, Reach::Ous { ous, filter, .. }) = (operation.work.action, &operation.work.reach)
        else {
            return;
        };
        let by_root = *filter == Filter::Intersection && ous.iter().any(|ou| ou == ROOT);
        let recorded = operation.results.iter().map(|result| &result.ou).filter(|_| by_root);
        let mut dropped = Vec::new();
        for ou in ous.iter().chain(recorded) {
            let Some(regions) = stack_set.targets.get_mut(ou) else { continue };
            let left = stack_set.recorded.get(ou);
            if matches!(filter, Filter::None | Filter::Union) {
                regions.retain(|region| {
                    !operation.work.regions.contains(region)
                        || left.is_some_and(|left| left.contains_key(region))
                });
            } else if self.switches.last_instance_drops_target
                && left.is_none()
                && operation.results.iter().any(|result| result.ou == *ou)
            {
                regions.clear();
            }
            if regions.is_empty() {
                stack_set.targets.remove(ou);
                dropped.push(ou.clone());
            }
        }
        let (cause, subject) = (operation.cause(), stack_set.subject(None));
        for ou in dropped {
            self.record(&cause, subject.clone(), Change::TargetDropped { ou });
        }
    }
}

fn is_open(result: &InstanceResult) -> bool {
    matches!(result.status, "PENDING" | "RUNNING")
}
