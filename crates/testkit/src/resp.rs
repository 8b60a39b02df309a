//! Just enough of the Redis protocol to set servers up and look inside them.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};

use crate::PATIENCE;

/// What Redis answered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    /// No value.
    Nil,
    /// A number.
    Integer(i64),
    /// A status or a string, with invalid UTF-8 replaced.
    Text(String),
    /// An error message.
    Error(String),
    /// A list of replies.
    Array(Vec<Reply>),
}

impl Reply {
    /// The text. Panics on any other reply.
    #[track_caller]
    pub fn text(&self) -> &str {
        match self {
            Self::Text(text) => text,
            other => panic!("expected text, got {other:?}"),
        }
    }

    /// The number. Panics on any other reply.
    #[track_caller]
    pub fn integer(&self) -> i64 {
        match self {
            Self::Integer(number) => *number,
            other => panic!("expected a number, got {other:?}"),
        }
    }

    /// The list. Panics on any other reply.
    #[track_caller]
    pub fn array(&self) -> &[Reply] {
        match self {
            Self::Array(items) => items,
            other => panic!("expected a list, got {other:?}"),
        }
    }
}

/// Sends one command on a connection of its own, after `AUTH` if there is a password.
pub(crate) fn send(to: SocketAddr, password: Option<&str>, words: &[&str]) -> io::Result<Reply> {
    let stream = TcpStream::connect(to)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    let mut connection = BufReader::new(stream);
    if let Some(password) = password {
        exchange(&mut connection, &["AUTH", password])?;
    }
    exchange(&mut connection, words)
}

fn exchange(connection: &mut BufReader<TcpStream>, words: &[&str]) -> io::Result<Reply> {
    let mut request = format!("*{}\r\n", words.len());
    for word in words {
        request += &format!("${}\r\n{word}\r\n", word.len());
    }
    connection.get_mut().write_all(request.as_bytes())?;
    read_reply(connection)
}

fn read_reply(input: &mut impl BufRead) -> io::Result<Reply> {
    let mut line = String::new();
    input.read_line(&mut line)?;
    let Some((kind, rest)) = line.trim_end().split_at_checked(1) else {
        return Err(io::ErrorKind::UnexpectedEof.into());
    };
    let number = || rest.parse::<i64>().map_err(io::Error::other);
    match kind {
        "+" => Ok(Reply::Text(rest.to_owned())),
        "-" => Ok(Reply::Error(rest.to_owned())),
        ":" => Ok(Reply::Integer(number()?)),
        "$" | "*" if number()? < 0 => Ok(Reply::Nil),
        "$" => {
            let length = number()? as usize;
            let mut bytes = vec![0; length + "\r\n".len()];
            input.read_exact(&mut bytes)?;
            let text = String::from_utf8_lossy(&bytes[..length]);
            Ok(Reply::Text(text.into_owned()))
        }
        "*" => {
            let items = (0..number()?).map(|_| read_reply(input));
            Ok(Reply::Array(items.collect::<io::Result<_>>()?))
        }
        _ => Err(io::Error::other(format!("not a Redis reply: {line:?}"))),
    }
}
