//! Text as AWS returns it: question marks, YAML's booleans, and errors.

use stackmend_core::text::question_marks::as_returned;

use super::{world::*, *};

fn with_role(properties: &str) -> String {
    format!("Resources:\n  Role:\n    Type: AWS::IAM::Role\n    Properties:\n      {properties}\n")
}

#[test]
fn a_template_is_the_same_with_question_marks_in_either_copy() {
    let templates = [
        with_role("Description: ⚠ Zürich — keep"),
        with_role("Tags:\n      - ✓ done\n      - [é, {ü: ß}]"),
        with_role("Policy: {Ärger: a, Zorn: b, ärger: c, Öl: d}").replace("ärger", "örgel"),
        with_role("? A\n      : é"),
        format!("\u{feff}{}", with_role("Description: |\n        ✓ one\n        ✓ two")),
        r#"{"Description": "é", "Resources": {"Role": {"Type": "AWS::IAM::Role"}}}"#.to_owned(),
    ];
    for real in templates {
        for set in [real.clone(), as_returned(&real)] {
            let mut world = World::new();
            world.deploy(&real);
            (world.set.template_body, world.stack_template) = (set.into(), as_returned(&real));
            assert_eq!(world.diagnosis(), "", "{real}");
        }
    }
}

#[test]
fn values_are_compared_as_a_stack_shows_them() {
    fn shows(world: &mut World, default: &str, shown: &str) {
        world.deploy(&TEMPLATE.replace("one", default)).stack().parameters = values(&[("Level", shown)]);
    }
    assert_diagnoses(&[
        ("", |w| shows(w, "Zürich", "Z?rich")),
        ("stale update-instance", |w| shows(w, "Zürich", "Zurich")),
        ("", |w| shows(w, "Yes", "true")),
        ("", |w| shows(w, "Yes", "Yes")),
        ("", |w| shows(w, "OFF", "false")),
        ("stale update-instance", |w| shows(w, "Yes", "false")),
        ("stale update-instance", |w| shows(w, "'Yes'", "true")),
        ("", |w| {
            w.deploy(&with_role("Description: yes")).stack_template = with_role("Description: true");
        }),
        ("stale update-instance", |w| {
            w.deploy(&with_role("Description: 'yes'")).stack_template = with_role("Description: yes");
        }),
        ("", |w| _ = w.declare("Level", "Zürich").own("Level", "Zürich")),
        ("override-drift update-instance", |w| _ = w.declare("Level", "大阪").own("Level", "東京")),
        ("override-drift update-instance", |w| {
            _ = w.declare("Level", "大阪").own("Level", "東京").set_override("Level", "****")
        }),
        ("", |w| _ = w.declare("Level", "東京").own("Level", "東京").set_override("Level", "****")),
    ]);
}

#[test]
fn a_question_mark_is_not_sent_back_unasked() {
    fn update_did_nothing(world: &mut World) -> &mut World {
        world.allow(Allowance::SyncStack).attempt(1, Outcome::Ineffective)
    }
    assert_diagnoses(&[
        ("stale sync-stack question-marks", |w| {
            w.set.parameters = values(&[("Level", "Z?rich")]);
            update_did_nothing(w);
        }),
        ("stale sync-stack question-marks", |w| {
            w.set.template_body = format!("{}\nDescription: Z?rich", w.set.template_body.text()).into();
            update_did_nothing(w);
        }),
        ("stack-deleted rebuild-instance question-marks", |w| {
            w.set_override("Level", "Z?rich").allow(Allowance::RebuildInstance).stack = Ok(None);
        }),
        ("override-drift update-instance", |w| _ = w.declare("Level", "why?")),
    ]);

    let mut world = World::new();
    world.deploy(&TEMPLATE.replace("{Level:", "{City: {Default: Z?rich}, Loud: {Default: Yes}, Level:"));
    world.stack().parameters.insert("Loud".into(), "false".into());
    let sync = update_did_nothing(world.miss_an_update()).finding();
    let parameters = [("City".into(), None), ("Level".into(), Some("two".into()))].into();
    assert!(sync.is_runnable());
    assert_eq!(
        sync.action,
        Some(Action::SyncStack { instance: address(OU, "stack"), parameters, keeps_template: true })
    );
}

#[test]
fn an_error_is_left_whole_unless_the_set_may_have_a_secret() {
    let summary = |spoil: Spoil| {
        let mut world = World::with(spoil);
        world.fail(&format!("{}Value one exceeds MaxRecorders42 in InvalidZone", "Again. ".repeat(100)));
        world.finding().summary
    };
    assert!(summary(|_| {}).ends_with("Value <hidden> exceeds MaxRecorders42 in InvalidZone."));
    let near_a_secret: [Spoil; 3] = [
        |w| _ = w.deploy(&TEMPLATE.replace("Default: one", "NoEcho: true")),
        |w| w.set_record.had_no_echo = true,
        |w| _ = w.set_override("Level", "****"),
    ];
    assert_eq!(near_a_secret.map(|spoil| summary(spoil).contains("MaxRecorders42")), [false; 3]);

    let view = World::with(near_a_secret[0]).view();
    assert!(view.remembered(&World::new().policy().tree, false).had_no_echo);
}

#[test]
fn near_a_secret_only_whole_phrases_and_the_kind_of_failure_are_told() {
    let summary = |has_secret: bool, reason: &str| {
        let mut world = World::new();
        world.set_record.had_no_echo = has_secret;
        world.fail(reason);
        world.finding().summary
    };
    for (has_secret, reason, told) in [
        (true, "Value Level is not valid.", "Value <hidden> is not valid."),
        (true, "The level x was Throttled", "<hidden> (a fault that may pass, such as throttling)."),
        (true, "AccessDenied for the root role", "<hidden> (the caller was not authorized)."),
        (
            false,
            "Embedded stack arn:x was not successfully updated: Value root is not valid.",
            "Embedded stack <hidden> was not successfully updated: Value <hidden> is not valid.",
        ),
    ] {
        assert_eq!(summary(has_secret, reason), format!("The last operation failed: {told}"));
    }
}
