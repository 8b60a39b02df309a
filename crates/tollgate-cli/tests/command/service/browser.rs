//! Headless Chromium, through WebDriver.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use base64::Engine;
use nix::sys::signal::{Signal, killpg};
use serde_json::{Value, json};
use tollgate_testkit::Port;

use super::http;
use crate::sandbox::{Job, Sandbox, eventually};

pub const ENTER: &str = "\u{e007}";
pub const ESCAPE: &str = "\u{e00c}";
pub const TAB: &str = "\u{e004}";

pub struct Browser {
    driver: Job,
    port: Port,
    session: String,
    _home: Sandbox,
    _turn: MutexGuard<'static, ()>,
}

impl Browser {
    pub fn start() -> Browser {
        // A browser takes all of a small machine.
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);

        let home = Sandbox::new();
        let mut command = home.command("chromedriver");
        let log = File::create(home.path("log")).unwrap();
        // Left to choose, it takes a port that is free on IPv6, and exits if it is not on IPv4.
        let port = Port::claim();
        command.arg(format!("--port={}", port.address().port()));
        command.env("TMPDIR", home.path(""));
        let driver = command.stdout(log).process_group(0).spawn();
        let driver = Job(driver.expect("chromedriver is missing; run scripts/install-packages"));
        eventually("chromedriver", || {
            let log = home.read("log");
            assert!(!log.contains("Exiting"), "{log}");
            log.contains("started successfully")
        });

        let mut flags = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--disable-dev-shm-usage",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        // Chromium's sandbox cannot start as root.
        if home.path("log").metadata().unwrap().uid() == 0 {
            flags.push("--no-sandbox");
        }
        let mut browser = Browser {
            driver,
            port,
            session: String::new(),
            _home: home,
            _turn: turn,
        };
        let wanted = json!({
            "goog:chromeOptions": { "args": flags },
            "goog:loggingPrefs": { "browser": "SEVERE" },
        });
        let session = browser.post("", json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.session = format!("/{}", session["sessionId"].as_str().unwrap());
        browser.resize(1280, 870);
        browser
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        let line = format!("POST /session{}{path}", self.session);
        let sent = http::send(self.port.address(), &line, &[], body.to_string().as_bytes());
        sent.answer().ok()["value"].take()
    }

    fn devtools(&self, command: &str, params: Value) -> Value {
        self.post(
            "/goog/cdp/execute",
            json!({ "cmd": command, "params": params }),
        )
    }

    pub fn open(&self, url: &str) {
        self.post("/url", json!({ "url": url }));
    }

    /// The value of a JavaScript expression, awaited.
    #[track_caller]
    pub fn value(&self, expression: &str) -> Value {
        let script = format!("return {expression}");
        self.post("/execute/sync", json!({ "script": script, "args": [] }))
    }

    /// The visible text of whatever matches, with each run of spaces as one.
    pub fn text(&self, selector: &str) -> String {
        let found = format!("[...document.querySelectorAll({})]", json!(selector));
        let shown = ".filter(it => it.checkVisibility()).map(it => it.innerText).join(' ')";
        let text = self.value(&(found + shown));
        Vec::from_iter(text.as_str().unwrap().split_whitespace()).join(" ")
    }

    #[track_caller]
    pub fn await_text(&self, selector: &str, wanted: &str) {
        let start = Instant::now();
        loop {
            let text = self.text(selector);
            if text.contains(wanted) {
                return;
            }
            let is_patient = start.elapsed() < Duration::from_secs(90);
            assert!(is_patient, "no {wanted:?} in {text:?}: {:?}", self.errors());
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// Waits until it shows, and brings it clear of the page's header and notices.
    #[track_caller]
    fn reach(&self, selector: &str) {
        let found = format!("document.querySelector({})", json!(selector));
        eventually(selector, || {
            self.value(&format!("{found}?.checkVisibility()")) == true
        });
        self.value(&format!("{found}.scrollIntoView({{block: 'center'}})"));
    }

    /// The middle of what matches, in the window.
    pub fn place_of(&self, selector: &str) -> (i64, i64) {
        self.reach(selector);
        let area = self.value(&format!(
            "document.querySelector({}).getBoundingClientRect()",
            json!(selector)
        ));
        let side = |name: &str| area[name].as_f64().unwrap() as i64;
        (
            side("x") + side("width") / 2,
            side("y") + side("height") / 2,
        )
    }

    /// Touches each place in turn, with no pause between them.
    pub fn tap(&self, places: &[(i64, i64)]) {
        let touch = |(x, y): &(i64, i64)| {
            [
                json!({ "type": "pointerMove", "x": x, "y": y, "duration": 0 }),
                json!({ "type": "pointerDown", "button": 0 }),
                json!({ "type": "pointerUp", "button": 0 }),
            ]
        };
        let finger = json!({
            "type": "pointer",
            "id": "finger",
            "parameters": { "pointerType": "touch" },
            "actions": Vec::from_iter(places.iter().flat_map(touch)),
        });
        self.post("/actions", json!({ "actions": [finger] }));
    }

    /// What axe-core finds wrong with the page as it stands.
    pub fn accessibility_faults(&self) -> Value {
        static CHECKER: LazyLock<String> = LazyLock::new(|| {
            let installer = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/node-tools");
            let output = Command::new(installer).output().unwrap();
            assert!(output.status.success(), "{output:?}");
            let tools = PathBuf::from(String::from_utf8(output.stdout).unwrap().trim());
            std::fs::read_to_string(tools.join("axe-core/axe.min.js")).unwrap()
        });
        if self.value("typeof axe") == "undefined" {
            self.devtools("Runtime.evaluate", json!({ "expression": *CHECKER }));
        }
        let summary =
            "it => [it.id, it.impact, it.nodes.map(node => node.html + node.failureSummary)]";
        self.value(&format!(
            "axe.run({{resultTypes: ['violations']}}).then(all => all.violations.map({summary}))"
        ))
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.reach(selector);
        let found = self.post(
            "/element",
            json!({ "using": "css selector", "value": selector }),
        );
        let id = found.as_object().unwrap().values().next().unwrap();
        self.post(
            &format!("/element/{}/click", id.as_str().unwrap()),
            json!({}),
        );
    }

    /// Presses keys, wherever the focus is.
    pub fn press(&self, keys: &str) {
        let stroke = |key| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key }));
        let strokes = Vec::from_iter(keys.chars().flat_map(stroke));
        let keyboard = json!({ "type": "key", "id": "keyboard", "actions": strokes });
        self.post("/actions", json!({ "actions": [keyboard] }));
    }

    /// Presses Tab until the focus is on what has this label or text.
    #[track_caller]
    pub fn tab_to(&self, start_of_name: &str) {
        for _ in 0..60 {
            self.press(TAB);
            if self.focused().starts_with(start_of_name) {
                return;
            }
        }
        panic!("Tab does not reach {start_of_name:?}");
    }

    pub fn focused(&self) -> String {
        let name =
            self.value("document.activeElement.ariaLabel ?? document.activeElement.innerText");
        name.as_str().unwrap().to_owned()
    }

    /// Uncaught exceptions, failed requests, and whatever the page's security policy blocked.
    pub fn errors(&self) -> Vec<Value> {
        serde_json::from_value(self.post("/se/log", json!({ "type": "browser" }))).unwrap()
    }

    pub fn prefer(&self, scheme: &str) {
        let feature = json!({ "name": "prefers-color-scheme", "value": scheme });
        self.devtools(
            "Emulation.setEmulatedMedia",
            json!({ "features": [feature] }),
        );
    }

    pub fn resize(&self, width: u32, height: u32) {
        let screen =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.devtools("Emulation.setDeviceMetricsOverride", screen);
    }

    /// Leaves `target/tmp/NAME.png` for a person to look at.
    pub fn screenshot(&self, name: &str) {
        let data = self.devtools("Page.captureScreenshot", json!({}));
        let png = base64::engine::general_purpose::STANDARD.decode(data["data"].as_str().unwrap());
        let path = format!("{}/{name}.png", env!("CARGO_TARGET_TMPDIR"));
        std::fs::write(path, png.unwrap()).unwrap();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // The driver leads a group of its own, with the browser in it.
        let _ = killpg(self.driver.pid(), Signal::SIGKILL);
    }
}
