//! The list of hosts, from the URL's own and the options `host`, `hostaddr` and `port`.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};

use super::invalid;
use super::options::{Label, OptionValue};
use super::url::Url;
use crate::base::InvalidInput;

pub(super) const DEFAULT_PORT: u16 = 5432;

#[derive(Debug, Clone)]
pub(crate) struct Endpoint {
    /// A name, an address, or the folder of a Unix socket.
    pub name: String,
    /// Stands in for looking the name up.
    pub address: Option<IpAddr>,
    pub port: Option<u16>,
}

impl Endpoint {
    pub fn new(name: &str, port: Option<u16>) -> Endpoint {
        Endpoint {
            name: name.to_owned(),
            address: None,
            port,
        }
    }

    pub fn port(&self) -> u16 {
        self.port.unwrap_or(DEFAULT_PORT)
    }

    pub fn is_socket(&self) -> bool {
        self.name.starts_with('/') && self.address.is_none()
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name.parse::<Ipv6Addr>() {
            Ok(_) => write!(f, "[{}]", self.name)?,
            Err(_) => f.write_str(&self.name)?,
        }
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

pub(super) fn take(
    url: &mut Url,
    warnings: &mut Vec<String>,
) -> Result<Vec<Endpoint>, InvalidInput> {
    let mut hosts = std::mem::take(&mut url.hosts);
    let mut added = Vec::new();
    for value in url.options.take_all("host")? {
        added.extend(read_list(&value)?);
    }
    let addresses = read_addresses(&url.options.take_all("hostaddr")?)?;
    let is_named = |hosts: &[Endpoint]| hosts.iter().any(|host| !host.name.is_empty());
    if is_named(&hosts) && is_named(&added) {
        warnings.push(
            "the PostgreSQL URL has a host before its path and another in host=; tollgate tries \
             both in that order, where psql uses only the second, so remove one"
                .to_owned(),
        );
    } else if !is_named(&hosts) && !is_named(&added) {
        added = Vec::from_iter(
            addresses
                .iter()
                .map(|it| Endpoint::new(&it.to_string(), None)),
        );
    }

    // As in `postgres://:5433/shop?host=/run/postgresql`.
    if hosts.len() == 1 || !is_named(&hosts) {
        for (host, before_path) in added.iter_mut().zip(hosts.iter().cycle()) {
            host.port = host.port.or(before_path.port);
        }
    }
    let ported = if added.is_empty() {
        &mut hosts
    } else {
        &mut added
    };
    set_ports(ported, &url.options.take_all("port")?)?;
    hosts.append(&mut added);
    hosts.retain(|host| !host.name.is_empty());

    if hosts.is_empty() {
        return Err(invalid(
            "the host is missing, and PGHOST gives none; \
             for a Unix socket, add ?host=/var/run/postgresql",
        ));
    }
    if !addresses.is_empty() && addresses.len() != hosts.len() {
        return Err(invalid("hostaddr must have one address for each host"));
    }
    for (host, address) in hosts.iter_mut().zip(addresses) {
        host.address = Some(address);
    }
    Ok(hosts)
}

/// libpq's `a,b`, or SQLAlchemy's `a:5433`.
fn read_list(value: &OptionValue) -> Result<Vec<Endpoint>, InvalidInput> {
    // A folder's name may hold anything, and Cloud SQL's have colons.
    if value.text.starts_with('/') && !value.text.contains(",/") {
        return Ok(vec![Endpoint::new(&value.text, None)]);
    }
    let read = |text: &str| {
        if text.starts_with('/') || (text.matches(':').count() > 1 && !text.starts_with('[')) {
            return Ok(Endpoint::new(text, None));
        }
        let (name, port) = split_port(text, &value.label)?;
        Ok(Endpoint::new(name, port))
    };
    value.text.split(',').map(read).collect()
}

fn read_addresses(values: &[OptionValue]) -> Result<Vec<IpAddr>, InvalidInput> {
    let mut addresses = Vec::new();
    for value in values.iter().filter(|value| !value.text.is_empty()) {
        for text in value.text.split(',') {
            let address = text.parse();
            addresses.push(address.map_err(|_| value.error("must hold IP addresses"))?);
        }
    }
    Ok(addresses)
}

fn set_ports(hosts: &mut [Endpoint], values: &[OptionValue]) -> Result<(), InvalidInput> {
    let mut ports = Vec::new();
    for value in values {
        for text in value.text.split(',') {
            ports.push(read_port(text, &value.label)?);
        }
    }
    if ports.len() > 1 && ports.len() != hosts.len() {
        return Err(values[0].error("must have one port, or one for each host"));
    }
    for (host, port) in hosts.iter_mut().zip(ports.into_iter().cycle()) {
        host.port = port;
    }
    Ok(())
}

/// Reads `NAME`, `NAME:PORT`, `[ADDRESS]` or `[ADDRESS]:PORT`.
pub(super) fn split_port<'a>(
    text: &'a str,
    label: &Label,
) -> Result<(&'a str, Option<u16>), InvalidInput> {
    let (name, port) = match text.strip_prefix('[').and_then(|it| it.split_once(']')) {
        Some((address, rest)) => (address, rest.strip_prefix(':').unwrap_or(rest)),
        None => text.split_once(':').unwrap_or((text, "")),
    };
    Ok((name, read_port(port, label)?))
}

fn read_port(text: &str, label: &Label) -> Result<Option<u16>, InvalidInput> {
    if text.is_empty() {
        return Ok(None);
    }
    let port = text.parse().map(Some);
    port.map_err(|_| label.error("is invalid: a port is a number up to 65535"))
}
