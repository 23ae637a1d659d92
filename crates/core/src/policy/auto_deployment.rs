//! Auto-deployment deletes a stack as soon as its account moves, before any guard has seen it.

use super::SetPolicy;
use crate::{
    model::StackSet,
    template::TemplateOutline,
    text::{list, question_marks::may_be_altered},
};

impl SetPolicy {
    /// The data that the set would lose so, and the ways out, in full sentences. None if there is none.
    pub fn loss_to_auto_deployment(&self, set: &StackSet) -> Option<String> {
        let template =
            set.deletes_stacks_by_itself().then(|| TemplateOutline::of(set.template_body.clone()).ok())??;
        let mut data = template.parsed().unretained_data();
        data.retain(|it| !self.is_disposable(&it.type_name));
        let dependencies = match set.depends_on.is_empty() {
            true => "",
            false => " Repeat the set's DependsOn in --auto-deployment.",
        };
        (!data.is_empty()).then(|| {
            format!(
                "Auto-deployment deletes the stack of {} when an account leaves its OUs, with {}, and no guard can stop \
                 that. Either turn auto-deployment off, so that stackmend handles moves, with `{}`. Or give the same \
                 command `Enabled=true,RetainStacksOnAccountRemoval=true`.{dependencies} The command updates every stack \
                 instance. If Terraform or a stack owns the set, make the change there.",
                set.set.id.name(),
                list(data),
                command_to_turn_it_off(set),
            )
        })
    }
}

/// AWS may reset whatever an update leaves out, so all of that is sent again.
fn command_to_turn_it_off(set: &StackSet) -> String {
    let mut words = Vec::from_iter(
        [
            "aws",
            "cloudformation",
            "update-stack-set",
            "--stack-set-name",
            set.set.id.name(),
            "--use-previous-template",
        ]
        .map(String::from),
    );
    let mut option = |name: &str, values: Vec<String>| {
        words.extend((!values.is_empty()).then(|| name.into()).into_iter().chain(values))
    };
    option(
        "--parameters",
        set.parameters.keys().map(|key| format!("ParameterKey={key},UsePreviousValue=true")).collect(),
    );
    option("--capabilities", set.capabilities.clone());
    let description = set
        .description
        .iter()
        .filter(|it| !it.is_empty() && !may_be_altered(it) && !it.contains(['`', '\n']));
    option(
        "--description",
        description.filter_map(|it| Some(shlex::try_quote(it).ok()?.into_owned())).collect(),
    );
    option("--call-as", Vec::from_iter(set.set.delegated.then(|| "DELEGATED_ADMIN".into())));
    option("--auto-deployment", vec!["Enabled=false".into()]);
    words.join(" ")
}
