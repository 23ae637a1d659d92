//! The tree of OUs and accounts, and the changes that can be made to it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::error::{ApiError, ApiResult};
use crate::stacks::LazyEstate;
use crate::{Actor, Change, Sim, Subject};

/// The account of every access key that the simulator did not issue.
pub const HUB_ACCOUNT: &str = "111111111111";
pub const ROOT: &str = "r-ab12";
pub(crate) const ORGANIZATION: &str = "o-abcdefghij";
pub(crate) const NOT_SUBSCRIBED: &str = "The AWS Access Key Id needs a subscription for the service";
const MAX_OU_DEPTH: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum AccountState {
    PendingActivation,
    Active,
    Suspended,
    PendingClosure,
    Closed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MemberRole {
    /// `stackmend-read-<hub region>`
    Read,
    /// `stackmend-repair-<hub region>`
    Repair,
}

#[derive(Debug, Serialize)]
pub struct Account {
    pub id: String,
    pub name: String,
    /// None once the account has left the organization.
    pub parent: Option<String>,
    pub state: AccountState,
    pub joined: Timestamp,
    pub missing_roles: BTreeSet<MemberRole>,
    /// The roles that a stack made and that have been deleted since. Nobody can assume them.
    pub deleted_roles: BTreeSet<String>,
    pub disabled_regions: BTreeSet<String>,
    /// A service control policy denies the account's own callers these.
    pub denied_regions: BTreeSet<String>,
    /// Every deployment in the account fails with this reason.
    pub deployment_failure: Option<String>,
    /// Every change set in the account fails its validation, on this logical id and with this reason.
    pub validation_failure: Option<(String, String)>,
    /// Before this time the account's services answer `OptInRequired`.
    pub subscribed_from: Option<Timestamp>,
    #[serde(skip)]
    pub(crate) estate: LazyEstate,
}

impl Account {
    pub(crate) fn is_suspended(&self) -> bool {
        matches!(self.state, AccountState::Suspended | AccountState::Closed)
    }

    pub(crate) fn is_subscribed(&self, now: Timestamp) -> bool {
        self.subscribed_from.is_none_or(|from| from <= now)
    }

    pub(crate) fn track_roles(&mut self, change: &Change) {
        match change {
            Change::ResourceDestroyed(role) if role.resource_type == "AWS::IAM::Role" => {
                self.deleted_roles.insert(role.physical_id.clone());
            }
            Change::ResourceCreated(role) | Change::ResourceRestored(role)
                if role.resource_type == "AWS::IAM::Role" =>
            {
                self.deleted_roles.remove(&role.physical_id);
            }
            _ => {}
        }
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Ou {
    pub id: String,
    pub name: String,
    pub parent: String,
}

#[derive(Default)]
pub(crate) struct Children {
    pub ous: BTreeSet<String>,
    pub accounts: BTreeSet<String>,
}

pub(crate) struct Org {
    pub management: String,
    pub hub_is_deregistered: bool,
    pub control_policies: Vec<crate::api::control_policies::ControlPolicy>,
    /// Accounts that left stay here, since their stacks still exist.
    pub accounts: BTreeMap<String, Account>,
    pub ous: BTreeMap<String, Ou>,
    /// Has an entry for the root and for every OU.
    pub children: BTreeMap<String, Children>,
}

impl Org {
    pub fn new(now: Timestamp) -> Self {
        let mut org = Self {
            management: HUB_ACCOUNT.into(),
            hub_is_deregistered: false,
            control_policies: Vec::new(),
            accounts: BTreeMap::new(),
            ous: BTreeMap::new(),
            children: BTreeMap::from([(ROOT.into(), Children::default())]),
        };
        org.open_account(HUB_ACCOUNT, "hub", now);
        org.place(HUB_ACCOUNT, Some(ROOT));
        org
    }

    pub fn open_account(&mut self, id: &str, name: &str, now: Timestamp) {
        self.accounts.entry(id.into()).or_insert_with(|| Account {
            id: id.into(),
            name: name.into(),
            parent: None,
            state: AccountState::Active,
            joined: now,
            missing_roles: BTreeSet::new(),
            deleted_roles: BTreeSet::new(),
            disabled_regions: BTreeSet::new(),
            denied_regions: BTreeSet::new(),
            deployment_failure: None,
            validation_failure: None,
            subscribed_from: None,
            estate: LazyEstate::new(id),
        });
    }

    pub fn unused_account_id(&self) -> String {
        let mut ids = (self.accounts.len()..).map(|number| format!("2{number:011}"));
        ids.find(|id| !self.accounts.contains_key(id)).expect("the range is endless")
    }

    pub fn place(&mut self, id: &str, parent: Option<&str>) {
        let account = self.accounts.get_mut(id).expect("the account was opened");
        let previous = std::mem::replace(&mut account.parent, parent.map(String::from));
        if let Some(children) = previous.and_then(|previous| self.children.get_mut(&previous)) {
            children.accounts.remove(id);
        }
        if let Some(children) = parent.and_then(|parent| self.children.get_mut(parent)) {
            children.accounts.insert(id.into());
        }
    }

    pub fn is_delegate(&self, account: &str) -> bool {
        account == HUB_ACCOUNT && self.management != HUB_ACCOUNT
    }

    pub fn is_stack_sets_delegate(&self, account: &str) -> bool {
        self.is_delegate(account) && !self.hub_is_deregistered
    }

    pub fn member(&self, id: &str) -> ApiResult<&Account> {
        let member = self.accounts.get(id).filter(|account| account.parent.is_some());
        member.ok_or_else(|| ApiError::client("AccountNotFoundException", format!("No account {id}")))
    }

    pub fn ou(&self, id: &str) -> ApiResult<&Ou> {
        let missing = || ApiError::client("OrganizationalUnitNotFoundException", format!("No OU {id}"));
        self.ous.get(id).ok_or_else(missing)
    }

    pub fn children(&self, parent: &str) -> ApiResult<&Children> {
        let missing = || ApiError::client("ParentNotFoundException", format!("No root or OU {parent}"));
        self.children.get(parent).ok_or_else(missing)
    }

    pub fn parent(&self, child: &str) -> Option<&str> {
        match self.accounts.get(child) {
            Some(account) => account.parent.as_deref(),
            None => self.ous.get(child).map(|ou| ou.parent.as_str()),
        }
    }

    /// From the parent of an account or OU up to the root.
    pub fn ancestry<'a>(&'a self, child: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        std::iter::successors(self.parent(child), |ou| self.parent(ou))
    }

    pub fn is_under(&self, child: &str, ou: &str) -> bool {
        self.ancestry(child).any(|ancestor| ancestor == ou)
    }

    pub fn accounts_under(&self, parent: &str) -> Vec<&str> {
        let Some(children) = self.children.get(parent) else { return Vec::new() };
        let nested = children.ous.iter().flat_map(|ou| self.accounts_under(ou));
        children.accounts.iter().map(String::as_str).chain(nested).collect()
    }

    fn check_name_is_free(&self, parent: &str, name: &str) -> ApiResult<()> {
        if self.children(parent)?.ous.iter().any(|ou| self.ous[ou].name == name) {
            let message = format!("{parent} already has an OU named {name}");
            return Err(ApiError::client("DuplicateOrganizationalUnitException", message));
        }
        Ok(())
    }

    fn check_not_management(&self, account: &str) -> ApiResult<()> {
        if self.member(account)?.id == self.management {
            return Err(ApiError::client("ConstraintViolationException", "This is the management account"));
        }
        Ok(())
    }
}

impl Sim {
    fn record_account(&mut self, actor: &Actor, account: &str, change: Change) {
        let subject = Subject { account: Some(account.into()), ..Subject::default() };
        self.record(&actor.clone().into(), subject, change);
    }

    fn relocate(&mut self, account: &str, parent: Option<&str>) {
        let before: Vec<String> = self.org.ancestry(account).map(String::from).collect();
        self.org.place(account, parent);
        self.auto_deploy(account, &before);
    }

    pub(crate) fn org_create_ou(&mut self, actor: &Actor, parent: &str, name: &str) -> ApiResult<String> {
        self.org.check_name_is_free(parent, name)?;
        if self.org.ancestry(parent).count() >= MAX_OU_DEPTH {
            return Err(ApiError::client("ConstraintViolationException", "OUs nest at most five deep"));
        }
        let id = format!("ou-ab12-{}", self.ids.alphanumeric(8));
        self.org.ous.insert(id.clone(), Ou { id: id.clone(), name: name.into(), parent: parent.into() });
        self.org.children.insert(id.clone(), Children::default());
        self.org.children.entry(parent.into()).or_default().ous.insert(id.clone());
        let fields = json!({
            "requestParameters": {"parentId": parent, "name": name},
            "responseElements": {"organizationalUnit": {"id": id, "name": name}},
        });
        self.emit_organizations_call(actor, "CreateOrganizationalUnit", fields);
        Ok(id)
    }

    pub(crate) fn org_rename_ou(&mut self, actor: &Actor, id: &str, name: &str) -> ApiResult<()> {
        let ou = self.org.ou(id)?.clone();
        if ou.name != name {
            self.org.check_name_is_free(&ou.parent, name)?;
        }
        self.org.ous.insert(id.into(), Ou { name: name.into(), ..ou });
        let fields = json!({"requestParameters": {"organizationalUnitId": id, "name": name}});
        self.emit_organizations_call(actor, "UpdateOrganizationalUnit", fields);
        Ok(())
    }

    pub(crate) fn org_delete_ou(&mut self, actor: &Actor, id: &str) -> ApiResult<()> {
        let parent = self.org.ou(id)?.parent.clone();
        let children = self.org.children(id)?;
        if !children.ous.is_empty() || !children.accounts.is_empty() {
            return Err(ApiError::client(
                "OrganizationalUnitNotEmptyException",
                format!("{id} is not empty"),
            ));
        }
        self.org.ous.remove(id);
        self.org.children.remove(id);
        self.org.children.entry(parent).or_default().ous.remove(id);
        let fields = json!({"requestParameters": {"organizationalUnitId": id}});
        self.emit_organizations_call(actor, "DeleteOrganizationalUnit", fields);
        Ok(())
    }

    /// A new or invited account always lands in the root.
    pub(crate) fn org_join(&mut self, actor: &Actor, id: &str, name: &str, method: &str) {
        self.org.open_account(id, name, self.now);
        self.relocate(id, Some(ROOT));
        self.record_account(actor, id, Change::AccountJoined { parent: ROOT.into() });
        let details = json!({"accountId": id, "joinedMethod": method, "joinedTime": self.now.to_string()});
        self.emit_organizations_service_event("AccountJoinedOrganization", details);
    }

    pub(crate) fn org_create_account(&mut self, actor: &Actor, name: &str) -> String {
        let id = self.org.unused_account_id();
        self.org_join(actor, &id, name, "CREATED");
        let status =
            json!({"id": format!("car-{id}"), "state": "SUCCEEDED", "accountName": "****", "accountId": id});
        self.emit_organizations_service_event("CreateAccountResult", json!({"createAccountStatus": status}));
        id
    }

    pub(crate) fn org_move(&mut self, actor: &Actor, account: &str, from: &str, to: &str) -> ApiResult<()> {
        if self.org.member(account)?.parent.as_deref() != Some(from) {
            return Err(ApiError::client(
                "SourceParentNotFoundException",
                format!("{account} is not in {from}"),
            ));
        }
        if !self.org.children.contains_key(to) {
            return Err(ApiError::client(
                "DestinationParentNotFoundException",
                format!("No root or OU {to}"),
            ));
        }
        if from == to {
            return Err(ApiError::client(
                "DuplicateAccountException",
                format!("{account} is already in {to}"),
            ));
        }
        self.relocate(account, Some(to));
        self.record_account(actor, account, Change::AccountMoved { from: from.into(), to: to.into() });
        let request = json!({"accountId": account, "sourceParentId": from, "destinationParentId": to});
        self.emit_organizations_call(actor, "MoveAccount", json!({"requestParameters": request}));
        Ok(())
    }

    pub(crate) fn org_set_state(&mut self, actor: &Actor, account: &str, state: AccountState) {
        self.account_mut(account).state = state;
        self.record_account(actor, account, Change::AccountStateChanged { state });
    }

    pub(crate) fn org_close(&mut self, actor: &Actor, account: &str) -> ApiResult<()> {
        self.org.check_not_management(account)?;
        if self.org.member(account)?.state == AccountState::Closed {
            return Err(ApiError::client("AccountAlreadyClosedException", format!("{account} is closed")));
        }
        self.org_set_state(actor, account, AccountState::Closed);
        self.emit_organizations_call(
            actor,
            "CloseAccount",
            json!({"requestParameters": {"accountId": account}}),
        );
        let details = json!({"closeAccountStatus": {"accountId": account, "state": "SUCCEEDED"}});
        self.emit_organizations_service_event("CloseAccountResult", details);
        Ok(())
    }

    /// `method` is REMOVED when the management account does it, and LEFT when the account does.
    pub(crate) fn org_depart(&mut self, actor: &Actor, account: &str, method: &str) -> ApiResult<()> {
        self.org.check_not_management(account)?;
        self.relocate(account, None);
        self.record_account(actor, account, Change::AccountLeft);
        if method == "REMOVED" {
            let fields = json!({"requestParameters": {"accountId": account}});
            self.emit_organizations_call(actor, "RemoveAccountFromOrganization", fields);
        }
        let details =
            json!({"accountId": account, "departureMethod": method, "departureTime": self.now.to_string()});
        self.emit_organizations_service_event("AccountDepartedOrganization", details);
        Ok(())
    }

    #[track_caller]
    pub(crate) fn account_mut(&mut self, id: &str) -> &mut Account {
        self.org.accounts.get_mut(id).unwrap_or_else(|| panic!("there is no account {id}"))
    }
}
