//! Verdicts and objections, as data for a host.

use serde_json::{Value, json};
use tollgate::{Objection, Verdict, Window};

/// As the service has it, with the place in line and the index of the window that objected.
pub(crate) fn objection_data(objection: &Objection) -> Value {
    let is_objecting = |window: &Window| Some(window) == objection.window();
    let mut data = json!(objection);
    data["place"] = json!(objection.place());
    data["window_index"] = json!(objection.windows().iter().position(is_objecting));
    data
}

pub(crate) fn verdict_data(verdict: &Verdict) -> Value {
    let (name, objection) = match verdict {
        Verdict::Admitted(_) => return json!(verdict),
        Verdict::Skipped(objection) => ("skipped", objection),
        Verdict::Refused(objection) => ("refused", objection),
        Verdict::Rejected(objection) => ("rejected", objection),
    };
    let mut data = objection_data(objection);
    data["verdict"] = json!(name);
    data["message"] = json!(objection.to_string());
    data
}

/// A refusal that is only reported: what a call waits for, or what an observed rule objects to.
pub(crate) fn refusal_data(objection: &Objection) -> Value {
    verdict_data(&Verdict::Refused(objection.clone()))
}
