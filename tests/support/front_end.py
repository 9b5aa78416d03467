"""A real kernel, spoken to as a browser speaks to it: run a cell, click a button, read what is shown."""

import contextlib
import html
import os
import queue
import re
import time
import uuid
from dataclasses import dataclass, field

from jupyter_client.manager import start_new_kernel

_PATIENCE_SECONDS = 240

_START_OVER = """
import gc, linecache, os, leaklab
for each in gc.get_objects():
    if type(each) is leaklab.Lab:
        each.close()
os.chdir({folder!r})
linecache.clearcache()  # It holds the earlier cells, in which leaklab would look for lines.
get_ipython().reset()
__import__("gc").collect();
"""


def text_of(markup):
    markup = re.sub(r"(?s)<(style|svg).*?</\1>", "", markup)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


@dataclass
class Cell:
    outputs: list = field(default_factory=list)  # Mime bundles, as they stand after any updates.
    printed: str = ""
    error: str = ""
    traceback: str = ""
    done: bool = False

    @property
    def text(self):
        return "\n".join(output.get("text/plain", "") for output in self.outputs)

    @property
    def html(self):
        return "\n".join(output.get("text/html", "") for output in self.outputs)


class FrontEnd:
    def __init__(self, manager, client):
        self.manager, self._client = manager, client
        self.widgets = {}
        self._cells = {}
        self._displays = {}
        self._last_cell = Cell(done=True)

    def start_over(self, folder):
        """Close every Lab, forget all names and outputs, and count cells from 1 again, in another folder."""
        if not self._last_cell.done:  # A test has failed half way.
            self.manager.interrupt_kernel()
        cell = self.start(_START_OVER.format(folder=str(folder)), is_counted=False)
        self.wait_for(lambda: cell.done)
        assert not cell.error, cell.traceback
        self.widgets.clear()

    def start(self, code, cell_id=None, is_counted=True):
        content = {"code": code, "silent": False, "allow_stdin": False, "stop_on_error": False}
        content["store_history"] = is_counted
        self._last_cell = self._send("execute_request", content, {"cellId": cell_id or uuid.uuid4().hex})
        return self._last_cell

    def run(self, code, cell_id=None, fails=False):
        cell = self.start(code, cell_id)
        self.wait_for(lambda: cell.done)
        assert fails or not cell.error, cell.traceback
        return cell

    def value(self, expression):
        return eval(self.run(f"print(repr(({expression})))").printed)

    def click(self, label):
        self._tell(self._find(label), {"method": "custom", "content": {"event": "click"}})

    def set(self, description, value):
        self._tell(self._find(description), {"method": "update", "state": {"value": value}, "buffer_paths": []})

    def widget(self, description):
        return self.widgets[self._find(description)]

    @property
    def markup(self):
        return "\n".join(state["value"] for state in self.widgets.values() if state["_model_name"] == "HTMLModel")

    @property
    def shown(self):
        return text_of(self.markup)

    @property
    def status(self):
        lines = [state for state in self.widgets.values() if "leaklab-status" in state.get("_dom_classes", ())]
        return lines[-1]["value"]

    def click_until(self, label, status):
        """Click, and wait for that status and for whatever the kernel sends along with it."""
        self.click(label)
        self.wait_for(lambda: self.status == status)
        answer = self._send("kernel_info_request", {}, {})
        self.wait_for(lambda: answer.done)

    def wait_for(self, condition):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not condition():
            assert time.monotonic() < deadline, f"still waiting, with this on show: {self.shown}"
            with contextlib.suppress(queue.Empty):
                self._receive(self._client.get_iopub_msg(timeout=0.2))

    def _find(self, description):
        return [key for key, state in self.widgets.items() if state.get("description") == description][-1]

    def _tell(self, widget, data):
        self._send("comm_msg", {"comm_id": widget, "data": data}, {})

    def _send(self, kind, content, metadata):
        message = self._client.session.msg(kind, content, metadata=metadata)
        self._cells[message["header"]["msg_id"]] = cell = Cell()
        self._client.shell_channel.send(message)
        return cell

    def _receive(self, message):
        kind, content = message["msg_type"], message["content"]
        cell = self._cells.get(message["parent_header"].get("msg_id"), Cell())
        name = content.get("transient", {}).get("display_id")
        if kind in ("display_data", "execute_result"):
            cell.outputs.append(content["data"])
            self._displays[name] = content["data"]
        elif kind == "update_display_data":
            self._displays[name].clear()
            self._displays[name].update(content["data"])
        elif kind == "stream":
            cell.printed += content["text"]
        elif kind == "error":
            cell.error = f"{content['ename']}: {content['evalue']}"
            cell.traceback = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(content["traceback"]))
        elif kind == "status":
            cell.done = cell.done or content["execution_state"] == "idle"
        elif kind == "comm_open":
            self.widgets[content["comm_id"]] = content["data"]["state"]
        elif kind == "comm_msg" and content["comm_id"] in self.widgets:
            self.widgets[content["comm_id"]].update(content["data"].get("state", {}))
        elif kind == "comm_close":
            self.widgets.pop(content["comm_id"], None)


@contextlib.contextmanager
def new_kernel(folder):
    variables = {"IPYTHONDIR": str(folder / ".ipython"), "TF_CPP_MIN_LOG_LEVEL": "3"}
    manager, client = start_new_kernel(startup_timeout=_PATIENCE_SECONDS, cwd=str(folder), env=os.environ | variables)
    try:
        yield FrontEnd(manager, client)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
