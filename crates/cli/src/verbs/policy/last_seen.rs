//! Which policy version was last pushed or shown from a folder. It is kept in the user's state folder, where
//! it cannot be committed and so speak for someone else.

use std::{
    fs,
    path::{Path, PathBuf},
};

use stackmend_core::model::Digest;
use stackmend_engine::Settings;

use crate::{folders, view::output::note};

/// None where there is no home to keep it in.
pub struct LastSeenVersion(Option<PathBuf>);

impl LastSeenVersion {
    pub fn from(hub: &Settings, folder: &Path) -> Self {
        let folder = Path::new(".").join(folder).canonicalize().unwrap_or_else(|_| folder.into());
        let name = Digest::of(&(&hub.account, &hub.region, &hub.name, folder.to_string_lossy()));
        Self(folders::state().map(|state| state.join("seen").join(name.as_str())))
    }

    pub fn version(&self) -> Option<u64> {
        fs::read_to_string(self.0.as_ref()?).ok()?.parse().ok()
    }

    pub fn record(&self, version: u64) {
        let Some(path) = &self.0 else { return };
        let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
        if let Err(error) = folder.and_then(|()| fs::write(path, version.to_string())) {
            note(format!("note: version {version} cannot be noted as seen in {}: {error}", path.display()));
        }
    }
}
