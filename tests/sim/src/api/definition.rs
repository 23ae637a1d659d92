//! Reads the template, parameters, tags and capabilities of a create or update.

use std::sync::Arc;

use crate::error::{ApiError, ApiResult, require};
use crate::wire::Input;
use crate::{Definition, Pairs, Sim, Template};

const MAX_INLINE_TEMPLATE: usize = 51_200;

/// Which wholly omitted fields carry over from the previous definition. Tags always do.
#[derive(Clone, Copy, Default)]
pub(super) struct Carried {
    pub parameters: bool,
    pub capabilities: bool,
}

pub(super) fn read(
    input: Input,
    previous: Option<&Definition>,
    carried: Carried,
    sim: &Sim,
) -> ApiResult<Definition> {
    let template = template(input, previous, sim)?;
    let parameters = match (input.parameters("Parameters")?, previous) {
        (None, Some(previous)) if carried.parameters => {
            previous.parameters.clone().into_iter().filter(|(key, _)| template.declares(key)).collect()
        }
        (listed, _) => {
            let mut parameters = Pairs::new();
            for (key, value) in listed.unwrap_or_default() {
                let known =
                    value.is_some() || previous.is_some_and(|previous| previous.template.declares(&key));
                require(
                    known,
                    format!("Cannot use the previous value of {key}: it is not in the previous template"),
                )?;
                let value = value.or_else(|| previous?.parameters.get(&key).cloned());
                parameters.extend(value.map(|value| (key, value)));
            }
            parameters
        }
    };
    let capabilities = match previous {
        Some(previous) if carried.capabilities && !input.has("Capabilities") => previous.capabilities.clone(),
        _ => input.texts("Capabilities"),
    };
    template.with_defaults(&parameters)?;
    template.check_capabilities(&capabilities)?;
    let tags = input.tags()?.or_else(|| previous.map(|previous| previous.tags.clone())).unwrap_or_default();
    Ok(Definition { template, parameters, tags, capabilities })
}

fn template(input: Input, previous: Option<&Definition>, sim: &Sim) -> ApiResult<Arc<Template>> {
    let previous = previous.filter(|_| input.flag("UsePreviousTemplate") == Some(true));
    match (input.text("TemplateBody"), input.text("TemplateURL"), previous) {
        (None, Some(url), None) => sim.hosted_templates.get(url).cloned().ok_or_else(|| {
            ApiError::validation(
                "The simulator cannot fetch a TemplateURL; register it, or send TemplateBody",
            )
        }),
        (Some(body), None, None) => {
            require(
                body.len() <= MAX_INLINE_TEMPLATE,
                format!("TemplateBody exceeds {MAX_INLINE_TEMPLATE} bytes"),
            )?;
            Ok(Arc::new(Template::parse_under(body, &sim.switches)?))
        }
        (None, None, Some(previous)) => Ok(previous.template.clone()),
        _ => Err(ApiError::validation(
            "Exactly one of TemplateBody, TemplateURL and UsePreviousTemplate must be specified",
        )),
    }
}
