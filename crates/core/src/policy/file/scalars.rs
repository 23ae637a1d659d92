//! Single values, from the text as typed. An error is the message for the user.

use std::{fmt::Display, str::FromStr};

use jiff::{SignedDuration, Span, SpanRelativeTo};
use strum::IntoEnumIterator;

use super::{
    Amount,
    problem::{closest, code_list, did_you_mean, quote},
};
use crate::model::{AccountId, NamePattern, Owner, SetName};

const LONGEST_GRACE: SignedDuration = SignedDuration::from_hours(24);

pub(super) fn as_typed(text: &str) -> Result<String, String> {
    Ok(text.to_owned())
}

pub(super) fn version(text: &str) -> Result<(), String> {
    match text.trim() {
        "1" | "1.0" => Ok(()),
        _ => Err(format!("unknown version {}. Write `version: 1`, or upgrade stackmend.", quote(text))),
    }
}

/// One of `choices`, in any letter case.
pub(super) fn choice<T: Clone>(text: &str, choices: &[(impl AsRef<str>, T)]) -> Result<T, String> {
    let names = || choices.iter().map(|(name, _)| name.as_ref());
    match names().position(|name| name.eq_ignore_ascii_case(text.trim())) {
        Some(index) => Ok(choices[index].1.clone()),
        None => {
            let advice = closest(text, names()).map_or_else(|| "Use one of those.".into(), did_you_mean);
            Err(format!("{} is not one of {}. {advice}", quote(text), code_list(names())))
        }
    }
}

pub(super) fn word<T: IntoEnumIterator + Display + Clone>(text: &str) -> Result<T, String> {
    choice(text, &T::iter().map(|word| (word.to_string(), word)).collect::<Vec<_>>())
}

pub(super) fn account(text: &str) -> Result<AccountId, String> {
    AccountId::from_typed(text).map_err(|_| {
        let digits = text.trim();
        let advice = if digits.len() < 12 && digits.bytes().all(|b| b.is_ascii_digit()) {
            format!(
                "It has {} digits, so leading zeros may have been lost. Write all 12, in quotes.",
                digits.len()
            )
        } else if text.contains(',') {
            "Write a list in brackets, with each id as its 12 digits.".to_owned()
        } else {
            "Write its 12 digits, in quotes.".to_owned()
        };
        format!("{} is not an account id. {advice}", quote(text))
    })
}

pub(super) fn set_reference(text: &str) -> Result<String, String> {
    let reference = text.trim();
    if reference.parse::<SetName>().is_ok() || reference.parse::<Owner>().is_ok() {
        return Ok(reference.to_owned());
    }
    Err(format!(
        "{} is not a StackSet name. Write one whole name, of letters, digits and hyphens.",
        quote(text)
    ))
}

pub(super) fn name_pattern(text: &str) -> Result<NamePattern, String> {
    text.trim().parse().map_err(|_| {
        format!("{} is not a name. Write letters, digits and hyphens, with `*` for any text.", quote(text))
    })
}

/// Tools that hold every number as a float write 5 as `5.0`.
fn whole<T: FromStr>(text: &str) -> Option<T> {
    let text = text.trim();
    text.strip_suffix(".0").unwrap_or(text).parse().ok()
}

pub(super) fn count(text: &str) -> Result<u32, String> {
    whole(text).ok_or_else(|| format!("{} is not a count. Write a whole number, 0 or more.", quote(text)))
}

pub(super) fn amount(text: &str, least: u8) -> Result<Amount, String> {
    let amount = match text.trim().strip_suffix('%') {
        Some(percent) => {
            whole(percent).filter(|percent| (least..=100).contains(percent)).map(Amount::Percent)
        }
        None => whole(text).filter(|count| *count >= u16::from(least)).map(Amount::Count),
    };
    amount.ok_or_else(|| {
        let (text, most) = (quote(text), u16::MAX);
        format!("{text} is out of range. Write a whole number from {least} to {most}, or {least}% to 100%.")
    })
}

pub(super) fn grace(text: &str) -> Result<SignedDuration, String> {
    if text.trim() == "0" {
        return Ok(SignedDuration::ZERO);
    }
    let span = text.trim().parse::<Span>();
    match span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours())) {
        Ok(grace) if (SignedDuration::ZERO..=LONGEST_GRACE).contains(&grace) => Ok(grace),
        Ok(_) => Err(format!("a grace of {} is out of range. Keep it between `0` and `24h`.", quote(text))),
        Err(_) => {
            Err(format!("{} is not a duration. Write it with a unit: `90s`, `10m` or `2h`.", quote(text)))
        }
    }
}

/// `Nested.Resource` for one in a nested stack.
pub(super) fn logical_id(text: &str) -> Result<String, String> {
    let is_id = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_alphanumeric());
    Some(text.trim().to_owned()).filter(|id| id.split('.').all(is_id)).ok_or_else(|| {
        format!("{} is not a logical id. Write the resource's name in the template.", quote(text))
    })
}

/// With slashes between its steps, as drift detection writes it.
pub(super) fn property_path(text: &str) -> Result<String, String> {
    let mark = if text.contains('/') { '/' } else { '.' };
    let steps = Vec::from_iter(text.trim().split(mark).filter(|step| !step.is_empty()));
    let steps = steps.strip_prefix(&["Properties"]).filter(|rest| !rest.is_empty()).unwrap_or(&steps);
    let is_property = |name: &&str| name.bytes().all(|b| b.is_ascii_alphanumeric());
    steps.first().copied().filter(is_property).map(|_| steps.join("/")).ok_or_else(|| {
        format!(
            "{} is not a property. Write one such as `DesiredCapacity` or `Environment.Variables`.",
            quote(text)
        )
    })
}
