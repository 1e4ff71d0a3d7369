//! What goes through the store: a contract's inputs one way, and a flat archive of results the other.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use contract::{Contract, Source};
use control::Home;
use evidence::{Bundle, Capture};
use flate2::Compression;
use flate2::write::GzEncoder;
use range::{Identity, Refusal};

pub(super) const ERROR: &str = "error.txt";
pub(super) const OUTPUT: &str = "output.txt";
const MAX_TEXT: u64 = 16 << 20;

/// What a pod needs to know of the archive of its inputs.
pub(super) struct Inputs {
    /// The folder that the archive stands for.
    pub root: PathBuf,
    pub digest: String,
    /// The secrets that its gateway needs.
    pub variables: Vec<(String, String)>,
}

/// What a pod sent back. Its bundles are in the batch's folder.
#[derive(Default)]
pub struct Results {
    pub error: String,
    pub output: String,
    pub statements: Vec<Vec<u8>>,
}

pub(super) fn digest(mut file: &File) -> io::Result<String> {
    let (mut all, mut buffer) = (Capture::keeping(0), vec![0; 1 << 16]);
    file.rewind()?;
    while let Some(piece) =
        file.read(&mut buffer).map(|length| buffer.get(..length).filter(|_| length > 0))?
    {
        all.push(piece);
    }
    file.rewind().map(|()| all.digest())
}

/// Packs a contract's inputs. It gives the archive too, and a line for each file that was left out.
pub(super) fn pack_inputs(contract: &Contract, home: &Home) -> Result<(Inputs, File, Vec<String>), Refusal> {
    let (variables, scratch) = (variables(contract)?, tempfile::tempdir()?);
    let copy = scratch.path().join("inputs");
    let (inside, left_out) = range::pack(contract, &[], home, &copy)?;
    let root = contract.file.iter().flat_map(|file| file.ancestors()).nth(inside.components().count());
    let root = root.filter(|root| root.parent().is_some()).ok_or_else(|| {
        Refusal::new("the contract's files have no folder in common but `/`").help("move them into one")
    })?;
    let mut archive = tar::Builder::new(GzEncoder::new(tempfile::tempfile()?, Compression::fast()));
    archive.follow_symlinks(false);
    for entry in fs::read_dir(&copy)? {
        let entry = entry?;
        match entry.file_type()?.is_dir() {
            true => archive.append_dir_all(entry.file_name(), entry.path())?,
            false => archive.append_path_with_name(entry.path(), entry.file_name())?,
        }
    }
    let file = archive.into_inner()?.finish()?;
    Ok((Inputs { root: root.to_owned(), digest: digest(&file)?, variables }, file, left_out))
}

fn variables(contract: &Contract) -> Result<Vec<(String, String)>, Refusal> {
    range::check_model_server(contract)?;
    let mut found = Vec::new();
    if contract.model.as_ref().is_some_and(|model| model.login) {
        return Err(Refusal::new("an agent CLI's own login does not go to a pod").help("export an API key"));
    }
    for credential in contract.credentials.iter().filter(|one| one.is_the_models || contract.stage.is_live())
    {
        let Source::Env { names, optional } = &credential.source else {
            return Err(Refusal::new(format!("a pod cannot get the secret for {}", credential.name))
                .help("give it `from_env`"));
        };
        let set = names.iter().find_map(|name| {
            Some((name.clone(), std::env::var(name).ok().filter(|value| !value.is_empty())?))
        });
        if set.is_none() && !optional {
            return Err(Refusal::new(format!(
                "cannot get the secret for {}: {} is not set",
                credential.name,
                names.join(" or ")
            )));
        }
        found.extend(set);
    }
    Ok(found)
}

/// Packs all that a pod's state folder holds.
pub(super) fn pack_results(home: &Home, error: &str, output: &str) -> io::Result<File> {
    let mut archive = tar::Builder::new(tempfile::tempfile()?);
    for (name, text) in [(ERROR, error), (OUTPUT, output)] {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        archive.append_data(&mut header, name, text.as_bytes())?;
    }
    let inside = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    for run in inside(&home.runs()).filter(|run| Bundle::is_at(&run.path())) {
        let mut packed = tempfile::tempfile()?;
        Bundle::at(run.path()).pack(&mut packed)?;
        packed.rewind()?;
        archive.append_file(format!("{}.tar.gz", run.file_name().to_string_lossy()), &mut packed)?;
    }
    for statement in inside(&home.statements()).flat_map(|seal| inside(&seal.path())) {
        archive.append_path_with_name(statement.path(), statement.file_name())?;
    }
    archive.into_inner()
}

/// Unpacks the bundles that `wanted` picks into `folder`. Nothing in the archive is believed until its
/// signature has been checked. It is safe to do this twice.
pub(super) fn unpack_results(
    file: File,
    folder: &Path,
    home: &Home,
    wanted: impl Fn(&str) -> bool,
) -> io::Result<Results> {
    let mut results = Results::default();
    for entry in tar::Archive::new(file).entries()? {
        let mut entry = entry?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        if let Some(id) = name.strip_suffix(".tar.gz") {
            if Identity::new(Some(id)).is_ok() && wanted(id) && !folder.join(id).exists() {
                let mut packed = tempfile::NamedTempFile::new_in(folder)?;
                io::copy(&mut entry, &mut packed)?;
                let bundle = Bundle::unpack_in(packed.path(), folder)?;
                fs::rename(bundle.folder(), folder.join(id))?;
                _ = home.adopt(id, &folder.join(id));
            }
            continue;
        }
        let mut bytes = Vec::new();
        entry.take(MAX_TEXT).read_to_end(&mut bytes)?;
        match name.as_str() {
            ERROR => results.error = String::from_utf8_lossy(&bytes).into_owned(),
            OUTPUT => results.output = String::from_utf8_lossy(&bytes).into_owned(),
            _ => results.statements.push(bytes),
        }
    }
    Ok(results)
}
