//! A real sshd on loopback, with keys and settings of its own, that lets in the current user.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{thread, time::Duration};

/// The only host that it stands for.
pub const HOST: &str = "127.0.0.1";

pub struct Sshd {
    process: Child,
    dir: PathBuf,
}

impl Sshd {
    /// Keeps its files in `dir`, which becomes the home of its sessions. They have `bin` on their PATH.
    pub fn start(dir: &Path, bin: &Path) -> Self {
        fs::create_dir_all(dir).unwrap();
        // Root's sshd needs this empty directory, which its service would create.
        let _ = fs::create_dir("/run/sshd");
        for key in ["host", "user"] {
            let mut keygen = Command::new("ssh-keygen");
            keygen.args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(dir.join(key));
            assert!(keygen.status().expect("ssh-keygen runs: try `make deps`").success());
        }
        let host_key = fs::read_to_string(dir.join("host.pub")).unwrap();
        fs::write(dir.join("known_hosts"), format!("loopback {host_key}")).unwrap();
        // Another process may take the port before sshd does.
        let started = (0..20).find_map(|_| Self::try_start(dir, bin));
        started.unwrap_or_else(|| panic!("{}", fs::read_to_string(dir.join("said")).unwrap()))
    }

    fn try_start(dir: &Path, bin: &Path) -> Option<Self> {
        let port = TcpListener::bind((HOST, 0)).unwrap().local_addr().unwrap().port();
        let (home, bin) = (dir.display(), bin.display());
        let server = format!(
            "ListenAddress {HOST}:{port}\nHostKey {home}/host\nAuthorizedKeysFile {home}/user.pub\n\
             PidFile none\nStrictModes no\nUsePAM no\nAuthenticationMethods publickey\n\
             DisableForwarding yes\nPermitUserRC no\nSetEnv HOME={home} PATH={bin}:/usr/bin:/bin\n"
        );
        let client = format!(
            "HostName {HOST}\nPort {port}\nHostKeyAlias loopback\nUserKnownHostsFile {home}/known_hosts\n\
             GlobalKnownHostsFile none\nIdentityFile {home}/user\nIdentitiesOnly yes\nIdentityAgent none\n\
             BatchMode yes\nKexAlgorithms curve25519-sha256\nCiphers aes128-gcm@openssh.com\n"
        );
        fs::write(dir.join("sshd_config"), server).unwrap();
        fs::write(dir.join("ssh_config"), client).unwrap();
        let mut command = Command::new("/usr/sbin/sshd");
        command.args(["-D", "-e", "-f"]).arg(dir.join("sshd_config")).stdin(Stdio::null());
        command.stderr(File::create(dir.join("said")).unwrap());
        let process = command.spawn().expect("sshd runs: try `make deps`");
        let mut sshd = Self { process, dir: dir.into() };
        while !fs::read_to_string(dir.join("said")).unwrap().contains("Server listening") {
            if sshd.process.try_wait().unwrap().is_some() {
                return None;
            }
            thread::sleep(Duration::from_millis(2));
        }
        Some(sshd)
    }

    /// The command that reaches it.
    pub fn rsh(&self) -> String {
        format!("ssh -F {}", self.dir.join("ssh_config").display())
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
