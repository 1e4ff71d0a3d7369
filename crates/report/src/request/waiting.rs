//! What a person is told of a request that waits, beside the request itself.

use std::time::Duration;

use evidence::{ApprovalRequest, Client, ClientTimeout, Renewed};
use jiff::{SignedDuration, Timestamp};

use super::text::{Section, Text};

fn seconds(span: Duration) -> String {
    format!("{:#}", SignedDuration::from_secs(span.as_secs_f64().round().min(1e9) as i64))
}

/// How long the client waits and whether it is a retry, and then how long the run waits.
pub fn time_to_answer(approval: &ApprovalRequest, client: Client, now: Timestamp) -> [String; 2] {
    let waited = seconds(client.waited);
    let left = |patience: Duration| seconds(patience.saturating_sub(client.waited));
    let of_the_client = match client.patience {
        _ if !client.waits => {
            format!("Its client gave up after {waited}. Nothing is sent unless it tries again.")
        }
        Some(ClientTimeout::Stated(all)) if all > client.waited => {
            format!("Its client says that it waits {}, so it gives up in {}.", seconds(all), left(all))
        }
        Some(ClientTimeout::Seen(all)) if all > client.waited => {
            format!("Its client gave up after {} before, so it may do so in {}.", seconds(all), left(all))
        }
        _ => format!("Its client has waited {waited}, and may give up at any moment."),
    };
    let until_silence = Duration::try_from(approval.expires.duration_since(now)).unwrap_or_default();
    let of_the_run = match client.run_left.filter(|left| *left < until_silence) {
        Some(left) => format!("The run's time may be up in {}.", seconds(left)),
        None => format!("No answer in {} is a no.", seconds(until_silence)),
    };
    let of_a_retry = match client.renewed {
        Some(Renewed::Headers) => " A retry with other headers has joined. Those shown here are sent.",
        Some(Renewed::Call) => " A retry has joined. This is sent with the retry's id and progress token.",
        None => "",
    };
    [of_the_client + of_a_retry, of_the_run]
}

/// Why it waits, who may approve it, how to undo it, and what the agent did just before.
pub fn background(approval: &ApprovalRequest) -> Vec<Section> {
    let purpose =
        approval.purpose.as_ref().map(|why| format!("; its rule is for: {why}")).unwrap_or_default();
    let rollback = approval.rollback.clone().unwrap_or_else(|| "none is declared".to_owned());
    let mut text = Text { action: String::new(), sections: Vec::new(), is_whole: true };
    text.add("reason", |lines| lines.sentences([&(approval.reason.clone() + &purpose)]));
    text.add("approvers", |lines| lines.sentences(&approval.approvers));
    text.add("rollback", |lines| lines.sentences([&rollback]));
    text.add("before it", |lines| lines.sentences(&approval.trace));
    text.sections
}
