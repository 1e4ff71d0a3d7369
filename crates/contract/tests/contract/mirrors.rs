//! Lock files, and which package a request to a mirror asks for.

use proofrange_contract::{Client, Contract};

use crate::project::Project;

fn mirror(entry: &str) -> String {
    format!("services: {{m: {{use: {entry}, locks: lock}}}}")
}

fn packages(contract: &Contract) -> Vec<String> {
    let all = contract.stations[1].mirror.as_ref().unwrap().packages.iter();
    all.map(|one| format!("{} {}{}", one.name, one.version, one.terms)).collect()
}

#[test]
fn only_names_versions_markers_and_hashes_are_taken_from_a_lock_of_pip() {
    let lock = "-i https://other.test\n-r more.txt\nMy_Lib[x]==1.2 ; os_name == 'posix' \\\n  --hash=sha256:ab # why\n";
    let project = Project::with(&[("lock", lock), ("more.txt", "idna==3.7")]);
    let contract = project.load(&mirror("pypi"));
    assert_eq!(packages(&contract), ["idna 3.7", "my-lib 1.2 ; os_name == 'posix' --hash=sha256:ab"]);
    let mirror = contract.stations[1].mirror.as_ref().unwrap();
    assert_eq!(
        ["/simple/MY.lib/", "/simple/numpy/"].map(|path| mirror.lacks(path)),
        [None, Some("numpy".into())]
    );
}

#[test]
fn a_lock_of_apt_is_written_by_hand_or_by_dpkg_query() {
    let project = Project::with(&[("lock", "jq=1.6-2\nlibc6:amd64\t2:2.36-9+deb12u1\n")]);
    assert_eq!(packages(&project.load(&mirror("apt"))), ["jq 1.6-2", "libc6 2:2.36-9+deb12u1"]);
}

#[test]
fn a_lock_of_npm_gives_the_registrys_packages_and_not_the_projects_own() {
    let project = Project::with(&[("lock", include_str!("../fixtures/npm-lock.json"))]);
    assert_eq!(packages(&project.load(&mirror("npm"))), ["@scope/inner 2.0.0", "ws 8.18.0sha512-ab"]);
}

#[test]
fn a_lock_cannot_choose_where_a_package_comes_from() {
    let from_git =
        r#"{"packages": {"node_modules/a": {"version": "1.0.0", "resolved": "git+https://a.test/a"}}}"#;
    for (entry, lock, words) in [
        ("pypi", "a==1\n-e .", "lock:2: `-e .` is not pinned"),
        ("pypi", "a @ https://a.test/a.whl", "is not pinned"),
        ("pypi", "a>=1", "is not pinned"),
        ("pypi", "a==1 ; x --index-url https://a.test", "is not pinned"),
        ("pypi", "-r lock", "include each other"),
        ("apt", "./a.deb", "is not pinned"),
        ("npm", from_git, "not a registry's package"),
        ("npm", r#"{"dependencies": {}}"#, "it has no `packages`"),
        ("npm", "a==1", "it is not JSON"),
    ] {
        Project::with(&[("lock", lock)]).refuses(&mirror(entry), words);
    }
}

#[test]
fn a_path_names_its_package_as_each_client_writes_it() {
    for (client, path, package) in [
        (Client::Pip, "/simple/A_b/", Some("a-b")),
        (Client::Pip, "/simple/", None),
        (Client::Apt, "/pool/main/jq_1.6_amd64.deb", Some("jq")),
        (Client::Apt, "/dists/stable/Release", None),
        (Client::Npm, "/ws", Some("ws")),
        (Client::Npm, "/@scope%2fname", Some("@scope/name")),
        (Client::Npm, "/@scope/name/1.0.0", Some("@scope/name")),
        (Client::Npm, "/prefix/ws/-/ws-8.18.0.tgz", Some("ws")),
        (Client::Npm, "/-/published", None),
    ] {
        assert_eq!(client.package_at(path).as_deref(), package, "{path}");
    }
}
