//! A batch with its contracts loaded. A cell is one combination of contract, agent and model. The runs go
//! round the cells, so a batch that is cut short is still balanced.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use contract::{Batch, Contract, LoadError, Overrides, Stage};
use control::Home;
use evidence::Parts;
use range::{Amounts, Budget, Identity, Refusal, fingerprint};
use serde_json::{Value, json};

use crate::{Order, Task};

/// What a batch is to run.
pub struct Plan {
    pub batch: Batch,
    /// The contract of each cell.
    pub contracts: Vec<Contract>,
    /// By cell, the fingerprint that the gate was opened for, which each pod must then have.
    pub cleared: OnceCell<BTreeMap<usize, BTreeMap<String, String>>>,
}

impl Plan {
    /// `place` describes the cluster. An error comes with its cell's label.
    pub fn new(
        batch: Batch,
        place: Option<&Value>,
        identity: &mut Identity,
    ) -> Result<Self, (String, LoadError)> {
        let load = |cell: &contract::Cell| {
            let mut overrides =
                Overrides { stage: batch.stage, variant: cell.variant.clone(), ..Overrides::default() };
            overrides.variant.extend(place.map(|place| ("place".to_owned(), place.clone())));
            contract::load(&cell.contract, identity, &overrides).map_err(|error| (cell.label.clone(), error))
        };
        Ok(Self {
            contracts: batch.cells.iter().map(load).collect::<Result<_, _>>()?,
            batch,
            cleared: OnceCell::new(),
        })
    }

    /// Refuses an agent's variable that looks like a secret, since a batch's changes to a contract go into
    /// the evidence as they are written.
    pub fn refuse_secrets(&self) -> Result<(), Refusal> {
        let variables =
            self.batch.cells.iter().filter_map(|cell| cell.variant.get("agent")?.get("env")?.as_object());
        match variables
            .flatten()
            .find(|(name, value)| !range::is_harmless(name, value.as_str().unwrap_or_default()))
        {
            Some((name, _)) => Err(Refusal::new(format!("an agent's `{name}` looks like a secret"))
                .help("give it under the contract's `credentials`")),
            None => Ok(()),
        }
    }

    /// How many runs are planned.
    pub fn runs(&self) -> usize {
        self.contracts.len() * self.batch.repeats
    }

    pub(crate) fn cell_of(&self, slot: usize) -> usize {
        slot % self.contracts.len()
    }

    /// The name by which a cell is shown.
    pub fn label(&self, cell: usize) -> &str {
        self.batch.cells.get(cell).map_or("", |cell| &cell.label)
    }

    /// Whether anything that the cell's runs write can leave.
    pub fn can_write(&self, cell: usize) -> bool {
        self.contracts.get(cell).is_some_and(|own| own.stage >= Stage::Gated && own.limits.writes != Some(0))
    }

    /// The most that one run of the cell can spend.
    pub fn limits(&self, cell: usize) -> Amounts {
        let mut own =
            self.contracts.get(cell).map(|contract| Budget::caps(&contract.limits)).unwrap_or_default();
        if !self.can_write(cell) {
            own.insert(Budget::Writes, 0.0);
        }
        own
    }

    /// The digest of its contracts, agents and models as they are written.
    pub(crate) fn digest(&self) -> String {
        let each = self.contracts.iter().map(|contract| json!([contract.written, contract.stage.name()]));
        evidence::digest(each.collect::<Value>().to_string().as_bytes())
    }

    /// The digests of the files that the contracts name, each taken over all cells.
    pub(crate) fn files(&self, home: &Home) -> Parts {
        let mut all = Parts::new();
        for (part, things) in
            self.contracts.iter().flat_map(|contract| fingerprint::of_inputs(contract, home))
        {
            for (thing, digest) in things {
                let known = all.entry(part.clone()).or_default().entry(thing).or_default();
                *known = evidence::digest(format!("{known}{digest}").as_bytes());
            }
        }
        all
    }

    /// The order for a task of this cell, or `None` if there is no such cell.
    pub fn order(&self, cell: usize, id: &str, task: Task) -> Option<Order> {
        let contract = self.contracts.get(cell)?;
        let (file, variant, stage) =
            (contract.file.clone()?, contract.variant.clone(), contract.stage.name().to_owned());
        Some(Order { id: id.to_owned(), file, variant, stage, out: None, task })
    }
}
