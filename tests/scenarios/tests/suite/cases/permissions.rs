//! Nothing is granted that is not used or explained. The other direction, that every call is granted, is
//! checked at the end of each scenario on the fast bed.

use stackmend_beds::{
    Machine, Options,
    fast::FastBed,
    infra::permissions::{GRANTS, beyond, needed},
};
use stackmend_engine::store::PauseOrder;

use super::scene::*;

/// Grants that no request of ours shows, by the end of `holder action`.
const EXPLAINED: &[(&str, &str)] = &[
    (" logs:CreateLogStream", "Lambda logs for the function"),
    (" logs:PutLogEvents", "Lambda logs for the function"),
    ("IntakeRole sqs:ReceiveMessage", "the event source mapping polls"),
    ("IntakeRole sqs:DeleteMessage", "the event source mapping polls"),
    ("IntakeRole sqs:GetQueueAttributes", "the event source mapping polls"),
    ("IntakeRole dynamodb:DeleteItem", "the table is reached through one interface and one policy"),
    ("IntakeRole dynamodb:Query", "an index too large for its item is read in chunks"),
    ("Role states:DescribeExecution", "only after an execution has stopped: see stopped_executions"),
    ("Role organizations:ListDelegatedAdministrators", "CloudFormation asks for it with CallAs"),
    ("RepairRole organizations:DescribeOrganization", "plan and repair observe through one policy"),
    ("RepairRole cloudformation:ListStackSets", "plan and repair observe through one policy"),
    ("RepairRole cloudformation:ListStackSetOperationResults", "plan and repair observe through one policy"),
    ("RepairRole iam:PassRole", "tag-set sends a self-managed set's administration role again"),
    ("RepairRole cloudformation:TagResource", "IAM asks for it when a request carries or keeps tags"),
    ("RepairRole cloudformation:UntagResource", "IAM asks for it when a request carries or keeps tags"),
    ("member RepairRole cloudformation:DeleteStack", "only after auto-deployment: see auto_deployment"),
    ("member ReadRole cloudformation:ListStacks", "IAM asks for it when DescribeStacks names no stack"),
    ("member ReadRole cloudformation:DetectStackResourceDrift", "drift detection asks for it"),
    ("member ReadRole cloudformation:BatchDescribeTypeConfigurations", "drift detection asks for it"),
    (
        "member ReadRole cloudformation:DescribeStackEvents",
        "only after an update was rolled back: see escalation",
    ),
    ("member ReadRole cloudformation:DescribeEvents", "only after a failed validation: see wrong_advice"),
    ("member ReadRole account:ListRegions", "protect-list; a service role: see relied_on"),
    ("member ReadRole events:ListRules", "stackmend doctor"),
    ("member ReadRole events:ListRuleNamesByTarget", "stackmend doctor"),
];

/// What people's policies have beyond the calls of a push. The command line's tests run with those policies.
const VERBS_NEED: &[(&str, &str)] = &[
    ("account:ListRegions", "init, doctor"),
    ("cloudformation:DescribeOrganizationsAccess", "doctor"),
    ("cloudformation:DescribeStackInstance", "plan, explain"),
    ("cloudformation:ListStackSetOperationResults", "plan, explain"),
    ("cloudtrail:DescribeTrails", "doctor"),
    ("cloudtrail:GetTrailStatus", "doctor"),
    ("events:DescribeEventBus", "doctor, policy push, policy rollback"),
    ("events:ListRuleNamesByTarget", "doctor"),
    ("events:ListRules", "doctor"),
    ("organizations:DescribeAccount", "explain"),
    ("organizations:ListDelegatedAdministrators", "doctor"),
    ("organizations:DescribePolicy", "doctor"),
    ("organizations:ListPolicies", "doctor"),
    ("organizations:ListTargetsForPolicy", "doctor"),
    ("organizations:ListParents", "explain"),
    ("sns:ListSubscriptionsByTopic", "doctor"),
    ("sqs:DeleteMessage", "redrive"),
    ("sqs:GetQueueAttributes", "doctor"),
    ("sqs:GetQueueUrl", "doctor, redrive"),
    ("sqs:ReceiveMessage", "redrive"),
    ("sqs:SendMessage", "redrive"),
    ("states:DescribeExecution", "run, approve"),
    ("states:StartExecution", "policy push, run, approve"),
    ("sts:AssumeRole", "plan --depth stacks, protect-list, doctor"),
];

#[test]
fn every_grant_is_used_or_explained() {
    BedKind::Fast.run(async {
        let mut sim = with_baseline(&format!(
            "{}Outputs: {{Rule: {{Value: !Ref Rule, Export: {{Name: rule}}}}}}\n",
            templates::STATELESS
        ));
        let with_holders =
            templates::POLICIES.replace("Roles:", "Users: [sam]\n      Groups: [team]\n      Roles:");
        deploy(&mut sim, "policies", &with_holders, &["Prod"]);
        sim.switches.account_paths = false;
        let bed = FastBed::start(sim, &Options::default());
        let run = async |input| bed.reconcile(input).await.unwrap();
        run(json!({})).await;
        bed.push(&policy(&format!("{WORKLOADS}, required_tags: {{owner: us}}, allow: [tag-set]"))).await;
        run(json!({})).await;
        miss_update(&mut bed.sim(), IN_PROD, Skip::Once, "2");
        bed.settle().await;
        bed.sim().janitor_delete(IN_PROD, "Role");
        bed.settle().await;
        bed.sim().after_calls("DescribeStackResourceDrifts", 2, |sim| {
            sim.hotfix(IN_PROD, "Rule", "Description", "hot")
        });
        bed.sim().janitor_delete(IN_PROD, "Role");
        bed.settle().await;
        bed.sim().fail_rollback(IN_PROD, "Rule", "The target is gone");
        bed.sim().unblock_rollback(IN_PROD);
        bed.push(&policy(&format!("{WORKLOADS}, allow: [continue-rollback]"))).await;
        run(json!({"depth": "drift"})).await;
        let sandbox = "targets: {ous: [/Sandbox], regions: [eu-west-1, us-east-1]}";
        bed.push(&policy(sandbox)).await;
        run(json!({})).await;

        bed.push(&policy(WORKLOADS)).await;
        bed.sim().settings.operation_duration = SignedDuration::from_mins(30);
        bed.start(Machine::Reconcile, json!({})).await;
        bed.pass_time(std::time::Duration::from_mins(2)).await;
        bed.engine()
            .store
            .update(PauseOrder::key(None), |order: &mut PauseOrder| order.stop = Some(true.into()))
            .await
            .unwrap();
        bed.settle().await;

        bed.sim().occupy("baseline", SignedDuration::from_mins(70));
        tokio::time::sleep(std::time::Duration::from_mins(65)).await;
        run(json!({})).await;

        let needed = needed(&bed.journal().calls);
        let (mut unused, pushed) = (beyond(&GRANTS, &needed), &needed["Operator"]);
        unused.retain(|grant| {
            let action = grant.rsplit(' ').next().unwrap();
            let is_a_persons = !grant.contains("Role ");
            let is_for_a_verb = is_a_persons
                && (pushed.contains(action) || VERBS_NEED.iter().any(|(need, _)| *need == action));
            !is_for_a_verb && !EXPLAINED.iter().any(|(end, _)| grant.ends_with(end))
        });
        assert_eq!(unused, [""; 0]);
    });
}
