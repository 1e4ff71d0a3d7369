//! Waits, in the meter, while no process of the range runs. Such a range uses no more than it did, so there is
//! no need to sample it. One look here reads a clock for each process, and wakes nothing else.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use crate::pidfd::readable_within;
use crate::sys::processor_time;

/// Looks at each `pause`. Returns once a process has run, `ended` is readable, or `longest` has passed.
pub(super) fn until_work(
    processes: impl Fn() -> io::Result<Vec<i32>>,
    ended: BorrowedFd<'_>,
    pause: Duration,
    longest: Duration,
) -> io::Result<()> {
    let clocks =
        || processes().map(|all| Vec::from_iter(all.into_iter().map(|pid| (pid, processor_time(pid)))));
    let (start, before) = (Instant::now(), clocks()?);
    let goes_on = || !readable_within(ended, Some(pause)) && start.elapsed() < longest;
    // A process that was born during the first listing shows in the second. After that, none can be born
    // unless one on the list runs.
    if goes_on() && clocks()? == before {
        while goes_on() && before.iter().all(|(pid, time)| time.is_some() && processor_time(*pid) == *time) {}
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::fd::AsFd;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn the_rest_lasts_until_a_process_runs() {
        let mut cat = Command::new("cat").stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        let (pid, mut input) = (cat.id() as i32, cat.stdin.take().unwrap());
        let (ended, _end) = io::pipe().unwrap();
        let lasts = |longest| {
            let start = Instant::now();
            until_work(|| Ok(vec![pid]), ended.as_fd(), Duration::from_millis(1), longest).unwrap();
            start.elapsed() >= longest
        };
        // It takes a moment to start.
        assert!((0..1000).any(|_| lasts(Duration::from_millis(50))));
        std::thread::scope(|scope| {
            let resting = scope.spawn(|| lasts(Duration::from_secs(60)));
            while !resting.is_finished() {
                std::thread::sleep(Duration::from_millis(20));
                input.write_all(b"x").unwrap();
            }
            assert!(!resting.join().unwrap());
        });
        drop(input);
        cat.wait().unwrap();
    }
}
