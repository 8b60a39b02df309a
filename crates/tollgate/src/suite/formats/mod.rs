//! Every released format stays readable. `fixtures/format-N/STORE/` holds a store with the records
//! that came with the tokens of format N, and the tokens that its clients held. They are opened on
//! the manual clock, at the instant when they were written, so nothing in them ever expires.
//!
//! A released fixture is never written again. For a new format, add its module to [`FORMATS`] and run:
//!
//! ```text
//! cargo test -p tollgate --all-features --lib write_the_newest_fixture -- --ignored
//! ```

mod format1;
mod format2;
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

const TOKENS: &str = "tokens.json";

/// More rows than Redis keeps inside a key's record.
const CROWD: usize = 12;

struct Format {
    folder: &'static str,
    /// Puts every kind of state in the store, and then dies without giving anything back. Gives
    /// the tokens as JSON.
    fill: fn(&World) -> String,
    check: fn(&World, &str),
}

macro_rules! format_in {
    ($folder:literal, $module:ident) => {
        Format {
            folder: $folder,
            fill: |world| serde_json::to_string_pretty(&$module::fill(world)).unwrap(),
            check: |world, json| $module::check(world, &serde_json::from_str(json).unwrap()),
        }
    };
}

const FORMATS: &[Format] = &[
    format_in!("format-1", format1),
    format_in!("format-2", format2),
];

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
            for format in super::FORMATS {
                super::open::<$store>(format, &super::fixture::<$store>(format));
            }
        }

        #[test]
        fn a_fixture_written_today_works() {
            for format in super::FORMATS {
                let folder = tempfile::tempdir().unwrap();
                super::write::<$store>(format, folder.path());
                super::open::<$store>(format, folder.path());
            }
        }

        #[test]
        #[ignore = "writes into the source tree, once for each new format"]
        fn write_the_newest_fixture() {
            let newest = super::FORMATS.last().unwrap();
            let folder = super::fixture::<$store>(newest);
            assert!(!folder.exists(), "{folder:?} is already written");
            std::fs::create_dir_all(&folder).unwrap();
            super::write::<$store>(newest, &folder);
        }
    };
}
use fixture_tests;

fn fixture<S: Keepable>(format: &Format) -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    root.join(format!("fixtures/{}/{}", format.folder, S::NAME))
}

fn world(store: &impl Keepable) -> World {
    let url = store.url();
    let backend = Backend {
        attach: Box::new(move |attachment| crate::store::open(&url, attachment).unwrap()),
        pushes: true,
    };
    World::in_namespace(backend, PermitKind::InProcess, "shop".to_owned())
}

fn write<S: Keepable>(format: &Format, folder: &Path) {
    let store = S::empty();
    let json = (format.fill)(&world(&store));
    store.save(&folder.join(S::FILE));
    fs::write(folder.join(TOKENS), json + "\n").unwrap();
}

fn open<S: Keepable>(format: &Format, folder: &Path) {
    let json = fs::read_to_string(folder.join(TOKENS)).unwrap();
    let store = S::empty();
    store.load(&folder.join(S::FILE));
    (format.check)(&world(&store), &json);
}
