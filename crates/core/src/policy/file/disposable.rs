//! The entries of `disposable`. One that is too wide would let data go unasked.

use std::collections::BTreeSet;

use super::{
    directory::Directory,
    draft::{At, Draft},
    problem::{Problem, closest, did_you_mean, quote},
};
use crate::{policy::type_matches, template::TemplateOutline};

/// A resource type, or the start of one and a `*`. An error is the message for the user.
pub(super) fn type_pattern(text: &str) -> Result<String, String> {
    let pattern = text.trim();
    let parts: Vec<_> = pattern.split("::").collect();
    let is_wildcard = |parts: &[&str]| parts.iter().all(|part| *part == "*");
    if is_wildcard(&parts)
        || parts.len() > 1 && parts[0].eq_ignore_ascii_case("AWS") && is_wildcard(&parts[1..])
    {
        return Err(format!(
            "{} would make all data disposable. List the types, or write `allow: [delete-data]` if that is meant.",
            quote(text)
        ));
    }
    let owner = ["AWS", "Custom"].into_iter().find(|owner| owner.eq_ignore_ascii_case(parts[0]));
    if !is_well_formed(&[&[owner.unwrap_or(parts[0])], &parts[1..]].concat()) {
        let advice = if pattern.contains([',', ';', ' ']) && pattern.matches("::").count() > 2 {
            "Write a list in brackets, with commas between the types."
        } else {
            "Write it as in a template, such as `AWS::Logs::LogGroup`, or end it with `*`, as in `AWS::Logs::*` \
             or `Custom::*`."
        };
        return Err(format!("{} is not a resource type. {advice}", quote(text)));
    }
    match owner.filter(|owner| *owner != parts[0]) {
        None => Ok(pattern.to_owned()),
        Some(owner) => {
            let advice = match pattern.bytes().filter(u8::is_ascii_alphabetic).all(|b| b.is_ascii_lowercase())
            {
                true if owner == "AWS" => {
                    "Write it as in the template, such as `AWS::Logs::LogGroup`.".into()
                }
                _ => did_you_mean(&format!("{owner}{}", &pattern[owner.len()..])),
            };
            Err(format!(
                "{} matches no resource type, because their letter case is exact. {advice}",
                quote(text)
            ))
        }
    }
}

fn is_well_formed(parts: &[&str]) -> bool {
    let is_word = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_alphanumeric());
    let is_custom_name = |part: &str| {
        !part.is_empty() && part.bytes().all(|b| b.is_ascii_alphanumeric() || b"_@-".contains(&b))
    };
    let is_last = |part: &str, is_name: &dyn Fn(&str) -> bool| {
        part == "*" || is_name(part.strip_suffix('*').unwrap_or(part))
    };
    match *parts {
        ["Custom", name] => is_last(name, &is_custom_name),
        ["Custom", ..] => false,
        [owner, "*"] => is_word(owner),
        [owner, service, resource] => is_word(owner) && is_word(service) && is_last(resource, &is_word),
        [owner, service, resource, "MODULE"] => [owner, service, resource].into_iter().all(is_word),
        _ => false,
    }
}

/// Warns of each entry that matches nothing in the sets that it applies to, as a misspelt one does. It is no
/// error, because a stack may still hold what its set's template has dropped.
pub(super) fn unmatched(draft: &Draft, directory: &Directory) -> Vec<Problem> {
    let (mut warnings, mut heirs) = (Vec::new(), Vec::new());
    for (name, own) in &draft.stack_sets {
        let template = directory.find_set(&name.value).ok().and_then(|facts| facts.template.as_ref());
        match &own.disposable {
            Some(patterns) => warnings.extend(unmatched_in(patterns, &[template], &quote(&name.value))),
            None => heirs.push(template),
        }
    }
    if let Some(patterns) = draft.defaults.disposable.as_ref().filter(|_| !heirs.is_empty()) {
        warnings.extend(unmatched_in(patterns, &heirs, "any set that inherits it"));
    }
    warnings
}

fn unmatched_in(
    patterns: &[At<String>],
    templates: &[Option<&TemplateOutline>],
    whose: &str,
) -> Vec<Problem> {
    if templates.iter().any(Option::is_none) {
        return Vec::new();
    }
    let resources = templates.iter().flatten().flat_map(|template| template.parsed().resources());
    let types: BTreeSet<_> = resources.map(|resource| resource.type_name).collect();
    // These two are spelled right, whatever the templates hold.
    let is_unmatched = |pattern: &&At<String>| {
        !matches!(&*pattern.value, "Custom::*" | "AWS::CloudFormation::CustomResource")
            && !types.iter().any(|type_name| type_matches(&pattern.value, type_name))
    };
    let warning = |At { at, value }: &At<String>| {
        let advice = likely_meant(value, &types).unwrap_or("Check its spelling and letter case.".into());
        at.problem(format!(
            "`disposable` lists {}, which is not in the template of {whose}. {advice}",
            quote(value)
        ))
    };
    patterns.iter().filter(is_unmatched).map(warning).collect()
}

/// Only a slip of a letter or two, since advice to give up another type's data would do harm.
fn likely_meant(pattern: &str, types: &BTreeSet<String>) -> Option<String> {
    let spelled_like_pattern = |type_name: &String| match pattern.ends_with("::*") {
        true => format!("{}::*", type_name.rsplit_once("::").map_or("", |(service, _)| service)),
        false => type_name.clone(),
    };
    let candidates: Vec<_> = types.iter().map(spelled_like_pattern).collect();
    let most_slips = if pattern.ends_with('*') { 1 } else { 2 };
    closest(pattern, candidates.iter().map(String::as_str))
        .filter(|meant| strsim::osa_distance(&pattern.to_lowercase(), &meant.to_lowercase()) <= most_slips)
        .map(did_you_mean)
}
