//! What a host's output may do on the operator's terminal.

use terminal::{Filter, Keyboard};

/// Only whole, plain sequences pass, however the output is cut into pieces, and what has passed would pass again.
pub fn filter(bytes: &[u8]) {
    for keyboard in [Keyboard::Shared, Keyboard::Apart] {
        let passed = Filter::new(keyboard).pass(bytes);
        let mut filter = Filter::new(keyboard);
        assert_eq!(String::from_iter(bytes.chunks(3).map(|piece| filter.pass(piece))), passed);
        assert_eq!(Filter::new(keyboard).pass(passed.as_bytes()), passed);
        // Of the sequences that carry text, such as the clipboard's, only a whole title passes.
        let has_text = |sequence: &str| match sequence.strip_prefix("]2;") {
            Some(title) => title.chars().find(|one| one.is_control()) != Some('\x07'),
            None => sequence.starts_with([']', 'P', 'X', '^', '_']),
        };
        assert!(!passed.split('\x1b').skip(1).any(has_text), "{passed:?}");
        assert!(!passed.contains(|one| ('\u{7f}'..='\u{9f}').contains(&one)), "{passed:?}");
    }
}
