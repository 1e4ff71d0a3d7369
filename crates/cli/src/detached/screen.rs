//! What a detached run's terminal shows, kept so that it can be drawn again.

use std::io;

const SCROLLBACK: usize = 2_000;
const WHERE_IS_THE_CURSOR: &str = "\x1b[6n";
const WHAT_ARE_YOU: &str = "\x1b[c";

pub(super) struct Screen {
    terminal: avt::Terminal,
    /// The start of a character whose end has not come yet.
    unfinished: Vec<u8>,
}

impl Screen {
    pub(super) fn new((rows, columns): (u16, u16)) -> io::Result<Self> {
        let terminal = avt::Terminal::with_scrollback(columns.into(), rows.into(), Some(SCROLLBACK));
        Ok(Self { terminal: terminal.map_err(io::Error::other)?, unfinished: Vec::new() })
    }

    /// Gives what a terminal would answer. Agents wait for these answers before they draw anything.
    pub(super) fn draw(&mut self, bytes: &[u8]) -> String {
        let mut bytes = [&std::mem::take(&mut self.unfinished), bytes].concat();
        let unfinished = bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        self.unfinished = bytes.split_off(bytes.len().saturating_sub(unfinished));
        let mut answers = String::new();
        for piece in String::from_utf8_lossy(&bytes).split_inclusive(['n', 'c']) {
            self.terminal.feed(piece);
            if piece.ends_with(WHERE_IS_THE_CURSOR) {
                let cursor = self.terminal.cursor();
                answers +=
                    &format!("\x1b[{};{}R", cursor.row.saturating_add(1), cursor.col.saturating_add(1));
            } else if piece.ends_with(WHAT_ARE_YOU) {
                answers += "\x1b[?62c";
            }
        }
        answers
    }

    pub(super) fn resize(&mut self, (rows, columns): (u16, u16)) {
        if rows > 0 && columns > 0 {
            self.terminal.resize(columns.into(), rows.into());
        }
    }

    /// What makes another terminal of this size show the same.
    pub(super) fn again(&self) -> String {
        // The dump also sets the cursor by a control string that few terminals know.
        let (dump, cursor) = (self.terminal.dump(), self.terminal.cursor());
        let mut parts = dump.split('\u{90}');
        let first = parts.next().unwrap_or_default();
        let rest: String = parts.filter_map(|part| Some(part.split_once('\u{9c}')?.1)).collect();
        format!(
            "\x1b[H\x1b[2J{first}{rest}\x1b[{};{}H",
            cursor.row.saturating_add(1),
            cursor.col.saturating_add(1)
        )
    }

    /// Everything shown so far, with no colours, and with wrapped lines whole.
    pub(super) fn text(&self) -> String {
        let line = |row: &avt::Row| {
            if row.wraps_to_next() { row.text() } else { format!("{}\n", row.text().trim_end()) }
        };
        self.terminal.primary_screen().all_rows().map(line).collect::<String>().trim_end().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::Screen;

    #[test]
    fn a_character_that_comes_in_two_pieces_is_whole() {
        let mut screen = Screen::new((5, 4)).unwrap();
        "größer".as_bytes().chunks(1).for_each(|byte| _ = screen.draw(byte));
        assert_eq!(screen.text(), "größer");
    }

    #[test]
    fn the_screen_is_drawn_again_with_no_control_string() {
        let (mut screen, mut other) = (Screen::new((5, 20)).unwrap(), Screen::new((5, 20)).unwrap());
        screen.draw(b"one\r\n\x1b[31m$ ");
        assert!(!screen.again().contains("$t"), "{:?}", screen.again());
        assert_eq!(other.draw((screen.again() + "\x1b[6n").as_bytes()), "\x1b[2;3R");
        assert_eq!(other.text(), "one\n$");
    }

    #[test]
    fn the_cursor_is_where_it_was_when_the_program_asked() {
        let mut screen = Screen::new((5, 20)).unwrap();
        assert_eq!(screen.draw(b"one\r\nab\x1b[6ncd\x1b[c"), "\x1b[2;3R\x1b[?62c");
    }
}
