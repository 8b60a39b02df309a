//! Faults between a worker and a server.

use std::net::SocketAddr;

use fastrand::Rng;
use tollgate_testkit::Proxy;

use super::Blow;
use crate::round::{WORKERS, any_length};
use crate::sleep;
use crate::workload::{self, MILLISECOND};

/// A proxy for each worker, so that one can be cut off while the rest go on.
pub fn one_for_each_seat(server: SocketAddr) -> Vec<Proxy> {
    (0..WORKERS).map(|_| Proxy::start(server)).collect()
}

pub fn strike(proxy: &Proxy, rng: &mut Rng) -> Blow {
    let length = any_length(rng);
    let name = match rng.u8(..4) {
        0 => {
            proxy.cut();
            sleep(length);
            "link cut"
        }
        1 => {
            proxy.black_hole();
            sleep(length);
            "requests held back"
        }
        2 => {
            proxy.delay(workload::duration(length / 4));
            sleep(length);
            "replies delayed"
        }
        _ => {
            for _ in 0..10 {
                proxy.drop_next_reply();
                sleep(100 * MILLISECOND);
            }
            "replies dropped"
        }
    };
    proxy.heal();
    Blow::lossless(name)
}
