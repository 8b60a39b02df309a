//! The manual's pages as a whole: their links, their warnings, and that no guide is left out.

use std::fs;
use std::path::{Path, PathBuf};

use crate::guides::ROOT;

fn pages_in(folder: &str) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(Path::new(ROOT).join(folder)).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "md"))
}

/// A page without its blocks of code, where `#` and `](` mean something else.
fn prose(page: &Path) -> String {
    let text = fs::read_to_string(page).unwrap();
    text.split("```").step_by(2).collect()
}

fn text_of(name: &str) -> String {
    fs::read_to_string(Path::new(ROOT).join("docs").join(name)).unwrap()
}

#[track_caller]
fn assert_says(name: &str, words: &str) {
    assert!(text_of(name).contains(words), "no {words:?} in {name}");
}

fn links(page: &Path) -> Vec<String> {
    let target = |rest: &str| rest.split_once(')').unwrap().0.to_owned();
    prose(page).split("](").skip(1).map(target).collect()
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let title = heading.trim_start_matches('#').trim().to_lowercase();
        let title = title.replace(' ', "-");
        title.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
    };
    let prose = prose(page);
    let headings = prose.lines().filter(|line| line.starts_with('#'));
    headings.map(anchor).collect()
}

fn resolves(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = match file {
        "" => page.to_owned(),
        _ => page.parent().unwrap().join(file),
    };
    target.exists() && (anchor.is_empty() || anchors(&target).iter().any(|it| it == anchor))
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let readme = Path::new(ROOT).join("README.md");
    assert!(resolves(&readme, "docs/rules.md#rate-limit"));
    assert!(!resolves(&readme, "docs/rules.md#rate"));

    let mut broken = Vec::new();
    for page in pages_in("docs")
        .chain(pages_in("docs/guides"))
        .chain([readme])
    {
        for link in links(&page) {
            if !link.contains("://") && !resolves(&page, &link) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_index_links_to_every_page() {
    let docs = Path::new(ROOT).join("docs");
    let index = docs.join("README.md");
    let linked: Vec<_> = links(&index).iter().map(|link| docs.join(link)).collect();
    for page in pages_in("docs").chain(pages_in("docs/guides")) {
        assert!(page == index || linked.contains(&page), "{page:?}");
    }
}

/// Each package's own test finds the guides that are in its language.
#[test]
fn every_guide_for_the_command_or_rust_is_named_by_a_test() {
    let doctests = format!("{ROOT}/crates/tollgate/src/testing/doctests.rs");
    let tests = [
        include_str!("guides.rs"),
        include_str!("service/gateway.rs"),
        include_str!("service/on_call.rs"),
        &fs::read_to_string(doctests).unwrap(),
    ]
    .concat();
    for guide in pages_in("docs/guides") {
        let text = fs::read_to_string(&guide).unwrap();
        let fences = ["```python", "```js", "```ruby"];
        let is_a_packages = fences.iter().any(|fence| text.contains(fence));
        let name = guide.file_name().unwrap().to_str().unwrap();
        assert!(is_a_packages || tests.contains(name), "{name}");
    }
}

#[test]
fn the_manual_says_to_upgrade_every_process_before_using_what_is_new() {
    assert_says(
        "upgrading.md",
        "Only when every process on the store runs 0.2",
    );
    assert_says("controls.md", "Upgrade every process from 0.1");
}

#[test]
fn the_first_example_of_a_once_is_followed_by_its_not_being_exactly_once() {
    let rules = text_of("rules.md");
    let (_, from_example) = rules.split_once("Once::new").unwrap();
    let (_, after_example) = from_example.split_once("```").unwrap();
    let next = after_example.trim_start().lines().next().unwrap();
    assert!(next.contains("not exactly-once"), "{next}");
    for name in ["http.md", "node.md", "python.md", "ruby.md"] {
        assert_says(name, "not exactly-once");
    }
}

#[test]
fn the_manual_says_never_to_share_the_applications_sqlite_file() {
    assert_says(
        "packages.md",
        "Never use your application's own SQLite file",
    );
    assert_says("sqlite.md", "never your application's database");
}

#[test]
fn each_packages_page_says_which_version_its_tests_run() {
    for (name, lead) in [
        ("python.md", "The tests run CPython "),
        ("node.md", "The tests run Node "),
        ("ruby.md", "The tests run Ruby "),
        ("celery.md", "tested with Celery "),
        ("bullmq.md", "tested with BullMQ "),
        ("ruby-jobs.md", "tested with Sidekiq "),
        ("ruby-jobs.md", "with ActiveJob "),
    ] {
        let text = text_of(name);
        let mut after_lead = text.split(lead).skip(1);
        let has_version = after_lead.any(|rest| rest.starts_with(char::is_numeric));
        assert!(has_version, "no version after {lead:?} in {name}");
    }
}
