//! Which hub this is, and the names of its resources.

/// Every resource's name follows from these.
#[derive(Debug, Clone)]
pub struct Settings {
    pub name: String,
    pub account: String,
    pub region: String,
    pub partition: String,
    /// How much of each AWS rate quota stackmend may use.
    pub rate_share_percent: u32,
    /// A sweep of stacks or of drift over more accounts than this is split into shards.
    pub shard_above: usize,
    /// Also publish each message in the chat format.
    pub chat: bool,
}

impl Settings {
    pub const DEFAULT_NAME: &str = "stackmend";

    fn arn(&self, service: &str, resource: &str) -> String {
        format!("arn:{}:{service}:{}:{}:{resource}", self.partition, self.region, self.account)
    }

    /// `entry` is `reconcile` or `approve`.
    pub fn state_machine_arn(&self, entry: &str) -> String {
        self.arn("states", &format!("stateMachine:{}-{entry}", self.name))
    }

    pub fn execution_arn(&self, entry: &str, name: &str) -> String {
        self.arn("states", &format!("execution:{}-{entry}:{name}", self.name))
    }

    pub fn bus_arn(&self) -> String {
        self.arn("events", &format!("event-bus/{}", self.name))
    }

    pub fn topic_arn(&self, suffix: &str) -> String {
        self.arn("sns", &format!("{}{suffix}", self.name))
    }

    /// Holds the hub's region, because IAM roles are global and each hub has its own.
    pub fn member_role(&self, purpose: &str) -> String {
        format!("{}-{purpose}-{}", self.name, self.region)
    }

    pub fn execution_url(&self, execution: &str) -> String {
        let console = match self.partition.as_str() {
            "aws-cn" => "console.amazonaws.cn",
            "aws-us-gov" => "console.amazonaws-us-gov.com",
            _ => "console.aws.amazon.com",
        };
        format!("https://{console}/states/home?region={}#/v2/executions/details/{execution}", self.region)
    }

    /// What points the command line at this hub.
    pub fn cli_options(&self) -> String {
        let name =
            if self.name == Self::DEFAULT_NAME { String::new() } else { format!(" --name {}", self.name) };
        format!("--region {}{name}", self.region)
    }
}
