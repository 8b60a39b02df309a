//! The dashboard, in a real browser.

mod access;
mod actions;
mod finding;
mod front;
mod outages;
mod periods;
mod shop;
mod views;

use serde_json::json;

use super::browser::Browser;
use super::server::Server;
use crate::sandbox::eventually;

/// The selector of one rule's row in a list of keys.
fn row(key: &str, rule: &str) -> String {
    format!("li.row[data-id='{}']", json!([key, rule]))
}

impl Browser {
    fn visit(&self, server: &Server, address: &str) {
        self.open(&format!("{}/#{address}", server.url()));
    }

    /// Opens the dialog of the first button with that name within `place`.
    #[track_caller]
    fn ask(&self, place: &str, button: &str) {
        self.click(&format!("{place} button[data-id={button}]"));
        self.await_armed();
    }

    #[track_caller]
    fn await_armed(&self) {
        let is_armed = "document.querySelector('dialog[open]:not(.arming)') !== null";
        eventually("the dialog", || self.value(is_armed) == true);
    }

    /// Confirms the dialog, and dismisses the notice of what came of it.
    #[track_caller]
    fn confirm(&self, outcome: &str) {
        self.click("#confirm-go");
        self.await_text("#notices", outcome);
        self.click("#notices button");
    }

    fn fill(&self, field: &str, text: &str) {
        self.click(field);
        self.press(text);
    }

    #[track_caller]
    fn await_exactly(&self, selector: &str, wanted: &str) {
        self.await_text(selector, wanted);
        eventually(wanted, || self.text(selector) == wanted);
    }
}
