//! What a logger leaves to its host: the processors and the page cache.
#![allow(unsafe_code)]

use std::os::fd::AsRawFd;
use std::{fs, path::Path, time::Duration};

use race_logfile::{Directory, part_name};
use race_tests::{child, eventually, options};
use racelog::{ErrorKind, Log, Logger, Query};

use crate::KIND;

const SMALL_PARTS: &str = "part-soft-limit=6M part-hard-limit=6M";

fn allowed_cpus(task: &Path) -> String {
    let status = fs::read_to_string(task.join("status")).unwrap();
    status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap().trim().into()
}

#[test]
fn all_threads_run_on_cpus_and_the_pinned_caller_stays_where_it_is() {
    child::isolated(|dir| {
        let this_thread = Path::new("/proc/thread-self");
        let all = allowed_cpus(this_thread);
        let numbers = Vec::from_iter(all.split([',', '-']));
        let (first, last) = (numbers[0], numbers[numbers.len() - 1]);
        first.parse::<race_core::Cpus>().unwrap().confine_this_thread().unwrap();

        let _logger = options(&format!("retain-size=1G cpus={last}")).open(&dir).unwrap();
        let tasks = fs::read_dir("/proc/self/task").unwrap().map(|task| task.unwrap().path());
        let mut names = Vec::new();
        for task in tasks {
            // The thread that opened the log may be just leaving the list.
            let name = fs::read_to_string(task.join("comm")).unwrap_or_default();
            if name.starts_with("race-") && name != "race-open\n" {
                assert_eq!(allowed_cpus(&task), last, "{name}");
                names.push(name);
            }
        }
        names.sort();
        assert_eq!(names.concat(), "race-logger\nrace-retention\nrace-sync\n");
        assert_eq!(allowed_cpus(this_thread), first);
    });
}

#[test]
fn cpus_that_the_machine_lacks_are_refused() {
    let dir = tempfile::tempdir().unwrap();
    let error = options("cpus=1023").open(&dir).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::InvalidOption);
    assert!(error.to_string().contains("none of 1023"), "{error}");
}

fn is_cached(path: &Path) -> bool {
    let file = fs::File::open(path).unwrap();
    let size = file.metadata().unwrap().len() as usize;
    let mut pages = vec![0u8; size.div_ceil(4096)];
    // SAFETY: the mapping is never touched, and `pages` has a byte for each of its pages.
    unsafe {
        let (null, fd) = (std::ptr::null_mut(), file.as_raw_fd());
        let map = libc::mmap(null, size, libc::PROT_READ, libc::MAP_SHARED, fd, 0);
        assert_eq!(libc::mincore(map, size, pages.as_mut_ptr()), 0);
        libc::munmap(map, size);
    }
    // The kernel may keep a few pages that it is busy with.
    pages.iter().filter(|&page| page & 1 == 1).count() > pages.len() / 4
}

/// How many of the finished parts are in the page cache, and how many there are.
fn cached_parts(dir: &Path) -> (usize, usize) {
    let mut parts = Directory::on_disk(dir).unwrap().parts().unwrap();
    parts.pop();
    (parts.iter().filter(|&&part| is_cached(&dir.join(part_name(part)))).count(), parts.len())
}

fn write_parts(logger: &Logger) {
    (0..2000).for_each(|_| _ = logger.append(KIND, &[7; 10_000]).unwrap());
    logger.sync().unwrap();
}

/// Not in /tmp, which may be a tmpfs: there the cache is the file.
fn dir_on_disk() -> tempfile::TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

#[test]
fn finished_parts_that_nobody_reads_leave_the_page_cache() {
    let dir = dir_on_disk();
    let logger = options(SMALL_PARTS).open(&dir).unwrap();
    write_parts(&logger);
    eventually("the cache is free", || cached_parts(dir.path()) == (0, 3));
    write_parts(&logger);
    logger.close().unwrap();
    assert_eq!(cached_parts(dir.path()), (0, 6));
}

#[test]
fn a_follower_keeps_parts_cached_until_it_has_read_them() {
    let dir = dir_on_disk();
    let logger = options(SMALL_PARTS).open(&dir).unwrap();
    let status = Directory::on_disk(dir.path()).unwrap();
    let status = race_logfile::StatusFile::open(&status).unwrap().unwrap();
    let query = Query { reach: racelog::Reach::Written, ..Query::default() };
    let mut follower = Log::open(&dir).unwrap().read(&query).unwrap();
    while follower.next().unwrap().is_some() {}
    follower.wait(Duration::ZERO).unwrap();

    write_parts(&logger);
    logger.close().unwrap();
    assert_eq!(cached_parts(dir.path()), (3, 3));

    while follower.wait(Duration::ZERO).unwrap() {
        while follower.next().unwrap().is_some() {}
    }
    let held = [1, 2, 3, 4, 5].map(|part| race_logfile::CacheHold::is_held(&status, part));
    assert_eq!(held, [false, false, false, true, true]);
    drop(follower);
    // A child that another test is starting may have the descriptor for a moment.
    eventually("nothing is held", || !race_logfile::CacheHold::is_held(&status, 4));
}
