//! Windows, freezes, teams and narrow `ignore` entries, as people type them.

use jiff::Timestamp;
use stackmend_core::{
    model::Kind,
    policy::{Candidate, Policy},
};

use crate::fixture::*;

fn policy(top: &str) -> Policy {
    load(&format!("version: 1\n{top}\n")).unwrap_or_else(|problems| panic!("{top}: {problems}")).policy
}

fn refusal(top: &str) -> String {
    load(&format!("version: 1\n{top}\n")).expect_err(top).to_string()
}

/// The next opening as of `now`, with both in UTC and to the minute.
fn opening(top: &str, now: &str) -> String {
    let (policy, owner) = (policy(top), &"baseline:1".parse().unwrap());
    let calendar = policy.calendar(&[Candidate { owner, kind: Kind::Missing, place: None }]);
    let open = calendar.next_opening(format!("{now}Z").parse().unwrap()).unwrap();
    let minute = |at: Timestamp| at.strftime("%m-%dT%H:%M").to_string();
    let end = if open.end == Timestamp::MAX { "ever".into() } else { minute(open.end) };
    format!("{} {end}", minute(open.start))
}

#[test]
fn days_and_hours_are_read_as_meant() {
    for (typed, meant) in [
        ("days: [Mon, tuesday, WED, Thurs]", "mon tue wed thu from 00:00 to 24:00 in UTC"),
        ("days: mon-thu", "mon tue wed thu from"),
        ("days: Monday to Thursday", "mon tue wed thu from"),
        ("days: 'Mo \u{2013} Tu, Fridays'", "mon tue fri from"),
        ("days: fri-mon", "mon fri sat sun from"),
        ("days: weekends", "sat sun from"),
        ("days: sat, hours: 9:00 - 16:30", "sat from 09:00 to 16:30"),
        ("days: sat, hours: 9am-5pm", "sat from 09:00 to 17:00"),
        ("days: sat, hours: 9-16", "sat from 09:00 to 16:00"),
        ("days: sat, hours: 2200-0600", "sat from 22:00 to 06:00 the next day"),
        ("days: sat, hours: 18:00-00:00", "sat from 18:00 to 24:00"),
        (
            "days: sat, hours: 00:00-24:00, time_zone: america/new york",
            "sat from 00:00 to 24:00 in America/New_York",
        ),
    ] {
        let read = policy(&format!("windows: [{{{typed}}}]")).windows[0].times.to_string();
        assert!(read.starts_with(meant), "{typed}: {read}");
    }
}

#[test]
fn dates_are_read_as_meant_and_the_last_day_counts() {
    for typed in
        ["2027-12-20", "2027/12/20", "20.12.2027", "12/20/2027", "20 Dec 2027", "'December 20, 2027'"]
    {
        let freeze =
            &policy(&format!("freezes: [{{from: {typed}, until: {typed}, time_zone: Europe/Berlin}}]"))
                .freezes[0];
        assert_eq!(freeze.to_string(), "from 2027-12-19T23:00:00Z until 2027-12-20T23:00:00Z", "{typed}");
    }
    let freeze = &policy("freezes: [{from: 2027-12-20 18:00, until: 2027-12-21T06:00+01:00}]").freezes[0];
    assert_eq!(freeze.to_string(), "from 2027-12-20T18:00:00Z until 2027-12-21T05:00:00Z");
}

#[test]
fn what_is_ambiguous_or_can_never_apply_is_refused_with_its_line() {
    for (typed, cause) in [
        ("freezes: [{until: 03/01/2028}]", "could be 2028-01-03 or 2028-03-01"),
        ("freezes: [{until: 03/01/28}]", "is not a date"),
        ("freezes: [{until: 2027-02-30}]", "is not a date"),
        ("freezes: [{from: 2027-12-20, until: 2027-01-03}]", "ends before it begins"),
        ("freezes: [{from: 2027-12-20}]", "has no end"),
        ("windows: [{days: []}]", "can never open"),
        ("windows: [{hours: 09:00-09:00}]", "can never open"),
        ("windows: [{hours: 9-5}]", "morning or the afternoon"),
        ("windows: [{hours: 1-5}]", "morning or the afternoon"),
        ("windows: [{hours: 2pm-6}]", "morning or the afternoon"),
        ("windows: [{hours: 1-5pm}]", "morning or the afternoon"),
        ("windows: [{hours: 09:00-25:00}]", "not a range of hours"),
        ("windows: [{days: [1, 2]}]", "is not a day"),
        ("windows: [{days: t}]", "is not a day"),
        ("windows: [{ous: [/Security]}]", "does not say when"),
        ("windows: [{days: mon, time_zone: EST}]", "not the name of a time zone"),
        ("windows: [{days: mon, time_zone: Berlin}]", "Did you mean `Europe/Berlin`?"),
        ("windows: [{days: mon, ous: []}]", "selects nothing"),
        ("teams: {all: {}, red: {ous: [/Security]}}", "would get no finding"),
        ("teams: {red team: {ous: [/Security]}}", "not a team name"),
        ("ignore: [{properties: [Tags], kinds: [missing]}]", "applies only to"),
    ] {
        let refusal = refusal(typed);
        assert!(refusal.starts_with("line 2,") && refusal.contains(cause), "{typed}: {refusal}");
    }
}

#[test]
fn an_opening_follows_the_clocks_of_its_zone() {
    let berlin = |times: &str| format!("windows: [{{{times}, time_zone: Europe/Berlin}}]");
    // In 2027 the clocks go forward there on 28 March, and back on 31 October. Both are Sundays.
    for (times, now, expected) in [
        ("hours: 09:00-16:00", "2027-03-27T00:00", "03-27T08:00 03-27T14:59"),
        ("hours: 09:00-16:00", "2027-03-27T15:00", "03-28T07:00 03-28T13:59"),
        ("days: sat, hours: 22:00-06:00", "2027-03-28T01:00", "03-28T01:00 03-28T03:59"),
        ("days: sat, hours: 22:00-06:00", "2027-10-30T00:00", "10-30T20:00 10-31T04:59"),
        ("days: sat, hours: 22:00-06:00", "2027-10-31T05:00", "11-06T21:00 11-07T04:59"),
        ("days: sun, hours: 02:00-03:00", "2027-03-27T00:00", "04-04T00:00 04-04T00:59"),
        ("days: sun, hours: 02:00-03:00", "2027-10-30T00:00", "10-31T00:00 10-31T01:59"),
        ("days: mon-fri", "2027-01-05T12:00", "01-05T12:00 01-08T22:59"),
        ("days: mon-sun", "2027-01-05T12:00", "01-05T12:00 ever"),
        ("hours: 09:00-16:00", "2027-01-05T14:59:45", "01-06T08:00 01-06T14:59"),
    ] {
        assert_eq!(opening(&berlin(times), now), expected, "{times} at {now}");
    }
}

#[test]
fn a_freeze_outranks_a_window() {
    let both = "windows: [{days: mon-thu}]\nfreezes: [{from: 2027-12-21, until: 2027-12-28}, {from: 2027-12-29, until: 2027-12-30}]";
    assert_eq!(opening(both, "2027-12-20T12:00"), "12-20T12:00 12-20T23:59");
    assert_eq!(opening(both, "2027-12-21T00:00"), "01-03T00:00 01-06T23:59");
    assert_eq!(opening("freezes: [{until: 2027-12-28}]", "2027-12-21T00:00"), "12-29T00:00 ever");
}

#[test]
fn an_ignored_property_covers_what_is_below_it_and_nothing_beside_it() {
    let policy = policy("ignore: [{resources: [Function], properties: [Environment.Variables.DEBUG, Role]}]");
    let candidate =
        Candidate { owner: &"baseline:1".parse().unwrap(), kind: Kind::ResourceModified, place: None };
    assert_eq!(policy.ignoring(candidate, Timestamp::UNIX_EPOCH), None);
    for (resource, path, is_ignored) in [
        ("Function", "/Environment/Variables/DEBUG", true),
        ("Function", "/Role/0", true),
        ("Function", "/RoleName", false),
        ("Function", "/Environment", false),
        ("Other", "/Role", false),
    ] {
        assert_eq!(
            policy.ignores_edit(candidate, resource, path, Timestamp::UNIX_EPOCH),
            is_ignored,
            "{path}"
        );
    }
}

#[test]
fn an_entry_that_silences_every_edit_of_a_set_is_shown_the_narrower_form() {
    for (entry, warning) in [
        ("stack_sets: [baseline]", "add `resources: [LogicalId], properties: [PropertyName]`"),
        ("stack_sets: [baseline], ous: [/Security], kinds: [resource-modified]", "silences every edit"),
        ("stack_sets: [baseline], resources: [Nowhere]", "is in no template"),
        ("stack_sets: [baseline], kinds: [missing]", ""),
        ("ous: [/Security]", ""),
    ] {
        let warnings = load(&format!("version: 1\nignore: [{{{entry}}}]")).unwrap().warnings;
        let text = String::from_iter(warnings.iter().map(ToString::to_string));
        assert!(text.contains(warning) && text.is_empty() == warning.is_empty(), "{entry}: {text}");
    }
}
