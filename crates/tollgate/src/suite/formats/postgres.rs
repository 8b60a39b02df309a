//! The fixture is a dump of the schema, with its functions, since a later gate finds those too.

use std::fs;
use std::path::Path;

use tollgate_testkit::Postgres;

use super::{Keepable, fixture_tests};

impl Keepable for Postgres {
    const NAME: &str = "postgres";
    const FILE: &str = "dump.sql";

    fn empty() -> Postgres {
        Postgres::start_with(&["fsync=off"])
    }

    fn url(&self) -> String {
        Postgres::url(self)
    }

    fn save(&self, file: &Path) {
        fs::write(file, self.dump("tollgate")).unwrap();
    }

    fn load(&self, file: &Path) {
        self.sql(&fs::read_to_string(file).unwrap());
    }
}

fixture_tests!(Postgres);
