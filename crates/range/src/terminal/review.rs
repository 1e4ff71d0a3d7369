//! Lets the operator answer an approval request at the terminal that the agent has.
//!
//! The agent's output is held back meanwhile, so it cannot draw over the approval request. It can make a terminal
//! send replies, but not a line that is the bare word `yes`.

use std::sync::MutexGuard;
use std::time::{Duration, Instant};

use control::Follower;
use evidence::{ApprovalRequest, Bundle, Client, Waiting};
use rustix::stdio::{stdin, stdout};

use crate::terminal::keys::{Key, read_keys};
use crate::terminal::sink::SCREEN;
use crate::terminal::sink::write_all;

/// Ends any sequence that the agent has begun, and undoes what could hide or redraw the text.
const TAKE_SCREEN: &str =
    "\x18\x1b\\\x1b[?2026l\x1b[?1049h\x1b[r\x1b[0m\x1b(B\x0f\x1b]110\x07\x1b]111\x07\x1b[?7h\x1b[2J\x1b[H";
const GIVE_BACK: &str = "\x1b[2J\x1b[?1049l";

/// Beside a page, the screen has two rows for the approval request's head, and three for the question.
const OTHER_ROWS: usize = 5;
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// Who answers, and how an approval request is shown to them.
#[derive(Clone)]
pub struct Reviewer {
    pub name: String,
    /// Two rows, which say how long there is to answer.
    pub head: fn(&ApprovalRequest, Client) -> String,
    /// Its text, or its raw bytes, in pages of so many rows.
    pub pages: fn(&Waiting, bool, usize) -> Vec<String>,
}

/// The stop key was pressed.
struct Stop;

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
    /// Asks about each pending approval request. False if the stop key was pressed.
    pub(crate) fn review(&self, gateway: &gateway::Switch) -> bool {
        let Some(_screen) = take_screen() else { return true };
        for (approval, client) in gateway.pending().into_iter().flatten() {
            let Some(request) = gateway.outgoing(&approval.id) else { continue };
            let settled = self.settle(gateway, &Waiting { approval, client, request });
            print(GIVE_BACK);
            if settled.is_err() {
                return false;
            }
        }
        true
    }

    fn settle(&self, gateway: &gateway::Switch, waiting: &Waiting) -> Result<(), Stop> {
        let Some(approves) = self.ask(gateway, waiting)? else { return Ok(()) };
        let answer = evidence::Answer::new(&waiting.approval.id, approves, self.name.clone(), None);
        let remark = control::Reception::from(gateway.answer(answer)).remark();
        let (is_taken, remark) = (remark.is_none(), remark.unwrap_or_default());
        let Ok(mut follower) = Follower::of(&Bundle::at(gateway.bundle().to_owned())) else { return Ok(()) };
        let mut shown = String::new();
        // The screen stays only while there is something that the person does not expect, or does not know yet.
        let is_over = || {
            let Some(fate) = follower.fate(&waiting.approval.id, true) else { return true };
            if fate.words != shown {
                let words = fate.words.replace(evidence::is_dangerous, " ");
                print(&format!("{TAKE_SCREEN}{remark}\n{words}\n\nEnter goes back to the agent. "));
                shown.clone_from(&fate.words);
            }
            is_taken && fate.is_as_answered()
        };
        read_line(is_over).map(drop)
    }

    /// Whether the person approves, or `None` if they leave it. They can only once they have had every page.
    fn ask(&self, gateway: &gateway::Switch, waiting: &Waiting) -> Result<Option<bool>, Stop> {
        let rows = rustix::termios::tcgetwinsize(stdin()).map_or(0, |size| usize::from(size.ws_row));
        let room = if rows > OTHER_ROWS { rows } else { 24 } - OTHER_ROWS;
        let (mut is_raw, mut pages, mut at) = (false, (self.pages)(waiting, false, room), 0);
        let mut remark = "";
        while let Some(page) = pages.get(at) {
            let is_last = at + 1 == pages.len();
            let other = if is_raw { "text for its fields" } else { "raw for its bytes" };
            let question = match is_last {
                true => format!("Type yes or no, {other}, or nothing to leave it, then Enter: "),
                false => format!(
                    "Page {} of {}. Enter shows the next, and the last one takes a yes.\nOr type no, or {other}: ",
                    at + 1,
                    pages.len()
                ),
            };
            let mut head = self.head_now(gateway, &waiting.approval);
            print(&format!("{TAKE_SCREEN}{head}\n{page}\n{}\n", std::mem::take(&mut remark)));
            // What was typed before the page is no answer to it. What is typed after the question is one.
            _ = rustix::termios::tcflush(stdin(), rustix::termios::QueueSelector::IFlush);
            print(&question);
            let keep_time = || {
                let now = self.head_now(gateway, &waiting.approval);
                if now != head {
                    print(&format!("\x1b7\x1b[H{}\x1b[K\x1b8", now.replace('\n', "\x1b[K\n")));
                    head = now;
                }
                false
            };
            match read_line(keep_time)?.as_deref() {
                Some(b"yes") if is_last => return Ok(Some(true)),
                Some(b"no") => return Ok(Some(false)),
                Some(word @ (b"raw" | b"text")) => {
                    (is_raw, at) = (word == b"raw", 0);
                    pages = (self.pages)(waiting, is_raw, room);
                }
                Some([_, ..]) if is_last => remark = "That is no answer.",
                Some(_) => at += 1,
                None => break,
            }
        }
        Ok(None)
    }

    fn head_now(&self, gateway: &gateway::Switch, approval: &ApprovalRequest) -> String {
        match gateway.pending().iter().flatten().find(|(own, _)| own.id == approval.id) {
            Some((_, client)) => (self.head)(approval, *client),
            None => format!("Approval request {} is no longer pending.\n", approval.id),
        }
    }
}

/// `None` on Ctrl-C, or once `is_over` says so, which is asked while no key comes. Whatever comes with an
/// escape sequence is no typing, and is passed over.
fn read_line(mut is_over: impl FnMut() -> bool) -> Result<Option<Vec<u8>>, Stop> {
    let (mut line, mut buffer) = (Vec::new(), [0; 4096]);
    while !is_over() {
        if !sandbox::readable_within(stdin(), Some(LOOK_EVERY)) {
            continue;
        }
        let chunk = read_keys(&mut buffer).filter(|chunk| !Key::STOP.is_in(chunk)).ok_or(Stop)?;
        for byte in chunk.iter().filter(|_| !chunk.contains(&0x1b)) {
            match byte {
                b'\r' | b'\n' => return Ok(Some(line)),
                0x03 => return Ok(None),
                0x7f | 0x08 if line.pop().is_some() => print("\x08 \x08"),
                b' '..=b'~' => {
                    line.push(byte.to_ascii_lowercase());
                    print(&char::from(*byte).to_string());
                }
                _ => {}
            }
        }
    }
    Ok(None)
}
