//! A name server that knows one name, to show that a static pawl resolves through a pod's search path.

use std::{
    net::{Ipv4Addr, UdpSocket},
    thread,
};

use anyhow::Result;

use crate::isolation::ADDRESS;

const HEADER: usize = 12;
const TYPE_A: [u8; 2] = [0, 1];
/// A record for the question's name: type A, class IN, for 60 s, four bytes long.
const RECORD: [u8; 12] = [0xc0, HEADER as u8, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4];

/// Answers on the node's address, and gives that address for `name`.
pub(crate) fn serve(name: &str) -> Result<()> {
    let (socket, address) = (UdpSocket::bind((ADDRESS, 53))?, ADDRESS.parse::<Ipv4Addr>()?);
    let labels = name.split('.').chain([""]);
    let known: Vec<u8> = labels.flat_map(|label| [&[label.len() as u8], label.as_bytes()].concat()).collect();
    thread::spawn(move || {
        let mut buffer = [0; 512];
        while let Ok((length, client)) = socket.recv_from(&mut buffer) {
            let mut reply = buffer[..length].to_vec();
            let question = buffer[HEADER..length].strip_prefix(known.as_slice());
            // A recursive answer, with no error or with "no such name".
            reply[2..4].copy_from_slice(&[0x81, if question.is_some() { 0x80 } else { 0x83 }]);
            if question.is_some_and(|rest| rest.starts_with(&TYPE_A)) {
                reply[7] = 1;
                reply.extend(RECORD.into_iter().chain(address.octets()));
            }
            socket.send_to(&reply, client).expect("a reply on loopback");
        }
    });
    Ok(())
}
