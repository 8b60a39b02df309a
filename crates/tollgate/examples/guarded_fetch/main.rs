//! Guards outbound fetches of URLs that callers supply, as a link preview does.
//!
//! `cargo run -p tollgate --example guarded_fetch` starts a mock site on loopback, and fetches only
//! from that. The pattern to copy is `Fetcher::fetch`.

mod fetcher;
mod site;
#[cfg(test)]
mod tests;

use std::time::SystemTime;
use std::{io, thread};

use fetcher::Fetcher;
use site::MockSite;

fn main() -> io::Result<()> {
    let site = MockSite::start()?;
    let fetcher = Fetcher::new(site.address(), SystemTime::now);
    let show = |user: &str, path: &str| match fetcher.fetch(user, &site.url(path)) {
        Ok(page) => println!("  {user} {path}: {page}"),
        Err(error) => println!("  {user} {path}: {error}"),
    };

    println!("Cache hits cost nothing, so only the third new page is over the budget:");
    for path in ["/a", "/a", "/a", "/missing", "/missing", "/b"] {
        show("ada", path);
    }

    println!("A slow page takes the only slot:");
    thread::scope(|scope| {
        scope.spawn(|| show("bob", "/slow"));
        let slow_request = site.slow_request();
        show("cy", "/b");
        drop(slow_request);
    });

    println!("The refusals were not cached, and cost cy nothing:");
    show("cy", "/b");
    show("cy", "/c");
    println!("The site saw {} requests.", site.requests());
    Ok(())
}
