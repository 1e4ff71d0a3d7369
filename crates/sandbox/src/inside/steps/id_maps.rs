//! Writes the id maps of the range's user namespace, and of each host's within it.

use std::fs;
use std::io;
use std::process::{Command, Stdio};

use rustix::process::{Pid, getegid, geteuid};

use crate::error::{Setup, SetupError, Step};
use crate::spec::{HostSpec, Ids};

/// Maps the enclosing user namespace, which `pid` has just entered.
pub(crate) fn map_range(ids: &Ids, pid: Pid) -> Setup<()> {
    let (uid, gid) = (geteuid().as_raw(), getegid().as_raw());
    let step = "map ids into a user namespace";
    match ids {
        Ids::Spare { first, count } => {
            let map = format!("0 {first} {count}");
            write_maps(pid, &map, &map).step(step)
        }
        Ids::Single => fs::write(format!("/proc/{pid}/setgroups"), "deny")
            .and_then(|()| write_maps(pid, &format!("0 {uid} 1"), &format!("0 {gid} 1")))
            .step(step),
        Ids::Subordinate { first_uid, first_gid, count, tools } => {
            let start = |tool: &str, own: u32, first: u32| {
                let numbers = [pid.as_raw_pid() as u32, 0, own, 1, 1, first, count - 1];
                let mut command = Command::new(tools.join(tool));
                command
                    .args(numbers.map(|n| n.to_string()))
                    .stdin(Stdio::null())
                    .stderr(Stdio::piped())
                    .spawn()
            };
            for tool in [start("newuidmap", uid, *first_uid), start("newgidmap", gid, *first_gid)] {
                let output = tool.and_then(std::process::Child::wait_with_output).step(step)?;
                if !output.status.success() {
                    return Err(SetupError::new(step, String::from_utf8_lossy(&output.stderr).trim()));
                }
            }
            Ok(())
        }
    }
}

/// Maps a host's user namespace, from inside the enclosing one. The host's user trades places
/// with root, so that the user is id 0 outside; but an image's files keep their owners, if there are ids enough.
/// The range's ids start at `first` in that namespace.
pub(crate) fn map_host(ids: &Ids, pid: Pid, host: &HostSpec, first: u32) -> io::Result<()> {
    let map = |id: u32| {
        let lines = match (if host.image.is_some() { 0 } else { id }, ids.count()) {
            (_, 1) => vec![(id, 0, 1)],
            // No line may span two of the enclosing namespace's own.
            (0, count) => vec![(0, 0, 1), (1, 1, count - 1)],
            (id, count) => vec![(id, 0, 1), (0, id, 1), (1, 1, id - 1), (id + 1, id + 1, count - id - 1)],
        };
        lines
            .iter()
            .map(|(inner, outer, count)| format!("{inner} {} {count}\n", first + outer))
            .collect::<String>()
    };
    write_maps(pid, &map(host.ids().0), &map(host.ids().1))
}

/// A warden has the range's ids in their own order, from `first`.
pub(crate) fn map_warden(ids: &Ids, pid: Pid, first: u32) -> io::Result<()> {
    let others = (ids.count() > 1).then(|| format!("{} 1 {}", first + 1, ids.count() - 1));
    let map = format!("{first} 0 1\n{}", others.unwrap_or_default());
    write_maps(pid, &map, &map)
}

fn write_maps(pid: Pid, uids: &str, gids: &str) -> io::Result<()> {
    fs::write(format!("/proc/{pid}/uid_map"), uids)?;
    fs::write(format!("/proc/{pid}/gid_map"), gids)
}
