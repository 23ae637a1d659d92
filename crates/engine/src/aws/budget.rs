//! Keeps all of stackmend's functions together within a share of each AWS rate quota.
//!
//! Each quota has an item that says when it is next free. A caller books the next slot and sleeps until
//! it comes. A sweep books only a slot that is free at once, so it does not queue ahead of an event
//! unless it has been kept waiting for long.
//!
//! A write to the table costs more than the wait for the call that it books. So a sweep that has a member's
//! quota to itself books some seconds at a time, and paces its calls within them.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use stackmend_core::model::AccountRegion;

use crate::{
    Error, UnreadableItem,
    base::Host,
    store::{Record, Store},
    table::{Key, MemoryTable},
};

/// Requests arrive closer together than they were sent when the earlier one is slower on its way.
const LATENCY_SPREAD: SignedDuration = SignedDuration::from_millis(60);

/// A long run can keep a quota busy for more than an invocation, which would time the sweep out.
const GIVES_WAY_FOR: SignedDuration = SignedDuration::from_secs(20);

/// An event's run that needs the same quota waits this long at most, and only once.
const LONGEST_RESERVATION: SignedDuration = SignedDuration::from_secs(12);
const FORGOTTEN_AFTER: SignedDuration = SignedDuration::from_mins(1);

/// STS allows an account 600 requests a second, and the state machine runs 50 shards at once. To book each in the
/// table would be more than one of its items can take.
const SESSIONS_A_SECOND_IN_A_SHARD: u32 = 600 / 50;

/// AWS's requests a second and burst. None where stackmend cannot come near the quota.
fn quota(action: &str) -> Option<(u32, u32)> {
    Some(match action.split_once(':')? {
        ("organizations", "ListRoots" | "DescribeOrganization") => (1, 2),
        ("organizations", "ListAccounts") => (8, 12),
        ("organizations", "DescribeAccount") => (20, 30),
        ("organizations", _) => (5, 8),
        ("cloudformation", "DescribeStacks" | "ListStackResources" | "GetTemplate") => (10, 10),
        ("cloudformation" | "account", _) | ("iam", "ListRoles") => (2, 2),
        _ => return None,
    })
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Booking {
    free_at: Timestamp,
}

impl Record for Booking {
    const KEPT_FOR: Option<SignedDuration> = Some(SignedDuration::from_hours(24));

    fn stand_in(_: &UnreadableItem, _: Timestamp) -> Option<Self> {
        Some(Self::default())
    }
}

impl Booking {
    fn next_slot(&self, now: Timestamp, pace: Pace) -> Timestamp {
        now.max(self.free_at - pace.head_start)
    }

    fn after(&self, slot: Timestamp, pace: Pace) -> Self {
        Self { free_at: self.free_at.max(slot) + pace.interval }
    }
}

#[derive(Clone, Copy)]
struct Pace {
    interval: SignedDuration,
    /// What the burst allows.
    head_start: SignedDuration,
}

/// What this process has booked of one quota.
#[derive(Default)]
struct Reservation {
    /// The calls that it has made.
    used: Booking,
    /// What the table says, if nobody else has booked since. None before the first booking.
    until: Option<Timestamp>,
    is_contested: bool,
}

type Reservations = BTreeMap<Key, Arc<tokio::sync::Mutex<Reservation>>>;

#[derive(Clone)]
pub struct Budget {
    store: Store,
    share_percent: u32,
    host: Host,
    /// Keeps one process from competing with itself for the hub's few items.
    hub_turn: Arc<tokio::sync::Mutex<()>>,
    reservations: Arc<Mutex<Reservations>>,
    /// Only in a shard.
    sessions: Option<Arc<Mutex<Booking>>>,
    pub gives_way: bool,
}

impl Budget {
    pub fn new(store: Store, share_percent: u32, host: Host) -> Self {
        Self {
            store,
            share_percent: share_percent.clamp(1, 100),
            host,
            hub_turn: Arc::default(),
            reservations: Arc::default(),
            sessions: None,
            gives_way: false,
        }
    }

    /// For quotas that nothing else of stackmend's uses, such as those of another region.
    pub fn unshared(&self) -> Self {
        let store = Store::new(Arc::new(MemoryTable::default()), self.host.clone());
        Self::new(store, self.share_percent, self.host.clone())
    }

    pub fn pace_sessions(&mut self) {
        self.sessions = Some(Arc::default());
    }

    /// The least time that this many calls take.
    pub fn time_for(&self, action: &str, calls: usize) -> SignedDuration {
        let seconds =
            quota(action).map(|(rate, _)| (100 * calls).div_ceil((rate * self.share_percent) as usize));
        SignedDuration::from_secs(seconds.unwrap_or(0) as i64)
    }

    /// Returns when the call may be made.
    pub async fn take(&self, action: &str, member: Option<&AccountRegion>) -> Result<(), Error> {
        if let Some(sessions) = self.sessions.as_ref().filter(|_| action == "sts:AssumeRole") {
            let interval =
                SignedDuration::from_secs(100) / (SESSIONS_A_SECOND_IN_A_SHARD * self.share_percent) as i32;
            let pace = Pace { interval, head_start: SignedDuration::ZERO };
            let slot = {
                let mut booking = sessions.lock().expect("nothing panics under this lock");
                let slot = booking.next_slot(self.host.now(), pace);
                *booking = booking.after(slot, pace);
                slot
            };
            self.host.sleep_until(slot).await;
        }
        let Some((rate, burst)) = quota(action) else { return Ok(()) };
        let interval = SignedDuration::from_secs(100) / (rate * self.share_percent) as i32;
        let head_start =
            interval * (burst * self.share_percent / 100).saturating_sub(1) as i32 - LATENCY_SPREAD;
        let pace = Pace { interval, head_start };
        let place = match member {
            Some(place) if action.starts_with("cloudformation:") => {
                format!("{}#{}", place.account, place.region)
            }
            // The other services are global.
            Some(place) => place.account.to_string(),
            None => "hub".into(),
        };
        let key = Key::new(format!("rate#{place}"), action);
        if member.is_some() && self.gives_way {
            return self.take_reserved(key, pace).await;
        }
        let asked = self.host.now();
        loop {
            let turn = if member.is_none() { Some(self.hub_turn.lock().await) } else { None };
            let book = |booking: &mut Booking| {
                let now = self.host.now();
                let slot = booking.next_slot(now, pace);
                let booked = self.may_book(slot, asked, now);
                if booked {
                    *booking = booking.after(slot, pace);
                }
                (slot, booked)
            };
            let (slot, booked) = self.store.update(key.clone(), book).await?;
            drop(turn);
            self.host.sleep_until(slot).await;
            if booked {
                return Ok(());
            }
        }
    }

    fn may_book(&self, slot: Timestamp, asked: Timestamp, now: Timestamp) -> bool {
        !self.gives_way || slot == now || now.duration_since(asked) > GIVES_WAY_FOR
    }

    async fn take_reserved(&self, key: Key, pace: Pace) -> Result<(), Error> {
        let (asked, reservation) = (self.host.now(), self.reservation(&key));
        let mut ours = reservation.lock().await;
        loop {
            let slot = ours.used.next_slot(self.host.now(), pace);
            let used = ours.used.after(slot, pace);
            if Some(used.free_at) <= ours.until {
                ours.used = used;
                self.host.sleep_until(slot).await;
                return Ok(());
            }
            let book = |booking: &mut Booking| {
                let now = self.host.now();
                let is_alone = ours.until == Some(booking.free_at);
                let is_contested = ours.is_contested || ours.until.is_some() && !is_alone;
                let earlier = if is_alone { &ours.used } else { &*booking };
                let slot = earlier.next_slot(now, pace);
                let reserves = is_alone && !is_contested;
                if !(reserves || self.may_book(slot, asked, now)) {
                    return (slot, None);
                }
                let used = earlier.after(slot, pace);
                booking.free_at = if reserves { used.free_at + LONGEST_RESERVATION } else { used.free_at };
                (slot, Some(Reservation { used, until: Some(booking.free_at), is_contested }))
            };
            let (slot, booked) = self.store.update(key.clone(), book).await?;
            self.host.sleep_until(slot).await;
            if let Some(booked) = booked {
                *ours = booked;
                return Ok(());
            }
        }
    }

    fn reservation(&self, key: &Key) -> Arc<tokio::sync::Mutex<Reservation>> {
        let mut reservations = self.reservations.lock().expect("nothing panics under this lock");
        if !reservations.contains_key(key) {
            let long_ago = Some(self.host.now() - FORGOTTEN_AFTER);
            reservations.retain(|_, it| it.try_lock().map_or(true, |it| it.until > long_ago));
        }
        reservations.entry(key.clone()).or_default().clone()
    }
}
