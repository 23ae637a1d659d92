//! A set is seen only in the region where it was made, so people are told where else they have some.

use serde::Serialize;
use stackmend_core::{
    model::{AccountId, Region},
    text::count,
};
use stackmend_engine::{
    Engine,
    aws::{CallError, SetsElsewhere},
};

#[derive(Default, Serialize)]
pub struct OtherRegions {
    with_sets: Vec<WithSets>,
    /// Sentences on what could not be read.
    unchecked: Vec<String>,
}

#[derive(Serialize)]
struct WithSets {
    region: Region,
    stack_sets: usize,
}

impl OtherRegions {
    pub async fn read(engine: &Engine, management_account: &AccountId) -> Self {
        match Box::pin(engine.aws.sets_elsewhere(management_account)).await {
            Ok(regions) => Self::of(regions),
            Err(error) => Self { unchecked: vec![unchecked("other regions", &error)], ..Self::default() },
        }
    }

    fn of(regions: SetsElsewhere) -> Self {
        let (mut with_sets, mut unread) = (Vec::new(), Vec::new());
        for (region, sets) in regions {
            match sets {
                Ok(sets) if sets.is_empty() => {}
                Ok(sets) => with_sets.push(WithSets { region, stack_sets: sets.len() }),
                Err(error) => unread.push((region, error)),
            }
        }
        // A service control policy often denies most regions, all in the same words.
        let names: Vec<_> = unread.iter().map(|(region, _)| region.as_str()).collect();
        let unchecked = unread.first().map(|(_, error)| unchecked(&names.join(", "), error));
        Self { with_sets, unchecked: unchecked.into_iter().collect() }
    }

    pub fn is_complete(&self) -> bool {
        self.unchecked.is_empty()
    }

    /// None if every region was read, and none has a set.
    pub fn sentences(&self) -> Option<String> {
        let each = |it: &WithSets| format!("{} ({})", it.region, count(it.stack_sets, "StackSet"));
        let found = (!self.with_sets.is_empty()).then(|| {
            format!(
                "Other regions have sets, which are not seen from this one: {}. Each needs its own policy and hub: \
                 start with `stackmend plan --region REGION`.",
                Vec::from_iter(self.with_sets.iter().map(each)).join(", ")
            )
        });
        let all: Vec<_> = found.iter().chain(&self.unchecked).map(String::as_str).collect();
        (!all.is_empty()).then(|| all.join(" "))
    }
}

fn unchecked(regions: &str, error: &CallError) -> String {
    format!(
        "Not checked for StackSets: {regions}. {} failed ({}). If you may have sets there, try again with that \
         permission.",
        error.action,
        error.read_error().detail
    )
}
