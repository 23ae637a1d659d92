//! Calls that delete or weaken a resource. Each is a row of `data/deletions.json` or `data/edits.json`.

use std::{collections::BTreeMap, sync::LazyLock};

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;

use super::{Envelope, Event, MAX_NAME, Malformed, caller, matching::Matching};
use crate::{
    model::{AuditEvent, AuditedChange, Resource, StackId},
    template::resource_types::name_in,
};

/// In days. It is also the default, for keys and for secrets.
const LONGEST_WINDOW: i64 = 30;

/// Of two rows for one call, the deletion comes first.
static CALLS: LazyLock<Vec<Row>> = LazyLock::new(|| {
    let rows = |json| serde_json::from_str::<Vec<Row>>(json).expect("the tables of calls are valid");
    let edits =
        rows(include_str!("../../data/edits.json")).into_iter().map(|row| Row { is_edit: true, ..row });
    rows(include_str!("../../data/deletions.json")).into_iter().chain(edits).collect()
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Row {
    service: String,
    event: String,
    /// Dotted paths into the request, through any lists on the way. The first that holds a value is used.
    paths: Vec<String>,
    #[serde(default)]
    global: bool,
    /// The request field naming the resource's parent. The name then reads `parent|name`.
    within: Option<String>,
    /// The request field that narrows the call to one version. So does a `:version` after the name.
    qualifier: Option<String>,
    /// The call sets attributes, and counts only where the policy is among them.
    #[serde(default)]
    policy_only: bool,
    /// The request field that says for how many days the resource can be saved.
    window: Option<String>,
    /// The edit changes no property, so drift detection cannot show it.
    #[serde(default)]
    unseen: bool,
    /// The call undoes such an edit.
    #[serde(default)]
    restores: bool,
    types: BTreeMap<String, Matching>,
    #[serde(skip)]
    is_edit: bool,
}

/// One resource that a call deleted or edited.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ResourceCall {
    /// Such as `sqs:DeleteQueue`.
    pub call: String,
    /// As the request gave it: a name, id, ARN or URL.
    pub name: String,
    pub is_edit: bool,
}

impl ResourceCall {
    /// None unless the event is about a resource of this top-level stack.
    pub fn of(event: &AuditEvent, of_stack: &StackId) -> Option<Self> {
        let (name, stack, is_edit) = match &event.change {
            AuditedChange::DeletedResource { name, stack } => (name, stack.as_ref()?, false),
            AuditedChange::EditedResource { name, stack } => (name, stack, true),
            _ => return None,
        };
        (stack == of_stack).then(|| Self { call: event.call.clone(), name: name.clone(), is_edit })
    }

    pub fn can_edit(resource: &Resource) -> bool {
        CALLS.iter().any(|row| row.is_edit && row.types.contains_key(&resource.type_name))
    }

    pub fn may_go_unseen(resource: &Resource) -> bool {
        CALLS.iter().any(|row| row.unseen && row.types.contains_key(&resource.type_name))
    }

    pub fn restores(&self) -> bool {
        CALLS.iter().any(|row| row.restores && row.label() == self.call)
    }

    /// The call may have concerned this resource, or a part of it.
    pub fn matches(&self, resource: &Resource) -> bool {
        self.matching(resource).is_some()
    }

    /// The call named this very resource.
    pub fn names(&self, resource: &Resource) -> bool {
        let ids = self.matching(resource).zip(resource.physical_id.as_ref());
        ids.is_some_and(|(how, id)| how.identifies(&self.name, id))
    }

    /// It matches only because the resource's id says nothing, as would a call about any other of its type.
    pub fn is_a_guess_for(&self, resource: &Resource) -> bool {
        let may_guess =
            matches!(self.matching(resource), Some(Matching::BucketOrGenerated | Matching::GroupIdOrAny));
        may_guess && !self.names(resource)
    }

    /// The role, user or group, and the name of the inline policy that the call took from it.
    pub fn inline_policy(&self) -> Option<(&str, &str)> {
        self.name.split_once('|').filter(|_| self.call.starts_with("iam:"))
    }

    fn matching(&self, resource: &Resource) -> Option<Matching> {
        let id = resource.physical_id.as_ref()?;
        CALLS.iter().find_map(|row| {
            let how = row.types.get(&resource.type_name)?;
            (row.is_edit == self.is_edit && row.label() == self.call && how.holds(&self.name, id))
                .then_some(*how)
        })
    }
}

/// Each call's `eventSource`, and the start of its `eventName`.
pub fn forwarded_calls() -> impl Iterator<Item = (&'static str, &'static str)> {
    CALLS.iter().map(|row| (row.service.as_str(), row.event.as_str()))
}

pub(super) fn call(event: Envelope, name: &str) -> Result<Option<Event>, Malformed> {
    let service = event.required("eventSource")?;
    let request = &event.detail["requestParameters"];
    let sets_policy = request["attributes"].get("Policy").is_some() || request["attributeName"] == "Policy";
    let row = CALLS.iter().find(|row| {
        row.service == service
            && unversioned(&row.event) == unversioned(name)
            && (sets_policy || !row.policy_only)
    });
    let Some(row) = row.filter(|_| !caller::is_cloudformation(event)) else { return Ok(None) };

    let (account, region) = event.origin()?;
    let field = |key: &Option<String>| request.get(key.as_ref()?)?.as_str().filter(|text| is_sane(text));
    let names = row.paths.iter().map(|path| texts_at(request, path)).find(|names| !names.is_empty());
    // The drift sweep makes up for an edit, so one that names nothing is not worth a dead letter.
    if names.is_none() && row.is_edit {
        return Ok(None);
    }
    let names =
        names.ok_or_else(|| Malformed::lacking(format!("detail.requestParameters.{}", row.paths[0])))?;
    if row.qualifier.is_some()
        && (field(&row.qualifier).is_some() || names.iter().all(|name| is_qualified(name)))
    {
        return Ok(None);
    }
    let parent = field(&row.within).map(|parent| format!("{}|", name_in(parent))).unwrap_or_default();
    let call =
        |name| ResourceCall { call: row.label(), name: format!("{parent}{name}"), is_edit: row.is_edit };
    Ok(Some(Event::ResourcesChanged {
        account,
        region,
        global: row.global,
        calls: names.iter().map(call).collect(),
        recoverable_until: row.window.as_ref().and_then(|window| recoverable_until(event.detail, window)),
        actor: caller::actor(event),
    }))
}

/// KMS has written its `deletionDate` in several forms, so the request's days stand in for one that is not ISO 8601.
fn recoverable_until(detail: &Value, window: &str) -> Option<Timestamp> {
    let time = |value: &Value| value.as_str()?.parse::<Timestamp>().ok();
    let (request, at) = (&detail["requestParameters"], time(&detail["eventTime"])?);
    if request["forceDeleteWithoutRecovery"] == true {
        return Some(at);
    }
    let days = request[window].as_i64().unwrap_or(LONGEST_WINDOW).clamp(0, LONGEST_WINDOW);
    time(&detail["responseElements"]["deletionDate"])
        .or_else(|| at.checked_add(SignedDuration::from_hours(24 * days)).ok())
}

impl Row {
    fn label(&self) -> String {
        format!("{}:{}", self.service.trim_end_matches(".amazonaws.com"), unversioned(&self.event))
    }
}

/// Lambda appends API versions, as in `RemovePermission20150331v2`.
fn unversioned(event: &str) -> &str {
    event.split(|c: char| c.is_ascii_digit()).next().unwrap_or(event)
}

/// A function comes as `name`, `account:function:name` or an ARN, each with one more part if qualified.
fn is_qualified(function: &str) -> bool {
    function.split(':').count().is_multiple_of(2)
}

fn is_sane(name: &str) -> bool {
    (1..=MAX_NAME).contains(&name.len()) && !name.contains(char::is_control)
}

fn texts_at<'a>(request: &'a Value, path: &str) -> Vec<&'a str> {
    let spread = |value: &'a Value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    path.split('.')
        .fold(vec![request], |values, key| {
            values.iter().filter_map(|value| value.get(key)).flat_map(spread).collect()
        })
        .into_iter()
        .filter_map(Value::as_str)
        .filter(|text| is_sane(text))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_deadline_is_the_replys_or_else_follows_from_the_request() {
        for (request, date, until) in [
            (json!({"days": 7}), "2027-01-09T03:00:00Z", "2027-01-09T03:00:00Z"),
            (json!({"days": 7}), "Jan 8, 2027 0:00:00 AM", "2027-01-08T00:00:00Z"),
            (json!({}), "", "2027-01-31T00:00:00Z"),
            (json!({"forceDeleteWithoutRecovery": true}), "2027-01-09T03:00:00Z", "2027-01-01T00:00:00Z"),
        ] {
            let detail = json!({
                "eventTime": "2027-01-01T00:00:00Z", "requestParameters": request,
                "responseElements": {"deletionDate": date},
            });
            assert_eq!(recoverable_until(&detail, "days"), until.parse().ok());
        }
    }
}
