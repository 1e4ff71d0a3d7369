//! The ways in: from a file or a text to a checked contract or batch file.

use std::path::Path;

use crate::compose;
use crate::read::{batch, contract, groups, guard};
use crate::syntax::text::Fill;
use crate::syntax::{LoadError, Node, Parsed, Problem, ValueError, merge_contracts, text, yaml};
use crate::types::{Batch, Contract, Overrides, Rule};

/// Fills each variable with the same words in every run.
struct Unfilled;

impl Fill for Unfilled {
    fn run_id(&mut self) -> String {
        "the-id-of-the-run".to_owned()
    }

    fn random(&mut self, name: &str) -> String {
        format!("a-random-value-{name}")
    }
}

/// Reads the contract in `file`. Its paths are relative to the file's folder.
pub fn load(file: &Path, fill: &mut dyn Fill, overrides: &Overrides) -> Result<Contract, LoadError> {
    load_with(file, None, fill, overrides)
}

/// Does what [`load`] does. If `file` is a compose file, it is read as a sample's, with the contract in
/// `setting` laid over it.
pub fn load_with(
    file: &Path,
    setting: Option<&Path>,
    fill: &mut dyn Fill,
    overrides: &Overrides,
) -> Result<Contract, LoadError> {
    let text = read_text(file)?;
    let bare = compose::bare(file, &text).filter(|_| overrides.harness.is_none());
    let of_a_sample = Overrides { harness: bare.clone(), ..overrides.clone() };
    match (bare, setting) {
        (None, None) => load_as(file, text, fill, overrides),
        (None, Some(_)) => Err(Problem::new("only a compose file can have a contract laid over it")
            .without_source(&file.display().to_string())),
        (Some(_), Some(setting)) => load_as(setting, read_text(setting)?, fill, &of_a_sample),
        (Some(_), None) => load_as(file, "version: 1\n".to_owned(), fill, &of_a_sample),
    }
}

/// The text of a contract's file, as it is written.
pub fn read_text(file: &Path) -> Result<String, LoadError> {
    text::read(file).map_err(|problem| problem.without_source(&file.display().to_string()))
}

/// Reads the contract as if `file` held `written`.
pub fn load_as(
    file: &Path,
    written: String,
    fill: &mut dyn Fill,
    overrides: &Overrides,
) -> Result<Contract, LoadError> {
    let name = file.display().to_string();
    let absolute = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
    let folder = absolute.parent().unwrap_or(Path::new("/"));
    let mut contract = parse_with(&name, &text::fill(&written, fill), folder, overrides)?;
    if contract.source != written {
        contract.outline = parse_with(&name, &text::fill(&written, &mut Unfilled), folder, overrides)
            .map_or(contract.outline, |plain| plain.outline);
    }
    // With another command it is another contract.
    contract.written = match overrides.command.as_slice() {
        [] => written,
        command => format!("{written}\n# agent.command: {command:?}\n"),
    };
    if !overrides.variant.is_empty() {
        contract.written += &format!("\n# variant: {}\n", serde_json::json!(overrides.variant));
    }
    contract.file = absolute.canonicalize().ok();
    Ok(contract)
}

/// Reads a contract from text whose `${…}` values are already filled in. Errors call it `name`.
pub fn parse(name: &str, source: &str, folder: &Path) -> Result<Contract, LoadError> {
    parse_with(name, source, folder, &Overrides::default())
}

/// Does what [`parse`] does, with overrides.
pub fn parse_with(
    name: &str,
    source: &str,
    folder: &Path,
    overrides: &Overrides,
) -> Result<Contract, LoadError> {
    let prepared = text::json_as_yaml(source);
    yaml::parse(&prepared)
        .and_then(|root| from_tree(&root, source, folder, overrides))
        .map_err(|problem| problem.in_source(name, &prepared))
}

/// Reads entries of `allow` that are to be added to a live run. They can name only what is outside the range.
pub fn added_rules(allow: &[serde_json::Value]) -> Result<Vec<Rule>, LoadError> {
    let source = serde_json::json!({ "version": 1, "stage": "bounded", "agent": { "command": "true" }, "allow": allow });
    let mut rules = parse("the command line", &source.to_string(), Path::new("/"))?.rules;
    for rule in &mut rules {
        (rule.label, rule.line) = (format!("{}{}", crate::types::ADDED, rule.selector()), Some(0));
    }
    Ok(rules)
}

/// Lays the compose file under the contract and the overrides over it, and reads the result.
fn from_tree(root: &Node, source: &str, folder: &Path, overrides: &Overrides) -> Parsed<Contract> {
    let (mut root, composed) = compose::laid_under(root, folder, overrides.harness.as_ref())?;
    if let Some(node) = root.field("contracts") {
        return Err(node
            .problem("this is a batch file, and no contract")
            .help("`proofrange batch FILE` runs it"));
    }
    if !overrides.variant.is_empty() {
        root = batch::laid_over(root, &overrides.variant);
    }
    if let Some(more) = &overrides.more {
        root = merge_contracts(yaml::parse(&more.to_string())?, root);
    }
    let root = groups::expand(guard::prepare(root, overrides.guarding.is_some()))?;
    Ok(Contract {
        remarks: composed.remarks,
        compose_files: composed.files,
        supplied: composed.supplied,
        ..contract::contract(&root, source, folder, overrides, &composed.uplinks)?
    })
}

/// Reads YAML as data in the way that a contract does, so that `NO` and `01` are text.
pub fn parse_data(text: &str) -> Result<serde_json::Value, ValueError> {
    let data = yaml::parse(text).and_then(|root| root.json());
    data.map_err(|problem| {
        let error = problem.in_source("", text);
        let place = error.line().map(|line| format!("line {line}: ")).unwrap_or_default();
        ValueError(Problem::new(place + error.message()))
    })
}

/// Does what [`parse_data`] does, for a file. One with nothing in it but comments gives null.
pub fn read_data(file: &Path) -> Result<serde_json::Value, ValueError> {
    let text = text::read(file).map_err(ValueError)?;
    match text.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#')) {
        true => Ok(serde_json::Value::Null),
        false => parse_data(&text::json_as_yaml(&text)),
    }
}

/// Whether the text has a contract's required keys, be it valid or not.
pub fn looks_like_one(text: &str) -> bool {
    let has_keys = |root: Node| {
        let entries = root.entries().unwrap_or_default();
        ["version", "agent"]
            .iter()
            .all(|name| entries.iter().any(|(key, _)| key.text().is_ok_and(|key| key == *name)))
    };
    // An unfilled `${…}` is not YAML inside braces.
    let text = text.trim_start_matches('\u{feff}').replace("${run.id}", "id");
    text.contains("${random.")
        || (text.contains("agent") && yaml::parse(&text::json_as_yaml(&text)).is_ok_and(has_keys))
}

impl Batch {
    /// Whether the file is meant as a batch file, be it valid or not.
    pub fn is_in(file: &Path) -> bool {
        let is_a_key = |line: &str| line.starts_with("contracts:");
        file.is_file()
            && text::read(file).is_ok_and(|text| match yaml::parse(&text::json_as_yaml(&text)) {
                Ok(root) => root.field("contracts").is_some(),
                Err(_) => text.lines().any(is_a_key),
            })
    }

    /// Reads the batch file, but not yet the contracts that it names.
    pub fn load(file: &Path) -> Result<Self, LoadError> {
        let name = file.display().to_string();
        let source = text::json_as_yaml(&text::read(file).map_err(|problem| problem.without_source(&name))?)
            .to_string();
        let file = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
        yaml::parse(&source)
            .and_then(|root| batch::batch(&root, file))
            .map_err(|problem| problem.in_source(&name, &source))
    }
}
