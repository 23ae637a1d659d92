//! Counts stackmend's calls and costs in a simulated organization. `docs/performance.md` has the method.

mod bill;
mod figures;
mod memory;
mod reference;
mod rows;
mod startup;
mod tally;
mod terraform_state;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use serde_json::{Map, Value};

use rows::{Profile, Row};

#[derive(Parser)]
#[command(bin_name = "cargo xtask bench", about)]
struct Arguments {
    /// Print one object, keyed by the number of accounts
    #[arg(long)]
    json: bool,
    /// Which rows and sizes are the default
    #[arg(long, value_enum, default_value_t)]
    profile: Profile,
    /// Numbers of accounts, from 50
    #[arg(long, value_delimiter = ',', default_value = "50,500,5000", default_value_if("profile", "aws", "500,5000,10000"), value_parser = clap::value_parser!(u16).range(50..))]
    sizes: Vec<u16>,
    /// Measure only these, at every size
    #[arg(long, value_delimiter = ',')]
    rows: Vec<Row>,
    /// Only time this Lambda binary, from its start to its first poll
    #[arg(long, value_name = "BINARY")]
    startup: Option<PathBuf>,
    /// Serve as a function for the memory row
    #[arg(long, hide = true)]
    as_function: bool,
}

fn main() {
    let arguments = Arguments::parse();
    if arguments.as_function {
        return memory::function::serve();
    }
    if let Some(binary) = &arguments.startup {
        return println!(
            "{}",
            serde_json::json!({"startup_milliseconds": startup::median_milliseconds(binary)})
        );
    }
    let mut sizes = BTreeMap::new();
    for accounts in arguments.sizes.iter().copied().map(usize::from) {
        let is_wanted = |row: &Row| {
            if arguments.rows.is_empty() {
                row.is_default(arguments.profile, accounts)
            } else {
                arguments.rows.contains(row)
            }
        };
        let rows: Vec<_> = Row::value_variants().iter().copied().filter(is_wanted).collect();
        sizes.insert(accounts, rows::measure(accounts, &rows).0);
    }
    if arguments.json {
        println!(
            "{:#}",
            sizes.into_iter().map(|(size, figures)| (size.to_string(), figures)).collect::<Value>()
        );
    } else {
        print_table(&sizes);
    }
}

/// A figure a line and a size a column. Breakdowns appear only in JSON.
fn print_table(sizes: &BTreeMap<usize, Map<String, Value>>) {
    let line = |name: &str, cells: Vec<String>| {
        println!("{name:48}{}", cells.iter().map(|cell| format!("{cell:>12}")).collect::<String>());
    };
    line("accounts", sizes.keys().map(usize::to_string).collect());
    let numbers = sizes.values().flatten().filter(|(_, figure)| figure.is_number());
    for name in numbers.map(|(name, _)| name).collect::<BTreeSet<_>>() {
        line(
            name,
            sizes.values().map(|figures| figures.get(name).map_or("-".into(), Value::to_string)).collect(),
        );
    }
}
