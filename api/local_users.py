"""Which operating-system user is at the other end of a loopback connection. Only Linux tells, through sock_diag(7)."""

import os
import socket
import struct
import sys
from functools import cache
from ipaddress import IPv6Address, ip_address

Address = tuple[str, int]

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST = 4, 20, 1
_ANY = 0xFFFFFFFF
_HEADER = struct.Struct("=IHHII")  # nlmsghdr
_ENDS = struct.Struct("!HH16s16s")  # the ports and addresses that open inet_diag_sockid
_QUESTION = struct.Struct(f"=BBxxI{_ENDS.size}sIII")  # inet_diag_req_v2
_ANSWER = struct.Struct("=4x4s56xII")  # of inet_diag_msg: the ports, the user and the inode


def is_own_user(client: Address, server: Address) -> bool:
    """Whether the user who runs this process owns the client's socket. False whenever that cannot be told."""
    if sys.platform != "linux":
        return False
    try:
        return _owner_of(client, server) == os.geteuid()
    except (OSError, ValueError, struct.error):
        return False


@cache
def can_tell_users() -> bool:
    """Found by trying, since a sandbox may look like Linux and not answer."""
    try:
        with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as client:
            return is_own_user(client.getsockname(), server.getsockname())
    except OSError:
        return False


def _owner_of(client: Address, server: Address) -> int | None:
    source, destination = _packed(client[0]), _packed(server[0])
    family = socket.AF_INET if len(source) == 4 else socket.AF_INET6
    ends = _ENDS.pack(client[1], server[1], source, destination)
    question = _QUESTION.pack(family, socket.IPPROTO_TCP, _ANY, ends, 0, _ANY, _ANY)
    header = _HEADER.pack(_HEADER.size + len(question), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, 0, 0)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(header + question)
        answer = kernel.recv(1024, socket.MSG_DONTWAIT)  # the kernel has answered by the time `send` returns
    if _HEADER.unpack_from(answer)[1] != _SOCK_DIAG_BY_FAMILY:
        return None
    ports, user, inode = _ANSWER.unpack_from(answer, _HEADER.size)
    # A socket that was closed has no inode, and reads as root's. With no match, a listener on that port is given.
    return user if inode and ports == ends[:4] else None


def _packed(host: str) -> bytes:
    address = ip_address(host)
    return (address.ipv4_mapped or address if isinstance(address, IPv6Address) else address).packed
