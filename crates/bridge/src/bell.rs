//! Telling a host that an operation can go on, without entering its interpreter.

use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread::{self, Thread};

use parking_lot::Mutex;

/// A descriptor for an event loop, which is readable when any of its operations should be polled.
///
/// A forked child must make its own, or it would read the parent's wake-ups.
pub struct Bell(Arc<BellWire>);

struct BellWire {
    reader: UnixStream,
    writer: UnixStream,
    /// Not sent through the socket, whose buffer could fill and block the gate's thread.
    rung: Mutex<Vec<u64>>,
}

struct Rope {
    wire: Arc<BellWire>,
    number: u64,
}

impl Bell {
    /// It takes two descriptors.
    pub fn new() -> io::Result<Bell> {
        let (reader, writer) = UnixStream::pair()?;
        reader.set_nonblocking(true)?;
        writer.set_nonblocking(true)?;
        Ok(Bell(Arc::new(BellWire {
            reader,
            writer,
            rung: Mutex::default(),
        })))
    }

    /// What to watch for reading.
    pub fn descriptor(&self) -> RawFd {
        self.0.reader.as_raw_fd()
    }

    /// A waker that rings for the operation which the host knows by `number`.
    pub fn waker(&self, number: u64) -> Waker {
        let wire = self.0.clone();
        Waker::from(Arc::new(Rope { wire, number }))
    }

    /// The numbers that have been rung since the last call.
    pub fn take_rung(&self) -> Vec<u64> {
        // Before the list is taken, so that a later ring leaves its byte. There may be none.
        let _ = (&self.0.reader).read(&mut [0; 64]);
        std::mem::take(&mut self.0.rung.lock())
    }
}

impl Wake for Rope {
    fn wake(self: Arc<Self>) {
        let mut rung = self.wire.rung.lock();
        rung.push(self.number);
        let is_first = rung.len() == 1;
        drop(rung);
        if is_first {
            // It can only fail if bytes are waiting already.
            let _ = (&self.wire.writer).write(&[1]);
        }
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// A waker for a host's thread that waits in [`thread::park_timeout`].
pub fn thread_waker() -> Waker {
    Waker::from(Arc::new(Unpark(thread::current())))
}
