"""Merkle trees and their proofs, as RFC 9162 defines them, over SHA-256."""

from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

HASH_BYTES = 32
EMPTY_ROOT = sha256().digest()


class Span(NamedTuple):
    """The leaves under one node, counted from 0. `stop` is not among them."""

    start: int
    stop: int

    def peaks(self) -> list["Span"]:
        """The perfect subtrees that make it up, left to right."""
        found: list[Span] = []
        start = self.start
        while start < self.stop:
            found.append(Span(start, start + (1 << (self.stop - start).bit_length() - 1)))
            start = found[-1].stop
        return found

    def halves(self) -> tuple["Span", "Span"]:
        middle = self.start + (1 << (self.stop - self.start - 1).bit_length() - 1)
        return Span(self.start, middle), Span(middle, self.stop)


def leaf_hash(leaf: bytes) -> bytes:
    return sha256(b"\x00" + leaf).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


def root_of_peaks(peaks: Sequence[bytes]) -> bytes:
    root = peaks[-1] if peaks else EMPTY_ROOT
    for peak in reversed(peaks[:-1]):
        root = node_hash(peak, root)
    return root


class Frontier:
    """A growing tree, held as the hashes of its peaks alone."""

    def __init__(self, size: int = 0, peaks: Sequence[bytes] = ()) -> None:
        self.size = size
        self._peaks = list(peaks)

    def append(self, hashed_leaf: bytes) -> list[bytes]:
        """Returns the hashes of the perfect subtrees that end with this leaf, from the leaf upwards."""
        self.size += 1
        completed = [hashed_leaf]
        while not self.size >> len(completed) - 1 & 1:
            completed.append(node_hash(self._peaks.pop(), completed[-1]))
        self._peaks.append(completed[-1])
        return completed

    @property
    def root(self) -> bytes:
        return root_of_peaks(self._peaks)


def inclusion_path(index: int, size: int) -> list[Span]:
    """The nodes whose hashes prove a leaf, from its sibling upwards."""
    path: list[Span] = []
    node = Span(0, size)
    while node.stop - node.start > 1:
        left, right = node.halves()
        node, sibling = (left, right) if index < left.stop else (right, left)
        path.append(sibling)
    return path[::-1]


def consistency_path(old_size: int, size: int) -> list[Span]:
    """The nodes whose hashes prove that a tree grew from a smaller one, which has at least one leaf."""
    path: list[Span] = []
    node = Span(0, size)
    while node.stop > old_size:
        left, right = node.halves()
        node, sibling = (left, right) if old_size <= left.stop else (right, left)
        path.append(sibling)
    if node.start:  # else it is the old root, which the verifier has
        path.append(node)
    return path[::-1]


def proves_inclusion(proof: Sequence[bytes], hashed_leaf: bytes, index: int, size: int, root: bytes) -> bool:
    if not 0 <= index < size or not _are_hashes(hashed_leaf, *proof):
        return False
    path = inclusion_path(index, size)
    if len(path) != len(proof):
        return False
    reached = hashed_leaf
    for sibling, hashed in zip(path, proof, strict=True):
        reached = node_hash(hashed, reached) if sibling.stop <= index else node_hash(reached, hashed)
    return reached == root


def proves_consistency(proof: Sequence[bytes], old_size: int, old_root: bytes, size: int, root: bytes) -> bool:
    if not 0 < old_size <= size or not _are_hashes(*proof):
        return False
    path = consistency_path(old_size, size)
    if len(path) != len(proof):
        return False
    old = new = old_root
    for node, hashed in zip(path, proof, strict=True):
        if node.stop == old_size:
            old = new = hashed
        elif node.stop < old_size:
            old, new = node_hash(hashed, old), node_hash(hashed, new)
        else:
            new = node_hash(new, hashed)
    return (old, new) == (old_root, root)


def _are_hashes(*values: bytes) -> bool:
    return all(len(value) == HASH_BYTES for value in values)
