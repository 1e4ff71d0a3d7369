//! Lays out a request that waits for a person, or a proposal, for a terminal.

use evidence::{ApprovalRequest, Client, Outgoing, Waiting};
use report::request::{self, Line, Section, Text};
use unicode_width::UnicodeWidthChar;

use crate::print::{self, brief};

/// With the lines around it, an approval request fits a terminal of 80 by 24.
const ROWS: usize = 18;
const WIDTH: usize = 67;
/// This starts each further row of a line, so that no long value can pose as another field.
const CONTINUED: &str = "↳ ";

/// Breaks a line into rows. It breaks before a space in the second half of a row, if there is one, since a
/// space at the end of a row cannot be seen.
fn wrapped(line: &Line) -> Vec<String> {
    let indent = "  ".repeat(line.depth.min(WIDTH / 3));
    let (mut rows, mut rest, mut lead) = (Vec::new(), line.text.as_str(), "");
    loop {
        let mut used = indent.len() + lead.chars().count();
        let overflows = |(_, character): &(usize, char)| {
            used += character.width().unwrap_or(1);
            used > WIDTH
        };
        let Some((most, _)) = rest.char_indices().find(overflows) else {
            rows.push(format!("{indent}{lead}{rest}"));
            return rows;
        };
        let words = rest.split_at(most).0.rsplit_once(' ').map(|(words, _)| words.trim_end().len());
        let (row, after) = rest.split_at(words.filter(|end| *end > most / 2).unwrap_or(most));
        rows.push(format!("{indent}{lead}{row}"));
        (rest, lead) = (after, CONTINUED);
    }
}

fn labelled(label: &str, rows: Vec<String>) -> Vec<String> {
    let labels = [label].into_iter().chain(std::iter::repeat(""));
    labels.zip(rows).map(|(label, row)| format!("  {label:<10} {row}")).collect()
}

fn all_rows(sections: &[Section]) -> Vec<String> {
    let rows = |section: &Section| labelled(section.label, section.lines.iter().flat_map(wrapped).collect());
    sections.iter().flat_map(rows).collect()
}

/// Fits a section into `room` rows: first by cutting long lines short, then by leaving the last out.
fn fitted(section: &Section, room: usize) -> Vec<String> {
    let all: Vec<Vec<String>> = section.lines.iter().take(room).map(wrapped).collect();
    let fits = |each: &usize| all.iter().map(|rows| rows.len().min(*each)).sum::<usize>() <= room;
    let each = (1..=room).rev().find(fits).unwrap_or(1);
    let cut = |mut rows: Vec<String>| {
        if rows.len() > each {
            rows.truncate(each);
            if let Some(last) = rows.last_mut() {
                last.pop();
                last.push('…');
            }
        }
        rows
    };
    labelled(section.label, all.into_iter().flat_map(cut).collect())
}

fn with_action(Text { action, sections, .. }: Text) -> Vec<Section> {
    let action = Section { label: "action", lines: vec![Line { depth: 0, text: action }] };
    [action].into_iter().chain(sections).collect()
}

/// The first two rows, which say whose request it is and how long there is to answer.
pub fn head(approval: &ApprovalRequest, client: Client) -> String {
    let [of_the_client, of_the_run] = request::time_to_answer(approval, client, jiff::Timestamp::now());
    format!(
        "Approval request {}, from {}. {of_the_run}\n{of_the_client}",
        approval.id,
        brief(&approval.host, 20)
    )
}

/// Fits an approval request on one screen, and says so if that is not all of it.
pub fn screen(Waiting { approval, client, request }: &Waiting) -> String {
    let (text, background) = (request::text(request), request::background(approval));
    let (is_whole, sections) = (text.is_whole, with_action(text));
    // The reason and the rollback get a row each, whatever else there is.
    let (room, mut rows) = (ROWS - 2, Vec::new());
    for (at, section) in sections.iter().enumerate() {
        let for_the_next = usize::from(at + 1 < sections.len());
        let most = if at < 2 { room / 2 } else { room };
        rows.extend(fitted(section, room.saturating_sub(rows.len() + for_the_next).min(most)));
    }
    let is_whole = is_whole && rows == all_rows(&sections);
    for (at, section) in background.iter().enumerate() {
        rows.extend(fitted(section, ROWS.saturating_sub(rows.len() + usize::from(at == 0))));
    }
    if !is_whole {
        rows.push(format!("  THIS IS NOT ALL OF IT: proofrange approvals {}", approval.id));
    }
    format!("{}\n{}", head(approval, *client), rows.join("\n"))
}

/// All of an approval request, without its head.
pub fn whole(waiting: &Waiting) -> String {
    [rows_of(&waiting.request), all_rows(&request::background(&waiting.approval))].concat().join("\n")
}

fn rows_of(request: &Outgoing) -> Vec<String> {
    all_rows(&with_action(request::text(request)))
}

/// The rows of a proposal without its action, which the caller prints beside the proposal's number.
pub fn proposal(text: &Text) -> Vec<String> {
    all_rows(&text.sections)
}

/// The request's bytes as rows of safe text.
pub fn raw_rows(request: &Outgoing) -> Vec<String> {
    let raw = request::raw(request);
    request::raw_lines(&raw).flat_map(|text| wrapped(&Line { depth: 0, text })).collect()
}

/// Splits an approval request into screens of `room` rows. The last has as much of the background as fits.
pub fn pages(waiting: &Waiting, is_raw: bool, room: usize) -> Vec<String> {
    let mut rows = if is_raw { raw_rows(&waiting.request) } else { rows_of(&waiting.request) };
    for section in request::background(&waiting.approval).iter().filter(|_| !is_raw) {
        rows.extend(fitted(section, rows.len().next_multiple_of(room) - rows.len()));
    }
    rows.chunks(room).map(|page| page.join("\n")).collect()
}

/// Prints the request's bytes: exactly for a pipe, and as safe text for a terminal.
pub fn print_raw(request: &Outgoing) -> std::io::Result<()> {
    use std::io::{IsTerminal, Write};
    if request.is_partial {
        print::warn("the bundle lacks some of the body, or has masked it");
    }
    if !std::io::stdout().is_terminal() {
        return std::io::stdout().write_all(&request::raw(request));
    }
    print::out(&raw_rows(request).join("\n"));
    Ok(())
}

/// The two commands that answer the approval request `id`.
pub fn how_to_answer(id: &str) -> String {
    let id = print::safe(id);
    format!("  proofrange approve {id}    or    proofrange reject {id}")
}

#[test]
fn a_wrapped_line_loses_nothing_and_poses_as_no_other() {
    for text in [format!("note: \"{}amount: 5\"", " ".repeat(60)), "語 ".repeat(90), "x".repeat(170)] {
        let rows = wrapped(&Line { depth: 0, text: text.clone() });
        assert!(rows.len() > 1 && rows[1..].iter().all(|row| row.starts_with(CONTINUED)), "{rows:?}");
        assert!(rows.iter().all(|row| unicode_width::UnicodeWidthStr::width(row.as_str()) <= WIDTH));
        assert_eq!(rows.concat().replace(CONTINUED, ""), text);
    }
}
