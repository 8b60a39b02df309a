use std::fmt;
use std::time::Duration;

use super::*;
use crate::base::parse;
use crate::{Algorithm, Every, Lock, NamedRateLimit, OnLost, OrderedLock, Period, Rule, Semaphore};

const SHOP: &str = r#"
store = "memory:"
namespace = "shop"

[rate_limits.stripe]
limits = { second = 3, minute = 100 }

[guards.refund]
lock = { key = "order:{order_id}", ttl = "90s" }
semaphore = { key = "stripe:{region}", limit = 5 }
rate_limit = "stripe"
period = { key = "replaced", every = "day" }
on_lost = "continue"

[guards.monthly_refund]
extends = "refund"
without = ["semaphore"]
period = { key = "refund:{order_id}", every = "month" }
ordered_lock = { key = "account:{account_id}", strict = false }
"#;

fn rules(guard: &str, inputs: &Inputs) -> Result<Vec<(String, Rule)>, InvalidInput> {
    let policy: Policy = format!("[guards.g]\n{guard}").parse()?;
    policy.guard("g")?.rules_for(inputs)
}

#[track_caller]
fn assert_says<T: fmt::Debug>(result: Result<T, InvalidInput>, cause: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(cause), "{message:?} lacks {cause:?}");
}

#[test]
fn a_child_inherits_drops_and_replaces_however_the_file_was_saved() {
    let from_windows = format!("\u{feff}{}", SHOP.replace('\n', "\r\n"));
    for text in [SHOP, &from_windows] {
        let policy: Policy = text.parse().unwrap();
        let guard = policy.guard("monthly_refund").unwrap();
        let inputs = Inputs::from_iter([("order_id", 7), ("account_id", 1)]);
        let expected = [
            (
                "order:7",
                Rule::Lock(Lock::new().ttl(Duration::from_secs(90))),
            ),
            (
                "stripe",
                Rule::NamedRateLimit(NamedRateLimit::new("stripe")),
            ),
            ("refund:7", Rule::Period(Period::new(Every::Month))),
            (
                "account:1",
                Rule::OrderedLock(OrderedLock::new().strict(false)),
            ),
        ];
        let expected = expected.map(|(key, rule)| (key.to_owned(), rule));
        assert_eq!(guard.rules_for(&inputs).unwrap(), expected);
        assert_eq!(guard.on_lost(), OnLost::Continue);
        assert_says(
            guard.rules_for(&inputs.with("region", "eu")),
            "unknown input",
        );
        assert_eq!(policy.gate().unwrap().namespace(), "shop");
    }
}

#[test]
fn every_way_to_write_a_window_reads_the_same() {
    let expected = RateLimit::new(1000, Every::Minute)
        .algorithm(Algorithm::Paced)
        .burst(2);
    let forms = [
        "limits = { minute = 1_000 }",
        "limits.Minute = '1,000'",
        "limits = '1k per min'",
        "limit = 1e3, period = 'minute'",
    ];
    for form in forms {
        let guard = format!("rate_limit = {{ key = 'k', {form}, algorithm = 'Paced', burst = 2 }}");
        let read = rules(&guard, &Inputs::new()).unwrap();
        assert_eq!(read[0].1, Rule::RateLimit(expected.clone()), "{form}");
    }
}

#[test]
fn inputs_fill_keys_and_settings_and_are_never_read_as_templates() {
    let guard = "
        semaphore = { key = '{{{id}}}', limit = '{n}', weight = '{n}', wait = 'forever' }
        rate_limit = { key = 'k', limits = { second = 1, day = '{n}' }, cost = '{n}' }
        period = { key = 'k', every = 'month', zone = 'Asia/Tokyo', at = '{month}' }";
    let inputs = Inputs::from_iter([("id", "{n}"), ("n", "4"), ("month", "2026-05")]);
    let read = rules(guard, &inputs).unwrap();
    let slots = Semaphore::new(4).weight(4).wait(Duration::MAX);
    assert_eq!(read[0], ("{{n}}".to_owned(), Rule::Semaphore(slots)));
    let rate = RateLimit::new(1, Every::Second).and(4, Every::Day).cost(4);
    assert_eq!(read[1].1, Rule::RateLimit(rate));
    let may = parse::instant("2026-04-30T15:00Z", "UTC").unwrap();
    let period = Period::new(Every::Month).zone("Asia/Tokyo").at(may);
    assert_eq!(read[2].1, Rule::Period(period));

    assert_says(
        rules(guard, &inputs.clone().with("n", "x")),
        "the input \"n\"",
    );
    assert_says(
        rules(guard, &inputs.clone().with("id", "")),
        "\"id\" is empty",
    );
    assert_says(
        rules(guard, &inputs.with("mnoth", 1)),
        "did you mean \"month\"?",
    );
    assert_says(rules(guard, &Inputs::new()), "is missing");
}

#[test]
fn a_mistake_gives_its_place_and_the_nearest_valid_word() {
    let mistakes = [
        (
            "lokc = 'k'",
            "policy:2:1: guards.g: unknown field \"lokc\"; did you mean \"lock\"?",
        ),
        (
            "lock = ['é', { key = 'k', ttl = '5x' }]",
            "policy:2:33: guards.g.lock[1].ttl:",
        ),
        ("lock = { ttl = 5 }", "\"key\" is missing"),
        ("lock = { key = 'k', ttl = 0 }", "1 ms"),
        ("lock = { key = 'k', shared = 'yes' }", "true or false"),
        ("lock = ''", "empty"),
        ("lock = 'a{b'", "no partner"),
        ("lock = 'k'\nlock = 'j'", "policy:3:1: not valid TOML"),
        ("semaphore = { key = 'k', limit = -1 }", "whole number"),
        (
            "rate_limit = 'strip'\n[rate_limits.stripe]\nlimits = '1/s'",
            "mean \"stripe\"?",
        ),
        ("rate_limit = { name = 'n', key = 'k' }", "only a cost"),
        ("rate_limit = { key = 'k' }", "needs a window"),
        (
            "rate_limit = { key = 'k', limits = { minuet = 1 } }",
            "mean \"minute\"?",
        ),
        (
            "rate_limit = { key = 'k', limits = '1/s', limit = 1 }",
            "either",
        ),
        (
            "period = { key = 'k', every = 'day', zone = 'Mars' }",
            "unknown time zone",
        ),
        (
            "lock = 'k'\non_store_error = 'allow'",
            "only rate limits and semaphores",
        ),
        ("extends = 'g'", "extending itself"),
        ("extends = 'gg'", "no guard \"gg\""),
        ("extends = 'g'\nwithout = ['locks']", "mean \"lock\"?"),
        ("", "no rule"),
        ("lock =\u{a0}'k'", "no-break"),
        ("lock = “k”", "curly quotes"),
        ("```", "Markdown fence"),
    ];
    for (guard, cause) in mistakes {
        assert_says(rules(guard, &Inputs::new()), cause);
    }
}

#[test]
fn a_password_reaches_neither_an_error_nor_debug_output() {
    let url = "store = \"redis://:hunter2@localhost";
    for text in [url.to_owned(), format!("{url}\"")] {
        assert!(!format!("{:?}", text.parse::<Policy>()).contains("hunter2"));
    }
}

#[test]
fn a_long_chain_of_guards_needs_no_deep_stack() {
    let mut text = "[guards]\ng10000.lock = 'k'\n".to_owned();
    for index in 0..10_000 {
        text += &format!("g{index}.extends = 'g{}'\n", index + 1);
    }
    let policy: Policy = text.parse().unwrap();
    assert_eq!(policy.guard("g0").unwrap().rules().count(), 1);
}

#[test]
fn a_file_may_be_one_mebibyte_of_utf8() {
    let folder = tempfile::tempdir().unwrap();
    let load = |bytes: &[u8]| {
        std::fs::write(folder.path().join("policy.toml"), bytes).unwrap();
        Policy::load(folder.path().join("policy.toml"))
    };
    assert!(load(&vec![b'#'; MAX_BYTES]).is_ok());
    assert_says(load(&vec![b'#'; MAX_BYTES + 1]), "1 MiB");
    assert_says(load(b"\xff\xfe#\0"), "save it as UTF-8");
    let beside = format!("sqlite:{}", folder.path().join("state.db").display());
    assert_eq!(
        load(b"store = 'sqlite:state.db'").unwrap().store(),
        Some(&*beside)
    );
}

#[test]
fn an_added_guard_is_the_guard_that_the_file_would_give() {
    let mut policy: Policy = SHOP.parse().unwrap();
    let fields = serde_json::json!({
        "extends": "refund",
        "without": ["semaphore"],
        "period": {"key": "refund:{order_id}", "every": "month"},
        "ordered_lock": {"key": "account:{account_id}", "strict": false},
    });
    let inputs = Inputs::new().with("order_id", 1).with("account_id", "\"\n");
    let added = policy.add_guard("added", fields).unwrap().clone();
    let written = policy.guard("monthly_refund").unwrap();
    assert_eq!(added.rules_for(&inputs), written.rules_for(&inputs));
    assert_eq!(added.on_lost(), OnLost::Continue);
    let names = policy.inputs_of("added").unwrap();
    assert_eq!(names, ["account_id", "order_id"]);
}

#[test]
fn a_bad_addition_names_its_field_and_keeps_what_was_there() {
    let mut policy: Policy = SHOP.parse().unwrap();
    let fields = serde_json::json!({"lock": [{"key": "k", "ttls": 5}]});
    let error = policy.add_guard("refund", fields).unwrap_err().to_string();
    let expected = r#"refund.lock[0]: unknown field "ttls"; did you mean "ttl"?"#;
    assert_eq!(error, expected);
    assert_eq!(policy.guard("refund").unwrap().rules().count(), 4);

    let fields = serde_json::json!({"limits": "3/fortnight"});
    let error = policy.add_rate_limit("stripe", fields).unwrap_err();
    assert!(error.to_string().starts_with("stripe.limits: "), "{error}");
    assert_eq!(policy.rate_limit("stripe").unwrap().windows().len(), 2);
}

const STEERED: &str = r#"
store = "memory:"

[semaphores.db]
limit = 3
ttl = "5m"

[guards.report]
semaphore = { name = "db", weight = "{weight}" }
rate_limit = { key = "api", limits = "1/day", observe = true }
period = { key = "report", every = "day", due = "0s" }
history = 7

[guards.bill]
extends = "report"
without = ["semaphore"]
semaphore = "db"
period = { key = "bill:{account}", every = "day", due = "6h" }
"#;

#[test]
fn guards_share_a_named_semaphore_and_inherit_a_history() {
    let policy: Policy = STEERED.parse().unwrap();
    let gate = crate::blocking::Gate::from(policy.gate().unwrap());
    let (report, bill) = (
        policy.guard("report").unwrap(),
        policy.guard("bill").unwrap(),
    );
    assert_eq!((report.history(), bill.history()), (Some(7), Some(7)));

    let _report = gate
        .call(report, &Inputs::new().with("weight", 2))
        .acquire()
        .unwrap();
    let bill_for = |account| {
        gate.call(bill, &Inputs::new().with("account", account))
            .acquire()
    };
    let first = bill_for(1).unwrap().permit().unwrap();
    assert_eq!(first.would_refuse().unwrap().key(), "api");
    assert_eq!(bill_for(2).unwrap_err().objection().unwrap().key(), "db");
    assert!(
        ["db", "api", "report"]
            .iter()
            .all(|key| policy.names_key(key))
    );
    assert!(!policy.names_key("bill:1"));
}

#[test]
fn what_is_due_covers_each_period_that_needs_no_inputs() {
    let policy: Policy = STEERED.parse().unwrap();
    let due = pollster::block_on(policy.due(&policy.gate().unwrap())).unwrap();
    let found = Vec::from_iter(due.iter().map(|it| (it.guard.as_str(), it.overdue)));
    assert_eq!(found, [("report", true)]);
}

#[test]
fn a_bad_named_semaphore_history_or_due_is_named() {
    let cases = [
        (
            "semaphore = \"db\"",
            "semaphore = \"dv\"",
            "no semaphore \"dv\"",
        ),
        ("weight = \"{weight}\"", "limit = 9", "takes only a weight"),
        ("limit = 3", "limit = \"{n}\"", "takes no inputs"),
        ("history = 7", "history = 1001", "1,000 at most"),
        ("due = \"6h\"", "due = \"3d\"", "set retain"),
        ("observe = true", "observe = \"yes\"", "observe"),
    ];
    for (good, bad, cause) in cases {
        assert_says(STEERED.replace(good, bad).parse::<Policy>(), cause);
    }
}

#[test]
fn a_call_whose_inputs_do_not_suit_an_observed_rule_goes_unobserved() {
    let policy = r#"
        store = "memory:"
        [semaphores.db]
        limit = 1
        observe = true
        [guards.g]
        lock = { key = "k", shared = true }
        rate_limit = { key = "search:{user}", limits = "0/day", observe = true }
        semaphore = { name = "db", weight = "{weight}" }
    "#;
    let policy: Policy = policy.parse().unwrap();
    let (gate, guard) = (
        crate::blocking::Gate::from(policy.gate().unwrap()),
        policy.guard("g").unwrap(),
    );
    let would_refuse = |inputs: &[(&str, &str)]| {
        let inputs = Inputs::from_iter(inputs.iter().copied());
        assert!(guard.rules_for(&inputs).is_ok());
        let permit = gate
            .call(guard, &inputs)
            .acquire()
            .unwrap()
            .permit()
            .unwrap();
        permit.would_refuse().is_some()
    };
    assert!(would_refuse(&[("user", "ann")]));
    assert!(would_refuse(&[("weight", "2")]));
    for user in ["", &"x".repeat(2_000)] {
        assert!(!would_refuse(&[("user", user), ("weight", "0")]));
    }
    assert!(
        gate.call(guard, &Inputs::new().with("usr", 1))
            .acquire()
            .is_err()
    );
}

#[test]
fn prefetch_is_inherited_and_needs_fixed_windows_however_they_are_given() {
    let policy = |rate: &str| {
        let text = format!(
            "rate_limits.smooth = {{ limits = '5/s', algorithm = 'paced' }}
             guards.parent = {{ rate_limit = {{ key = 'k', limits = '5/s' }}, prefetch = 20 }}
             guards.child = {{ extends = 'parent', rate_limit = {rate} }}"
        );
        text.parse::<Policy>().map_err(|error| error.to_string())
    };
    let fixed = policy("{ key = 'l', limits = '9/s', cost = '{cost}' }").unwrap();
    assert_eq!(fixed.guard("child").unwrap().prefetch(), 20);
    let varying = "{ key = 'l', limits = '9/s', cost = '{cost}', algorithm = 'paced' }";
    for rate in ["'smooth'", varying] {
        let error = policy(rate).unwrap_err();
        assert!(
            error.contains("its paced rate limit rules out prefetch"),
            "{error}"
        );
    }
}

#[test]
fn a_blocking_gate_in_another_namespace_finds_the_policys_overdue_periods() {
    let text = "namespace = 'shop'\n\
                [guards.backup]\n\
                period = { key = 'backup', every = 'day', due = '6h' }";
    let policy = text.parse::<Policy>().unwrap().with_namespace("lab");
    let noon = std::time::UNIX_EPOCH + Duration::from_secs(12 * 3_600);
    let gate = policy.memory_gate_with_clock(&ManualClock::new(noon));
    let gate = crate::blocking::Gate::from(gate.unwrap());
    assert_eq!(gate.namespace(), "lab");
    assert!(policy.blocking_due(&gate).unwrap()[0].overdue);

    let backup = gate.call(policy.guard("backup").unwrap(), &Inputs::new());
    backup.run(|_| Ok::<_, InvalidInput>(())).unwrap();
    assert!(!policy.blocking_due(&gate).unwrap()[0].overdue);
}

#[test]
fn a_field_in_the_wrong_place_is_told_its_own() {
    for (field, advice) in [
        ("wait", r#"as in lock = { key = "k", wait = "5s" }"#),
        (
            "ttl",
            "a period, once, ordered lock or latest has a lease_ttl",
        ),
        ("store", "it belongs at the top"),
    ] {
        let policy = format!("[guards.g]\nlock = 'k'\n{field} = '5s'").parse::<Policy>();
        let message = policy.unwrap_err().to_string();
        assert!(message.contains(advice), "{message}");
    }
}

#[test]
fn a_rule_that_is_one_bare_value_is_shown_its_form() {
    for (rule, settings) in [
        ("period = 'day'", r#"every = "day""#),
        ("once = 'order'", r#"retain = "30d""#),
        ("semaphore = 3", "limit = 3"),
        ("rate_limit = '3/s'", r#"limits = "3/s""#),
        ("rate_limit = 100", r#"limits = "3/s""#),
    ] {
        let policy = format!("[guards.g]\n{rule}").parse::<Policy>();
        let message = policy.unwrap_err().to_string();
        let form = format!(r#"as in {{ key = "k", {settings} }}"#);
        assert!(message.ends_with(&form), "{message}");
    }
    let named_by_a_number = "[semaphores.3]\nlimit = 1\n[guards.g]\nsemaphore = '3'";
    assert!(named_by_a_number.parse::<Policy>().is_ok());
}
