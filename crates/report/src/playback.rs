//! The agent's output over time: as pieces that only draw, and as the frames of a screen.

use std::sync::LazyLock;

use evidence::{Bundle, Content, Event, Stream};
use regex::Regex;
use serde::Serialize;

use crate::text::is_dangerous;

/// The screen that output with no terminal is shown on.
const USUAL_SIZE: [u16; 2] = [100, 24];
const MAX_FRAMES: usize = 400;
/// A page plays this much: the end, if there is more.
const MAX_PLAYED: usize = 2 << 20;

/// First what draws: colours, moves of the cursor, erasing, scrolling and the other screen. Then what a
/// program asks of a terminal, or sets in it, with no text of its own.
static SEQUENCE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(\x1b\[[0-9;:]{0,64}[mA-HJKLMPSTXdfr@su]|\x1b\[\?(?:25|7|47|1047|1049)[hl]|\x1b[78M])|\x1b\[[?<>=]?[0-9;]{0,32}[ $]?[hlumncqtp]|\x1b[=>]|\x1b\(B").ok()
});

pub(crate) struct Recording {
    pub size: [u16; 2],
    /// Each with its time in milliseconds.
    pub pieces: Vec<(u64, String)>,
}

fn push_text(text: &str, is_a_terminal: bool, shown: &mut String) {
    for character in text.chars() {
        match character {
            '\n' if !is_a_terminal => shown.push_str("\r\n"),
            '\n' | '\r' | '\t' => shown.push(character),
            '\x08' if is_a_terminal => shown.push(character),
            _ if is_dangerous(character) => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
}

/// `ends` are times, each with a number of bytes. Every escape that does not draw becomes text, or is left out.
fn pieces(bytes: &[u8], ends: &[(u64, usize)], is_a_terminal: bool) -> Vec<(u64, String)> {
    let text = String::from_utf8_lossy(bytes);
    let sequences =
        SEQUENCE.iter().filter(|_| is_a_terminal).flat_map(|pattern| pattern.captures_iter(&text));
    let mut sequences = sequences.filter_map(|found| Some((found.get(0)?.range(), found.get(1)))).peekable();
    let (mut at, last) = (0, ends.last().map_or(0, |(time, _)| *time));
    let mut piece = |(time, end): (u64, usize)| {
        let (end, mut shown) = (text.floor_char_boundary(end), String::new());
        while let Some((whole, drawing)) = sequences.next_if(|(whole, _)| whole.start < end) {
            push_text(text.get(at..whole.start).unwrap_or_default(), is_a_terminal, &mut shown);
            shown.extend(drawing.map(|drawing| drawing.as_str()));
            at = whole.end;
        }
        push_text(text.get(at..end).unwrap_or_default(), is_a_terminal, &mut shown);
        at = at.max(end);
        (time, shown)
    };
    ends.iter()
        .copied()
        .chain([(last, usize::MAX)])
        .map(&mut piece)
        .filter(|(_, shown)| !shown.is_empty())
        .collect()
}

impl Recording {
    /// `events` are the agent's `process.output`.
    pub fn of(bundle: &Bundle, events: &[Event]) -> Self {
        let mut all = Self { size: USUAL_SIZE, pieces: Vec::new() };
        let read = |content: &Content| bundle.read(content).unwrap_or_default();
        for event in events {
            let Event::ProcessOutput { stream, content, timing, size, .. } = event else { continue };
            let timing = String::from_utf8_lossy(&timing.as_ref().map(read).unwrap_or_default()).into_owned();
            let end = |line: &str| {
                line.split_once(' ').and_then(|(time, size)| Some((time.parse().ok()?, size.parse().ok()?)))
            };
            all.pieces.extend(pieces(
                &read(content),
                &timing.lines().filter_map(end).collect::<Vec<_>>(),
                *stream == Stream::Terminal,
            ));
            all.size = size
                .filter(|size| !size.contains(&0))
                .map_or(all.size, |[columns, rows]| [columns.clamp(2, 400), rows.min(150)]);
        }
        all.pieces.sort_by_key(|(time, _)| *time);
        all
    }
}

/// Text, and the names of its classes.
type Stretch = (String, String);
/// Its time, and the rows that differ from the frame before.
type Frame = (u64, Vec<(usize, Vec<Stretch>)>);

#[derive(Serialize)]
pub(crate) struct Film {
    pub rows: u16,
    pub is_cut: bool,
    pub frames: Vec<Frame>,
}

fn classes(pen: &avt::Pen) -> String {
    let colour = pen.foreground().and_then(|colour| {
        if let avt::Color::Indexed(number @ 0..16) = colour { Some(format!("c{}", number % 8)) } else { None }
    });
    let marks = [(pen.is_bold(), "bold"), (pen.is_faint(), "faint"), (pen.is_inverse(), "inverse")];
    colour
        .as_deref()
        .into_iter()
        .chain(marks.into_iter().filter(|(holds, _)| *holds).map(|(_, name)| name))
        .collect::<Vec<_>>()
        .join(" ")
}

fn stretches(row: &avt::Row) -> Vec<Stretch> {
    let text = |cells: &[avt::Cell]| {
        cells.iter().filter(|cell| cell.width() > 0).map(avt::Cell::char).collect::<String>()
    };
    let groups = row.cells().chunk_by(|one, next| one.pen() == next.pen());
    let mut all: Vec<Stretch> = groups
        .map(|cells| (text(cells), cells.first().map(|cell| classes(cell.pen())).unwrap_or_default()))
        .collect();
    if let Some((text, _)) = all.last_mut() {
        text.truncate(text.trim_end().len());
    }
    all
}

impl Film {
    /// `None` if nothing was printed.
    pub fn of(Recording { size: [columns, rows], mut pieces }: Recording) -> Option<Self> {
        let mut extra = pieces.iter().map(|(_, text)| text.len()).sum::<usize>().saturating_sub(MAX_PLAYED);
        let is_cut = extra > 0;
        for (_, text) in &mut pieces {
            extra = extra.saturating_sub(text.drain(..text.ceil_char_boundary(extra)).as_str().len());
        }
        pieces.retain(|(_, text)| !text.is_empty());
        let mut terminal = avt::Terminal::with_scrollback(columns.into(), rows.into(), Some(0))
            .ok()
            .filter(|_| !pieces.is_empty())?;
        let mut shown = vec![vec![Stretch::default()]; rows.into()];
        let mut frame = |some: &[(u64, String)]| {
            for (_, text) in some {
                terminal.feed(text.as_str());
            }
            let now = terminal.screen().visible_rows().map(stretches).zip(&mut shown).enumerate();
            let changed = now
                .filter(|(_, (new, old))| new != *old)
                .map(|(at, (new, old))| (old.clone_from(&new), (at, new)).1);
            (some.last().map_or(0, |(time, _)| *time), changed.collect())
        };
        Some(Self {
            rows,
            is_cut,
            frames: pieces.chunks(pieces.len().div_ceil(MAX_FRAMES)).map(&mut frame).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_draws_stays_an_escape_wherever_a_piece_ends() {
        let bytes = b"\x1b[31mred\x1b]0;title\x07\x1b[6n\x1b[?2004h\xc2\x9b!";
        for end in 0..bytes.len() {
            let whole = |is_a_terminal| {
                super::pieces(bytes, &[(0, end)], is_a_terminal)
                    .into_iter()
                    .map(|(_, text)| text)
                    .collect::<String>()
            };
            assert_eq!(whole(true), "\x1b[31mred\\u{1b}]0;title\\u{7}\\u{9b}!");
            assert!(!whole(false).contains('\x1b'));
        }
    }
}
