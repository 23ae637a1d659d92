//! Credentials that have only the hub's managed policies for people.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use strum::IntoEnumIterator;

use super::deploy::create_stack;
use super::ministack::{Ministack, Variables};
use crate::infra::permissions::Person;
use crate::{Hub, NAME};

pub async fn sign_in(ministack: &Ministack, hub: &Hub) -> Result<BTreeMap<Person, Variables>> {
    let sdk = ministack.sdk_config();
    let described =
        aws_sdk_cloudformation::Client::new(&sdk).describe_stacks().stack_name(NAME).send().await?;
    let outputs = described.stacks().iter().flat_map(|stack| stack.outputs());
    let policies: Vec<_> = outputs
        .filter_map(|output| Some((output.output_key()?, output.output_value()?.to_owned())))
        .filter(|(key, _)| key.ends_with("PolicyArn"))
        .collect();
    create_stack(ministack, "people", include_str!("people.yaml"), &policies).await?;

    let mut people = BTreeMap::new();
    for person in Person::iter() {
        let role = format!("arn:aws:iam::{}:role/{person:?}", hub.account);
        let request = aws_sdk_sts::Client::new(&sdk).assume_role().role_arn(role).role_session_name("person");
        let keys = request.send().await?.credentials.context("STS gave no credentials")?;
        let variables = [
            ("AWS_ACCESS_KEY_ID", keys.access_key_id),
            ("AWS_SECRET_ACCESS_KEY", keys.secret_access_key),
            ("AWS_SESSION_TOKEN", keys.session_token),
        ];
        people.insert(person, variables.into());
    }
    Ok(people)
}
