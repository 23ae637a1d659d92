//! Account names and OU paths, for the ids that findings carry.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use serde_json::json;
use stackmend_core::{
    finding::Finding,
    model::{Account, AccountId, Owner, Tree},
    text::clip,
};
use stackmend_engine::{Engine, aws::AccountListing};

/// In JSON, the fields `stack_set` and `stack`, of which one is null.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct OwnerFields(pub Owner);

impl Serialize for OwnerFields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        json!({"stack_set": self.0.set_name(), "stack": self.0.plain_stack_name()}).serialize(serializer)
    }
}

/// Where a name is not known, the id stands alone.
#[derive(Clone, Default)]
pub struct Names {
    pub tree: Tree,
    pub accounts: BTreeMap<AccountId, Account>,
}

impl From<AccountListing> for Names {
    fn from(AccountListing { tree, accounts }: AccountListing) -> Self {
        Self { tree, accounts }
    }
}

impl Names {
    /// For verbs that must work for someone who may not read the organization.
    pub async fn if_readable(engine: &Engine) -> Self {
        engine.aws.account_listing().await.map(Self::from).unwrap_or_default()
    }

    pub fn name(&self, id: &AccountId) -> Option<&str> {
        Some(self.accounts.get(id)?.name.as_str()).filter(|name| !name.is_empty())
    }

    pub fn ou_path(&self, id: &AccountId) -> Option<String> {
        Some(self.tree.label(self.accounts.get(id)?.ancestry.last()?))
    }

    /// An account that has left, or cannot be read, has the name that the finding remembers.
    pub fn account_of(&self, finding: &Finding) -> String {
        match finding.key.account().filter(|id| self.name(id).is_some()) {
            Some(id) => self.describe(id),
            None => finding.account_label().unwrap_or_default(),
        }
    }

    /// `222222222222 (shop, /Workloads/Prod)`.
    pub fn describe(&self, id: &AccountId) -> String {
        let known: Vec<_> =
            self.name(id).map(|name| clip(name, 60)).into_iter().chain(self.ou_path(id)).collect();
        if known.is_empty() { id.to_string() } else { format!("{id} ({})", known.join(", ")) }
    }
}
