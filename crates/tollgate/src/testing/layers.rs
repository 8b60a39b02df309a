//! The layout: each layer imports only those below it, and a name belongs to one type.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// Lowest first, as in docs/architecture.md.
const LAYERS: [&str; 13] = [
    "base",
    "protocol",
    "rules",
    "store",
    "token",
    "verdict",
    "telemetry",
    "guard",
    "admission",
    "engine",
    "gate",
    "policy",
    "throttle",
];

const FOR_TESTS: [&str; 4] = ["simulation", "suite", "testing", "tests"];

fn source() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    paths.filter(|path| {
        !FOR_TESTS
            .iter()
            .any(|name| path.file_stem().unwrap() == *name)
    })
}

/// Each file's lines, without comments and tests.
fn code_in(path: &Path) -> Vec<(PathBuf, Vec<String>)> {
    if path.is_dir() {
        return entries(path).flat_map(|path| code_in(&path)).collect();
    }
    if path.extension().unwrap() != "rs" {
        return Vec::new();
    }
    let text = fs::read_to_string(path).unwrap();
    let lines = text.lines().take_while(|line| *line != "mod tests {");
    let is_comment = |line: &str| line.starts_with("//") || line.starts_with("#[doc");
    let lines = lines.filter(|line| !is_comment(line.trim_start()));
    vec![(path.to_owned(), lines.map(str::to_owned).collect())]
}

fn first_word(text: &str) -> &str {
    let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.next().unwrap_or_default()
}

#[test]
fn the_root_holds_only_the_layers() {
    for path in entries(&source()).filter(|path| !path.ends_with("lib.rs")) {
        assert!(LAYERS.iter().any(|layer| path.ends_with(layer)), "{path:?}");
    }
}

#[test]
fn no_layer_imports_a_higher_one() {
    for (height, layer) in LAYERS.iter().enumerate() {
        for (path, lines) in code_in(&source().join(layer)) {
            let below_root = path.strip_prefix(source()).unwrap().iter().count();
            let way_out = "super::".repeat(below_root - usize::from(path.ends_with("mod.rs")));
            for line in lines {
                // A name that the root exports hides its layer, so that fails too.
                let paths = line.split("crate::").skip(1);
                for imported in paths.chain(line.split(&way_out).skip(1)).map(first_word) {
                    assert!(LAYERS[..=height].contains(&imported), "{path:?}: {line}");
                }
            }
        }
    }
}

/// The files that define each type's name, if there are several. An indented `type` is a trait's.
fn shared_names(source: &Path) -> BTreeMap<String, Vec<PathBuf>> {
    let mut files = BTreeMap::<String, Vec<PathBuf>>::new();
    for (path, lines) in code_in(source) {
        for line in lines.iter().filter(|_| !path.ends_with("blocking.rs")) {
            let mut words = line
                .split_whitespace()
                .skip_while(|word| word.starts_with("pub"));
            let is_definition = match words.next() {
                Some("struct" | "enum" | "trait") => true,
                Some("type") => !line.starts_with(' '),
                _ => false,
            };
            if let Some(name) = words.next().filter(|_| is_definition) {
                let name = first_word(name).to_owned();
                files.entry(name).or_default().push(path.clone());
            }
        }
    }
    files.retain(|_, paths| paths.len() > 1);
    files
}

/// Each store has its own `Connection` and the like, and `blocking` mirrors the gate by design.
#[test]
fn no_two_types_share_a_name() {
    let in_a_store = |path: &Path| path.ancestors().skip(2).any(|it| it.ends_with("store"));
    let mut files = shared_names(&source());
    files.retain(|_, paths| !paths.iter().all(|path| in_a_store(path)));
    assert!(files.is_empty(), "{files:#?}");
}

/// Each subcommand has its `Args`.
#[test]
fn no_two_types_of_the_command_share_a_name() {
    let files = shared_names(&source().join("../../tollgate-cli/src"));
    assert_eq!(Vec::from_iter(files.keys()), ["Args"], "{files:#?}");
}
