//! Where the command line keeps files of its own. Each is None where the user has no home.

use std::path::PathBuf;

use etcetera::{BaseStrategy, base_strategy::Xdg};

pub fn state() -> Option<PathBuf> {
    Some(Xdg::new().ok()?.state_dir()?.join("stackmend"))
}

pub fn cache() -> Option<PathBuf> {
    Some(Xdg::new().ok()?.cache_dir().join("stackmend"))
}
