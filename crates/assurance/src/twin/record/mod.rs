//! `twin record` and `twin replay`. Both run from the packed inputs, so the evidence is of exactly those.

mod content;
mod flaw;
mod folder;
mod inputs;
mod make;
mod markdown;
mod replay;

pub use content::Record;
pub use flaw::RecordFlaw;
pub use folder::Folder;
pub use inputs::Input;
pub use make::record;
pub use replay::replay;
