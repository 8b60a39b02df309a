//! Gates, their guards and jobs, and the manual clock.

use napi_derive::napi;
use tollgate_bridge as bridge;

use crate::convert::{Checked, Pairs, Reply, checked, give, inputs_from};

#[napi]
pub struct Gate {
    pub(crate) inner: bridge::Gate,
}

#[napi]
pub fn open_gate(settings: String, clock: Option<&Clock>) -> Checked<Gate> {
    let clock = clock.map(|clock| &clock.inner);
    checked(|| bridge::Gate::new(&settings, clock).map(|inner| Gate { inner }))
}

#[napi]
impl Gate {
    #[napi]
    pub fn namespace(&self) -> String {
        self.inner.namespace().to_owned()
    }

    #[napi]
    pub fn scoped(&self, name: String) -> Checked<Gate> {
        checked(|| self.inner.scoped(&name).map(|inner| Gate { inner }))
    }

    #[napi]
    pub fn register_rate_limit(&self, name: String, fields: String) -> Checked<()> {
        checked(|| self.inner.register_rate_limit(&name, &fields))
    }

    #[napi]
    pub fn register_semaphore(&self, name: String, fields: String) -> Checked<()> {
        checked(|| self.inner.register_semaphore(&name, &fields))
    }

    #[napi]
    pub fn guard(&self, name: String, fields: Option<String>) -> Checked<Guard> {
        let fields = fields.as_deref();
        checked(|| self.inner.guard(&name, fields).map(|inner| Guard { inner }))
    }

    #[napi]
    pub fn resume(&self, paused: String) -> Checked<Guard> {
        checked(|| self.inner.resume(&paused).map(|inner| Guard { inner }))
    }

    #[napi]
    pub fn ask(&self, request: String) -> Reply {
        give(|| self.inner.ask(&request))
    }
}

#[napi]
pub struct Guard {
    inner: bridge::Guard,
}

#[napi]
impl Guard {
    #[napi]
    pub fn inputs(&self) -> Vec<String> {
        self.inner.inputs().to_vec()
    }

    #[napi]
    pub fn has_tickets(&self) -> bool {
        self.inner.has_tickets()
    }

    #[napi]
    pub fn needs_ending(&self) -> bool {
        self.inner.needs_ending()
    }

    #[napi]
    pub fn acquire(&self, inputs: Pairs, options: Option<String>) -> Reply {
        give(|| self.inner.acquire(&inputs_from(inputs), options.as_deref()))
    }

    #[napi]
    pub fn check(&self, inputs: Pairs, options: Option<String>) -> Reply {
        give(|| self.inner.check(&inputs_from(inputs), options.as_deref()))
    }

    #[napi]
    pub fn check_inputs(&self, inputs: Pairs) -> Checked<()> {
        checked(|| self.inner.check_inputs(&inputs_from(inputs)))
    }

    #[napi]
    pub fn issue(&self, inputs: Pairs) -> Reply {
        give(|| self.inner.issue(&inputs_from(inputs)))
    }

    #[napi]
    pub fn due(&self, inputs: Pairs) -> Reply {
        give(|| self.inner.due(&inputs_from(inputs)))
    }

    #[napi]
    pub fn jobs(&self, settings: String) -> Checked<Jobs> {
        checked(|| bridge::Jobs::new(&self.inner, &settings).map(|inner| Jobs { inner }))
    }
}

#[napi]
pub fn check_options(options: String) -> Checked<()> {
    checked(|| bridge::Guard::check_options(&options))
}

#[napi]
pub struct Jobs {
    inner: bridge::Jobs,
}

#[napi]
impl Jobs {
    #[napi]
    pub fn enqueue(&self, inputs: Pairs, options: String) -> Reply {
        give(|| self.inner.enqueue(inputs_from(inputs), &options))
    }

    #[napi]
    pub fn deliver(&self, inputs: Pairs, arrival: String) -> Reply {
        give(|| self.inner.deliver(Ok(inputs_from(inputs)), &arrival))
    }

    #[napi]
    pub fn reject(&self, why: String, arrival: String) -> Reply {
        give(|| self.inner.deliver(Err(why), &arrival))
    }
}

#[napi]
#[derive(Default)]
pub struct Clock {
    inner: bridge::ManualClock,
}

#[napi]
impl Clock {
    #[napi(constructor)]
    pub fn new() -> Clock {
        Clock::default()
    }

    #[napi]
    pub fn now(&self) -> f64 {
        self.inner.now()
    }

    #[napi]
    pub fn make_move(&self, request: String) -> Checked<()> {
        checked(|| self.inner.make_move(&request))
    }
}
