//! The instances of a set that fare alike, and their JSON.

use serde::{Serialize, Serializer};
use serde_json::json;
use stackmend_core::{
    model::{AccountId, AccountRegion, Region},
    policy::Policy,
    preview::{Basis, Prediction, Verdict},
    report::ImpactView,
    template::ResourceChange,
    text::count,
};

use super::sentences;
use crate::view::names::Names;

#[derive(Serialize)]
pub struct Group {
    pub stack_set: String,
    pub verdict: Verdict,
    pub instances: Vec<Place>,
    #[serde(flatten, serialize_with = "prediction_fields")]
    pub prediction: Prediction,
}

#[derive(Serialize)]
pub struct Place {
    pub account: AccountId,
    pub account_name: Option<String>,
    pub ou: Option<String>,
    pub region: Region,
    pub protected: bool,
}

impl Group {
    /// Protected accounts come first, so that no folding hides them.
    pub fn new(
        set: &str,
        prediction: Prediction,
        places: Vec<AccountRegion>,
        names: &Names,
        policy: Option<&Policy>,
    ) -> Self {
        let place = |AccountRegion { account, region }| {
            let ancestry = names.accounts.get(&account).map_or(&[][..], |it| &it.ancestry);
            Place {
                account_name: names.name(&account).map(String::from),
                ou: names.ou_path(&account),
                protected: policy.is_some_and(|policy| policy.protected.selects(&account, ancestry)),
                account,
                region,
            }
        };
        let mut instances = Vec::from_iter(places.into_iter().map(place));
        instances.sort_by(|a, b| {
            (!a.protected, &a.ou, &a.account_name).cmp(&(!b.protected, &b.ou, &b.account_name))
        });
        Self { stack_set: set.into(), verdict: prediction.verdict(), instances, prediction }
    }

    pub fn by_account(&self) -> impl Iterator<Item = &[Place]> {
        self.instances.chunk_by(|a, b| a.account == b.account)
    }

    /// Has no text from elsewhere.
    pub fn headline(&self) -> String {
        let protected = match self.by_account().filter(|places| places[0].protected).count() {
            0 => String::new(),
            number => format!(" ({number} protected)"),
        };
        let (instances, accounts) =
            (count(self.instances.len(), "instance"), count(self.by_account().count(), "account"));
        let fails_first = self.verdict < Verdict::Fails && !self.prediction.fails.is_empty();
        let once = if fails_first { ", once what now makes the update fail is put right" } else { "" };
        format!("{instances} in {accounts}{protected} {}{once}", sentences::verdict(self.verdict))
    }
}

fn prediction_fields<S: Serializer>(prediction: &Prediction, serializer: S) -> Result<S::Ok, S::Error> {
    let Prediction { basis, changes, fails, may_fail, other_changes, no_op, masked, missed_update } =
        prediction;
    let change = |it: &ResourceChange| {
        let resource = &it.effect.resource;
        json!({
            "logical_id": resource.logical_id, "type": resource.type_name, "effect": it.effect.effect,
            "properties": it.properties, "causes": it.causes, "doubt": it.doubt, "access": it.changes_access,
        })
    };
    let (basis, unread) = match basis {
        Basis::Stack => ("stack", None),
        Basis::SetTemplate => ("set-template", None),
        Basis::NoStack => ("no-stack", None),
        Basis::InactiveAccount => ("inactive-account", None),
        Basis::Unread(reason) => ("unread", Some(reason)),
    };
    let fields = json!({
        "impact": ImpactView::from(&prediction.impact()), "changes": Vec::from_iter(changes.iter().map(change)),
        "masked": masked, "no_op": no_op, "fails": fails, "may_fail": may_fail, "other_changes": other_changes,
        "missed_update": missed_update, "basis": basis, "unread": unread,
    });
    fields.serialize(serializer)
}
