//! `after` and `feed`: which services wait for which, and read which.

use crate::syntax::{Node, Parsed};
use crate::types::{After, Hostname, Service, parse_hostname};

/// Fills in each service's `after` and `feed`, and refuses services that wait for each other. `after` is a
/// list of names, or each name with `ready` or `started`. A service of another stage is not waited for.
pub(super) fn settle(services: &mut [Service], entries: &[Node], absent: &[Hostname]) -> Parsed<()> {
    let names: Vec<String> = services.iter().map(|service| service.name.to_string()).collect();
    let place = |node: &Node| {
        let name = node.parsed(parse_hostname)?;
        match names.iter().position(|one| one == name.as_str()) {
            None if !absent.contains(&name) => {
                let names: Vec<&str> = names.iter().map(String::as_str).collect();
                Err(node.problem(format!("no service is called `{name}`")).choices(name.as_str(), &names))
            }
            found => Ok(found),
        }
    };
    let feeds: Vec<usize> =
        entries.iter().enumerate().filter_map(|(at, entry)| entry.field("feed").map(|_| at)).collect();
    for (service, entry) in services.iter_mut().zip(entries) {
        let until = |node: &Node| node.choice("state", &[("ready", false), ("started", true)]);
        let written: Vec<(&Node, bool)> = match entry.field("after") {
            Some(node) if node.is_map() => {
                node.entries()?.iter().map(|(key, node)| Ok((key, until(node)?))).collect::<Parsed<_>>()?
            }
            node => node.map_or(&[][..], Node::one_or_many).iter().map(|name| (name, false)).collect(),
        };
        for (node, started) in written {
            service.after.extend(place(node)?.map(|service| After { service, started }));
        }
        for node in entry.items("feed") {
            match node.text()? {
                "all" => service.feed.extend((0..names.len()).filter(|at| !feeds.contains(at))),
                _ => match place(node)? {
                    Some(at) if feeds.contains(&at) => {
                        return Err(node.problem("a service with a `feed` cannot be in one"));
                    }
                    at => service.feed.extend(at),
                },
            }
        }
    }
    let mut left: Vec<usize> = (0..names.len()).collect();
    let waits = |at: &usize, left: &[usize]| {
        services.get(*at).is_some_and(|one| one.after.iter().any(|after| left.contains(&after.service)))
    };
    while let Some(free) = left.iter().position(|at| !waits(at, &left)) {
        left.remove(free);
    }
    let stuck: Vec<&str> = left.iter().filter_map(|at| names.get(*at)).map(String::as_str).collect();
    match left.first().and_then(|at| entries.get(*at)?.field("after")) {
        Some(node) => Err(node.problem(format!("these services wait for each other: {}", stuck.join(", ")))),
        None => Ok(()),
    }
}
