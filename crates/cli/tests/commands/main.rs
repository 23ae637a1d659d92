//! The real binary against the simulator's socket, with no hub deployed.

mod cache;
mod delegation;
mod doctor;
mod explain;
mod filters;
mod init;
mod not_checked;
mod plain_stacks;
mod plan;
mod policy;
mod preview;
mod protect_list;
mod stand_in;
mod usage;
mod what_if;
mod workstation;
