//! Holds a value against its parameter's constraints, as CloudFormation will before it deploys anything.

use regex_lite::Regex;

use super::{
    Template,
    node::{Node, as_flag},
};
use crate::text::{clip, count, list};

const LONGEST_QUOTE: usize = 200;

/// Each text completes "the value ...", and never holds that value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Objection {
    /// CloudFormation will refuse the value.
    Certain(String),
    /// Only CloudFormation can tell.
    Possible(String),
}

impl Objection {
    /// Without the allowed values or the pattern, among which a value in use may stand.
    pub fn unquoted(&self) -> &str {
        let (Self::Certain(text) | Self::Possible(text)) = self;
        text.split_once(" (").map_or(text, |(start, _)| start)
    }
}

impl Template {
    /// Whether a value that `other` takes for the parameter is sure to be taken by this one too.
    pub fn constrains_like(&self, other: &Template, key: &str) -> bool {
        let [own, theirs] = [self, other].map(|it| &it.root["Parameters"][key]);
        ["AllowedPattern", "AllowedValues", "MaxLength", "MaxValue", "MinLength", "MinValue", "Type"]
            .iter()
            .all(|name| own[name] == Node::Null || own[name] == theirs[name])
    }

    /// The first certain objection, else the first possible one.
    pub fn objection_to(&self, key: &str, value: &str) -> Option<Objection> {
        let body = &self.root["Parameters"][key];
        let type_name = body["Type"].text().unwrap_or_default();
        let constraints = Constraints {
            body,
            no_echo: self.parameters().get(key)?.no_echo,
            is_number: matches!(type_name, "Number" | "List<Number>"),
            pattern: body["AllowedPattern"].text().map(|java| (java, compile(java))),
            whole: value,
        };
        let is_list = super::is_list_type(type_name);
        let items = if is_list { value.split(',').map(str::trim).collect() } else { vec![value] };
        // AWS does not document how it checks an empty list, or a dynamic reference.
        let is_undocumented = is_list && value.is_empty() || value.contains("{{resolve:");
        let objections = (1..).zip(&items).flat_map(|(number, item)| {
            let subject =
                if items.len() > 1 { format!("has an item, number {number}, that ") } else { "".into() };
            constraints.objections(item).map(move |objection| match objection {
                Objection::Certain(text) if !is_undocumented => {
                    Objection::Certain(format!("{subject}{text}"))
                }
                Objection::Certain(text) | Objection::Possible(text) => {
                    Objection::Possible(format!("{subject}{text}"))
                }
            })
        });
        objections.min_by_key(|objection| matches!(objection, Objection::Possible(_)))
    }
}

struct Constraints<'a> {
    body: &'a Node,
    no_echo: bool,
    is_number: bool,
    /// As written, and compiled if that could be done faithfully.
    pattern: Option<(&'a str, Option<Regex>)>,
    /// The value that the items come from.
    whole: &'a str,
}

impl Constraints<'_> {
    fn objections(&self, item: &str) -> impl Iterator<Item = Objection> + use<> {
        let objections = match self.is_number {
            true => [self.range(item), self.allowed_values(item), None],
            false => [self.allowed_values(item), self.length(item), self.allowed_pattern(item)],
        };
        objections.into_iter().flatten()
    }

    /// What a NoEcho parameter allows would give its value away.
    fn shown(&self, constraint: &str) -> String {
        if self.no_echo { String::new() } else { format!(" ({})", clip(constraint, LONGEST_QUOTE)) }
    }

    fn bound(&self, name: &str) -> Option<f64> {
        number(self.body[name].text()?)
    }

    fn allowed_values(&self, item: &str) -> Option<Objection> {
        let allowed: Vec<_> =
            self.body["AllowedValues"].items().iter().map(Node::text).collect::<Option<_>>()?;
        if allowed.is_empty() || allowed.contains(&item) {
            return None;
        }
        // CloudFormation's YAML reader may turn a bare `Yes` into `true`, and `1.10` into `1.1`.
        let may_become_item = |allowed: &&str| {
            as_flag(allowed).is_some_and(|flag| flag.to_string() == item)
                || number(allowed).is_some_and(|allowed| number(item) == Some(allowed))
        };
        let shown = self.shown(&list(allowed.iter().map(|value| format!("{value:?}"))));
        Some(match allowed.iter().any(may_become_item) {
            true => Objection::Possible(format!("is not spelled like any of its AllowedValues{shown}")),
            false => Objection::Certain(format!("is not one of its AllowedValues{shown}")),
        })
    }

    fn range(&self, item: &str) -> Option<Objection> {
        let Some(value) = number(item) else {
            return Some(Objection::Certain("is not a Number, which its Type requires".into()));
        };
        let below = self.bound("MinValue").filter(|least| value < *least);
        let above = self.bound("MaxValue").filter(|most| value > *most);
        (below.map(|least| format!("is below its MinValue of {least}")))
            .or(above.map(|most| format!("is above its MaxValue of {most}")))
            .map(Objection::Certain)
    }

    /// A character such as an emoji may count as one or as two, so each bound takes the kinder count.
    fn length(&self, item: &str) -> Option<Objection> {
        let bound = |name| self.bound(name).map(|length| length as usize);
        if let Some(most) = bound("MaxLength").filter(|most| item.chars().count() > *most) {
            return Some(Objection::Certain(format!(
                "is longer than its MaxLength of {}",
                count(most, "character")
            )));
        }
        let least = bound("MinLength").filter(|least| item.encode_utf16().count() < *least)?;
        let text = format!("is shorter than its MinLength of {}", count(least, "character"));
        // On a list, the template's author may have meant the length of the whole.
        Some(match self.whole.encode_utf16().count() < least {
            true => Objection::Certain(text),
            false => Objection::Possible(text),
        })
    }

    fn allowed_pattern(&self, item: &str) -> Option<Objection> {
        let (java, compiled) = self.pattern.as_ref()?;
        let shown = self.shown(java);
        let Some(compiled) = compiled else {
            return Some(Objection::Possible(format!(
                "was not checked against its AllowedPattern{shown}, because stackmend cannot evaluate that pattern"
            )));
        };
        // Java has other ideas of where a line ends, and of where a word does outside ASCII.
        let may_differ = item.contains(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'])
            || !item.is_ascii() && (java.contains(r"\b") || java.contains(r"\B"));
        let objection = if may_differ { Objection::Possible } else { Objection::Certain };
        (!compiled.is_match(item)).then(|| objection(format!("does not match its AllowedPattern{shown}")))
    }
}

fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite())
}

/// A Java pattern, for a match of the whole value. None where `regex-lite` lacks its syntax, or would read
/// it otherwise.
fn compile(java: &str) -> Option<Regex> {
    let (mut pattern, mut rest, mut in_class) = (String::new(), java.chars(), false);
    let mut after_quantifier = false;
    while let Some(next) = rest.next() {
        // To Java, `a*+` and `a+{2}` are not one repetition within another.
        if after_quantifier && "*+{".contains(next) {
            return None;
        }
        after_quantifier = !in_class && "*+?}".contains(next);
        match next {
            '\\' => match rest.next()? {
                literal @ ('<' | '>') => pattern.push(literal),
                'v' => return None,
                escaped => {
                    pattern.extend(['\\', escaped]);
                    // In Java, the hyphen of `[\w-.]` makes no range.
                    if in_class && "dDsSwW".contains(escaped) && rest.as_str().starts_with('-') {
                        pattern.extend(['\\', rest.next()?]);
                    }
                }
            },
            // A class within a class, which `[[:alpha:]]` is to Java.
            '[' if in_class => return None,
            '[' => {
                in_class = true;
                pattern.push(next);
                for opening in ['^', ']'] {
                    if rest.as_str().starts_with(opening) {
                        pattern.extend(rest.next());
                    }
                }
            }
            '(' if !in_class && has_foreign_flag(rest.as_str()) => return None,
            _ => {
                in_class &= next != ']';
                pattern.push(next);
            }
        }
    }
    Regex::new(&pattern).and_then(|_| Regex::new(&format!(r"\A(?:{pattern})\z"))).ok()
}

/// Of the flags in `(?...)`, only three mean the same in both, and only if no count follows them.
fn has_foreign_flag(group: &str) -> bool {
    let Some(flags) = group.strip_prefix('?') else { return false };
    let rest = flags.trim_start_matches(['i', 'm', 's', '-']);
    rest.starts_with(|flag: char| flag.is_ascii_alphabetic()) || rest.starts_with("){")
}
