//! Writing to the terminal, where users' text must stay text.

use std::io::{self, Write};
use std::time::{Duration, SystemTime};

use tollgate::status::KeyStatus;

use crate::report::Failure;

/// Whether a terminal would obey this character, or reorder the text around it.
fn is_active(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn replace_active(text: &str, replacement: impl Fn(char) -> String) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if is_active(character) {
            safe.push_str(&replacement(character));
        } else {
            safe.push(character);
        }
    }
    safe
}

/// Spells out control characters, line breaks too.
pub fn escape(text: &str) -> String {
    replace_active(text, |character| character.escape_default().to_string())
}

/// One line of JSON, with the control characters that JSON itself allows escaped too.
pub fn json(value: &impl serde::Serialize) -> String {
    let json = serde_json::to_string(value).expect("every map's keys are strings");
    replace_active(&json, |character| {
        format!("\\u{:04x}", u32::from(character))
    })
}

/// Writes a line at once, so that those of parallel runs do not mix.
pub fn to_stderr(line: &str) {
    // There is nowhere left to report a failure.
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Tells the user something on stderr.
pub fn say(message: &str) {
    to_stderr(&format!("tollgate: {}", escape(message)));
}

/// Prints a command's result. A reader that has seen enough, such as `head`, is no error.
pub fn print(text: impl AsRef<[u8]>) -> Result<(), Failure> {
    print_to_reader(text).map(drop)
}

/// As [`print`], and says whether the reader is still there.
pub fn print_to_reader(text: impl AsRef<[u8]>) -> Result<bool, Failure> {
    match try_print(text) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(Failure::io("cannot write to stdout", &error)),
    }
}

pub fn try_print(text: impl AsRef<[u8]>) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_ref())?;
    stdout.flush()
}

/// Prints one line that may hold users' text.
pub fn print_line(line: &str) -> Result<(), Failure> {
    print(escape(line) + "\n")
}

/// Prints lines that may hold users' text.
pub fn print_lines(lines: &[String]) -> Result<(), Failure> {
    print(escaped_lines(lines))
}

pub fn escaped_lines(lines: &[String]) -> String {
    lines.iter().map(|line| escape(line) + "\n").collect()
}

pub fn print_json(value: &impl serde::Serialize) -> Result<(), Failure> {
    print(json(value) + "\n")
}

/// How wide a table's column must be for its heading and its cells, once they are escaped.
pub fn column_width<'a>(heading: &str, cells: impl Iterator<Item = &'a str>) -> usize {
    /// A longer cell pushes its own row out, rather than every row.
    const WIDEST: usize = 40;
    let widest = cells.map(|cell| escape(cell).chars().count()).max();
    widest.unwrap_or(0).clamp(heading.len(), WIDEST)
}

/// An instant in UTC, to the second, such as `2026-05-15T02:00:01Z`.
pub fn instant(time: SystemTime) -> String {
    match jiff::Timestamp::try_from(time) {
        Ok(time) => format!("{time:.0}"),
        Err(_) => "an unknown time".to_owned(),
    }
}

/// A duration in its two largest units, such as `1h 30m`.
pub fn duration(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let (large, small) = match seconds {
        0 => return format!("{}ms", duration.as_millis()),
        1..60 => return format!("{seconds}s"),
        60..3600 => ((seconds / 60, 'm'), (seconds % 60, 's')),
        3600..86_400 => ((seconds / 3600, 'h'), (seconds / 60 % 60, 'm')),
        _ => ((seconds / 86_400, 'd'), (seconds / 3600 % 24, 'h')),
    };
    match (large, small) {
        ((count, unit), (0, _)) => format!("{count}{unit}"),
        ((count, unit), (rest, rest_unit)) => format!("{count}{unit} {rest}{rest_unit}"),
    }
}

/// With a period's bucket, since several may be held at once.
pub fn rule_of(state: &KeyStatus) -> String {
    match &state.period {
        Some(period) => format!("{} {}", state.rule, period.bucket),
        None => state.rule.to_string(),
    }
}
