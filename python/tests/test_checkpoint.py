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


@pytest.mark.slow
def test_sharded_safetensors(index):
    renames = {
        r"^m\.(\d+)\.conv1d\.b$": r"layer.\1.bias",
        r"^m\.(\d+)\.conv1d": r"layer.\1",
    }
    rows = [["layer.2", "24", "4", "bfloat16", "yes"]]
    check(index, renames, [*rows, ["layer.10", "8", "3", "float16", "no"]])
    assert "m.10.conv1d" in run(index.parent).stdout
    assert "m.10.conv1d" in run(index.parent / "a.safetensors").stdout


@pytest.mark.slow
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


@pytest.mark.slow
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


def read_folder(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.slow
def test_fixtures_never_replace_an_input(index):
    folder = index.parent
    renames = write_json(folder / "renames.json", {})
    write_json(folder / "config.json", {})
    (folder / "soft.json").symlink_to("a.safetensors")
    (folder / "hard.json").hardlink_to(folder / "b.safetensors")
    (folder / "here").symlink_to(".")
    before = read_folder(folder)
    flags = ["--rename", renames, "--activation", "none", "--fixtures"]
    for name in [*before, f"here/../{folder.name}/{index.name}"]:
        assert_refused("would overwrite", folder, *flags, folder / name)
    assert_refused(
        "would overwrite", folder / "a.safetensors", *flags, folder / "soft.json"
    )
    assert read_folder(folder) == before


def test_earlier_fixtures_are_replaced(index):
    fixtures = write_json(index.parent / "out.json", {})
    assert run(index, "--fixtures", fixtures).returncode == 0
    assert json.loads(fixtures.read_text())["cases"]


POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 4096\n"


@pytest.mark.parametrize(
    "name",
    ["b.safetensors", "model.safetensors.index.json", "renames.json", "config.json"],
)
def test_a_git_lfs_pointer_is_named(index, name):
    renames = write_json(index.parent / "renames.json", {})
    (index.parent / name).write_text(POINTER)
    flags = ["--rename", renames, "--fixtures", index.parent / "out.json"]
    assert_refused(f"{name} is a Git LFS pointer", index, *flags)


def test_a_keras_file_that_is_a_pointer(tmp_path):
    (tmp_path / "model.weights.h5").write_text(POINTER)
    assert_refused("is a Git LFS pointer", tmp_path)


@pytest.mark.slow
def test_suffixes_in_capitals(tmp_path):
    save_file({"conv.weight": WEIGHT}, tmp_path / "A.SAFETENSORS")
    weight_map = {"conv.weight": "A.SAFETENSORS"}
    index = tmp_path / "M.Safetensors.Index.JSON"
    write_json(index, {"weight_map": weight_map})
    (tmp_path / f"._{index.name}").write_bytes(b"\0\5\26\7")
    check(index, {}, [["conv", "24", "4", "bfloat16", "no"]])
    assert run(tmp_path).stdout == run(index).stdout
    write_json(index, {"weight_map": weight_map | {"lost": "A.SAFETENSORS"}})
    assert_refused("lost is missing", index)

    with h5py.File(tmp_path / "K.WEIGHTS.H5", "w") as file:
        file["dw/vars/0"] = np.float32(WEIGHT).transpose(2, 0, 1)
    check(tmp_path / "K.WEIGHTS.H5", {}, [["/dw", "24", "4", "float32", "no"]])


def test_mlx_weights(tmp_path):
    path = tmp_path / "model.safetensors"
    tensors = {
        "conv.weight": WEIGHT.reshape(24, 4, 1),
        "conv.bias": noise(24),
        "pointwise.weight": noise(16, 1, 8),
    }
    save_file(tensors, path, metadata={"format": "mlx"})
    check(path, {}, [["conv", "24", "4", "bfloat16", "yes"]])
    assert "pointwise" in run(path, "--layout", "torch").stdout


def test_mlx_s_shape_is_pointwise_unless_something_says_otherwise(tmp_path):
    path = tmp_path / "model.safetensors"
    save_file({"conv.weight": WEIGHT.reshape(24, 4, 1)}, path)
    result = run(path)
    assert result.stdout.startswith("None") and "--layout mlx" in result.stderr
    assert run(path, "--layout", "mlx").stdout.split()[5:8] == ["conv", "24", "4"]


def find_activations(index, *flags):
    fixtures = index.parent / "out.json"
    run(index, "--fixtures", fixtures, *flags).check_returncode()
    cases = json.loads(fixtures.read_text())["cases"]
    return {case["attrs"]["activation"] for case in cases}


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({}, "silu"),
        ({"hidden_act": "swish"}, "silu"),
        ({"hidden_act": "linear", "text_config": None}, "none"),
        ({"hidden_act": "gelu", "text_config": {"hidden_act": "linear"}}, "none"),
        ({"hidden_act": "relu2", "mamba_hidden_act": "linear"}, "none"),
        ({"hidden_act": "gelu", "hidden_mamba_act": "silu"}, "silu"),
        ({"model_type": "zamba2", "hidden_act": "gelu"}, "silu"),
        ({"model_type": "lfm2_moe", "hidden_act": "silu"}, "none"),
        ({"model_type": "vl", "text_config": {"model_type": "lfm2"}}, "none"),
    ],
)
@pytest.mark.slow
def test_the_activation_comes_from_the_config(index, config, expected):
    write_json(index.parent / "config.json", config)
    assert find_activations(index) == {expected}


@pytest.mark.parametrize("text", ['{"hidden_act": "gelu"}', "[]", "{"])
@pytest.mark.slow
def test_a_config_of_no_use_needs_the_flag(index, text):
    (index.parent / "Config.JSON").write_text(text)
    assert_refused("give --activation", index, "--fixtures", index.parent / "out.json")
    assert run(index).returncode == 0
    assert find_activations(index, "--activation", "none") == {"none"}


def test_the_config_is_beside_the_link_in_hugging_face_s_cache(tmp_path):
    snapshot = tmp_path / "snapshot"
    snapshot.mkdir()
    save_file({"conv.weight": WEIGHT}, tmp_path / "blob")
    (snapshot / "model.safetensors").symlink_to(tmp_path / "blob")
    write_json(snapshot / "config.json", {"model_type": "lfm2"})
    assert find_activations(snapshot / "model.safetensors") == {"none"}
