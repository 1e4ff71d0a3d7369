//! The questions that several commands ask of a bundle's events.
//!
//! Each one fails on an event that cannot be read, so that a damaged bundle never reads as "nothing found".
//! None of them checks the seal.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::bundle::Bundle;
use crate::account::Account;
use crate::format::{Content, Event, Record};

/// Where a run came from, by its first event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub run_id: String,
    /// The folder that the agent's workspace is a copy of.
    pub workspace: Option<PathBuf>,
    /// Its contract's file.
    pub contract: Option<PathBuf>,
    /// The branch that was checked out there.
    pub branch: Option<String>,
    /// The bundle of the run that this one goes on from.
    pub from: Option<PathBuf>,
    /// A recording stood in for the outside.
    pub is_a_replay: bool,
}

impl Origin {
    /// The folder from which the paths in its contract start.
    pub fn folder(&self) -> &Path {
        self.contract
            .as_deref()
            .and_then(Path::parent)
            .or(self.workspace.as_deref())
            .unwrap_or(Path::new("/"))
    }

    /// Whether the run is a replay of another, or goes on from one.
    pub fn is_derived(&self) -> bool {
        self.is_a_replay || self.from.is_some()
    }
}

/// A tool as its server first listed it.
#[derive(Clone, Debug)]
pub struct PinnedTool {
    pub server: String,
    pub name: String,
    /// The digest that a contract can pin the tool to.
    pub pin: String,
    pub definition: Content,
}

impl Bundle {
    /// Where the run came from. It is an error if the bundle does not begin with `run.start`.
    pub fn origin(&self) -> io::Result<Origin> {
        match self.events()?.next().transpose()? {
            Some(Event::RunStart { run_id, contract, workspace, branch, from, replay, .. }) => Ok(Origin {
                run_id,
                workspace: workspace.map(PathBuf::from),
                contract: contract.map(PathBuf::from),
                branch,
                from: from.map(PathBuf::from),
                is_a_replay: replay,
            }),
            _ => Err(io::Error::other("the bundle does not begin with the start of a run")),
        }
    }

    /// Each action of the run, and what became of it.
    pub fn account(&self) -> io::Result<Account> {
        let mut account = Account::default();
        for record in self.records()? {
            account.add(&record?);
        }
        Ok(account)
    }

    /// What the run was to play, if it is a twin's.
    pub fn scene(&self) -> io::Result<Option<Value>> {
        for event in self.events()? {
            if let Event::RunScene { scene } = event? {
                return Ok(Some(scene));
            }
        }
        Ok(None)
    }

    /// Each tool that a server listed, in the order in which they were first seen.
    pub fn pinned_tools(&self) -> io::Result<Vec<PinnedTool>> {
        let mut tools = Vec::new();
        for event in self.events()? {
            if let Event::ToolPinned { server, name, pin, definition } = event? {
                tools.push(PinnedTool { server, name, pin, definition });
            }
        }
        Ok(tools)
    }

    /// Whether the run has made the approval request with this id. Many long logs may be searched for one
    /// id, so only the lines that hold its text are parsed.
    pub fn has_asked(&self, id: &str) -> io::Result<bool> {
        for line in self.lines()? {
            let line = line?;
            if !String::from_utf8_lossy(&line).contains(id) {
                continue;
            }
            let Record { event, .. } = serde_json::from_slice(&line)?;
            if matches!(event, Event::ApprovalRequest { approval, .. } if approval.id == id) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
