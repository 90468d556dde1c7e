import threading
from concurrent.futures import ThreadPoolExecutor, wait

from middleout.config.overrides import encode_overrides
from middleout.service.state import State


def test_a_slow_read_of_old_overrides_does_not_undo_newer_ones(monkeypatch):
    monkeypatch.setattr("middleout.service.state.configure_logs", lambda _: None)
    state, has_read, release = State(None), threading.Event(), threading.Event()
    read = state.store.read_overrides

    def slow_at_first():
        answer = read()
        if not has_read.is_set():
            has_read.set()
            release.wait(30)
        return answer

    monkeypatch.setattr(state.store, "read_overrides", slow_at_first)
    with ThreadPoolExecutor() as pool:
        pool.submit(state.read_overrides)
        has_read.wait(30)
        state.store.write_overrides(0, encode_overrides({"shadow": True}))
        wait([pool.submit(state.read_overrides)], timeout=0.3)  # time to overtake, if it can
        release.set()
    assert (state.revision, state.config.proxy.middle_out.shadow) == (1, True)
