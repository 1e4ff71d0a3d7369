//! The files in which a record's two sides differ, read from its packed inputs.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::content::Side;
use super::folder::{Folder, INPUTS};

/// A larger file is compared by its digest, and not shown.
const MAX_TEXT: usize = 1 << 20;

/// A file as one side has it.
pub struct Input {
    pub path: PathBuf,
    /// `None` if it is no text, or is too large.
    pub text: Option<String>,
    pub is_executable: bool,
    digest: String,
}

/// The contract, and then the folders of each host. The two sides may have these under different names.
fn roles(side: &Side) -> Vec<(String, PathBuf)> {
    let hosts = side.retrieval.get("sources").and_then(Value::as_array).into_iter().flatten();
    let folders = hosts.flat_map(|host| {
        let files =
            host.get("files").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
        files.zip(0..).map(move |(path, at)| (format!("{:?} {at}", host.get("host")), PathBuf::from(path)))
    });
    [(String::new(), side.contract.clone())].into_iter().chain(folders).collect()
}

impl Folder {
    fn inputs(&self) -> io::Result<BTreeMap<PathBuf, Input>> {
        let (mut archive, mut all) =
            (tar::Archive::new(evidence::open_inside(&self.path, Path::new(INPUTS))?), BTreeMap::new());
        for entry in archive.entries()? {
            let mut entry = entry?;
            if entry.header().entry_type().is_dir() {
                continue;
            }
            let (path, is_executable) = (entry.path()?.into_owned(), entry.header().mode()? & 0o100 != 0);
            let mut bytes = entry
                .link_name()?
                .map(|to| format!("a link to {}\n", to.display()))
                .unwrap_or_default()
                .into_bytes();
            entry.read_to_end(&mut bytes)?;
            let digest = evidence::digest(&bytes);
            let text =
                String::from_utf8(bytes).ok().filter(|text| text.len() <= MAX_TEXT && !text.contains('\0'));
            all.insert(
                path.clone(),
                Input { path: path.iter().skip(1).collect(), text, is_executable, digest },
            );
        }
        Ok(all)
    }

    /// Each file that differs, as it is before the change and after it.
    pub fn changed_inputs(&self) -> io::Result<Vec<[Option<Input>; 2]>> {
        let mut before = self.inputs()?;
        let after = Vec::from_iter(before.extract_if(.., |path, _| path.starts_with("after")));
        let (old_roles, new_roles) = (roles(&self.record.before), roles(&self.record.after));
        let in_its_role = |path: &Path| {
            let within =
                new_roles.iter().filter_map(|(role, top)| Some((role, path.strip_prefix(top).ok()?)));
            let (role, rest) = within.min_by_key(|(_, rest)| rest.as_os_str().len())?;
            let (_, top) = old_roles.iter().find(|(own, _)| own == role)?;
            Some(PathBuf::from_iter(top.iter().chain(rest)))
        };
        let mut pairs = Vec::new();
        for (path, new) in after {
            let old = in_its_role(&path).and_then(|old| before.remove(&old));
            pairs.push([old.or_else(|| before.remove(&Path::new("before").join(&new.path))), Some(new)]);
        }
        pairs.extend(before.into_values().map(|old| [Some(old), None]));
        pairs.retain(|pair| {
            let [old, new] =
                pair.each_ref().map(|side| side.as_ref().map(|own| (&own.digest, own.is_executable)));
            old != new
        });
        Ok(pairs)
    }
}
