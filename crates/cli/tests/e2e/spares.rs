//! A large project's copy serves the next run too, and brings nothing of the last agent's along.

use serde_json::json;

use crate::lab::*;

/// Each path with its kind, mode and content.
const LOOK: &str = "find . -name .git -prune -o -printf \"%p %y %m %l\\n\" | sort | cksum; grep -r --exclude-dir=.git \"\" . | sort | cksum";
const STAMP: &str = "stat -c \"%i %z\" modules/still/1";

/// A repository with 1,200 ignored files. One that has only just changed would be copied each time.
fn make_project(lab: &Lab, more: &str) {
    lab.shell(&format!(
        "git init -q; echo modules > .gitignore; mkdir src; echo one > src/main
         for part in still moved marked; do mkdir -p modules/$part; for n in $(seq 400); do echo $n > modules/$part/$n; done; done
         {more}
         git add .; git -c user.name=User -c user.email=user@docs.test commit -qm First; sleep 2"
    ))
    .exits(0);
}

fn inside(lab: &Lab, script: &str) -> Ran {
    lab.proofrange(&["run", "--", "sh", "-ec", script])
}

fn spares(lab: &Lab) -> usize {
    lab.as_root("ls home/state/cache/copies 2>&- || true").lines().count()
}

#[test]
fn the_next_run_gets_the_users_files_and_copies_only_what_has_changed() {
    as_each_user(|lab| {
        make_project(lab, "");
        let harm = "python3 -c 'import os; os.rename(\"modules/moved\", \"modules/gone\"); os.setxattr(\"modules/marked\", \"user.note\", b\"x\")'
            touch -r modules/marked/1 /tmp/time; printf X | dd of=modules/marked/1 conv=notrunc; touch -r /tmp/time modules/marked/1
            git mv src lib; echo 'exit 1' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit; mkdir shut; touch shut/in; chmod 0 shut";
        let first = inside(lab, &format!("{STAMP}; {harm}")).exits(0);
        assert_eq!(spares(lab), 1);
        lab.shell("echo mine > modules/still/2; rm modules/still/3; echo new > modules/still/new").exits(0);
        let marks = "python3 -c 'import os; print(os.listxattr(\"modules/marked\"))'; ls .git/hooks | grep -cv sample || true";
        let second = inside(lab, &format!("{STAMP}; {LOOK}; {marks}")).exits(0);
        assert_eq!(second.stdout, first.stdout + &lab.shell(&format!("{LOOK}; {marks}")).stdout);
        assert_has(&second.stderr, "0 files changed");

        let fresh = json!({ "agent": { "workspace": lab.path("work") } });
        assert_ne!(lab.run(fresh, STAMP).exits(0).stdout, inside(lab, STAMP).stdout);
        let pruned = |words: &str| lab.shell(&format!("proofrange prune {words}")).exits(0).lines().len();
        assert_eq!((pruned("--copies"), spares(lab)), (0, 0));
        assert_eq!([pruned("--keep 0"), pruned("--keep 0 --unapplied")], [3, 1]);
    });
}

#[test]
fn no_work_is_lost_to_the_next_run_whether_the_bundle_holds_it_or_not() {
    as_plain_user(|lab| {
        make_project(lab, "");
        let first = inside(lab, STAMP).exits(0).stdout;
        for (id, work) in
            [("small", "echo two > src/main"), ("large", "truncate -s 70M src/large; echo end >> src/large")]
        {
            let ran = lab.proofrange(&["run", "--id", id, "--", "sh", "-c", &format!("{STAMP}; {work}")]);
            assert_eq!(ran.exits(0).stdout, first);
        }
        assert_eq!(
            inside(lab, &format!("{STAMP}; ls src; cat src/main")).exits(0).stdout,
            first + "main\none\n"
        );
        let marker = lab.marker();
        let killed = lab.shell(&format!(
            "proofrange run --id killed -- sh -c 'echo three > src/new; sleep {marker}' & until pgrep -fx 'sleep {marker}'; do sleep 0.1; done; kill -9 $!"
        ));
        killed.exits(0);
        until("the range has died", || lab.processes(&marker).is_empty());
        for id in ["small", "large", "killed"] {
            lab.proofrange(&["apply", id]).exits(0);
        }
        let home = lab.shell("git status -s; cat src/main src/new; tail -c4 src/large; ls modules/* | wc -l");
        assert_eq!(home.stdout, " M src/main\n?? src/large\n?? src/new\ntwo\nthree\nend\n1205\n");
    });
}

#[test]
fn a_file_that_was_let_in_is_searched_again_once_it_would_be_a_secret() {
    as_plain_user(|lab| {
        let key = "a-dummy-key-0123456789";
        make_project(
            lab,
            &format!(
                "echo {key} > modules/still/notes; echo API_TOKEN=s3cr3t-0123456789 > modules/still/.env"
            ),
        );
        let read = |before: &str, flags: &str| {
            let line = format!(
                "{before} proofrange run {flags} -- sh -c '{STAMP}; cd modules/still; cat notes .env; true'"
            );
            lab.shell(&line).exits(0).stdout
        };
        let open = read("", "--expose modules/still/.env");
        assert_has(&open, &format!("{key}\nAPI_TOKEN=s3cr3t"));
        let (plain, keyed) = (read("", ""), read(&format!("OPENAI_API_KEY={key}"), "--provider openai"));
        assert_has(&plain, key);
        assert_lacks(&(plain.clone() + &keyed), "s3cr3t");
        assert_lacks(&keyed, key);
        assert_eq!(keyed.lines().next(), open.lines().next());
        assert_eq!(read("", ""), plain);
    });
}

#[test]
fn runs_side_by_side_have_a_copy_each_and_two_are_kept() {
    as_plain_user(|lab| {
        make_project(lab, "");
        inside(lab, "true").exits(0);
        let marker = lab.marker();
        let ran = lab.shell(&format!(
            "for n in 1 2 3; do proofrange run -- sh -c \"echo $n >> modules/still/1; sleep {marker}; paste -s modules/still/1\" & done
             until [ $(pgrep -cfx 'sleep {marker}') = 3 ]; do sleep 0.1; done; kill $(pgrep -fx 'sleep {marker}'); wait"
        ));
        let mut seen = ran.lines();
        seen.sort_unstable();
        assert_eq!((seen, spares(lab)), (vec!["1\t1", "1\t2", "1\t3"], 2));
    });
}

#[test]
fn a_long_copy_is_told_of_at_a_terminal_and_can_be_stopped() {
    as_plain_user(|lab| {
        lab.shell("seq 140000 > 0; python3 -c 'import os; [os.link(\"0\", str(n)) for n in range(1, 4000)]'")
            .exits(0);
        let tmux = Tmux(lab);
        tmux.send("new -d -x 100 -y 24 'trap : INT; proofrange run -- true; echo status $?; sleep 60'");
        tmux.until_shown("proofrange: copying the workspace, and searching it for secrets (1 s)");
        tmux.send("send-keys C-c");
        tmux.until_shown("status 12");
        assert_eq!((spares(lab), lab.as_root("ls home/state/live")), (0, String::new()));
    });
}
