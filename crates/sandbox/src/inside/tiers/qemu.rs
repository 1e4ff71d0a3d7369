//! Starts QEMU with three devices: the host's files over 9P, the line to the guest, and the link.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Command;

use rustix::io::FdFlags;

use super::protocol::{GUEST_ROOT, Started};
use super::threads::thread;
use crate::inside::steps::{confine, netlink};
use crate::spec::{INITRAMFS, KERNEL, Tier, Wall};

/// The same files twice, for a mount that is cached and one that is not.
pub(crate) const TAGS: [&str; 2] = ["fixed", "live"];
const MAX_FRAME: usize = 1 << 16;
const MAX_CORES: usize = 4;

pub(crate) fn start(wall: &Wall, wire: Option<OwnedFd>, log: OwnedFd) -> io::Result<Started> {
    confine::pass_on_capabilities()?;
    let ((line, far_line), (link, far_link)) = (UnixStream::pair()?, UnixStream::pair()?);
    [&far_line, &far_link]
        .into_iter()
        .try_for_each(|socket| rustix::io::fcntl_setfd(socket, FdFlags::empty()))?;
    let (machine, console) =
        if cfg!(target_arch = "aarch64") { ("virt", "ttyAMA0") } else { ("q35", "ttyS0") };
    let (accelerator, cores) = match wall.tier {
        Tier::Kvm => ("kvm", std::thread::available_parallelism()?.get().min(MAX_CORES)),
        _ => ("tcg,tb-size=128", 1),
    };
    let (first, rest) = wall.command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    // The kernel's self-tests take seconds under emulation.
    let options = "loglevel=1 panic=-1 cryptomgr.notests no_timer_check random.trust_cpu=on";
    let mut words = format!(
        "-nodefaults -no-user-config -no-reboot -display none -serial stdio \
         -sandbox on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny \
         -machine {machine} -accel {accelerator} -cpu max -smp {cores} -m {}M -kernel {KERNEL} -initrd {INITRAMFS} \
         -chardev socket,id=line,fd={} -device virtio-serial-pci -device virtserialport,chardev=line",
        wall.memory >> 20,
        far_line.as_raw_fd(),
    );
    for tag in TAGS {
        words +=
            &format!(" -virtfs local,path={GUEST_ROOT},mount_tag={tag},security_model=none,multidevs=remap");
    }
    if wire.is_some() {
        let address = netlink::HARDWARE_ADDRESS.map(|byte| format!("{byte:02x}")).join(":");
        words += &format!(
            " -netdev socket,id=link,fd={} -device virtio-net-pci,netdev=link,romfile=,mac={address}",
            far_link.as_raw_fd()
        );
    }
    let mut qemu = Command::new(&wall.program);
    qemu.args(words.split(' '))
        .arg("-append")
        .arg(format!("console={console} {options} rdinit={first} -- {} vm", rest.join(" ")));
    qemu.env_clear().stdout(log.try_clone()?).stderr(log).spawn()?;
    wire.map(|wire| carry(wire.into(), link)).transpose()?;
    Ok(Started { from: OwnedFd::from(line.try_clone()?).into(), to: OwnedFd::from(line).into() })
}

/// QEMU puts each frame's length before it. A frame that the link refuses is lost, as on a wire.
fn carry(wire: File, link: UnixStream) -> io::Result<()> {
    let (mut to_wire, mut from_link) = (wire.try_clone()?, io::BufReader::new(link.try_clone()?));
    thread(move || {
        let (mut length, mut frame) = ([0; 4], vec![0; MAX_FRAME]);
        while from_link.read_exact(&mut length).is_ok()
            && let Some(frame) = frame.get_mut(..u32::from_be_bytes(length) as usize)
            && from_link.read_exact(frame).is_ok()
        {
            _ = to_wire.write(frame);
        }
    })?;
    let receive = move || {
        let mut frame = vec![0; MAX_FRAME];
        while let Some(frame) = (&wire).read(&mut frame).ok().and_then(|length| frame.get(..length))
            && (&link).write_all(&[&(frame.len() as u32).to_be_bytes(), frame].concat()).is_ok()
        {}
    };
    thread(receive).map(drop)
}
