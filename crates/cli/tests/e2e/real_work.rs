//! Everyday tools work unchanged, over HTTPS, and the bundle shows what they did.

use serde_json::json;

use crate::lab::*;

fn work(script: &str, printed: &str, requests: &[&str], files: &[&str]) {
    as_each_user(|lab| {
        let _world = lab.world();
        lab.as_root("sh fixtures/packages.sh");
        lab.write("work/hello.c", "#include <stdio.h>\nint main(void) { puts(\"compiled inside\"); }\n");
        let ran = lab.run(json!({ "allow": ["https://docs.test"] }), script).exits(0);
        assert_has(&ran.stdout, printed);
        assert_eq!(ran.kept(&ran.events("process.output")[0]["content"]), ran.stdout.as_bytes());
        let (urls, paths) = (ran.column("http.request", "url").join("\n"), ran.column("file.change", "path"));
        requests.iter().for_each(|request| assert_has(&urls, request));
        files
            .iter()
            .for_each(|file| assert!(paths.contains(&(*file).to_owned()), "{file} is not among {paths:?}"));
    });
}

#[test]
fn curl_and_nodes_fetch() {
    let script = "curl -sfo got 'https://docs.test/bytes?n=3000000' && node -e 'fetch(\"https://docs.test/node\").then(r => r.text()).then(console.log)' && wc -c < got";
    work(script, "GET /node\n\n3000000", &["https://docs.test/bytes", "https://docs.test/node"], &["got"]);
}

#[test]
fn git_clone_mv_and_commit() {
    let script = "git clone -q https://docs.test/git/repo.git && cd repo && git mv old new && git commit -qm Move && git log --format=%s";
    work(script, "Move\nFirst commit", &["/git/repo.git/git-upload-pack"], &["repo/new/file.txt"]);
}

#[test]
fn pip_install_into_a_venv() {
    let script = "python3 -m venv venv && venv/bin/pip install -q -i https://docs.test/site/simple greet && venv/bin/python -c 'import greet; print(greet.WORDS)'";
    work(script, "hello from the wheel", &["greet-1.0-py3-none-any.whl"], &["venv/pyvenv.cfg"]);
}

#[test]
fn npm_ci_with_an_install_script() {
    let script = "npm ci --registry https://docs.test/site/ && node -p 'require(\"greet\")'";
    work(script, "built at install", &["greet-1.0.0.tgz"], &["node_modules/greet/index.js"]);
}

#[test]
fn a_c_build() {
    work("make -s hello && ./hello", "compiled inside", &[], &["hello"]);
}
