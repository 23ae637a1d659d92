//! Keeps parameter values out of text that AWS wrote.
//!
//! Known values are always hidden. But a reason can also quote a NoEcho value, which nobody can read and which
//! can be any words. So where there may be one, only whole phrases that are known to be AWS's are let through.

use super::{clip, phrases};

pub const HIDDEN: &str = "<hidden>";
/// More than AWS's reasons have, so that only something unforeseen is cut short.
const LONGEST: usize = 2_500;
/// Anything shorter matches too much to be told from the words around it.
const SHORTEST_VALUE: usize = 3;
const LONGEST_COMMON_SYLLABLES: usize = 6;

/// Hides the known `values`.
pub fn name<'a>(text: &str, values: impl Iterator<Item = &'a str>) -> String {
    hide(text, vec![false; text.len()], places_of(text, values))
}

/// Hides the known `values`, and leaves the rest whole.
pub fn reason<'a>(text: &str, values: impl Iterator<Item = &'a str>) -> String {
    hide(text, vec![false; text.len()], places_in_prose(text, values))
}

/// Hides the known `values`, and all that is not one of AWS's phrases.
pub fn reason_near_secrets<'a>(text: &str, values: impl Iterator<Item = &'a str>) -> String {
    let known = phrases::known_parts(text);
    let is_beside_a_phrase = |at: usize| at > 0 && known[at - 1] || known.get(at + 1) == Some(&true);
    let hidden =
        text.bytes().enumerate().map(|(at, byte)| !(known[at] || byte == b' ' && is_beside_a_phrase(at)));
    hide(text, hidden.collect(), places_in_prose(text, values))
}

/// A short word is a value only where it stands alone, or the value `one` would spoil `InvalidZone` for anyone
/// who searches for it.
fn places_in_prose<'t, 'a>(text: &'t str, values: impl Iterator<Item = &'a str>) -> Vec<(usize, &'t str)> {
    let is_inside_a_word = |(at, value): &(usize, &str)| {
        let mut neighbours =
            text[..*at].chars().next_back().into_iter().chain(text[at + value.len()..].chars().next());
        value.len() <= LONGEST_COMMON_SYLLABLES
            && value.chars().all(char::is_alphabetic)
            && neighbours.any(char::is_alphabetic)
    };
    places_of(text, values).into_iter().filter(|place| !is_inside_a_word(place)).collect()
}

/// A list is quoted whole or by its items.
fn places_of<'t, 'a>(text: &'t str, values: impl Iterator<Item = &'a str>) -> Vec<(usize, &'t str)> {
    let quotable = values.flat_map(|value| value.split(',').chain([value]));
    quotable
        .filter(|value| value.len() >= SHORTEST_VALUE)
        .flat_map(|value| text.match_indices(value))
        .collect()
}

fn hide(text: &str, mut hidden: Vec<bool>, places: Vec<(usize, &str)>) -> String {
    for (start, part) in places {
        hidden[start..start + part.len()].fill(true);
    }
    let mut shown = String::new();
    for (at, c) in text.char_indices() {
        if !hidden[at] {
            shown.push(c);
        } else if at == 0 || !hidden[at - 1] {
            shown.push_str(HIDDEN);
        }
    }
    clip(&shown, LONGEST)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quoted(text: &str) -> String {
        reason_near_secrets(text, ["Lambda"].into_iter())
    }

    #[test]
    fn overlapping_values_and_list_items_are_all_hidden() {
        let values = ["sécret", "ret-key", "alpha,beta"].into_iter();
        assert_eq!(name("bad: sécret-key, beta", values), "bad: <hidden>, <hidden>");
    }

    #[test]
    fn with_no_secret_near_only_known_values_are_hidden() {
        let text = "InvalidZone: 'one' and my-prod-logs, not xacct42y (MaxRecordersExceededException)";
        assert_eq!(
            reason(text, ["one", "prod", "acct42"].into_iter()),
            "InvalidZone: '<hidden>' and my-<hidden>-logs, not x<hidden>y (MaxRecordersExceededException)"
        );
    }

    const VALUES: [&str; 18] = [
        "x",
        "7",
        ".",
        "enabled",
        "Topic",
        "PrivateRootSecret",
        "AccessDenied",
        "UPDATE_FAILED",
        "s3:GetObject",
        "the role is not valid",
        "Rate exceeded",
        "Internal Failure",
        "try again later",
        "it's pending deletion' is pending deletion",
        "two\nlines",
        "123456789012",
        "k/9Xz+Qq",
        "пароль",
    ];

    #[test]
    fn what_is_shown_does_not_depend_on_the_value() {
        let reasons = [
            ("Value '#' is not valid.", "Value <hidden> is not valid."),
            ("Value # is not valid.", "Value <hidden> is not valid."),
            ("Invalid parameter: # Reason: no", "Invalid parameter: <hidden>"),
            ("# already exists in stack other", "<hidden> already exists in stack <hidden>"),
            ("No export named # found", "No export named <hidden> found"),
            ("The frobnicator dislikes '#' today", "<hidden>"),
            (
                "ResourceLogicalId:Db, ResourceType:AWS::RDS::DBInstance, ResourceStatusReason:Resource handler \
                 returned message: \"Bad password [#] (Service: Rds, Status Code: 400, Request ID: 1a-2b)\" \
                 (RequestToken: 3c-4d, HandlerErrorCode: InvalidRequest)",
                "ResourceLogicalId:Db, ResourceType:AWS::RDS::DBInstance, ResourceStatusReason:Resource handler \
                 returned message: \"<hidden> (Service: Rds, Status Code: 400, Request ID: 1a-2b)\" \
                 (RequestToken: 3c-4d, HandlerErrorCode: InvalidRequest)",
            ),
            (
                "Embedded stack arn:x was not successfully updated: 1 validation error detected: Value '#' at \
                 'roleName' failed to satisfy constraint: Member must have length less than 3",
                "Embedded stack <hidden> was not successfully updated: 1 validation error detected: Value <hidden> at \
                 'roleName' failed to satisfy constraint: Member must have length <hidden>",
            ),
        ];
        for (reason, shown) in reasons {
            for value in VALUES {
                assert_eq!(quoted(&reason.replace('#', value)), shown, "{value}");
            }
        }
    }

    #[test]
    fn usual_words_are_hidden_in_a_sentence_that_is_not_known() {
        for value in ["x", "enabled", "access denied", "rate exceeded", "the role is not valid"] {
            assert_eq!(quoted(&format!("Setting the mode to {value} failed")), HIDDEN);
        }
    }

    #[test]
    fn a_known_value_is_hidden_even_in_a_phrase() {
        let reason = "The role defined for the function cannot be assumed by Lambda.";
        assert_eq!(quoted(reason), reason.replace("Lambda", HIDDEN));
    }

    #[test]
    fn the_cause_stays_readable() {
        let reasons = [
            "ResourceLogicalId:AuditSink2, ResourceType:AWS::Logs::LogGroup, ResourceStatusReason:Internal Failure.",
            "Resource handler returned message: \"Rate exceeded (Service: Iam, Status Code: 400)\" (HandlerErrorCode: Throttling)",
            "User is not authorized to perform this action with an explicit deny in a service control policy",
            "User is not authorized to perform: s3:CreateBucket with an explicit deny in a service control policy",
            "The security token included in the request is invalid",
            "Stack is in UPDATE_ROLLBACK_FAILED state and can not be updated.",
            "The following resource(s) failed to delete: [Store, Logs]. ",
            "Cancelled since failure tolerance has exceeded",
            "The submitted information didn't contain changes.",
        ];
        for text in reasons {
            assert_eq!(quoted(text), text);
        }
        assert_eq!(
            quoted(
                "User: arn:a is not authorized to perform: iam:PassRole on resource: b because no identity-based policy allows the iam:PassRole action"
            ),
            "User: <hidden> is not authorized to perform: iam:PassRole <hidden> because no identity-based policy allows the iam:PassRole action"
        );
    }
}
