//! Judges what each probe saw, and prints it.

use std::fmt;

use anyhow::Result;

use crate::probes::{Probe, UNPROBED};

pub struct Report {
    strict: bool,
    expected: usize,
    also_safe: usize,
    failed: Vec<&'static str>,
}

impl Report {
    pub fn new(strict: bool) -> Self {
        Self { strict, expected: 0, also_safe: 0, failed: Vec::new() }
    }

    pub fn add(&mut self, probe: &Probe, seen: &Result<String>) {
        let answers = if self.strict { &probe.answers[..1] } else { probe.answers };
        let verdict = match seen.as_ref().ok().and_then(|seen| answers.iter().position(|safe| safe == seen)) {
            Some(0) => {
                self.expected += 1;
                "PASS"
            }
            Some(_) => {
                self.also_safe += 1;
                "SAFE"
            }
            None => {
                self.failed.push(probe.name);
                "FAIL"
            }
        };
        println!("{verdict} {}\n  assumed:   {}\n  expected:  {}", probe.name, probe.assumption, answers[0]);
        for other in &answers[1..] {
            println!("  also safe: {other}");
        }
        match seen {
            Ok(seen) => println!("  seen:      {seen}\n"),
            Err(error) => println!("  seen:      no answer: {error:#}\n"),
        }
    }

    pub fn passed(&self) -> bool {
        self.failed.is_empty()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { expected, also_safe, failed, .. } = self;
        write!(f, "{expected} as expected, {also_safe} different but safe, {} failed", failed.len())?;
        if failed.is_empty() { Ok(()) } else { write!(f, ": {}", failed.join(", ")) }
    }
}

pub fn print_unprobed() {
    for [name, assumption, check] in UNPROBED {
        println!("NOT PROBED {name}\n  assumed:   {assumption}\n  by hand:   {check}\n");
    }
}
