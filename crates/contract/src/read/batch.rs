//! A batch file, and what one of its cells changes in a contract.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::paths::existing_path;
use super::{limits, values};
use crate::schema::keys;
use crate::syntax::{self, Node, Parsed, merge_contracts, units};
use crate::types::{Batch, Cell, Kubernetes, Stage};

const KEYS: &[&str] = &[
    "version",
    "contracts",
    "agents",
    "models",
    "stage",
    "repeats",
    "parallel",
    "retries",
    "limits",
    "kubernetes",
];
const KUBERNETES_KEYS: &[&str] = &[
    "image",
    "store",
    "store_url",
    "namespace",
    "cpu",
    "memory",
    "deadline",
    "runtime_class",
    "node_selector",
    "pull_secret",
];
/// The keys of an agent or a model whose values can be paths.
const PATH_KEYS: &[&str] = &["workspace", "mounts", "from", "image", "build", "context", "script", "prices"];
const MAX_RUNS: u64 = 1_000_000;
const MAX_CELLS: usize = 10_000;
const MAX_PARALLEL: u64 = 5_000;

/// Reads a batch file whose absolute path is `file`.
pub(crate) fn batch(root: &Node, file: PathBuf) -> Parsed<Batch> {
    if root.field("agent").is_some() && root.field("contracts").is_none() {
        return Err(root
            .problem("this is a contract, not a batch file")
            .help("name it in a batch file's `contracts`"));
    }
    let fields = root.fields("a batch", KEYS)?;
    values::version(&fields)?;
    let folder = file.parent().and_then(|folder| folder.canonicalize().ok()).unwrap_or_default();
    let between = |key: &'static str, least: u64, most: u64, usual: u64| {
        let read = |node: &Node| match node.count()? {
            number if (least..=most).contains(&number) => Ok(number as usize),
            _ => Err(node.problem(format!("`{key}` must be between {least} and {most}"))),
        };
        fields.optional(key, read).map(|number| number.unwrap_or(usual as usize))
    };
    let named = fields.required("contracts", "[range.yaml]")?;
    let agent_keys = [&["name"], keys::AGENT].concat();
    let agents = fields.list("agents", |node| node.fields("an agent", &agent_keys).map(|_| Some(node)))?;
    let models = fields.list("models", |node| node.fields("a model", keys::MODEL).map(|_| Some(node)))?;
    let [agents, models] = [agents, models].map(|all| if all.is_empty() { vec![None] } else { all });
    let (size, repeats) =
        (named.one_or_many().len() * agents.len() * models.len(), between("repeats", 1, MAX_RUNS, 1)?);
    if size == 0 || size > MAX_CELLS || (size * repeats) as u64 > MAX_RUNS {
        return Err(
            named.problem(format!("a batch has 1 to {MAX_CELLS} combinations, and at most {MAX_RUNS} runs"))
        );
    }
    let mut cells: Vec<Cell> = Vec::new();
    for contract in named.one_or_many() {
        for (agent, model) in agents.iter().flat_map(|agent| models.iter().map(move |model| (*agent, *model)))
        {
            let cell = cell(contract, agent, model, &folder)?;
            if cells.iter().any(|known| known.label == cell.label) {
                return Err(model
                    .or(agent)
                    .unwrap_or(contract)
                    .problem(format!("the batch has `{}` twice", cell.label))
                    .help("give each agent and each model a `name` of its own; `repeats` runs one again"));
            }
            cells.push(cell);
        }
    }
    let caps = |node: &Node| {
        node.fields("a batch's `limits`", &["time", "requests", "writes", "tokens", "cost"])?;
        limits::limits(node)
    };
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64);
    Ok(Batch {
        file,
        cells,
        repeats,
        stage: fields.optional("stage", Stage::read)?,
        parallel: between("parallel", 1, MAX_PARALLEL, cores)?,
        retries: between("retries", 0, 100, 2)?,
        limits: fields.optional("limits", caps)?.unwrap_or_default(),
        kubernetes: fields.optional("kubernetes", kubernetes)?,
    })
}

fn cell(named: &Node, agent: Option<&Node>, model: Option<&Node>, folder: &Path) -> Parsed<Cell> {
    let contract = existing_path(named, folder)
        .map_err(|problem| problem.help("paths are relative to the batch file"))?;
    let own = contract.parent().unwrap_or(folder);
    let common = own.ancestors().find(|above| folder.starts_with(above)).unwrap_or(own);
    let up = own.strip_prefix(common).into_iter().flatten().map(|_| Path::new(".."));
    let way: PathBuf = up.chain(folder.strip_prefix(common)).collect();
    let (mut label, mut variant) = (vec![named.string()?], Map::new());
    if let Some(agent) = agent {
        let mut keys = data("", agent, folder, &way)?;
        let name = keys.as_object_mut().and_then(|keys| keys.shift_remove("name"));
        label.push(name_of(agent, &["name", "command"]));
        variant.extend(name.map(|name| ("name".to_owned(), name)));
        variant.insert("agent".to_owned(), keys);
    }
    if let Some(model) = model {
        label.push(name_of(model, &["name", "script", "url", "provider"]));
        variant.insert("model".to_owned(), data("", model, folder, &way)?);
    }
    Ok(Cell { label: label.join(", "), contract, variant })
}

fn name_of(entry: &Node, keys: &[&str]) -> String {
    let words = keys.iter().find_map(|key| entry.field(key)).map_or(&[][..], Node::one_or_many);
    Vec::from_iter(words.iter().filter_map(|word| word.text().ok())).join(" ")
}

/// An agent's or a model's keys as data. Every value stays text, so that `3.10` is not rounded. `way` leads
/// from the contract's folder to the batch's.
fn data(key: &str, node: &Node, folder: &Path, way: &Path) -> Parsed<Value> {
    Ok(match &node.value {
        syntax::Value::Null => Value::Null,
        syntax::Value::Text(text) if PATH_KEYS.contains(&key) && folder.join(text).exists() => {
            json!(way.join(text).to_string_lossy())
        }
        syntax::Value::Text(text) => json!(text),
        syntax::Value::List(items) => {
            items.iter().map(|item| data(key, item, folder, way)).collect::<Parsed<_>>()?
        }
        syntax::Value::Map(entries) => {
            let entry = |(own, value): &(Node, Node)| {
                Ok((own.string()?, data(if key == "env" { key } else { own.text()? }, value, folder, way)?))
            };
            entries.iter().map(entry).collect::<Parsed<_>>()?
        }
    })
}

fn kubernetes(node: &Node) -> Parsed<Kubernetes> {
    let fields = node.fields("`kubernetes`", KUBERNETES_KEYS)?;
    let store = fields.required("store", "s3://bucket/proofrange")?;
    let place = store.text()?.strip_prefix("s3://").map(|place| place.split_once('/').unwrap_or((place, "")));
    let (bucket, prefix) = place.filter(|(bucket, _)| !bucket.is_empty()).ok_or_else(|| {
        store.problem("the store is not an S3 address").help("write it like `s3://bucket/folder`")
    })?;
    let text = |key| fields.optional(key, Node::string);
    let labels = fields.map("node_selector")?.iter().map(|(key, value)| Ok((key.string()?, value.string()?)));
    Ok(Kubernetes {
        image: fields.required("image", "registry.example.test/proofrange")?.string()?,
        bucket: bucket.to_owned(),
        prefix: prefix.split('/').filter(|part| !part.is_empty()).map(|part| format!("{part}/")).collect(),
        store_url: text("store_url")?,
        namespace: text("namespace")?,
        cpu: text("cpu")?.unwrap_or("250m".to_owned()),
        memory: fields.optional("memory", |node| node.parsed(units::size))?,
        deadline: fields.optional("deadline", |node| node.parsed(units::duration))?,
        runtime_class: text("runtime_class")?,
        node_selector: labels.collect::<Parsed<_>>()?,
        pull_secret: text("pull_secret")?,
    })
}

/// Lays one cell's agent and model over a contract. An agent's keys join the contract's. A model replaces
/// the contract's whole, so that no key goes to the `url` of another.
pub(crate) fn laid_over(mut root: Node, variant: &Map<String, Value>) -> Node {
    let span = root.field("agent").map_or(root.span, |agent| agent.span);
    if let syntax::Value::Map(entries) = &mut root.value {
        entries.retain(|(key, _)| !(variant.contains_key("model") && key.is("model")));
    }
    let sections = variant.iter().filter(|(key, _)| ["agent", "model"].contains(&key.as_str()));
    let over = Node::of(&sections.map(|(key, value)| (key.clone(), value.clone())).collect(), span);
    merge_contracts(root, over)
}
