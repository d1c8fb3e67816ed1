//! Stands between the agent and the server, to see what arrives and to answer in its place.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::model::{Reply, Request};

/// The answer of the server at `url` to a request that a mock received.
pub fn forward(request: &Request, url: &str) -> Reply {
    let body = request.body.to_string();
    let head = request.head.lines().filter(|line| !line.is_empty() && !line.starts_with("content-length"));
    let head = Vec::from_iter(head).join("\r\n");
    let mut server = TcpStream::connect(url.trim_start_matches("http://")).unwrap();
    write!(server, "{head}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
    let mut response = String::new();
    server.read_to_string(&mut response).unwrap();
    Reply::raw(response)
}
