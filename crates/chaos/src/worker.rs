//! A worker process. It talks to the round that started it in lines of JSON.

use std::io::{self, Write};

use rustix::process::{Signal, set_parent_process_death_signal};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;
use tollgate::Gate;
use tollgate_checker::Time;

use crate::workload::{self, Errand, Host, Lane, MILLISECOND, Message, Mix, STORE_TIMEOUT};

const LANES: u32 = 3;

/// Few keys, so that calls meet, and rests long enough for five rounds to share two cores.
const MIX: Mix = Mix {
    keys: 4,
    rest: 200 * MILLISECOND,
};

/// The first line of a worker's input.
#[derive(Serialize, Deserialize)]
pub struct Orders {
    pub url: String,
    pub client: u32,
    pub seed: u64,
}

#[derive(Serialize, Deserialize)]
pub enum Output {
    Message(Message),
    /// It is answered with an [`Errand`].
    Idle,
    Done,
}

/// One write, so that `kill -9` leaves no half line in the pipe.
pub fn write_line(to: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    to.write_all((serde_json::to_string(value)? + "\n").as_bytes())
}

fn say(output: &Output) {
    write_line(&mut io::stdout(), output).expect("the round is listening");
}

fn hear<T: DeserializeOwned>() -> T {
    let line = io::stdin().lines().next().expect("the round is talking");
    serde_json::from_str(&line.expect("read a line")).expect("the line is JSON")
}

#[derive(Clone)]
struct Pipes;

impl Host for Pipes {
    fn now(&self) -> Time {
        crate::now()
    }

    fn sleep(&self, length: Time) -> impl Future<Output = ()> + Send {
        tokio::time::sleep(workload::duration(length))
    }

    fn send(&self, message: Message) {
        say(&Output::Message(message));
    }

    fn errand(&self) -> Errand {
        say(&Output::Idle);
        hear()
    }
}

pub fn run() {
    // Unlike the end of its input, this reaches a worker that is stopped.
    set_parent_process_death_signal(Some(Signal::KILL)).expect("ask to end with the round");
    let Orders { url, client, seed } = hear();
    let builder = Gate::builder(url).store_timeout(workload::duration(STORE_TIMEOUT));
    let gate = builder.build().expect("the URL is valid");
    crate::runtime().block_on(async {
        let mut lanes = JoinSet::new();
        for lane in 0..LANES {
            let seed = seed.wrapping_add(lane.into());
            lanes.spawn(Lane::new(Pipes, gate.clone(), client, lane, MIX, seed).run());
        }
        lanes.join_all().await;
    });
    say(&Output::Done);
    // The gate lives on through the audit, so that a renewal which it failed to stop shows there.
    io::stdin().lines().for_each(drop);
}
