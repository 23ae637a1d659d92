//! Reads the organization.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use aws_sdk_organizations::types as api;
use serde::{Deserialize, Serialize};
use stackmend_core::model::{Account, AccountId, AccountState, Ancestry, Ou, OuId, Tree};
use tokio::sync::OnceCell;

use super::{Aws, CallError, all_pages, required};

/// OUs nest five deep, under the root.
const DEEPEST: usize = 6;
const STACK_SETS: &str = "member.org.stacksets.cloudformation.amazonaws.com";

/// The accounts that a listing showed. One that is not here has not left until a direct read says so.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct AccountListing {
    pub tree: Tree,
    pub accounts: BTreeMap<AccountId, Account>,
}

/// For one command, in which several steps need the organization.
#[derive(Clone, Default)]
pub(super) struct ReadOnce {
    tree: Arc<OnceCell<Tree>>,
    accounts: Arc<OnceCell<Vec<api::Account>>>,
}

#[allow(deprecated, reason = "Status is read only where a reply has no State")]
fn account_from(
    action: &'static str,
    account: &api::Account,
    ancestry: Ancestry,
) -> Result<Account, CallError> {
    let state = match account
        .state()
        .map(|state| state.as_str())
        .or(account.status().map(|status| status.as_str()))
    {
        Some("ACTIVE") => AccountState::Active,
        Some("CLOSED") => AccountState::Closed,
        _ => AccountState::Inactive,
    };
    Ok(Account {
        id: required(action, "account id", account.id())?,
        name: account.name().unwrap_or_default().into(),
        state,
        ancestry,
    })
}

/// From a path such as `o-x/r-x/ou-x/123456789012/`.
fn ancestry_in(account: &api::Account) -> Option<Ancestry> {
    let ancestry: Ancestry =
        account.paths().first()?.split('/').filter_map(|part| part.parse().ok()).collect();
    ancestry.first()?.as_str().starts_with("r-").then_some(ancestry)
}

impl Aws {
    pub async fn management_account(&self) -> Result<AccountId, CallError> {
        const ACTION: &str = "organizations:DescribeOrganization";
        let reply = self.call(ACTION, None, || self.organizations.describe_organization().send()).await?;
        required(
            ACTION,
            "management account",
            reply.organization().and_then(|organization| organization.master_account_id()),
        )
    }

    pub async fn is_stack_sets_delegate(&self) -> Result<bool, CallError> {
        const ACTION: &str = "organizations:ListDelegatedAdministrators";
        let request = self.organizations.list_delegated_administrators().service_principal(STACK_SETS);
        let delegates = all_pages!(
            self,
            "organizations:ListDelegatedAdministrators",
            None,
            request,
            delegated_administrators
        )?;
        let ids = delegates.iter().map(|delegate| required(ACTION, "account id", delegate.id()));
        Ok(ids.collect::<Result<Vec<AccountId>, _>>()?.iter().any(|id| id.as_str() == self.settings.account))
    }

    /// From now on it walks the tree at most once, and lists the accounts once more.
    pub fn read_organization_once(&mut self) {
        self.read_once.get_or_insert_default().accounts = Arc::default();
    }

    pub async fn tree(&self) -> Result<Tree, CallError> {
        match &self.read_once {
            Some(once) => once.tree.get_or_try_init(|| self.walk_tree()).await.cloned(),
            None => self.walk_tree().await,
        }
    }

    async fn list_accounts(&self) -> Result<Vec<api::Account>, CallError> {
        let request = self.organizations.list_accounts();
        let list = async || all_pages!(self, "organizations:ListAccounts", None, request, accounts);
        match &self.read_once {
            Some(once) => once.accounts.get_or_try_init(list).await.cloned(),
            None => list().await,
        }
    }

    async fn walk_tree(&self) -> Result<Tree, CallError> {
        let roots =
            all_pages!(self, "organizations:ListRoots", None, self.organizations.list_roots(), roots)?;
        let root: OuId =
            required("organizations:ListRoots", "root", roots.first().and_then(|root| root.id()))?;
        let mut tree = Tree([(root.clone(), Ou { name: "Root".into(), parent: None })].into());
        let mut unlisted = vec![root];
        while let Some(parent) = unlisted.pop() {
            let request =
                self.organizations.list_organizational_units_for_parent().parent_id(parent.as_str());
            for child in all_pages!(
                self,
                "organizations:ListOrganizationalUnitsForParent",
                None,
                request,
                organizational_units
            )? {
                let id: OuId =
                    required("organizations:ListOrganizationalUnitsForParent", "OU id", child.id())?;
                if tree
                    .0
                    .insert(
                        id.clone(),
                        Ou { name: child.name.unwrap_or_default(), parent: Some(parent.clone()) },
                    )
                    .is_none()
                {
                    unlisted.push(id);
                }
            }
        }
        Ok(tree)
    }

    pub async fn account_listing(&self) -> Result<AccountListing, CallError> {
        Ok(self.account_listing_with(None).await?.0)
    }

    /// Also says whether it took the `earlier` tree, which it does if that has the OU of every account. An OU
    /// never changes its parent, so only names and empty OUs can be out of date.
    pub async fn account_listing_with(
        &self,
        earlier: Option<Tree>,
    ) -> Result<(AccountListing, bool), CallError> {
        let listed = self.list_accounts().await?;
        let is_in = |tree: &Tree, account| {
            ancestry_in(account).is_some_and(|ancestry| ancestry.iter().all(|ou| tree.0.contains_key(ou)))
        };
        let (tree, is_earlier) = match earlier.filter(|tree| listed.iter().all(|it| is_in(tree, it))) {
            Some(earlier) => (earlier, true),
            None => (self.tree().await?, false),
        };
        Ok((AccountListing { accounts: self.placed_in(&tree, listed).await?, tree }, is_earlier))
    }

    /// For their ids and names: it leaves out where they stand, which can take a walk of the whole tree.
    pub async fn members(&self) -> Result<Vec<Account>, CallError> {
        let listed = self.list_accounts().await?;
        listed.iter().map(|account| account_from("organizations:ListAccounts", account, Vec::new())).collect()
    }

    pub async fn accounts_in(&self, tree: &Tree) -> Result<BTreeMap<AccountId, Account>, CallError> {
        self.placed_in(tree, self.list_accounts().await?).await
    }

    async fn placed_in(
        &self,
        tree: &Tree,
        listed: Vec<api::Account>,
    ) -> Result<BTreeMap<AccountId, Account>, CallError> {
        let mut by_walk = BTreeMap::new();
        if listed.iter().any(|account| ancestry_in(account).is_none()) {
            by_walk = self.ancestries_by_walking(tree).await?;
        }
        let mut accounts = BTreeMap::new();
        for listed in &listed {
            let id = required("organizations:ListAccounts", "account id", listed.id())?;
            let account = match ancestry_in(listed).or_else(|| by_walk.remove(&id)) {
                Some(ancestry) => account_from("organizations:ListAccounts", listed, ancestry)?,
                None => self.account(&id).await?,
            };
            accounts.insert(id, account);
        }
        Ok(accounts)
    }

    /// An account that moves during the walk is seen twice or not at all, and is left out.
    async fn ancestries_by_walking(&self, tree: &Tree) -> Result<BTreeMap<AccountId, Ancestry>, CallError> {
        let (mut ancestries, mut seen_twice) = (BTreeMap::new(), BTreeSet::new());
        for ou in tree.0.keys() {
            let request = self.organizations.list_accounts_for_parent().parent_id(ou.as_str());
            for account in all_pages!(self, "organizations:ListAccountsForParent", None, request, accounts)? {
                let id: AccountId =
                    required("organizations:ListAccountsForParent", "account id", account.id())?;
                if ancestries.insert(id.clone(), tree.ancestry(ou)).is_some() {
                    seen_twice.insert(id);
                }
            }
        }
        ancestries.retain(|id, _| !seen_twice.contains(id));
        Ok(ancestries)
    }

    /// The direct read, and the only thing that can say that an account has left.
    pub async fn account(&self, id: &AccountId) -> Result<Account, CallError> {
        const ACTION: &str = "organizations:DescribeAccount";
        let account = match self
            .call(ACTION, None, || self.organizations.describe_account().account_id(id.as_str()).send())
            .await
        {
            Ok(reply) => reply
                .account
                .ok_or_else(|| CallError::unusable_reply(ACTION, "the reply has no account".into()))?,
            Err(error) if error.is("AccountNotFoundException") => {
                return Ok(Account {
                    id: id.clone(),
                    name: String::new(),
                    state: AccountState::Left,
                    ancestry: Vec::new(),
                });
            }
            Err(error) => return Err(error),
        };
        let ancestry = match ancestry_in(&account) {
            Some(ancestry) => ancestry,
            None => self.ancestry_by_parents(id).await?,
        };
        account_from(ACTION, &account, ancestry)
    }

    async fn ancestry_by_parents(&self, account: &AccountId) -> Result<Ancestry, CallError> {
        const ACTION: &str = "organizations:ListParents";
        let mut ancestry = Ancestry::new();
        for _ in 0..DEEPEST {
            let child = ancestry.first().map_or(account.as_str(), OuId::as_str);
            let parents = all_pages!(
                self,
                "organizations:ListParents",
                None,
                self.organizations.list_parents().child_id(child),
                parents
            )?;
            ancestry.insert(0, required(ACTION, "parent", parents.first().and_then(|parent| parent.id()))?);
            if ancestry[0].as_str().starts_with("r-") {
                return Ok(ancestry);
            }
        }
        Err(CallError::unusable_reply(ACTION, "the parents do not lead to a root".into()))
    }
}
