//! CloudFormation deletes a stack whose outputs others read with `Fn::GetStackOutput`, and tells nobody.

use std::collections::BTreeSet;

use crate::{
    facts::{ConsumerSearch, InstanceView, OutputConsumer, Stop},
    finding::{Finding, Hold},
    model::{AccountRegion, Stack},
    template::Deployment,
};

impl InstanceView<'_> {
    /// The consumers that it knows are the hub's sets, and the plain stacks that the policy lists in this account.
    pub(super) fn guard_outputs(&self, finding: &mut Finding, producer: &Stack) -> Result<(), Stop> {
        let template = self.facts.template(self.place, &producer.id)?;
        let outputs = Vec::from_iter(template.outputs());
        if outputs.is_empty() {
            return Ok(());
        }
        let listed =
            self.view.policy.as_ref().map(|policy| policy.listed_stacks(self.account)).unwrap_or_default();
        let search = ConsumerSearch {
            account: self.place.account.clone(),
            regions: self.account_record.regions.iter().chain([&self.place.region]).cloned().collect(),
            imported: self.account_record.imported_stacks.clone(),
            listed,
        };
        let mut readers = BTreeSet::new();
        for OutputConsumer { label, template, stacks } in self.facts.output_consumers(search)? {
            let template = &*template.parsed();
            for (place @ AccountRegion { account, region }, id, values) in stacks {
                let read = Deployment { template, values }.output_read_from(place, &producer.id, &outputs);
                let read = read.filter(|_| *id != producer.id);
                readers.extend(read.map(|output| format!("{label} in {account} {region} ({output})")));
            }
        }
        if !readers.is_empty() {
            finding.hold(Hold::OutputInUse(readers.into_iter().take(50).collect()));
        }
        Ok(())
    }
}
