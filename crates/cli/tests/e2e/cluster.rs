//! Batches on a real cluster of one node, with a real S3 store.

use crate::lab::*;

#[test]
fn batches_run_stop_resume_and_are_cleared_on_kubernetes() {
    as_user(Who::Root, |lab| {
        crate::agents::install(lab);
        // The cluster's servers look up `localhost`, which the lab's own settings do not.
        lab.as_root("umount /etc/nsswitch.conf");
        let mut command = lab.root_command(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/cluster"));
        command.args([lab.text("bin/proofrange"), lab.text("agents/inspect/bin/python")]);
        command.args(["-m", "pytest", "-qx", "--tb=short", "fixtures/python/test_cluster.py"]);
        let output = command.env_remove("SSL_CERT_FILE").output().unwrap();
        assert_has(&String::from_utf8_lossy(&[output.stdout, output.stderr].concat()), "8 passed in");
        assert!(output.status.success());
    });
}
