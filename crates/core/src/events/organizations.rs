//! Events about accounts joining, moving and leaving.

use super::{Envelope, Event, Malformed, caller};
use crate::model::AccountId;

pub(super) fn call(event: Envelope, name: &str) -> Result<Option<Event>, Malformed> {
    let account = match name {
        "MoveAccount" | "CloseAccount" | "RemoveAccountFromOrganization" => {
            Some(event.id("requestParameters.accountId")?)
        }
        "CreateAccountResult" | "CloseAccountResult" => {
            let status =
                if name == "CreateAccountResult" { "createAccountStatus" } else { "closeAccountStatus" };
            if event.required(&format!("serviceEventDetails.{status}.state"))? != "SUCCEEDED" {
                return Ok(None);
            }
            Some(event.id(&format!("serviceEventDetails.{status}.accountId"))?)
        }
        "AcceptHandshake" => invited_account(event),
        // These name no account, or do so in a shape that AWS has not documented.
        "AccountJoinedOrganization"
        | "AccountDepartedOrganization"
        | "LeaveOrganization"
        | "DeleteOrganizationalUnit"
        | "UpdateOrganizationalUnit" => None,
        _ => return Ok(None),
    };
    let ends = ["requestParameters.sourceParentId", "requestParameters.destinationParentId"];
    let ous = ends.into_iter().filter_map(|path| event.id(path).ok()).collect();
    Ok(Some(Event::Organization { account, call: name.to_owned(), ous, actor: caller::actor(event) }))
}

/// None if the invitation went to an email address.
fn invited_account(event: Envelope) -> Option<AccountId> {
    let parties = event.detail["responseElements"]["handshake"]["parties"].as_array()?;
    parties.iter().find(|party| party["type"] == "ACCOUNT")?["id"].as_str()?.parse().ok()
}
