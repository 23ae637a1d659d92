//! Every test that needs a bed, in one binary so that the SDK is linked once.

mod beds;
mod cases;
mod cli;
mod doctor;
mod event_rules;
mod fixtures;
mod intake;
mod layers;
mod operator;
mod previews;
mod review;
mod rollout;
mod saved_commands;
mod set_preview;
mod state_machine;
mod table_contract;
mod team_commands;
mod tutorial;
