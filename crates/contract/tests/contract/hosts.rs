//! The agent, the services, their networks and the catalogue.

use std::path::{Path, PathBuf};
use std::time::Duration;

use proofrange_contract::{Command, HostUser, Image, Isolation, Ports, Protocol, Stage};

use crate::project::{Project, load, texts};

#[test]
fn a_host_has_the_safest_defaults() {
    let contract = load("");
    let (agent, wiki) = (&contract.agent, &contract.services[0]);
    assert_eq!(contract.stage, Stage::Closed);
    assert_eq!(
        (&agent.user, agent.isolation, &agent.image),
        (&HostUser::Agent, Isolation::Namespaces, &None)
    );
    assert!(agent.workspace.is_none() && agent.env.is_empty() && agent.shown().next().is_none());
    assert!(contract.rules.is_empty() && contract.model.is_none());
    assert_eq!(texts(wiki.names.iter()), ["wiki", "wiki.range.test"]);
    assert_eq!(wiki.ready_within, Duration::from_secs(60));
    assert_eq!(contract.hosts().count(), 3);
}

#[test]
fn paths_are_relative_to_the_contract() {
    let project = Project::with(&[("work/a", ""), ("data/a", "")]);
    let keys =
        "workspace: work, workdir: src, mounts: [data, {from: data/a, to: /a}], volumes: {up: /srv/up}";
    let agent = project.load(&format!("agent: {{command: x, {keys}}}")).agent;
    assert_eq!(agent.workspace, Some(project.folder.join("work")));
    assert_eq!(agent.workdir.as_deref(), Some(Path::new("/workspace/src")));
    assert_eq!(agent.mounts, [project.folder.join("data")]);
    assert_eq!(agent.placed, [(project.folder.join("data/a"), PathBuf::from("/a"))]);
    assert_eq!((agent.volumes[0].0.as_str(), &*agent.volumes[0].1), ("up", Path::new("/srv/up")));
}

#[test]
fn a_command_is_a_list_of_words_or_a_line_for_the_shell_and_the_command_line_replaces_it() {
    assert_eq!(load("agent: {command: [a, b c]}").agent.command.argv(), ["a", "b c"]);
    assert_eq!(load("agent: {command: a b}").agent.command.argv(), ["/bin/sh", "-c", "a b"]);
    let mut project = Project::with(&[]);
    project.overrides.command = vec!["other".to_owned()];
    assert_eq!(project.load("").agent.command.argv(), ["other"]);
}

#[test]
fn a_task_fits_in_one_variable_of_linux() {
    let most = 128 * 1024 - "PROOFRANGE_TASK=\0".len();
    let agent = |bytes| format!("agent: {{command: x, task: {}}}", "a".repeat(bytes));
    assert_eq!(load(&agent(most)).task.unwrap().len(), most);
    Project::with(&[]).refuses(&agent(most + 1), "can have at most");
}

#[test]
fn an_image_comes_from_a_registry_a_file_a_local_store_or_a_build() {
    let project = Project::with(&[("oci/index.json", ""), ("app.tar", ""), ("app/Containerfile", "")]);
    let image = |keys: &str| project.load(&format!("agent: {{command: x, {keys}}}")).agent.image;
    let at = |name| project.folder.join(name);
    assert_eq!(image("image: host"), None);
    assert_eq!(image("image: 'debian:12'"), Some(Image::Registry("debian:12".to_owned())));
    assert_eq!(image("image: 'local:mine'"), Some(Image::Local("mine".to_owned())));
    assert_eq!(image("image: ./oci"), Some(Image::Files(at("oci"))));
    assert_eq!(image("image: app.tar"), Some(Image::Files(at("app.tar"))));
    let (args, target) = ([("V".to_owned(), "1.10".to_owned())].into(), Some("dev".to_owned()));
    let build = Image::Build(proofrange_contract::Build {
        context: at("app"),
        file: at("app/Containerfile"),
        args,
        target,
    });
    assert_eq!(image("build: {context: app, args: {V: 1.10}, target: dev}"), Some(build));
}

#[test]
fn a_service_is_ready_on_its_http_port_or_else_its_first_single_port() {
    for (keys, port) in [
        ("http: 8000, ports: [22]", Some(8000)),
        ("ports: [22, 23]", Some(22)),
        ("ports: [8000-8100]", None),
        ("ports: [22], once: true", None),
    ] {
        let contract = load(&format!("services: {{a: {{command: x, {keys}}}}}"));
        assert_eq!(contract.services[0].port, port.map(|port| Ports::one(Protocol::Tcp, port)), "{keys}");
    }
}

#[test]
fn a_service_waits_for_and_reads_only_services_of_its_stage() {
    let contract = load(
        "services:
          a: {command: x}
          live: {command: x, stages: [gated]}
          b: {command: x, after: {a: started, live: ready}}
          logs: {command: x, after: [b], feed: all}",
    );
    let waits =
        |at: usize| Vec::from_iter(contract.services[at].after.iter().map(|one| (one.service, one.started)));
    assert_eq!((waits(1), waits(2)), (vec![(0, true)], vec![(1, false)]));
    assert_eq!(contract.services[2].feed, [0, 1]);
    assert_eq!(contract.stages_named, [Stage::Gated].into());
}

#[test]
fn a_service_that_replies_for_a_real_name_has_it_only_when_closed() {
    let sections = "services: {crm: {command: x, http: 1, names: [crm.example.test]}}
allow: [{to: crm.example.test, reply: {service: crm}}]
upstreams: {crm.example.test: 'http://127.0.0.1:1'}";
    let mut project = Project::with(&[]);
    for (stage, name, leaves) in [(Stage::Closed, "crm.example.test", false), (Stage::Shadow, "crm", true)] {
        project.overrides.stage = Some(stage);
        let contract = project.load(sections);
        assert_eq!(contract.services[0].public_name().as_str(), name);
        assert_eq!((contract.rules[0].to.is_outside(), !contract.upstreams.is_empty()), (leaves, leaves));
    }
}

#[test]
fn a_network_with_no_block_gets_a_free_one_and_each_host_a_free_address() {
    let contract = load(
        "networks: {back: null, office: 10.44.0.0/24}
agent: {command: x, networks: [office]}
services: {a: {command: x, networks: {office: 10.44.0.2, back: null}}, b: {command: x, http: 8000}}",
    );
    let [agent, a, b] = &contract.stations[..] else { panic!() };
    assert_eq!(texts(&agent.addresses), ["10.44.0.3/24"]);
    assert_eq!(texts(&a.addresses), ["10.44.0.2/24", "10.44.1.2/24"]);
    assert_eq!(b.address().octets()[..2], [198, 19]);
    assert_eq!([agent, a, b].map(|host| host.is_direct()), [true, true, false]);
    assert_eq!(b.http_ports(), [80, 443, 8000]);
}

#[test]
fn each_entry_of_the_catalogue_loads() {
    let project = Project::with(&[("empty", ""), ("npm.json", r#"{"packages": {}}"#)]);
    let files = Path::new(env!("CARGO_MANIFEST_DIR")).join("catalogue").read_dir().unwrap();
    let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    let entries: Vec<String> =
        names.filter_map(|name| Some(name.strip_suffix(".yaml")?.to_owned())).collect();
    assert_eq!(entries.len(), 26);
    for entry in entries {
        let locks = match entry.as_str() {
            "pypi" | "apt" => ", locks: empty",
            "npm" => ", locks: npm.json",
            _ => "",
        };
        let contract = project.load(&format!("services: {{a: {{use: {entry}{locks}}}}}"));
        let has_a_script = ["ci", "github", "oidc", "payments", "slack", "twilio"].contains(&entry.as_str());
        assert_eq!(contract.services[0].host.script.is_some(), has_a_script, "{entry}");
    }
}

#[test]
fn an_entry_of_ones_own_has_paths_relative_to_itself_and_lies_under_the_service() {
    let entry = "{command: [crm], http: 1, workspace: ./records, env: {A: a, B: b}, needs: [redis=7, jq=1]}";
    let project =
        Project::with(&[("entries/crm.yaml", entry), ("entries/records/a", ""), ("on.yaml", "use: wiki")]);
    let contract =
        project.load("services: {crm: {use: ./entries/crm.yaml, http: 2, env: {B: c}, needs: [redis=8]}}");
    let (service, host) = (&contract.services[0], &contract.services[0].host);
    assert_eq!((service.http, &host.command), (Some(2), &Command::Words(vec!["crm".to_owned()])));
    assert_eq!(host.workspace, Some(project.folder.join("entries/records")));
    assert_eq!(texts(host.env.values()), ["a", "c"]);
    assert_eq!(host.needs, ["jq=1", "redis=8"]);
    project.refuses("services: {a: {use: ./on.yaml}}", "on.yaml:1: an entry cannot use another");
}
