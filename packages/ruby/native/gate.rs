//! Gates, their guards and jobs, and the manual clock.

use magnus::{Error, RArray, RModule};
use tollgate_bridge::{self as bridge, Inputs};

use crate::convert::{Pairs, Reply, checked, give};
use crate::permit::Permit;
use crate::{define_class, define_functions};

#[magnus::wrap(class = "Tollgate::Native::Gate", free_immediately)]
pub struct Gate(pub bridge::Gate);

fn gate(settings: String, clock: Option<&Clock>) -> Result<Gate, Error> {
    checked(|| bridge::Gate::new(&settings, clock.map(|clock| &clock.0))).map(Gate)
}

impl Gate {
    fn namespace(&self) -> String {
        self.0.namespace().to_owned()
    }

    fn scoped(&self, name: String) -> Result<Gate, Error> {
        checked(|| self.0.scoped(&name)).map(Gate)
    }

    fn register_rate_limit(&self, name: String, fields: String) -> Result<(), Error> {
        checked(|| self.0.register_rate_limit(&name, &fields))
    }

    fn register_semaphore(&self, name: String, fields: String) -> Result<(), Error> {
        checked(|| self.0.register_semaphore(&name, &fields))
    }

    fn guard(&self, name: String, fields: Option<String>) -> Result<Guard, Error> {
        checked(|| self.0.guard(&name, fields.as_deref())).map(Guard)
    }

    fn resume(&self, paused: String) -> Result<Guard, Error> {
        checked(|| self.0.resume(&paused)).map(Guard)
    }

    fn ask(&self, request: String) -> Reply {
        give(|| self.0.ask(&request))
    }
}

#[magnus::wrap(class = "Tollgate::Native::Guard", free_immediately)]
struct Guard(bridge::Guard);

impl Guard {
    fn inputs(&self) -> Vec<String> {
        self.0.inputs().to_vec()
    }

    fn is_ordered(&self) -> bool {
        self.0.is_ordered()
    }

    fn has_tickets(&self) -> bool {
        self.0.has_tickets()
    }

    fn records_success(&self) -> bool {
        self.0.records_success()
    }

    fn acquire(&self, parents: RArray, inputs: Pairs, options: Option<String>) -> Reply {
        let mut inside = Vec::new();
        for index in 0..parents.len() {
            inside.push(&parents.entry::<&Permit>(index as isize)?.0);
        }
        let (inputs, options) = (Inputs::from_iter(inputs), options.as_deref());
        give(|| self.0.acquire_inside(&inside, inputs, options))
    }

    fn check(&self, inputs: Pairs, options: Option<String>) -> Reply {
        give(|| self.0.check(&Inputs::from_iter(inputs), options.as_deref()))
    }

    fn check_inputs(&self, inputs: Pairs) -> Result<(), Error> {
        checked(|| self.0.check_inputs(&Inputs::from_iter(inputs)))
    }

    fn issue(&self, inputs: Pairs) -> Reply {
        give(|| self.0.issue(&Inputs::from_iter(inputs)))
    }

    fn due(&self, inputs: Pairs) -> Reply {
        give(|| self.0.due(&Inputs::from_iter(inputs)))
    }

    fn jobs(&self, settings: String) -> Result<Jobs, Error> {
        checked(|| bridge::Jobs::new(&self.0, &settings)).map(Jobs)
    }
}

fn check_options(options: String) -> Result<(), Error> {
    checked(|| bridge::Guard::check_options(&options))
}

#[magnus::wrap(class = "Tollgate::Native::Jobs", free_immediately)]
struct Jobs(bridge::Jobs);

impl Jobs {
    fn enqueue(&self, inputs: Pairs, options: String) -> Reply {
        give(|| self.0.enqueue(Inputs::from_iter(inputs), &options))
    }

    fn deliver(&self, inputs: Pairs, arrival: String) -> Reply {
        give(|| self.0.deliver(Ok(Inputs::from_iter(inputs)), &arrival))
    }

    fn reject(&self, why: String, arrival: String) -> Reply {
        give(|| self.0.deliver(Err(why), &arrival))
    }
}

#[magnus::wrap(class = "Tollgate::Native::Clock", free_immediately)]
struct Clock(bridge::ManualClock);

fn clock() -> Clock {
    Clock(bridge::ManualClock::default())
}

impl Clock {
    fn now(&self) -> f64 {
        self.0.now()
    }

    fn make_move(&self, request: String) -> Result<(), Error> {
        checked(|| self.0.make_move(&request))
    }
}

pub fn define(native: RModule) -> Result<(), Error> {
    define_class!(native, Gate {
        namespace / 0, scoped / 1, register_rate_limit / 2, register_semaphore / 2, guard / 2,
        resume / 1, ask / 1,
    });
    define_class!(native, Guard {
        inputs / 0, is_ordered / 0, has_tickets / 0, records_success / 0, acquire / 3, check / 2,
        check_inputs / 1, issue / 1, due / 1, jobs / 1,
    });
    define_class!(native, Jobs { enqueue / 2, deliver / 2, reject / 2 });
    define_class!(native, Clock { now / 0, make_move / 1 });
    define_functions!(native, { gate / 2, check_options / 1, clock / 0 });
    Ok(())
}
