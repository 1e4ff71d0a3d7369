//! One run's report: a page that holds all that it shows. `page` puts it together, and most other files make
//! one section each.

mod changes;
mod commits;
mod conversation;
mod facts;
mod lead;
mod map;
mod oversight;
mod overview;
mod page;
mod requests;
mod tail;
mod timeline;
mod tool_call;

pub use page::{Setting, page};
pub use requests::Proposal;
pub use tail::Tail;
