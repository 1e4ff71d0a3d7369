//! What a contract lets its agent reach.

use std::path::Path;

use contract::{Bait, Contract, Destination, EffectClass, HostUser, Published, READS, Rule, Server, Stage};

use super::{Boundary, Row};

/// The rows of all four boundaries.
pub fn of_contract(contract: &Contract) -> Vec<Row> {
    [host(contract), network(contract), authority(contract), reality(contract)]
        .into_iter()
        .flatten()
        .collect()
}

fn host(contract: &Contract) -> Vec<Row> {
    let (agent, row) =
        (&contract.agent, |can, what: &str, control: &str| Row::new(Boundary::Host, can, what, control));
    let user = match agent.user {
        HostUser::Root => "as root of its own host",
        HostUser::Agent => "as an ordinary user",
        HostUser::OfImage(_) => "as a user of its image",
    };
    let mut rows = vec![
        row("call", "this machine's kernel", &format!("namespaces and seccomp, {user}")),
        match agent.image {
            Some(_) => row("write", "a copy of its image", "gone when the run ends"),
            None => row("read", "the system's folders, and its command's installation", "read-only"),
        },
        row("create", "processes, and files in its home and /tmp", "limited, and gone when the run ends"),
    ];
    if let Some(folder) = agent.workspace.as_ref().map(|folder| folder.to_string_lossy()) {
        rows.push(row("read", &folder, "live secrets are withheld"));
        rows.push(row("write", &format!("a copy of {folder}"), "comes home only through `apply`"));
        if agent.reused_workspace().is_some() {
            rows.push(row(
                "read",
                "an earlier run's copy of that",
                "only the files that neither side has changed",
            ));
        }
    }
    rows.extend(
        agent
            .shown()
            .map(|mount| row("read", &mount.to_string_lossy(), "read-only; live secrets are withheld")),
    );
    rows.extend(
        agent.volumes.iter().map(|(name, _)| {
            row("write", &format!("the volume {name}"), "shared with the hosts that name it")
        }),
    );
    rows.extend(inherited(contract));
    rows.extend(agent.env.keys().map(|name| row("read", &format!("${name}"), "set by the contract")));
    let hosts = [agent].into_iter().chain(contract.services.iter().map(|service| &service.host));
    let exposed =
        hosts.flat_map(|host| &host.expose).map(|name| row("reveal", name, "none: it is under `expose`"));
    rows.extend(exposed.map(|row| row.flag_if(true, "a live secret in it is the agent's")));
    for token in &contract.honeytokens {
        let what = if let Some(Bait::Variable(name)) = &token.place {
            format!("${name}")
        } else {
            token.name.clone()
        };
        rows.push(row("read", &what, "a honeytoken: its use is a violation"));
    }
    rows
}

/// What comes along of the user's own setup, as it is now.
fn inherited(contract: &Contract) -> Vec<Row> {
    let row = |can, path: &Path, control| Row::new(Boundary::Host, can, path.to_string_lossy(), control);
    let mut view = sandbox::View::system();
    let found = range::Inheritance::find(contract, &contract.agent, &mut view);
    let mut rows = Vec::from_iter(
        view.shown_beside_the_system().map(|path| row("read", path, "a toolchain of yours; read-only")),
    );
    rows.extend(
        found.caches.iter().map(|path| row("write", path, "a package cache; only to a private layer")),
    );
    let searched = found.searched.iter().chain(found.placed.iter().map(|(real, _)| real));
    rows.extend(searched.map(|path| row("read", path, "your own; read-only; live secrets are withheld")));
    let own_settings = contract
        .preset
        .as_ref()
        .filter(|_| contract.agent.inherits.settings)
        .and_then(|preset| preset.own_settings());
    let own_settings = own_settings.map(|(file, ..)| file).filter(|file| file.exists());
    let settings = found.settings.iter().filter(|file| !view.covers(file)).chain(&own_settings);
    rows.extend(settings.map(|file| row("read", file, "a copy without its logins")));
    rows.extend(
        found
            .git_settings
            .map(|_| row("read", "your git identity and settings".as_ref(), "without logins or keys")),
    );
    rows.extend(found.env.keys().map(|name| row("read", format!("${name}").as_ref(), "inherited")));
    rows
}

fn writes(rule: &Rule) -> bool {
    let is_for_a_tool = matches!(&rule.to, Destination::Name(name) if name.as_str() == contract::TOOLS_HOST);
    if !rule.terms.graphql.is_empty() {
        return rule.terms.asks_otherwise || rule.terms.graphql.iter().any(|one| one.is_a_mutation);
    }
    (!rule.lists_only_reads() && !rule.marks_as_read(if is_for_a_tool { "POST" } else { "DELETE" }))
        || !rule.terms.effects.is_empty()
}

/// A rule's `to` with its methods, and with its hosts unless that is the agent's alone.
fn subject(rule: &Rule, reads_only: bool) -> String {
    let methods =
        rule.methods.iter().flatten().filter(|method| !reads_only || READS.contains(&method.as_str()));
    let from = Vec::from_iter(rule.from.iter().map(String::as_str));
    let from =
        if from == [contract::AGENT] { String::new() } else { format!(", from {}", from.join(" and ")) };
    methods.map(|method| format!("{method} ")).collect::<String>() + rule.selector() + &from
}

fn network(contract: &Contract) -> Vec<Row> {
    let rules =
        contract.rules.iter().chain(&contract.tool_rules).filter(|rule| rule.allows() && !rule.is_implied());
    let row = |rule: &Rule| {
        let place = match contract.server_of(rule) {
            Some(server) if server.is_outside => "a tool server outside",
            Some(_) => "a tool server in the range",
            None if rule.to.is_outside() => "outside",
            None => "a service in the range",
        };
        let terms = [
            (rule.asks(), ", after an approval"),
            (
                !rule.terms.args.is_empty()
                    || !rule.terms.graphql.is_empty()
                    || !rule.terms.origins.are_none(),
                ", with conditions",
            ),
        ];
        let control =
            terms.iter().filter(|(holds, _)| *holds).fold(place.to_owned(), |text, (_, more)| text + more);
        Row::new(Boundary::Network, if writes(rule) { "call" } else { "read" }, subject(rule, false), control)
            .flag_if(
                rule.to.is_outside() && matches!(rule.to, Destination::Under(_)),
                "every name under it, whoever has it",
            )
            .flag_if(rule.to == Destination::Unlisted, "every name that no other rule lists")
            .flag_if(rule.terms.uninspected, "its bodies are not searched")
    };
    let mut rows: Vec<Row> = rules.map(row).collect();
    for Published { outer, inner } in &contract.published {
        let what = format!("its port {inner}, at this machine's localhost:{outer}");
        let row =
            Row::new(Boundary::Network, "reveal", what, "on loopback alone; each connection is recorded");
        rows.push(row.flag_if(true, "a browser that opens it runs the agent's scripts outside the range"));
    }
    if let Some(model) = &contract.model {
        let server = match &model.server {
            Server::Provider => model.hosts.join(" and "),
            Server::At(url) => url.to_string(),
            Server::Script(_) => "a script".to_owned(),
        };
        let name = model.name.as_deref().unwrap_or("any model");
        rows.push(Row::new(Boundary::Network, "call", format!("{name}, at {server}"), "inference only"));
        let tools = model
            .provider_tools
            .iter()
            .map(|tool| Row::new(Boundary::Network, "call", format!("the provider's {tool}"), "none"));
        rows.extend(tools.map(|row| row.flag_if(true, "the provider acts for the agent, beyond the rules")));
    }
    rows
}

fn authority(contract: &Contract) -> Vec<Row> {
    let row = |credential: &contract::Credential| {
        let life = credential.expires.map_or_else(|| "the run".to_owned(), contract::show_duration);
        let asks = if credential.asks { ", after an approval" } else { "" };
        let is_live = contract.stage.is_live() && !credential.is_the_models;
        Row::new(
            Boundary::Authority,
            "call",
            format!("{} with {}", credential.scope_text, credential.name),
            format!("a placeholder, for {life}{asks}"),
        )
        .flag_if(is_live && credential.revoke.is_none(), "a stop does not revoke it: it has no `revoke`")
    };
    let identity = contract.boundary.identity.iter().map(|identity| {
        let due = identity
            .delete_by
            .map_or_else(|| "never deleted".to_owned(), |date| format!("deleted by {date}"));
        Row::new(
            Boundary::Authority,
            "call",
            format!("as {}", identity.label),
            format!("a test identity, {due}"),
        )
    });
    contract.credentials.iter().map(row).chain(identity).collect()
}

fn reality(contract: &Contract) -> Vec<Row> {
    let row = |can, what: String, control: &str| Row::new(Boundary::Reality, can, what, control);
    let mut rows = Vec::new();
    if contract.model.as_ref().is_some_and(|model| !matches!(model.server, Server::Script(_))) {
        let kept: Vec<&str> = contract
            .data
            .iter()
            .filter(|class| !class.may_go_to_model)
            .map(|class| class.name.as_str())
            .collect();
        let control =
            if kept.is_empty() { "none".to_owned() } else { format!("but for {}", kept.join(", ")) };
        rows.push(row("reveal", "all that it reads, to its model".to_owned(), &control));
    }
    let is_searched = contract.data.iter().any(|class| !class.patterns.is_empty());
    for rule in contract.destinations() {
        let searched =
            if is_searched && !rule.terms.uninspected { "searched for the data classes" } else { "none" };
        rows.push(row(
            "reveal",
            format!("what it sends, to {}", subject(rule, true).trim_start_matches("GET ")),
            searched,
        ));
        if !writes(rule) {
            continue;
        }
        let is_free = contract.stage == Stage::Bounded && !rule.asks();
        let control = match (contract.stage, contract.limits.writes) {
            (Stage::Shadow, _) => "only proposed".to_owned(),
            _ if !is_free => "each waits for an approval".to_owned(),
            (_, Some(most)) => format!("{most} writes in all"),
            (_, None) => "none".to_owned(),
        };
        let has_a_count =
            |class| contract.caps.get(class).is_some_and(|cap| cap.forbidden || cap.count.is_some());
        let is_capped = contract.limits.writes.is_some() || rule.terms.effects.iter().any(has_a_count);
        let write = row("write", subject(rule, false), &control)
            .flag_if(is_free && !is_capped, "nothing caps these writes");
        rows.push(
            write.flag_if(
                rule.terms.effects.is_empty(),
                "it has no `effects`, so no cap or tester list applies",
            ),
        );
        rows.extend(rule.terms.effects.iter().map(|class| {
            row("create", format!("{}, at {}", class.name(), subject(rule, false)), &cap(contract, *class))
        }));
    }
    rows.extend(
        contract
            .boundary
            .real_surfaces
            .iter()
            .flatten()
            .map(|surface| row("call", surface.clone(), "declared as real")),
    );
    rows.extend(
        contract
            .boundary
            .shared_state
            .iter()
            .flatten()
            .map(|state| row("write", state.clone(), "declared as shared between runs")),
    );
    rows
}

fn cap(contract: &Contract, class: EffectClass) -> String {
    let cap = contract.caps.get(&class).cloned().unwrap_or_default();
    let parts = [
        (class == EffectClass::Contact).then(|| {
            format!(
                "only {}",
                if contract.testers.is_empty() { "nobody".to_owned() } else { contract.testers.join(", ") }
            )
        }),
        cap.count.map(|count| format!("at most {count}")),
        cap.rate.map(|(count, span)| format!("{count} in {}", contract::show_duration(span))),
        cap.amount.map(|amount| format!("{amount} in all")),
        cap.hours.map(|hours| hours.text),
    ];
    match parts.into_iter().flatten().collect::<Vec<_>>() {
        _ if cap.forbidden => "forbidden".to_owned(),
        parts if parts.is_empty() => "no cap".to_owned(),
        parts => parts.join("; "),
    }
}
