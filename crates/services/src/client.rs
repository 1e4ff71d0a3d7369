//! The HTTP client with which a service asks another host, or the gateway.

use std::error::Error;
use std::io;

use reqwest::blocking::{Client, ClientBuilder};

/// A client for `http://` alone. It loads no certificates, of which an image may have none.
pub(crate) fn cleartext() -> ClientBuilder {
    Client::builder().no_proxy().tls_certs_only([])
}

/// The client's own message names only the URL, so its causes are added.
pub fn with_causes(error: reqwest::Error) -> io::Error {
    io::Error::other(told_in_full(&error))
}

/// The error's message, and that of each of its causes.
pub fn told_in_full(error: &dyn Error) -> String {
    let causes = std::iter::successors(Some(error), |error| (*error).source());
    Vec::from_iter(causes.map(ToString::to_string)).join(": ")
}

/// Serves one response to each connection, from its status code on, and reports each request.
#[cfg(test)]
pub(crate) fn test_server<const N: usize>(
    responses: [String; N],
) -> (std::net::SocketAddr, std::sync::mpsc::Receiver<String>) {
    use std::io::{BufRead, Read, Write};
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (report, requests)) = (listener.local_addr().unwrap(), std::sync::mpsc::channel());
    std::thread::spawn(move || {
        for response in responses {
            let (mut stream, mut request) = (io::BufReader::new(listener.accept().unwrap().0), String::new());
            while !request.ends_with("\r\n\r\n") && stream.read_line(&mut request).unwrap() > 0 {}
            let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            (&mut stream).take(length.unwrap_or(0)).read_to_string(&mut request).unwrap();
            report.send(request).unwrap();
            write!(stream.get_mut(), "HTTP/1.0 {response}").unwrap();
        }
    });
    (address, requests)
}
