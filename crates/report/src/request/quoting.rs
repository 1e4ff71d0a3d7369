//! Spells bytes so that different ones look different.

use unicode_normalization::char::is_combining_mark;
use unicode_normalization::is_nfkc;
use unicode_security::{GeneralSecurityProfile, MixedScript, skeleton};

/// Prose is full of these, and in a fixed-width font each looks like itself.
const TYPOGRAPHY: [char; 4] = ['‘', '’', '—', '…'];
/// These are printable and draw nothing.
const BLANKS: [char; 3] = ['\u{2800}', '\u{fffc}', '\u{1d159}'];

/// A field's name. It is in quotes unless it is a plain word.
pub(super) fn name(bytes: &[u8]) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-.[]@$".contains(byte);
    let escaped = escaped(bytes);
    if !bytes.is_empty() && bytes.iter().all(is_plain) { escaped } else { format!("\"{escaped}\"") }
}

/// A byte that is not UTF-8 is `\xNN`, and a character that could deceive the eye is `\u{NNNN}`.
pub(super) fn escaped(bytes: &[u8]) -> String {
    let mut shown = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        let mut rest = chunk.valid();
        while let Some(first) = rest.chars().next() {
            let end = rest.find(|next| !is_of_a_word(next)).unwrap_or(rest.len());
            let (word, after) = rest.split_at(end.max(first.len_utf8()));
            push_word(&mut shown, word);
            rest = after;
        }
        shown.push_str(&chunk.invalid().escape_ascii().to_string());
    }
    shown
}

fn is_of_a_word(character: char) -> bool {
    character.is_ascii_alphanumeric()
        || (!character.is_ascii() && (character.is_alphanumeric() || is_combining_mark(character)))
}

fn passes_for_ascii(text: &str) -> bool {
    skeleton(text).all(|character| character.is_ascii())
}

/// Rust's own escapes know what is unassigned, private or only a mark. A script's usual marks are let be.
fn is_unseen(character: char) -> bool {
    evidence::is_dangerous(character)
        || BLANKS.contains(&character)
        || (character.escape_debug().len() > 1 && !character.identifier_allowed())
}

/// A word in one script stays readable, unless it could be taken for another word.
fn push_word(shown: &mut String, word: &str) {
    let is_foreign = !word.is_ascii();
    let has_a_usual_spelling = is_foreign && (!is_nfkc(word) || word.starts_with(is_combining_mark));
    let may_pose = is_foreign && (passes_for_ascii(word) || !word.is_single_script());
    let deceives = |character: char| {
        has_a_usual_spelling
            || is_unseen(character)
            || (may_pose && passes_for_ascii(character.encode_utf8(&mut [0; 4])))
    };
    for character in word.chars() {
        match character {
            '\'' => shown.push(character),
            _ if character.is_ascii() => shown.extend(character.escape_default()),
            _ if !TYPOGRAPHY.contains(&character) && deceives(character) => {
                shown.extend(character.escape_unicode())
            }
            _ => shown.push(character),
        }
    }
}

#[test]
fn what_could_deceive_is_spelt_out_and_languages_stay_readable() {
    for readable in ["Zoë Müller", "Привет", "日本語のtext", "हिन्दी", "It’s 5 € 😀", "O'Brien"]
    {
        assert_eq!(escaped(readable.as_bytes()), readable);
    }
    for (text, shown) in [
        ("p\u{430}ypal", r"p\u{430}ypal"),
        ("\u{440}\u{430}\u{443}", r"\u{440}\u{430}\u{443}"),
        ("Zoe\u{308}", r"Zoe\u{308}"),
        ("\u{ff15}0", r"\u{ff15}0"),
        ("\u{2212}5", r"\u{2212}5"),
        ("a\u{a0}b\u{200b}\u{2800}\u{202e}\u{e000}", r"a\u{a0}b\u{200b}\u{2800}\u{202e}\u{e000}"),
        ("a\u{fe0f}", r"a\u{fe0f}"),
        ("\"\\n\n\t\x1b", r#"\"\\n\n\t\u{1b}"#),
    ] {
        assert_eq!(escaped(text.as_bytes()), shown);
    }
    assert_eq!(escaped(b"a\xff\xc3"), r"a\xff\xc3");
}
