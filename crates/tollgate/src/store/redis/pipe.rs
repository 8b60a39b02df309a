//! Commands onto a socket, from any thread, and each reply back to its sender.
//!
//! The `redis` crate's connection writes from a task of its own, which would first have to be woken.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use redis::{Cmd, Pipeline, PushKind, RedisError, Value};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::task::AbortHandle;

use crate::base::Mutex;

/// Hears each message on a channel that the connection has subscribed to.
pub(super) type OnMessage = Arc<dyn Fn(&str) + Send + Sync>;

/// Why a command has no reply.
pub(super) type Lost = RedisError;

type Replier = oneshot::Sender<Result<Value, Lost>>;

pub(super) struct Pipe {
    outbox: Arc<Outbox>,
    /// It reads, and writes what the socket had no room for.
    task: AbortHandle,
}

struct Outbox {
    /// `None` once nothing more can be written.
    writer: Mutex<Option<Writer>>,
    is_full: Notify,
}

struct Writer {
    socket: Pin<Box<dyn AsyncWrite + Send>>,
    unsent: Vec<u8>,
    /// Only the task may poll the socket then, or it would not hear when there is room.
    awaits_room: bool,
    repliers: mpsc::UnboundedSender<Replier>,
}

impl Pipe {
    pub fn new(
        reader: impl AsyncRead + Unpin + Send + 'static,
        socket: impl AsyncWrite + Send + 'static,
        on_message: OnMessage,
    ) -> Pipe {
        let (repliers, awaiting) = mpsc::unbounded_channel();
        let outbox = Arc::new(Outbox {
            writer: Mutex::new(Some(Writer {
                socket: Box::pin(socket),
                unsent: Vec::new(),
                awaits_room: false,
                repliers,
            })),
            is_full: Notify::new(),
        });
        let own = scopeguard::guard(outbox.clone(), |outbox| drop(outbox.writer.lock().take()));
        let task = tokio::spawn(async move {
            tokio::select! {
                biased;
                () = read(reader, awaiting, on_message) => {}
                () = own.write_backlogs() => {}
            }
        });
        let task = task.abort_handle();
        Pipe { outbox, task }
    }

    /// Sends it at once.
    pub fn send(&self, command: &Cmd) -> impl Future<Output = Result<Value, Lost>> + use<> {
        let (replier, reply) = oneshot::channel();
        self.outbox.write(command.get_packed_command(), [replier]);
        receive(reply)
    }

    /// Sends them with no other command in between.
    pub async fn send_all(&self, commands: &Pipeline) -> Result<Vec<Value>, Lost> {
        let channels = commands.cmd_iter().map(|_| oneshot::channel());
        let (repliers, replies): (Vec<_>, Vec<_>) = channels.unzip();
        self.outbox.write(commands.get_packed_pipeline(), repliers);
        let mut values = Vec::new();
        for reply in replies {
            values.push(receive(reply).await?);
        }
        Ok(values)
    }

    pub fn has_ended(&self) -> bool {
        self.task.is_finished()
    }

    /// Fails every command that is on its way.
    pub fn close(&self) {
        self.task.abort();
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        self.close();
    }
}

async fn receive(reply: oneshot::Receiver<Result<Value, Lost>>) -> Result<Value, Lost> {
    let closed = |_| std::io::Error::other("it was closed");
    reply.await.map_err(closed)?
}

impl Outbox {
    fn write(&self, bytes: Vec<u8>, repliers: impl IntoIterator<Item = Replier>) {
        let Some(writer) = &mut *self.writer.lock() else {
            return;
        };
        for replier in repliers {
            drop(writer.repliers.send(replier));
        }
        if writer.awaits_room {
            return writer.unsent.extend(bytes);
        }
        writer.unsent = bytes;
        if writer
            .flush(&mut Context::from_waker(Waker::noop()))
            .is_pending()
        {
            self.is_full.notify_one();
        }
    }

    async fn write_backlogs(&self) {
        loop {
            self.is_full.notified().await;
            let flush = |context: &mut Context| match &mut *self.writer.lock() {
                Some(writer) => writer.flush(context),
                None => Poll::Ready(()),
            };
            std::future::poll_fn(flush).await;
        }
    }
}

impl Writer {
    /// After an error it only discards. The reader finds out why, and may have the server's word.
    fn flush(&mut self, context: &mut Context) -> Poll<()> {
        self.awaits_room = true;
        if ready!(self.write_all(context)).is_err() {
            self.socket = Box::pin(tokio::io::sink());
        }
        (self.unsent, self.awaits_room) = (Vec::new(), false);
        Poll::Ready(())
    }

    fn write_all(&mut self, context: &mut Context) -> Poll<std::io::Result<()>> {
        while !self.unsent.is_empty() {
            match ready!(self.socket.as_mut().poll_write(context, &self.unsent))? {
                0 => return Poll::Ready(Err(std::io::ErrorKind::WriteZero.into())),
                written => drop(self.unsent.drain(..written)),
            }
        }
        self.socket.as_mut().poll_flush(context)
    }
}

/// Ends with the connection.
async fn read(
    mut socket: impl AsyncRead + Unpin,
    mut awaiting: mpsc::UnboundedReceiver<Replier>,
    on_message: OnMessage,
) {
    let mut decoder = Default::default();
    let error = loop {
        match redis::parse_redis_value_async(&mut decoder, &mut socket).await {
            // The push that confirms a subscription is its reply.
            Ok(Value::Push { kind, data }) if kind != PushKind::Subscribe => {
                if let (PushKind::Message, [_, Value::BulkString(text)]) = (kind, &*data) {
                    on_message(&String::from_utf8_lossy(text));
                }
            }
            Ok(value) => match awaiting.try_recv() {
                Ok(replier) => drop(replier.send(Ok(value))),
                // Later replies could not be matched to their commands.
                Err(_) => return,
            },
            Err(error) => break error,
        }
    };
    awaiting.close();
    while let Some(replier) = awaiting.recv().await {
        drop(replier.send(Err(error.clone())));
    }
}
