//! Rules that allow a tool which its server never listed. Such a rule opens nothing, so it costs only a
//! warning. One that was to hold something back is the gateway's to find, and stops the run.

use std::io;

use contract::{Case, Contract, Offering};
use evidence::{Bundle, Event};

pub(crate) fn find(contract: &Contract, bundle: &Bundle) -> io::Result<Vec<String>> {
    let mut listed = Vec::new();
    for record in bundle.records()?.take_while(|_| !contract.tools.is_empty()) {
        if let Event::ToolPinned { server, name, .. } = record?.event {
            listed.push((Offering::Tool.segments(&server, &name), server));
        }
    }
    let mut found = Vec::new();
    for rule in &contract.tool_rules {
        let Some(server) = contract.server_of(rule).filter(|server| server.dispatchers.is_empty()) else {
            continue;
        };
        let own = || listed.iter().filter(|(_, name)| name == server.name.as_str());
        let is_checked =
            !rule.is_a_control() && rule.path.example().contains("/tools/") && own().next().is_some();
        if is_checked && !own().any(|(path, _)| rule.path.matches(path, Case::Exact)) {
            found.push(format!("{} fits no tool that `{}` listed", rule.label, server.name));
        }
    }
    Ok(found)
}
