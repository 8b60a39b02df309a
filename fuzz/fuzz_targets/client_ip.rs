//! Nothing that a client puts in `Forwarded` or `X-Forwarded-For` changes what a proxy adds to it.
#![no_main]

use std::net::{IpAddr, SocketAddr};

use http::{HeaderName, HeaderValue, Request};
use tollgate_http::ClientIp;

const FORWARDED: &str = "forwarded";
const LISTED: &str = "x-forwarded-for";

/// A header, what trusted proxies add to it, and the client that they mean.
const ADDITIONS: [(&str, &str, &str); 7] = [
    (LISTED, "192.0.2.1", "192.0.2.1"),
    (LISTED, "[2001:db8::7]:4711, 10.0.0.2", "2001:db8::7"),
    (FORWARDED, "for=192.0.2.1", "192.0.2.1"),
    (
        FORWARDED,
        r#"for="[2001:db8::7]:_port";proto=https, for=10.0.0.2"#,
        "2001:db8::7",
    ),
    (
        FORWARDED,
        r#"host="a,\"b;";For="192.0.2.1:80""#,
        "192.0.2.1",
    ),
    // A proxy that does not say whom it heard from stands for the client.
    (LISTED, "unknown, 10.0.0.2", "10.0.0.2"),
    (FORWARDED, "proto=https, for=10.0.0.2", "10.0.0.2"),
];

/// `None` if a server would not let these lines in.
fn client_of(header: &'static str, lines: &[&[u8]]) -> Option<IpAddr> {
    let (mut request, ()) = Request::new(()).into_parts();
    request
        .extensions
        .insert(SocketAddr::from(([10, 0, 0, 1], 80)));
    for line in lines {
        request
            .headers
            .append(header, HeaderValue::from_bytes(line).ok()?);
    }
    let reader = ClientIp::behind(["10.0.0.0/8"]).unwrap();
    let reader = reader.header(HeaderName::from_static(header));
    Some(reader.address(&request).unwrap())
}

libfuzzer_sys::fuzz_target!(|sent: &[u8]| {
    // Alone it is a proxy's word, and only then is it parsed as addresses.
    for header in [FORWARDED, LISTED] {
        if client_of(header, &[sent]).is_none() {
            return;
        }
    }
    for (header, added, client) in ADDITIONS {
        let client = Some(client.parse().unwrap());
        let one_line = [sent, b", ", added.as_bytes()].concat();
        assert_eq!(client_of(header, &[&one_line]), client);
        assert_eq!(client_of(header, &[sent, added.as_bytes()]), client);
    }
});
