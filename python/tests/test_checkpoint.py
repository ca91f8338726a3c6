import json
import subprocess
import sys
from pathlib import Path

import h5py
import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file
from support import noise

INPUTS = Path(__file__).parent / "inputs"
WEIGHT = noise(24, 1, 4, dtype=ml_dtypes.bfloat16)


def run(*arguments):
    command = [sys.executable, "-m", "ccv.checkpoint", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def write_json(path, document):
    path.write_text(json.dumps(document))
    return path


def check(path, renames, expected_rows):
    fixtures = path.parent / "fixtures.json"
    renames = write_json(path.parent / "renames.json", renames)
    result = run(path, "--rename", renames, "--fixtures", fixtures)
    assert [row.split() for row in result.stdout.splitlines()[1:]] == expected_rows
    first = next(iter(json.loads(fixtures.read_text())["fixtureArrays"].values()))
    np.testing.assert_array_equal(np.float32(first), np.float32(WEIGHT).ravel())

    ccv_run = Path(sys.executable).parent / "ccv-run"
    output = subprocess.check_output([ccv_run, fixtures], text=True)
    assert output.endswith(f"{2 * len(expected_rows)} passed, 0 failed\n")


@pytest.fixture
def index(tmp_path):
    shards = {
        "a.safetensors": {
            "m.10.conv1d.weight": 40 * noise(8, 1, 3, dtype=np.float16),
            "m.2.conv1d.weight": WEIGHT,
            "m.2.dense.weight": noise(8, 8, 3),
            "m.2.time_mix": noise(8, 1, 3),
        },
        "b.safetensors": {"m.2.conv1d.b": noise(24)},
    }
    for shard, tensors in shards.items():
        save_file(tensors, tmp_path / shard)
    weight_map = {name: shard for shard in shards for name in shards[shard]}
    path = tmp_path / "model.safetensors.index.json"
    return write_json(path, {"weight_map": weight_map})


def test_sharded_safetensors(index):
    renames = {
        r"^m\.(\d+)\.conv1d\.b$": r"layer.\1.bias",
        r"^m\.(\d+)\.conv1d": r"layer.\1",
    }
    rows = [["layer.2", "24", "4", "bfloat16", "yes"]]
    check(index, renames, [*rows, ["layer.10", "8", "3", "float16", "no"]])
    assert "m.10.conv1d" in run(index.parent).stdout
    assert "m.10.conv1d" in run(index.parent / "a.safetensors").stdout


def test_sharded_keras(tmp_path):
    with h5py.File(tmp_path / "0.weights.h5", "w") as file:
        kernel = WEIGHT.transpose(2, 0, 1).copy().view("V2")
        file.create_dataset("layers/dw/vars/0", data=kernel).attrs["dtype"] = "bfloat16"
        file["layers/dense/vars/0"] = noise(3, 8, 8)
    with h5py.File(tmp_path / "1.weights.h5", "w") as file:
        file["layers/grouped/vars/0"] = noise(3, 1, 8)
        file["layers/grouped/vars/1"] = noise(8)
    weight_map = {
        "/layers/dw/vars": "0.weights.h5",
        "/layers/grouped/vars": ["1.weights.h5"],
    }
    check(
        write_json(tmp_path / "model.weights.json", {"weight_map": weight_map}),
        {"^/layers/": ""},
        [["dw", "24", "4", "bfloat16", "no"], ["grouped", "8", "3", "float32", "yes"]],
    )


def assert_refused(message, *arguments):
    result = run(*arguments)
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert message in result.stderr


def test_a_real_index_without_its_shards():
    assert_refused(
        "509 entries to 3 shards, of which these are missing: model_00000.weights.h5",
        INPUTS / "t5.weights.json",
        "--rename",
        INPUTS / "whisper.rename.json",
    )


def test_refuses_a_shard_outside_the_folder(index):
    folder, shard = index.parent / "inner", index.parent / "a.safetensors"
    folder.mkdir()
    (folder / "link.safetensors").symlink_to(shard)
    for name in ("../a.safetensors", str(shard), "link.safetensors"):
        path = write_json(folder / "index.json", {"weight_map": {"x": name}})
        assert_refused("is outside the folder", path)


def test_bad_files_get_a_message_and_nothing_is_written(index):
    renames, fixtures = index.parent / "renames.json", index.parent / "out.json"
    assert_refused(
        "invalid group", index, "--rename", write_json(renames, {"a": r"\2"})
    )
    assert_refused("both be", index, "--rename", write_json(renames, {".+": "one"}))
    assert_refused("weight_map", write_json(renames, []))
    shard = index.parent / "b.safetensors"
    assert_refused("nothing to write", shard, "--fixtures", fixtures)
    shard.write_bytes(b"junk")
    assert_refused("b.safetensors", index, "--fixtures", fixtures)
    assert not fixtures.exists()
