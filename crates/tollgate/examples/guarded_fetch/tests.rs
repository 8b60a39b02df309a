use std::thread;
use std::time::UNIX_EPOCH;

use tollgate::Throttled::{Budget, Capacity};

use crate::fetcher::FetchError::{NotAllowed, Refused, Target};
use crate::fetcher::Fetcher;
use crate::site::MockSite;

/// The clock stands still, so that no minute ends during a test.
fn start() -> (MockSite, Fetcher) {
    let site = MockSite::start().unwrap();
    let fetcher = Fetcher::new(site.address(), || UNIX_EPOCH);
    (site, fetcher)
}

#[test]
fn cache_hits_cost_nothing() {
    let (site, fetcher) = start();
    for _ in 0..5 {
        assert_eq!(
            fetcher.fetch("ada", &site.url("/a")).unwrap(),
            "the page /a"
        );
        let missing = fetcher.fetch("ada", &site.url("/missing"));
        assert_eq!(missing, Err(Target("status 404".to_owned())));
    }
    assert_eq!(site.requests(), 2);
}

#[test]
fn a_full_house_serves_the_cache_spends_no_budget_and_is_not_cached() {
    let (site, fetcher) = start();
    let fetch = |user, path| fetcher.fetch(user, &site.url(path));
    assert!(fetch("bob", "/cached").is_ok());
    thread::scope(|scope| {
        scope.spawn(|| fetch("bob", "/slow").unwrap());
        let _slow_request = site.slow_request();
        assert!(fetch("ada", "/cached").is_ok());
        for _ in 0..5 {
            assert!(matches!(fetch("ada", "/a"), Err(Refused(Capacity(_)))));
        }
    });
    assert!(fetch("ada", "/a").is_ok());
    assert!(fetch("ada", "/b").is_ok());
}

#[test]
fn a_spent_budget_is_not_cached() {
    let (site, fetcher) = start();
    let fetch = |user, path| fetcher.fetch(user, &site.url(path));
    assert!(fetch("ada", "/a").is_ok());
    assert!(fetch("ada", "/b").is_ok());
    assert!(matches!(fetch("ada", "/c"), Err(Refused(Budget(_)))));
    assert_eq!(site.requests(), 2);
    assert_eq!(fetch("bob", "/c").unwrap(), "the page /c");
}

#[test]
fn only_the_allowed_site_is_fetched() {
    let (site, fetcher) = start();
    let other = MockSite::start().unwrap();
    let disguised = site.url(&format!("@{}/a", other.address()));
    for url in [other.url("/a"), disguised, site.url("/a\r\nHeader: 1")] {
        assert_eq!(fetcher.fetch("ada", &url), Err(NotAllowed));
    }
    assert_eq!(site.requests() + other.requests(), 0);
}
