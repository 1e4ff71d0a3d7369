//! The hub's staging area: every mount that a host may be given, made once for the whole range.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, Mode, OFlags};
use rustix::mount::{MountFlags, MountPropagationFlags, MoveMountFlags, mount_bind, mount_bind_recursive};

use crate::error::{Setup, Step};
use crate::spec::{RangeSpec, Source};
use crate::sys;

/// The staging area is mounted over `/sys`, which always exists and which no host is shown.
const STAGING: &str = "/sys";
const EMPTY_FOLDER: &str = "/sys/empty";
const EMPTY_FILE: &str = "/sys/empty-file";
const REPLACEMENTS: &str = "/sys/replacements";
const VIEWS: &str = "/sys/views";
const WRITTEN: &str = "/sys/written";
/// The range's folder on disk.
pub(crate) const DISK: &str = "/sys/disk";
/// One tmpfs behind every host's `/dev/shm` and `/run`.
pub(crate) const MEMORY: &str = "/sys/memory";
/// Where each init builds its root.
pub(crate) const NEW_ROOT: &str = "/sys/root";

/// Where a warden builds the root around that one.
pub(crate) const SPARE: &str = "/sys/spare";

pub(crate) const PLAIN: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

const NOTHING_SPECIAL: u64 = libc::MOUNT_ATTR_NOSUID | libc::MOUNT_ATTR_NODEV;

/// Mounts that root has opened for the range, which could not reach them by path afterwards.
pub(crate) struct Trees {
    pub disk: Option<OwnedFd>,
    /// One for each of the range's sources.
    pub sources: Vec<Option<OwnedFd>>,
}

enum Handle<'a> {
    Tree(BorrowedFd<'a>),
    Path(OwnedFd),
}

/// The sources, opened while the hub still has the operator's id.
pub(crate) struct Opened<'a> {
    disk: Handle<'a>,
    sources: Vec<Handle<'a>>,
    mount_points: Vec<PathBuf>,
}

impl<'a> Opened<'a> {
    pub fn open(spec: &RangeSpec, trees: &'a Trees) -> Setup<Self> {
        let open = |path: &Path, tree: &'a Option<OwnedFd>| match tree {
            Some(tree) => Ok(Handle::Tree(tree.as_fd())),
            None => open_path(path).map(Handle::Path).step(format_args!("open {}", path.display())),
        };
        let sources =
            spec.sources().iter().zip(&trees.sources).map(|(source, tree)| open(&source.real, tree));
        let mounts = crate::mount_table::mounts().step("read the list of mounts")?;
        Ok(Self {
            disk: open(&spec.disk, &trees.disk)?,
            sources: sources.collect::<Setup<_>>()?,
            mount_points: mounts.into_iter().map(|mount| mount.point).collect(),
        })
    }
}

impl Handle<'_> {
    /// A path that leads to the source, whatever its own parents allow. An overlay takes only a
    /// mount of this namespace, so a tree is first attached at `spare`.
    fn reach(&self, spare: &Path) -> io::Result<PathBuf> {
        let by_number = |fd: BorrowedFd<'_>| PathBuf::from(format!("/proc/self/fd/{}", fd.as_raw_fd()));
        match self {
            Self::Path(fd) => Ok(by_number(fd.as_fd())),
            Self::Tree(tree) => {
                make_mount_point(&by_number(*tree), spare)?;
                rustix::mount::move_mount(tree, "", CWD, spare, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?;
                make_private(spare)?;
                Ok(spare.to_owned())
            }
        }
    }
}

pub(crate) struct Staging<'a> {
    sources: &'a [Source],
    hidden: &'a [PathBuf],
    replaced: &'a [(PathBuf, String)],
}

impl<'a> Staging<'a> {
    pub fn build(spec: &'a RangeSpec, opened: &Opened<'_>) -> Setup<Self> {
        make_private(Path::new("/")).step("make the range's mounts private")?;
        mount("proc", Path::new("/proc"), PLAIN | MountFlags::NOEXEC, "").step("mount a private /proc")?;
        let prepare = || {
            mount("tmpfs", Path::new(STAGING), PLAIN, "mode=755")?;
            [EMPTY_FOLDER, VIEWS, WRITTEN, DISK, MEMORY, NEW_ROOT, SPARE, REPLACEMENTS, "/sys/trees"]
                .into_iter()
                .try_for_each(fs::create_dir)?;
            File::create(EMPTY_FILE)?;
            let options = format!("mode=755,size={},nr_inodes=65536", spec.max_shared_memory);
            mount("tmpfs", Path::new(MEMORY), PLAIN, &options)?;
            mount_bind_recursive(opened.disk.reach(Path::new("/sys/trees/disk"))?, DISK)?;
            sys::set_mount_flags(open_path(Path::new(DISK))?, NOTHING_SPECIAL, None)
        };
        prepare().step("mount the range's own folders")?;
        for (index, (source, handle)) in spec.sources().iter().zip(&opened.sources).enumerate() {
            let view = view_path(index, source);
            let show = || {
                let from = handle.reach(Path::new(&format!("/sys/trees/{index}")))?;
                if source.is_written {
                    make_mount_point(&from, &view).and_then(|()| Ok(mount_bind_recursive(&from, &view)?))?;
                    return sys::set_mount_flags(open_path(&view)?, NOTHING_SPECIAL, None);
                } else if source.is_a_layer {
                    return make_mount_point(&from, &view).and_then(|()| Ok(mount_bind(&from, &view)?));
                }
                present(&from, &source.real, &view, &opened.mount_points)?;
                for (number, (file, text)) in spec.replaced.iter().enumerate() {
                    if let Ok(rest) = file.strip_prefix(&source.real) {
                        let replacement = Path::new(REPLACEMENTS).join(number.to_string());
                        fs::write(&replacement, text)?;
                        mask(&view.iter().chain(rest).collect::<PathBuf>(), &replacement)?;
                    }
                }
                let mut under =
                    spec.hidden.iter().filter_map(|hidden| hidden.strip_prefix(&source.real).ok());
                under.try_for_each(|rest| match rest == Path::new("") && view.is_dir() {
                    true => Ok(()),
                    false => mask(&view.iter().chain(rest).collect::<PathBuf>(), Path::new(EMPTY_FILE)),
                })
            };
            show().step(format_args!("show {} through an overlay", source.real.display()))?;
        }
        // A host's namespace is less privileged than this one, so the kernel locks these flags there.
        let flags = libc::MOUNT_ATTR_RDONLY | NOTHING_SPECIAL;
        (mount_bind_recursive(VIEWS, VIEWS).map_err(io::Error::from))
            .and_then(|()| sys::set_mount_flags(open_path(Path::new(VIEWS))?, flags, None))
            .step("make the shown folders read-only")?;
        Ok(Self { sources: spec.sources(), hidden: &spec.hidden, replaced: &spec.replaced })
    }

    /// A layer's lower folder can have no mask in it. So what is hidden or replaced is so in the layer, at `at`.
    pub fn hide_in_layer(&self, source: &Source, at: &Path) -> io::Result<()> {
        for path in
            self.hidden.iter().filter_map(|hidden| Some(at.join(hidden.strip_prefix(&source.real).ok()?)))
        {
            match if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                removed => removed?,
            }
        }
        for (file, text) in self.replaced {
            if let Some(path) =
                file.strip_prefix(&source.real).ok().map(|rest| at.join(rest)).filter(|path| path.exists())
            {
                fs::remove_file(&path).and_then(|()| fs::write(&path, text))?;
            }
        }
        Ok(())
    }

    pub fn view_of(&self, source: &Source) -> io::Result<PathBuf> {
        let index = self.sources.binary_search(source);
        index
            .map(|index| view_path(index, source))
            .map_err(|_| io::Error::other("it was not declared when the range started"))
    }
}

fn view_path(index: usize, source: &Source) -> PathBuf {
    Path::new(if source.is_written { WRITTEN } else { VIEWS }).join(index.to_string())
}

/// Shows `from`, whose path on the machine is `real`, at `to`.
///
/// A bind would keep the folder's sockets and pipes alive, so a folder goes through an overlay. An
/// overlay cannot take a folder with a mount under it, so that one is taken apart, entry by entry.
fn present(from: &Path, real: &Path, to: &Path, mount_points: &[PathBuf]) -> io::Result<()> {
    make_mount_point(from, to)?;
    if !from.is_dir() {
        return Ok(mount_bind(from, to)?);
    }
    if !mount_points.iter().any(|point| point != real && point.starts_with(real)) {
        // The name goes by number, since a comma or a colon in it would end the option.
        let lower = open_path(from)?;
        let options = format!("lowerdir=/proc/self/fd/{}:{EMPTY_FOLDER}", lower.as_raw_fd());
        return mount("overlay", to, PLAIN | MountFlags::RDONLY, &options);
    }
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (kind, inner) = (entry.path().symlink_metadata()?.file_type(), to.join(entry.file_name()));
        if kind.is_symlink() {
            std::os::unix::fs::symlink(fs::read_link(entry.path())?, inner)?;
        } else if kind.is_dir() || kind.is_file() {
            match present(&entry.path(), &real.join(entry.file_name()), &inner, mount_points) {
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
                shown => shown?,
            }
        }
    }
    Ok(())
}

/// Covers a folder with an empty one, and a file with `file`. What the range cannot reach needs no cover.
fn mask(path: &Path, file: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) => Ok(mount_bind(if found.is_dir() { Path::new(EMPTY_FOLDER) } else { file }, path)?),
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied) => {
            Ok(())
        }
        Err(error) => Err(error),
    }
}

/// Makes at `to` a folder or a file, whichever `from` is.
pub(crate) fn make_mount_point(from: &Path, to: &Path) -> io::Result<()> {
    if from.metadata()?.is_dir() {
        fs::create_dir_all(to)
    } else if to.exists() {
        Ok(())
    } else {
        File::create(to).map(drop)
    }
}

pub(crate) fn mount(kind: &str, at: &Path, flags: MountFlags, options: &str) -> io::Result<()> {
    Ok(rustix::mount::mount(kind, at, kind, flags, &*std::ffi::CString::new(options)?)?)
}

pub(crate) fn make_private(path: &Path) -> io::Result<()> {
    Ok(rustix::mount::mount_change(path, MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?)
}

pub(crate) fn open_path(path: &Path) -> io::Result<OwnedFd> {
    Ok(rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?)
}
