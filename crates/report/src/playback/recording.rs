//! The agent's output as timed pieces, which hold only what its operator's terminal was given.

use evidence::{Bundle, Content, Event, Resize, Stream};
use terminal::{Filter, Keyboard};

use crate::text::is_dangerous;

/// The screen that output with no terminal is shown on.
const USUAL_SIZE: [u16; 2] = [100, 24];
const MAX_SIZE: [u16; 2] = [1000, 300];

#[derive(Debug, PartialEq)]
pub(crate) enum Piece {
    Text(String),
    /// Columns and rows.
    Resize([u16; 2]),
}

pub(crate) struct Recording {
    pub size: [u16; 2],
    /// Each with its time in milliseconds.
    pub pieces: Vec<(u64, Piece)>,
}

/// A time, and how many bytes had come by then.
type Moment = (u64, usize);

fn usable([columns, rows]: [u16; 2]) -> Option<[u16; 2]> {
    (columns > 0 && rows > 0).then(|| [columns.clamp(2, MAX_SIZE[0]), rows.min(MAX_SIZE[1])])
}

fn of_a_terminal(bytes: &[u8], moments: &[Moment], resizes: &[Resize]) -> Vec<(u64, Piece)> {
    let (mut filter, mut at, mut pieces) = (Filter::new(Keyboard::Apart), 0, Vec::new());
    let mut up_to = |end: usize| {
        let part = bytes.get(at..end.min(bytes.len())).unwrap_or_default();
        at += part.len();
        Piece::Text(filter.pass(part))
    };
    let mut resizes = resizes.iter().peekable();
    for (time, end) in moments.iter().copied() {
        while let Some(resize) = resizes.next_if(|resize| resize.byte < end as u64) {
            pieces.push((time, up_to(resize.byte as usize)));
            pieces.extend(usable(resize.size).map(|size| (time, Piece::Resize(size))));
        }
        pieces.push((time, up_to(end)));
    }
    pieces
}

/// A pipe has no screen, so an escape in it is shown as text.
fn of_a_pipe(bytes: &[u8], moments: &[Moment]) -> Vec<(u64, Piece)> {
    let (text, mut at) = (String::from_utf8_lossy(bytes), 0);
    let piece = |&(time, end): &Moment| {
        let part = text.get(at..text.floor_char_boundary(end)).unwrap_or_default();
        at += part.len();
        let mut shown = String::with_capacity(part.len());
        for character in part.chars() {
            match character {
                '\n' => shown.push_str("\r\n"),
                '\r' | '\t' => shown.push(character),
                _ if is_dangerous(character) => shown.extend(character.escape_default()),
                _ => shown.push(character),
            }
        }
        (time, Piece::Text(shown))
    };
    moments.iter().map(piece).collect()
}

/// The last moment takes in all that is left.
fn moments(timing: &str) -> Vec<Moment> {
    let moment = |line: &str| {
        line.split_once(' ').and_then(|(time, size)| Some((time.parse().ok()?, size.parse().ok()?)))
    };
    let mut all: Vec<Moment> = timing.lines().filter_map(moment).collect();
    all.push((all.last().map_or(0, |(time, _)| *time), usize::MAX));
    all
}

impl Recording {
    /// `events` are the agent's `process.output`.
    pub fn of(bundle: &Bundle, events: &[Event]) -> Self {
        let mut all = Self { size: USUAL_SIZE, pieces: Vec::new() };
        let read = |content: &Content| bundle.read(content).unwrap_or_default();
        for event in events {
            let Event::ProcessOutput { stream, content, timing, size, resizes, .. } = event else { continue };
            let moments = moments(&String::from_utf8_lossy(&timing.as_ref().map(read).unwrap_or_default()));
            all.pieces.extend(match stream {
                Stream::Terminal => of_a_terminal(&read(content), &moments, resizes),
                _ => of_a_pipe(&read(content), &moments),
            });
            all.size = size.and_then(usable).unwrap_or(all.size);
        }
        all.pieces.retain(|(_, piece)| *piece != Piece::Text(String::new()));
        all.pieces.sort_by_key(|(time, _)| *time);
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn joined(pieces: Vec<(u64, Piece)>) -> String {
        let shown = |(_, piece)| match piece {
            Piece::Text(text) => text,
            Piece::Resize(size) => format!("{size:?}"),
        };
        pieces.into_iter().map(shown).collect()
    }

    #[test]
    fn only_what_draws_stays_an_escape_wherever_a_piece_ends() {
        let bytes = "\x1b[31mré\x1b]52;c;aGk=\x07\x1b[6n\x1b[?2004h!".as_bytes();
        for end in 0..bytes.len() {
            let moments = moments(&format!("0 {end}"));
            assert_eq!(joined(of_a_terminal(bytes, &moments, &[])), "\x1b[31mré!");
            assert!(joined(of_a_pipe(bytes, &moments)).starts_with("\\u{1b}[31mré\\u{1b}]52"));
        }
    }

    #[test]
    fn a_new_size_comes_before_the_byte_that_was_drawn_for_it() {
        let resizes = [Resize { byte: 2, size: [40, 9] }, Resize { byte: 3, size: [0, 0] }];
        assert_eq!(joined(of_a_terminal(b"abcd", &moments("0 1\n5 4"), &resizes)), "ab[40, 9]cd");
    }
}
