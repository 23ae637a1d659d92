//! The arguments that name a set or a plain stack, and an account.

use anyhow::{Result, ensure};
use stackmend_core::model::{Owner, SetName};

use crate::accounts::AccountArg;

#[derive(clap::Args)]
pub struct Subject {
    /// The StackSet. Left out with --stack
    set: Option<String>,
    /// By id or name
    account: Option<String>,
    /// A plain stack, in place of SET
    #[arg(long, value_name = "NAME")]
    stack: Option<SetName>,
}

pub enum Named {
    Set(SetName),
    Stack(SetName),
}

impl Subject {
    pub fn read(self) -> Result<(Option<Named>, Option<AccountArg>)> {
        let account = |text: Option<String>| text.map(|text| text.parse()).transpose();
        let Some(stack) = self.stack else {
            return Ok((
                self.set.map(|name| name.parse()).transpose()?.map(Named::Set),
                account(self.account)?,
            ));
        };
        ensure!(
            self.account.is_none(),
            "--stack takes the place of the set, so give only an account with it"
        );
        Ok((Some(Named::Stack(stack)), account(self.set)?))
    }
}

impl Named {
    /// Under which its history is kept.
    pub fn id(&self) -> Owner {
        match self {
            Self::Set(name) => name.as_any_id(),
            Self::Stack(name) => Owner::PlainStack(name.clone()),
        }
    }
}
