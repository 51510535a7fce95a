"""The parent of the processes in `forks.py`. It imports what is slow and reads no variable on import."""

import gc
import os
import runpy
import sys

import openai.resources.chat  # noqa: F401

from fondly.models.onnx import import_runtime
from fondly.server.process import serve  # noqa: F401
from fondly.server.routes import all_routers

all_routers()
import_runtime()
gc.freeze()


def run(arguments, variables, folder, files):
    """As `python *arguments` would."""
    os.environ.clear()
    os.environ.update(variables)
    os.chdir(folder)
    for number, (name, mode) in enumerate([("stdin", "r"), ("stdout", "a"), ("stderr", "a")]):
        with open(files / name, mode) as file:
            os.dup2(file.fileno(), number)
        setattr(sys, name, open(number, mode, buffering=1, closefd=False))  # noqa: SIM115
    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        runpy.run_module(sys.argv[0], run_name="__main__")
    else:
        sys.argv = arguments
        runpy.run_path(sys.argv[0], run_name="__main__")
