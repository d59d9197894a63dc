//! Takes DNS away from a Go program.
//!
//! Some look-ups do not pass the [egress proxy](super::egress), such as that of a webhook at the URL
//! `https://kubernetes.default.svc`. Go's own resolver asks over UDP, which the servers need for nothing else. So the
//! kernel is told to refuse them such sockets, which takes no privilege.

use std::io;
use std::mem::offset_of;
use std::os::unix::process::CommandExt;
use std::process::Command;

use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W, seccomp_data, sock_filter};

/// The bits of a socket's type that are not flags.
const TYPE_MASK: u32 = 0xf;

static NO_DATAGRAMS: [sock_filter; 7] = [
    load(offset_of!(seccomp_data, nr)),
    skip_unless(libc::SYS_socket as u32, 4),
    load(offset_of!(seccomp_data, args) + size_of::<u64>()),
    instruction(BPF_ALU | BPF_AND, TYPE_MASK),
    skip_unless(libc::SOCK_DGRAM as u32, 1),
    instruction(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EACCES as u32),
    instruction(BPF_RET, libc::SECCOMP_RET_ALLOW),
];

const fn instruction(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

const fn load(offset: usize) -> sock_filter {
    instruction(BPF_LD | BPF_W | BPF_ABS, offset as u32)
}

const fn skip_unless(value: u32, instructions: u8) -> sock_filter {
    sock_filter { jf: instructions, ..instruction(BPF_JMP | BPF_JEQ, value) }
}

pub(super) fn disable(command: &mut Command) {
    // The C library could ask a daemon to look the name up.
    command.env("GODEBUG", "netdns=go");
    // SAFETY: the closure makes two system calls, and neither allocates nor takes a lock. The kernel only reads the
    // filter, which is static.
    #[allow(unsafe_code)]
    unsafe {
        command.pre_exec(|| {
            let filter = libc::sock_fprog { len: NO_DATAGRAMS.len() as u16, filter: NO_DATAGRAMS.as_ptr().cast_mut() };
            let is_installed = libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_u64, 0_u64, 0_u64, 0_u64) == 0
                && libc::prctl(libc::PR_SET_SECCOMP, u64::from(libc::SECCOMP_MODE_FILTER), &raw const filter) == 0;
            if is_installed { Ok(()) } else { Err(io::Error::last_os_error()) }
        });
    }
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, UdpSocket};

    use super::*;

    #[test]
    fn a_program_without_a_resolver_has_tcp_and_no_udp() {
        let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
        let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
        let reaches = |protocol: &str, port: u16, is_confined: bool| {
            let mut command = Command::new("bash");
            command.args(["-c", &format!("echo >/dev/{protocol}/127.0.0.1/{port}")]);
            if is_confined {
                disable(&mut command);
            }
            command.output().unwrap().status.success()
        };
        assert!(reaches("udp", udp.local_addr().unwrap().port(), false));
        assert!(!reaches("udp", udp.local_addr().unwrap().port(), true));
        assert!(reaches("tcp", tcp.local_addr().unwrap().port(), true));
    }
}
