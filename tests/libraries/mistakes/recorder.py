"""Run a mistake and keep its traceback. These scripts run on Python 3.7 and later.

A mistake's label and name never appear in its frames, where they would give the answer away.
"""

import atexit
import json
import os
import re
import sys
import traceback
import warnings

MAX_FRAMES = 8

errors, silent = [], []
warnings.simplefilter("ignore")
atexit.register(lambda: print("\n" + json.dumps({"errors": errors, "silent": silent})))


def record(cause, name, run, *args, **kwargs):
    """Call ``run``, in which the fault ``cause`` was planted."""
    try:
        run(*args, **kwargs)
    except Exception as error:
        lines = traceback.format_exception(
            type(error), error, error.__traceback__.tb_next, limit=-MAX_FRAMES
        )
        last = traceback.format_exception_only(type(error), error)
        texts = {"traceback": portable("".join(lines)), "error": portable("".join(last))}
        errors.append({"name": name, "cause": cause, **texts})
    else:
        silent.append(cause + ": " + name)


def portable(text):
    """Remove what belongs to this machine or this run."""
    text = re.sub(re.escape(os.path.dirname(__file__)) + r"/(?!my_env)\w+\.py", "train.py", text)
    text = text.replace(os.path.dirname(__file__) + "/", "").replace(os.getcwd(), ".")
    text = re.sub(r"/[^\s\"']*/site-packages/", "venv/site-packages/", text)
    return re.sub(r"0x[0-9a-f]{8,}", "0x0", text.replace(sys.base_prefix, "python")).strip()
