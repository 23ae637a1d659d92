//! Finds the parts of a reason that are known to be AWS's own words. They are in `data/error-phrases.txt`.

use std::{
    ops::Range,
    sync::{LazyLock, OnceLock},
};

use regex_lite::{Captures, Regex, escape};

const GOES_ON: &str = "...";
const QUOTES: [(char, char); 6] = [('\'', '\''), ('"', '"'), ('`', '`'), ('(', ')'), ('[', ']'), ('{', '}')];

static PHRASES: LazyLock<Vec<Phrase>> = LazyLock::new(|| {
    let lines = include_str!("../../data/error-phrases.txt").lines();
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(Phrase::new).collect()
});

/// What stands at these places is never a parameter's value. A group is hidden.
fn placeholder(name: &str) -> Option<&'static str> {
    Some(match name {
        "name" => "[A-Za-z0-9]+",
        "names" => "[A-Za-z0-9]+(?:, ?[A-Za-z0-9]+)*",
        "field" => "[A-Za-z0-9.]+",
        "type" => r"[\w@-]+(?:::[\w@-]+)+",
        "action" => "(?-i:[a-z0-9-]+:[A-Z][A-Za-z0-9]+)",
        "status" => "(?-i:[A-Z_]+_(?:COMPLETE|FAILED|IN_PROGRESS))",
        "arn" => r"(\S+)",
        "fields" => {
            "(?:(?:Service|Status Code|Error Code|HandlerErrorCode|RequestToken|(?:S3 )?(?:Extended )?Request ?ID|Proxy|\
             SDK Attempt Count): [A-Za-z0-9_./+=-]+[,;]? ?)+"
        }
        _ => return None,
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Before,
    After,
    Within,
}

struct Phrase {
    place: Place,
    text: &'static str,
    /// Its longest fixed text in lower case, which spares most reasons most of the expressions.
    sign: String,
    regex: OnceLock<Regex>,
}

/// A phrase in a text, with the places of its values.
struct Found {
    whole: Range<usize>,
    values: Vec<Range<usize>>,
}

fn expression(text: &str) -> String {
    let literal = |text: &str| Vec::from_iter(text.split('*').map(escape)).join("(.+)");
    // Every second part was in braces.
    let parts = text.split(['{', '}']).enumerate().map(|(index, part)| match placeholder(part) {
        _ if index % 2 == 0 => literal(part),
        Some(expression) => expression.into(),
        None => format!("(?:{})", Vec::from_iter(part.split('|').map(literal)).join("|")),
    });
    parts.collect()
}

impl Phrase {
    fn new(line: &'static str) -> Self {
        let (place, text) = match (line.strip_prefix(GOES_ON), line.strip_suffix(GOES_ON)) {
            (Some(text), _) => (Place::After, text),
            (None, Some(text)) => (Place::Before, text),
            (None, None) => (Place::Within, line),
        };
        let fixed = text.split(['{', '}']).step_by(2).flat_map(|part| part.split(['*', '^', '$']));
        let sign = fixed.max_by_key(|part| part.len()).unwrap_or_default().to_ascii_lowercase();
        Self { place, text, sign, regex: OnceLock::new() }
    }

    fn regex(&self) -> &Regex {
        self.regex.get_or_init(|| {
            let words = expression(self.text.trim_start_matches('^').trim_end_matches('$'));
            let (start, end) = match self.place {
                Place::Before => ("^", ""),
                Place::After => ("", r"\s*$"),
                Place::Within => (
                    if self.text.starts_with('^') { "^" } else { r"\b" },
                    if self.text.ends_with('$') { "$" } else { r"[.,:;]?(?:\s|$)" },
                ),
            };
            Regex::new(&format!("(?is){start}{words}{end}")).expect("a test compiles every phrase")
        })
    }

    fn find(&self, text: &str, within: &Range<usize>) -> Vec<Found> {
        let shifted = |range: Range<usize>| range.start + within.start..range.end + within.start;
        let found = |captures: Captures| {
            let mut ranges = captures.iter().flatten().map(|it| shifted(it.range()));
            Some(Found { whole: ranges.next()?, values: ranges.collect() })
        };
        self.regex().captures_iter(&text[within.clone()]).filter_map(found).collect()
    }
}

/// From the first opening mark of each kind to the last closing one, since a value can hold such marks itself.
fn quoted(text: &str, within: &Range<usize>) -> Vec<Range<usize>> {
    let body = &text[within.clone()];
    let span = |(open, close): (char, char)| {
        let is_apostrophe = |at: usize| open == '\'' && body[..at].ends_with(char::is_alphanumeric);
        let start = body.match_indices(open).find(|(at, _)| !is_apostrophe(*at))?.0 + 1;
        let end = body[start..].rfind(close).map_or(body.len(), |at| start + at);
        Some(within.start + start..within.start + end)
    };
    QUOTES.into_iter().filter_map(span).collect()
}

/// For each byte of `text`, whether it belongs to a phrase.
pub fn known_parts(text: &str) -> Vec<bool> {
    let lower = text.to_ascii_lowercase();
    let (wrappers, phrases): (Vec<_>, Vec<_>) =
        PHRASES.iter().filter(|it| lower.contains(&it.sign)).partition(|it| it.place != Place::Within);
    let (mut body, mut shown) = (0..text.len(), Vec::new());
    while let Some((place, found)) =
        wrappers.iter().find_map(|it| Some((it.place, it.find(text, &body).pop()?)))
    {
        match place {
            Place::Before => body.start = found.whole.end,
            Place::After | Place::Within => body.end = found.whole.start,
        }
        shown.push(found);
    }

    let found: Vec<_> = phrases.iter().flat_map(|phrase| phrase.find(text, &body)).collect();
    let (quoted, values) =
        (quoted(text, &body), Vec::from_iter(found.iter().flat_map(|it| it.values.clone())));
    shown.extend(found.into_iter().filter(|Found { whole, values: own }| {
        let end = whole.start + text[whole.clone()].trim_end_matches([' ', '.', ',', ':', ';']).len();
        let mut of_others = values.iter().filter(|value| !own.contains(value));
        !quoted.iter().any(|span| span.contains(&whole.start))
            && !of_others.any(|value| value.start <= whole.start && end <= value.end)
    }));

    let mut known = vec![false; text.len()];
    for Found { whole, values } in shown {
        whole.filter(|at| values.iter().all(|value| !value.contains(at))).for_each(|at| known[at] = true);
    }
    known
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_phrase_compiles_and_none_that_can_match_anywhere_is_short() {
        for phrase in PHRASES.iter() {
            assert!(!phrase.regex().is_match(""), "{}", phrase.text);
            let is_anchored = phrase.place != Place::Within || phrase.text.starts_with('^');
            assert!(is_anchored || phrase.text.split(' ').count() >= 3, "{}", phrase.text);
        }
    }
}
