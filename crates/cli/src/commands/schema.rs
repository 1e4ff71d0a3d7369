//! `schema`: prints the contract's JSON Schema.

use evidence::Status;

use crate::failure::Done;
use crate::print;

pub fn run() -> Done {
    print::out(contract::SCHEMA.trim_end());
    Ok(Status::Yes)
}
