//! `show`, `verify` and `pins`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use contract::Stage;
use control::{Home, Live};
use evidence::{Event, Flaw, Keyring, Status};
use serde_json::json;

use super::named::{TRUST_HELP, open, open_as_it_is, trusted};
use crate::failure::{Done, Failure};
use crate::notices::Rules;
use crate::print::{self, Style, count, safe};
use crate::summary;

pub fn show(home: &Home, run: &str, json: bool) -> Done {
    if let Some((folder, head)) = super::batch::named(home, run) {
        return super::batch::show(&folder, &head, json);
    }
    let bundle = open_as_it_is(home, run)?;
    let (summary, seal) = bundle.summary(&Keyring::at(home.keys()).trusted()?);
    if json {
        print::out_json(summary.to_json().trim_end());
        return Ok(0);
    }
    let state = match &seal {
        Ok(_) => "sealed, and verified",
        Err(Flaw::Unsealed) if Live::with_bundle(home, bundle.folder()).is_some() => "still running",
        Err(Flaw::Unsealed) => "not sealed",
        Err(Flaw::UntrustedKey(_)) => "sealed with a key that is not trusted",
        Err(_) => "fails verification",
    };
    let stage = Stage::named(&summary.stage).unwrap_or(Stage::Bounded);
    let place = if Path::new(run).is_file() { Path::new(run) } else { bundle.folder() };
    print::out(&summary::render(&summary, Rules::Contract(stage), place, state, Style::on_stdout));
    if matches!(seal, Err(Flaw::UntrustedKey(_))) {
        print::say(&format!("help: {TRUST_HELP}"));
    }
    Ok(0)
}

pub fn pins(home: &Home, run: &str, json: bool) -> Done {
    let mut servers: BTreeMap<String, BTreeMap<String, String>> = BTreeMap::new();
    for record in open(home, run)?.records()? {
        if let Event::ToolPinned { server, name, pin, .. } = record?.event {
            servers.entry(server).or_default().insert(name, pin);
        }
    }
    if servers.is_empty() {
        return Err(Failure::Failed("no tool was listed in that run".to_owned()));
    }
    json.then(|| print::out_value(&json!(servers)));
    for (server, pins) in servers.iter().filter(|_| !json) {
        print::out(&format!("  {}:\n    pins:", safe(server)));
        pins.iter().for_each(|(name, pin)| {
            print::out(&safe(&format!("      {}: {pin}", contract::amend::flow(&json!(name)))))
        });
    }
    Ok(0)
}

pub fn verify(home: &Home, run: &str, keys: &[PathBuf], json: bool) -> Done {
    if let Some((folder, _)) = super::batch::named(home, run) {
        return super::batch::verify(&folder, &trusted(home, keys)?, json);
    }
    let result = open_as_it_is(home, run)?.verify(&trusted(home, keys)?);
    match &result {
        Ok(sealed) if json => print::out_value(&json!({
            "verified": true, "run_id": sealed.run_id, "key": sealed.key_id, "seal": sealed.seal,
            "events": sealed.events, "files": sealed.files,
        })),
        Err(flaw) if json => print::out_value(&json!({ "verified": false, "error": flaw.to_string() })),
        Ok(sealed) => {
            let (events, files) = (count(sealed.events, "event"), count(sealed.files as u64, "file"));
            print::out(&format!(
                "{}: run {}, {events}, {files}",
                Style::Good.on_stdout("verified"),
                safe(&sealed.run_id)
            ));
            print::out(&format!("  key   {}\n  seal  {}", sealed.key_id, sealed.seal));
        }
        Err(flaw) => {
            print::out(&format!(
                "{}: {}",
                Style::Bad.on_stdout("not verified"),
                print::brief(&flaw.to_string(), 500)
            ));
            if matches!(flaw, Flaw::UntrustedKey(_)) {
                print::say(&format!("help: {TRUST_HELP}"));
            }
        }
    }
    Ok(Status::of(result.is_ok()).code())
}
