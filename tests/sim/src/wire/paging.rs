//! Pages and their tokens. A token holds the page's number and the last key handed out, so a page
//! costs no more than its size, and an item that moves between pages can be missed, as on AWS.

use super::Input;
use crate::Settings;
use crate::error::{ApiError, ApiResult, require};

pub(crate) struct Page<'a> {
    /// The last key of the page before; empty on the first.
    pub after: &'a str,
    number: usize,
    size: usize,
}

fn token_parts(token: &str) -> Option<(usize, &str)> {
    let (number, after) = token.strip_prefix("page-")?.split_once('~')?;
    Some((number.parse::<u32>().ok()? as usize, after))
}

pub(crate) fn page_number(input: Input) -> usize {
    input.text("NextToken").and_then(token_parts).map_or(1, |(number, _)| number)
}

impl<'a> Page<'a> {
    pub fn of(input: Input<'a>, largest: usize, settings: &Settings) -> ApiResult<Self> {
        let (number, after) = match input.text("NextToken") {
            Some(token) => {
                token_parts(token).ok_or_else(|| ApiError::validation("NextToken is not valid"))?
            }
            None => (1, ""),
        };
        let asked = input.number("MaxResults")?.unwrap_or(largest);
        require((1..=largest).contains(&asked), format!("MaxResults must be between 1 and {largest}"))?;
        let is_empty = settings.empty_pages && number % 2 == 1;
        let size = if is_empty { 0 } else { asked.min(settings.page_limit.unwrap_or(asked).max(1)) };
        Ok(Self { after, number, size })
    }

    /// Fills the page from `rest`, which starts after [`Self::after`], and gives the next token.
    pub fn fill<T>(
        &self,
        mut rest: impl Iterator<Item = T>,
        key: impl Fn(&T) -> String,
    ) -> (Vec<T>, Option<String>) {
        let items: Vec<T> = rest.by_ref().take(self.size).collect();
        let last = items.last().map_or_else(|| self.after.to_string(), key);
        (items, rest.next().map(|_| format!("page-{}~{last}", self.number + 1)))
    }

    /// Pages a whole list by position, showing only the items that `show` gives a value for.
    pub fn of_list<T, U>(
        &self,
        list: impl IntoIterator<Item = T>,
        show: impl Fn(T) -> Option<U>,
    ) -> (Vec<U>, Option<String>) {
        let start = self.after.parse().map_or(0, |last: usize| last.saturating_add(1));
        let rest =
            list.into_iter().enumerate().skip(start).filter_map(|(index, item)| Some((index, show(item)?)));
        let (items, token) = self.fill(rest, |(index, _)| index.to_string());
        (items.into_iter().map(|(_, item)| item).collect(), token)
    }
}
