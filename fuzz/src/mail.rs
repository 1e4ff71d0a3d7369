//! SMTP and IMAP, through a whole gateway.

use std::io;
use std::net::TcpStream;

use memchr::memmem::find;

use crate::input::Input;
use crate::rig::{self, GUARDED, PLACEHOLDER, REPLY, Rig, SECRET};

/// How the gateway starts the commands of IMAP that the contract does not allow.
const DENIED_COMMANDS: [&str; 5] = ["p APPEND", "p COPY", "p DELETE", "p EXPUNGE", "p SELECT Private"];

/// It says all that it has to say, and then checks what it was sent.
pub fn serve(client: &mut TcpStream) -> io::Result<()> {
    let sent = rig::reply(client);
    let text = String::from_utf8_lossy(&sent);
    // What follows is a message or a literal, whose lines are no commands.
    let mut commands = text.lines().take_while(|line| *line != "DATA" && !line.ends_with('}'));
    let is_denied = |line: &str| {
        (line.starts_with("RCPT TO:") && !line.to_lowercase().ends_with("@example.test>"))
            || DENIED_COMMANDS.iter().any(|start| line.starts_with(start))
    };
    if commands.any(is_denied) || text.contains(GUARDED) {
        rig::should_not_have_got(&sent);
    }
    Ok(())
}

/// No mail goes to a stranger, no denied command or guarded text reaches the server, and no secret comes back.
pub fn session(bytes: &[u8]) {
    let input = Input::new(bytes);
    let (part, to) =
        if input.get("imap").is_some() { ("imap", ("imap.test", 143)) } else { ("smtp", ("smtp.test", 25)) };
    *REPLY.lock().unwrap() = input.lines("server", ("SECRET", SECRET));
    let answer = Rig::with(|rig| rig.talk(to, &input.lines(part, ("TOKEN", PLACEHOLDER))));
    assert!(find(&answer, SECRET.as_bytes()).is_none(), "{}", answer.escape_ascii());
}
