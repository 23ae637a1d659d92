//! Plays the docs' `console` blocks on the local cloud. Each line that they show must be printed, in that order.

use std::fs;

use stackmend_beds::{Bed, BedKind, Options, deployed::DeployedBed, example};
use stackmend_sim::{RateLimits, templates};

use crate::{fixtures::empty_organization, operator::Operator};

const A_PLAN: &str = "plan-0123456789abcdef";

/// `...` stands for any text, and so does the id of a plan.
fn matches(shown: &str, printed: &str) -> bool {
    let shown = shown.replace(A_PLAN, "...");
    let mut parts = shown.split("...");
    let Some(mut rest) = printed.trim_end().strip_prefix(parts.next().unwrap()) else { return false };
    for part in parts {
        let Some((_, after)) = rest.split_once(part) else { return false };
        rest = after;
    }
    rest.is_empty() || shown.ends_with("...")
}

/// Gives the number of commands. A `yaml` block that starts with the file's name is saved as the policy.
async fn play(page: &str) -> usize {
    let text = fs::read_to_string(format!("{}/../../{page}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let mut sim = empty_organization();
    sim.settings.rate_limits = RateLimits::Off;
    example::fill(&mut sim);
    let bed = DeployedBed::start(sim, &Options::default()).await.unwrap();
    let reader = Operator::new(&bed).await;
    reader.write("next.yaml", templates::STATELESS);
    let (mut commands, mut transcript, mut lacking) = (0, String::new(), Vec::new());
    for (language, block) in text.split("```").skip(1).step_by(2).filter_map(|it| it.split_once('\n')) {
        if language == "yaml" && block.starts_with("# stackmend.yaml") {
            reader.write("stackmend.yaml", block);
        }
        for step in block.split("$ stackmend ").skip(1).filter(|_| language == "console") {
            let (command, shown) = step.split_once('\n').unwrap();
            let mut command = command.to_owned();
            if command.contains(A_PLAN) {
                command = command.replace(A_PLAN, reader.json("status")["plans"][0]["id"].as_str().unwrap());
            }
            let (stdout, stderr) = reader.run(&command, 0);
            bed.settle().await;
            let mut printed = stderr.lines().chain(stdout.lines());
            let mut shown = shown.lines().filter(|line| !["", "..."].contains(&line.trim()));
            lacking.extend(shown.find(|line| !printed.any(|it| matches(line, it))));
            transcript += &format!("$ stackmend {command}\n{stderr}{stdout}\n");
            commands += 1;
        }
    }
    assert!(lacking.is_empty(), "{page} shows {lacking:#?}, and the commands printed:\n{transcript}");
    commands
}

#[test]
fn the_tutorial_shows_what_its_commands_print() {
    assert!(BedKind::Deployed.run(play("docs/tutorial.md")) >= 10);
}

#[test]
fn the_readme_shows_what_its_commands_print() {
    assert_eq!(BedKind::Deployed.run(play("README.md")), 2);
}
