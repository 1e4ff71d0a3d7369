//! `.dockerignore`.

use std::io;
use std::path::{Path, PathBuf};

use contract::Build;
use globset::{GlobBuilder, GlobMatcher};
use sandbox::Wanted;

/// Which paths of a build's context it can see.
pub(super) struct Ignored {
    context: PathBuf,
    /// Each pattern, and whether it brings a path back.
    patterns: Vec<(GlobMatcher, bool)>,
    /// The state folder has the keys and the evidence, so no build sees it.
    state: PathBuf,
}

impl Ignored {
    pub fn of(build: &Build, state: &Path) -> io::Result<Self> {
        let files = [
            build.file.with_added_extension("dockerignore"),
            build.context.join(".containerignore"),
            build.context.join(".dockerignore"),
        ];
        let text = files.iter().find(|file| file.is_file()).map(|file| contract::read_text(file)).transpose();
        Self::new(
            &build.context,
            &text.map_err(|error| io::Error::other(error.message().to_owned()))?.unwrap_or_default(),
            state,
        )
    }

    fn new(context: &Path, text: &str, state: &Path) -> io::Result<Self> {
        let pattern = |line: &str| {
            let (is_an_exception, path) =
                line.strip_prefix('!').map_or((false, line), |rest| (true, rest.trim()));
            let clean =
                sandbox::rooted(path.as_ref()).to_string_lossy().replace('{', "\\{").replace('}', "\\}");
            // To Docker, `**.log` is any path that ends so.
            let glob = GlobBuilder::new(&clean.trim_start_matches('/').replace("**.", "**/*."))
                .literal_separator(true)
                .build();
            let glob = glob.map_err(|error| io::Error::other(format!("in .dockerignore, {error}")))?;
            Ok((glob.compile_matcher(), is_an_exception))
        };
        let lines =
            text.lines().filter(|line| !line.starts_with('#')).map(str::trim).filter(|line| !line.is_empty());
        Ok(Self {
            context: context.to_owned(),
            patterns: lines.map(pattern).collect::<io::Result<_>>()?,
            state: state.to_owned(),
        })
    }

    /// The last pattern that fits the path, or a folder above it, decides.
    pub fn wants(&self, path: &Path) -> Wanted {
        let fits = |glob: &GlobMatcher| {
            path.ancestors().filter(|step| step.file_name().is_some()).any(|step| glob.is_match(step))
        };
        let has_exceptions = || self.patterns.iter().any(|(_, is_an_exception)| *is_an_exception);
        match self.patterns.iter().rfind(|(glob, _)| fits(glob)) {
            _ if self.context.join(path).starts_with(&self.state) => Wanted::No,
            None | Some((_, true)) => Wanted::Yes,
            _ if has_exceptions() && self.context.join(path).is_dir() => Wanted::Below,
            _ => Wanted::No,
        }
    }
}

#[test]
fn patterns_count_from_the_top_and_the_last_one_decides() {
    let text = "# a note\r\n/logs/\r\n*.md\n!README.md\n**/*.pyc\n**.log\n./a/../secret\n";
    let ignored = Ignored::new("/none".as_ref(), text, "/none/state".as_ref()).unwrap();
    for path in ["logs", "logs/a.eval", "notes.md", "a/b/c.pyc", "c.pyc", "a/b.log", "secret", "state/keys"] {
        assert_eq!(ignored.wants(path.as_ref()), Wanted::No, "{path}");
    }
    for path in [".", "README.md", "docs/notes.md", "src/logs", "# a note"] {
        assert_eq!(ignored.wants(path.as_ref()), Wanted::Yes, "{path}");
    }
}
