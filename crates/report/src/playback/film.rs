//! Plays a recording on a terminal emulator, and keeps what its screen showed.

use std::time::{Duration, Instant};

use serde::Serialize;

use super::colours;
use super::recording::{Piece, Recording};
use crate::text::is_dangerous;

const MAX_FRAMES: usize = 400;
/// Once the frames hold this many bytes, only the last is still kept.
const MAX_KEPT: usize = 16 << 20;
const SCROLLBACK: usize = 5000;
/// A few bytes can clear a large screen, so the size of a recording does not bound its time.
const PATIENCE: Duration = Duration::from_secs(20);
/// The time is looked at after each so many bytes.
const BITE: usize = 4096;

/// Text, and its style.
type Stretch = (String, String);
/// Its time, how many rows the screen has, and those that differ from the frame before.
type Frame = (u64, usize, Vec<(usize, Vec<Stretch>)>);

#[derive(Default, Serialize)]
pub(crate) struct Film {
    frames: Vec<Frame>,
    /// The end of the recording was not reached.
    is_cut: bool,
    /// What has scrolled off the screen, and then the screen.
    #[serde(skip)]
    pub text: String,
    #[serde(skip)]
    shown: Vec<Vec<Stretch>>,
    #[serde(skip)]
    kept: usize,
}

fn text_of(cells: &[avt::Cell]) -> String {
    let characters = cells.iter().filter(|cell| cell.width() > 0).map(avt::Cell::char);
    characters.map(|own| if is_dangerous(own) { char::REPLACEMENT_CHARACTER } else { own }).collect()
}

fn stretches(row: &avt::Row) -> Vec<Stretch> {
    let is_drawn =
        |cell: &avt::Cell| cell.char() != ' ' || cell.pen().background().is_some() || cell.pen().is_inverse();
    let drawn = row.cells().get(..row.cells().iter().rposition(is_drawn).map_or(0, |last| last + 1));
    let groups = drawn.unwrap_or_default().chunk_by(|one, next| one.pen() == next.pen());
    groups.filter_map(|cells| Some((text_of(cells), colours::style(cells.first()?.pen())))).collect()
}

/// False if the time was up first.
fn play(terminal: &mut avt::Terminal, piece: &Piece, deadline: Instant) -> bool {
    match piece {
        Piece::Resize([columns, rows]) => terminal.resize((*columns).into(), (*rows).into()),
        Piece::Text(text) => {
            let mut rest = text.as_str();
            while !rest.is_empty() && Instant::now() < deadline {
                let (bite, more) = rest.split_at(rest.ceil_char_boundary(BITE));
                terminal.feed(bite);
                rest = more;
            }
        }
    }
    Instant::now() < deadline
}

impl Film {
    /// `None` if nothing was printed.
    pub fn of(Recording { size: [columns, rows], pieces }: Recording) -> Option<Self> {
        let (end, _) = pieces.last()?;
        let mut terminal =
            avt::Terminal::with_scrollback(columns.into(), rows.into(), Some(SCROLLBACK)).ok()?;
        let (mut film, deadline) = (Self::default(), Instant::now() + PATIENCE);
        let step = pieces.len().div_ceil(MAX_FRAMES);
        for (at, (time, piece)) in pieces.iter().enumerate() {
            film.is_cut = !play(&mut terminal, piece, deadline);
            if film.is_cut {
                break;
            }
            if at % step == 0 && at + 1 < pieces.len() && film.kept < MAX_KEPT {
                film.add_frame(*time, &terminal);
            }
        }
        film.add_frame(*end, &terminal);
        let line = |row: &avt::Row| match text_of(row.cells()) {
            text if row.wraps_to_next() => text,
            text => format!("{}\n", text.trim_end()),
        };
        film.text = terminal.primary_screen().all_rows().map(line).collect::<String>().trim_end().to_owned();
        Some(film)
    }

    fn add_frame(&mut self, time: u64, terminal: &avt::Terminal) {
        let now = Vec::from_iter(terminal.screen().visible_rows().map(stretches));
        let changed = now.iter().enumerate().filter(|(at, row)| self.shown.get(*at) != Some(row));
        let changed = Vec::from_iter(changed.map(|(at, row)| (at, row.clone())));
        let all = changed.iter().flat_map(|(_, row)| row);
        self.kept += all.map(|(text, style)| size_of::<Stretch>() + text.len() + style.len()).sum::<usize>();
        self.frames.push((time, now.len(), changed));
        self.shown = now;
    }
}
