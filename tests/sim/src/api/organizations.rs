//! The Organizations API.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Unbounded};

use serde_json::{Value, json};

use super::Invocation;
use crate::error::{ApiError, ApiResult};
use crate::org::ORGANIZATION;
use crate::wire::Page;
use crate::{Account, AccountState, HUB_ACCOUNT, Ou, ROOT, Sim};

const STACK_SETS_PRINCIPAL: &str = "member.org.stacksets.cloudformation.amazonaws.com";
const PAGE_SIZE: usize = 20;

impl Sim {
    pub(super) fn organizations(&mut self, call: &Invocation) -> ApiResult {
        let account = &call.caller.account;
        let may_read = self.org.is_delegate(account) || call.api == "DescribeOrganization";
        if *account != self.org.management && (call.is_write() || !may_read) {
            return Err(call.denied());
        }
        let result =
            if call.is_write() { self.change_organization(call) } else { self.read_organization(call) };
        result.map_err(|error| match error.code {
            "ValidationError" => ApiError { code: "InvalidInputException", ..error },
            _ => error,
        })
    }

    fn read_organization(&self, call: &Invocation) -> ApiResult {
        let input = call.input;
        let page = Page::of(input, PAGE_SIZE, &self.settings)?;
        let list = |field: &str, items: Vec<Value>| {
            let (items, token) = page.of_list(items, Some);
            json!({field: items, "NextToken": token})
        };
        let children = |field: &str, ids: &BTreeSet<String>, show: &dyn Fn(&String) -> Value| {
            let (ids, token) =
                page.fill(ids.range::<str, _>((Excluded(page.after), Unbounded)), ToString::to_string);
            json!({field: ids.into_iter().map(show).collect::<Value>(), "NextToken": token})
        };
        Ok(match call.api {
            "DescribeOrganization" => json!({"Organization": {
                "Id": ORGANIZATION, "FeatureSet": "ALL", "MasterAccountId": self.org.management,
                "Arn": format!("arn:aws:organizations::{}:organization/{ORGANIZATION}", self.org.management),
                "MasterAccountArn": self.org_arn("account", &self.org.management),
                "MasterAccountEmail": format!("{}@example.com", self.org.management),
            }}),
            "ListRoots" => list(
                "Roots",
                vec![
                    json!({"Id": ROOT, "Arn": self.org_arn("root", ROOT), "Name": "Root", "PolicyTypes": []}),
                ],
            ),
            "ListOrganizationalUnitsForParent" => {
                let ids = &self.org.children(input.required("ParentId")?)?.ous;
                children("OrganizationalUnits", ids, &|id| self.show_ou(&self.org.ous[id]))
            }
            "ListAccountsForParent" => {
                let ids = &self.org.children(input.required("ParentId")?)?.accounts;
                children("Accounts", ids, &|id| self.show_account(&self.org.accounts[id]))
            }
            "ListAccounts" => {
                let rest = self.org.accounts.range::<str, _>((Excluded(page.after), Unbounded));
                let members = rest.map(|(_, account)| account).filter(|account| account.parent.is_some());
                let (accounts, token) = page.fill(members, |account| account.id.clone());
                let accounts: Value =
                    accounts.into_iter().map(|account| self.show_account(account)).collect();
                json!({"Accounts": accounts, "NextToken": token})
            }
            "DescribeAccount" => {
                json!({"Account": self.show_account(self.org.member(input.required("AccountId")?)?)})
            }
            "DescribeOrganizationalUnit" => {
                json!({"OrganizationalUnit": self.show_ou(self.org.ou(input.required("OrganizationalUnitId")?)?)})
            }
            "ListParents" => {
                let child = input.required("ChildId")?;
                let missing =
                    || ApiError::client("ChildNotFoundException", format!("No account or OU {child}"));
                let parent = self.org.parent(child).ok_or_else(missing)?;
                let kind = if parent == ROOT { "ROOT" } else { "ORGANIZATIONAL_UNIT" };
                list("Parents", vec![json!({"Id": parent, "Type": kind})])
            }
            "ListDelegatedAdministrators" => {
                let asked =
                    input.text("ServicePrincipal").is_none_or(|principal| principal == STACK_SETS_PRINCIPAL);
                let hub = (asked && self.org.is_stack_sets_delegate(HUB_ACCOUNT))
                    .then(|| self.show_account(self.account(HUB_ACCOUNT)));
                list("DelegatedAdministrators", hub.into_iter().collect())
            }
            "ListPolicies" | "DescribePolicy" | "ListTargetsForPolicy" => self.read_control_policies(call)?,
            "DescribeCreateAccountStatus" => {
                let request = input.required("CreateAccountRequestId")?;
                let account = request.strip_prefix("car-").and_then(|id| self.org.accounts.get(id));
                let missing = || {
                    ApiError::client("CreateAccountStatusNotFoundException", format!("No request {request}"))
                };
                let Account { id, name, .. } = account.ok_or_else(missing)?;
                json!({"CreateAccountStatus": {"Id": request, "State": "SUCCEEDED", "AccountId": id, "AccountName": name}})
            }
            other => return Err(ApiError::unknown_action(other)),
        })
    }

    fn change_organization(&mut self, call: &Invocation) -> ApiResult {
        let (actor, field) = (call.actor, |name| call.input.required(name));
        match call.api {
            "CreateOrganizationalUnit" => {
                let id = self.org_create_ou(actor, field("ParentId")?, field("Name")?)?;
                return Ok(json!({"OrganizationalUnit": self.show_ou(&self.org.ous[&id])}));
            }
            "UpdateOrganizationalUnit" => {
                let id = field("OrganizationalUnitId")?;
                self.org_rename_ou(actor, id, field("Name")?)?;
                return Ok(json!({"OrganizationalUnit": self.show_ou(&self.org.ous[id])}));
            }
            "CreateAccount" => {
                let name = field("AccountName")?;
                let request = format!("car-{}", self.org_create_account(actor, name));
                return Ok(
                    json!({"CreateAccountStatus": {"Id": request, "State": "IN_PROGRESS", "AccountName": name}}),
                );
            }
            "DeleteOrganizationalUnit" => self.org_delete_ou(actor, field("OrganizationalUnitId")?)?,
            "MoveAccount" => {
                self.org_move(
                    actor,
                    field("AccountId")?,
                    field("SourceParentId")?,
                    field("DestinationParentId")?,
                )?;
            }
            "CloseAccount" => self.org_close(actor, field("AccountId")?)?,
            "RemoveAccountFromOrganization" => self.org_depart(actor, field("AccountId")?, "REMOVED")?,
            other => return Err(ApiError::unknown_action(other)),
        }
        Ok(json!({}))
    }

    fn org_arn(&self, kind: &str, id: &str) -> String {
        format!("arn:aws:organizations::{}:{kind}/{ORGANIZATION}/{id}", self.org.management)
    }

    fn id_path(&self, id: &str) -> Option<String> {
        let below_organization =
            self.org.ancestry(id).fold(format!("{id}/"), |path, parent| format!("{parent}/{path}"));
        self.switches.account_paths.then(|| format!("{ORGANIZATION}/{below_organization}"))
    }

    fn show_ou(&self, ou: &Ou) -> Value {
        json!({"Id": ou.id, "Arn": self.org_arn("ou", &ou.id), "Name": ou.name, "Path": self.id_path(&ou.id)})
    }

    fn show_account(&self, account: &Account) -> Value {
        // The older Status field cannot tell a closed account from a suspended one.
        let status = match account.state {
            AccountState::Active | AccountState::PendingActivation => "ACTIVE",
            AccountState::PendingClosure => "PENDING_CLOSURE",
            AccountState::Suspended | AccountState::Closed => "SUSPENDED",
        };
        json!({
            "Id": account.id, "Arn": self.org_arn("account", &account.id), "Name": account.name,
            "Email": format!("{}@example.com", account.id), "State": account.state, "Status": status,
            "Paths": self.id_path(&account.id).map(|path| [path]),
            "JoinedMethod": "CREATED", "JoinedTimestamp": account.joined.as_second(),
        })
    }
}
