//! Plain HTTP to a port on loopback.

use std::io::{Read, Write};
use std::net::TcpStream;

/// The status and the body, or `None` if nothing answers.
pub fn request(port: u16, method_and_path: &str, headers: &[(&str, &str)], body: &str) -> Option<(u16, String)> {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).ok()?;
    let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let length = body.len();
    // Version 1.0, so that the answer comes whole and ends with the connection.
    let request = format!(
        "{method_and_path} HTTP/1.0\r\nHost: 127.0.0.1:{port}\r\n{headers}Content-Length: {length}\r\n\r\n{body}"
    );
    stream.write_all(request.as_bytes()).ok()?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer).ok()?;
    let (head, body) = answer.split_once("\r\n\r\n")?;
    Some((head.split(' ').nth(1)?.parse().ok()?, body.to_owned()))
}

pub fn get(port: u16, path: &str) -> Option<(u16, String)> {
    request(port, &format!("GET {path}"), &[], "")
}
