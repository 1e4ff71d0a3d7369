//! The first phase: a run has its id, its secrets, its key and an open log, and nothing has been built.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use contract::Contract;
use control::{Claim, Description, Home, HomeError};
use evidence::{Event, Keyring, Log, SigningKey, StopReason};
use gateway::{Inspector, Vault};

use crate::identity::VERSION;
use crate::inputs::{containers, declared, masked_contract, vault};
use crate::mode::{Mode, guard};
use crate::notice::{Notice, Screen};
use crate::operator::orders::{self, Operator};
use crate::operator::signals::Signals;
use crate::refusal::Refusal;
use crate::run::context::Run;
use crate::run::limits::Limits;
use crate::run::originals::Originals;
use crate::run::spec::RunSpec;
use crate::secrets::written;
use crate::snapshot::Snapshot;
use crate::switch::KillSwitch;
use crate::workspace::server_files;
use crate::workspace::{copies, honeytokens};

/// It owns what every later phase borrows as a [`Run`].
pub(super) struct Planned<'a> {
    contract: Contract,
    spec: &'a RunSpec,
    home: Home,
    originals: Originals,
    log: Log,
    inspector: Arc<Inspector>,
    pub operator: Operator,
    claim: Claim,
    /// Whether the bundle's folder was there before the run.
    out_existed: bool,
    _signals: Signals,
    switch: KillSwitch,
    limits: Limits,
    pub key: SigningKey,
    vault: Arc<Vault>,
    has_launched: AtomicBool,
}

impl<'a> Planned<'a> {
    pub fn new(mut contract: Contract, spec: &'a RunSpec, mut home: Home) -> Result<Self, Refusal> {
        let renamed = spec.mode.adapt(&mut contract);
        copies::replace_mounts(&mut contract);
        honeytokens::mint(&mut contract)?;
        let vault = Arc::new(fetch_secrets(&mut contract, spec)?);
        home.create()?;
        spec.snapshot.as_ref().map_or(Ok(()), |snapshot| snapshot.check_fits(&contract))?;
        spec.save_as.as_ref().map_or(Ok(()), |name| Snapshot::check_is_free(&home, name))?;
        containers::settle_containers(&mut contract, &home)?;
        let key = Keyring::at(home.keys()).signing_key()?;
        let limits = Limits::settle(&contract.limits, &home)?;
        let switch = KillSwitch::new(limits.memory, renamed);
        let _signals = Signals::catch(&switch, spec.mode.guard().map(|guard| guard.orders.clone()))?;
        spec.mode.connect(&switch)?;

        let out_existed = spec.out.as_ref().is_some_and(|out| out.exists());
        let claim = Claim::new(&home, describe(&contract, spec, &limits), spec.out.as_deref())?;
        let (operator, originals) = (Operator::default(), Originals::default());
        let inspector = Arc::new(Inspector::new(&contract.rulebook(), vault.placeholders()));
        let log = open_log(&contract, spec, &claim, &switch, operator.clone(), &inspector)
            .inspect_err(|_| give_back(&home, &spec.id, &claim, out_existed))?;
        if inspector.masks() {
            log.mask_with(inspector.clone());
            originals.watch(&contract, &log);
        }
        let has_launched = AtomicBool::new(false);
        Ok(Self {
            contract,
            spec,
            home,
            originals,
            log,
            inspector,
            operator,
            claim,
            out_existed,
            _signals,
            switch,
            limits,
            key,
            vault,
            has_launched,
        })
    }

    pub fn run(&self) -> Run<'_> {
        let Self {
            contract,
            spec,
            home,
            claim,
            log,
            limits,
            vault,
            inspector,
            originals,
            switch,
            has_launched,
            ..
        } = self;
        Run { contract, spec, home, claim, log, limits, vault, inspector, originals, switch, has_launched }
    }

    /// Ends a run in which no command has started. There is nothing to give evidence of, so it leaves no bundle.
    pub fn discard(self, refusal: Refusal) -> Refusal {
        _ = self.claim.finish();
        self.log.discard();
        give_back(&self.home, &self.spec.id, &self.claim, self.out_existed);
        self.switch.explain(refusal)
    }
}

/// Fills the vault, and takes what looks like a secret out of the hosts' variables.
fn fetch_secrets(contract: &mut Contract, spec: &RunSpec) -> Result<Vault, Refusal> {
    let recording = spec.mode.recording().map(AsRef::as_ref);
    let vault = vault::open_vault(contract, recording, spec.mode.prober().is_some())?;
    for variable in written::hide_variables(contract, &vault)? {
        let left = sandbox::Left::withheld(variable.as_ref(), "it holds what looks like a live secret");
        _ = spec.notices.send(Notice::WithheldVariable(left));
    }
    if contract.model.as_ref().is_some_and(|model| model.login) && recording.is_none() {
        let text = "using the agent CLI's own login, which stays at the gateway".to_owned();
        _ = spec.notices.send(Notice::Trouble(text, Screen::Plain));
    }
    Ok(vault)
}

fn describe(contract: &Contract, spec: &RunSpec, limits: &Limits) -> Description {
    Description {
        run_id: spec.id.clone(),
        job: contract.job.clone(),
        stage: contract.stage.name().to_owned(),
        command: contract
            .guarding
            .map_or_else(|| contract.agent.command.argv(), |_| vec!["guard".to_owned()]),
        started: format!("{:.3}", jiff::Timestamp::now()),
        bundle: PathBuf::new(),
        cgroup: limits.cgroup_path(),
        litter: Vec::new(),
    }
}

/// Frees the run's id and its bundle's folder.
fn give_back(home: &Home, id: &str, claim: &Claim, out_existed: bool) {
    if !out_existed {
        _ = std::fs::remove_dir(claim.bundle());
    }
    home.forget(id);
}

fn open_log(
    contract: &Contract,
    spec: &RunSpec,
    claim: &Claim,
    switch: &KillSwitch,
    operator: Operator,
    mask: &Inspector,
) -> Result<Log, Refusal> {
    let (own, other, execs) = (switch.clone(), switch.clone(), operator.execs.clone());
    claim.serve(
        move |by| {
            let detail = by.map(|name| format!("{name} stopped it at the console"));
            own.pull_by_hand(StopReason::Operator, detail.as_deref().unwrap_or("`proofrange stop` was run"))
        },
        move |request| execs.receive(request),
        move |order| orders::obey(&other, &operator, order),
    )?;
    let masked = |text: &String| evidence::starred(text, mask).unwrap_or_else(|| text.clone());
    let start = Event::RunStart {
        format: evidence::FORMAT,
        run_id: spec.id.clone(),
        proofrange: VERSION.to_owned(),
        job: contract.job.as_ref().map(masked),
        owner: contract.owner.clone(),
        task: contract.task.as_ref().map(masked),
        stage: contract.stage.name().to_owned(),
        contract: contract.file.as_ref().map(|file| file.to_string_lossy().into_owned()),
        model: contract.model.as_ref().and_then(|model| model.name.clone()),
        workspace: contract.agent.workspace.as_ref().map(|folder| folder.to_string_lossy().into_owned()),
        branch: contract.agent.workspace.as_deref().and_then(edits::git::branch),
        server_files: server_files::in_the_project(contract).iter().map(masked).collect(),
        login: contract.model.as_ref().is_some_and(|model| model.login),
        replay: spec.mode.recording().is_some(),
        trial: spec.mode.trial().map(str::to_owned),
        variant: contract.variant.clone(),
        held: matches!(spec.mode, Mode::Attached(_)),
        flags: spec.flags.clone(),
        from: spec.mode.earlier_run().map(|bundle| bundle.to_string_lossy().into_owned()),
        verifiers: contract.verifiers.iter().map(|verifier| masked(&verifier.name)).collect(),
    };
    let source = masked_contract::text(&contract.source, mask);
    let log = Log::create(claim.bundle(), &source, start).map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => HomeError::NotEmpty(claim.bundle().to_owned()).into(),
        _ => Refusal::new(format!("cannot write the bundle in {}: {error}", claim.bundle().display())),
    })?;
    log.append(Event::RunBoundary(declared::of(contract).into()));
    if spec.mode.guard().is_some() {
        log.begin_segments(guard::segment(1, contract))?;
    }
    if let Some(Snapshot { name, id, .. }) = spec.snapshot.clone() {
        log.append(Event::SnapshotUsed { name, id });
    }
    if let Some(scene) = &contract.twin_run {
        log.append(Event::RunScene { scene: serde_json::json!(scene) });
    }
    let own = switch.clone();
    log.on_failure(move |cause| own.pull(StopReason::EvidenceFailed, cause));
    Ok(log)
}
