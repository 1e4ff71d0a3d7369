//! Edits as the events of a bundle: writing them there, and reading them back.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};

use contract::AGENT;
use evidence::{Bundle, Carried, Change, Content, Event, Log, Origin};

use crate::changes::version::{Location, Step, is_text};
use crate::changes::{About, Aside, Edit, Edits, Kind, Repository, Store, Version};

/// About what one `file.change` event takes, with its blob's line in the seal.
const EVENT_SIZE: u64 = 1024;

/// How many bytes the bundle may still take.
pub struct Room {
    /// How many the run's limit on evidence leaves.
    pub allowed: u64,
    /// How many are free on the bundle's disk.
    pub free: u64,
    /// Set when the limit, and not the disk, has kept a file out.
    pub limit_was_reached: bool,
}

impl Room {
    /// Takes the room for a blob of this size. False if there is none.
    pub fn take(&mut self, size: u64) -> bool {
        // A blob takes whole blocks of the disk.
        let blocks = size.next_multiple_of(4096);
        let fits = size <= self.allowed && blocks <= self.free;
        if fits {
            self.allowed -= size;
            self.free -= blocks;
        }
        fits
    }
}

impl Edits {
    /// Records the edits in `log`. Where room is short, edits and commits come before ignored output,
    /// and small files before large ones. Gives the edits as they can be read once the log is sealed.
    pub fn record(&self, log: &Log, room: &mut Room) -> Self {
        let is_ignored: Vec<bool> =
            self.select_all().iter().map(|(_, aside)| *aside == Some(Aside::Ignored)).collect();
        let mut recorded = self.clone();
        let mut rows: Vec<PendingEvent<'_>> = recorded
            .all
            .iter_mut()
            .zip(is_ignored)
            .map(|(edit, is_ignored)| PendingEvent { edit, is_ignored, masked: None })
            .collect();
        room.free = room.free.saturating_sub(EVENT_SIZE * rows.len() as u64);
        rows.sort_by_key(|row| (row.is_ignored, row.edit.after.as_ref().map(|after| after.size)));
        for group in rows.chunk_by_mut(|one, next| one.is_ignored == next.is_ignored) {
            for row in group.iter_mut() {
                self.record_after(row, log, room);
            }
            for row in group {
                self.record_earlier(row, log, room);
            }
        }
        rows.sort_by(|one, other| one.order().cmp(&other.order()));
        for row in &rows {
            log.append(row.event());
        }
        for Repository { path, before, after } in self.repositories.iter().cloned() {
            let repository = (path != Path::new(".git")).then(|| path.to_string_lossy().into_owned());
            log.append(Event::FileRefs { repository, before, after });
        }
        recorded
    }

    fn record_after(&self, row: &mut PendingEvent<'_>, log: &Log, room: &mut Room) {
        let Some(after) = row.edit.after.as_mut().filter(|after| !after.is_large()) else { return };
        if defeats_masks(&row.edit.path, log) {
            row.masked = Some(Content::withheld(after.size));
        } else if !room.take(after.size) {
            room.limit_was_reached |= after.size > room.allowed;
        } else if let Some(bytes) = self.bytes(&row.edit.path, after) {
            let content = log.keep(&bytes);
            if content.is_whole() {
                (after.digest, after.place) = (content.sha256.clone(), Location::Bundle(content));
            } else {
                row.masked = Some(content);
            }
        }
    }

    /// Records the versions from before the run, which a merge and a reader of the diff need. One that is
    /// neither recorded nor text is of no use to either, and is dropped.
    fn record_earlier(&self, row: &mut PendingEvent<'_>, log: &Log, room: &mut Room) {
        let path = row.edit.path.clone();
        for version in row.edit.earlier_mut() {
            let has_room = !version.is_large() && !defeats_masks(&path, log) && room.take(version.size);
            let bytes = if has_room || !row.is_ignored { self.bytes(&path, version) } else { None };
            let content = bytes.as_ref().filter(|_| has_room).map(|bytes| log.keep(bytes));
            match content.filter(Content::is_whole) {
                Some(content) => version.place = Location::Bundle(content),
                None if bytes.is_some_and(|bytes| is_text(&bytes)) => {}
                None => version.place = Location::Nowhere,
            }
        }
    }

    /// Whether the bundle that they were recorded in has all that `apply` needs.
    pub fn is_all_in_bundle(&self) -> bool {
        self.all.iter().all(|edit| {
            let steps = edit.carried.iter().filter_map(|step| step.version.as_ref());
            let mut versions = edit.before.iter().chain(steps).chain(&edit.after);
            versions
                .all(|one| matches!(one.place, Location::Bundle(_) | Location::Nowhere) && !one.is_large())
        })
    }

    /// The edits that a bundle holds. The caller has verified it.
    pub fn read(bundle: Bundle) -> io::Result<Self> {
        let mut edits = Self { run: About::of(&bundle)?, ..Self::default() };
        for event in bundle.events()? {
            match event? {
                Event::FileRefs { repository, before, after } => {
                    let path = inside_workspace(repository.as_deref().unwrap_or(".git").into())?;
                    edits.repositories.push(Repository { path, before, after });
                }
                Event::FileUnrecorded {} => edits.is_incomplete = true,
                event => edits.all.extend(edit_of(event)?),
            }
        }
        edits.all.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(Self { store: Store::new(Some(bundle), None), ..edits })
    }
}

impl About {
    /// Reads it from the events before `run.ready`, which hold all of it.
    pub fn of(bundle: &Bundle) -> io::Result<Self> {
        let identity = bundle.identity()?;
        let Origin { run_id, workspace, branch, .. } = bundle.origin()?;
        let mut about = Self { id: run_id, identity, origin: workspace, branch, ..Self::default() };
        for event in bundle.events()? {
            match event? {
                Event::RunStart { server_files, .. } => about.server_files = server_files,
                Event::FileWithheld { host, path, .. } if host == AGENT => about.withheld.push(path),
                Event::RunReady { .. } => break,
                _ => {}
            }
        }
        Ok(about)
    }
}

/// An edit on its way into the log.
struct PendingEvent<'a> {
    edit: &'a mut Edit,
    is_ignored: bool,
    /// What the log has of the new content, where that is not all of it.
    masked: Option<Content>,
}

impl PendingEvent<'_> {
    fn order(&self) -> (bool, bool, &Path) {
        (self.is_ignored, self.edit.after.is_none(), &self.edit.path)
    }

    fn event(&self) -> Event {
        let Edit { path, before, carried, after } = &*self.edit;
        let unread = |after: &Version| Content { size: after.size, truncated: true, ..Content::default() };
        let step = |Step { run, version }: &Step| Carried {
            run: run.clone(),
            file_type: version.as_ref().map(|version| version.type_name().to_owned()),
            mode: version.as_ref().map(octal),
            sha256: version.as_ref().and_then(sha256),
            content: version.as_ref().and_then(kept),
        };
        Event::FileChange {
            host: AGENT.to_owned(),
            path: path.to_string_lossy().into_owned(),
            path_hex: path.to_str().is_none().then(|| hex::encode(path.as_os_str().as_encoded_bytes())),
            change: self.edit.change(),
            file_type: after.as_ref().map(|after| after.type_name().to_owned()),
            mode: after.as_ref().map(octal),
            before: before.as_ref().and_then(sha256),
            type_before: before.as_ref().map(|before| before.type_name().to_owned()),
            mode_before: before.as_ref().map(octal),
            ignored: self.is_ignored,
            inherited: Vec::new(),
            carried: carried.iter().map(step).collect(),
            original: before.as_ref().and_then(kept),
            content: after.as_ref().map(|after| kept(after).or(self.masked.clone()).unwrap_or(unread(after))),
        }
    }
}

/// Whether the file must be left out under a mask. Git's objects are compressed, so no mask finds what they
/// hold.
fn defeats_masks(path: &Path, log: &Log) -> bool {
    log.has_mask() && path.iter().skip_while(|part| *part != ".git").any(|part| part == "objects")
}

fn octal(version: &Version) -> String {
    format!("{:03o}", version.mode)
}

fn sha256(version: &Version) -> Option<String> {
    version.digest.clone().filter(|_| !version.is_large())
}

fn kept(version: &Version) -> Option<Content> {
    match &version.place {
        Location::Bundle(content) => Some(content.clone()),
        _ => None,
    }
}

fn edit_of(event: Event) -> io::Result<Option<Edit>> {
    let Event::FileChange {
        path,
        path_hex,
        change,
        file_type,
        mode,
        before,
        type_before,
        mode_before,
        inherited,
        carried,
        original,
        content,
        ..
    } = event
    else {
        return Ok(None);
    };
    let raw = path_hex.map(hex::decode).transpose().map_err(io::Error::other)?;
    let path = inside_workspace(raw.map_or_else(|| path.into(), |raw| OsString::from_vec(raw).into()))?;
    let digest = content.as_ref().and_then(|content| content.sha256.clone());
    let after = version_of(file_type.as_deref(), mode, digest, content).filter(|_| change != Change::Removed);
    // The first bundles name only the digests of earlier runs' versions.
    let unnamed = inherited.into_iter().map(|digest| Step {
        run: String::new(),
        version: version_of(file_type.as_deref().or(Some("file")), None, Some(digest), None),
    });
    let named = carried.into_iter().map(|Carried { run, file_type, mode, sha256, content }| Step {
        run,
        version: version_of(file_type.as_deref(), mode, sha256, content),
    });
    let before = version_of(type_before.as_deref(), mode_before, before, original);
    Ok(Some(Edit { path, before, carried: unnamed.chain(named).collect(), after }))
}

fn version_of(
    file_type: Option<&str>,
    mode: Option<String>,
    digest: Option<String>,
    content: Option<Content>,
) -> Option<Version> {
    let (kind, usual_mode) = match file_type? {
        "file" => (Kind::File, 0o644),
        "executable" => (Kind::File, 0o755),
        "link" => (Kind::Link, 0o777),
        _ => (Kind::Special, 0o644),
    };
    Some(Version {
        kind,
        mode: mode.and_then(|mode| u32::from_str_radix(&mode, 8).ok()).unwrap_or(usual_mode) & 0o777,
        size: content.as_ref().map_or(0, |content| content.size),
        digest,
        place: content.filter(Content::is_whole).map_or(Location::Nowhere, Location::Bundle),
    })
}

fn inside_workspace(path: PathBuf) -> io::Result<PathBuf> {
    if path.file_name().is_none() || !path.components().all(|part| matches!(part, Component::Normal(_))) {
        return Err(io::Error::other(format!("the path {} leaves the workspace", path.display())));
    }
    Ok(path)
}
