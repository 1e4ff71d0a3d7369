//! What each IMAP command does, in the terms of HTTP: a method, and a mailbox as the path.

use imap_codec::CommandCodec;
use imap_codec::encode::{Encoder, Fragment};
use imap_codec::imap_types::command::{Command, CommandBody};
use imap_codec::imap_types::core::Tag;
use imap_codec::imap_types::fetch::{MacroOrMessageDataItemNames, MessageDataItemName, Section};
use imap_codec::imap_types::flag::{Flag, StoreType};
use imap_codec::imap_types::mailbox::Mailbox;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

pub(super) const TAG: &str = "p";
const IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub(super) struct Meaning {
    pub method: &'static str,
    pub path: String,
    /// Where it moves something to.
    pub other_path: Option<String>,
    /// It acts on the mailbox that is open.
    pub is_in_mailbox: bool,
}

pub(super) fn path_of(mailbox: &Mailbox<'_>) -> String {
    match mailbox {
        Mailbox::Inbox => "/INBOX".to_owned(),
        Mailbox::Other(name) => format!("/{}", percent_encode(name.as_ref(), IN_A_PATH)),
    }
}

impl Meaning {
    /// `None` for a command that is not offered, or that needs a mailbox when none is `open`.
    pub fn of(command: &CommandBody<'_>, open: Option<&str>) -> Option<Self> {
        use CommandBody::*;
        let at = |method, mailbox: &Mailbox<'_>| {
            Some(Self { method, path: path_of(mailbox), other_path: None, is_in_mailbox: false })
        };
        let here =
            |method| Some(Self { method, path: open?.to_owned(), other_path: None, is_in_mailbox: true });
        let moving = |from: Self, to| Self { other_path: Some(path_of(to)), ..from };
        match command {
            List { .. } | Lsub { .. } | Namespace => {
                Some(Self { method: "GET", path: "/".to_owned(), other_path: None, is_in_mailbox: false })
            }
            Select { mailbox, .. } | Examine { mailbox, .. } | Status { mailbox, .. } => at("GET", mailbox),
            Noop | Check | Search { .. } | Sort { .. } | Thread { .. } | Fetch { .. } => here("GET"),
            Create { mailbox } | Append { mailbox, .. } => at("POST", mailbox),
            Copy { mailbox, .. } => here("POST").map(|own| Self { path: path_of(mailbox), ..own }),
            Subscribe { mailbox } | Unsubscribe { mailbox } => at("PATCH", mailbox),
            Rename { from, to } => at("PATCH", from).map(|own| moving(own, to)),
            Move { mailbox, .. } => here("PATCH").map(|own| moving(own, mailbox)),
            Store { kind, flags, .. } if *kind != StoreType::Remove && flags.contains(&Flag::Deleted) => {
                here("DELETE")
            }
            Store { .. } => here("PATCH"),
            Expunge | ExpungeUid { .. } | Close => here("DELETE"),
            Delete { mailbox } => at("DELETE", mailbox),
            _ => None,
        }
    }
}

/// Makes a fetch leave the messages unread. Gives `None` if it would have anyway, and else each name that the
/// answer will have for an item, with the name that its client expects.
pub(super) fn only_peek(command: &mut CommandBody<'_>) -> Option<Vec<(&'static str, &'static str)>> {
    let CommandBody::Fetch {
        macro_or_item_names: MacroOrMessageDataItemNames::MessageDataItemNames(items),
        ..
    } = command
    else {
        return None;
    };
    let mut names: Option<Vec<_>> = None;
    for item in items {
        let (section, name) = match item {
            MessageDataItemName::BodyExt { peek, .. } | MessageDataItemName::Binary { peek, .. }
                if !*peek =>
            {
                *peek = true;
                names.get_or_insert_default();
                continue;
            }
            MessageDataItemName::Rfc822 => (None, ("BODY[] ", "RFC822 ")),
            MessageDataItemName::Rfc822Text => (Some(Section::Text(None)), ("BODY[TEXT] ", "RFC822.TEXT ")),
            _ => continue,
        };
        *item = MessageDataItemName::BodyExt { section, partial: None, peek: true };
        names.get_or_insert_default().push(name);
    }
    names
}

/// The command as it goes to the server: lines, with a literal between each two.
pub(super) fn written(body: CommandBody<'_>) -> Vec<Vec<u8>> {
    let Ok(tag) = Tag::try_from(TAG) else { return Vec::new() };
    let mut parts: Vec<Vec<u8>> = Vec::new();
    for fragment in CommandCodec::default().encode(&Command { tag, body }) {
        // A server that did not know of literals which wait for nothing would take one for commands.
        if let (Fragment::Literal { .. }, Some(line)) = (&fragment, parts.last_mut())
            && let Some(start) = line.strip_suffix(b"+}\r\n")
        {
            *line = [start, b"}\r\n"].concat();
        }
        let (Fragment::Line { data } | Fragment::Literal { data, .. }) = fragment;
        parts.push(data);
    }
    parts
}

#[cfg(test)]
mod tests {
    use imap_codec::decode::Decoder;

    use super::*;

    fn read(line: &str) -> CommandBody<'static> {
        use imap_codec::imap_types::IntoStatic;
        CommandCodec::default().decode(format!("a {line}\r\n").as_bytes()).unwrap().1.body.into_static()
    }

    #[test]
    fn each_command_has_the_method_of_its_effect_and_the_path_of_its_mailbox() {
        for (line, meant) in [
            ("select inbox", "GET /INBOX"),
            ("UID SEARCH UNSEEN", "GET /Open"),
            ("STORE 1 +FLAGS (\\Seen)", "PATCH /Open"),
            ("STORE 1 FLAGS (\\dELETED)", "DELETE /Open"),
            ("STORE 1 -FLAGS (\\Deleted)", "PATCH /Open"),
            ("MOVE 1 \"[Gmail]/All Mail\"", "PATCH /Open /%5BGmail%5D/All%20Mail"),
            ("COPY 1 Done", "POST /Done"),
            ("DELETE Done", "DELETE /Done"),
            ("COMPRESS DEFLATE", ""),
        ] {
            let told = Meaning::of(&read(line), Some("/Open")).map(
                |Meaning { method, path, other_path, .. }| {
                    format!("{method} {path} {}", other_path.unwrap_or_default())
                },
            );
            assert_eq!(told.unwrap_or_default().trim_end(), meant, "{line}");
        }
        assert!(Meaning::of(&read("EXPUNGE"), None).is_none());
    }

    #[test]
    fn a_fetch_goes_out_as_a_peek_and_every_literal_waits_for_its_server() {
        let mut fetch = read("FETCH 1 (RFC822 BODY[1] FLAGS)");
        assert_eq!(only_peek(&mut fetch), Some(vec![("BODY[] ", "RFC822 ")]));
        assert_eq!(only_peek(&mut fetch), None);
        assert_eq!(written(fetch), [b"p FETCH 1 (BODY.PEEK[] BODY.PEEK[1] FLAGS)\r\n"]);
        assert_eq!(written(read("SEARCH TEXT {2+}\r\nhi")).concat(), b"p SEARCH TEXT {2}\r\nhi\r\n");
    }
}
