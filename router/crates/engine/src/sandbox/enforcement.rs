//! Runs in the process that becomes the server, and has Landlock enforce a plan.

use std::convert::Infallible;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, NetPort, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetError, Scope,
};
use rustix::fs::{FileType, Mode, OFlags};
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::plan::{Grant, Plan};
use super::system_calls::{self, Rules};
use super::{SandboxError, VARIABLE_PREFIX};
use crate::config::Network;
use crate::store::files;

/// Linux 6.12 has this, and is the first that can keep a process from signalling others.
const REQUIRED: ABI = ABI::V6;
const DNS_PORT: u16 = 53;

pub fn check_system() -> Result<(), SandboxError> {
    strict_ruleset().scope(Scope::from_all(REQUIRED)).map(drop).map_err(|_| SandboxError::NoLandlock)
}

/// Confines this process, and replaces it with `command`. If any step fails, nothing is run.
pub fn enter(plan: &str, command: &[String]) -> Result<Infallible, SandboxError> {
    let refused = |error: &dyn std::fmt::Display| SandboxError::Refused(error.to_string());
    let plan: Plan = serde_json::from_str(plan).map_err(|error| refused(&error))?;
    let (program, args) = command.split_first().ok_or(SandboxError::NotFound)?;
    // What Landlock cannot judge in this kernel, seccomp forbids altogether.
    let rules = Rules {
        network: &plan.network,
        allows_unix_sockets: strict_ruleset().handle_access(AccessFs::ResolveUnix).is_ok(),
        allows_udp: strict_ruleset().handle_access(AccessNet::ConnectSendUdp).is_ok(),
        keeps_group: plan.keeps_group,
    };

    let mut server = std::process::Command::new(program);
    server.args(args).env_clear();
    if matches!(plan.network, Network::Ports(_)) && !rules.allows_udp {
        // This makes the C library look names up over TCP.
        server.env("RES_OPTIONS", "use-vc");
    }
    for (name, value) in std::env::vars_os() {
        if let Some(name) = name.to_str().and_then(|name| name.strip_prefix(VARIABLE_PREFIX)) {
            server.env(name, value);
        }
    }

    // The router's client may have left it open files, which Landlock would not judge again.
    close_fds::set_fds_cloexec(3, &[]);
    let ruleset = ruleset(&plan, &rules).map_err(|error| refused(&error))?;
    ruleset.restrict_self().map_err(|error| refused(&error))?;
    // As root, the server would otherwise keep the rights to load modules or to read other processes.
    let none = CapabilitySet::empty();
    rustix::thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })
        .map_err(|error| refused(&error))?;
    system_calls::restrict(&rules).map_err(|error| refused(&format_args!("seccomp: {error}")))?;
    Err(SandboxError::NotRun { path: program.into(), cause: server.exec() })
}

fn strict_ruleset() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

fn ruleset(plan: &Plan, rules: &Rules) -> Result<RulesetCreated, RulesetError> {
    let mut ruleset = strict_ruleset().handle_access(AccessFs::from_all(REQUIRED))?.scope(Scope::from_all(REQUIRED))?;
    if rules.allows_unix_sockets {
        ruleset = ruleset.handle_access(AccessFs::ResolveUnix)?;
    }
    let mut ports = Vec::new();
    if let Network::Ports(listed) = &plan.network {
        ruleset = ruleset.handle_access(AccessNet::from_all(REQUIRED))?;
        ports.extend(listed.iter().map(|port| NetPort::new(*port, AccessNet::ConnectTcp)));
        ports.push(NetPort::new(DNS_PORT, AccessNet::ConnectTcp));
        if rules.allows_udp {
            ruleset = ruleset.handle_access(AccessNet::BindUdp | AccessNet::ConnectSendUdp)?;
            // Port 0 stands for the port that the kernel picks for a socket that sends.
            ports.extend([NetPort::new(DNS_PORT, AccessNet::ConnectSendUdp), NetPort::new(0, AccessNet::BindUdp)]);
        }
    }
    let mut created = ruleset.create()?.add_rules(ports.into_iter().map(Ok::<_, RulesetError>))?;
    for grant in &plan.grants {
        for (path, access) in openings(grant, &grant.path) {
            let is_named_socket = rules.allows_unix_sockets && grant.is_writable && path == grant.path;
            if let Some(rule) = rule_for(&path, access, is_named_socket) {
                created = created.add_rule(rule)?;
            }
        }
    }
    Ok(created)
}

/// Landlock cannot close a path beneath an open folder. So on the way to a closed path, each other entry is opened.
fn openings(grant: &Grant, path: &Path) -> Vec<(PathBuf, BitFlags<AccessFs>)> {
    let closed: Vec<_> = grant.except.iter().filter(|closed| closed.starts_with(path)).collect();
    if closed.is_empty() {
        let access = if grant.is_writable {
            AccessFs::from_all(REQUIRED) & !(AccessFs::MakeBlock | AccessFs::MakeChar)
        } else {
            AccessFs::from_read(REQUIRED)
        };
        return vec![(path.to_owned(), access)];
    }
    if closed.iter().any(|closed| *closed == path) {
        return Vec::new();
    }
    // The right to list a folder holds for all beneath it, and so is given only where no closed folder is.
    let listing = closed.iter().all(|closed| closed.is_file()).then(|| (path.to_owned(), AccessFs::ReadDir.into()));
    files::children(path).iter().flat_map(|child| openings(grant, child)).chain(listing).collect()
}

/// A link is passed over, because a rule for it would open its target. So is a path that has just gone.
fn rule_for(path: &Path, access: BitFlags<AccessFs>, may_connect: bool) -> Option<PathBeneath<std::os::fd::OwnedFd>> {
    let opened = rustix::fs::open(path, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty()).ok()?;
    let access = match FileType::from_raw_mode(rustix::fs::fstat(&opened).ok()?.st_mode) {
        FileType::Symlink => return None,
        FileType::Directory => access,
        FileType::Socket if may_connect => AccessFs::ResolveUnix.into(),
        _ => access & AccessFs::from_file(REQUIRED),
    };
    (!access.is_empty()).then(|| PathBeneath::new(opened, access))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_without_landlock_is_refused() {
        let without_landlock = || {
            system_calls::forbid([(libc::SYS_landlock_create_ruleset, Vec::new())].into()).unwrap();
            check_system()
        };
        assert!(matches!(std::thread::spawn(without_landlock).join().unwrap(), Err(SandboxError::NoLandlock)));
    }
}
