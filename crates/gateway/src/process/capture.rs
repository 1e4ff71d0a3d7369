//! Reads the hub's packet socket, for the record of flows.

use std::io::{self, PipeReader, PipeWriter};
use std::sync::{Arc, mpsc};

use evidence::{Event, StopReason};
use sandbox::Tap;

use crate::net::{Flows, Network};

pub(super) struct Capture {
    end: PipeWriter,
    ended: mpsc::Receiver<()>,
}

impl Capture {
    /// `stops_on_loss` says that the run is to be stopped as soon as the kernel drops a packet.
    pub fn start(
        tap: Tap,
        pipe: (PipeReader, PipeWriter),
        network: Arc<Network>,
        stops_on_loss: bool,
    ) -> io::Result<Self> {
        let ((done, end), (has_ended, ended)) = (pipe, mpsc::channel());
        std::thread::Builder::new().name("capture".to_owned()).spawn(move || {
            record(&tap, &done, network, stops_on_loss);
            // Closing a packet socket is slow, so the run goes on to its seal meanwhile.
            drop(has_ended);
            drop(tap);
        })?;
        Ok(Self { end, ended })
    }

    /// Call it once every host is dead. Returns when their last packet is recorded.
    pub fn finish(self) {
        drop(self.end);
        _ = self.ended.recv();
    }
}

fn record(tap: &Tap, done: &PipeReader, network: Arc<Network>, stops_on_loss: bool) {
    let (pipeline, mut flows) = (network.server.pipeline.clone(), Flows::new(network));
    let on_loss = || {
        if stops_on_loss {
            let detail = "packets were lost before they were recorded".to_owned();
            pipeline.judge.stop_the_run(StopReason::MissingEvidence, detail);
        }
    };
    let observe = |packet: sandbox::Packet<'_>| {
        flows.observe(packet.link.0.into(), packet.from_hub, packet.ether_type, packet.bytes)
    };
    let read = tap.read_until(done, observe, on_loss);
    flows.write_repeats();
    let detail = match read {
        Ok(0) => return,
        Ok(dropped) => format!("{dropped} packets reached the hub faster than they could be recorded"),
        Err(error) => {
            let detail = format!("the hub's packets could not be read: {error}");
            pipeline.judge.stop_the_run(StopReason::Infrastructure, detail.clone());
            detail
        }
    };
    pipeline.supervisor.record(Event::RunGap { detail });
}
