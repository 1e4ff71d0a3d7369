//! `limits`.

use crate::schema::keys;
use crate::syntax::{Node, Parsed, units};
use crate::types::Limits;

/// The kernel's own ceiling on process ids, less room for the range's own processes.
const MAX_PROCESSES: u64 = 4_000_000;

pub(super) fn limits(node: &Node) -> Parsed<Limits> {
    let fields = node.fields("`limits`", keys::LIMITS)?;
    let size = |key| fields.optional(key, |node| node.parsed(units::size));
    let enforce =
        fields.optional("enforce", |node| node.choice("value", &[("any", false), ("kernel", true)]))?;
    let kernel_only = enforce.unwrap_or(false);
    if let Some(disk) = fields.get("disk").filter(|_| kernel_only) {
        return Err(disk
            .problem("the disk limit is always watched, and `enforce: kernel` refuses watched limits")
            .help("remove `disk`, and put $PROOFRANGE_HOME on a file system of the size that you allow"));
    }
    Ok(Limits {
        time: fields.optional("time", |node| node.parsed(units::duration))?,
        requests: fields.optional("requests", Node::count)?,
        writes: fields.optional("writes", Node::count)?,
        tokens: fields.optional("tokens", Node::count)?,
        repeats: fields.optional("repeats", Node::count)?,
        cost: fields.optional("cost", Node::dollars)?,
        body: fields.optional("body", body)?,
        memory: size("memory")?,
        processes: fields.optional("processes", processes)?,
        disk: size("disk")?,
        evidence: size("evidence")?,
        scan_rate: fields.optional("scan_rate", |node| node.parsed(units::rate))?,
        kernel_only,
    })
}

fn body(node: &Node) -> Parsed<u64> {
    match node.parsed(units::size)? {
        size if size <= 64 << 20 => Ok(size),
        _ => Err(node.problem("a bundle keeps at most 64MiB of a body").help("write `64MiB`, or less")),
    }
}

fn processes(node: &Node) -> Parsed<u64> {
    match node.count()? {
        count @ 2..=MAX_PROCESSES => Ok(count),
        _ => Err(node
            .problem(format!("the process limit must be between 2 and {MAX_PROCESSES}"))
            .help("threads count too, and the run stops on reaching it; 512 suits most agents")),
    }
}
