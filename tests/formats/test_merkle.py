import json
from base64 import b64decode
from hashlib import sha256

import pytest

from decisis.formats.audit import merkle


def cases(shared_data, name):
    lines = (shared_data / "merkle" / name).read_text().splitlines()
    assert len(lines) == 98
    for case in map(json.loads, lines):
        yield case, [b64decode(node) for node in case["proof"] or []]


def test_the_published_inclusion_vectors(shared_data):
    for case, proof in cases(shared_data, "inclusion.jsonl"):
        leaf, root = b64decode(case["leafHash"]), b64decode(case["root"])
        holds = merkle.proves_inclusion(proof, leaf, case["leafIdx"], case["treeSize"], root)
        assert holds != case["wantErr"], case


def test_the_published_consistency_vectors(shared_data):
    for case, proof in cases(shared_data, "consistency.jsonl"):
        old, new = b64decode(case["root1"]), b64decode(case["root2"])
        holds = merkle.proves_consistency(proof, case["size1"], old, case["size2"], new)
        assert holds != case["wantErr"], case


def root_by_definition(leaves):
    if len(leaves) < 2:
        return sha256(b"\x00" + leaves[0] if leaves else b"").digest()
    split = max(2**power for power in range(8) if 2**power < len(leaves))
    return sha256(b"\x01" + root_by_definition(leaves[:split]) + root_by_definition(leaves[split:])).digest()


LEAVES = [b"leaf %d" % number for number in range(35)]


def test_a_frontier_has_the_defined_root_at_every_size():
    tree = merkle.Frontier()
    for size, leaf in enumerate(LEAVES):
        assert tree.root == root_by_definition(LEAVES[:size])
        tree.append(merkle.leaf_hash(leaf))


@pytest.mark.parametrize("size", [1, 2, 3, 7, 8, 13, 32, 35])
def test_every_path_proves_what_it_should_and_nothing_else(size):
    root, other = root_by_definition(LEAVES[:size]), merkle.leaf_hash(b"other")

    def hashes(path):
        return [root_by_definition(LEAVES[start:stop]) for start, stop in path]

    for index in range(size):
        proof = hashes(merkle.inclusion_path(index, size))
        assert merkle.proves_inclusion(proof, merkle.leaf_hash(LEAVES[index]), index, size, root)
        assert not merkle.proves_inclusion(proof, other, index, size, root)
        old = index + 1
        proof = hashes(merkle.consistency_path(old, size))
        assert merkle.proves_consistency(proof, old, root_by_definition(LEAVES[:old]), size, root)
        assert not merkle.proves_consistency(proof, old, other, size, root)
