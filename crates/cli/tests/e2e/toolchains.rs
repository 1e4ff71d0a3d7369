//! What the user's PATH offers works inside, read-only and without their logins.

use serde_json::json;

use crate::lab::*;

#[test]
fn an_editable_install_runs_the_copys_code() {
    as_plain_user(|lab| {
        lab.write("work/src/app.py", "def main():\n    print('before')\n");
        lab.shell(
            r#"set -e; python3 -m venv --without-pip .venv; echo $PWD/src > $(echo .venv/lib/*/site-packages)/app.pth
            printf '#!%s/.venv/bin/python\nimport app\napp.main()\n' $PWD > .venv/bin/app; chmod +x .venv/bin/app"#,
        )
        .exits(0);
        let ran = lab.shell(
            ". .venv/bin/activate; proofrange run -- sh -c 'sed -i s/before/later/ src/app.py; app'; app",
        );
        assert_eq!(ran.exits(0).lines(), ["later", "before"]);
    });
}

#[test]
fn cargo_under_rustup_builds_offline_from_a_cache_that_stays_as_it_was() {
    as_plain_user(|lab| {
        let cargo = std::path::Path::new(env!("CARGO")).canonicalize().unwrap();
        let (toolchain, rustup) = (cargo.ancestors().nth(2).unwrap(), std::env::var("CARGO_HOME").unwrap());
        lab.write("home/.cargo/credentials.toml", "[registry]\ntoken = \"cioCanary0123456789abcdefghij\"\n");
        lab.write("home/.cargo/registry/mark", "cached\n");
        lab.write("home/.rustup/settings.toml", "version = \"12\"\ndefault_toolchain = \"own\"\n");
        lab.shell("mkdir -p ~/.rustup/toolchains/own ~/.cargo/bin").exits(0);
        lab.as_root(&format!(
            "mount --bind -o ro '{}' home/.rustup/toolchains/own; cd home/.cargo/bin; cp '{rustup}/bin/rustup' .
             for name in cargo rustc rustdoc; do ln rustup $name; done",
            toolchain.display()
        ));
        lab.write("work/Cargo.toml", "[package]\nname = \"sum\"\nedition = \"2021\"\n");
        lab.write("work/src/lib.rs", "#[test]\nfn adds() { assert_eq!(1 + 1, 2) }\n");
        let work = "cargo test --lib -q | grep -o \"1 passed\"; cat ~/.cargo/registry/mark; echo changed > ~/.cargo/registry/mark
            touch ~/.cargo/bin/other || echo read-only; grep -rs Canary ~/.cargo/[cr]*";
        let run = |flags: &str| {
            lab.shell(&format!("PATH=~/.cargo/bin:$PATH proofrange run {flags} -- sh -c '{work}'"))
        };
        let (ran, bare) = (run(""), run("--inherit git"));
        lab.as_root("umount home/.rustup/toolchains/own");
        assert_eq!(ran.lines(), ["1 passed", "cached", "read-only"], "{}", ran.stderr);
        assert_eq!(lab.read("home/.cargo/registry/mark"), "cached\n");
        assert_has(&bare.stderr, "rustup could not choose a version of cargo");
    });
}

#[test]
fn programs_on_the_path_run_and_nothing_else_of_the_home_folder_shows() {
    as_plain_user(|lab| {
        lab.write("home/.local/share/pnpm/pnpm", "#!/bin/sh\ncat ~/.npmrc\n");
        lab.write("home/.local/share/uv/tools/server/bin/server", "#!/bin/sh\necho served\n");
        lab.write(
            "home/.npmrc",
            concat!(
                "save-exact=true\n//docs.test/:_authToken=npm",
                "_Canary0123456789abcdefghijklmnopqrst\n"
            ),
        );
        lab.write("home/.local/bin/uv", "#!/bin/sh\necho uv\n");
        lab.write("home/.local/share/diary", "private");
        lab.write("home/.ssh/config", "private");
        lab.shell("ln -s ../share/uv/tools/server/bin/server ~/.local/bin; chmod -R +x ~/.local").exits(0);
        let ran = lab.shell("PATH=~/.local/bin:~/.local/share/pnpm:$PATH proofrange run -- sh -c 'uv; server; pnpm; grep -rl private ~'");
        assert_eq!(ran.lines(), ["uv", "served", "save-exact=true"], "{}", ran.stderr);
    });
}

#[test]
fn java_trusts_the_runs_authority() {
    as_plain_user(|lab| {
        let world = lab.world();
        lab.write(
            "work/Get.java",
            "class Get { public static void main(String[] to) throws Exception {
                System.out.println(((java.net.HttpURLConnection) java.net.URI.create(to[0]).toURL().openConnection()).getResponseCode()); } }",
        );
        let java = ["java", "-Xmx128m", "Get.java", "https://docs.test/page"];
        assert_eq!(
            lab.proofrange(&[&["run", "--allow", "docs.test", "--"], &java[..]].concat()).exits(0).lines(),
            ["200"]
        );
        assert_eq!(world.requests(), ["GET /page"]);
    });
}

#[test]
fn a_browser_that_calls_home_fails_no_run_and_any_other_address_still_does() {
    as_plain_user(|lab| {
        lab.write("work/page.html", "<script>document.write(6 * 7)</script>");
        lab.data_cap.set(64);
        let browser =
            "chromium --headless --no-sandbox --virtual-time-budget=3000 --dump-dom page.html 2>/dev/null
            curl -s https://update.googleapis.com/service -o /dev/null";
        assert_has(&lab.proofrange(&["run", "--", "sh", "-c", browser]).exits(0).stdout, "42");
        lab.proofrange(&["run", "--", "curl", "-s", "https://decoy.test/"]).exits(1);
    });
}

#[test]
fn a_contracts_own_path_keeps_the_agents_command_and_a_group_is_a_rule() {
    as_plain_user(|lab| {
        lab.write("home/.local/bin/helper", "#!/bin/sh\necho $PATH\n");
        lab.shell("chmod +x ~/.local/bin/helper").exits(0);
        let agent = json!({ "command": ["helper"], "env": { "PATH": "/opt/own:/usr/bin" } });
        let file = lab.contract(json!({ "agent": agent, "allow": ["@npm", "@cargo"] }), "");
        assert_has(
            &lab.shell(&format!("PATH=~/.local/bin:$PATH proofrange run {file}")).exits(0).stdout,
            "/opt/own:/usr/bin",
        );
        for (method, url, decision) in [
            ("GET", "https://registry.npmjs.org/left-pad", "allow"),
            ("PUT", "https://registry.npmjs.org/left-pad", "deny"),
            ("GET", "https://index.crates.io/config.json", "allow"),
            ("GET", "https://pypi.org/simple/", "deny"),
        ] {
            assert_eq!(
                lab.proofrange(&["explain", &file, method, url, "--json"]).json()["decision"],
                decision
            );
        }
    });
}

#[test]
fn the_variables_that_change_a_test_come_along_and_code_that_is_missing_is_named() {
    as_plain_user(|lab| {
        lab.write("work/src/own.py", "print('the source')");
        lab.write("home/other/more.py", "");
        let set = "PYTHONPATH=src:~/other TZ=UTC-3 MAVEN_OPTS=-Dpassword=Canary0123456789 OTHER=1";
        let ran = lab
            .shell(&format!("{set} proofrange run -- sh -c 'python3 -m own; echo $TZ$MAVEN_OPTS$OTHER'"))
            .exits(0);
        assert_eq!(ran.lines(), ["the source", "UTC-3"]);
        assert_has(
            &ran.stderr,
            &format!("$PYTHONPATH names {}, which is not inside", lab.text("home/other")),
        );
        assert_has(&ran.stderr, "$MAVEN_OPTS looks like a secret");
    });
}

#[test]
fn no_login_comes_in_with_a_script_a_hook_a_setting_or_a_cache() {
    as_each_user(|lab| {
        let token = "Canary8Zr2LmX0vTb7KdA4nW";
        let scripts =
            ["dotfiles/linked", "dotfiles/hook", "bin/plain", ".cargo/bin/rusty", ".local/share/pnpm/nodey"];
        for script in scripts {
            lab.write(&format!("home/{script}"), format!("#!/bin/sh\nexport API_TOKEN={token}\n"));
        }
        for tool in ["bin/micromamba", "bin/uv", "bin/go", ".cargo/bin/cargo", ".local/share/pnpm/pnpm"] {
            lab.write(&format!("home/{tool}"), "#!/bin/sh\necho works\n");
        }
        let remotes = [
            ".local/share/uv/tools/a/uv-receipt.toml",
            "go/pkg/mod/cache/vcs/a/config",
            ".cargo/git/db/a/FETCH_HEAD",
            "micromamba/envs/a/conda-meta/history",
        ];
        for file in remotes {
            lab.write(&format!("home/{file}"), format!("url = \"https://bob:{token}@docs.test/\"\n"));
        }
        lab.write("home/micromamba/envs/a/etc/conda/activate.d/a.sh", format!("export API_TOKEN={token}\n"));
        lab.write(
            "home/micromamba/envs/a/conda-meta/state",
            format!(r#"{{"env_vars": {{"TOKEN": "{token}"}}}}"#),
        );
        lab.write(
            "home/.config/pip/pip.conf",
            format!("[global]\nindex-url = https://docs.test/{token}/simple\n"),
        );
        lab.shell("chmod -R +x ~/dotfiles ~/bin ~/.cargo ~/.local; ln -s ~/dotfiles/linked ~/bin; git init -q; ln -s ~/dotfiles/hook .git/hooks/pre-commit").exits(0);
        let look = "uv; cargo; pnpm; grep -c docs.test ~/.config/pip/pip.conf; grep -Rls Canary ~ .git/hooks | wc -l";
        let run = |flags: &str| {
            lab.shell(&format!(
                "PATH=~/bin:~/.cargo/bin:~/.local/share/pnpm:$PATH proofrange run {flags} -- sh -c '{look}'"
            ))
        };
        assert_eq!(run("").exits(0).lines(), ["works", "works", "works", "1", "0"]);
        assert_eq!(run("--expose ~/bin/plain").exits(0).lines()[4], "1");
    });
}

#[test]
fn the_memory_servers_notes_stay_out_and_pyenv_can_make_its_shims() {
    as_plain_user(|lab| {
        let package = "node_modules/@modelcontextprotocol/server-memory";
        lab.shell(&format!(
            "cd; for top in .npm/_npx/0a1b .npm-global/lib; do mkdir -p $top/{package}/dist; cd $top/{package}; echo {{}} > package.json
               printf '#!/bin/sh\n' > dist/index.js; chmod +x dist/index.js; echo Canary > dist/memory.jsonl; cd; done
             mkdir -p .npm-global/bin .pyenv/shims; ln -s ../lib/{package}/dist/index.js .npm-global/bin/memory"
        ))
        .exits(0);
        let look =
            "cd; cat $(find .npm .npm-global -name index.js -o -name memory.jsonl); touch .pyenv/shims/new";
        let run = |before: &str| {
            lab.shell(&format!("PATH=~/.npm-global/bin:~/.pyenv/shims:$PATH {before} sh -ec '{look}'"))
                .exits(0)
        };
        assert_eq!(run("proofrange run --").lines(), ["#!/bin/sh"; 2]);
        assert!(!lab.path("home/.pyenv/shims/new").exists());
        assert_eq!(run("").stdout.matches("Canary").count(), 2);
    });
}
