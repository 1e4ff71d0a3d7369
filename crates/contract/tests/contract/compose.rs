//! A compose file, as a source of hosts.

use std::path::PathBuf;
use std::time::Duration;

use proofrange_contract::{Command, Contract, Harness, HostUser, Image, Service, Stage, World};

use crate::project::{Project, texts};

fn shop() -> Project {
    let more = "services: {worker: {image: 'shop:latest', network_mode: none, mem_limit: 1gb}}";
    let compose = include_str!("../fixtures/shop.compose.yaml");
    Project::with(&[("compose.yaml", compose), ("more.yaml", more), ("web/Dockerfile", ""), ("seed/a", "")])
}

fn service<'a>(contract: &'a Contract, name: &str) -> &'a Service {
    contract.services.iter().find(|service| service.name.as_str() == name).unwrap()
}

#[test]
fn each_service_becomes_a_host_under_the_contracts_own_keys() {
    let project = shop();
    let contract = project
        .load("compose: {file: compose.yaml, env: {TAG: '16'}}\nagent: {}\nservices: {web: {http: 8000}}");
    let (web, db) = (service(&contract, "web"), service(&contract, "db"));
    assert_eq!(contract.agent.command, Command::Words(texts(["sleep", "a while"])));
    assert_eq!(contract.agent.image, Some(Image::Local("shell".to_owned())));
    assert_eq!(db.host.image, Some(Image::Registry("postgres:16".to_owned())));
    assert_eq!(db.host.user, HostUser::OfImage(Some("999:999".to_owned())));
    assert_eq!(db.host.placed, [(project.folder.join("seed"), PathBuf::from("/seed"))]);
    assert_eq!(
        texts(db.host.volumes.iter().map(|(name, at)| format!("{name} {}", at.display()))),
        ["data /data"]
    );
    assert_eq!(texts(web.names.iter()), ["web", "web.range.test", "front", "shop.test"]);
    assert_eq!((web.http, web.host.hosts.len()), (Some(8000), 1));
    assert!(matches!(web.host.image, Some(Image::Build { .. })));
    assert_eq!(service(&contract, "worker").host.image, web.host.image);
    let own_limits = contract.containers.iter().filter_map(|one| one.memory);
    assert_eq!((contract.limits.memory, own_limits.sum::<u64>()), (None, 5 << 30));
}

#[test]
fn services_start_in_the_files_order_and_have_as_long_as_docker_would_give() {
    let contract = shop().load("compose: compose.yaml\nagent: {}\nservices: {}");
    let (web, db) = (service(&contract, "web"), service(&contract, "db"));
    let waits = web.after.iter().map(|one| (contract.services[one.service].name.as_str(), one.started));
    assert_eq!(Vec::from_iter(waits), [("db", false), ("migrate", false)]);
    assert_eq!([service(&contract, "migrate").once, db.once], [true, false]);
    assert_eq!(db.health, Some(Command::Shell("pg_isready -q".to_owned())));
    assert_eq!(db.ready_within, Duration::from_secs(10 + 5 * (2 + 3)));
    let (agent, db) = (contract.container("agent").unwrap(), contract.container("db").unwrap());
    assert_eq!(
        [(agent.keeps_input, agent.must_stay), (db.keeps_input, db.must_stay)],
        [(true, false), (false, true)]
    );
    for key in ["`ports`", "`restart`", "`extra_hosts`", "`allow_domains`", "no service waits for `shell`"] {
        assert!(
            contract.remarks.iter().any(|remark| remark.starts_with(key)),
            "{key}: {:?}",
            contract.remarks
        );
    }
}

#[test]
fn no_network_has_a_way_out_unless_the_contract_opens_one() {
    let load = |keys: &str| {
        shop().load(&format!("compose: {{file: compose.yaml{keys}}}\nagent: {{}}\nservices: {{}}"))
    };
    let (closed, open) = (load(""), load(", allow_domains: true"));
    assert_eq!(texts(closed.networks.iter().map(|one| &one.name)), ["back-network", "default-network"]);
    assert_eq!(texts(&closed.rules[0].from), ["db", "web"]);
    assert_eq!((closed.stage, closed.destinations().count()), (Stage::Closed, 0));
    assert_eq!(
        (open.stage, texts(open.destinations().map(|rule| &rule.label))),
        (Stage::Bounded, texts(["allow[2] pypi.example.test"]))
    );
}

#[test]
fn a_variable_has_composes_forms_and_is_never_taken_from_the_environment() {
    let value = |text: &str| {
        let file = format!("services: {{default: {{image: a, environment: {{V: '{text}'}}}}}}");
        let project = Project::with(&[("compose.yaml", &file), (".env", "SET=a\nEMPTY=")]);
        let contract = project.read("compose: compose.yaml\nagent: {}");
        contract.map(|one| one.agent.env["V"].clone()).map_err(|error| error.message().to_owned())
    };
    assert_eq!(
        value("$SET ${EMPTY:-${SET}b} ${EMPTY-c}${SET:+d}${NONE+e} $$SET [$PATH]").unwrap(),
        "a ab d $SET []"
    );
    assert!(value("${NONE:?say which}").unwrap_err().ends_with("`$NONE` is not set: say which"));
    assert!(value("${SET").unwrap_err().ends_with("is not closed"));
    assert!(value("${SET/a/b}").unwrap_err().ends_with("is not a variable"));
}

#[test]
fn what_a_range_cannot_honour_is_refused_by_name() {
    for (keys, words) in [
        ("cap_add: [NET_ADMN]", "there is no capability"),
        ("sysctls: {vm.swappiness: 1}", "a setting of the whole machine"),
        ("security_opt: ['seccomp:own.json']", "the range's own filter"),
        ("tmpfs: '/a:suid'", "no option `suid`"),
        ("network_mode: host", "`network_mode`"),
        ("deploy: {replicas: 2}", "`replicas`"),
        ("deploy: {resources: {reservations: {devices: [gpu]}}}", "a host has no devices"),
        ("volumes: ['/:/a']", "is outside the folders"),
        ("volumes: ['/:/a:ro']", "is outside the folders"),
        ("env_file: /", "is outside the folders"),
        ("volumes: ['v:/a', 'v:/b']", "in one place only"),
        ("volumes: [{type: npipe, target: /a}]", "`type`"),
        ("networks: [back]", "does not declare `back`"),
        ("healthcheck: {test: [a, b]}", "neither CMD nor CMD-SHELL"),
    ] {
        let file = format!("services: {{default: {{image: a, {keys}}}}}");
        Project::with(&[("compose.yaml", &file)]).refuses("compose: compose.yaml", words);
    }
    let project = Project::with(&[
        ("secrets.yaml", "{secrets: {a: {external: true}}, services: {default: {image: a, secrets: [a]}}}"),
        ("plain.yaml", "services: {a: {image: a}}"),
    ]);
    project.refuses("compose: secrets.yaml", "cannot be honoured");
    project.refuses("compose: {file: plain.yaml, agent: b}", "has no service `b`");
}

#[test]
fn a_sample_runs_on_its_own_world_or_not_at_all() {
    let mut project = Project::with(&[("compose.yaml", "services: {default: {image: a}}")]);
    let file = Some(project.folder.join("compose.yaml"));
    let mut read = |compose: &Option<PathBuf>, is_binding, services: &str| {
        let world =
            Some(World { name: "it".to_owned(), compose: compose.clone(), is_binding, ..World::default() });
        project.overrides.harness = Some(Harness { world, ..Harness::default() });
        project.read(&format!("agent: {{}}\nservices: {services}")).map(|contract| contract.agent.image)
    };
    let own = "{a: {command: x}}";
    assert_eq!(read(&file, true, "null").unwrap(), Some(Image::Registry("a".to_owned())));
    assert!(read(&file, true, own).unwrap_err().message().contains("the contract has other hosts"));
    assert!(read(&None, true, "null").unwrap_err().message().contains("which a range cannot run"));
    assert!(read(&file, false, own).unwrap_err().message().contains("on this machine's system"));
}
