"""What the command writes never costs the user a file."""

import json
import os
import resource
import shutil
import signal
import subprocess

import numpy as np
import onnx
import pytest
from harness import TENON, tenon, wait_until
from onnx import helper, numpy_helper
from PIL import Image

from ...system.plans.support import FAULTY, NPU, plugin, sandwich, save_input
from .support import identity, refusal, save_array, save_model

X = np.float32([1, -2])


def contents(folder):
    """Every entry below `folder`, with the bytes of each file."""
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def fan(folder, sizes):
    """A model whose output N is x, of two elements, tiled to sizes[N]."""
    nodes = [helper.make_node("Tile", ["x", f"n{i}"], [f"y{i}"]) for i in range(len(sizes))]
    counts = [numpy_helper.from_array(np.int64([n // 2]), f"n{i}") for i, n in enumerate(sizes)]
    outputs = {f"y{i}": (np.float32, [n]) for i, n in enumerate(sizes)}
    path = folder / f"fan{len(sizes)}.onnx"
    return save_model(path, nodes, {"x": (np.float32, [2])}, outputs, counts)


def chain(folder, length):
    nodes = [helper.make_node("Sin", [f"t{i}"], [f"t{i + 1}"]) for i in range(length)]
    value = (np.float32, [2])
    return save_model(folder / f"chain{length}.onnx", nodes, {"t0": value}, {f"t{length}": value})


def limited(kind, limit):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (limit, limit))}


@pytest.fixture
def work(tmp_path, monkeypatch):
    """A working directory with a model and a file of each kind that a command reads."""
    monkeypatch.chdir(tmp_path)
    identity(tmp_path, [2]).rename("m.onnx")
    shutil.copy("m.onnx", "other.onnx")
    shutil.copy(NPU, "npu.so")
    save_array("x.npy", X)
    (tmp_path / "labels").write_text("a\nb\n")
    (tmp_path / "plan.json").write_text("{}")
    (tmp_path / "rows").write_text("k;1;1;1\n")
    os.symlink("labels", "link")
    os.link("labels", "twin")
    os.mkdir("out")
    save_array("out/output_0.npy", X)
    return tmp_path


RUN = "run m.onnx -i x.npy"


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("plan m.onnx --html m.onnx", "cannot overwrite m.onnx"),
        ("plan m.onnx --html other.onnx", "holds other data"),
        ("plan --from plan.json --html ./plan.json", "reads it as plan.json"),
        (f"{RUN} --profile out/../m.onnx", "cannot overwrite"),
        (f"{RUN} --profile x.npy", "reads it"),
        (f"{RUN} --labels labels --profile link", "reads it as labels"),
        (f"{RUN} --labels link --profile twin", "reads it as link"),
        (f"{RUN} --plan plan.json --profile plan.json", "reads it"),
        (f"{RUN} --tuning rows --profile rows", "reads it"),
        (f"{RUN} --plugin npu.so --profile npu.so", "cannot overwrite npu.so"),
        (f"{RUN} -o new/er --profile new/er/output_0.npy", "two outputs would go to one file"),
        (f"{RUN} -o out --profile nowhere/trace", "No such file"),
        (f"{RUN} -o out --profile out", "Is a directory"),
        ("run m.onnx -i x=out/output_0.npy -o out/", "reads it"),
        ("bench m.onnx --profile out/output_0.npy", "holds other data"),
        ("bench m.onnx -i out/output_0.npy -o out", "reads it"),
        ("diff m.onnx --backend ref -o other.onnx", "holds other data"),
        ("demo --profile spectrogram.png", "two outputs"),
        ("conform ref --junit m.onnx", "holds other data"),
        ("conform ref --tuning rows --junit rows", "reads it"),
        ("tune m.onnx --plugin npu.so --backend npu --tuning m.onnx", "m.onnx is"),
        ("tuning merge rows -o m.onnx", "m.onnx is"),
        ("tuning merge rows -o labels", "no tuning file"),
        ("new out", "File exists"),
    ],
)
def test_an_output_takes_the_place_of_no_other_file(work, command, words):
    before = contents(work)
    assert words in refusal(*command.split())
    assert contents(work) == before


def test_external_data_is_an_input_whatever_it_looks_like(work):
    weights = numpy_helper.from_array(np.frombuffer(b"all text", np.float32), "w")
    value = (np.float32, [2])
    node = helper.make_node("Add", ["x", "w"], ["y"])
    model = onnx.load(save_model("e.onnx", [node], {"x": value}, {"y": value}, [weights]))
    onnx.save(model, "e.onnx", save_as_external_data=True, location="data", size_threshold=0)
    assert "reads it" in refusal("plan", "e.onnx", "--html", "data")
    assert "reads it" in refusal("run", "e.onnx", "-i", "x.npy", "--profile", "data")
    assert (work / "data").read_bytes() == b"all text"


def test_a_full_disk_leaves_the_whole_earlier_set(work):
    model = fan(work, [2, 4096, 2])
    tenon("run", model, "-i", "x.npy", "-o", "out", "--profile", "trace")
    tenon("plan", model, "--html", "page")
    save_array("x.npy", -X)
    before = contents(work)
    small = limited(resource.RLIMIT_FSIZE, 200)
    for command in (
        ["run", model, "-i", "x.npy", "-o", "out"],
        ["run", model, "-i", "x.npy", "-o", "fresh", "--dump", "dump"],
        ["bench", "m.onnx", "--runs", 9, "-o", "out", "--profile", "trace"],
        ["plan", model, "--html", "page"],
        ["new", "acme"],
    ):
        assert "File too large" in refusal(*command, **small)
        assert contents(work) == before


def test_whoever_made_an_empty_file_reads_the_result_through_its_descriptor(work):
    model = fan(work, [2])
    with open("page", "w+") as page:
        small = limited(resource.RLIMIT_FSIZE, 200)
        assert "File too large" in refusal("plan", model, "--html", "page", **small)
        assert page.read() == ""
        tenon("plan", model, "--html", "page")
        assert page.read().rstrip().endswith("</html>")


def test_a_run_that_fails_late_writes_nothing(work):
    (work / "labels").write_text("a\nb\nc\nd\ne\n")
    before = contents(work)
    tenon(*RUN.split(), "--labels", "labels", "-o", "out", "--dump", "dump", status=1)
    assert contents(work) == before


def test_a_writer_that_is_killed_leaves_nothing(work):
    model = fan(work, [2, 1 << 16])
    os.mkfifo("out/output_1.npy")
    before = contents(work)
    process = subprocess.Popen([TENON, "run", model, "-i", "x.npy", "-o", "out"])
    # The first output has been written when the second starts, and a pipe cannot hold that.
    with open("out/output_1.npy", "rb", buffering=0) as pipe:
        pipe.read(1)
        process.kill()
        assert process.wait() == -signal.SIGKILL
    assert contents(work) == before


def test_a_conformance_run_that_is_killed_leaves_no_temporary_folder(tmp_path):
    slowly = ["--filter", "contract/artifact_cache", "--option", "npu.latency_us=999999"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    command = [TENON, "conform", NPU, *slowly]
    with subprocess.Popen(command, env=environment, start_new_session=True) as process:
        wait_until(lambda: any(tmp_path.glob("*/*")))
        os.killpg(process.pid, signal.SIGKILL)
    wait_until(lambda: not any(tmp_path.iterdir()))


def test_links_and_modes_are_kept(work):
    os.chmod("plan.json", 0o640)
    os.symlink("../plan.json", "out/old")
    os.symlink("missing", "out/dangling")
    for link in (work / "out/old", work / "out/dangling"):
        tenon("plan", "m.onnx", "--html", link)
        assert link.is_symlink() and link.read_text().endswith("</html>\n")
    assert os.stat("plan.json").st_mode & 0o777 == 0o640


def test_devices_and_descriptors_are_written_as_they_are(work):
    page = tenon("plan", "m.onnx", "--html", "/dev/stdout").stdout
    assert page.endswith("</html>\n")
    with open("labels", "a") as log:
        subprocess.run([TENON, "plan", "m.onnx", "--html", "/dev/stdout"], stdout=log, check=True)
    assert (work / "labels").read_text() == "a\nb\n" + page
    tenon(*RUN.split(), "--profile", os.devnull)
    assert "No space left" in refusal("plan", "m.onnx", "--html", "/dev/full")


@pytest.mark.parametrize("command", ["--version", "run --help", "info m.onnx", f"{RUN} -o out"])
def test_a_failure_of_standard_output_is_one_of_the_command(work, command):
    with open("/dev/full", "w") as full:
        for options in ({"stdout": full}, {"preexec_fn": lambda: os.close(1)}):
            result = subprocess.run([TENON, *command.split()], stderr=subprocess.PIPE, **options)
            assert result.returncode == 1 and b"cannot write to standard output" in result.stderr
    np.testing.assert_array_equal(np.load("out/output_0.npy"), X)


def test_a_reused_folder_holds_one_runs_outputs_and_the_users_files(work):
    mine = ["notes.txt", "output_01.npy", "output_final.npy", "output_2.npy.bak"]
    for name in mine:
        shutil.copy("x.npy", work / "out" / name)
    tenon("run", fan(work, [2, 4, 6]), "-i", "x.npy", "-o", "out")
    assert "reads it" in refusal("run", identity(work, [4]), "-i", "out/output_1.npy", "-o", "out")
    assert "an earlier run left" in tenon(*RUN.split(), "-o", "out").stderr
    assert sorted(os.listdir("out")) == sorted([*mine, "output_0.npy"])
    np.testing.assert_array_equal(np.load("out/output_0.npy"), X)
    save_array("out/output_7.npy", X)
    assert "would pass for an output" in refusal(*RUN.split(), "-o", "out")


def test_a_reused_folder_loses_the_demos_picture_but_not_the_users(work):
    picture = work / "out" / "spectrogram.png"
    for _ in range(2):
        tenon("demo", "-o", "out")
    with Image.open(picture) as drawn:
        copy = drawn.copy()
    tenon("run", identity(work, [4, 4, 3], np.uint8), "-i", picture, "-o", "out")
    assert picture.exists()
    tenon(*RUN.split(), "-o", "out")
    assert not picture.exists()
    copy.save(picture)
    tenon(*RUN.split(), "-o", "out")
    assert picture.exists()


def test_a_reused_dump_folder_holds_one_dump_of_any_length(work):
    save_array("out/2024_12_results.npy", X)
    mine = set(os.listdir("out"))
    for length in (40, 3):
        options = ["-i", "x.npy", "--backend", "ref", "--dump", "out"]
        tenon("run", chain(work, length), *options, **limited(resource.RLIMIT_NOFILE, 32))
        dumped = sorted(set(os.listdir("out")) - mine)
        assert mine < set(os.listdir("out")) and len(dumped) == length
    np.testing.assert_allclose(np.load(f"out/{dumped[-1]}"), np.sin(np.sin(np.sin(X))), 1e-6)


def test_a_dump_and_the_json_tell_of_the_plan_after_a_failure(work):
    _, path = save_input(work)
    arguments = ["run", sandwich(work), "-i", path, "--json", "--backend"]
    broken = ["npu,tosa,ref", *plugin(NPU), "--option", f"tosa.program={shutil.which('false')}"]
    (fallback,) = json.loads(tenon(*arguments, *broken, "--dump", "a").stdout)["fallbacks"]
    assert (fallback["backend"], fallback["kind"]) == ("tosa", "run_failed")
    assert "failed with status 1" in fallback["reason"]
    sound = tenon(*arguments, "npu,ref", *plugin(NPU), "--dump", "b")
    assert json.loads(sound.stdout)["fallbacks"] == []
    assert sorted(os.listdir("a")) == sorted(os.listdir("b"))


def test_bench_lists_the_nodes_that_were_declined(work):
    result = tenon("bench", sandwich(work), *plugin(NPU), "--backend", "npu", "--runs", 1)
    (fallback,) = json.loads(result.stdout)["fallbacks"]
    assert (fallback["backend"], fallback["kind"], fallback["nodes"]) == ("npu", "declined", 1)
    assert '"wave"' in fallback["reason"]


def test_a_reproducer_replaces_an_earlier_one(work):
    for _ in range(2):
        faulty = [*plugin(FAULTY, fault="wave"), "--backend", "faulty"]
        assert "departs from" in tenon("diff", sandwich(work), *faulty, status=1).stdout
    assert (work / "reproducer.tncase").read_bytes().startswith(b"TNCASE")
