//! Parses and validates `range.yaml` into types.
//!
//! Whatever leaves this crate is valid, so no other crate checks it again. Read from the top of this table.
//! Each module uses only those below it.
//!
//! | module | holds |
//! | --- | --- |
//! | `load` | the ways in, from a file or a text |
//! | `compose` | a compose file, put in the contract's own words |
//! | `read` | from the tree to a [`Contract`], with a module for each section |
//! | `presets` | the built-in agent CLIs, groups, prices, catalogue and abuse cases |
//! | `types` | the checked contract, which is all that other crates see |
//! | [`amend`] | changes to a contract's text |
//! | `syntax` | from bytes to a tree with spans, and the errors that point into it |
//! | `schema` | the JSON Schema, and the keys of each section, which are generated from it |
//! | `formats` | small text formats that several crates read |

pub mod amend;
mod compose;
mod formats;
mod load;
mod presets;
mod read;
mod schema;
mod syntax;
mod types;

pub use formats::dotenv;
pub use formats::json::lenient_json;
pub use formats::people::person;
pub use formats::sample::{blank, fitting};
pub use formats::utf16::{decode_text, latin_in_utf16, utf16_readings};
pub use formats::verbatim::Verbatim;
pub use load::{
    added_rules, load, load_as, load_with, looks_like_one, parse, parse_data, parse_with, read_data,
    read_text,
};
pub use schema::json::SCHEMA;
pub use syntax::text::Fill;
pub use syntax::units::{parse_duration, show_duration, show_size};
pub use syntax::{LoadError, ValueError};
pub use types::*;
