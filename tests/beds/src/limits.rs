//! AWS's limits that ministack does not enforce. Both beds hold the pipeline to them.

use crate::Message;

/// For a Step Functions input or output, an SQS message and an SNS message alike.
pub const PAYLOAD_BYTES: usize = 256 * 1024;
pub const HISTORY_EVENTS: usize = 25_000;

pub fn check_execution_name(name: &str) -> Result<(), String> {
    let is_allowed =
        |c: char| !c.is_whitespace() && !c.is_control() && !r##"<>{}[]?*"#%\^|~`$&,;:/"##.contains(c);
    let fits = (1..=80).contains(&name.chars().count()) && name.chars().all(is_allowed);
    require(fits, || format!("Invalid Name: '{name}'"))
}

pub fn check_message(message: &Message) -> Result<(), String> {
    let Message { subject, body, attributes } = message;
    let subject_fits = subject.chars().count() < 100 && !subject.contains(char::is_control);
    require(subject_fits, || format!("Invalid parameter: Subject {subject:?}"))?;
    require(!body.is_empty(), || "Invalid parameter: Empty message".into())?;
    // More than ten are dropped on raw delivery to SQS.
    require(attributes.len() <= 10, || "Invalid parameter: more than 10 message attributes".into())?;
    for (name, value) in attributes {
        let is_reserved = ["aws.", "amazon."].iter().any(|start| name.to_lowercase().starts_with(start));
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
        let fits = (1..=256).contains(&name.len()) && is_plain && !is_reserved && !value.is_empty();
        require(fits, || format!("Invalid parameter: message attribute {name:?} = {value:?}"))?;
    }
    let size = body.len() + attributes.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>();
    require(size <= PAYLOAD_BYTES, || "Invalid parameter: Message too long".into())
}

fn require(holds: bool, complaint: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(complaint()) }
}
