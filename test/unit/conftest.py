"""Fails any unit test that starts a process, whether in its own body or in a fixture."""

import sys
from multiprocessing.process import BaseProcess
from unittest.mock import patch

import pytest

STARTS = {"os.exec", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn", "os.system", "subprocess.Popen"}
is_guarding = False


def refuse(what):
    pytest.fail(f"A unit test must not start a process ({what}). Move it to another folder of test/.")


def is_importing_a_library():
    """Return whether a third party's module is being imported. Some of them run `ldconfig` or `uname` then."""
    frame = sys._getframe()
    while frame:
        is_import = frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") != "__main__"
        if is_import and "-packages/" in frame.f_code.co_filename:
            return True
        frame = frame.f_back
    return False


def audit(event, arguments):
    if is_guarding and event in STARTS and not is_importing_a_library():
        refuse(f"{event} of {arguments[:2]}")


sys.addaudithook(audit)


@pytest.hookimpl(wrapper=True)
def guard():
    global is_guarding
    is_guarding = True
    try:
        # A fork server starts its processes without an audit event in this process.
        with patch.object(BaseProcess, "start", lambda _: refuse("multiprocessing")):
            return (yield)
    finally:
        is_guarding = False


pytest_runtest_setup = pytest_runtest_call = pytest_runtest_teardown = guard
