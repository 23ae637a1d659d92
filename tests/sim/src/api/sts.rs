//! STS: issues keys that stand for an account and a role.

use jiff::SignedDuration;
use serde_json::json;

use super::{Invocation, time};
use crate::error::{ApiError, ApiResult, require};
use crate::journal::principal_arn;
use crate::resource_types::leaf;
use crate::{Caller, HUB_ACCOUNT, MemberRole, Sim};

impl Sim {
    pub(super) fn sts(&mut self, call: &Invocation) -> ApiResult {
        let Caller { account, role, .. } = call.caller;
        match call.api {
            "AssumeRole" => self.assume_role(call),
            "GetCallerIdentity" => Ok(
                json!({"Account": account, "Arn": principal_arn(account, role.as_deref()), "UserId": "AIDASIMULATED"}),
            ),
            other => Err(ApiError::unknown_action(other)),
        }
    }

    fn assume_role(&mut self, call: &Invocation) -> ApiResult {
        let (arn, session) = (call.input.required("RoleArn")?, call.input.required("RoleSessionName")?);
        let seconds = call.input.number("DurationSeconds")?.unwrap_or(3600);
        require((900..=3600).contains(&seconds), "DurationSeconds must be between 900 and 3600")?;
        require((2..=64).contains(&session.len()), "RoleSessionName must have 2 to 64 characters")?;
        let (account, role) = (arn.split(':').nth(4).unwrap_or_default(), leaf(arn));
        if call.caller.account != HUB_ACCOUNT || !self.trusts_hub(account, role) {
            let denied = call.denied();
            return Err(ApiError { message: format!("{} on resource: {arn}", denied.message), ..denied });
        }
        let key = format!("ASIASIM{:013}", self.sessions.len());
        let expiry = self.now + SignedDuration::from_secs(seconds as i64);
        let caller = Caller {
            account: account.into(),
            role: Some(role.into()),
            access_key: call.caller.access_key.clone(),
            session_policy: (call.input.text("Policy").map(serde_json::from_str).transpose()).map_err(
                |_| {
                    ApiError::client("MalformedPolicyDocument", "The policy is not in the valid JSON format.")
                },
            )?,
        };
        self.sessions.insert(key.clone(), (caller, expiry));
        Ok(json!({
            "Credentials": {
                "AccessKeyId": key, "SecretAccessKey": "simulated", "SessionToken": "simulated",
                "Expiration": time(expiry),
            },
            "AssumedRoleUser": {
                "AssumedRoleId": format!("AROASIMULATED:{session}"),
                "Arn": format!("arn:aws:sts::{account}:assumed-role/{role}/{session}"),
            },
        }))
    }

    /// Any role that is neither stackmend's nor StackSets' own is taken to exist, for set-up.
    fn trusts_hub(&self, account: &str, role: &str) -> bool {
        let Some(account) = self.org.member(account).ok().filter(|account| !account.is_suspended()) else {
            return false;
        };
        if account.deleted_roles.contains(role) {
            return false;
        }
        let Some(own) = role.strip_prefix("stackmend-") else { return !role.starts_with("stacksets-exec-") };
        match own.strip_suffix(self.settings.hub_region.as_str()) {
            Some("read-") => !account.missing_roles.contains(&MemberRole::Read),
            Some("repair-") => !account.missing_roles.contains(&MemberRole::Repair),
            _ => false,
        }
    }
}
