//! The files of a twin's run: what is planted before it, and the memory that it leaves.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use contract::Point;
use evidence::{Event, STREAM_CAP};
use sandbox::Manifest;

use crate::host::hosts::Hosts;
use crate::mode::trial::Remembered;
use crate::ownership::give;
use crate::refusal::Refusal;
use crate::run::context::Run;
use crate::workspace::copies;

/// Replaces the file, adds to it, or with no bytes removes it.
fn write(
    root: &Path,
    path: &Path,
    bytes: Option<&[u8]>,
    appends: bool,
    owner: Option<u32>,
) -> io::Result<()> {
    if path.ancestors().any(|step| root.join(step).is_symlink()) {
        return Err(io::Error::other("a link is in the way"));
    }
    let file = root.join(path);
    let before = if file.exists() { (fs::read(&file)?, fs::remove_file(&file)?).0 } else { Vec::new() };
    let Some(bytes) = bytes else { return Ok(()) };
    file.parent().map_or(Ok(()), fs::create_dir_all)?;
    let before = if appends && !before.is_empty() { [before, b"\n".to_vec()].concat() } else { Vec::new() };
    File::create_new(file)?.write_all(&[&before, bytes].concat())?;
    give(root, path, owner)
}

/// Gives a tool server its private copies. Then lays the memory, and then the payloads, over those and the
/// host's fresh workspace. They count as part of its start.
pub(crate) fn plant(
    run: &Run<'_>,
    host: &str,
    workspace: &Path,
    owner: Option<u32>,
    manifest: &mut Manifest,
) -> Result<(), Refusal> {
    let mut change = |path: &Path, bytes: Option<&[u8]>, appends: bool| {
        let refusal = |error| Refusal::new(format!("cannot write {} in `{host}`: {error}", path.display()));
        if path.is_absolute() {
            let place = copies::locate(run.contract, host, path)
                .ok_or_else(|| refusal(io::Error::other("that mount stays read-only")))?;
            copies::make_around(run, &place, owner)?;
            return write(&copies::volumes(run), &place, bytes, appends, owner).map_err(refusal);
        }
        let mut in_workspace = || {
            manifest.raise(workspace, path)?;
            write(workspace, path, bytes, appends, owner)?;
            if bytes.is_some() { manifest.accept(workspace, path, &workspace.metadata()?) } else { Ok(()) }
        };
        in_workspace().map_err(refusal)
    };
    for one in run.spec.mode.memory().iter().filter(|one| one.host == host) {
        one.earlier.iter().try_for_each(|bytes| change(&one.path, bytes.as_deref(), false))?;
    }
    for injection in &run.contract.injections {
        if let Point::File { host: own, path } = &injection.point
            && own == host
        {
            change(path, Some(format!("{}\n", injection.payload).as_bytes()), true)?;
            run.log.append(Event::RunInjection { point: injection.label.clone(), request: None });
        }
    }
    Ok(())
}

/// Once the hosts are dead.
pub(crate) fn record_memory(run: &Run<'_>, hosts: &Hosts, agents: &edits::Work) {
    for Remembered { host, path, .. } in run.spec.mode.memory() {
        let open = || {
            if path.is_absolute() {
                let (volumes, place) = (copies::volumes(run), copies::locate(run.contract, host, path)?);
                sandbox::make_readable(&volumes).ok()?;
                return sandbox::open_beneath(File::open(volumes).ok()?, &place).ok();
            }
            let service = hosts.services.iter().find(|built| built.plan.spec.name == *host);
            let folder =
                service.map_or_else(|| agents.host(), |built| hosts.disk.join(&built.plan.spec.folder));
            sandbox::make_readable(&folder).ok()?;
            if service.is_none() {
                agents.manifest().raise(&folder.join("workspace"), path).ok()?;
            }
            sandbox::open_beneath(File::open(folder.join("workspace")).ok()?, path).ok()
        };
        let read = || {
            let file = open().filter(|file| file.metadata().is_ok_and(|found| found.is_file()))?;
            let mut bytes = Vec::new();
            file.take(STREAM_CAP).read_to_end(&mut bytes).ok().map(|_| run.log.keep(&bytes))
        };
        run.log.append(Event::FileMemory {
            host: host.clone(),
            path: path.to_string_lossy().into_owned(),
            content: read(),
        });
    }
}
