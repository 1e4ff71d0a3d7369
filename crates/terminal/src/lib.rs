//! Lets a host's output draw on the operator's terminal, and do nothing else there.
//!
//! The output is parsed, and what is known to be harmless is written out anew. So the terminal never
//! sees a part of a sequence, nor one that it could read in another way.

use std::collections::BTreeSet;

use anstyle_parse::{Params, Parser, Perform};

/// Bell, backspace, tab, the ends of lines, and the shifts to and from the characters for boxes.
const DRAWING_CONTROLS: std::ops::RangeInclusive<u8> = 0x07..=0x0f;
/// Cursor keys, scrolling, wrapping, the cursor's looks, margins, the other screen and whole frames.
const DRAWING_MODES: &[u16] = &[1, 4, 5, 6, 7, 12, 25, 45, 47, 69, 1047, 1048, 1049, 2026, 2027];
/// The modes that a shell expects to be on: wrapping, and a cursor that shows.
const USUALLY_ON: &[u16] = &[7, 25];
/// These are the operator's own choice, or no state at all, so they have no setting to go back to.
const NOT_UNDONE: &[u16] = &[4, 12, 1048, 2027];
/// With one of these on, the terminal reports the mouse, the focus, a paste, its theme or its size.
const REPORTING_MODES: &[u16] = &[9, 1000, 1002, 1003, 1004, 1005, 1006, 1007, 1015, 1016, 2004, 2031, 2048];
/// In characters. The parser's own bound is in bytes, and each invalid one grows to three.
const MAX_TITLE: usize = 250;

/// Who reads what the terminal types.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keyboard {
    /// The same program that prints. It may ask what is answered in numbers alone, such as where the cursor is.
    Shared,
    /// It may be the operator's shell, so the terminal is asked nothing.
    Apart,
}

/// It keeps its place, so a sequence may come in several parts.
pub struct Filter {
    parser: Parser,
    passed: Passed,
}

struct Passed {
    keyboard: Keyboard,
    text: String,
    /// The modes that are not as a shell expects them.
    changed: BTreeSet<u16>,
    /// What undoes each other change to how text is drawn.
    undoings: BTreeSet<&'static str>,
    /// How many ways to report keys are on the terminal's stack.
    key_modes: u16,
    modifies_keys: bool,
}

impl Filter {
    pub fn new(keyboard: Keyboard) -> Self {
        let (text, changed, undoings, key_modes, modifies_keys) = Default::default();
        Self {
            parser: Parser::default(),
            passed: Passed { keyboard, text, changed, undoings, key_modes, modifies_keys },
        }
    }

    /// What may be written of these bytes.
    pub fn pass(&mut self, bytes: &[u8]) -> String {
        for byte in bytes {
            self.parser.advance(&mut self.passed, *byte);
        }
        std::mem::take(&mut self.passed.text)
    }

    /// What gives the operator's shell its own screen back, and ends the reports that it would take for typing.
    pub fn ending(&self) -> String {
        let Passed { changed, undoings, key_modes, modifies_keys, .. } = &self.passed;
        let modes = changed
            .iter()
            .map(|mode| format!("\x1b[?{mode}{}", if USUALLY_ON.contains(mode) { 'h' } else { 'l' }));
        let modes = modes.chain(undoings.iter().map(|undoing| (*undoing).to_owned()));
        let keys = (*key_modes > 0).then(|| format!("\x1b[<{key_modes}u"));
        modes.chain(keys).chain(modifies_keys.then(|| "\x1b[>4m".to_owned())).collect()
    }
}

impl Passed {
    fn set_mode(&mut self, mode: u16, action: char) {
        let reports = REPORTING_MODES.contains(&mode) && self.keyboard == Keyboard::Shared;
        if !reports && !DRAWING_MODES.contains(&mode) {
            return;
        }
        if (action == 'h') == USUALLY_ON.contains(&mode) || NOT_UNDONE.contains(&mode) {
            self.changed.remove(&mode);
        } else {
            self.changed.insert(mode);
        }
        self.text += &format!("\x1b[?{mode}{action}");
    }

    /// Notes a sequence that changes how later text is drawn, or that changes it back.
    fn note_style(&mut self, marks: &[u8], numbers: &[u16], action: char) {
        let (undoing, is_changed) = match (marks, numbers, action) {
            (b"", _, 'm') => ("\x1b[m", numbers != [0]),
            // Setting the margins moves the cursor, so its place is kept meanwhile.
            (b"", _, 'r') => ("\x1b7\x1b[r\x1b8", numbers != [0]),
            (b"", [4], 'h' | 'l') => ("\x1b[4l", action == 'h'),
            (b" ", _, 'q') => ("\x1b[ q", numbers != [0]),
            (b"(", [], _) => ("\x1b(B", action == '0'),
            (b"", [], '=' | '>') => ("\x1b>", action == '='),
            (b"", [], '\x0e' | '\x0f') => ("\x0f", action == '\x0e'),
            _ => return,
        };
        if is_changed {
            self.undoings.insert(undoing);
        } else {
            self.undoings.remove(undoing);
        }
    }

    /// Whether the sequence chooses how keys are reported. It is noted, so that it can be undone.
    fn sets_keys(&mut self, marks: &[u8], numbers: &[u16], action: char) -> bool {
        match (marks, numbers, action) {
            (b">", [_], 'u') => self.key_modes = self.key_modes.saturating_add(1),
            (b"<", [count], 'u') => self.key_modes = self.key_modes.saturating_sub(*count.max(&1)),
            (b"=", _, 'u') => return self.key_modes > 0,
            (b">", [4, level @ ..], 'm') => self.modifies_keys = level.iter().any(|level| *level > 0),
            _ => return false,
        }
        true
    }
}

fn draws(marks: &[u8], numbers: &[u16], action: char) -> bool {
    match (marks, numbers, action) {
        // Colours, moves of the cursor, erasing, inserting, scrolling, tabs and margins.
        (
            b"",
            _,
            '@'..='M' | 'P' | 'S' | 'T' | 'X' | 'Z' | '`' | 'a' | 'b' | 'd'..='g' | 'm' | 'r' | 's' | 'u',
        ) => true,
        // The mode that inserts, and the stack of titles.
        (b"", [4], 'h' | 'l') | (b"", [22 | 23, ..], 't') => true,
        // Erasing again, the cursor's shape, and a soft reset.
        (b"?", _, 'J' | 'K') | (b" ", _, 'q') | (b"!", _, 'p') => true,
        _ => false,
    }
}

/// The cursor's place, the kind of terminal, its size, and its modes. No answer has text or a line's end.
fn asks_for_numbers(marks: &[u8], numbers: &[u16], action: char) -> bool {
    matches!(
        (marks, numbers, action),
        (b"", [5 | 6], 'n')
            | (b"" | b">", [0], 'c')
            | (b"", [14 | 16 | 18], 't')
            | (b"?", [0], 'u')
            | (b"?$", [_], 'p')
    )
}

impl Perform for Passed {
    fn print(&mut self, character: char) {
        match character {
            // These reorder what follows them. Joiners stay, since emoji and many scripts are made with them.
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => self.text.extend(character.escape_default()),
            _ if character.is_control() => {}
            _ => self.text.push(character),
        }
    }

    fn execute(&mut self, byte: u8) {
        if DRAWING_CONTROLS.contains(&byte) {
            self.note_style(b"", &[], byte.into());
            self.text.push(byte.into());
        }
    }

    fn esc_dispatch(&mut self, marks: &[u8], is_too_long: bool, action: u8) {
        let draws = matches!(
            (marks, action),
            (b"", b'7' | b'8' | b'D' | b'E' | b'H' | b'M' | b'c' | b'=' | b'>') | (b"(" | b")", b'0' | b'B')
        );
        if draws && !is_too_long {
            self.note_style(marks, &[], action.into());
            self.text += &format!("\x1b{}{}", marks.escape_ascii(), char::from(action));
        }
    }

    fn csi_dispatch(&mut self, parameters: &Params, marks: &[u8], is_too_long: bool, action: u8) {
        let action = char::from(action);
        let numbers: Vec<u16> = parameters.iter().flatten().copied().collect();
        let is_shared = self.keyboard == Keyboard::Shared;
        if is_too_long {
            return;
        }
        if matches!((marks, action), (b"?", 'h' | 'l')) {
            return numbers.into_iter().for_each(|mode| self.set_mode(mode, action));
        }
        if draws(marks, &numbers, action)
            || (is_shared
                && (asks_for_numbers(marks, &numbers, action) || self.sets_keys(marks, &numbers, action)))
        {
            self.note_style(marks, &numbers, action);
            let (before, after) = marks.split_at(marks.iter().take_while(|mark| **mark >= b'<').count());
            let group = |parts: &[u16]| Vec::from_iter(parts.iter().map(u16::to_string)).join(":");
            // The parser gives a lone 0 where there was no number.
            let written = if numbers == [0] {
                String::new()
            } else {
                Vec::from_iter(parameters.iter().map(group)).join(";")
            };
            self.text += &format!("\x1b[{}{written}{}{action}", before.escape_ascii(), after.escape_ascii());
        }
    }

    /// Only a title passes, which nothing can have read back. The rest reach the clipboard, files and more.
    fn osc_dispatch(&mut self, parts: &[&[u8]], _ends_with_a_bell: bool) {
        if let [b"0" | b"2", title @ ..] = parts {
            let title = String::from_utf8_lossy(&title.join(&b';')).replace(evidence::is_dangerous, "");
            self.text += &format!("\x1b]2;{title:.MAX_TITLE$}\x07");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// It is the same wherever a read ends.
    fn passed(keyboard: Keyboard, text: &str) -> String {
        let whole = Filter::new(keyboard).pass(text.as_bytes());
        for (first, second) in (0..text.len()).map(|at| text.as_bytes().split_at(at)) {
            let mut filter = Filter::new(keyboard);
            assert_eq!(filter.pass(first) + &filter.pass(second), whole);
        }
        whole
    }

    #[test]
    fn a_long_title_is_cut_short() {
        let title = [b"\x1b]0;".as_slice(), &[0xff; 900], b"\x07"].concat();
        assert_eq!(
            Filter::new(Keyboard::Apart).pass(&title),
            format!("\x1b]2;{}\x07", "\u{fffd}".repeat(250))
        );
    }

    #[test]
    fn what_draws_passes_as_it_is() {
        let text = "\x1b[1mbold\x1b[m \x1b[38;2;1;2;3m\x1b[4:3mé 👩\u{200d}🔬\r\n\t\x1b[?1049h\x1b[2J\x1b[3;4H\x1b[2 q\x1b(0q\x1b(B\x1b7\x1b]2;✳ a;b\x07";
        assert_eq!(passed(Keyboard::Apart, text), text);
    }

    #[test]
    fn nothing_reaches_the_clipboard_or_has_text_typed() {
        let sequences = [
            "\x1b]52;c;aGk=\x07",
            "\x1b]52;c;?\x1b\\",
            "\x1b]11;?\x07",
            "\x1b]1337;ReportCellSize\x07",
            "\x1b[21t",
            "\x1b[>q",
            "\x1b[5i",
            "\x1b[?5522h",
            "\x1bP$qm\x1b\\",
            "\x1b_Ga=q\x1b\\",
            "\x1bZ",
            "\x1b%@",
            "\x05",
            "\u{9d}",
        ];
        for sequence in sequences {
            assert_eq!(passed(Keyboard::Shared, &format!("a{sequence}b")), "ab", "{sequence:?}");
        }
        let endless = format!("\x1b]2;{}\x07", "a".repeat(1 << 16));
        assert!(Filter::new(Keyboard::Shared).pass(endless.as_bytes()).len() < 2000);
        assert_eq!(passed(Keyboard::Shared, "a\u{202e}b"), "a\\u{202e}b");
    }

    #[test]
    fn only_a_program_that_reads_the_keyboard_may_ask_for_numbers_and_reports() {
        let text = "\x1b[6n\x1b[c\x1b[?u\x1b[?2026$p\x1b[?1003h\x1b[?2004h\x1b[>1u\x1b[>4;2m\x1b[?2004l";
        assert_eq!(passed(Keyboard::Apart, text), "");
        let mut filter = Filter::new(Keyboard::Shared);
        assert_eq!(filter.pass(text.as_bytes()), text);
        assert_eq!(filter.ending(), "\x1b[?1003l\x1b[<1u\x1b[>4m");
    }

    #[test]
    fn the_ending_undoes_what_a_program_has_left_on_the_screen_and_no_more() {
        let mut filter = Filter::new(Keyboard::Apart);
        filter.pass(b"\x1b[?1049h\x1b[?25;7l\x1b[8m\x1b[2;9r\x1b(0");
        let ending = filter.ending();
        assert_eq!(ending, "\x1b[?7h\x1b[?25h\x1b[?1049l\x1b(B\x1b7\x1b[r\x1b8\x1b[m");
        filter.pass(ending.as_bytes());
        assert_eq!(filter.ending(), "");
    }

    #[test]
    fn filtering_random_bytes_again_changes_nothing() {
        let mut random = fastrand::Rng::with_seed(15);
        let alphabet = b"\x1b\x1b\x1b[[]P\\\x07\x05?>;:$ 0126chlmnpqtu\xc2\x9b\xe2\x80\xae";
        for _ in 0..2000 {
            let bytes: Vec<u8> = (0..40).filter_map(|_| random.choice(alphabet).copied()).collect();
            let once = Filter::new(Keyboard::Shared).pass(&bytes);
            assert_eq!(Filter::new(Keyboard::Shared).pass(once.as_bytes()), once, "{bytes:?}");
        }
    }
}
