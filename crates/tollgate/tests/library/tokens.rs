use std::time::Duration;

use tollgate::blocking::Gate;
use tollgate::{Guard, Latest, OrderedLock, Paused, RuleKind, Ticket};

fn request() -> Ticket {
    let latest = Latest::new().max_delay(Duration::from_secs(60));
    let guard = Guard::builder("g").with_latest(latest, |_| "doc:7");
    Gate::memory().issue(&guard.build().unwrap(), &()).unwrap()
}

fn ticket_and_pause(key: &'static str) -> (Ticket, Paused) {
    let gate = Gate::memory();
    let guard = Guard::builder("g").with_ordered_lock(OrderedLock::new(), move |_| key);
    let guard = guard.build().unwrap();
    let ticket = gate.issue(&guard, &()).unwrap();
    let admission = gate.call(&guard, &()).ticket(&ticket).acquire().unwrap();
    let paused = admission.permit().unwrap().pause(Duration::from_secs(1));
    (ticket, paused.unwrap())
}

#[test]
fn a_ticket_is_a_short_shell_word_that_carries_its_key() {
    let (ticket, paused) = ticket_and_pause("a \"b\" $c;\n");
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    assert!(ticket.to_string().len() < 64);
    assert!(format!("{ticket}{paused}").chars().all(is_plain));

    let pasted: Ticket = format!(" {ticket}\r\n").parse().unwrap();
    assert_eq!((&pasted, pasted.key()), (&ticket, "a \"b\" $c;\n"));
    let json = serde_json::to_string(&ticket).unwrap();
    assert_eq!(serde_json::from_str::<Ticket>(&json).unwrap(), ticket);
}

#[test]
fn only_a_latests_ticket_has_a_format_that_the_first_release_cannot_read() {
    let (in_order, request) = (ticket_and_pause("k").0, request());
    assert!(in_order.to_string().starts_with("tgt1_"));
    assert!(request.to_string().starts_with("tgt2_"));
    let read: Ticket = request.to_string().parse().unwrap();
    assert_eq!((read.rule(), read.key()), (RuleKind::Latest, "doc:7"));
    assert_eq!(read, request);
}

#[test]
fn no_cut_or_mistyped_ticket_is_accepted() {
    assert_no_damage_is_accepted(&ticket_and_pause("account:7").0.to_string());
    assert_no_damage_is_accepted(&request().to_string());
}

fn assert_no_damage_is_accepted(text: &str) {
    for index in 0..text.len() {
        assert!(text[..index].parse::<Ticket>().is_err());
        let typo = if &text[index..=index] == "A" {
            "B"
        } else {
            "A"
        };
        let mistyped = format!("{}{typo}{}", &text[..index], &text[index + 1..]);
        assert!(mistyped.parse::<Ticket>().is_err(), "{mistyped}");
    }
}

#[test]
fn a_wrong_token_gets_a_message_that_names_the_cause() {
    let (ticket, paused) = ticket_and_pause("k");
    for (text, cause) in [
        (String::new(), "it is empty"),
        (paused.to_string(), "must begin with tgt1_"),
        (ticket.to_string().replace("tgt1", "tgt3"), "newer version"),
        ("tgt1_".repeat(20_000), "longer than 64 KiB"),
    ] {
        let message = text.parse::<Ticket>().unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
