//! A mail server on loopback that keeps what it is sent.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

pub struct Catcher {
    pub url: String,
    mails: Receiver<String>,
}

impl Catcher {
    /// It turns away its first `refusals` connections.
    pub fn start(refusals: usize) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("smtp://{}", listener.local_addr().unwrap());
        let (sender, mails) = channel();
        std::thread::spawn(move || {
            for (index, stream) in listener.incoming().enumerate() {
                let mut stream = stream.unwrap();
                if index < refusals {
                    stream.write_all(b"421 busy\r\n").unwrap();
                } else if sender.send(receive(stream)).is_err() {
                    return;
                }
            }
        });
        Self { url, mails }
    }

    /// The next mail, headers included.
    pub fn next(&self) -> String {
        self.mails.recv_timeout(Duration::from_secs(30)).expect("no mail arrived")
    }

    pub fn is_empty(&self) -> bool {
        self.mails.try_recv().is_err()
    }
}

fn receive(mut stream: TcpStream) -> String {
    let mut lines = BufReader::new(stream.try_clone().unwrap()).lines().map_while(Result::ok);
    let mut reply = |text: &str| drop(write!(stream, "{text}\r\n"));
    let mut mail = String::new();
    reply("220 ready");
    while let Some(command) = lines.next().filter(|command| command != "QUIT") {
        if command == "DATA" {
            reply("354 go on");
            mail = lines.by_ref().take_while(|line| line != ".").collect::<Vec<_>>().join("\n");
        }
        reply("250 ok");
    }
    reply("221 bye");
    // Undoes the quoted-printable encoding, as far as a link needs it.
    mail.replace("=\n", "").replace("=3D", "=")
}

pub fn token_in(mail: &str) -> String {
    mail.split_once("&token=").unwrap().1.lines().next().unwrap().to_owned()
}
