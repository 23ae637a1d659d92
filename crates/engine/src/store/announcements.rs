//! What a run has told people before its end.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use stackmend_core::{model::RunId, report::Announced};

use super::{Blob, JobId, Record, Run, Store, Stored};
use crate::{Error, UnreadableItem, table::Key};

#[derive(Default, Serialize, Deserialize)]
pub struct Announcements {
    pub in_messages: Announced,
    pub in_events: Announced,
}

/// Apart from the run's own item, because the jobs of a wave write to it.
#[derive(Default, Serialize, Deserialize)]
pub struct AnnouncementLog {
    announcements: Option<Blob<Announcements>>,
    /// The job that is sending a message, and until when the others wait for it.
    pub sender: Option<(JobId, Timestamp)>,
}

impl Record for AnnouncementLog {
    const KEPT_FOR: Option<SignedDuration> = Run::KEPT_FOR;

    fn stand_in(_: &UnreadableItem, _: Timestamp) -> Option<Self> {
        Some(Self::default())
    }
}

impl Store {
    pub async fn announcement_log(&self, run: &RunId) -> Result<Stored<AnnouncementLog>, Error> {
        self.load(Key::new(Run::key(run).pk, "announced")).await
    }

    pub async fn announcements(&self, log: &AnnouncementLog) -> Result<Announcements, Error> {
        match &log.announcements {
            Some(announcements) => self.unpack(announcements).await,
            None => Ok(Announcements::default()),
        }
    }

    pub async fn save_announcements(
        &self,
        log: &mut Stored<AnnouncementLog>,
        announcements: &Announcements,
    ) -> Result<(), Error> {
        log.announcements = Some(self.pack_for_run(announcements).await?);
        self.save(log).await
    }
}
