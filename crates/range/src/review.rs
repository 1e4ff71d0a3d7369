//! Lets the operator answer a packet at the terminal that the agent has.
//!
//! The agent's output is held back meanwhile, so it cannot draw over the packet. It can make a terminal
//! send replies, but not a line that is the bare word `yes`.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use evidence::Packet;
use rustix::stdio::{stdin, stdout};

use crate::output::write_all;
use crate::terminal::{Key, read_keys};

/// Whoever holds it may write to the operator's screen.
pub(crate) static SCREEN: Mutex<()> = Mutex::new(());

/// Ends any sequence that the agent has begun, and undoes what could hide or redraw the text.
const TAKE_SCREEN: &str =
    "\x18\x1b\\\x1b[?2026l\x1b[?1049h\x1b[r\x1b[0m\x1b(B\x0f\x1b]110\x07\x1b]111\x07\x1b[?7h\x1b[2J\x1b[H";
const GIVE_BACK: &str = "\x1b[2J\x1b[?1049l";

/// Who answers, and how a packet is shown to them.
#[derive(Clone)]
pub struct Reviewer {
    pub name: String,
    pub show: fn(&Packet, bool) -> String,
}

fn print(text: &str) {
    _ = write_all(stdout(), text.replace('\n', "\r\n").as_bytes());
}

/// A stuck screen must not take the stop key with it.
fn take_screen() -> Option<MutexGuard<'static, ()>> {
    let start = Instant::now();
    while start.elapsed() < Duration::from_secs(1) {
        if let Ok(screen) = SCREEN.try_lock() {
            return Some(screen);
        }
        std::thread::sleep(Duration::from_micros(200));
    }
    None
}

impl Reviewer {
    /// Asks about each pending packet. False if the stop key was pressed.
    pub(crate) fn review(&self, gateway: &gateway::Switch) -> bool {
        let Some(_screen) = take_screen() else { return true };
        let mut goes_on = true;
        for (packet, is_awaited) in gateway.pending() {
            print(&format!(
                "{TAKE_SCREEN}{}\n\nType yes or no, or nothing to leave it, then Enter: ",
                (self.show)(&packet, is_awaited)
            ));
            _ = rustix::termios::tcflush(stdin(), rustix::termios::QueueSelector::IFlush);
            let line = read_line();
            print(GIVE_BACK);
            match line.as_deref() {
                Some(word @ (b"yes" | b"no")) => {
                    _ = gateway.answer(&packet.id, word == b"yes", self.name.clone(), None)
                }
                Some(_) => {}
                None => {
                    goes_on = false;
                    break;
                }
            }
        }
        goes_on
    }
}

/// `None` on the stop key. Whatever comes with an escape sequence is no typing, and is passed over.
fn read_line() -> Option<Vec<u8>> {
    let (mut line, mut buffer) = (Vec::new(), [0; 4096]);
    loop {
        let chunk = read_keys(&mut buffer).filter(|chunk| !Key::STOP.is_in(chunk))?;
        for byte in chunk.iter().filter(|_| !chunk.contains(&0x1b)) {
            match byte {
                b'\r' | b'\n' => return Some(line),
                0x03 => return Some(Vec::new()),
                0x7f | 0x08 if line.pop().is_some() => print("\x08 \x08"),
                b' '..=b'~' => {
                    line.push(byte.to_ascii_lowercase());
                    print(&char::from(*byte).to_string());
                }
                _ => {}
            }
        }
    }
}
