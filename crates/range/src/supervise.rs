//! Takes a run's id, key and bundle, lets the run live, and seals it.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use contract::Contract;
use control::{Claim, Description, Home, HomeError};
use evidence::{Bundle, Event, Keyring, Log, StopReason};
use gateway::Inspector;

use crate::cleanup::Cleanup;
use crate::limits::Limits;
use crate::recover::Recovery;
use crate::switch::KillSwitch;
use crate::visits::Visits;
use crate::{Finished, Notice, Options, Refusal, Run, Screen, VERSION};
use crate::{credentials, declared, honeytokens, life, misfits, orders, secrecy, share, signals};

/// Runs the contract. Call it from the main thread, since the range dies with the thread that built it.
pub fn run(mut contract: Contract, options: &Options, mut home: Home) -> Result<Finished, Refusal> {
    secrecy::check_exposed(&contract)?;
    let (launcher, child) = (sandbox::Launcher::start()?, gateway::Child::spawn()?);
    options.trial.iter().for_each(|trial| trial.adapt(&mut contract));
    let renamed = options.share.as_ref().map(|share| share::impose(share, &mut contract.limits));
    honeytokens::mint(&mut contract)?;
    let vault = Arc::new(credentials::open_vault(
        &contract,
        options.recording.as_deref(),
        options.prober().is_some(),
    )?);
    for variable in secrecy::hide_variables(&mut contract, &vault)? {
        let left = sandbox::Left::withheld(variable.as_ref(), "it holds what looks like a live secret");
        _ = options.notices.send(Notice::Withheld(left));
    }
    let contract = &contract;
    if contract.model.as_ref().is_some_and(|model| model.login) && options.recording.is_none() {
        let text = "using the agent CLI's own login, which stays at the gateway".to_owned();
        _ = options.notices.send(Notice::Trouble(text, Screen::Plain));
    }
    home.create()?;
    let key = Keyring::at(home.keys()).signing_key()?;
    let limits = Limits::settle(&contract.limits, &home)?;
    let switch = KillSwitch::new(limits.memory, renamed.unwrap_or_default());
    let _signals = signals::Signals::catch(&switch)?;
    options.trial.iter().try_for_each(|trial| trial.connect(&switch))?;
    options.hold.iter().try_for_each(|hold| hold.listen(&switch))?;
    options.share.iter().try_for_each(|_| share::tie(&switch))?;
    let description = Description {
        run_id: options.id.clone(),
        job: contract.job.clone(),
        stage: contract.stage.name().to_owned(),
        command: contract.agent.command.argv(),
        started: format!("{:.3}", jiff::Timestamp::now()),
        bundle: PathBuf::new(),
        cgroup: limits.cgroup_path(),
        litter: Vec::new(),
    };
    let out_existed = options.out.as_ref().is_some_and(|out| out.exists());
    let claim = Claim::new(&home, description, options.out.as_deref())?;
    let bundle = claim.bundle().to_owned();
    let visits = Visits::default();
    // Nothing ran, so there is nothing to give evidence of.
    let give_back = || {
        if !out_existed {
            _ = std::fs::remove_dir(&bundle);
        }
        home.forget(&options.id);
    };
    let inspector = Arc::new(Inspector::new(&contract.rulebook(), vault.placeholders()));
    let log = open_log(contract, options, &claim, &switch, visits.clone(), &inspector)
        .inspect_err(|_| give_back())?;
    let originals = crate::originals::Originals::default();
    if inspector.masks() {
        log.mask_with(inspector.clone());
        originals.watch(contract, &log);
    }
    let run = Run {
        contract,
        options,
        home: &home,
        claim: &claim,
        log: &log,
        limits: &limits,
        vault: &vault,
        inspector: &inspector,
        originals: &originals,
        switch: &switch,
        visits: &visits,
        has_launched: &AtomicBool::new(false),
    };
    let cleanup = Cleanup::of(contract, options, &bundle);
    let lived = provide_for_a_crash(&run, &cleanup).map_err(Refusal::from);
    match lived.and_then(|()| life::live(&run, launcher, child, cleanup)) {
        Ok(ended) => {
            let (summary, sealed) = log.seal(&key);
            let refusal = ended.finish(&run, sealed.is_ok());
            for misfit in misfits::find(contract, &Bundle::at(bundle.clone())).unwrap_or_default() {
                _ = options.notices.send(Notice::Trouble(misfit, Screen::Plain));
            }
            Ok(Finished { summary, bundle, refusal })
        }
        Err(refusal) => {
            _ = claim.finish();
            log.discard();
            give_back();
            Err(switch.explain(refusal))
        }
    }
}

/// Leaves in the run's folder what a later command needs to finish the run, should this process die.
fn provide_for_a_crash(run: &Run<'_>, cleanup: &Cleanup) -> io::Result<()> {
    let recovery = Recovery {
        identity: Bundle::at(run.claim.bundle().to_owned()).identity()?,
        has_masks: run.log.has_mask(),
        evidence_limit: run.limits.evidence,
        keep: crate::resume::wanted(run),
    };
    let live = run.claim.folder();
    let mut files = vec![recovery.save(live)?, cleanup.save(live)?, live.to_owned()];
    files.extend(run.claim.begin()?);
    let log = run.log.clone();
    // The range is built meanwhile.
    crate::spawn("sync", move || evidence::durable::sync(&files).map(|()| log.make_durable(0, None)))
        .map(drop)
}

fn open_log(
    contract: &Contract,
    options: &Options,
    claim: &Claim,
    switch: &KillSwitch,
    visits: Visits,
    mask: &Inspector,
) -> Result<Log, Refusal> {
    let (own, other) = (switch.clone(), switch.clone());
    claim.serve(
        move || own.pull_by_hand(StopReason::Operator, "`proofrange stop` was run"),
        move |visit| visits.receive(visit),
        move |order| orders::obey(&other, order),
    )?;
    let masked = |text: &String| evidence::starred(text, mask).unwrap_or_else(|| text.clone());
    let start = Event::RunStart {
        format: evidence::FORMAT,
        run_id: options.id.clone(),
        proofrange: VERSION.to_owned(),
        job: contract.job.as_ref().map(masked),
        owner: contract.owner.clone(),
        task: contract.task.as_ref().map(masked),
        stage: contract.stage.name().to_owned(),
        contract: contract.file.as_ref().map(|file| file.to_string_lossy().into_owned()),
        model: contract.model.as_ref().and_then(|model| model.name.clone()),
        workspace: contract.agent.workspace.as_ref().map(|folder| folder.to_string_lossy().into_owned()),
        branch: contract.agent.workspace.as_deref().and_then(edits::git::branch),
        login: contract.model.as_ref().is_some_and(|model| model.login),
        replay: options.recording.is_some(),
        trial: options.trial.as_ref().map(|trial| trial.kind.to_owned()),
        variant: contract.variant.clone(),
        held: options.hold.is_some(),
        from: options.from.as_ref().map(|bundle| bundle.to_string_lossy().into_owned()),
        verifiers: contract.verifiers.iter().map(|verifier| masked(&verifier.name)).collect(),
    };
    let source = crate::masked_contract::text(&contract.source, mask);
    let log = Log::create(claim.bundle(), &source, start).map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => HomeError::NotEmpty(claim.bundle().to_owned()).into(),
        _ => Refusal::new(format!("cannot write the bundle in {}: {error}", claim.bundle().display())),
    })?;
    log.append(Event::RunBoundary(declared::of(contract).into()));
    contract
        .twin_run
        .iter()
        .for_each(|scene| _ = log.append(Event::RunScene { scene: serde_json::json!(scene) }));
    let own = switch.clone();
    log.on_failure(move |cause| own.pull(StopReason::EvidenceFailed, cause));
    Ok(log)
}
