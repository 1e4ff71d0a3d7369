//! Proofrange's own log, which `-v` and `RUST_LOG` turn on. It goes to standard error.

use std::fmt;

use tracing::field::Field;
use tracing::{Level, Subscriber};
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::fmt::format::{Writer, debug_fn};
use tracing_subscriber::layer::SubscriberExt;

use crate::print;

/// The name of each of the project's crates starts with this.
const OWN_TARGETS: &str = "proofrange";

/// Starts the log if `-v` or `RUST_LOG` asks for it.
pub fn start(is_verbose: bool) {
    let variable = std::env::var("RUST_LOG").ok();
    match wanted(is_verbose, variable.as_deref()) {
        Ok(Some(targets)) => _ = tracing::subscriber::set_global_default(log(targets, std::io::stderr)),
        Ok(None) => {}
        Err(error) => print::warn(&format!("RUST_LOG is ignored: {error}")),
    }
}

/// `-v` adds all of Proofrange's steps to whatever `RUST_LOG` names.
fn wanted(
    is_verbose: bool,
    variable: Option<&str>,
) -> Result<Option<Targets>, tracing_subscriber::filter::ParseError> {
    let named = variable.filter(|text| !text.trim().is_empty()).map(str::parse::<Targets>);
    if !is_verbose {
        return named.transpose();
    }
    let named = named.and_then(Result::ok).unwrap_or_default();
    let is_covered = named.would_enable(OWN_TARGETS, &Level::DEBUG);
    Ok(Some(if is_covered { named } else { named.with_target(OWN_TARGETS, Level::DEBUG) }))
}

/// The libraries are never logged, whatever `targets` says, since they log headers and signed addresses.
fn log(
    targets: Targets,
    to: impl for<'a> MakeWriter<'a> + Send + Sync + 'static,
) -> impl Subscriber + Send + Sync {
    let lines = tracing_subscriber::fmt::layer().fmt_fields(debug_fn(write_field).delimited(" "));
    tracing_subscriber::registry()
        .with(lines.with_writer(to))
        .with(targets)
        .with(filter_fn(|metadata| metadata.target().starts_with(OWN_TARGETS)))
}

/// An agent chooses much of what is logged, so it must be able neither to steer the terminal nor to forge a
/// line.
fn write_field(to: &mut Writer<'_>, field: &Field, value: &dyn fmt::Debug) -> fmt::Result {
    let text = print::safe(&format!("{value:?}"));
    match field.name() {
        "message" => to.write_str(&text),
        name => write!(to, "{name}={text}"),
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Seek};
    use std::sync::Arc;

    use super::*;

    fn logged(is_verbose: bool, variable: Option<&str>, events: impl FnOnce()) -> String {
        let (file, mut text) = (Arc::new(tempfile::tempfile().unwrap()), String::new());
        let targets = wanted(is_verbose, variable).unwrap().unwrap();
        tracing::subscriber::with_default(log(targets, file.clone()), events);
        (&*file).rewind().unwrap();
        (&*file).read_to_string(&mut text).unwrap();
        text
    }

    #[test]
    fn nothing_is_logged_unless_it_is_asked_for() {
        assert!(wanted(false, None).unwrap().is_none());
        assert!(wanted(false, Some("")).unwrap().is_none());
    }

    #[test]
    fn logged_text_neither_steers_the_terminal_nor_starts_a_line() {
        let name = "a\x1b[2J\nb\u{202e}";
        let text = logged(true, None, || tracing::debug!(%name, "saw {name}"));
        let escaped = r"a\u{1b}[2J\nb\u{202e}";
        assert!(text.ends_with(&format!("saw {escaped} name={escaped}\n")), "{text}");
        assert_eq!(text.lines().count(), 1);
    }

    #[test]
    fn a_library_is_never_logged() {
        let text = logged(false, Some("trace,h2=trace"), || {
            tracing::error!(target: "h2::codec", "a header");
            tracing::trace!("a step");
        });
        assert!(text.contains("a step") && !text.contains("a header"), "{text}");
    }

    #[test]
    fn the_variable_picks_crates_and_levels() {
        let text = logged(false, Some("proofrange_batch=info"), || {
            tracing::info!(target: "proofrange_batch::schedule", "picked");
            tracing::debug!(target: "proofrange_batch::schedule", "too fine");
            tracing::info!(target: "proofrange_images", "another crate");
        });
        assert!(text.ends_with("picked\n") && text.lines().count() == 1, "{text}");
    }
}
