//! Batch files, and what one of their combinations changes in a contract.

use proofrange_contract::{Batch, LoadError, Server, looks_like_one};

use crate::project::{Project, texts};

fn batch(keys: &str) -> (Project, Result<Batch, LoadError>) {
    let text = format!("version: 1\n{keys}");
    let project = Project::with(&[("batch.yaml", &text), ("a.yaml", ""), ("sub/b.yaml", ""), ("work/a", "")]);
    let batch = Batch::load(&project.folder.join("batch.yaml"));
    (project, batch)
}

#[test]
fn a_batch_runs_each_contract_with_each_agent_and_each_model() {
    let keys =
        "contracts: [a.yaml, sub/b.yaml]\nagents: [{name: one}]\nmodels: [{name: m}, {provider: openai}]";
    let batch = batch(keys).1.unwrap();
    let labels = ["a.yaml, one, m", "a.yaml, one, openai", "sub/b.yaml, one, m", "sub/b.yaml, one, openai"];
    assert_eq!(texts(batch.cells.iter().map(|cell| &cell.label)), labels);
    assert_eq!((batch.repeats, batch.retries, batch.stage), (1, 2, None));
}

#[test]
fn an_agent_joins_the_contracts_and_a_model_replaces_it_whole() {
    let keys = "contracts: sub/b.yaml\nagents: {name: one, workspace: work, env: {V: 3.10}}\nmodels: {provider: gemini}";
    let (mut project, batch) = batch(keys);
    let work = project.folder.join("work");
    project.overrides.variant = batch.unwrap().cells.remove(0).variant;
    project.folder.push("sub");
    let contract =
        project.load("agent: {command: x, env: {A: a}}\nmodel: {provider: openai, url: 'http://a.test'}");
    assert_eq!(contract.agent.workspace, Some(work));
    assert_eq!(texts(contract.agent.env.values()), ["a", "3.10"]);
    assert!(matches!(contract.model.unwrap().server, Server::Provider));
}

#[test]
fn a_cluster_needs_an_image_and_a_store() {
    let keys =
        "contracts: a.yaml\nkubernetes: {image: i, store: 's3://b/x//y', memory: 1g, node_selector: {a: b}}";
    let cluster = batch(keys).1.unwrap().kubernetes.unwrap();
    assert_eq!([cluster.bucket, cluster.prefix, cluster.cpu], ["b", "x/y/", "250m"]);
    assert_eq!((cluster.memory, cluster.node_selector.len()), (Some(1 << 30), 1));
}

#[test]
fn a_batch_that_cannot_run_is_refused() {
    for (keys, words) in [
        ("agent: {command: x}", "this is a contract"),
        ("contracts: []", "1 to 10000 combinations"),
        ("contracts: [a.yaml, sub/b.yaml]\nrepeats: 500_001", "at most 1000000 runs"),
        ("contracts: [a.yaml, a.yaml]", "twice"),
        ("contracts: missing.yaml", "cannot open"),
        ("contracts: a.yaml\nparallel: 0", "must be between 1 and"),
        ("contracts: a.yaml\nlimits: {memory: 1g}", "unknown key `memory`"),
        ("contracts: a.yaml\nkubernetes: {image: i, store: bucket}", "not an S3 address"),
    ] {
        let error = batch(keys).1.err().unwrap();
        assert!(error.message().contains(words), "{error}");
    }
}

#[test]
fn a_file_is_known_by_its_keys_even_if_it_is_not_valid() {
    let is_a_batch = |keys| Batch::is_in(&batch(keys).0.folder.join("batch.yaml"));
    assert_eq!(["contracts: 7", "contracts: [a", "agent: {}"].map(is_a_batch), [true, true, false]);
    let texts = ["{version: 9, agent: {id: ${run.id}}}", "a: ${random.b}", "agent: x", "version: 1"];
    assert_eq!(texts.map(looks_like_one), [true, true, false, false]);
}
