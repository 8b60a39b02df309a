//! PgBouncer in transaction mode.

use std::net::SocketAddr;
use std::path::Path;

use crate::port::Port;
use crate::postgres::{self, Postgres};
use crate::process::{Launch, Process, retry_on_port_race};
use crate::scratch::Scratch;

/// Debian puts it where only root's PATH looks.
const DEBIAN_PROGRAM: &str = "/usr/sbin/pgbouncer";

/// A pool that lends a server connection for one transaction at a time, to every database.
#[derive(Debug)]
pub struct PgBouncer {
    _process: Process,
    port: Port,
    _scratch: Scratch,
}

impl PgBouncer {
    /// Starts a pool in front of `server`, and waits until it is ready.
    pub fn start(server: &Postgres) -> Self {
        let program = if Path::new(DEBIAN_PROGRAM).exists() {
            DEBIAN_PROGRAM
        } else {
            "pgbouncer"
        };
        let launch = Launch {
            program: program.into(),
            args: vec!["pgbouncer.ini".to_owned()],
            ready_line: "process up",
            stop_signal: "KILL",
        };
        retry_on_port_race(|| {
            let port = Port::claim();
            let scratch = Scratch::unprivileged("pgbouncer");
            scratch.write("pgbouncer.ini", &config(server, &port));
            Ok(Self {
                _process: launch.start(&scratch)?,
                port,
                _scratch: scratch,
            })
        })
    }

    /// Where the pool listens.
    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// `postgres://postgres@127.0.0.1:PORT/postgres`.
    pub fn url(&self) -> String {
        postgres::url(self.address())
    }

    /// [`Postgres::sql`], through the pool.
    pub fn sql(&self, statements: &str) -> String {
        postgres::psql(self.address(), statements)
    }
}

/// Round robin moves a client between server connections, which exposes reliance on session state.
fn config(server: &Postgres, port: &Port) -> String {
    format!(
        "[databases]\n\
         * = host=127.0.0.1 port={server_port} user=postgres\n\
         [pgbouncer]\n\
         listen_addr = 127.0.0.1\n\
         listen_port = {port}\n\
         unix_socket_dir =\n\
         auth_type = any\n\
         pool_mode = transaction\n\
         server_round_robin = 1\n\
         server_login_retry = 1\n\
         max_client_conn = 500\n",
        server_port = server.address().port(),
        port = port.number(),
    )
}
