"""Saves that are disturbed at each of their system calls in turn.

test_every_system_call.py runs one function of this file in a process that has tests/c/intercept.c
preloaded, and makes the models in `sources`. Each function returns the number of cases it tried.
"""

import contextlib
import ctypes
import errno
import fcntl
import itertools
import os
import random
import shutil
import signal
import stat
import sys
import threading
from pathlib import Path

import onnxfix

PROCEED, HALVE, PRETEND, SEND_SIGINT, SEND_SIGTERM = 0, -1, -2, -3, -4
Hook = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.c_int)
SOURCES, FOLDER = Path("sources"), Path("folder")
PATH = FOLDER / "m.onnx"

# What the folder holds at first, the model to save (None: that one, fixed), and `external_data`.
LAYOUTS = {
    "new file": (None, "b-inline", None),
    "new pair": (None, "b-pair", None),
    "file in place": ("a-inline", None, None),
    "data kept in place": ("a-pair", None, None),
    "file over pair": ("a-pair", "b-inline", None),
    "data named by content": ("a-pair", "b-pair", None),
    "pair over file": ("a-inline", "b-pair", True),
    "pair over pair": ("a-pair", "b-pair", True),
    "pair in place": ("a-pair", None, True),
    "pair over the same": ("a-pair", "a-pair", True),
}
# The calls that each refuses.
FILE_SYSTEMS = {
    "ext4": {},
    "exfat": dict.fromkeys(
        ["create unnamed", "link", "linkat", "copy", "listxattr"], errno.ENOTSUP
    ),
    "no naming": {"linkat": errno.EXDEV},
    "no locks": {"flock": errno.ENOLCK},
}
TAKE_SPACE = {"create", "create unnamed", "write", "copy", "link", "linkat", "rename"}


@contextlib.contextmanager
def intercepted(decide, file_system="ext4"):
    """`decide(call, file)` comes before each system call of this thread, and may answer for it."""
    errors = []

    @Hook
    def hook(name, file):
        call = name.decode()
        try:
            answer = decide(call, file)
        except BaseException as error:  # It cannot pass through C.
            errors.append(error)
            answer = None
        waits = call in ("fsync", "nanosleep")
        return answer or FILE_SYSTEMS[file_system].get(call, PRETEND if waits else PROCEED)

    intercept = ctypes.CDLL(None).intercept
    intercept(hook)
    try:
        yield
    finally:
        intercept(None)
        if errors:
            raise errors[0]


def content(path=PATH):
    """The model with its weights, or None if there is none."""
    if not path.exists():
        return None
    with onnxfix.load(path) as model:
        return model.to_bytes()


def inodes():
    return {entry.name: entry.inode() for entry in os.scandir(FOLDER)}


def visible():
    return {name: inode for name, inode in inodes().items() if not name.endswith(".tmp")}


def files():
    return {path.name: path.read_bytes() for path in FOLDER.iterdir()}


def reset(start):
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    for source in (SOURCES / start).iterdir() if start else ():
        shutil.copyfile(source, FOLDER / source.name)
        (FOLDER / source.name).chmod(0o640)


def load(source):
    model = onnxfix.load(SOURCES / source / "m.onnx" if source else PATH)
    assert source or model.fix().changes
    return model


class Case:
    def __init__(self, layout):
        self.start, source, self.external_data = LAYOUTS[layout]
        reset(self.start)
        self.model = load(source)
        self.old, self.new, self.before = content(), self.model.to_bytes(), files()

    def save(self, decide, file_system="ext4"):
        """Return the error, if any."""
        open_files = len(os.listdir("/proc/self/fd"))
        try:
            with intercepted(decide, file_system):
                self.model.save(PATH, external_data=self.external_data)
        except (onnxfix.SaveError, onnxfix.LoadError, KeyboardInterrupt) as error:
            return error
        finally:
            assert len(os.listdir("/proc/self/fd")) == open_files
        return None

    def assert_whole(self):
        assert content() in (self.old, self.new), "the model is neither the old nor the new"


def calls_of(layout, file_system="ext4"):
    calls = []
    assert not Case(layout).save(lambda call, file: calls.append(call), file_system)
    assert "write" in calls
    return calls


def at_step(step, act):
    steps = itertools.count()
    return lambda call, file: act() if next(steps) == step else None


def killed():
    """A kill leaves the folder as it is between two calls, so we look at it there."""
    count = 0
    for layout, file_system in itertools.product(LAYOUTS, FILE_SYSTEMS):
        case, calls = Case(layout), []

        def look(call, file, case=case, calls=calls, file_system=file_system):
            calls.append(call)
            case.assert_whole()
            for path in FOLDER.iterdir():
                assert path.stat().st_nlink == 1, "onnx refuses data with two hard links"
                assert not case.old or not path.stat().st_mode & 0o137, "it is not private"
            if file_system == "ext4" and call not in ("close", "rename"):
                assert visible() == inodes()

        assert not case.save(look, file_system)
        look("end", -1)
        assert (content(), visible()) == (case.new, inodes())
        assert not case.external_data or set(inodes()) == {"m.onnx", "m.onnx.data"}
        count += len(calls)
    return count


class Disk:
    """Fails if a name could reach the disk before its content, or before an earlier name."""

    def __init__(self):
        self.names, self.flushed, self.is_settled = visible(), set(), True

    def watch(self, call, file):
        names = visible()
        if names != self.names:
            assert self.is_settled, "two changes to the folder could swap"
            assert {inode for _, inode in names.items() - self.names.items()} <= self.flushed
            # If a removal is lost, a file that nothing uses comes back.
            self.is_settled = names.items() < self.names.items()
            self.names = names
        if call in ("write", "copy"):
            self.flushed.discard(os.fstat(file).st_ino)
        elif call == "fsync":
            self.flushed.add(os.fstat(file).st_ino)
            self.is_settled |= stat.S_ISDIR(os.fstat(file).st_mode)


def power_cut():
    cases = [(a, b) for a in LAYOUTS for b in FILE_SYSTEMS if LAYOUTS[a][0]]
    for layout, file_system in cases:
        case, disk = Case(layout), Disk()
        assert not case.save(disk.watch, file_system)
        disk.watch("end", -1)
        assert disk.is_settled
    return len(cases)


def assert_ends_cleanly(case, error, may_litter=False):
    case.assert_whole()
    assert may_litter or visible() == inodes()
    if not error or "the new model is saved" in str(error):
        assert content() == case.new
        assert not case.old or stat.S_IMODE(PATH.stat().st_mode) == 0o640
    else:
        assert files() == case.before
    # The model is as good as before, and so is the lock.
    assert not case.save(lambda call, file: None)
    assert content() == case.new


def failing():
    count = 0
    others = [("pair over pair", name) for name in ("exfat", "no naming")]
    for layout, file_system in [(layout, "ext4") for layout in LAYOUTS] + others:
        for step, call in enumerate(calls_of(layout, file_system)):
            case = Case(layout)
            error = case.save(at_step(step, lambda: errno.EIO), file_system)
            print(layout, file_system, step, call, error)
            assert_ends_cleanly(case, error, may_litter=call == "unlink")
            assert error or call not in ("write", "rename", "fchmod")
            count += 1
    return count


def disk_fills():
    count = 0
    for layout in LAYOUTS:
        for step in range(sum(call in TAKE_SPACE for call in calls_of(layout))):
            case, steps = Case(layout), itertools.count()

            def decide(call, file, step=step, steps=steps):
                return errno.ENOSPC if call in TAKE_SPACE and next(steps) >= step else None

            error = case.save(decide)
            assert "No space left" in str(error), (layout, step)
            assert_ends_cleanly(case, error)
            count += 1
    return count


def no_room_for_a_second_copy():
    case, written = Case("pair over pair"), set()

    def decide(call, file):
        if call in ("write", "copy"):
            written.add(file)
            return errno.ENOSPC if len(written) == 4 else None
        return case.assert_whole()

    assert not case.save(decide)
    assert (len(written), content()) == (4, case.new)
    assert {path.name: path.stat().st_nlink for path in FOLDER.iterdir()} == dict.fromkeys(
        case.before, 1
    )
    return 1


def short_and_interrupted_calls():
    for layout, file_system in itertools.product(LAYOUTS, ["ext4", "exfat"]):
        case, answers = Case(layout), itertools.cycle([errno.EINTR, HALVE, errno.EINTR, HALVE, 0])

        def decide(call, file, answers=answers):
            return next(answers) if call in ("write", "pread64", "copy", "fsync", "flock") else None

        assert not case.save(decide, file_system)
        assert content() == case.new
    return 2 * len(LAYOUTS)


def ctrl_c():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    count = 0
    for layout in ("file in place", "pair over pair"):
        calls = calls_of(layout, "exfat")
        for step in range(len(calls)):
            case = Case(layout)
            error = case.save(at_step(step, lambda: SEND_SIGINT), "exfat")
            assert isinstance(error, KeyboardInterrupt)
            assert set(inodes()) == set(case.before)
            case.assert_whole()
            assert step >= calls.index("flock") - 1 or files() == case.before
            count += 1
    return count


def command_is_terminated():
    from onnxfix.cli import main

    for command in (["fix"], ["cut", "--outputs", "p"], ["retype", "--input", "x:float64"]):
        reset("a-inline")
        before = files()
        if not (child := os.fork()):
            with intercepted(lambda call, file: SEND_SIGTERM * (call == "fsync"), "exfat"):
                main([command[0], str(PATH), *command[1:], "-o", str(PATH)])
            os._exit(0)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGTERM
        assert files() == before
    return 3


def source_changes():
    """From the load on, a file of the source shrinks, is rewritten, or is replaced by a save."""

    def shrink(path):
        os.truncate(path, path.stat().st_size // 2)

    def rewrite(path):
        with path.open("r+b") as file:
            file.write((SOURCES / start.replace("a-", "b-") / path.name).read_bytes())

    def replace(path):
        load("b-pair").save(PATH, external_data=True)

    count, output = 0, Path("out.onnx")
    for start, name in (("a-inline", "m.onnx"), ("a-pair", "m.onnx.data")):
        wholes = [content(SOURCES / each / "m.onnx") for each in (start, "b-pair")]
        # Nothing can show that a data file was rewritten before it was first seen.
        for change in (shrink, rewrite, replace) if name == "m.onnx" else (shrink, replace):
            for step in itertools.count():
                reset(start)
                output.unlink(missing_ok=True)
                os.utime(FOLDER / name, (0, 0))
                changes = []

                def act(change=change, changes=changes, name=name):
                    changes.append(change(FOLDER / name))

                try:
                    with intercepted(at_step(step, act)):
                        onnxfix.load(PATH).save(output, external_data=False)
                except onnxfix.LoadError:
                    assert changes
                    assert not output.exists()
                else:
                    assert content(output) in wholes, (start, change, step)
                if not changes:
                    break
                count += 1
    return count


def take_turns(saves, should_switch, wholes):
    """Run two saves, one system call at a time. Return their errors."""
    turns, running = [threading.Semaphore(1), threading.Semaphore(0)], [True, True]
    errors, seen = [None, None], [None]

    def decide(me, call):
        if seen[0] != visible():
            seen[0] = visible()
            assert content() in wholes, "the model is that of neither writer"
        if running[1 - me] and (call == "nanosleep" or should_switch(me, call)):
            turns[1 - me].release()
            turns[me].acquire()

    def run(me):
        turns[me].acquire()
        try:
            with intercepted(lambda call, file: decide(me, call)):
                saves[me]()
        except Exception as error:
            errors[me] = error
        running[me] = False
        turns[1 - me].release()

    other = threading.Thread(target=run, args=[1])
    other.start()
    run(0)
    other.join()
    assert content() in wholes[1:]
    assert visible() == inodes()
    return errors


def schedules():
    """The second writer cuts in at each call that matters, and then the two alternate at random."""
    matters = {"create unnamed", "lstat64", "flock", "linkat", "rename", "unlink"}
    for step in itertools.count():
        steps = itertools.count()
        yield lambda me, call: not me and call in matters and next(steps) == step  # noqa: B023
        if next(steps) <= step:
            break
    generator = random.Random(1)
    for _ in range(6):
        yield lambda me, call: call in matters and generator.random() < 0.4


def race(start, writers):
    for schedule in schedules():
        reset(start)
        models = [load(source) for source, _ in writers]
        saves = [
            lambda model=model, layout=layout: model.save(PATH, external_data=layout)
            for model, (_, layout) in zip(models, writers)
        ]
        yield take_turns(saves, schedule, [content(), *(model.to_bytes() for model in models)])


def two_writers():
    count = 0
    layouts = [(True, True), (None, None), (None, True), (True, None), (True, False)]
    for start, (first, second) in itertools.product([None, "a-pair"], layouts):
        for errors in race(start, [("b-pair", first), ("c-pair", second)]):
            assert errors == [None, None], (start, first, second, errors)
            count += 1
    return count


def two_identical_fixes():
    count = 0
    for start, layout in (("a-inline", None), ("a-pair", None), ("a-pair", True)):
        for errors in race(start, [(None, layout)] * 2):
            assert errors == [None, None], (start, layout, errors)
            count += 1
    return count


def a_fix_and_a_newer_checkpoint():
    outcomes = []
    newer = content(SOURCES / "b-pair" / "m.onnx")
    for start, layout in (("a-inline", None), ("a-pair", None), ("a-pair", True)):
        for errors in race(start, [(None, layout), ("b-pair", start == "a-pair")]):
            assert content() == newer
            assert not errors[1]
            assert not errors[0] or "another program has changed it" in str(errors[0]), errors
            outcomes.append(bool(errors[0]))
    assert set(outcomes) == {True, False}
    return len(outcomes)


def folder_stays_locked():
    for layout in LAYOUTS:
        case = Case(layout)
        folder = os.open(FOLDER, os.O_RDONLY)
        fcntl.flock(folder, fcntl.LOCK_EX)
        if layout == "pair over pair":
            assert "keeps its folder locked" in str(case.save(lambda call, file: None))
            assert files() == case.before
        elif not case.external_data:
            assert not case.save(lambda call, file: None)
            assert content() == case.new
            assert files().get("m.onnx.data") == case.before.get("m.onnx.data")
        os.close(folder)
    return len(LAYOUTS)


if __name__ == "__main__":
    os.umask(0o022)
    print(globals()[sys.argv[1]]())
