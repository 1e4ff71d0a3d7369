//! The start of the gateway's process, as one straight sequence.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, OnceLock};

use contract::StopCondition;
use sandbox::{Tap, jail};
use serde_json::json;

use super::capture::Capture;
use super::orders::Running;
use crate::approvals::Queue;
use crate::authority::Issuer;
use crate::credentials::vault::Vault;
use crate::error::StartError;
use crate::inspect::{Examiner, Inspector};
use crate::judge::Judge;
use crate::link::Supervisor;
use crate::link::channel::Receiver;
use crate::link::messages::{FromGateway, FromSupervisor, Order, START, Settings};
use crate::net::{Network, Server, serve_names};
use crate::pipeline::Pipeline;
use crate::policies::Policies;
use crate::protocol::mcp::{Memory, Tools};
use crate::simulate::Simulation;
use crate::upstream::{Connector, Trust};

/// The gateway is this same binary, started under this name with the link as its standard input.
pub(crate) const PROCESS_NAME: &str = "proofrange-gateway";

/// If this process was started as a gateway, serves as one and exits. Call it first in `main`.
pub fn run_if_gateway() {
    if std::env::args_os().next().is_none_or(|name| name != PROCESS_NAME) {
        return;
    }
    // The kernel keeps 15 bytes of a name.
    _ = rustix::thread::set_name(c"proofrange-gate");
    let served = jail::drop_privileges()
        .and_then(|()| io::stdin().as_fd().try_clone_to_owned())
        .and_then(|link| serve(link.into(), jail::shut));
    if let Err(error) = &served {
        eprintln!("{error}");
    }
    std::process::exit(i32::from(served.is_err()));
}

/// Serves until the supervisor hangs up. `shut_the_jail` is called before any socket of the range is read.
pub(crate) fn serve(link: UnixStream, shut_the_jail: fn() -> io::Result<()>) -> io::Result<()> {
    // Whatever needs the kernel for more than reading and writing comes first.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        // With the log in another process, a second worker costs more in wake-ups than it saves.
        .worker_threads(1)
        .thread_name("gateway")
        .enable_all()
        .build()?;
    let pipe = io::pipe()?;
    let mut answers = Receiver::new(link.try_clone()?);
    // Reading a contract can open a time zone's file.
    let (settings, mut attached) = answers.receive::<Settings>()?;
    let (orders, acknowledged) = (attached.take_descriptor()?, attached.take_descriptor()?);
    let acknowledged =
        runtime.block_on(async { tokio::net::unix::pipe::Receiver::from_owned_fd(acknowledged) })?;
    let tap = attached.descriptors.pop().map(Tap::from);
    shut_the_jail()?;

    let supervisor = Supervisor::new(link, answers);
    runtime.spawn(supervisor.clone().take_acknowledgements(acknowledged));
    let stops_on_loss = settings.rulebook.stop_on.conditions.contains(&StopCondition::MissingEvidence);
    let start = || {
        let network = Arc::new(build(settings, &supervisor)?);
        let inside = runtime.enter();
        for host in &network.hosts {
            serve_names(&network, host)?;
            network.serve_fixed_addresses(host)?;
        }
        drop(inside);
        let capture = tap.map(|tap| Capture::start(tap, pipe, network.clone(), stops_on_loss)).transpose()?;
        Ok::<_, StartError>((network, capture))
    };
    let started = start();
    supervisor.tell(&FromGateway::Obeyed(START, json!(started.as_ref().err().map(ToString::to_string))));
    let (network, capture) = started.map_err(io::Error::other)?;
    let running =
        Running { network, runtime: Some(runtime).into(), capture: capture.into(), front: OnceLock::new() };
    take_orders(Receiver::new(orders.into()), &running.into(), &supervisor)
}

fn build(settings: Settings, supervisor: &Arc<Supervisor>) -> Result<Network, StartError> {
    let Settings { rulebook, hosts, hub_address, authority, vault, certificates, replay } = settings;
    let (policy, vault) = (Arc::new(Policies::new(rulebook.clone())), Arc::new(Vault::take_over(vault)));
    // The supervisor masks each event, so it must know of every name that is found here.
    let own = Arc::downgrade(supervisor);
    let inspector =
        Arc::new(Inspector::new(&rulebook, vault.placeholders()).tell_of_masked_names(move |name| {
            if let Some(supervisor) = own.upgrade() {
                supervisor.tell(&FromGateway::MaskName(name.to_owned()));
            }
        }));
    if inspector.masks() {
        supervisor.mask_with(inspector.clone());
    }
    let simulation = Arc::new(Simulation::new(&rulebook, policy.clone(), supervisor.clone(), replay));
    let own = supervisor.clone();
    let pipeline = Pipeline {
        examiner: Examiner::new(policy.clone(), inspector, vault).into(),
        judge: Judge::new(&rulebook, policy, supervisor.clone()),
        approvals: Queue::new(rulebook.approvals.clone(), supervisor.clone()).into(),
        connector: Connector::new(
            supervisor.clone(),
            Trust::new(certificates.into_iter().map(|(file, all)| (file.into(), all)).collect(), move || {
                own.system_certificates()
            }),
        )
        .into(),
        supervisor: supervisor.clone(),
        simulator: simulation.clone(),
        retries: Default::default(),
        room: Default::default(),
        refreshes: Default::default(),
    };
    let tools = Tools { memory: Memory::new(&rulebook).into(), simulation };
    let server =
        Server { pipeline: pipeline.into(), issuer: Issuer::new(authority)?, models: Arc::default(), tools };
    Ok(Network::new(server, hosts, rulebook.stations, hub_address))
}

fn take_orders(mut orders: Receiver, running: &Arc<Running>, supervisor: &Arc<Supervisor>) -> io::Result<()> {
    loop {
        match orders.receive() {
            Ok((FromSupervisor::Done(id, result), attached)) => supervisor.job_is_done(id, result, attached),
            Ok((FromSupervisor::Stopped, _)) => running.network.server.pipeline.judge.deny_all(),
            // The first answer stands, so these are obeyed in the order in which they were given.
            Ok((FromSupervisor::Order(id, order @ (Order::Answer(_) | Order::DropToShadow { .. })), _)) => {
                supervisor.tell(&FromGateway::Obeyed(id, running.obey(order)));
            }
            Ok((FromSupervisor::Order(id, order), _)) => {
                // An order may wait for a job, whose result comes through this loop.
                let (running, supervisor) = (running.clone(), supervisor.clone());
                let obey = move || supervisor.tell(&FromGateway::Obeyed(id, running.obey(order)));
                std::thread::Builder::new().name("order".to_owned()).spawn(obey)?;
            }
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(()),
            Err(error) => return Err(error),
        }
    }
}
