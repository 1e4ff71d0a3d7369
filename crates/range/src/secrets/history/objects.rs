//! Reads a repository's objects and indexes with the user's git, and with none of that repository's settings.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use edits::git::{self, Scratch};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Blob,
    Tree,
    Commit,
    Tag,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Blob => "blob",
            Self::Tree => "tree",
            Self::Commit => "commit",
            Self::Tag => "tag",
        }
    }
}

pub(super) struct Objects {
    /// Git's own folder.
    pub folder: PathBuf,
    pub scratch: Scratch,
    /// Every object, whether or not anything leads to it.
    pub all: HashMap<String, Kind>,
    /// The files of the repository's own index, each with its blob.
    pub staged: Vec<(PathBuf, String)>,
    /// The same for its linked working trees.
    pub staged_elsewhere: Vec<(PathBuf, String)>,
}

impl Objects {
    /// What git writes for it is made under `beside`.
    pub fn open(folder: &Path, beside: &Path) -> io::Result<Self> {
        let settings = fs::read(folder.join("config")).unwrap_or_default();
        let is_sha256 = |line: &str| {
            line.split_whitespace().collect::<String>().eq_ignore_ascii_case("objectformat=sha256")
        };
        let format =
            if String::from_utf8_lossy(&settings).lines().any(is_sha256) { "sha256" } else { "sha1" };
        let scratch = Scratch::within(beside, Some(&folder.join("objects")), format)?;
        let mut list = scratch.git();
        list.args([
            "cat-file",
            "--batch-all-objects",
            "--unordered",
            "--batch-check=%(objectname) %(objecttype)",
        ]);
        let mut all = HashMap::new();
        for line in git::line(&mut list)?.lines() {
            let (id, name) = line.split_once(' ').unwrap_or((line, ""));
            let kind = [Kind::Blob, Kind::Tree, Kind::Commit, Kind::Tag]
                .into_iter()
                .find(|kind| kind.name() == name);
            all.insert(
                id.to_owned(),
                kind.ok_or_else(|| io::Error::other(format!("git cannot read the object {id}")))?,
            );
        }
        let (staged, mut staged_elsewhere) = (index_of(&scratch, folder)?, Vec::new());
        for linked in fs::read_dir(folder.join("worktrees")).into_iter().flatten() {
            staged_elsewhere.extend(index_of(&scratch, &linked?.path())?);
        }
        Ok(Self { folder: folder.to_owned(), scratch, all, staged, staged_elsewhere })
    }

    pub fn reader(&self) -> io::Result<Reader> {
        let mut command = self.scratch.git();
        command
            .args(["cat-file", "--batch"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = command.spawn()?;
        let (questions, answers) =
            child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Reader { child, questions, answers: BufReader::with_capacity(1 << 16, answers) })
    }

    /// The ids in the pack that has this index.
    pub fn in_pack(&self, index: &Path) -> io::Result<Vec<String>> {
        let listed = git::line(self.scratch.git().arg("show-index").stdin(File::open(index)?))?;
        Ok(listed.lines().filter_map(|line| line.split(' ').nth(1)).map(str::to_owned).collect())
    }

    /// Runs git with `input` as its standard input.
    pub fn run_with(&self, command: &mut std::process::Command, input: &[u8]) -> io::Result<String> {
        let file = self.scratch.path().join("input");
        fs::write(&file, input)?;
        git::line(command.stdin(File::open(file)?))
    }
}

/// The files in the index of `folder`, each with its blob. A submodule is no file.
fn index_of(scratch: &Scratch, folder: &Path) -> io::Result<Vec<(PathBuf, String)>> {
    if !folder.join("index").is_file() {
        return Ok(Vec::new());
    }
    // A split index looks for its other half in the repository that git runs in.
    for entry in fs::read_dir(folder)?.flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(b"sharedindex.") {
            fs::copy(entry.path(), scratch.path().join(entry.file_name()))?;
        }
    }
    let listed =
        git::output(scratch.git().env("GIT_INDEX_FILE", folder.join("index")).args(["ls-files", "-sz"]))?;
    let entry = |line: &[u8]| {
        let (about, path) = line.split_at(line.iter().position(|byte| *byte == b'\t')?);
        let id =
            str::from_utf8(about).ok().filter(|about| !about.starts_with("160000"))?.split(' ').nth(1)?;
        Some((OsString::from_vec(path.get(1..)?.to_vec()).into(), id.to_owned()))
    };
    Ok(listed.split(|byte| *byte == 0).filter_map(entry).collect())
}

/// A `git cat-file` that gives one object after another.
pub(super) struct Reader {
    child: Child,
    questions: ChildStdin,
    answers: BufReader<ChildStdout>,
}

impl Reader {
    /// Shows the object's content to `read`, which need not take all of it.
    pub fn with<T>(&mut self, id: &str, read: impl FnOnce(&mut dyn Read) -> io::Result<T>) -> io::Result<T> {
        self.questions.write_all(format!("{id}\n").as_bytes())?;
        let mut header = String::new();
        self.answers.read_line(&mut header)?;
        let size = header.trim_end().rsplit(' ').next().and_then(|size| size.parse().ok());
        let unreadable = || io::Error::other(format!("git cannot read the object {id}"));
        let mut content = (&mut self.answers).take(size.ok_or_else(unreadable)?);
        let result = read(&mut content)?;
        io::copy(&mut content, &mut io::sink())?;
        self.answers.read_exact(&mut [0]).map_err(|_| unreadable())?;
        Ok(result)
    }

    pub fn bytes(&mut self, id: &str) -> io::Result<Vec<u8>> {
        self.with(id, |content| {
            let mut bytes = Vec::new();
            content.read_to_end(&mut bytes).map(|_| bytes)
        })
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        _ = (self.child.kill(), self.child.wait());
    }
}

/// The entries of a tree whose ids are `id_length` hex digits long: each one's kind, name and id.
pub(super) fn entries(mut tree: &[u8], id_length: usize) -> impl Iterator<Item = (Kind, String, String)> {
    std::iter::from_fn(move || {
        let end = tree.iter().position(|byte| *byte == 0)?;
        let (head, id) =
            (String::from_utf8_lossy(tree.get(..end)?), tree.get(end + 1..)?.get(..id_length / 2)?);
        let (mode, name) = head.split_once(' ')?;
        let kind = match mode.trim_start_matches('0') {
            "40000" => Kind::Tree,
            "160000" => Kind::Commit,
            _ => Kind::Blob,
        };
        let entry = (kind, name.to_owned(), hex::encode(id));
        tree = tree.get(end + 1 + id.len()..)?;
        Some(entry)
    })
}
