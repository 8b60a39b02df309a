//! Every view says the same of a period, and raises no false alarm.

use serde_json::Value;

use super::shop::{self, FILE, day};
use crate::service::server::Server;

/// Yesterday's is the latest bucket to be due, but for the last millisecond of a day.
const DUE_LATE: &str = "key = 'backup', every = 'day', due = '86399999ms'";

fn serve(period: &str) -> Server {
    shop::serve(FILE, &format!("guards.backup.period = {{ {period} }}"))
}

fn view(server: &Server, address: &str) -> Value {
    server.get(&format!("/dashboard/data/{address}")).ok()["view"].take()
}

fn buckets(row: &Value) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let buckets = row["buckets"].as_array().unwrap().iter();
    Vec::from_iter(buckets.map(|it| format!("{} {}", text(&it["bucket"]), text(&it["state"]))))
}

#[test]
fn an_overdue_period_is_overdue_in_every_view_whatever_later_buckets_have() {
    for done in [None, Some(0), Some(-1)] {
        let server = serve(DUE_LATE);
        shop::back_up(&server, done);
        assert_eq!(view(&server, "now")["overdue"][0]["bucket"], day(1));
        let row = view(&server, "key?name=backup")["rows"][0].take();
        assert_eq!(row["state"], "Overdue", "{done:?}");
        let today = if done == Some(0) { "done" } else { "open" };
        let newest = [format!("{} {today}", day(0)), format!("{} overdue", day(1))];
        assert!(buckets(&row).ends_with(&newest), "{row}");
        let guard = view(&server, "guard?name=backup")["guard"].take();
        assert_eq!(guard["rules"][0]["row"]["state"], "Overdue");
    }
}

#[test]
fn a_bucket_is_not_missed_if_its_success_would_have_been_forgotten() {
    let of_unused = |period| buckets(&view(&serve(period), "key?name=backup")["rows"][0]);
    let (today, yesterday) = (format!("{} open", day(0)), format!("{} missed", day(1)));
    let forgetful = of_unused("key = 'backup', every = 'day', retain = '1ms'");
    assert_eq!(forgetful, [today.as_str()]);
    assert_eq!(
        of_unused("key = 'backup', every = 'day'"),
        [today, yesterday]
    );
}

#[test]
fn waiters_for_two_buckets_make_one_row() {
    let server = shop::plain(FILE);
    let rules = [1, 2].map(|ago| format!("--period backup=day --period-at {}", day(ago)));
    let _holders = rules.each_ref().map(|it| server.sandbox.hold(it));
    let _waiters = rules.map(|it| server.sandbox.start(&format!("{it} --wait 5m"), "true"));
    server.await_waiters(2);
    let now = view(&server, "now");
    assert_eq!(now["totals"]["awaited"], 1);
    assert_eq!(now["rows"].as_array().unwrap().len(), 1);
    let running = [1, 2].map(|ago| format!("{} running", day(ago)));
    assert_eq!(buckets(&now["rows"][0]), running);
}
