//! One file or folder for each verb.

pub mod approve;
pub mod doctor;
pub mod explain;
pub mod forget;
pub mod history;
pub mod init;
pub mod pause;
pub mod plan;
pub mod policy;
pub mod preview;
pub mod protect;
pub mod redrive;
pub mod run;
pub mod status;
