use std::time::{Duration, UNIX_EPOCH};

use super::*;
use crate::{Algorithm, Every};

#[track_caller]
fn assert_says<T: std::fmt::Debug>(result: Result<T, InvalidInput>, cause: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(cause), "{message:?} lacks {cause:?}");
}

#[test]
fn a_duration_reads_the_same_however_it_is_typed() {
    let spellings = [
        "5400",
        " 5400 ",
        "5400s",
        "90m",
        "90 Minutes",
        "90\u{a0}min",
        "1.5h",
        "1h30m",
        "1H 30M",
        "1 hour, 30 minutes",
        "1 hour and 30 mins",
        "1:30:00",
        "PT1H30M",
        "5400000ms",
    ];
    for text in spellings {
        assert_eq!(duration(text), Ok(Duration::from_secs(5400)), "{text}");
    }
    assert_eq!(duration(".3"), Ok(Duration::from_millis(300)));
    assert_eq!(duration("1w 1d"), Ok(Duration::from_secs(8 * 86_400)));
    assert_eq!(wait("Forever"), Ok(Duration::MAX));
}

#[test]
fn a_bad_duration_names_its_cause() {
    assert_says(duration(""), "like 90s");
    assert_says(duration("-5s"), "negative");
    assert_says(duration("5 minuts"), "did you mean \"minutes\"?");
    assert_says(duration("1h30"), "30 needs a unit");
    assert_says(duration("1,5h"), "without a comma");
    assert_says(duration("1.2.3s"), "not a number");
    assert_says(duration("2 months"), "in days");
    assert_says(duration("1M"), "minutes or months");
    assert_says(duration("1:30"), "hours:minutes:seconds");
    assert_says(duration(&"9".repeat(50)), "too long");
    assert_says(duration("\u{1b}[2J"), "\\u{1b}");
}

#[test]
fn a_word_is_a_calendar_period_and_a_number_is_a_duration() {
    assert_eq!("Daily".parse(), Ok(Every::Day));
    assert_eq!("min".parse(), Ok(Every::Minute));
    assert_eq!("1 month".parse(), Ok(Every::Month));
    assert_eq!("90".parse(), Ok(Every::from(Duration::from_secs(90))));
    assert_says("dya".parse::<Every>(), "\"day\"");
    assert_says("M".parse::<Every>(), "minutes or months");
}

#[test]
fn a_period_reads_back_as_it_is_shown() {
    let every = Every::from(Duration::from_micros(225_200));
    assert_eq!(every.to_string().parse(), Ok(every));
}

#[test]
fn a_rate_reads_the_same_however_it_is_typed() {
    for text in ["5/min", "5 / Minute", "5 per Minute", "5 PER min", "5/m,"] {
        assert_eq!(rates(text), Ok(vec![(5, Every::Minute)]), "{text}");
    }
    let half_minute = Every::from(Duration::from_secs(30));
    assert_eq!(rates("5 every 30s"), Ok(vec![(5, half_minute)]));
    for text in ["3/s,1000/h", "3/s, 1,000/h", "3 per second; 1k per hour"] {
        let expected = vec![(3, Every::Second), (1000, Every::Hour)];
        assert_eq!(rates(text), Ok(expected), "{text}");
    }
}

#[test]
fn a_bad_rate_or_count_names_its_cause() {
    assert_says(rates("5"), "like 5/min");
    assert_says(rates("5/"), "not a period");
    assert_says(rates("3/s,100"), "like 5/min");
    for fraction in ["1.5", "1,5", "0,500", "1.000", "-1", ""] {
        assert_says(count(fraction), "whole number");
    }
    assert_eq!(count("1_000_000_000_000_000"), Ok(10_u64.pow(15)));
    assert_says(count("1000000000000001"), "10^15");
    assert_says("slidng".parse::<Algorithm>(), "did you mean \"sliding\"?");
}

#[test]
fn a_date_without_an_offset_is_read_in_the_zone() {
    let first_of_may = UNIX_EPOCH + Duration::from_secs(1_777_593_600);
    for text in ["2026-05", "2026-05-01", "2026-05-01 00:00"] {
        assert_eq!(instant(text, "UTC"), Ok(first_of_may), "{text}");
    }
    let in_paris = first_of_may - Duration::from_secs(7200);
    assert_eq!(instant("2026-05-01", "Europe/Paris"), Ok(in_paris));
    assert_eq!(
        instant("2026-05-01T00:00Z", "Europe/Paris"),
        Ok(first_of_may)
    );
    assert_says(instant("05/06/2026", "UTC"), "like 2026-05-15");
    assert_says(instant("2026-02-30", "UTC"), "a real one");
}

#[test]
fn an_endless_value_or_url_is_refused_by_its_length() {
    assert_says(rates(&"1/s,".repeat(300)), "longer than 1,024 bytes");
    assert_says(duration(&"1s ".repeat(400)), "longer than 1,024 bytes");
    assert_says(count(&"0".repeat(1_025)), "longer than 1,024 bytes");
    let date = format!("2026-05-15T14:30Z{}", "[a=b]".repeat(300));
    assert_says(instant(&date, "UTC"), "longer than 1,024 bytes");
    let url = format!("memory:{}", "x".repeat(16 * 1_024));
    assert_says(crate::Gate::builder(url).build(), "longer than 16 KiB");
}

#[test]
fn no_text_makes_a_parser_panic() {
    let pieces = [
        "1",
        "0",
        "99999999999999999999",
        ".",
        ",",
        "/",
        " ",
        "s",
        "M",
        "per",
        "é",
        "İ",
        ":",
        "-",
        "PT",
        "k",
        "and",
        "_",
    ];
    let mut random = fastrand::Rng::with_seed(7);
    let mut read = 0;
    for _ in 0..20_000 {
        let length = random.usize(..7);
        let text: String = (0..length)
            .map(|_| pieces[random.usize(..pieces.len())])
            .collect();
        read += usize::from(duration(&text).is_ok() | rates(&text).is_ok());
        let _ = instant(&text, "UTC");
    }
    assert!(read > 100, "only {read} texts were valid");
}
