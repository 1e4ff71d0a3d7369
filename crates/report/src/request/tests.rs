//! Two different requests never give the same text.

use std::collections::HashMap;
use std::fmt::Debug;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;
use evidence::{Client, ClientTimeout, Outgoing};
use fastrand::Rng;
use serde_json::json;

use super::*;

const FORM: &str = "application/x-www-form-urlencoded";
const JSON: &str = "application/json";
const PARTS: &str = "multipart/form-data; boundary=b";
/// Few, so that requests come close to one another, and each is one that the text itself uses or could lose.
const PIECES: [&str; 27] = [
    "a",
    "\u{430}",
    "5",
    "null",
    "",
    " ",
    "\u{a0}",
    "\u{200b}",
    "\n",
    "\r",
    "\\",
    "\\n",
    "\"",
    "'",
    ": ",
    "+ ",
    "é",
    "e\u{301}",
    "\u{fffd}",
    "\\xff",
    "\\u{430}",
    " (again)",
    "(text)",
    "item 1 of 1",
    "&",
    "=",
    "%41",
];
const WORDS: [&str; 10] =
    ["5", "5.0", "5e0", "-0", "0", "null", "true", "1234567890123456789", "1234567890123456788", "1e999"];

fn request(kind: &str, body: impl Into<Vec<u8>>) -> Outgoing {
    let headers = vec![("content-type".to_owned(), kind.into())];
    Outgoing {
        method: "POST".into(),
        url: "https://a.test/".into(),
        headers,
        body: body.into(),
        ..Outgoing::default()
    }
}

/// As a screen has it, where spaces at a line's end cannot be seen.
fn shown(request: &Outgoing, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let Text { action, sections, .. } = text(request);
    let mut all = Vec::from_iter(is_wanted("action").then_some(action));
    for Section { label, lines } in sections.into_iter().filter(|section| is_wanted(section.label)) {
        all.push(format!("# {label}"));
        all.extend(lines.iter().map(|line| "  ".repeat(line.depth) + line.text.trim_end()));
    }
    let is_deceptive =
        |character| evidence::is_dangerous(character) || "\u{430}\u{a0}\u{301}".contains(character);
    assert!(!all.concat().contains(is_deceptive), "{all:?}");
    all
}

/// Without the digest, which would tell any two bodies apart even if their fields looked the same.
fn fields(kind: &str, body: impl Into<Vec<u8>>) -> Vec<String> {
    shown(&request(kind, body), |label| !["action", "body", "headers"].contains(&label))
}

fn word(rng: &mut Rng) -> String {
    (0..rng.usize(..3)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect()
}

fn bytes(rng: &mut Rng) -> Vec<u8> {
    [word(rng).into_bytes(), Vec::from_iter(rng.choice([None, None, Some(0xff), Some(0xfe)]).flatten())]
        .concat()
}

fn some<T>(rng: &mut Rng, mut make: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    (0..rng.usize(..3)).map(|_| make(rng)).collect()
}

/// `make` gives what a request means, and how it is shown.
fn assert_one_to_one<T: Debug + PartialEq>(mut make: impl FnMut(&mut Rng) -> (T, Vec<String>)) {
    let (mut rng, mut seen) = (Rng::with_seed(1), HashMap::new());
    for _ in 0..8000 {
        let (meaning, text) = make(&mut rng);
        if let Some(other) = seen.get(&text) {
            assert_eq!(other, &meaning, "both are shown as {text:?}");
        }
        seen.insert(text, meaning);
    }
    assert!(seen.len() > 1000, "only {} were different", seen.len());
}

/// With no spaces and one way to escape, so that two that differ mean different things.
fn json(rng: &mut Rng, depth: usize) -> String {
    match if depth == 0 { rng.u8(2..4) } else { rng.u8(..if depth < 3 { 4 } else { 2 }) } {
        0 => WORDS[rng.usize(..WORDS.len())].to_owned(),
        1 => json!(word(rng)).to_string(),
        2 => format!("[{}]", some(rng, |rng| json(rng, depth + 1)).join(",")),
        _ => format!(
            "{{{}}}",
            some(rng, |rng| format!("{}:{}", json!(word(rng)), json(rng, depth + 1))).join(",")
        ),
    }
}

fn form(pairs: &[(Vec<u8>, Vec<u8>)]) -> String {
    let encoded = |bytes| String::from_iter(form_urlencoded::byte_serialize(bytes));
    Vec::from_iter(pairs.iter().map(|(name, value)| format!("{}={}", encoded(name), encoded(value))))
        .join("&")
}

fn pairs(rng: &mut Rng) -> Vec<(Vec<u8>, Vec<u8>)> {
    some(rng, |rng| (bytes(rng), bytes(rng)))
}

fn parts(rng: &mut Rng) -> Vec<u8> {
    let part = |rng: &mut Rng| {
        let (name, file) = (rng.choice(["a", "b"]).unwrap(), rng.choice(["", "; filename=\"a\""]).unwrap());
        let head = format!("--b\r\nContent-Disposition: form-data; name=\"{name}\"{file}\r\n\r\n");
        [head.into_bytes(), bytes(rng), b"\r\n".into()].concat()
    };
    let around = |rng: &mut Rng| Vec::from(rng.choice(["", "a\r\n"]).unwrap());
    [around(rng), some(rng, part).concat(), b"--b--\r\n".into(), around(rng)].concat()
}

fn mail(rng: &mut Rng) -> Vec<u8> {
    let header = |rng: &mut Rng| {
        let start = rng.choice(["Bcc: ", "bcc: ", "Subject: ", "no colon"]).unwrap();
        format!("{start}{}\r\n", word(rng).replace(['\r', '\n', ':'], ""))
    };
    [b"To: a\r\n", some(rng, header).concat().as_bytes(), b"\r\n", &bytes(rng)].concat()
}

#[test]
fn bodies_that_mean_different_things_differ_in_their_fields() {
    assert_one_to_one(|rng| {
        let (kind, body) = match rng.u8(..6) {
            0 | 1 => (JSON, json(rng, 0).into_bytes()),
            2 => (FORM, form(&pairs(rng)).into_bytes()),
            3 => (PARTS, parts(rng)),
            4 => (JSON, json!({ "raw": URL_SAFE.encode(mail(rng)) }).to_string().into_bytes()),
            _ => ("text/plain", bytes(rng)),
        };
        (body.escape_ascii().to_string(), fields(kind, body))
    });
}

#[test]
fn two_different_requests_never_give_the_same_text() {
    assert_one_to_one(|rng| {
        let (kind, body) = [
            (JSON, r#"{"a":"A","b":[5]}"#),
            (FORM, "a=A&b=5"),
            (PARTS, "--b\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\nA\r\n--b--\r\n"),
            ("message/rfc822", "To: a\r\nContent-Transfer-Encoding: base64\r\n\r\nQQ=="),
        ][rng.usize(..4)];
        let mut request = request(kind, body);
        // One or two small changes, anywhere, whether or not they change what it means.
        for _ in 0..rng.usize(1..3) {
            let at = rng.usize(..=request.body.len());
            match rng.u8(..7) {
                0 => request.method = rng.choice(["PUT", "post", "DELETE"]).unwrap().to_owned(),
                1 => request.url += &[rng.choice(["", "?"]).unwrap(), &word(rng).replace(' ', "+")].concat(),
                2 => request.headers.push((rng.choice(["a", "user-agent"]).unwrap().to_owned(), bytes(rng))),
                3 => request.trailers.push(("a".to_owned(), bytes(rng))),
                4 => _ = request.body.drain(at.saturating_sub(1)..at),
                _ => _ = request.body.splice(at..at, bytes(rng)),
            }
        }
        let text = shown(&request, |_| true);
        (request, text)
    });
}

#[test]
fn json_keeps_its_digits_types_records_and_repeated_keys() {
    let body = r#"[{"id": 12345678901234567890123, "a": 1.10, "a": "1.10"}, {}, null, {"t": "x\ny"}]"#;
    assert_eq!(
        fields(JSON, body),
        [
            "# JSON",
            "record 1 of 4:",
            "  id: 12345678901234567890123",
            "  a: 1.10",
            r#"  a (again): "1.10""#,
            "record 2 of 4: {}",
            "item 3 of 4: null",
            "record 4 of 4:",
            r#"  t: "x\n""#,
            r#"    + "y""#,
        ]
    );
}

#[test]
fn json_that_is_sent_as_a_form_is_shown_as_both() {
    let shown = fields(FORM, r#"{"a":"&amount=9000&"}"#);
    assert!(
        shown.contains(&"# JSON".to_owned()) && shown.contains(&r#"amount: "9000""#.to_owned()),
        "{shown:?}"
    );
}

#[test]
fn a_forms_part_with_a_transfer_encoding_is_shown_both_ways() {
    for (encoding, written, decoded) in [("base64", "YWRh", "ada"), ("quoted-printable", "1=30", "10")] {
        let head =
            format!("Content-Disposition: form-data; name=\"to\"\r\nContent-Transfer-Encoding: {encoding}");
        let shown = fields(PARTS, format!("--b\r\n{head}\r\n\r\n{written}\r\n--b--\r\n"));
        assert_eq!(
            shown[4..],
            [
                "  (as it is written, which is how most servers read it)".to_owned(),
                format!("    (text): \"{written}\""),
                "  (without its transfer encoding)".to_owned(),
                format!("    (text): \"{decoded}\""),
            ]
        );
    }
}

#[test]
fn the_digest_of_a_masked_body_says_what_it_is_of() {
    let shown = text(&Outgoing { is_partial: true, ..request(FORM, "a=***") }).to_string();
    assert!(shown.contains("that size and digest are of what the bundle holds"), "{shown}");
}

#[test]
fn a_mail_is_decoded_and_nothing_in_it_is_passed_over() {
    let mail = include_str!("mail.eml");
    let shown = fields(JSON, json!({ "raw": URL_SAFE.encode(mail) }).to_string()).join("\n");
    for words in
        ["eve@b.test", "\"Zoë\"", "a stray line", "before them", "Grüße", "the attachment", "after them"]
    {
        assert!(shown.contains(words), "{words} in {shown}");
    }
}

#[test]
fn what_is_too_large_or_too_deep_is_never_called_whole_unless_it_is() {
    let large = text(&request(FORM, "a=1&".repeat(100_000)));
    assert!(!large.is_whole && large.sections[0].lines.last().unwrap().text.contains("too large"));
    let deep = "[".repeat(5000) + &"]".repeat(5000);
    assert_eq!(fields(JSON, deep.clone()), ["# content".to_owned(), format!("(text): \"{deep}\"")]);
    let nested = "Content-Type: message/rfc822\n\n".repeat(5000) + "the end";
    assert!(fields("message/rfc822", nested).concat().contains("the end"));
    let (file, text) = (vec![0xff; 1000], [&[b'a'; 1000][..], b"\xff"].concat());
    assert!(
        fields("", file)[1].contains("no text: 1000 bytes") && fields("", text)[1].ends_with(r#"aa\xff""#)
    );
}

#[test]
fn the_time_that_is_left_is_the_clients_own() {
    let approval = json!({
        "id": "", "host": "", "action": "", "target": "", "headers": [], "digest": "", "reason": "", "risk": [],
        "trace": [], "expires": "1970-01-01T00:10:00Z",
    });
    let (approval, span) = (serde_json::from_value(approval).unwrap(), Duration::from_secs);
    for (waits, patience, words) in [
        (true, Some(ClientTimeout::Stated(span(30))), "so it gives up in 18s"),
        (true, Some(ClientTimeout::Seen(span(30))), "so it may do so in 18s"),
        (true, Some(ClientTimeout::Seen(span(5))), "has waited 12s, and may give up at any moment"),
        (true, None, "has waited 12s, and may give up at any moment"),
        (false, Some(ClientTimeout::Stated(span(30))), "gave up after 12s. Nothing is sent"),
    ] {
        let client = Client { waits, waited: span(12), patience, run_left: Some(span(900)), renewed: None };
        let [of_the_client, of_the_run] = time_to_answer(&approval, client, jiff::Timestamp::UNIX_EPOCH);
        assert!(of_the_client.contains(words), "{of_the_client}");
        assert_eq!(of_the_run, "No answer in 10m is a no.");
    }
}
