//! Forbids with seccomp what Landlock does not judge. A forbidden call fails with "permission denied".

use std::collections::BTreeMap;

use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BpfProgram, Error, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    sock_filter,
};

use crate::config::Network;

#[rustfmt::skip]
const ALWAYS_FORBIDDEN: [i64; 22] = [
    // A ring could open a socket without the call that is judged below.
    libc::SYS_io_uring_setup, libc::SYS_io_uring_enter, libc::SYS_io_uring_register,
    // The kernel's keyrings hold the user's secrets.
    libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key,
    // These reach other processes of the user.
    libc::SYS_shmget, libc::SYS_shmat, libc::SYS_shmctl, libc::SYS_msgget, libc::SYS_msgsnd, libc::SYS_msgrcv,
    libc::SYS_msgctl, libc::SYS_semget, libc::SYS_semop, libc::SYS_semtimedop, libc::SYS_semctl, libc::SYS_mq_open,
    libc::SYS_mq_unlink, libc::SYS_perf_event_open, libc::SYS_bpf, libc::SYS_syslog,
];
/// The other bits of a socket's type are flags.
const TYPE_BITS: u64 = 0xf;

pub(super) struct Rules<'a> {
    pub(super) network: &'a Network,
    /// Without Landlock to judge them, these would reach Docker, the user's SSH agent and the desktop's bus.
    pub(super) allows_unix_sockets: bool,
    pub(super) allows_udp: bool,
    pub(super) keeps_group: bool,
}

/// An argument's position, a comparison, and a value.
type Condition = (u8, SeccompCmpOp, i32);
/// A call is forbidden if all conditions of any one of its cases hold, or if it has no cases.
type Forbidden = BTreeMap<i64, Vec<Vec<Condition>>>;

/// Restricts this thread, and all that it starts.
pub(super) fn restrict(rules: &Rules) -> Result<(), Error> {
    let mut forbidden = Forbidden::from(ALWAYS_FORBIDDEN.map(|call| (call, Vec::new())));
    // Lowering another process's limits would end it.
    forbidden.insert(libc::SYS_prlimit64, vec![vec![(0, Ne, 0), (2, Ne, 0)]]);
    forbidden.insert(libc::SYS_socket, forbidden_sockets(rules));
    if !rules.allows_unix_sockets {
        // One of such a pair can still send to any path. The kernel takes a raw one for the same.
        let cases = [libc::SOCK_DGRAM, libc::SOCK_RAW].map(|kind| vec![(1, MaskedEq(TYPE_BITS), kind)]);
        forbidden.insert(libc::SYS_socketpair, cases.into());
    }
    if let Network::Ports(_) = rules.network {
        // Landlock sees neither the port that `listen` picks, nor the connection that TCP Fast Open makes.
        forbidden.insert(libc::SYS_listen, Vec::new());
        for (call, flags) in [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)] {
            forbidden.insert(call, vec![vec![(flags, MaskedEq(libc::MSG_FASTOPEN as u64), libc::MSG_FASTOPEN)]]);
        }
    }
    if rules.keeps_group {
        forbidden.extend([libc::SYS_setsid, libc::SYS_setpgid].map(|call| (call, Vec::new())));
    }
    forbid(forbidden)
}

fn forbidden_sockets(rules: &Rules) -> Vec<Vec<Condition>> {
    let mut families = vec![libc::AF_NETLINK];
    families.extend(rules.allows_unix_sockets.then_some(libc::AF_UNIX));
    if *rules.network != Network::None {
        families.extend([libc::AF_INET, libc::AF_INET6]);
    }
    let mut cases = vec![families.into_iter().map(|family| (0, Ne, family)).collect()];
    // Programs list the machine's addresses through this one kind of netlink socket.
    cases.push(vec![(0, Eq, libc::AF_NETLINK), (2, Ne, libc::NETLINK_ROUTE)]);
    if let Network::Ports(_) = rules.network {
        // Landlock judges the ports of plain TCP and UDP, and lets any other protocol through.
        for family in [libc::AF_INET, libc::AF_INET6] {
            let is_allowed = |kind: &i32| *kind == libc::SOCK_STREAM || *kind == libc::SOCK_DGRAM && rules.allows_udp;
            let other_kinds = (0..=TYPE_BITS as i32).filter(|kind| !is_allowed(kind));
            cases.extend(other_kinds.map(|kind| vec![(0, Eq, family), (1, MaskedEq(TYPE_BITS), kind)]));
            cases.push(vec![(0, Eq, family), (2, Ne, 0), (2, Ne, libc::IPPROTO_TCP), (2, Ne, libc::IPPROTO_UDP)]);
        }
    }
    cases
}

pub(super) fn forbid(forbidden: Forbidden) -> Result<(), Error> {
    let mut rules = BTreeMap::new();
    for (call, cases) in forbidden {
        rules.insert(call, cases.into_iter().map(|case| rule(call, case)).collect::<Result<_, _>>()?);
    }
    let denied = SeccompAction::Errno(libc::EACCES as u32);
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, denied, std::env::consts::ARCH.try_into()?)?;
    let program = BpfProgram::try_from(filter)?;
    seccompiler::apply_filter(&[&without_second_numbers()[..], &program].concat())
}

fn rule(call: i64, case: Vec<Condition>) -> Result<SeccompRule, Error> {
    let condition = |(position, comparison, value): Condition| {
        // The kernel reads only the lower half of an `int`, but the whole of a pointer.
        let is_pointer = call == libc::SYS_prlimit64 && position == 2;
        let length = if is_pointer { SeccompCmpArgLen::Qword } else { SeccompCmpArgLen::Dword };
        SeccompCondition::new(position, length, comparison, value as u64)
    };
    Ok(SeccompRule::new(case.into_iter().map(condition).collect::<Result<_, _>>()?)?)
}

/// On x86-64 each call has a second number, for the x32 interface, which the library's filter would let through.
fn without_second_numbers() -> [sock_filter; 3] {
    const FIRST_X32_NUMBER: u32 = 0x4000_0000;
    let instruction = |code: u32, jump_if_not, k| sock_filter { code: code as u16, jt: 0, jf: jump_if_not, k };
    [
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 1, FIRST_X32_NUMBER),
        instruction(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
    ]
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, UdpSocket};
    use std::os::unix::net::{UnixDatagram, UnixStream};

    use super::*;

    /// Returns whether a thread can listen on TCP, use UDP, open a Unix socket, and make each kind of pair.
    fn allowed(network: Network, has_new_kernel: bool) -> [bool; 5] {
        let attempts = move || {
            let (allows_unix_sockets, allows_udp) = (has_new_kernel, has_new_kernel);
            restrict(&Rules { network: &network, allows_unix_sockets, allows_udp, keeps_group: false }).unwrap();
            [
                TcpListener::bind("127.0.0.1:0").is_ok(),
                UdpSocket::bind("127.0.0.1:0").is_ok(),
                UnixDatagram::unbound().is_ok(),
                UnixDatagram::pair().is_ok(),
                UnixStream::pair().is_ok(),
            ]
        };
        std::thread::spawn(attempts).join().unwrap()
    }

    #[test]
    fn what_an_older_landlock_cannot_judge_is_forbidden_altogether() {
        assert_eq!(allowed(Network::Ports(vec![443]), false), [false, false, false, false, true]);
        assert_eq!(allowed(Network::Ports(vec![443]), true), [false, true, true, true, true]);
        assert_eq!(allowed(Network::None, true), [false, false, true, true, true]);
        assert_eq!(allowed(Network::All, false), [true, true, false, false, true]);
    }
}
