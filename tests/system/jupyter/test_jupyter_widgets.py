"""Widgets, with this test in the page's place."""
import pytest
import zmq

import processes
from copying import SEGFAULT
from harness import PATIENCE

SLIDER = "import ipywidgets as w\ns = w.IntSlider()\n"


def model(kernel, name):
    return kernel.run(f"print({name}.model_id, end='')").text()


def update(kernel, comm_id, paths=(), buffers=(), **state):
    data = {"method": "update", "state": state, "buffer_paths": list(paths)}
    return kernel.send("comm_msg", {"comm_id": comm_id, "data": data}, buffers=buffers)


def states(published, comm_id):
    return [content["data"]["state"] for kind, content in published
            if kind == "comm_msg" and content["comm_id"] == comm_id]


def test_interact_answers_into_its_output(current):
    current.run("import ipywidgets as w\n"
                "box = w.interactive(lambda n: print(n * 2) or 1 / (n - 3), n=(0, 9))\nbox")
    slider, area = model(current, "box.children[0]"), model(current, "box.out")
    request = update(current, slider, value=3)
    published = list(current.published(request))
    assert states(published, area) == [{"msg_id": request}, {"msg_id": ""}]
    inside = [kind for kind, content in published if content.get("comm_id") != slider]
    assert inside == ["comm_msg", "clear_output", "stream", "error", "comm_msg"]


def test_buffers_go_both_ways(current):
    payload = bytes(range(256)) * 20_000
    current.run("import ipywidgets as w\nimage = w.Image()")
    image = model(current, "image")
    list(current.published(update(current, image, [["value"]], [payload])))
    outcome = current.run("image.value = bytes(image.value)[::-1]")
    assert outcome.all("comm_msg")[-1]["buffers"] == [payload[::-1]]


def test_a_message_that_is_too_large_says_so(current):
    outcome = current.run("import ipywidgets as w\nimage = w.Image(value=bytes(16_000_000))")
    assert "max_output" in outcome.text("stderr")
    cell = current.client.execute(SLIDER + "print(s.model_id, end='')")
    update(current, current.finish(cell).text(), buffers=[bytes(16_000_000)])
    assert "over the cap" in current.receive("iopub", cell)["content"]["text"]


@pytest.mark.parametrize("wait", [
    "import time\nwhile not s.value: time.sleep(0.01)",
    "import asyncio\nmoved = asyncio.Event()\ns.observe(lambda _: moved.set())\nawait moved.wait()",
], ids=["blocks", "awaits"])
def test_a_widget_reaches_a_cell_that_waits_for_it(current, wait):
    current.run(SLIDER + "s.observe(lambda change: print('moved'), 'value')")
    slider = model(current, "s")
    cell = current.start(f"print('running')\n{wait}\ns.value")
    queued = current.client.execute("'later'")
    message = update(current, slider, value=7)
    outcome = current.finish(cell)
    assert (outcome.value, outcome.text()) == ("7", "")
    assert ("stream", {"name": "stdout", "text": "moved\n"}) in current.published(message)
    assert current.finish(queued).value == "'later'"


def test_messages_that_cannot_be_handled_hold_up_no_others(current):
    current.run(SLIDER + "import sys\nbad = w.IntSlider()\n"
                "bad.observe(lambda _: sys.exit(), 'value')")
    slider, bad = model(current, "s"), model(current, "bad")
    cell = current.start("import time\nprint('running')\nwhile not s.value: time.sleep(0.01)")
    current.send("comm_open", {"comm_id": "c", "target_name": "absent"})
    update(current, bad, value=1)
    update(current, slider, value=1)
    assert current.finish(cell).reply["status"] == "ok"


def test_a_threads_output_stays_with_its_cell_while_a_widget_moves(current):
    current.run(SLIDER)
    slider = model(current, "s")
    cell = current.client.execute(
        "import threading, time\ndef work():\n"
        "    for n in range(500): print(n); time.sleep(0.001)\n"
        "threading.Thread(target=work).start()")
    text = current.finish(cell).text()
    for value in range(100):
        assert "stream" not in dict(current.published(update(current, slider, value=value)))
    while not text.endswith("499\n"):
        text += current.receive("iopub", cell)["content"]["text"]
    assert text == "".join(f"{n}\n" for n in range(500))


@pytest.mark.measures_memory
def test_a_flood_is_bounded_when_a_front_end_stops_reading(current):
    with current.manager.context.socket(zmq.SUB) as stalled:
        stalled.rcvhwm = 1
        stalled.subscribe(b"")
        stalled.connect(f"ipc://{current.manager.ip}-{current.manager.iopub_port}")
        current.client.iopub_channel.socket.close()
        current.client.execute(
            "import comm, time\nmade, end = comm.create_comm(), time.monotonic() + 4\n"
            "while time.monotonic() < end: made.send(buffers=[bytes(4_000_000)])")
        assert current.client.get_shell_msg(timeout=PATIENCE)["content"]["status"] == "ok"
        assert processes.status_kib(current.process.pid, "VmHWM") < 250 * 1024


def test_a_message_leaves_a_running_cells_figure_alone(current):
    current.run(SLIDER + "import time, matplotlib.pyplot as plt")
    slider = model(current, "s")
    cell = current.start("plt.plot([1])\nprint('running')\nwhile not s.value: time.sleep(0.01)\n"
                         "len(plt.gca().lines)")
    update(current, slider, value=1)
    assert current.finish(cell).value == "1"


def test_a_comm_waits_for_the_cell_that_registers_its_target(current):
    current.run(SLIDER)
    cell = current.client.execute(
        "import comm, time\ntime.sleep(0.3)\ncomm.get_comm_manager().register_target(\n"
        "    'echo', lambda made, opening: made.on_msg(lambda m: made.send(m['content']['data'])))")
    current.send("comm_open", {"comm_id": "c", "target_name": "echo", "data": {}})
    message = current.send("comm_msg", {"comm_id": "c", "data": {"n": 1}})
    assert current.finish(cell).reply["status"] == "ok"
    assert list(current.published(message)) == [("comm_msg", {"comm_id": "c", "data": {"n": 1}})]


def test_a_reloaded_page_gets_every_widget(current):
    current.run(SLIDER + "s.value = 4")
    slider = model(current, "s")
    assert current.ask("comm_info_request", target_name="jupyter.widget")["comms"][slider] == {
        "target_name": "jupyter.widget"}
    assert current.ask("comm_info_request", target_name="other")["comms"] == {}
    current.send("comm_open", {"comm_id": "c", "target_name": "jupyter.widget.control"},
                 metadata={"version": "1.0.0"})
    asking = current.send("comm_msg", {"comm_id": "c", "data": {"method": "request_states"}})
    [(_, answer)] = current.published(asking)
    assert answer["data"]["states"][slider]["state"]["value"] == 4


@pytest.mark.parametrize("how", ["undo", "crash"])
def test_the_page_and_the_kernel_agree_after_going_back(current, how):
    current.run(SLIDER + "gone = w.Button()")
    slider, gone = model(current, "s"), model(current, "gone")
    change = "s.value = 9; gone.close(); new = w.Text(); print(new.model_id, end='')\n"
    outcome = current.run(change + (SEGFAULT if how == "crash" else ""))
    new = outcome.text()
    if how == "undo":
        outcome = current.run("%undo")
    assert states(outcome.published, slider)[-1]["value"] == 0
    assert new in [content["comm_id"] for content in outcome.all("comm_close")]
    assert outcome.all("comm_open")[-1]["comm_id"] == gone
    known = current.ask("comm_info_request")["comms"]
    assert gone in known and new not in known


def test_a_handler_that_crashes_closes_the_widgets_and_can_be_undone(current):
    current.run("x = 1")
    cell = current.client.execute(SLIDER + "import ctypes\n"
                                  "s.observe(lambda _: ctypes.string_at(0))\n"
                                  "print(s.model_id, end='')")
    slider = current.finish(cell).text()
    list(current.published(update(current, slider, value=1)))
    assert "%undo" in current.receive("iopub", cell)["content"]["text"]
    while current.receive("iopub", cell)["content"]["comm_id"] != slider:
        pass
    current.run("%undo")
    assert current.run("x").value == "1"


def test_a_handler_that_hangs_can_be_interrupted(current):
    current.run(SLIDER + "import time\n"
                "s.observe(lambda _: print('in') or time.sleep(100), 'value')")
    message = update(current, model(current, "s"), value=1)
    next(kind for kind, _ in current.published(message) if kind == "stream")
    current.manager.interrupt_kernel()
    list(current.published(message))
    assert current.run("s.value").value == "1"


@pytest.mark.parametrize("rest", ["while not began: time.sleep(0.01)", "while True: pass"])
def test_an_interrupt_stops_a_handler_beside_a_cell(current, rest):
    current.run(SLIDER + "import threading, time\nbegan, ended = False, threading.Event()\n"
                "def train(_):\n    global began\n    try:\n        began = True\n"
                "        print('in')\n        while True: time.sleep(0.01)\n"
                "    finally: ended.set()\ns.observe(train, 'value')")
    slider = model(current, "s")
    cell = current.start(f"print('running')\n{rest}")
    message = update(current, slider, value=1)
    next(kind for kind, _ in current.published(message) if kind == "stream")
    current.manager.interrupt_kernel()
    current.finish(cell)
    assert current.run("ended.wait()").value == "True"


@pytest.mark.parametrize("schedule", ["create_task", "ensure_future"])
def test_a_handler_beside_a_cell_can_start_a_task(current, schedule):
    current.run(SLIDER + "import asyncio, time\ntasks = []\nasync def job(): return 42\n"
                f"s.observe(lambda _: tasks.append(asyncio.{schedule}(job())), 'value')")
    slider = model(current, "s")
    cell = current.start("print('running')\nwhile not s.value: time.sleep(0.01)")
    update(current, slider, value=1)
    current.finish(cell)
    assert current.run("await tasks[0]").value == "42"


def test_older_libraries_get_the_same_comms(current):
    outcome = current.run("import ipykernel.ipkernel, ipykernel.comm, comm\n"
                          "a, b = ipykernel.comm.Comm('old'), comm.create_comm(target_name='new')")
    assert [content["target_name"] for content in outcome.all("comm_open")] == ["old", "new"]
