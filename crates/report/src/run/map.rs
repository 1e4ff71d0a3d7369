//! Who reached for what, and on which side of the boundary that lies.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use evidence::account::{Outcome, Target};
use evidence::{Account, Decision, Declared, Event};

use crate::text::brief;

const MAX_DRAWN: usize = 14;
const MAX_LISTED: usize = 200;
const STEP: usize = 44;
const TOP: usize = 56;

#[derive(Clone, Default)]
pub(crate) struct Flow {
    pub from: String,
    pub to: String,
    pub is_outside: bool,
    pub allowed: u64,
    pub blocked: u64,
    /// Proposals, and requests that were never sent.
    pub held: u64,
}

impl Flow {
    pub fn side(&self) -> &'static str {
        let is_the_ranges_own =
            !self.to.contains('.') || self.to.ends_with(".range.test") || self.to.parse::<IpAddr>().is_ok();
        match (self.is_outside, is_the_ranges_own) {
            (true, _) => "outside",
            (false, true) => "inside",
            (false, false) => "a stand-in, inside",
        }
    }
}

#[derive(Default)]
pub(crate) struct Traffic {
    declared: Declared,
    flows: BTreeMap<(String, String, bool), Flow>,
}

pub(crate) struct Node {
    pub name: String,
    pub x: usize,
    pub y: usize,
}

pub(crate) struct Edge {
    pub class: &'static str,
    pub path: String,
    /// Where it ends.
    pub x: usize,
    pub y: usize,
}

pub(crate) struct Map {
    pub height: usize,
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    pub flows: Vec<Flow>,
    pub left_out: usize,
}

impl Traffic {
    fn flow(&mut self, from: &str, to: &str, is_outside: bool) -> &mut Flow {
        let new = || Flow { from: from.to_owned(), to: to.to_owned(), is_outside, ..Flow::default() };
        self.flows.entry((from.to_owned(), to.to_owned(), is_outside)).or_insert_with(new)
    }

    /// Takes the look-ups and the packets, which are no actions.
    pub fn add(&mut self, event: &Event) {
        let (host, to, ruling) = match event {
            Event::RunBoundary(declared) => return self.declared = (**declared).clone(),
            Event::DnsQuery { host, name, record_type, ruling, .. }
                if ruling.decision == Decision::Deny && record_type != "AAAA" =>
            {
                (host, Some(name.as_str()), ruling)
            }
            Event::NetFlow(flow) | Event::NetRefused(flow) => {
                (&flow.host, flow.name.as_deref().or(flow.address.as_deref()), &flow.ruling)
            }
            _ => return,
        };
        let Some(to) = to.filter(|_| !ruling.is_routine()) else { return };
        let is_inside = self.declared.stands_in_for(to) || to == "agent" || to.starts_with("198.19.");
        let flow = self.flow(host, to, !is_inside && !matches!(event, Event::NetFlow(_)));
        *if ruling.decision == Decision::Allow { &mut flow.allowed } else { &mut flow.blocked } += 1;
    }

    pub fn add_actions(&mut self, account: &Account) {
        for action in account.actions() {
            let to = action.served_by.as_deref().filter(|_| action.is_to_a_model).unwrap_or(action.name());
            let flow = self.flow(&action.host, to, action.target == Target::Real);
            *match action.outcome {
                Outcome::Blocked | Outcome::Rejected => &mut flow.blocked,
                Outcome::Proposed | Outcome::NeverSent => &mut flow.held,
                Outcome::Failed | Outcome::Succeeded | Outcome::Unknown => &mut flow.allowed,
            } += 1;
        }
    }

    /// Senders are on the left, the range's places in the middle, and the outside beyond the line.
    pub fn draw(self) -> Map {
        let mut flows: Vec<Flow> = self.flows.into_values().collect();
        flows.sort_by_key(|flow| {
            (
                !(flow.is_outside && flow.allowed > 0),
                flow.allowed == 0,
                std::cmp::Reverse(flow.allowed + flow.blocked),
            )
        });
        let drawn = || flows.iter().take(MAX_DRAWN);
        let senders = Vec::from_iter(
            drawn().map(|flow| (flow.from != "agent", flow.from.as_str())).collect::<BTreeSet<_>>(),
        );
        let places =
            Vec::from_iter(drawn().map(|flow| (flow.is_outside, flow.to.as_str())).collect::<BTreeSet<_>>());
        let rows = senders.len().max(places.len());
        let row = |all: &[(bool, &str)], at: usize| TOP + at * STEP + (rows - all.len()) * STEP / 2;
        let column = |is_outside| if is_outside { 680 } else { 340 };
        let mut edges = Vec::new();
        for flow in drawn() {
            let from = row(&senders, senders.iter().position(|(_, name)| *name == flow.from).unwrap_or(0));
            let to = row(
                &places,
                places.iter().position(|place| *place == (flow.is_outside, flow.to.as_str())).unwrap_or(0),
            );
            let kinds: Vec<_> = [("good", flow.allowed), ("caution", flow.held), ("bad", flow.blocked)]
                .into_iter()
                .filter(|(_, count)| *count > 0)
                .collect();
            for (at, (class, _)) in kinds.iter().enumerate() {
                let y = to + at * 12 - (kinds.len() - 1) * 6;
                // What was not let through ends at the line, or short of its place.
                let x = if *class == "good" {
                    column(flow.is_outside)
                } else if flow.is_outside {
                    620
                } else {
                    322
                };
                edges.push(Edge {
                    class,
                    path: format!("M180 {from} C250 {from} 240 {y} 310 {y} H{x}"),
                    x,
                    y,
                });
            }
        }
        let node = |name: &str, x, y, most| Node { name: brief(name, most), x, y };
        let nodes = senders.iter().enumerate().map(|(at, (_, name))| node(name, 20, row(&senders, at), 17));
        let nodes = nodes
            .chain(
                places
                    .iter()
                    .enumerate()
                    .map(|(at, (is_outside, name))| node(name, column(*is_outside), row(&places, at), 29)),
            )
            .collect();
        let (height, left_out) = (TOP + rows * STEP - 8, flows.len().saturating_sub(MAX_DRAWN));
        flows.truncate(MAX_LISTED);
        Map { height, nodes, edges, flows, left_out }
    }
}
