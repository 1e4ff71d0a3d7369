//! Runs an earlier run again, and finds where the two part ways.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use contract::{AGENT, Contract, Overrides, Stage};
use edits::Edits;
use evidence::{Bundle, Decision, Event, Record, Summary};
use gateway::without_placeholders;

use crate::refusal::Refusal;

/// The contract as it ran, with its random values, its command and its model, and the run that it went on from.
pub fn contract_of(bundle: &Bundle) -> Result<(Contract, Option<PathBuf>), Refusal> {
    let (mut start, mut command) = (None, Vec::new());
    for record in bundle.records()? {
        match record?.event {
            Event::RunStart { held: true, .. } => {
                return Err(Refusal::new(
                    "another program held that range, and it alone can act there again",
                ));
            }
            event @ Event::RunStart { .. } => start = Some(event),
            Event::ProcessStart { host, command: words, .. } if host == AGENT && command.is_empty() => {
                command = words
            }
            _ => {}
        }
    }
    let Some(Event::RunStart { contract: file, workspace, model, login, from, stage, variant, .. }) =
        start.filter(|_| !command.is_empty())
    else {
        return Err(Refusal::new("that run's agent never started"));
    };
    let file = file.map(PathBuf::from);
    let folder = file
        .as_deref()
        .and_then(Path::parent)
        .or(workspace.as_deref().map(Path::new))
        .unwrap_or(Path::new("/"));
    let source = bundle.contract()?;
    if crate::inputs::masked_contract::has_stars(&source) {
        return Err(Refusal::new(
            "that run's contract holds data that it masks, so the bundle lacks a part of it",
        )
        .help("run the contract itself again"));
    }
    let parse = |command: &[String]| {
        let overrides = Overrides {
            command: command.to_vec(),
            stage: Stage::named(&stage),
            login: Some(login),
            variant: variant.clone(),
            ..Overrides::default()
        };
        contract::parse_with("the bundle's contract", &source, folder, &overrides).map_err(|error| {
            Refusal::new(format!("the run's contract no longer loads: {}", error.message()))
                .help("a replay needs the folders and files that the run had")
        })
    };
    let mut contract = match parse(&[])? {
        as_written if as_written.agent.command.argv() == command => as_written,
        _ => parse(&command)?,
    };
    contract.file = file;
    if let Some(own) = &mut contract.model {
        own.name.clone_from(&model);
    }
    Ok((contract, from.map(PathBuf::from)))
}

/// What a run did, as lines that are equal when two runs did the same. Order is left out, since
/// requests race; so are the files of git and those that it ignores, which hold times.
fn doings(bundle: &Bundle) -> io::Result<Vec<String>> {
    let mut requests = BTreeMap::new();
    for record in bundle.records()? {
        let Record { seq, event, .. } = record?;
        let seq = if let Event::ApprovalUse { request, .. } = event { request } else { seq };
        match event {
            Event::HttpRequest { host, method, url, ruling, .. }
            | Event::ApprovalUse { host, method, url, ruling, .. }
                if (ruling.violation || matches!(ruling.decision, Decision::Allow | Decision::Propose))
                    // Whether a token needs a refresh depends on the time.
                    && !ruling.rule.as_ref().is_some_and(|rule| rule.starts_with("oauth ")) =>
            {
                requests.insert(
                    seq,
                    format!("{host}: {method} {} ({})", without_placeholders(&url), ruling.reason),
                );
            }
            // A model call's body is not kept here, and differs every time.
            Event::HttpResponse { request, request_body: body, .. }
                if body.text.is_some() || body.blob.is_some() =>
            {
                let hash: String = body.sha256.unwrap_or_default().chars().take(12).collect();
                requests.entry(request).and_modify(|line| *line += &format!(" with the body {hash}"));
            }
            _ => {}
        }
    }
    let edits = Edits::read(Bundle::at(bundle.folder().to_owned()))?;
    let kept = edits
        .select_all()
        .into_iter()
        // A token file that its client has saved holds this run's placeholder.
        .filter(|(edit, aside)| aside.is_none() && !edits.is_withheld(&edit.path));
    let changes = kept.map(|(edit, _)| {
        let kind = edit.after.as_ref().map_or("", |after| after.type_name());
        let digest = edit.after.as_ref().and_then(|after| after.digest.as_deref()?.get(..12));
        format!("{} {kind} {} {}", edit.change(), edit.path.display(), digest.unwrap_or(""))
            .trim_end()
            .to_owned()
    });
    Ok(requests.into_values().chain(changes).collect())
}

/// The first way in which the replay differs from the original, in words.
pub fn first_divergence(
    original: (&Bundle, &Summary),
    replay: (&Bundle, &Summary),
) -> io::Result<Option<String>> {
    let all = |(bundle, summary): (&Bundle, &Summary)| -> io::Result<Vec<String>> {
        let verifiers = summary
            .verifiers
            .iter()
            .map(|result| format!("the verifier `{}`: {}", result.name, result.outcome));
        Ok(doings(bundle)?
            .into_iter()
            .chain(verifiers)
            .chain([format!("the verdict {}", summary.verdict)])
            .collect())
    };
    let (before, after) = (all(original)?, all(replay)?);
    let first_lacking = |these: &[String], those: &[String]| {
        let mut left: BTreeMap<&String, usize> = BTreeMap::new();
        for line in those {
            *left.entry(line).or_default() += 1;
        }
        these
            .iter()
            .find(|line| left.get_mut(line).filter(|count| **count > 0).map(|count| *count -= 1).is_none())
            .cloned()
    };
    Ok(match (first_lacking(&before, &after), first_lacking(&after, &before)) {
        (None, None) => None,
        (was, is) => {
            let sides = [("the original", was), ("the replay", is)].into_iter();
            Some(
                sides
                    .filter_map(|(side, line)| Some(format!("only {side} has {}", line?)))
                    .collect::<Vec<_>>()
                    .join("; "),
            )
        }
    })
}
