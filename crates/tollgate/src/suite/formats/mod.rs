//! Every released format stays readable. `fixtures/format-N/STORE/` holds a store as that format
//! left it, and the tokens that its clients held. They are opened on the manual clock, at the
//! instant when they were written, so nothing in them ever expires.
//!
//! A released fixture is never written again. For a new format, raise [`NEWEST`] and run:
//!
//! ```text
//! cargo test -p tollgate --all-features --lib write_the_newest_fixture -- --ignored
//! ```

mod contents;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "redis")]
mod redis;
#[cfg(feature = "sqlite")]
mod sqlite;

use std::fs;
use std::path::{Path, PathBuf};

use super::backends::Backend;
use super::{PermitKind, World};

const NEWEST: u32 = 1;
const TOKENS: &str = "tokens.json";

/// A store whose whole state can be kept in one file.
trait Keepable {
    const NAME: &str;
    const FILE: &str;

    fn empty() -> Self;
    fn url(&self) -> String;
    fn save(&self, file: &Path);
    fn load(&self, file: &Path);
}

macro_rules! fixture_tests {
    ($store:ty) => {
        #[test]
        fn every_released_format_still_works() {
            for format in 1..=super::NEWEST {
                super::open::<$store>(&super::fixture::<$store>(format));
            }
        }

        #[test]
        fn a_fixture_written_today_works() {
            let folder = tempfile::tempdir().unwrap();
            super::write::<$store>(folder.path());
            super::open::<$store>(folder.path());
        }

        #[test]
        #[ignore = "writes into the source tree, once for each new format"]
        fn write_the_newest_fixture() {
            let folder = super::fixture::<$store>(super::NEWEST);
            assert!(!folder.exists(), "{folder:?} is already written");
            std::fs::create_dir_all(&folder).unwrap();
            super::write::<$store>(&folder);
        }
    };
}
use fixture_tests;

fn fixture<S: Keepable>(format: u32) -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    root.join(format!("fixtures/format-{format}/{}", S::NAME))
}

fn world(store: &impl Keepable) -> World {
    let url = store.url();
    let backend = Backend {
        attach: Box::new(move |attachment| crate::store::open(&url, attachment).unwrap()),
        pushes: true,
    };
    World::in_namespace(backend, PermitKind::InProcess, "shop".to_owned())
}

fn write<S: Keepable>(folder: &Path) {
    let store = S::empty();
    let tokens = contents::fill(&world(&store));
    store.save(&folder.join(S::FILE));
    let json = serde_json::to_string_pretty(&tokens).unwrap();
    fs::write(folder.join(TOKENS), json + "\n").unwrap();
}

fn open<S: Keepable>(folder: &Path) {
    let json = fs::read_to_string(folder.join(TOKENS)).unwrap();
    let store = S::empty();
    store.load(&folder.join(S::FILE));
    contents::check(&world(&store), &serde_json::from_str(&json).unwrap());
}
