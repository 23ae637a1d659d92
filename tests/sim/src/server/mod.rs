//! Serves a [`Sim`] on 127.0.0.1, on the wall clock.
//!
//! Any path outside `/_sim/` is an AWS request. The control routes do what no API does. They take
//! and return JSON, and answer a bad request with 400 and `{"error": …}`. Below, *instance* stands
//! for the three fields `stack_set`, `account` and `region`, *stack* for those or a `stack_id`, and
//! `?` marks an optional field.
//!
//! | `GET /_sim/…` | returns |
//! |---|---|
//! | `health` | the organization's id, the hub, the management account, and whether all is idle |
//! | `settings`, `switches` | [`crate::Settings`], [`crate::Switches`] |
//! | `calls`, `journal` | every [`crate::Call`], every [`crate::Effect`] |
//! | `call-counts` | `total`, `writes`, `rate_limited` and `by_api` |
//!
//! | `POST /_sim/…` | body | effect |
//! |---|---|---|
//! | `settings`, `switches` | any of their fields | changes those fields |
//! | `draw-switches` | `seed` | draws every switch |
//! | `generate` | `accounts` | adds the reference organization |
//! | `delegate-hub` | | makes the hub a delegated administrator |
//! | `fault` | `kind` (`throttle`, `deny`, `server-error`, `lose-response`), `api`, `account?`, `mentioning?`, `page?`, `skip?`, `times?`, `until?` | injects a [`crate::Fault`] |
//! | `clear-faults`, `clear-calls` | | |
//! | `take-events` | | drains and returns the events |
//! | `inspect` | *stack* | returns the instance, its stack and its live resources |
//! | `skip-updates` | *instance*, `skip` (`once`, `always`, `never`) | the stack no-ops under StackSets |
//! | `janitor-delete`, `janitor-denied` | *instance*, `logical_id`, `spelling?` | deletes a resource, or fails to |
//! | `janitor-delete-backing` | *instance*, `logical_id` | breaks a custom resource |
//! | `janitor-delete-unmanaged` | `account`, `region`, `resource_type`, `name` | a deletion outside any stack |
//! | `janitor-sweep` | `account`, `required_tag?` | deletes what is untagged |
//! | `hotfix` | *instance*, `logical_id`, `property`, `value` | changes a resource by hand |
//! | `janitor-delete-by-stack-id`, `hotfix-by-stack-id` | `stack_id` in place of *instance* | the same, in any stack |
//! | `fill-bucket` | *stack*, `logical_id` | makes a bucket undeletable |
//! | `fail-stack-deletion` | *stack*, `logical_id` | fills that bucket and deletes the stack: `DELETE_FAILED` |
//! | `block-rollback` | *stack*, `logical_id`, `reason` | later updates end in `UPDATE_ROLLBACK_FAILED` |
//! | `fail-rollback` | *stack*, `logical_id`, `reason`, `template?` | the same, and a direct update has just ended so |
//! | `unblock-rollback` | *stack* | removes the cause, so that the rollback can be continued |
//! | `stack-status` | *stack*, `status`, `reason?` | shows any status |
//! | `fail-import` | *instance*, `reason` | `INOPERABLE` and `FAILED_IMPORT`, with the stack intact |
//! | `drift-fault` | *stack*, `logical_id`, `fault` (`{"fails": reason}`, `"skipped"`, `"false-tags"`) | injects a [`crate::DriftFault`] |
//! | `clear-drift-faults` | *stack* | |
//! | `detect-set-drift` | `stack_set` | starts the set's own drift detection |
//! | `register-template` | `url`, `template` | what nested stacks find at that `TemplateURL` |
//! | `delay-subscription` | `account`, `until` | `OptInRequired` until that time |
//! | `delete-stack` | *instance* | deletes the member stack |
//! | `termination-protection` | *instance*, `enabled` | |
//! | `occupy` | `stack_set`, `duration` (such as `"30s"`) | keeps the set busy |
//! | `account-state` | `account`, `state` | such as `SUSPENDED` |
//! | `member-role` | `account`, `role` (`read`, `repair`), `exists` | |
//! | `region` | `account`, `region`, `enabled` | |
//! | `deny-region` | `account`, `region` | a service control policy denies the region |
//! | `fail-deployments` | `account`, `reason?` | without a reason, lets them succeed again |
//! | `ssm-parameter` | `account`, `region`, `key`, `value` | |

mod control;

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use jiff::Timestamp;

use crate::{Request, Response, Sim};

/// How often operations progress while no request comes in.
const TICK: Duration = Duration::from_millis(20);

/// Stops when dropped.
pub struct Server {
    url: String,
    stopping: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Server {
    /// Listens on a free port.
    pub fn start(sim: Arc<Mutex<Sim>>) -> io::Result<Self> {
        Self::start_on(0, sim)
    }

    pub fn start_on(port: u16, sim: Arc<Mutex<Sim>>) -> io::Result<Self> {
        let listener = tiny_http::Server::http(("127.0.0.1", port)).map_err(io::Error::other)?;
        let url = format!("http://{}", listener.server_addr());
        let stopping = Arc::new(AtomicBool::new(false));
        let stop = stopping.clone();
        let thread = std::thread::spawn(move || {
            while !stop.load(Ordering::Relaxed) {
                match listener.recv_timeout(TICK) {
                    // A client that hangs up is no reason to stop serving the others.
                    Ok(Some(request)) => drop(serve(&sim, request)),
                    Ok(None) => lock(&sim).advance(Timestamp::now()),
                    Err(_) => break,
                }
            }
        });
        Ok(Self { url, stopping, thread: Some(thread) })
    }

    /// Such as `http://127.0.0.1:40123`.
    pub fn url(&self) -> &str {
        &self.url
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stopping.store(true, Ordering::Relaxed);
        if let Some(thread) = self.thread.take() {
            drop(thread.join());
        }
    }
}

/// A test that fails while it holds the lock should not fail a second time in here.
fn lock(sim: &Mutex<Sim>) -> MutexGuard<'_, Sim> {
    sim.lock().unwrap_or_else(PoisonError::into_inner)
}

fn serve(sim: &Mutex<Sim>, mut request: tiny_http::Request) -> io::Result<()> {
    let mut body = Vec::new();
    request.as_reader().read_to_end(&mut body)?;
    let Response { status, headers, body } = match request.url().strip_prefix("/_sim/") {
        Some(route) => {
            let mut sim = lock(sim);
            sim.advance(Timestamp::now());
            control::answer(&mut sim, request.method().as_str(), route, &body)
        }
        None => {
            let headers =
                request.headers().iter().map(|header| (header.field.to_string(), header.value.to_string()));
            lock(sim).handle(Request { headers: headers.collect(), body }, Timestamp::now())
        }
    };
    // tiny_http can leave a new connection waiting behind an idle one that is kept alive, and its
    // own responses cannot ask the client to close.
    let reason = tiny_http::StatusCode(status).default_reason_phrase();
    let mut head = format!("HTTP/1.1 {status} {reason}\r\nconnection: close\r\n");
    head.extend(headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
    head += &format!("content-length: {}\r\n\r\n", body.len());
    let mut writer = request.into_writer();
    writer.write_all(&[head.into_bytes(), body].concat())?;
    writer.flush()
}
