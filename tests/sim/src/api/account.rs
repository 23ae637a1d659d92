//! Account Management: the regions of the caller's own account.

use serde_json::json;

use super::Invocation;
use crate::Sim;
use crate::error::ApiResult;
use crate::wire::Page;

const ENABLED_BY_DEFAULT: &str = "ap-northeast-1 ap-northeast-2 ap-northeast-3 ap-south-1 ap-southeast-1 \
    ap-southeast-2 ca-central-1 eu-central-1 eu-north-1 eu-west-1 eu-west-2 eu-west-3 sa-east-1 us-east-1 \
    us-east-2 us-west-1 us-west-2";
/// An account has opted in to those in which it has had a stack or a set.
const OPT_IN: &str = "af-south-1 ap-east-1 ap-east-2 ap-south-2 ap-southeast-3 ap-southeast-4 ap-southeast-5 \
    ap-southeast-6 ap-southeast-7 ca-west-1 eu-central-2 eu-south-1 eu-south-2 il-central-1 me-central-1 \
    me-south-1 mx-central-1";

impl Sim {
    pub(super) fn list_regions(&self, call: &Invocation) -> ApiResult {
        let disabled = &self.account(&call.caller.account).disabled_regions;
        let stacks = &self.estate(&call.caller.account).stacks;
        let asked = call.input.texts("RegionOptStatusContains");
        let all = [(ENABLED_BY_DEFAULT, "ENABLED_BY_DEFAULT"), (OPT_IN, "ENABLED")]
            .into_iter()
            .flat_map(|(names, status)| names.split_whitespace().map(move |name| (name, status)));
        let (regions, token) = Page::of(call.input, 50, &self.settings)?.of_list(all, |(name, status)| {
            let has_set = self.sets.iter().any(|set| set.region == name && set.owner == call.caller.account);
            let is_unused =
                status == "ENABLED" && !has_set && stacks.values().all(|stack| stack.region != name);
            let status = if disabled.contains(name) || is_unused { "DISABLED" } else { status };
            (asked.is_empty() || asked.iter().any(|one| one == status))
                .then(|| json!({"RegionName": name, "RegionOptStatus": status}))
        });
        Ok(json!({"Regions": regions, "NextToken": token}))
    }
}
