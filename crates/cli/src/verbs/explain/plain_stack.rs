//! `stackmend explain --stack`.

use anyhow::Result;
use stackmend_core::{
    events::input::Filters,
    model::{AccountId, Depth, Mode, Owner, SetName},
};
use stackmend_engine::{Engine, observe::Context};

use super::{Explanation, InRegion, Selected, findings_of, mode_that_applies};
use crate::{
    examination,
    policy::in_use::PolicyUsed,
    verbs::history::{History, note_left_out},
    view::{findings::Findings, names::OwnerFields},
};

pub async fn explain(
    engine: &Engine,
    context: &Context,
    (name, id): (SetName, AccountId),
    depth: Depth,
    policy: PolicyUsed,
    mut notices: Vec<String>,
) -> Result<Explanation> {
    let stack = Owner::PlainStack(name.clone());
    let filters = Filters {
        stacks: Some([name.as_str().parse()?].into()),
        accounts: Some([id.clone()].into()),
        ..Filters::default()
    };
    let scope = context.scope_of(engine, filters, depth).await?;
    let (decided, survey, names) = examination::round(engine, context, scope, |_| {}).await?;
    let account = examination::account(&survey, &id)?;

    let (mut regions, mut reasons, mut mode) = (Vec::new(), Vec::new(), Mode::Report);
    for place in survey.plain_stacks.iter().map(|(_, found)| found.place()) {
        let region = &place.region;
        let entry = context.policy().and_then(|policy| policy.stack_rule(name.as_str(), &account, region));
        mode = mode.max(entry.map_or(Mode::Report, |(_, rule)| rule.mode));
        reasons.push(match entry {
            Some((number, rule)) => {
                format!("In {region}, entry {number} under `stacks` lists it, in {} mode.", rule.mode)
            }
            None => format!("In {region}, no entry under `stacks` lists it, so it is never changed."),
        });
        regions.push(InRegion {
            in_scope: Some(entry.is_some()),
            ..InRegion::with_remarks(&survey, &stack, &place)
        });
    }
    let all = findings_of(decided, &stack, &id, &mut notices);
    for place in
        all.iter().filter(|finding| finding.key.owner != stack).filter_map(|it| it.key.place.as_ref())
    {
        regions.push(InRegion::with_remarks(&survey, &stack, place));
    }
    let history = engine.store.history(&stack, Some(&id)).await?;
    note_left_out(engine).await?;
    Ok(Explanation {
        selected_by: Selected::by(
            context.policy(),
            (&stack, &account),
            regions.iter().map(|it| &it.region),
            engine.now(),
        ),
        owner: OwnerFields(stack),
        account: id,
        policy,
        mode: mode_that_applies(mode, &all),
        should_exist: None,
        reason: reasons.join(" "),
        depth,
        regions,
        findings: Findings { all, names },
        history: History::named(engine, history).await,
        notices,
    })
}
