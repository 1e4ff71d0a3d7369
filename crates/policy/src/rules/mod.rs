//! Which rules select an action, and which of them decide.
//!
//! `index` finds the rules for a place. `readings` lists the ways to read a path, and `select` applies the
//! rules to each. `precedence` says which rule wins, `grounds` gathers what the winners demand, and
//! `denial` explains a loss. `scope` matches the rules of other sections, which have no precedence.

mod by_path;
pub(crate) mod denial;
pub(crate) mod grounds;
pub(crate) mod index;
pub(crate) mod place;
pub(crate) mod precedence;
mod readings;
pub(crate) mod scope;
pub(crate) mod select;
pub(crate) mod tools;
