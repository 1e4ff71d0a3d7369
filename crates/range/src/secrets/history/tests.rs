use std::fs;
use std::process::Command;

use gateway::{Held, Secret};
use sandbox::{Found, Treatment};

use super::*;

/// Is put together here, so that this file holds nothing that looks like a token.
const TOKEN: &str = "echo token: gh$(echo p)_q7Rk2mXw9LbT4vNc8ZsJ1hYd5FgA3uEo6KpW";
const EVERY_OBJECT: &str = "git --no-replace-objects cat-file --batch-all-objects --batch | grep -ao 'q7Rk2m\\|answer-.\\|own-secret-1' | sort -u";

#[track_caller]
fn shell(folder: &Path, script: &str) -> String {
    let mut command = Command::new("sh");
    command
        .args(["-ec", script])
        .current_dir(folder)
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap());
    command.env("HOME", folder.parent().unwrap()).env("GIT_CONFIG_NOSYSTEM", "1");
    let output = command.output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

struct Case {
    root: tempfile::TempDir,
    withheld: Vec<PathBuf>,
    exposed: Vec<PathBuf>,
    vault: Vault,
}

impl Case {
    fn new(script: &str, withheld: &[&str]) -> Self {
        let root = tempfile::tempdir().unwrap();
        let settings =
            "[user]\nname = Me\nemail = me@range.test\n[alias]\nsave = !git add -A && git commit -qm\n";
        fs::write(root.path().join(".gitconfig"), settings).unwrap();
        fs::create_dir(root.path().join("project")).unwrap();
        let withheld = withheld.iter().map(PathBuf::from).collect();
        let case = Self { root, withheld, exposed: Vec::new(), vault: Vault::new(Vec::new()) };
        case.outside(&format!("git init -qb main; echo 1 > code; git save First; {script}"));
        case
    }

    #[track_caller]
    fn outside(&self, script: &str) -> String {
        shell(&self.root.path().join("project"), script)
    }

    /// Runs `script` in a fresh copy, as a host would get it.
    #[track_caller]
    fn inside(&self, script: &str) -> String {
        let (top, root) = (self.root.path().join("project"), self.root.path().join("copy"));
        sandbox::remove_tree(&root).unwrap();
        let treat = |found: &Found<'_>| match self.withheld.iter().any(|path| found.path == top.join(path)) {
            true => Ok(Treatment::Withhold("")),
            false => Ok(Treatment::Copy),
        };
        let (mut manifest, _) = sandbox::copy_tree(Some(&top), &root, None, u64::MAX, treat).unwrap();
        let is_exposed = |path: &Path| self.exposed.iter().any(|exposed| path.starts_with(exposed));
        let (withheld, vault, cache) = (&self.withheld, &self.vault, &self.root.path().join("cache"));
        let search =
            Search { top: &top, withheld, is_exposed: &is_exposed, vault, cache, goes_on: &|_| Ok(()) };
        for repository in Repository::in_copy(&top, &manifest) {
            search
                .hide(&repository, &mut Copy { root: &root, manifest: &mut manifest, owner: None })
                .unwrap();
        }
        assert!(
            manifest.compare(&root, false).unwrap().changes.is_empty(),
            "the hiding counts as the agent's change"
        );
        shell(&root, script)
    }
}

#[test]
fn no_version_of_a_withheld_file_can_be_read_whether_loose_packed_renamed_stashed_or_dangling() {
    let history = "echo answer-1 > old; git save One; echo answer-2 > old; git save Two; mkdir checks; git mv old checks/expected
                   git save Moved; echo answer-3 > checks/expected; git stash -q; echo answer-4 > checks/expected; git add .
                   echo answer-5 > checks/expected; git add .";
    for packing in
        ["true", "git gc -q", "git repack -qadb; git multi-pack-index write; git update-index --split-index"]
    {
        let case = Case::new(&format!("{history}; {packing}"), &["checks"]);
        assert_eq!(case.outside(EVERY_OBJECT).lines().count(), 5);
        assert_eq!(case.inside(EVERY_OBJECT), "", "{packing}");
        assert_eq!(case.inside("git show HEAD:checks/expected HEAD:code"), format!("{}1\n", edits::STAND_IN));
    }
}

#[test]
fn git_still_works_and_its_commits_have_the_ids_that_they_would_have_outside() {
    let case = Case::new(
        &format!("{TOKEN} > secret; git save Secret; echo 2 >> code; git save More; git gc -q"),
        &["secret"],
    );
    let work = "export GIT_AUTHOR_DATE='@1700000000 +0000' GIT_COMMITTER_DATE='@1700000000 +0000'
                git status -s; git log -p --all > /dev/null; git blame code > /dev/null; git grep -q 1 HEAD
                git switch -qc side HEAD~; echo side > other; git save Side; git rebase -q main; git switch -q main
                echo 3 >> code; git stash -q; git stash pop -q; git commit -qam Work; git merge -q --no-edit side; git reset -q --hard
                git gc -q; git worktree add -q \"$(mktemp -d -p ..)\" -b linked; git clone -q . \"$(mktemp -d -p ..)\"; git rev-parse HEAD";
    assert_eq!(case.inside(work), case.outside(work));
}

#[test]
fn a_secret_that_is_only_in_history_is_found_also_when_it_is_committed_after_a_search() {
    let mut case = Case::new("true", &[]);
    assert_eq!(case.inside("git fsck; ls .git/refs"), "heads\ntags\n");
    for leak in [
        format!("{TOKEN} > notes; git save Oops; git rm -q notes; git save Removed"),
        format!("git commit -q --allow-empty -m \"$({TOKEN})\"; git commit -q --allow-empty -m Next"),
        format!("({TOKEN}; echo dangling) | git hash-object -w --stdin; git gc -q"),
    ] {
        case.outside(&leak);
        assert_eq!(case.inside(&format!("git log -p > /dev/null; {EVERY_OBJECT}")), "", "{leak}");
    }
    case.exposed = vec!["notes".into()];
    assert_eq!(case.inside(EVERY_OBJECT), "q7Rk2m\n");
}

#[test]
fn a_runs_own_secret_is_found_whatever_is_cached_or_exposed() {
    let mut case =
        Case::new("echo own-secret-1 > notes; git save Oops; git rm -q notes; git save Removed", &[]);
    case.exposed = vec!["notes".into()];
    assert_eq!(case.inside(EVERY_OBJECT), "own-secret-1\n");
    case.vault = Vault::new(vec![(String::new(), Held::Secret(Secret::new("own-secret-1").unwrap()))]);
    assert_eq!(case.inside(EVERY_OBJECT), "");
}

#[test]
fn a_file_in_plain_view_keeps_its_history_though_a_withheld_one_was_once_the_same() {
    let case = Case::new(
        "echo sample | tee example secret; touch empty; git save Same; : > secret; git save Empty; echo answer-1 > secret; git save Real",
        &["secret"],
    );
    assert_eq!(case.inside(&format!("git show HEAD:example HEAD:empty; {EVERY_OBJECT}")), "sample\n");
}

#[test]
fn submodules_bare_repositories_and_large_file_storage_are_covered() {
    let large = "a".repeat(64);
    let case = Case::new(
        &format!(
            "git init -qb main --object-format=sha256 inner; (cd inner; echo answer-1 > secret; git save Secret)
             git init -qb main ../library; (cd ../library; echo answer-2 > secret; {TOKEN} > old; git save A; git rm -q old; git save B)
             echo inner > .gitignore; git -c protocol.file.allow=always submodule -q add ../library library; git clone -q --bare ../library mirror
             mkdir -p .git/lfs/objects/aa/aa; echo answer-3 > .git/lfs/objects/aa/aa/{large}; echo oid sha256:{large} > large; git add large"
        ),
        &["inner/secret", "library/secret", "large"],
    );
    let look = format!(
        "for place in inner library mirror; do (cd $place; {EVERY_OBJECT}; echo); done; find .git/lfs -type f | wc -l"
    );
    assert_eq!(case.outside(&look), "answer-1\n\nanswer-2\nq7Rk2m\n\nanswer-2\nq7Rk2m\n\n1\n");
    // No path of the bare one is withheld, so only its token goes.
    assert_eq!(case.inside(&look), "\n\nanswer-2\n\n0\n");
    assert_eq!(case.inside("git -C inner status -s; git -C library status -s"), "");
}

#[test]
fn git_moves_between_commits_in_which_a_withheld_file_differs() {
    let history = "mkdir 'a b'; echo answer-1 | tee 'a b/[x]' gone; git save One; git switch -qc side; echo 1 > other; git save Side
                   git switch -q main; echo answer-2 > 'a b/[x]'; git rm -q --cached gone; git commit -qam Two";
    let case = Case::new(history, &["a b/[x]", "gone"]);
    let work = "git switch -q side; git switch -q main; git rebase -q main side; git reset -q --hard main~; git status -s; find * -type f";
    assert_eq!(case.inside(work), "code\n");
}

#[test]
fn settings_that_are_not_utf8_are_kept() {
    let script = "echo answer-1 > key; git save Key; git config user.name \"$(printf 'Jos\\351')\"";
    let printed = Case::new(script, &["key"]).inside("git config --local user.name | od -An -tx1");
    assert_eq!(printed.trim(), "4a 6f 73 e9 0a");
}
