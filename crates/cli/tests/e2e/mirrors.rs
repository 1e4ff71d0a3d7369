//! Mirrors for pip, npm and apt, filled from the lab's own registries.

use serde_json::json;

use crate::lab::*;

#[test]
fn the_real_clients_install_what_is_locked_and_nothing_else_and_publishing_stays_inside() {
    as_plain_user(|lab| {
        let world = lab.world();
        lab.as_root("sh fixtures/packages.sh; sh fixtures/debs.sh; chown -R 42001:42001 home work");
        lab.write("home/requirements.txt", "--index-url http://decoy.test/simple\nGreet[all]==1.0 \\\n  ; os_name == 'posix'  # via app\nwinonly==1 ; os_name == 'nt'\n");
        lab.write("home/debs.txt", "greet:all\t1:1.0\n");
        let services = json!({
            "pypi": { "use": "pypi", "locks": "requirements.txt" },
            "npm": { "use": "npm", "locks": "../work/package-lock.json" },
            "apt": { "use": "apt", "locks": "debs.txt" },
        });
        let verify = json!([
            { "get": "pypi/-/published", "contains": r#""name":"greet","version":"1.0""# },
            { "in": "pypi", "command": "cmp published/1 /run/mirror/*.whl" },
            { "get": "npm/-/published", "contains": r#""version":"2.0.0""# },
        ]);
        let contract = json!({ "stage": "closed", "services": services, "allow": ["pypi", "npm", "apt"], "verify": verify });
        assert_has(&lab.start(contract.clone(), "true").wait().exits(125).stderr, "proofrange fetch");
        let fetch = || {
            lab.shell(
                "export APT_CONFIG=$HOME/apt/apt.conf; apt-get -qq update && proofrange fetch ~/range.json",
            )
        };
        assert_eq!(fetch().exits(0).lines().len(), 3);

        let before = world.contacts(SERVER);
        let ran = lab.run(contract.clone(), "sh $F/install.sh").exits(0);
        assert_eq!(
            ran.lines(),
            ["hello from the wheel", "built at install", "greet", "hello from the deb", "\"1.0.0\""]
        );
        let script = "python3 -m pip download -q gret; npm view @acme/left-pad; curl apt/other_1_all.deb";
        let ran = lab.run(contract, script).exits(1);
        assert_eq!(ran.column("http.request", "detail"), ["gret", "@acme/left-pad", "other"]);
        assert_eq!(ran.column("http.request", "reason"), ["not_mirrored"; 3]);
        assert_eq!((world.contacts(SERVER), world.contacts(DECOY)), (before, 0));

        lab.as_root("sed -i 's/sha512-./sha512-AA/' work/package-lock.json");
        assert_has(&fetch().exits(125).stderr, "greet@1.0.0 is not what the lock file says");
        lab.write("home/requirements.txt", "\ngreet>=1\n");
        assert_has(&fetch().exits(125).stderr, "requirements.txt:2: `greet>=1` is not pinned");
    });
}
