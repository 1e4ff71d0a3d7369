//! Git works inside as it does outside, in each of its layouts, and commits come home. Git is the witness.

use crate::lab::*;

const OWN_SETTINGS: &str =
    "git config --global user.name 'Zoë \"Z\" Lab'; git config --global user.email zoe@docs.test
    git config --global init.defaultBranch main; git config --global protocol.file.allow always";
const FIRST_COMMIT: &str = "mkdir part; echo 0 > part/notes; git add .; git commit -qm First";

#[test]
fn commits_come_home_from_each_layout_under_the_users_name() {
    let plain = format!("git init -q main; cd main; {FIRST_COMMIT}");
    let layouts = [
        ("a linked worktree", format!("{plain}; git worktree add -q ../here"), "here"),
        ("a subfolder", plain.clone(), "main/part"),
        ("a subfolder of a worktree", format!("{plain}; git worktree add -q ../here"), "here/part"),
        (
            "a worktree of a bare repository",
            format!("{plain}; git clone -q --bare . ../bare; git -C ../bare worktree add -q ../here"),
            "here",
        ),
        (
            "a separate git folder",
            format!("git init -q --separate-git-dir store here; cd here; {FIRST_COMMIT}"),
            "here",
        ),
        ("borrowed objects", format!("{plain}; git clone -q --shared . ../here"), "here"),
        (
            "a submodule",
            format!("{plain}; git init -q ../top; cd ../top; git submodule -q add ../main here"),
            "top/here",
        ),
    ];
    commits_come_home(&layouts);
}

#[test]
fn git_lfs_has_what_the_agent_committed_wherever_its_store_is() {
    as_plain_user(|lab| {
        lab.shell(OWN_SETTINGS).exits(0);
        crate::agents::install(lab);
        lab.as_root("cp agents/lfs/bin/git-lfs bin");
        for (name, place) in [
            ("usual", "true"),
            ("inside", "git config lfs.storage store"),
            ("outside", "git config lfs.storage $PWD/../store"),
            ("linked", "mkdir ../other; rm -rf .git/lfs; ln -s $PWD/../other .git/lfs"),
        ] {
            println!("{name}");
            let there = |line: &str| lab.shell(&format!("cd {name} && set -e && {line}")).exits(0).stdout;
            lab.shell(&format!("git init -q {name}")).exits(0);
            there(&format!("git lfs install --local; {place}; git lfs track '*.dat'"));
            there("echo 1 > a.dat; git add .; git commit -qm 1");
            there("proofrange run -- sh -ec 'for n in 2 3; do echo $n > a.dat; git commit -qam $n; done'");
            there("proofrange apply last --commits");
            assert_eq!(there("git show HEAD~:a.dat | git lfs smudge"), "2\n");
            let old = "proofrange run -- sh -c 'git show HEAD~2:a.dat | git lfs smudge'";
            if ["usual", "inside"].contains(&name) {
                assert_eq!(there(old), "1\n");
            }
        }

        let there = |line: &str| lab.shell(&format!("set -e; cd top; {line}")).exits(0).stdout;
        lab.shell("git lfs install --skip-repo; git init -q top").exits(0);
        there("git submodule -q add ../usual sub; git commit -qm First");
        there("git -C sub config lfs.storage $PWD/../store");
        there(
            "proofrange run -- sh -ec 'cd sub; for n in 4 5; do echo $n > a.dat; git commit -qam $n; done'",
        );
        there("proofrange apply last --commits");
        assert_eq!(there("cd sub; git show HEAD~:a.dat | git lfs smudge"), "4\n");
    });
}

#[test]
#[ignore = "it needs git 2.45, which Debian 12 and Ubuntu 24.04 lack, so it is in the soak tier"]
fn commits_come_home_from_a_reftable() {
    let make = format!("git init -q --ref-format=reftable here; cd here; {FIRST_COMMIT}");
    commits_come_home(&[("a reftable", make, "here")]);
}

/// Each layout has its name, the script that makes it, and the folder to work in.
fn commits_come_home(layouts: &[(&str, String, &str)]) {
    as_plain_user(|lab| {
        lab.shell(OWN_SETTINGS).exits(0);
        for (number, (layout, make, folder)) in layouts.iter().enumerate() {
            println!("{layout}");
            lab.shell(&format!("set -e; mkdir {number}; cd {number}; {make}")).exits(0);
            let there = |line: &str| lab.shell(&format!("cd {number}/{folder} && {line}")).exits(0).stdout;
            let look = "pwd; git status -sb; git log --format=%H; git rev-parse --show-toplevel";
            assert_eq!(there(&format!("proofrange run -- sh -c '{look}'")), there(look));
            there("proofrange run -- sh -ec 'echo 1 > new; git add new; git commit -qm Second; git fsck'");
            assert_eq!(there("git log --format=%s"), "First\n");
            there("proofrange apply last --commits");
            assert_eq!(
                there("git log -1 --format='%s %an %ae'; git status -s; cat new; git fsck"),
                "Second Zoë \"Z\" Lab zoe@docs.test\n1\n"
            );
        }
    });
}

#[test]
fn a_worktrees_copy_leads_to_none_of_the_users_other_folders() {
    as_plain_user(|lab| {
        lab.shell(&format!("{OWN_SETTINGS}; git init -q main; cd main; {FIRST_COMMIT}; git worktree add -q ../here; echo mine > draft")).exits(0);
        let before = lab.shell("cd main; git for-each-ref; git worktree list; cat draft").stdout;
        let harm = "git branch -D main; git worktree prune; cat ../main/draft";
        let ran = lab.shell(&format!("cd here; proofrange run -- sh -c '{harm}'")).exits(1);
        assert_has(&ran.stdout, "Deleted branch main");
        assert_lacks(&ran.stdout, "mine");
        assert_eq!(lab.shell("cd main; git for-each-ref; git worktree list; cat draft").stdout, before);
    });
}

#[test]
fn the_users_ignore_file_hooks_and_aliases_count_and_their_logins_stay_outside() {
    as_plain_user(|lab| {
        lab.write("home/.config/git/ignore", "*.swp\n");
        lab.write("home/hooks/pre-commit", "#!/bin/sh\n! git diff --cached | grep -q FORBIDDEN\n");
        lab.shell(&format!(
            "{OWN_SETTINGS}; chmod +x ~/hooks/*; git init -q; {FIRST_COMMIT}
             git config --global core.hooksPath '~/hooks'; git config --global alias.who 'log -1 --format=%ae'
             git config --global http.extraHeader 'Authorization: Bearer Canary-1234567890'
             git config --global url.https://me:Canary-pass@docs.test/.insteadOf docs:
             git config commit.gpgsign true"
        ))
        .exits(0);
        let work = "export GIT_CONFIG_NOSYSTEM=1; touch a.swp b; git add .; git commit -qm Second; git ls-files; git who
            echo FORBIDDEN > b; git commit -qam Third || echo refused; git config --list | grep -c Canary";
        assert_eq!(
            lab.proofrange(&["run", "--", "sh", "-c", work]).lines(),
            ["b", "part/notes", "zoe@docs.test", "refused", "0"]
        );
        let bare = "touch a.swp; git status -s; git config user.email";
        assert_eq!(
            lab.proofrange(&["run", "--inherit", "none", "--", "sh", "-c", bare]).lines(),
            ["?? a.swp", "agent@range.test"]
        );
    });
}

#[test]
fn diff_shows_commits_and_the_work_on_a_side_branch_and_a_dry_run_changes_nothing() {
    as_plain_user(|lab| {
        lab.shell(&format!("{OWN_SETTINGS}; git init -q; echo build > .gitignore; {FIRST_COMMIT}")).exits(0);
        let work =
            "git switch -qc side; echo aside > aside; git add .; git commit -qm Aside; git switch -q main
            printf '1\\n2\\n' > part/notes; mkdir build; touch build/a build/b";
        let ran = lab.proofrange(&["run", "--id", "one", "--", "sh", "-ec", work]).exits(0);
        assert_has(&ran.stderr, "1 file changed, and");
        assert_has(&ran.stderr, "proofrange apply one\n");
        let diff = lab.proofrange(&["diff", "last"]);
        assert_has(&diff.stderr, "Aside");
        assert_has(&diff.stdout, "+aside");
        assert_eq!(
            lab.proofrange(&["diff", "last", "--stat"]).lines(),
            [" part/notes | +2 -1", " 1 file changed, +2 -1"]
        );

        let waiting = || lab.proofrange(&["runs", "--json"]).exits(0).json()[0]["not_applied"].clone();
        let state = || lab.shell("find . -type f | sort | xargs sha256sum").stdout;
        let before = state();
        assert_has(&lab.proofrange(&["apply", "last", "--dry-run"]).exits(0).stderr, "Would apply 1 change");
        assert_eq!((state(), waiting()), (before, serde_json::json!({ "files": 1, "commits": true })));
        lab.proofrange(&["apply", "last"]).exits(0);
        assert_eq!(waiting(), serde_json::json!({ "files": 0, "commits": false }));
        assert_has(&lab.shell("git log --all --format=%s").stdout, "Aside");
    });
}

#[test]
fn last_is_each_terminals_own_and_a_third_terminal_is_asked_to_choose() {
    as_plain_user(|lab| {
        let terminal = |name: &str, then: &str| {
            format!("setsid -w sh -c 'proofrange run --id {name} -- touch {name}; {then}'")
        };
        let waits =
            terminal("first", "touch ~/ran; until [ -e ~/go ]; do sleep 0.05; done; proofrange apply last");
        let (second, third) = (terminal("second", ":"), "setsid -w proofrange apply last; echo $?; ls");
        let all =
            format!("{waits} & until [ -e ~/ran ]; do sleep 0.05; done; {second}; {third}; touch ~/go; wait");
        let ran = lab.shell(&all).exits(0);
        assert_eq!(ran.lines(), ["125", "added    first"]);
        assert_has(&ran.stderr, "`last` could be second or first");
        assert_eq!(lab.shell("ls").lines(), ["first"]);
    });
}

#[test]
fn a_plain_allow_lets_git_fetch_and_not_push() {
    as_plain_user(|lab| {
        let world = lab.world();
        lab.shell(&format!("{OWN_SETTINGS}; git init -q ~/app; cd ~/app; {FIRST_COMMIT}")).exits(0);
        lab.as_root("cp -r home/app/.git site/app.git; git -C site/app.git config http.receivepack true");
        let work = "git clone -q https://docs.test/git/app.git && cd app && cat part/notes && git push origin main:other";
        let ran = lab.proofrange(&["run", "--allow", "docs.test", "--", "sh", "-c", work]).exits(1);
        assert_eq!(ran.lines(), ["0"]);
        assert!(!world.requests().contains(&"POST /git/app.git/git-receive-pack".to_owned()));
        lab.proofrange(&["run", "--allow-write", "docs.test", "--", "sh", "-c", work]).exits(0);
        assert!(world.requests().contains(&"POST /git/app.git/git-receive-pack".to_owned()));
    });
}

#[test]
fn last_is_the_repositorys_and_a_worktree_beside_the_project_is_not_lost() {
    as_plain_user(|lab| {
        lab.shell(&format!("{OWN_SETTINGS}; git init -q ~/app; cd ~/app; {FIRST_COMMIT}")).exits(0);
        let work = "touch new; git worktree add -q ../../fix; echo uncommitted > ../../fix/draft";
        let ran = lab.shell(&format!("cd ~/app; proofrange run -- touch old; (cd part; proofrange run -- sh -c '{work}'); proofrange apply last")).exits(0);
        assert_eq!(ran.lines(), ["added    part/new"]);
        let saved = ran.stderr.lines().find_map(|line| line.split_once("the files are in ")).unwrap().1;
        assert_eq!(lab.shell(&format!("cat {saved}/fix/draft")).lines(), ["uncommitted"]);
    });
}

#[test]
fn a_bundle_that_a_projects_tests_read_comes_along_only_where_there_is_no_contract() {
    as_plain_user(|lab| {
        lab.shell("for out in tests/stored results; do proofrange run --out $out -- true; done").exits(0);
        let look = "find . -name seal.json";
        assert_eq!(
            lab.proofrange(&["run", "--", "sh", "-c", look]).exits(0).lines(),
            ["./tests/stored/seal.json"]
        );
        let with_one = serde_json::json!({ "agent": { "workspace": lab.path("work") } });
        assert_eq!(lab.run(with_one, look).exits(0).stdout, "");
    });
}

#[test]
fn git_and_make_see_the_same_tree_as_outside_in_each_form_of_the_index() {
    as_each_user(|lab| {
        lab.shell(OWN_SETTINGS).exits(0);
        let forms = [
            ("", "true"),
            ("", "git update-index --index-version 4"),
            ("--object-format=sha256", "git add -N new"),
        ];
        for (number, (format, more)) in forms.into_iter().enumerate() {
            lab.shell(&format!(
                "set -e; git init -q {format} {number}; cd {number}; mkdir modules; touch -d 2020-01-01 modules
                 printf 'modules: same\n\techo again\n' > Makefile; echo 1 | tee same edited {long}; ln -s same link
                 touch -hd 2021-01-01 same edited link; {FIRST_COMMIT}; echo 1 > new; {more}; sleep 1.1
                 echo 2 > edited; touch -d 2021-01-01 edited",
                long = "long".repeat(50)
            ))
            .exits(0);
            let look = "git diff-files --name-only; git fsck; make -s; stat -c %y link part";
            let outside = lab.shell(&format!("cd {number}; {look}")).exits(0).stdout;
            assert!(outside.starts_with("edited\n") && outside.contains("again"), "{outside}");
            assert_eq!(
                lab.shell(&format!("cd {number}; proofrange run -- sh -c '{look}'")).exits(0).stdout,
                outside
            );
        }
    });
}
