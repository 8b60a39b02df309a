//! Carrying out the steps of one scenario.

use std::collections::HashMap;
use std::task::Poll;
use std::thread::{self, JoinHandle};

use serde_json::{Value, json};
use tollgate_bridge::{Ending, Failure, Gate, HostAnswer, HostReply, Inputs, Permit, thread_waker};
use tollgate_testkit::wait_until;

use crate::Step;
use crate::pattern::{fill_in, matches};

const NOT_ARGUMENTS: [&str; 9] = [
    "as", "do", "gives", "later", "permit", "raises", "says", "scope", "until",
];

/// A permit or a started step is kept as its index here.
struct Host {
    gate: Gate,
    kept: HashMap<String, Value>,
    permits: Vec<Permit>,
    started: Vec<Option<JoinHandle<HostReply>>>,
}

pub fn run(gate: Gate, steps: Vec<Step>) {
    let mut host = Host {
        gate,
        kept: HashMap::new(),
        permits: Vec::new(),
        started: Vec::new(),
    };
    for step in steps {
        let mut step = Value::Object(step);
        fill_in(&mut step, &host.kept);
        if step["until"] == true {
            wait_until(&step.to_string(), || host.take(&step).is_ok());
        } else if let Err(actual) = host.take(&step) {
            panic!("{step}\ngave {actual}");
        }
    }
}

fn wait(reply: HostReply) -> HostReply {
    let Ok(HostAnswer::Pending(operation)) = reply else {
        return reply;
    };
    loop {
        match operation.poll(&thread_waker()) {
            Poll::Ready(reply) => return reply,
            Poll::Pending => thread::park(),
        }
    }
}

fn arguments_of(step: &Value, others: &[&str]) -> Value {
    let mut arguments = step.as_object().unwrap().clone();
    arguments.retain(|name, _| !NOT_ARGUMENTS.contains(&&**name) && !others.contains(&&**name));
    Value::Object(arguments)
}

fn text(value: &Value) -> String {
    value.as_str().map_or(value.to_string(), str::to_owned)
}

fn index(value: &Value) -> usize {
    value.as_u64().unwrap() as usize
}

impl Host {
    /// Fails with what happened, if that is not what the step expects.
    fn take(&mut self, step: &Value) -> Result<(), Value> {
        let (raised, message, result) = match self.result_of(step) {
            Ok(result) => (Value::Null, String::new(), result),
            Err(failure) => (
                json!(failure.class()),
                failure.to_string(),
                failure.details(),
            ),
        };
        let is_as_expected = raised == step["raises"]
            && message.contains(step["says"].as_str().unwrap_or_default())
            && step.get("gives").is_none_or(|it| matches(it, &result));
        if !is_as_expected {
            return Err(json!([raised, message, result]));
        }
        if let Some(name) = step.get("as") {
            self.kept.insert(text(name), result);
        }
        Ok(())
    }

    fn result_of(&mut self, step: &Value) -> Result<Value, Failure> {
        let reply = self.start(step);
        if step["later"] == true {
            self.started.push(Some(thread::spawn(|| wait(reply))));
            return Ok(json!(self.started.len() - 1));
        }
        match wait(reply)? {
            HostAnswer::Data(data) => Ok(data),
            HostAnswer::Permit(permit) => {
                self.permits.push(permit);
                Ok(json!(self.permits.len() - 1))
            }
            HostAnswer::Pending(_) => unreachable!("it has been waited for"),
        }
    }

    fn start(&mut self, step: &Value) -> HostReply {
        let gate = match step.get("scope") {
            Some(scope) => self.gate.scoped(&text(scope))?,
            None => self.gate.clone(),
        };
        let method = text(&step["do"]);
        let request = json!({ &method: arguments_of(step, &[]) }).to_string();
        if let Some(permit) = step.get("permit") {
            return ask_permit(&self.permits[index(permit)], step, &request);
        }
        let (name, fields) = (text(&step["name"]), step["fields"].to_string());
        match method.as_str() {
            "guard" => drop(gate.guard(&name, Some(&fields))?),
            "register_rate_limit" => gate.register_rate_limit(&name, &fields)?,
            "register_semaphore" => gate.register_semaphore(&name, &fields)?,
            "acquire" | "check" | "issue" | "due" => return call(&gate, step),
            "await" => {
                let started = self.started[index(&step["step"])].take();
                return started.unwrap().join().unwrap();
            }
            _ => return gate.ask(&request),
        }
        Ok(HostAnswer::Data(Value::Null))
    }
}

fn call(gate: &Gate, step: &Value) -> HostReply {
    let guard = match step.get("paused") {
        Some(paused) => gate.resume(&text(paused))?,
        None => gate.guard(&text(&step["guard"]), None)?,
    };
    let mut inputs = Inputs::new();
    for (name, value) in step["inputs"].as_object().into_iter().flatten() {
        inputs = inputs.with(name, text(value));
    }
    let options = arguments_of(step, &["guard", "inputs", "paused"]).to_string();
    match step["do"].as_str() {
        Some("acquire") => guard.acquire(&inputs, Some(&options)),
        Some("check") => guard.check(&inputs, Some(&options)),
        Some("due") => guard.due(&inputs),
        _ => guard.issue(&inputs),
    }
}

fn ask_permit(permit: &Permit, step: &Value, request: &str) -> HostReply {
    if step["do"] == "leave" {
        permit.begin()?;
    }
    match (step["do"].as_str(), step["by"].as_str()) {
        (Some("leave"), Some("return")) => permit.conclude(Ending::Success),
        (Some("leave"), Some("error")) => permit.conclude(Ending::Failure),
        (Some("leave"), Some("interruption")) => permit.conclude(Ending::Retry),
        (Some("look"), _) => {
            let mut facts = permit.facts();
            facts["fence"] = json!(permit.fence());
            facts["lost"] = json!(permit.is_lost());
            facts["time_left"] = json!(permit.time_left());
            Ok(HostAnswer::Data(facts))
        }
        _ => permit.ask(request),
    }
}
