//! `verify`: checks that a bundle, a batch or a change record is exactly what a trusted key sealed.

use std::path::{Path, PathBuf};

use assurance::twin::record::Folder;
use clap::Args;
use control::Home;
use evidence::{Bundle, Flaw, Status};
use serde_json::json;

use crate::failure::Done;
use crate::flags::RECORD_HELP;
use crate::load::bundles::open_as_it_is;
use crate::load::keys::{TRUST_HELP, trusted};
use crate::load::{batches, records};
use crate::print::{self, Style, brief, count, safe};

#[derive(Args)]
#[command(after_help = "Exit status: 0 verified, 1 not verified")]
pub struct Arguments {
    #[arg(help = RECORD_HELP)]
    run: String,
    /// Trust this public key, and no other
    #[arg(long, value_name = "FILE")]
    key: Vec<PathBuf>,
}

pub fn run(home: &Home, Arguments { run, key }: &Arguments, json: bool) -> Done {
    if Folder::at(run.as_ref()).is_some() {
        return verify_record(home, run.as_ref(), key, json);
    }
    match batches::named(home, run) {
        Some((folder, _)) => verify_batch(&folder, &trusted(home, key)?, json),
        None => verify_bundle(home, run, key, json),
    }
}

fn verify_bundle(home: &Home, run: &str, keys: &[PathBuf], json: bool) -> Done {
    let (bundle, trusted) = (open_as_it_is(home, run)?, trusted(home, keys)?);
    let sealed_last =
        control::Live::with_bundle(home, bundle.folder()).and_then(|_| bundle.earlier_segments().pop());
    if sealed_last.is_some() {
        print::warn("the guard is running, so only its sealed segments are checked");
    }
    let bundle = sealed_last.unwrap_or(bundle);
    let result = bundle.verify(&trusted);
    let segment = bundle.segment().ok().flatten().filter(|_| result.is_ok());
    let segments = segment
        .map(|own| Ok::<_, String>([bundle.verify_earlier_segments(own.clone(), &trusted)?, own.number]));
    let segments = match segments.transpose() {
        Ok(segments) => segments,
        Err(flaw) => {
            not_verified(&flaw, json);
            return Ok(Status::No);
        }
    };
    match &result {
        Ok(sealed) if json => {
            let mut fields = json!({
                "verified": true, "run_id": sealed.run_id, "key": sealed.key_id, "seal": sealed.seal,
                "events": sealed.events, "files": sealed.files,
            });
            segments
                .zip(fields.as_object_mut())
                .map(|(span, all)| all.insert("segments".to_owned(), json!(span)));
            print::out_value(&fields);
        }
        Ok(sealed) => {
            let (events, files) = (count(sealed.events, "event"), count(sealed.files as u64, "file"));
            print::out(&format!(
                "{}: run {}, {events}, {files}",
                Style::Good.on_stdout("verified"),
                safe(&sealed.run_id)
            ));
            print::out(&format!("  key   {}\n  seal  {}", sealed.key_id, sealed.seal));
            if let Some([oldest, own]) = segments {
                let rest = if oldest > 1 { ". Those before are not here" } else { "" };
                print::out(&format!("  the guard's segments {oldest} to {own} are sealed and linked{rest}"));
            }
        }
        Err(flaw) => {
            not_verified(&flaw.to_string(), json);
            if matches!(flaw, Flaw::UntrustedKey(_)) && !json {
                print::say(&format!("help: {TRUST_HELP}"));
            }
        }
    }
    Ok(Status::of(result.is_ok()))
}

fn not_verified(flaw: &str, json: bool) {
    match json {
        true => print::out_value(&json!({ "verified": false, "error": flaw })),
        false => print::out(&format!("{}: {}", Style::Bad.on_stdout("not verified"), brief(flaw, 500))),
    }
}

fn verify_batch(folder: &Path, trusted: &[evidence::PublicKey], json: bool) -> Done {
    let all = batches::bundles(folder)?;
    let flaw =
        |bundle: &Bundle| Some(format!("{}: {}", bundle.folder().display(), bundle.verify(trusted).err()?));
    let flaws: Vec<String> = all.iter().filter_map(flaw).collect();
    let is_good = flaws.is_empty() && !all.is_empty();
    if json {
        print::out_value(&json!({ "verified": is_good, "bundles": all.len(), "errors": flaws }));
    } else {
        for flaw in &flaws {
            print::out(&brief(flaw, 500));
        }
        print::out(&format!(
            "{} of {} verified",
            all.len() - flaws.len(),
            print::count(all.len() as u64, "bundle")
        ));
    }
    Ok(Status::of(is_good))
}

fn verify_record(home: &Home, path: &Path, keys: &[PathBuf], json: bool) -> Done {
    let opened = records::open(home, path, keys)?;
    match &opened {
        Ok(Folder { record, key, .. }) if json => print::out_value(
            &json!({ "verified": true, "key": key, "record": record, "reservation": record.reservation() }),
        ),
        Err(flaw) if json => print::out_value(&json!({ "verified": false, "error": flaw.message })),
        Ok(Folder { record, key, .. }) => {
            let says = if record.verified { "the change works" } else { "the change does NOT work" };
            print::out(&format!(
                "{}: a change record, which says that {says}; {}\n  key   {key}",
                Style::Good.on_stdout("verified"),
                count(record.sign_offs.len() as u64, "sign-off")
            ));
            if let Some(words) = record.reservation() {
                print::out(&format!("  {}   {words}", Style::Caution.on_stdout("but")));
            }
        }
        Err(flaw) => {
            print::out(&format!("{}: {}", Style::Bad.on_stdout("not verified"), brief(&flaw.message, 500)));
            if let Some(help) = &flaw.help {
                print::say(&format!("help: {help}"));
            }
        }
    }
    Ok(Status::of(opened.is_ok()))
}
