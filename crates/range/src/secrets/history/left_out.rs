//! Tells the copy's git that the withheld files are left out on purpose.
//!
//! Otherwise a tracked one would look deleted, `git commit -a` would remove it, and a checkout would write
//! its stand-in. Git has a way for that, the sparse checkout.

use std::fs;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Copy;
use super::objects::Objects;

/// It goes at the top of the settings, well away from where git adds to them, so the agent's own still merge.
const SETTINGS: &str = "[core]\n\tsparseCheckout = true\n\tsparseCheckoutCone = false\n[sparse]\n\texpectFilesOutsideOfPatterns = true\n";
const PATTERNS: &str = "info/sparse-checkout";

impl Copy<'_> {
    /// `paths` are the withheld files that the repository tracks, or that are absent and once were tracked.
    /// They are in order.
    pub(super) fn leave_out(
        &mut self,
        repository: &Path,
        objects: &Objects,
        paths: &[PathBuf],
    ) -> io::Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        self.mark_in_index(repository, objects, paths)?;
        // A checkout that is sparse already keeps its own patterns.
        if objects.folder.join(PATTERNS).exists() {
            return Ok(());
        }
        let mut patterns = b"/*\n".to_vec();
        for path in paths.iter().map(|path| path.as_os_str().as_bytes()).filter(|path| !path.contains(&b'\n'))
        {
            patterns.extend(b"!/");
            for byte in path {
                patterns.extend(b"\\*?[ ".contains(byte).then_some(b'\\').into_iter().chain([*byte]));
            }
            patterns.push(b'\n');
        }
        self.add(&repository.join(PATTERNS), |file| fs::write(file, patterns))?;
        let settings = repository.join("config");
        self.manifest.raise(self.root, &settings)?;
        // The copy's own is read, since it may have been rid of credentials.
        let mut text = SETTINGS.as_bytes().to_vec();
        match sandbox::open_beneath(fs::File::open(self.root)?, &settings) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            own => _ = own?.read_to_end(&mut text)?,
        }
        self.add(&settings, |file| fs::write(file, text))
    }

    fn mark_in_index(&mut self, repository: &Path, objects: &Objects, paths: &[PathBuf]) -> io::Result<()> {
        let mut staged = Vec::new();
        for (path, _) in objects.staged.iter().filter(|(path, _)| paths.binary_search(path).is_ok()) {
            staged.extend(path.as_os_str().as_bytes().iter().chain(&[0]));
        }
        if staged.is_empty() {
            return Ok(());
        }
        let index = objects.scratch.path().join("index");
        fs::copy(objects.folder.join("index"), &index)?;
        let mut update = objects.scratch.git();
        update.args(["update-index", "--no-split-index", "--skip-worktree", "-z", "--stdin"]);
        objects.run_with(&mut update, &staged)?;
        self.add(&repository.join("index"), |file| fs::rename(&index, file))
    }
}
