//! AWS's request quotas, as a token bucket for each account, region and API.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::RateLimits;
use crate::api::{Invocation, Service};

#[derive(Default)]
pub(crate) struct Buckets(BTreeMap<(String, String, String), (f64, Timestamp)>);

/// Requests a second, and the burst.
fn quota(service: Service, api: &str) -> Option<(f64, f64)> {
    Some(match (service, api) {
        (Service::Sts, _) => (600.0, 600.0),
        (Service::Iam | Service::Sqs | Service::Account, _) => return None,
        (Service::Sns, _) => (30.0, 30.0),
        (Service::Organizations, "ListRoots" | "DescribeOrganization") => (1.0, 2.0),
        (Service::Organizations, "ListAccounts") => (8.0, 12.0),
        (Service::Organizations, "DescribeAccount") => (20.0, 30.0),
        (Service::Organizations, _) => (5.0, 8.0),
        (_, "DescribeStacks" | "DescribeStackResources" | "ListStackResources" | "GetTemplate") => {
            (10.0, 10.0)
        }
        (_, "DetectStackResourceDrift") => (3.0, 3.0),
        (Service::CloudFormation, _) => (2.0, 2.0),
    })
}

impl Buckets {
    pub fn admit(&mut self, limits: RateLimits, call: &Invocation, now: Timestamp) -> bool {
        let share = match limits {
            RateLimits::Off => return true,
            RateLimits::Aws => 1.0,
            RateLimits::Half => 0.5,
        };
        let Some((rate, burst)) = quota(call.service, call.api) else { return true };
        let (rate, burst) = (rate * share, burst * share);
        let region = if call.service == Service::Organizations { "" } else { call.region };
        let key = (call.caller.account.clone(), region.into(), call.api.into());
        let (tokens, filled) = self.0.entry(key).or_insert((burst, now));
        *tokens = burst.min(*tokens + rate * now.duration_since(*filled).as_secs_f64());
        *filled = now;
        // The margin keeps rounding from refusing a caller who paces exactly at the quota.
        let admitted = *tokens >= 1.0 - 1e-6;
        if admitted {
            *tokens -= 1.0;
        }
        admitted
    }
}
