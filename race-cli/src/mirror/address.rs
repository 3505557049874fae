//! Where a log is, and how a command gets there with its arguments unchanged.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use anyhow::{Context, Result, bail};
use racelog::mirror::MirrorPipes;

use crate::report::Usage;

/// `DIR`, `HOST:DIR` or `[IPV6]:DIR`.
#[derive(Debug, PartialEq, Eq)]
pub struct Address {
    host: Option<OsString>,
    pub dir: PathBuf,
}

impl Address {
    /// As for scp, a colon names a host only if no slash comes before it.
    pub fn parse(text: &OsStr) -> Result<Self> {
        let (bytes, mut is_in_brackets) = (text.as_bytes(), false);
        let colon = bytes.iter().take_while(|&&byte| byte != b'/').position(|&byte| {
            is_in_brackets = byte == b'[' || is_in_brackets && byte != b']';
            byte == b':' && !is_in_brackets
        });
        let Some(colon) = colon.filter(|&colon| colon > 0) else {
            return Ok(Self { host: None, dir: text.into() });
        };
        // A remote command begins in the home directory.
        let dir = &bytes[colon + 1..];
        let dir = dir.strip_prefix(b"~/").unwrap_or(dir);
        if dir.is_empty() {
            bail!(Usage(format!("{} names no directory: write HOST:DIR", text.display())));
        }
        let host = bytes[..colon].iter().copied().filter(|byte| !b"[]".contains(byte)).collect();
        Ok(Self { host: Some(OsString::from_vec(host)), dir: OsStr::from_bytes(dir).into() })
    }

    pub fn is_remote(&self) -> bool {
        self.host.is_some()
    }
}

pub struct RemoteShell<'a> {
    /// The user's own shell code, as in git's `GIT_SSH_COMMAND`.
    pub command: &'a str,
    pub program: &'a Path,
}

impl RemoteShell<'_> {
    /// Runs race with `arguments` on the host of `place`, which is remote.
    pub fn start(
        &self,
        place: &Address,
        arguments: &[OsString],
        pipes: MirrorPipes,
    ) -> Result<Child> {
        let host = place.host.as_deref().unwrap_or_default();
        let program = self.program.strip_prefix("~").map(|rest| Path::new(".").join(rest));
        let program = program.as_deref().unwrap_or(self.program).as_os_str();
        let words = [program].into_iter().chain(arguments.iter().map(OsString::as_os_str));
        Command::new("/bin/sh")
            .args(["-c", &format!("exec {} \"$@\"", self.command), "--rsh"])
            .args(host.as_bytes().starts_with(b"-").then_some("--"))
            .arg(host)
            .arg(OsString::from_vec(Vec::from_iter(words.map(quoted)).join(&b' ')))
            .stdin(pipes.input)
            .stdout(pipes.output)
            .spawn()
            .with_context(|| format!("cannot run {}", self.command))
    }
}

/// One word for the remote shell. Backslashes stand outside the quotes, where fish too takes them so.
fn quoted(word: &OsStr) -> Vec<u8> {
    let escape = |&byte: &u8| match byte {
        b'\'' | b'\\' => vec![b'\'', b'\\', byte, b'\''],
        _ => vec![byte],
    };
    [b'\''].into_iter().chain(word.as_bytes().iter().flat_map(escape)).chain([b'\'']).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_colon_before_any_slash_names_a_host() {
        for (text, host, dir) in [
            ("log", None, "log"),
            ("./12:00", None, "./12:00"),
            (":log", None, ":log"),
            ("ann@b:/a:b", Some("ann@b"), "/a:b"),
            ("ann@[::1]:~/log", Some("ann@::1"), "log"),
        ] {
            let expected = Address { host: host.map(OsString::from), dir: dir.into() };
            assert_eq!(Address::parse(text.as_ref()).unwrap(), expected);
        }
        assert!(Address::parse("host:".as_ref()).is_err());
    }
}
