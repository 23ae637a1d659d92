//! The numbers of YAML 1.1, in which CloudFormation reads an unquoted `012345670123` as 1402433619.

use std::sync::LazyLock;

use regex_lite::Regex;

/// Wider than the specification, as AWS's reader is: `1e3` is a number, and so is `089`, which is not octal.
static FLOAT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(\.[0-9][0-9_]*|[0-9][0-9_]*(\.[0-9_]*)?)([eE][-+]?[0-9]+)?$")
        .expect("the pattern is valid")
});
static BASE_60: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^([1-9][0-9_]*(:[0-5]?[0-9])+|[0-9][0-9_]*(:[0-5]?[0-9])+\.[0-9_]*)$")
        .expect("the pattern is valid")
});

/// The number in decimal. None if the scalar is text, or an integer too long to have been meant as a number.
pub(super) fn read(scalar: &str) -> Option<String> {
    let unsigned = scalar.strip_prefix(['-', '+']).unwrap_or(scalar);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return None;
    }
    let digits = unsigned.replace('_', "");
    let is_in = |radix| digits.chars().all(|c| c.is_digit(radix));
    let integer = |digits: &str, radix| {
        let number = u128::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'));
        number.map(|number| number.to_string())
    };
    let number = if unsigned.starts_with("0x") {
        integer(&digits[2..], 16)?
    } else if unsigned.starts_with("0b") {
        integer(&digits[2..], 2)?
    } else if digits.starts_with('0') && is_in(8) {
        integer(&digits, 8)?
    } else if !digits.starts_with('0') && is_in(10) {
        digits
    } else if matches!(unsigned, ".inf" | ".Inf" | ".INF") {
        "Infinity".into()
    } else if matches!(scalar, ".nan" | ".NaN" | ".NAN") {
        "NaN".into()
    } else if unsigned.contains(':') && BASE_60.is_match(unsigned) {
        let sum =
            digits.split(':').try_fold(0.0, |sum, part| Some(sum * 60.0 + part.parse::<f64>().ok()?))?;
        if digits.contains('.') { format!("{sum:?}") } else { sum.to_string() }
    } else {
        format!("{:?}", digits.parse::<f64>().ok().filter(|_| FLOAT.is_match(unsigned))?)
    };
    Some(if scalar.starts_with('-') && number != "0" { format!("-{number}") } else { number })
}
