"""Discovered files are tried in a child process, and the result is remembered."""

import json
import os
import shutil
import stat
import subprocess

import numpy as np
import pytest
from harness import BUILD, HOST_BACKEND, ROOT, run_model, tenon

from ...system.plans.support import node, save_graph

SOURCE = """
#include <signal.h>
#include <stdlib.h>
#include <tenon/kit.h>
#include <unistd.h>
void helper(void);
static void crash(void) { signal(SIGSEGV, SIG_DFL); raise(SIGSEGV); }
__attribute__((constructor)) static void on_load(void) {
    FILE* log = fopen(LOG, "a");
    fprintf(log, "%%s\\n", program_invocation_short_name);
    fclose(log);
    %(load)s;
}
__attribute__((destructor)) static void on_unload(void) { %(unload)s; }
static tn_status supports(tn_device* d, const tn_node* n, tn_message* m) { return TN_UNSUPPORTED; }
static tn_status create(tn_device* d, const tn_node* n, tn_workload** w, tn_message* m) { abort(); }
const tn_plugin* tn_plugin_entry(void) {
    static const tn_plugin plugin = {TN_PLUGIN_HEADER, .id = "stray", .supports = supports,
                                     .create_workload = create};
    %(entry)s;
    return &plugin;
}
"""


def compile_library(path, source, *flags):
    includes = [f"-I{ROOT / part / 'include'}" for part in ("core", "sdk/kit")]
    command = ["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", *includes, "-o", path, "-xc", "-"]
    subprocess.run([*command, *flags], input="#include <errno.h>\n" + source, text=True, check=True)


class Stray:
    """A plugin in a searched folder, which logs the name of each program that loads it."""

    def __init__(self, directory):
        self.directory = directory
        self.path = directory / "plugins" / "stray.so"
        self.path.parent.mkdir()
        self.log = directory / "loads"
        self.model = save_graph(directory / "m.onnx", [node("Add", ["x", "x"], "y")], (3,))

    def build(self, *flags, load="", entry="", unload=""):
        source = SOURCE % {"load": load, "entry": entry, "unload": unload}
        compile_library(self.path, source, f'-DLOG="{self.log}"', *flags)

    def loads_of_a_run(self, *options, **command):
        """Runs a model, and returns the programs that loaded the plugin meanwhile."""
        self.log.write_text("")
        x = np.float32([1, 2, 3])
        np.testing.assert_array_equal(
            run_model(self.model, [x], self.directory, *options, **command)[0], x + x
        )
        return self.log.read_text().split()


@pytest.fixture
def stray(tmp_path, user_cache, monkeypatch):
    made = Stray(tmp_path)
    monkeypatch.setenv("TENON_PLUGIN_PATH", str(made.path.parent))
    return made


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"load": "crash()"}, "was killed by signal 11 (SIGSEGV)"),
        ({"load": "exit(0)"}, "exited with status 0"),
        ({"load": "for (;;) pause()"}, "hung for 1 s"),
        ({"entry": "abort()"}, "was killed by signal 6 (SIGABRT)"),
        ({"unload": "crash()"}, "was killed by signal 11 (SIGSEGV)"),
    ],
)
def test_a_stray_fault_is_met_once_in_a_child_and_listed(stray, fault, reason):
    stray.build(**fault)
    limit = ["--isolate-timeout", 1] if "hung" in reason else []
    assert stray.loads_of_a_run("--backend", HOST_BACKEND, *limit) == ["tenon-host"]
    assert stray.loads_of_a_run(*limit) == []
    (rejected,) = json.loads(tenon("backends", "--json", *limit).stdout)["rejected"]
    assert rejected["path"] == str(stray.path)
    assert reason in rejected["reason"]
    assert stray.log.read_text() == ""


def test_a_library_that_is_no_plugin_stays_out_of_the_application(stray):
    stray.build("-Dtn_plugin_entry=vendor_entry")
    assert stray.loads_of_a_run() == ["tenon-host"]
    assert stray.loads_of_a_run() == []
    listing = tenon("backends", "--json")
    (rejected,) = json.loads(listing.stdout)["rejected"]
    assert "does not export tn_plugin_entry" in rejected["reason"] and listing.stderr == ""


def test_a_sound_plugin_is_tried_once_and_again_when_it_changes(stray, user_cache):
    stray.build()
    assert stray.loads_of_a_run() == ["tenon-host", "tenon"]
    assert stray.loads_of_a_run() == ["tenon"]
    assert stat.S_IMODE(user_cache.stat().st_mode) == 0o700
    stray.build(load="crash()")
    assert stray.loads_of_a_run() == ["tenon-host"]
    stray.build()
    assert stray.loads_of_a_run() == ["tenon-host", "tenon"]
    assert len(list(user_cache.iterdir())) == 1


def test_named_files_and_tenons_own_are_not_tried(stray, user_cache, monkeypatch):
    stray.build()
    assert stray.loads_of_a_run("--plugin", stray.path) == ["tenon"]
    monkeypatch.setenv("TENON_PLUGIN_PATH", f"{stray.path}:{BUILD / 'lib/tenon'}")
    assert stray.loads_of_a_run() == ["tenon"]
    assert not user_cache.exists()


def test_a_stripped_installation_that_was_moved_tells_its_own_files_from_a_stray(
    stray, user_cache, monkeypatch
):
    monkeypatch.delenv("TENON_PLUGIN_PATH")
    prefix = stray.directory / "prefix"
    plugins = [f"lib/tenon/libtenon-{name}.so" for name in ("ref", "onnx", "isolate")]
    for name in ("bin/tenon", "bin/tenon-host", "lib/libtenon.so.1", *plugins):
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(["strip", "-o", prefix / name, BUILD / name], check=True)
    command = {"command": [prefix / "bin/tenon"]}
    stray.loads_of_a_run(**command)
    assert not user_cache.exists()
    stray.build(load="crash()")
    shutil.move(stray.path, prefix / "lib/tenon/libtenon-cl.so")
    assert stray.loads_of_a_run(**command) == ["tenon-host"]


def test_a_damaged_unwritable_or_shared_cache_only_costs_time(stray, user_cache, monkeypatch):
    stray.build(load="crash()")
    stray.loads_of_a_run()
    (entry,) = user_cache.iterdir()
    entry.write_bytes(entry.read_bytes()[:-9])
    assert stray.loads_of_a_run() == ["tenon-host"]
    user_cache.chmod(0o777)
    assert stray.loads_of_a_run() == ["tenon-host"]
    monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)
    assert stray.loads_of_a_run() == ["tenon-host"]


def test_a_result_follows_the_libraries_that_the_plugin_needs(stray):
    library = stray.directory / "libhelper.so"
    compile_library(library, "void helper(void) {}")
    stray.build(
        f"-L{stray.directory}", "-lhelper", f"-Wl,-rpath,{stray.directory}", load="helper()"
    )
    away = library.rename(library.with_suffix(".away"))
    assert stray.loads_of_a_run() == []
    away.rename(library)
    assert stray.loads_of_a_run() == ["tenon-host", "tenon"]
    compile_library(library, "void helper(void) { __builtin_trap(); }")
    assert stray.loads_of_a_run() == ["tenon-host"]


def test_an_exit_for_want_of_a_variable_does_not_stick(stray, monkeypatch):
    stray.build(load='if (!getenv("STRAY_LICENCE")) exit(1)')
    assert stray.loads_of_a_run() == ["tenon-host"]
    monkeypatch.setenv("STRAY_LICENCE", "1")
    assert stray.loads_of_a_run() == ["tenon-host", "tenon"]


@pytest.mark.parametrize("host", ["/nonexistent/tenon-host", shutil.which("false")])
def test_without_a_working_tenon_host_the_file_is_just_loaded(stray, host, monkeypatch):
    stray.build()
    monkeypatch.setenv("TENON_HOST", host)
    assert stray.loads_of_a_run() == ["tenon"]
